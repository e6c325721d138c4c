"""Named choices of features."""

# The DCE-MRI study's software lists only its families and their sizes, so the features are our choice.
DCE77: dict[str, list[str] | None] = {
    "shape": [
        "MeshVolume", "VoxelVolume", "SurfaceArea", "SurfaceVolumeRatio", "Sphericity",
        "SphericalDisproportion", "Compactness1", "Compactness2", "Maximum3DDiameter",
    ],
    "firstorder": [
        "Minimum", "5Percentile", "10Percentile", "15Percentile", "25Percentile", "Median", "75Percentile",
        "85Percentile", "90Percentile", "95Percentile", "Maximum", "Range", "InterquartileRange",
        "QuartileCoefficientOfDispersion", "Sum", "Mean", "Variance", "StandardDeviation",
        "CoefficientOfVariation", "Skewness", "Kurtosis", "MeanAbsoluteDeviation",
        "RobustMeanAbsoluteDeviation", "MedianAbsoluteDeviation", "Energy", "TotalEnergy", "RootMeanSquared",
        "Entropy", "Uniformity",
    ],
    "glcm": [
        "Autocorrelation", "ClusterProminence", "ClusterShade", "Correlation", "DifferenceAverage", "Id",
        "Idmn", "Idn", "Imc1", "Imc2", "InverseVariance", "MaximumProbability", "MCC",
    ],
    "haralick": None,
    "glrlm": None,
}  # fmt: skip
