"""Pairing each mask of an export with its image."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from radiopipe.cohort.cells import is_missing
from radiopipe.errors import InputError, listing
from radiopipe.imaging.lazy import naming
from radiopipe.imaging.read import MaskFile, open_mask, place_segment
from radiopipe.imaging.segments import Segment, choose_segment
from radiopipe.study.scanning.names import Key, key_before_role, key_of
from radiopipe.study.scanning.survey import FoundImage, FoundMask


@dataclass(frozen=True)
class Pair:
    """An image and one segment that lies on it. `segment` is empty where the mask has only the one."""

    image: FoundImage
    mask: Path | None = None
    segment: str = ""


class Pairing:
    """Finds a mask's image: by UID for SEG and RTSTRUCT, and by name for other files."""

    def __init__(self, images: Sequence[FoundImage], root: Path) -> None:
        self.root = root
        self.by_uid: dict[str, list[FoundImage]] = defaultdict(list)
        self.by_key: dict[Key, list[FoundImage]] = defaultdict(list)
        self.by_start: dict[Key, list[FoundImage]] = defaultdict(list)
        self.by_end: dict[Key, list[FoundImage]] = defaultdict(list)
        self.by_folder: dict[Path, list[FoundImage]] = defaultdict(list)
        for image in images:
            for uid in image.uids | image.grid.uids:
                self.by_uid[uid].append(image)
            key = key_of(image.paths[0].relative_to(root))
            for each in {key, key_of(Path(image.patient_id)) or key}:
                self.by_key[each].append(image)
            for length in range(1, len(key)):
                self.by_end[key[length:]].append(image)
                if not key[length].isdecimal() or image.patient_id:  # DICOM's folders are often numbered
                    self.by_start[key[:length]].append(image)
            for folder in image.paths[0].parents:
                self.by_folder[folder].append(image)

    def pairs(self, mask: FoundMask, skipped: list[str]) -> list[Pair]:
        """A pair for each segment that fits the mask's image. Causes for the rest go into `skipped`."""
        try:
            source = open_mask(mask.path)
            with naming(mask.path):
                image = self._image(mask, source)
        except InputError as error:
            skipped.append(str(error))
            return []
        pairs = []
        for segment in source.segments:
            try:
                with naming(mask.path):
                    place_segment(source, segment, image.grid)
                pairs.append(Pair(image, mask.path, _cell(segment, source.segments)))
            except InputError as error:
                skipped.append(f"{error} (Segment {segment}, on {self.name(image)}.)")
        return pairs

    def _image(self, mask: FoundMask, source: MaskFile) -> FoundImage:
        if not source.segments:
            choose_segment(source.segments, None)
        ranks = self._by_references(mask) if mask.is_dicom else self._by_name(mask.path)
        candidates = list(dict.fromkeys(next((images for images in ranks if images), [])))
        if not candidates:
            cause = "the series it was drawn on is not here" if mask.is_dicom else "no image has a like name"
            raise InputError(f"{cause}. Add its image, or write its row by hand.")
        if len(candidates) > 1:
            fits = [_fit(source, image) for image in candidates]
            candidates = [image for image, fit in zip(candidates, fits, strict=True) if fit == max(fits)]
        if len(candidates) > 1:
            raise InputError(
                f"it could belong to {listing(map(self.name, candidates))}. Write its row by hand."
            )
        return candidates[0]

    def _by_references(self, mask: FoundMask) -> Iterator[list[FoundImage]]:
        """Candidates, the surest first."""
        for uids in (mask.images, mask.series, mask.spaces):
            yield [image for uid in sorted(uids) for image in self.by_uid.get(uid, [])]

    def _by_name(self, path: Path) -> Iterator[list[FoundImage]]:
        """Candidates, the surest first. A further number in a name makes it another case's."""
        relative = path.relative_to(self.root)
        key, own = key_of(relative), key_of(Path(path.name))
        yield self.by_key.get(key, [])
        yield self.by_key.get(key_before_role(relative), [])
        yield self.by_start.get(key, [])  # case1_t2 for case1_mask
        for length in range(len(key) - 1, 0, -1):
            if not key[length].isdecimal():
                yield self.by_key.get(key[:length], [])  # case1 for case1_liver_mask
                if key[length - 1].isdecimal() and not any(map(str.isdecimal, key[length:])):
                    # case1_ct for case1_liver_mask, where geometry can confirm it
                    yield [image for image in self.by_start.get(key[:length], []) if image.grid.placed]
        home = self.root / next((each for each in relative.parents if key_of(Path(each.name))), Path())
        yield [
            image for image in self.by_end.get(own, []) if image.paths[0].is_relative_to(home)
        ]  # ct/1, roi/1
        if not any(map(str.isdecimal, own)):
            near = self.by_folder.get(path.parent, [])
            # Among pictures, a like size alone does not show that jones_mask belongs to smith.
            yield [image for image in near if image.grid.placed or len(near) == 1 or not own]

    def name(self, image: FoundImage) -> str:
        """The image, for a message."""
        path = image.paths[0].relative_to(self.root).as_posix()
        return f"{path} ({image.description})" if image.description else path


def _fit(source: MaskFile, image: FoundImage) -> int:
    """2 where the mask lies on the image's own voxels, 1 where it lies inside the image, or else 0."""
    try:
        mask = place_segment(source, source.segments[0], image.grid)
    except InputError:
        return 0
    return 1 if any("resampled" in note for note in mask.notes) else 2


def _cell(segment: Segment, segments: Sequence[Segment]) -> str:
    """The segment's name where that is enough to choose it and survives a sheet, or else its value."""
    if len(segments) == 1:
        return ""
    names = [each.name.strip().casefold() for each in segments]
    is_plain = any(map(str.isalpha, segment.name)) and not is_missing(segment.name.strip())
    is_unique = names.count(segment.name.strip().casefold()) == 1
    return segment.name.strip() if is_plain and is_unique else segment.choice
