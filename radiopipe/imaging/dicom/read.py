"""Opening DICOM files and folders as one image."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from radiopipe.errors import InputError, listing
from radiopipe.imaging.dicom.elements import Elements
from radiopipe.imaging.dicom.header import Header, headers_under
from radiopipe.imaging.dicom.pixels import read_slices
from radiopipe.imaging.dicom.planes import Plane
from radiopipe.imaging.dicom.series import Series, choose_series, image_groups
from radiopipe.imaging.dicom.timing import energy_kev, frame_times, injection_time
from radiopipe.imaging.geometry import same_grid
from radiopipe.imaging.image import Acquisition, Box, Image
from radiopipe.imaging.lazy import Access, lazy_image, naming
from radiopipe.memo import shared

_VIEWS = {"399368009": "MLO", "R-10226": "MLO", "399162004": "CC", "R-10242": "CC"}  # SNOMED codes


def open_dicom(paths: Sequence[Path], series: str | None, reading: str = "") -> Image:
    """Open files or folders as the frames of one image. `series` chooses in each, or has a word for each."""
    words = series.split("|") if series else []
    choices = words if len(words) == len(paths) else [series] * len(paths)
    chosen = []
    for path, choice in zip(paths, choices, strict=True):
        with naming(path):
            for each in choose_series(shared(reading, _series_under, path), choice):
                chosen.append(each)
                if not same_grid(each.stack.grid, chosen[0].stack.grid):
                    raise InputError(
                        f"series {each} has another size or position than {chosen[0]}, so they are not "
                        "frames of one image. Check that each is complete, or resample them to one grid."
                    )
    with naming(paths[0]):
        return series_image(chosen)


def _series_under(path: Path) -> dict[str, list[Header]]:
    return image_groups(list(headers_under(path)))


def series_image(chosen: Sequence[Series]) -> Image:
    """The image of series that share one grid."""
    frames = [frame for series in chosen for frame in series.stack.frames]
    notes = [note for series in chosen for note in (*series.notes, *series.stack.notes)]
    energies = times = injection = None
    if len({energy_kev(frame[0]) for frame in frames} - {None}) == len(frames):
        frames.sort(key=lambda frame: energy_kev(frame[0]) or 0)
        energies = tuple(energy_kev(frame[0]) or 0 for frame in frames)
    elif (
        len(angles := dict.fromkeys(frame[0].tags.number("FlipAngle") for frame in frames)) == len(frames) > 1
    ):
        notes.append(f"The frames differ in flip angle ({listing(angles)}), so they are given no times.")
    elif len(frames) > 1:
        starts, doubts = frame_times(frames)
        notes += doubts
        if starts is not None:
            times = tuple(np.round(starts, 4 if starts.max() > 100 else 6).tolist())
            injection = injection_time(frames, times)
    tags = frames[0][0].tags
    if tags.text("PhotometricInterpretation") == "MONOCHROME1":
        notes.append("The image is stored with white low (MONOCHROME1), and was inverted.")

    def read(indices: Sequence[int], box: Box) -> Iterator[np.ndarray]:
        return (read_slices(frames[index][box[0]], box[1], box[2]) for index in indices)

    names = ("SeriesInstanceUID", "FrameOfReferenceUID", "SOPInstanceUID")
    uids = frozenset(series.tags.text(name) for series in chosen for name in names) - {""}
    return lazy_image(
        frames[0][0].header.path,
        replace(chosen[0].stack.grid, uids=uids),
        len(frames),
        read,
        Access.SLICE,
        _voxel_bytes(frames[0][0]),
        times_s=times,
        energies_kev=energies,
        acquisition=_acquisition(tags, injection),
        notes=tuple(dict.fromkeys(notes)),
    )


def _voxel_bytes(plane: Plane) -> int:
    is_exact = all((plane.tags.number(name) or 0) % 1 == 0 for name in ("RescaleSlope", "RescaleIntercept"))
    return max(plane.tags.count("BitsAllocated") // 8, 1) if is_exact else 8


def _acquisition(tags: Elements, injection_time_s: float | None) -> Acquisition:
    field = tags.number("MagneticFieldStrength") or None
    sides = (tags.text(name) for name in ("ImageLaterality", "FrameLaterality", "Laterality"))
    views = (_VIEWS.get(code.text("CodeValue")) for code in tags.items("ViewCodeSequence"))
    return Acquisition(
        modality=tags.text("Modality") or None,
        scanner=f"{tags.text('Manufacturer')} {tags.text('ManufacturerModelName')}".strip() or None,
        field_strength_t=field / 10_000 if field and field > 100 else field,  # old GE scanners write gauss
        repetition_time_ms=tags.number("RepetitionTime") or None,
        flip_angle_deg=tags.number("FlipAngle") or None,
        injection_time_s=injection_time_s,
        laterality=next((side for side in sides if side in ("L", "R")), None),
        view=tags.text("ViewPosition") or next(views, None),
    )
