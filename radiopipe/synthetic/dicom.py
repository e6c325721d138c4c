"""DICOM series, SEG and RTSTRUCT files of made-up patients, and a whole export of them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.valuerep import format_number_as_ds

from radiopipe.cohort.sheets import write_sheet
from radiopipe.imaging.image import Grid

_SHARED = ("PatientName", "PatientID", "PatientBirthDate", "StudyInstanceUID", "FrameOfReferenceUID")


def write_dicom_export(folder: str | Path, patients: int = 60, seed: int = 0) -> Path:
    """Write synthetic MR series with a SEG each under `folder/export`; return the path of their outcomes.

    Lesions with the outcome tend to be larger and coarser. The files are named as a PACS names them.
    """
    folder, random = Path(folder), np.random.default_rng(seed)
    grid = Grid((16, 56, 64), (2.5, 1.0, 0.9), (-30.0, -25.0, -20.0))
    places = np.moveaxis(np.indices(grid.shape), 0, -1) * grid.spacing
    outcomes = []
    for index, is_positive in enumerate(random.permutation(np.arange(patients) % 5 < 2)):
        patient = f"P{index + 1:03}"
        centre = places.mean(axis=(0, 1, 2)) + random.uniform(-4, 4, 3)
        radii = random.uniform(0.85, 1.15, 3) * random.uniform(6, 10) + 2 * is_positive
        lesion = (((places - centre) / radii) ** 2).sum(axis=-1) <= 1
        texture = random.normal(0, random.uniform(20, 45) + 15 * is_positive, grid.shape)
        signal = random.normal(300, 20, grid.shape) + lesion * (250 + texture)
        study = folder / "export" / patient
        series = write_series(
            study / "SE000001",
            signal.astype(np.int16),
            grid,
            PatientID=patient,
            SeriesDescription="T1 post contrast",
            MagneticFieldStrength=3,
        )
        write_seg(study / "SE000002" / "IM000001", {"Tumour": lesion}, grid, series[0])
        outcomes.append([patient, "yes" if is_positive else "no"])
    write_sheet(folder / "outcomes.csv", ["case_id", "label"], outcomes)
    return folder / "outcomes.csv"


def series_datasets(
    array: np.ndarray, grid: Grid, times_s: Sequence[float] | None = None, **tags: Any
) -> list[Dataset]:
    """A dataset for each slice of a 16-bit (z, y, x) or (frame, z, y, x) array. `tags` add or replace."""
    stack = array.reshape(-1, *grid.shape)
    name = repr((sorted(tags.items()), grid, stack[0, 0].tolist()))
    patient = str(tags.get("PatientID", "P001"))
    shared = {
        "Modality": "MR",
        "PatientID": patient,
        "PatientName": "Synthetic^Patient",
        "PatientBirthDate": "19010203",
        "Manufacturer": "Synthetic",
        "StudyInstanceUID": _uid("study", patient),
        "FrameOfReferenceUID": _uid("space", patient),
        "SeriesInstanceUID": _uid(name),
        "SeriesNumber": 1,
        "ImageType": ["ORIGINAL", "PRIMARY"],
        "ImageOrientationPatient": _orientation(grid),
        **_measures(grid),
        **_pixel_layout(grid, 16, is_signed=stack.dtype.kind == "i"),
    }
    datasets = []
    for number, (frame, z) in enumerate(np.ndindex(stack.shape[:2]), 1):
        minutes, seconds = divmod(times_s[frame] if times_s else 0, 60)
        own = {
            "InstanceNumber": number,
            "AcquisitionTime": f"{10 + minutes // 60:02.0f}{minutes % 60:02.0f}{seconds:06.3f}",
            "ImagePositionPatient": _position(grid, z),
            "PixelData": stack[frame, z].tobytes(),
        }
        datasets.append(_instance(uid.MRImageStorage, _uid(name, str(number)), shared | own | tags))
    return datasets


def write_series(
    folder: Path, array: np.ndarray, grid: Grid, times_s: Sequence[float] | None = None, **tags: Any
) -> list[Dataset]:
    """Write `series_datasets` into a folder, and return them."""
    datasets = series_datasets(array, grid, times_s, **tags)
    for dataset in datasets:
        save(folder / f"IM{dataset.SOPInstanceUID[-9:]}", dataset)
    return datasets


def write_seg(path: Path, segments: Mapping[str, np.ndarray], grid: Grid, source: Dataset) -> None:
    """Write boolean (z, y, x) arrays, by name, as a binary SEG on `source`'s series, without empty slices."""
    planes = [
        (number, z, array[z])
        for number, array in enumerate(segments.values(), 1)
        for z in np.flatnonzero(array.any(axis=(1, 2))).tolist()
    ]
    tags = {
        "SegmentationType": "BINARY",
        "SegmentSequence": [item(SegmentNumber=n, SegmentLabel=name) for n, name in enumerate(segments, 1)],
        "ReferencedSeriesSequence": [item(SeriesInstanceUID=source.SeriesInstanceUID)],
        "NumberOfFrames": len(planes),
        "SharedFunctionalGroupsSequence": [
            item(
                PlaneOrientationSequence=[item(ImageOrientationPatient=_orientation(grid))],
                PixelMeasuresSequence=[item(**_measures(grid))],
            )
        ],
        "PerFrameFunctionalGroupsSequence": [
            item(
                PlanePositionSequence=[item(ImagePositionPatient=_position(grid, z))],
                SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)],
            )
            for number, z, _ in planes
        ],
        "PixelData": np.packbits([plane for *_, plane in planes], bitorder="little").tobytes(),
        **_pixel_layout(grid, 1, is_signed=False),
    }
    save(path, _derived(uid.SegmentationStorage, "SEG", source, path.name, tags))


def write_rtstruct(path: Path, structures: Mapping[str, Sequence[np.ndarray]], source: Dataset) -> None:
    """Write named lists of closed (vertex, xyz) contours, in mm, as an RTSTRUCT on `source`'s series."""
    study = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=source.SeriesInstanceUID)])
    tags = {
        "ReferencedFrameOfReferenceSequence": [
            item(FrameOfReferenceUID=source.FrameOfReferenceUID, RTReferencedStudySequence=[study])
        ],
        "StructureSetROISequence": [item(ROINumber=n, ROIName=name) for n, name in enumerate(structures, 1)],
        "ROIContourSequence": [
            item(
                ReferencedROINumber=number,
                ContourSequence=[
                    item(ContourGeometricType="CLOSED_PLANAR", ContourData=_decimals(each))
                    for each in contours
                ],
            )
            for number, contours in enumerate(structures.values(), 1)
        ],
    }
    save(path, _derived(uid.RTStructureSetStorage, "RTSTRUCT", source, path.name, tags))


def item(**tags: Any) -> Dataset:
    """A dataset of these elements, but for those that are None."""
    dataset = Dataset()
    for keyword, value in tags.items():
        if value is not None:
            setattr(dataset, keyword, value)
    return dataset


def save(path: Path, dataset: Dataset) -> None:
    """Write a DICOM file, making its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


def _instance(sop_class: str, sop_uid: str, tags: Mapping[str, Any]) -> Dataset:
    dataset = item(SpecificCharacterSet="ISO_IR 192", SOPClassUID=sop_class, SOPInstanceUID=sop_uid)
    dataset.update(item(**tags))
    dataset.file_meta = FileMetaDataset(item(TransferSyntaxUID=uid.ExplicitVRLittleEndian))
    return dataset


def _derived(sop_class: str, modality: str, source: Dataset, name: str, tags: Mapping[str, Any]) -> Dataset:
    own = {"Modality": modality, "SeriesInstanceUID": _uid(source.SOPInstanceUID, name), "SeriesNumber": 900}
    shared = {keyword: source.get(keyword) for keyword in _SHARED}
    return _instance(sop_class, _uid(source.SOPInstanceUID, name, modality), {**shared, **own, **tags})


def _uid(*names: str) -> str:
    return uid.generate_uid(entropy_srcs=list(names))


def _decimals(numbers: Any) -> list[str]:
    return [format_number_as_ds(float(number)) for number in np.ravel(numbers)]


def _orientation(grid: Grid) -> list[str]:
    return _decimals(np.reshape(grid.direction, (3, 3)).T[:2])


def _position(grid: Grid, z: int) -> list[str]:
    return _decimals((grid.affine @ [z, 0, 0, 1])[:3])


def _measures(grid: Grid) -> dict[str, Any]:
    return {"PixelSpacing": _decimals(grid.spacing[1:]), "SliceThickness": _decimals(grid.spacing[0])[0]}


def _pixel_layout(grid: Grid, bits: int, is_signed: bool) -> dict[str, Any]:
    return {
        "Rows": grid.shape[1],
        "Columns": grid.shape[2],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": bits,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": int(is_signed),
    }
