# Radiomics of a lesion on CT, in Hounsfield units: docs/radiomics.md

providers:
  radiomics:
    type: radiomics
    # Without a second reader, moved outlines can feed the ICC filter:
    # perturbations: 2
    params:
      setting:
        convention: ibsi
        resampledPixelSpacing: [1, 1, 1]
        interpolator: sitkBSpline
        padDistance: 20 # four times the widest LoG
        # Hounsfield units are calibrated, so there is no normalising, and bins have a fixed width.
        # They start at the lower bound, so that a grey level is the same density in every patient.
        resegmentRange: [-1000, 3000]
        binWidth: 25
        voxelArrayShift: 1000
      imageType:
        Original: {}
        # Filtered values have no such scale, and some bands span only a bin or two of 25.
        LoG: {sigma: [1.0, 3.0, 5.0], binCount: 32, voxelArrayShift: 0}
        Wavelet: {binCount: 32, voxelArrayShift: 0}
