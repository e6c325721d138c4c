"""One case as providers see it: its images and masks, each read once, and what they leave beside features."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from radiopipe.cohort.manifest import Row
from radiopipe.errors import InputError, listing
from radiopipe.imaging.image import Image, Mask
from radiopipe.imaging.read import read_image, read_mask


@dataclass
class Case:
    """A manifest row with its files opened on demand. Column names are matched in any letter case."""

    row: Row
    images: dict[tuple[object, ...], Image] = field(default_factory=dict)
    published: dict[str, Image] = field(default_factory=dict)
    masks: dict[tuple[object, ...], Mask] = field(default_factory=dict)
    provider: str = ""  # the one at work
    used: dict[str, Image | Mask] = field(default_factory=dict)  # by it, by column
    notes: list[str] = field(default_factory=list)
    attachments: dict[str, bytes] = field(default_factory=dict)

    @classmethod
    def from_cells(cls, cells: Mapping[str, object], folder: Path = Path()) -> "Case":
        """A case outside any manifest, such as `Case.from_cells({"image": path, "mask": path})`."""
        return cls(Row.from_cells({"case_id": "case", **cells}, folder))

    @property
    def id(self) -> str:
        return self.row.case_id

    @property
    def patient_id(self) -> str:
        return self.row.patient_id

    def cell(self, column: str) -> str:
        """A manifest cell's text; empty if it is blank or the column is absent."""
        return self.row.cell(column)

    def image(self, column: str = "image") -> Image:
        """The image that a manifest column names, or that a provider published, such as `kinetics.ktrans`."""
        image = self.published[column] if column in self.published else self._open(column)
        self.note(*image.notes)
        self.used.setdefault(column, image)
        return image

    def _open(self, column: str) -> Image:
        if "." in column and not self.row.has(column):
            offered = listing(self.published, 20) or "none"
            raise InputError(f"no provider published the image '{column}'. Published: {offered}.")
        paths, series = self.row.paths(column), self.row.companion(column, "series") or None
        times, spacing = self.row.numbers(column, "times"), self.row.numbers(column, "pixel_spacing_mm")
        key = (*paths, series, times, spacing)
        if key not in self.images:
            self.images[key] = read_image(
                paths, series=series, times_s=times, pixel_spacing_mm=spacing, reading=self.row.reading
            )
        image, injection = self.images[key], self.row.numbers(column, "injection_time_s")
        if injection is None:
            return image
        return replace(image, acquisition=replace(image.acquisition, injection_time_s=injection[0]))

    def mask(self, column: str = "mask", on: str = "image", segment: str | None = None) -> Mask:
        """A non-empty mask on the grid of image `on`. `segment` serves where the manifest chooses none."""
        grid = self.image(on).grid
        segment = self.row.segment(column) or segment
        paths = self.row.paths(column)
        if len(paths) > 1:
            raise InputError(f"the '{column}' cell names {len(paths)} files. Give one mask.")
        key = (paths[0], grid, segment)
        if key not in self.masks:
            self.masks[key] = read_mask(paths[0], grid, segment=segment)
        self.note(*self.masks[key].notes)
        self.used.setdefault(column, self.masks[key])
        return self.masks[key]

    def image_hash(self, column: str = "image") -> str:
        """A digest of the image's files, which recognises the same scan under another ID or name."""
        return self.row.digest(column)

    def note(self, *texts: str) -> None:
        """Record something that the user should know about this case, in `features.json`."""
        self.notes += [text for text in texts if text not in self.notes]

    def publish(self, name: str, image: Image) -> None:
        """Offer an image to later providers, as `PROVIDER.name`."""
        self.published[f"{self.provider}.{name}"] = image

    def attach(self, file_name: str, content: bytes) -> None:
        """Save a picture or a map beside the table, as `features.files/CASE/PROVIDER.file_name`."""
        self.attachments[file_name] = content
