# Radiomics of a lesion on one MR sequence: docs/radiomics.md

providers:
  radiomics:
    type: radiomics
    # For a dynamic series, choose the phase:
    # frame: early
    # Without a second reader, moved outlines can feed the ICC filter:
    # perturbations: 2
    params:
      setting:
        convention: ibsi
        # MR signal has no unit, so each image is z-scored and bins follow the lesion's own range.
        # Turn normalize off for calibrated maps, such as ADC.
        normalize: true
        normalizeScale: 100
        binCount: 32
        resegmentOutliers: 3 # or a few stray voxels would set that range
        resampledPixelSpacing: [1, 1, 1]
        interpolator: sitkBSpline
        padDistance: 20 # four times the widest LoG
      imageType:
        Original: {voxelArrayShift: 300}
        LoG: {sigma: [1.0, 3.0, 5.0]}
        Wavelet: {}
