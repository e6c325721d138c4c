"""`scan`: a folder of images and masks to a draft manifest."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from radiopipe.cohort.cells import is_missing
from radiopipe.cohort.sheets import write_sheet
from radiopipe.errors import InputError
from radiopipe.files import atomic_path
from radiopipe.progress import track
from radiopipe.study.scanning.names import name_parts
from radiopipe.study.scanning.pairs import Pair, Pairing
from radiopipe.study.scanning.survey import FoundImage, survey

_ALWAYS = ("case_id", "patient_id", "image", "mask", "label")


@dataclass(frozen=True)
class Draft:
    """What `scan` wrote. `unpaired` names each file or series that has no row, and why."""

    manifest: Path
    cases: int
    patients: int
    unpaired: list[str]
    advice: list[str]
    failed: dict[str, str] = field(default_factory=dict)

    def summary(self) -> str:
        lines = [f"Not paired: {cause}" for cause in self.unpaired]
        done = f"Drafted {self.cases} cases of {self.patients} patients; {len(self.unpaired)} not paired."
        return "\n".join([*lines, done, *self.advice, f"Manifest: {self.manifest}"])


def scan(folder: str | Path, output: str | Path) -> Draft:
    """Draft the manifest `output`, with a row for each segment of each mask under `folder` and its image.

    SEG and RTSTRUCT files are paired with their series by UID, and other files by name.
    """
    root, output = Path(folder).resolve(), Path(output)
    if not root.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the images and masks.")
    if output.suffix.lower() != ".csv" or output.is_dir():
        raise InputError(f"{output}: the manifest is a CSV file. Give a name such as manifest.csv with -o.")
    found = survey(root)
    pairing = Pairing(found.images, root)
    pairs = [pair for mask in track(found.masks, "Pairing") for pair in pairing.pairs(mask, found.skipped)]
    if pairs:
        paired = {pair.image for pair in pairs}
        found.skipped += [
            f"{pairing.name(image)}: it has no mask." for image in found.images if image not in paired
        ]
    else:
        pairs = [Pair(image) for image in found.images]
    unpaired = [cause.replace(f"{root}{os.sep}", "") for cause in found.skipped]
    if not pairs:
        raise InputError("\n".join([f"{folder} holds no image that can be read. Check the path.", *unpaired]))
    rows = _rows(pairs, root, output.resolve().parent)
    needs_spacing = not all(pair.image.grid.spacing_known for pair in pairs)
    _write(output, rows, ["pixel_spacing_mm"] if needs_spacing else [])
    return Draft(output, len(rows), len({row["patient_id"] for row in rows}), unpaired, _advice(pairs))


def _rows(pairs: Sequence[Pair], root: Path, beside: Path) -> list[dict[str, str]]:
    patients = _patient_ids(list(dict.fromkeys(pair.image for pair in pairs)), root)
    rows = [
        {
            "patient_id": patients[pair.image],
            "image": "|".join(_relative(path, beside) for path in pair.image.paths),
            "mask": _relative(pair.mask, beside) if pair.mask else "",
            "segment": pair.segment,
            "series": pair.image.series,
            "description": pair.image.description,
        }
        for pair in pairs
    ]
    rows.sort(key=lambda row: row["patient_id"])
    cases, taken = Counter(row["patient_id"] for row in rows), set(patients.values())
    for row in rows:
        name = patient = row["patient_id"]
        number = 0
        while cases[patient] > 1 and name in taken:
            number += 1
            name = f"{patient}_{number}"
        row["case_id"] = name
        taken.add(name)
    return rows


def _patient_ids(images: Sequence[FoundImage], root: Path) -> dict[FoundImage, str]:
    """DICOM's PatientID, or else what tells the image's path from the others'."""
    names = {image: name_parts(image.paths[0].relative_to(root)) for image in images if not image.patient_id}
    levels = zip(*(parts[:-1] for parts in names.values()), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    ids = {image: "_".join(parts[shared:]) or root.name for image, parts in names.items()}
    return {image: image.patient_id or ids[image] for image in images}


def _relative(path: Path, folder: Path) -> str:
    is_on_drive = path.drive == folder.drive
    text = Path(os.path.relpath(path, folder) if is_on_drive else path).as_posix()
    return f"./{text}" if is_missing(text) else text


def _write(output: Path, rows: Sequence[dict[str, str]], blank: list[str]) -> None:
    columns = [*_ALWAYS, *blank]
    columns += [name for name in ("segment", "series", "description") if any(row[name] for row in rows)]
    with atomic_path(output) as draft:
        write_sheet(draft, columns, ([row.get(name, "") for name in columns] for row in rows))
        if output.exists() and output.read_bytes() not in (b"", draft.read_bytes()):
            raise InputError(
                f"{output} exists and may hold your edits, so it is left alone. Delete it, or choose another "
                "name with -o."
            )


def _advice(pairs: Sequence[Pair]) -> list[str]:
    images = {pair.image for pair in pairs}
    unknown = sum(not image.grid.spacing_known for image in images)
    series = sum(image.frames > 1 for image in images)
    advice = {
        "No masks were paired: fill in the 'mask' column.": pairs[0].mask is None,
        "Some images have several rows, one for each segment: delete those you do not want.": len(pairs)
        > len(images),
        "Where a patient has several images, give their rows one 'patient_id'.": not all(
            image.patient_id for image in images
        ),
        f"Fill in 'pixel_spacing_mm': {unknown} of {len(images)} images state no pixel size.": unknown,
        f"Choose a 'frame' or a DCE pipeline, with -p: {series} of {len(images)} images are series.": series,
        "Fill in 'label' (or pass --outcomes when fitting), then run 'radiopipe check'.": True,
    }
    return [text for text, applies in advice.items() if applies]
