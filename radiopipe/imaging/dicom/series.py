"""Grouping DICOM files into series, and choosing among them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from radiopipe.errors import InputError, listing
from radiopipe.imaging.dicom.elements import Elements
from radiopipe.imaging.dicom.header import Header, require_whole
from radiopipe.imaging.dicom.planes import Plane, planes_of
from radiopipe.imaging.dicom.stack import Stack, arrange
from radiopipe.imaging.dicom.timing import DAY_S, energy_kev, start_time
from radiopipe.imaging.geometry import same_grid
from radiopipe.imaging.lazy import naming

SAME_LAYOUT = 2e-3  # how far direction cosines and pixel sizes in mm may differ within a series
MIN_PHASES = 3  # fewer series with one description are more likely a repeated scan than a dynamic one
MAX_PHASE_GAP_S = 1200


@dataclass(frozen=True)
class Series:
    """The planes that make one image. Where one UID covers several images, `part` counts them from 1."""

    planes: list[Plane]
    part: int = 0
    notes: tuple[str, ...] = ()

    @property
    def tags(self) -> Elements:
        """The elements of its first plane."""
        return self.planes[0].tags

    @property
    def uid(self) -> str:
        """SeriesInstanceUID, and any part after a slash."""
        return self.tags.text("SeriesInstanceUID") + (f"/{self.part}" if self.part else "")

    @property
    def number(self) -> str:
        """SeriesNumber, and any part after a slash. Empty where there is no number."""
        number = self.tags.number("SeriesNumber")
        return "" if number is None else f"{number:.0f}" + (f"/{self.part}" if self.part else "")

    @property
    def description(self) -> str:
        """SeriesDescription."""
        return self.tags.text("SeriesDescription")

    @cached_property
    def stack(self) -> Stack:
        """The planes in order."""
        return arrange(self.planes)

    def __str__(self) -> str:
        details = [self.tags.text("Modality"), f"{len(self.planes)} images", f"UID {self.uid}"]
        if self.part:
            details[2:2] = [" x ".join(map(str, self.planes[0].shape)), *map(str, _contrast(self.planes[0]))]
        name = " ".join(filter(None, [self.number, self.description and f"'{self.description}'"]))
        return f"{name} ({', '.join(filter(None, details))})".strip()


def by_series_uid(headers: Iterable[Header]) -> dict[str, list[Header]]:
    """The image files of each series, in order of series number. Damaged files of no known series are ""."""
    groups = defaultdict(list)
    for header in headers:
        if header.kind == "image" or (header.damage and header.kind == "other"):
            groups[header.elements.text("SeriesInstanceUID")].append(header)
    return dict(sorted(groups.items(), key=lambda item: (item[1][0].elements.count("SeriesNumber"), item[0])))


def series_of(headers: Sequence[Header]) -> list[Series]:
    """The images among files with one series UID, without second copies of a file, and without scouts."""
    require_whole(headers)
    planes = []
    for header in {_identity(header): header for header in headers}.values():
        with naming(header.path):
            planes += planes_of(header)
    parts = [part for alike in _by_layout(planes) for part in _by_contrast(alike)]
    kept = [part for part in parts if "LOCALIZER" not in part[0].tags.text("ImageType")] or parts
    notes = ("A scout image in the series was left out.",) if len(kept) < len(parts) else ()
    kept.sort(key=lambda part: (-len(part), _layout(part[0]), str(_contrast(part[0]))))
    return [Series(part, number if len(kept) > 1 else 0, notes) for number, part in enumerate(kept, 1)]


def image_groups(headers: Sequence[Header]) -> dict[str, list[Header]]:
    """`by_series_uid`, for files that must hold an image."""
    groups = by_series_uid(headers)
    require_whole(groups.get("", []))
    if not groups:
        kinds = {header.kind for header in headers} - {"other"}
        what = f"a mask ({listing(sorted(kinds))}), not an image" if kinds else "DICOM without any image"
        raise InputError(f"this is {what}. Give the folder of the scan's own files.")
    return groups


def choose_series(groups: dict[str, list[Header]], choice: str | None) -> list[Series]:
    """The series that are one image's frames, in order."""
    if choice is None:
        found = [series for group in groups.values() for series in series_of(group)]
        return _one_image(found, f"the folder holds {len(found)} series and none is chosen")
    return [series for word in choice.split("|") for series in _named(groups, word.strip())]


def as_frames(found: Sequence[Series]) -> list[Series] | None:
    """The series in order, if they are plainly the energies or phases of one scan."""
    energies = [energy_kev(series.planes[0]) for series in found]
    by_energy = None not in energies and len(set(energies)) == len(found)
    ordered = list(found) if by_energy else _as_phases(found)
    if ordered is None or len({series.tags.text("StudyInstanceUID") for series in found}) > 1:
        return None
    try:
        return ordered if all(same_grid(each.stack.grid, found[0].stack.grid) for each in found) else None
    except InputError:
        if by_energy or len({len(series.planes) for series in found}) <= 2:
            raise  # one of them lacks a slice
        return None


def _as_phases(found: Sequence[Series]) -> list[Series] | None:
    descriptions = {series.description for series in found}
    starts = [start_time(series.planes) for series in found]
    if len(found) < MIN_PHASES or len(descriptions) > 1 or "" in descriptions or None in starts:
        return None
    times = np.array(starts, float)
    times = (times - times[0] + DAY_S / 2) % DAY_S  # over midnight, whatever the dates say
    gaps = np.diff(np.sort(times))
    return [found[i] for i in np.argsort(times)] if gaps.min() > 0 and gaps.max() <= MAX_PHASE_GAP_S else None


def _one_image(found: list[Series], problem: str) -> list[Series]:
    if len(found) == 1:
        return found
    if ordered := as_frames(found):
        note = f"{len(found)} series were joined as the frames of one image."
        return [replace(ordered[0], notes=(*ordered[0].notes, note)), *ordered[1:]]
    raise InputError(
        f"{problem}: {listing(found, 30)}. Give the number, description or UID of one in the manifest's "
        "'series' column, or join several with | if they are phases."
    )


def _named(groups: dict[str, list[Header]], word: str) -> list[Series]:
    whole, _, part = word.rpartition("/") if word.rpartition("/")[2].isdecimal() else ("", "", "")
    for name, wanted in [(word, 0), (whole, int(part or 0))]:
        matches = [group for group in groups.values() if name and _is_called(group[0].elements, name)]
        found = [each for group in matches for each in series_of(group) if wanted in (0, each.part)]
        if found:
            return _one_image(found, f"series '{word}' could be any of")
    held = (Series([Plane(header, 0, header.elements) for header in group]) for group in groups.values())
    raise InputError(f"there is no series '{word}'. The folder holds: {listing(held, 30)}.")


def _is_called(tags: Elements, name: str) -> bool:
    names = (tags.text("SeriesInstanceUID"), tags.text("SeriesDescription").casefold())
    return name.casefold() in names or (name.isdecimal() and int(name) == tags.number("SeriesNumber"))


def _identity(header: Header) -> object:
    """What two copies of a file share. Careless anonymisers give all files one UID, so it takes more."""
    keywords = ("SOPInstanceUID", "InstanceNumber", "ImagePositionPatient", "AcquisitionTime", "TriggerTime")
    values = tuple(header.elements.value(keyword) for keyword in keywords)
    return values if values[0] else header.path


def _layout(plane: Plane) -> tuple[float, ...]:
    return (*plane.shape, *plane.tags.numbers("PixelSpacing"), *plane.orientation)


def _by_layout(planes: list[Plane]) -> list[list[Plane]]:
    exact, merged = defaultdict(list), defaultdict[tuple[float, ...], list[Plane]](list)
    for plane in planes:
        exact[_layout(plane)].append(plane)
    for layout in sorted(exact):
        near = (key for key in merged if len(key) == len(layout) and np.allclose(key, layout, 0, SAME_LAYOUT))
        merged[next(near, layout)] += exact[layout]
    return list(merged.values())


def _contrast(plane: Plane) -> tuple[str, ...]:
    """What tells Dixon images, subtractions, echoes and b-values apart."""
    tags = plane.tags
    echo = tags.number("EffectiveEchoTime") or tags.number("EchoTime")
    b_value = tags.number("DiffusionBValue")
    kind = tags.text("FrameType") or tags.text("ImageType")
    return kind, f"TE {echo:.1f} ms" if echo else "", "" if b_value is None else f"b {b_value:g}"


def _by_contrast(planes: list[Plane]) -> list[list[Plane]]:
    if len({plane.position for plane in planes}) == len(planes):
        return [planes]
    groups = defaultdict(list)
    for plane in planes:
        groups[energy_kev(plane) is None and _contrast(plane)].append(plane)
    return list(groups.values())
