"""Finding the images and masks in an export."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from radiopipe.errors import InputError
from radiopipe.imaging.dicom.header import Header, read_header
from radiopipe.imaging.dicom.read import series_image
from radiopipe.imaging.dicom.references import referenced_images, referenced_series, referenced_spaces
from radiopipe.imaging.dicom.series import Series, as_frames, by_series_uid, series_of
from radiopipe.imaging.dicom.timing import energy_kev, start_time
from radiopipe.imaging.formats import Format, files_under, sniff
from radiopipe.imaging.image import Grid
from radiopipe.imaging.lazy import naming
from radiopipe.imaging.read import open_mask, read_image
from radiopipe.progress import track
from radiopipe.study.scanning.names import Role, role_of


@dataclass(eq=False)
class FoundImage:
    """An image that opens. `series` is the cell that picks it out of its folders, if it needs one."""

    paths: list[Path]
    grid: Grid
    frames: int
    series: str = ""
    patient_id: str = ""
    description: str = ""
    uids: frozenset[str] = frozenset()  # of its series, and of its file where it is one


@dataclass(frozen=True)
class FoundMask:
    """A mask file and, for DICOM, the UIDs of what it was drawn on."""

    path: Path
    is_dicom: bool = False
    images: frozenset[str] = frozenset()
    series: frozenset[str] = frozenset()
    spaces: frozenset[str] = frozenset()


@dataclass
class Survey:
    """What a folder holds. `skipped` are the causes, each naming its file, for what cannot be used."""

    images: list[FoundImage] = field(default_factory=list)
    masks: list[FoundMask] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def survey(folder: Path) -> Survey:
    """Open the header of everything under a folder."""
    found = Survey()
    studies: dict[str, list[Path]] = defaultdict(list)
    series_under: dict[Path, set[str]] = defaultdict(set)
    for path in track(list(files_under(folder, follow_links=True)), "Reading headers"):
        try:
            with naming(path):
                kind = sniff(path)
                if kind is not Format.DICOM:
                    _add_file(found, path, folder, kind)
                elif (header := read_header(path)).kind in ("SEG", "RTSTRUCT"):
                    found.masks.append(_dicom_mask(header))
                elif by_series_uid([header]):
                    studies[header.elements.text("StudyInstanceUID")].append(path)
                    for parent in path.parents:
                        series_under[parent].add(header.elements.text("SeriesInstanceUID"))
        except InputError as error:
            found.skipped.append(str(error))
    # Headers are read again study by study, since those of a large export would not fit in memory together.
    for paths in track(studies.values(), "Sorting series"):
        for chosen in _study_images([read_header(path) for path in paths], found.skipped):
            try:
                found.images.append(_dicom_image(chosen, series_under))
            except InputError as error:
                found.skipped.append(str(error))
    return found


def _add_file(found: Survey, path: Path, root: Path, kind: Format | None) -> None:
    if path.name.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar")):
        raise InputError("this is an archive. Unpack it, if it holds images.")
    if kind is None and not path.name.lower().endswith(Format.PICTURE.value):
        return
    role = role_of(path.relative_to(root))
    if role is Role.MASK or (role is Role.EITHER and _is_label_map(path)):
        found.masks.append(FoundMask(path))
    else:
        image = read_image(path)
        found.images.append(FoundImage([path], image.grid, image.frames))


def _is_label_map(path: Path) -> bool:
    try:
        open_mask(path)
    except InputError:
        return False
    return True


def _dicom_mask(header: Header) -> FoundMask:
    references = (referenced_images, referenced_series, referenced_spaces)
    return FoundMask(header.path, True, *(frozenset(read(header.elements)) for read in references))


def _study_images(headers: Sequence[Header], skipped: list[str]) -> Iterator[list[Series]]:
    """The series of one study, with those that are phases or energies of one scan together."""
    alike: dict[object, list[Series]] = defaultdict(list)
    for group in by_series_uid(headers).values():
        is_placed = any(header.elements.numbers("ImagePositionPatient") for header in group)
        are_stills = not is_placed and not group[0].elements.value("PerFrameFunctionalGroupsSequence")
        for files in [[header] for header in group] if are_stills else [group]:
            try:
                with naming(files[0].path):
                    parts = series_of(files)
                for series in parts:
                    by_energy = energy_kev(series.planes[0]) is not None
                    scan = start_time(series.planes) if by_energy else series.description
                    alike[files[0] if are_stills else (by_energy, scan, series.part)].append(series)
            except InputError as error:
                skipped.append(str(error))
    for found in alike.values():
        try:
            with naming(found[0].planes[0].header.path):
                frames = as_frames(found) if len(found) > 1 else None
        except InputError:
            frames = None  # each is tried alone, and the faulty one is reported
        yield from [frames] if frames else ([series] for series in found)


def _dicom_image(chosen: Sequence[Series], series_under: dict[Path, set[str]]) -> FoundImage:
    homes = [Path(os.path.commonpath({plane.header.path for plane in each.planes})) for each in chosen]
    with naming(homes[0]):
        image = series_image(chosen)
    is_shared = any(
        len(series_under[home]) > 1 or each.part for home, each in zip(homes, chosen, strict=True)
    )
    tags = chosen[0].tags
    uids = {series.tags.text("SeriesInstanceUID") for series in chosen} | {tags.text("SOPInstanceUID")}
    return FoundImage(
        homes[:1] if len(set(homes)) == 1 else homes,
        image.grid,
        image.frames,
        "|".join(series.uid for series in chosen) if is_shared else "",
        tags.text("PatientID"),
        " ".join(filter(None, [tags.text("Modality"), chosen[0].description])),
        frozenset(uids),
    )
