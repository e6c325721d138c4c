"""DICOM series, segmentations and contours. Importing these modules loads pydicom."""
