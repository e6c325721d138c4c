"""The IBSI-1 reference values: the digital phantom, and configurations A to E on the CT phantom."""

import csv

import pytest

from radiopipe import RadiomicsExtractor
from radiopipe.radiomics.catalogue import CLASSES

ROWS = {
    "shape": "MeshVolume volume VoxelVolume vol_approx SurfaceArea area_mesh SurfaceVolumeRatio av "
    "Sphericity sphericity SphericalDisproportion sph_dispr Compactness1 comp_1 Compactness2 comp_2 "
    "Maximum3DDiameter diam MajorAxisLength pca_maj_axis MinorAxisLength pca_min_axis "
    "LeastAxisLength pca_least_axis Elongation pca_elongation Flatness pca_flatness",
    "firstorder": "10Percentile p10 Median median 90Percentile p90 Minimum min Maximum max Range range "
    "InterquartileRange iqr QuartileCoefficientOfDispersion qcod Mean mean Variance var "
    "CoefficientOfVariation cov Skewness skew Kurtosis kurt MeanAbsoluteDeviation mad "
    "RobustMeanAbsoluteDeviation rmad MedianAbsoluteDeviation medad Energy energy RootMeanSquared rms "
    "Entropy entropy Uniformity uniformity",
    "glcm": "JointAverage joint_avg SumSquares joint_var Autocorrelation auto_corr Correlation corr "
    "MaximumProbability joint_max JointEnergy energy JointEntropy joint_entr Imc1 info_corr1 Imc2 info_corr2 "
    "SumAverage sum_avg ClusterTendency clust_tend ClusterShade clust_shade ClusterProminence clust_prom "
    "SumEntropy sum_entr DifferenceAverage diff_avg DifferenceVariance diff_var Contrast contrast "
    "DifferenceEntropy diff_entr Id inv_diff Idn inv_diff_norm Idm inv_diff_mom Idmn inv_diff_mom_norm "
    "InverseVariance inv_var Dissimilarity dissimilarity Homogeneity1 inv_diff Homogeneity2 inv_diff_mom "
    "SumVariance sum_var",
    "haralick": "AngularSecondMoment energy Contrast contrast Variance joint_var "
    "InverseDifferenceMoment inv_diff_mom SumAverage sum_avg SumVariance sum_var SumEntropy sum_entr "
    "Entropy joint_entr DifferenceVariance diff_var DifferenceEntropy diff_entr",
    "ngtdm": "Coarseness coarseness Contrast contrast Busyness busyness Complexity complexity "
    "Strength strength",
}
ROWS_IN_ORDER = {
    "glrlm": "sre lre lgre hgre srlge srhge lrlge lrhge glnu glnu_norm rlnu rlnu_norm "
    "r_perc gl_var rl_var rl_entr",
    "glszm": "sze lze lgze hgze szlge szhge lzlge lzhge glnu glnu_norm zsnu zsnu_norm "
    "z_perc gl_var zs_var zs_entr",
    "gldm": "lde hde lgce hgce ldlge ldhge hdlge hdhge glnu glnu_norm dcnu dcnu_norm "
    "dc_perc gl_var dc_var dc_entr",
}
PREFIXES = {
    "shape": "morph", "firstorder": "stat", "glcm": "cm", "haralick": "cm",
    "glrlm": "rlm", "glszm": "szm", "gldm": "ngl", "ngtdm": "ngt",
}  # fmt: skip
LINEAR = {"interpolator": "sitkLinear", "resampledPixelSpacing": [2, 2, 2]}
CONFIGURATIONS = {
    "digital_phantom": {"binWidth": 1},
    "config_A": {"force2D": True, "resegmentRange": [-500, 400], "binWidth": 25},
    "config_B": LINEAR
    | {"force2D": True, "resampledPixelSpacing": [2, 2, 0], "resegmentRange": [-500, 400], "binCount": 32},
    "config_C": LINEAR | {"resegmentRange": [-1000, 400], "binWidth": 25},
    "config_D": LINEAR | {"resegmentOutliers": 3, "binCount": 32},
    "config_E": {
        "resampledPixelSpacing": [2, 2, 2],
        "resegmentRange": [-1000, 400],
        "resegmentOutliers": 3,
        "binCount": 32,
    },
}


def tags(name, setting):
    """The reference table's tag for each of a class's features that has one."""
    if name in ROWS:
        words = ROWS[name].split()
        rows = dict(zip(words[::2], words[1::2], strict=True))
    else:
        rows = dict(zip([each.name for each in CLASSES[name]], ROWS_IN_ORDER[name].split(), strict=True))
    suffix = "" if name in ("shape", "firstorder") else "_2_5D" if setting.get("force2D") else "_3D"
    if name in ("glcm", "haralick", "glrlm"):
        suffix += "_comb" if setting.get("weightingNorm") else "_avg"
    histogram = {"Entropy", "Uniformity"} if name == "firstorder" else ()
    return {key: f"{'ih' if key in histogram else PREFIXES[name]}_{row}{suffix}" for key, row in rows.items()}


@pytest.mark.parametrize("merged", [{}, {"weightingNorm": "no_weighting"}], ids=["averaged", "merged"])
@pytest.mark.parametrize(
    ("name", "extra"), [*((name, {}) for name in CONFIGURATIONS), ("digital_phantom", {"force2D": True})]
)
def test_within_tolerance(name, extra, merged, data):
    folder = data / "radiomics"
    table = folder / "ibsi1_reference_values" / "zrad" / f"ibsi_1_reference_values_{name}.csv"
    with table.open(encoding="utf-8-sig") as file:
        reference = {row["tag"]: row for row in csv.DictReader(file)}
    setting = {"convention": "ibsi", **CONFIGURATIONS[name], **extra, **merged}
    wanted = {each: tags(each, setting) for each in PREFIXES}
    extractor = RadiomicsExtractor(
        {"setting": setting, "featureClass": {k: list(v) for k, v in wanted.items()}}
    )
    phantom = (
        folder / ("ibsi1_digital_phantom" if name == "digital_phantom" else "ibsi1_ct_phantom") / "nifti"
    )
    values = extractor.execute(phantom / "image" / "phantom.nii.gz", phantom / "mask" / "mask.nii.gz")
    outside, checked = {}, 0
    for each, features in wanted.items():
        for feature, tag in features.items():
            if expected := reference[tag]["reference value"]:
                checked += 1
                value, tolerance = (
                    values[f"original_{each}_{feature}"],
                    float(reference[tag]["tolerance"] or 0),
                )
                if not tolerance:  # it is then equal to the three significant digits that are published
                    value = float(f"{value:.3g}")
                if abs(value - float(expected)) > tolerance * (1 + 1e-9):
                    outside[tag] = (value, expected, tolerance)
    assert not outside
    assert checked > 110


def test_every_feature_with_a_code_is_checked():
    for name, features in CLASSES.items():
        coded = {feature.name for feature in features if feature.ibsi}
        assert coded == set(tags(name, {}) if name in PREFIXES else ())
