"""What a file's path says of it: whether it is a mask, and which case it belongs to."""

import re
from enum import Enum, auto
from pathlib import Path

from radiopipe.imaging.formats import Format

Key = tuple[str, ...]

_MASK = r"masks?|segs?|segmentations?|segmented|labels?|labelmaps?|rois?|vois?|gt|groundtruth|annotations?"
_IMAGE = r"images?|imgs?|imaging|scans?|volumes?|dicom|dcm|nifti|nii|nrrd"
_EITHER = r"tumou?rs?|lesions?|nodules?|gtv"  # as often an image's name as a mask's
# nnU-Net writes imagesTr/case_0000 beside labelsTr/case.
_ROLE_WORD = re.compile(rf"(?:{_MASK}|{_IMAGE})(?:tr|ts)?|{_EITHER}|tr|ts", re.IGNORECASE)
_WORD = re.compile(r"\d+|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")


class Role(Enum):
    IMAGE = auto()
    MASK = auto()
    EITHER = auto()


def role_of(relative: Path) -> Role:
    """The role that a file's name gives it. Where only its folder hints at a mask, its content decides."""
    *folders, stem = _parts(relative)
    if relative.name.lower().endswith(Format.VIDEO.value):
        return Role.IMAGE
    if _has(_MASK, stem):
        return Role.MASK
    nearest = next((name for name in reversed(folders) if _has(f"{_MASK}|{_IMAGE}", name)), "")
    return Role.EITHER if _has(_MASK, nearest) or _has(_EITHER, stem) else Role.IMAGE


def key_before_role(relative: Path) -> Key:
    """The key of a name cut at its word for a mask, so that `case1_mask_2` is a second mask of `case1`."""
    words = _WORD.findall(_parts(relative)[-1])
    cut = next((i for i, word in enumerate(words) if _ROLE_WORD.fullmatch(word)), 0)
    return key_of(relative.parent / "_".join(words[:cut] if cut else words))


def key_of(relative: Path) -> Key:
    """The words and numbers of a path that are not about its role, which an image and its mask share."""
    words = (word.lower() for part in _parts(relative) for word in _WORD.findall(part))
    return tuple(word for word in words if not _ROLE_WORD.fullmatch(word))


def name_parts(relative: Path) -> list[str]:
    """The path's folders and stem as they are spelled, without those words, to name a case by."""
    kept = ("_".join(w for w in re.split(r"[_\s.]+", part) if key_of(Path(w))) for part in _parts(relative))
    return [re.sub(rf"[-_](?:{_IMAGE})$", "", part, flags=re.IGNORECASE) for part in kept if part]


def _parts(relative: Path) -> list[str]:
    name = relative.name
    ending = next((e for kind in Format for e in kind.value if name.lower().endswith(e)), "")
    stem = name[: len(name) - len(ending)]
    is_nnunet = relative.parent.name in ("imagesTr", "imagesTs")
    return [*relative.parent.parts, stem.removesuffix("_0000") if is_nnunet else stem]


def _has(pattern: str, part: str) -> bool:
    return any(re.fullmatch(pattern, word, re.IGNORECASE) for word in _WORD.findall(part))
