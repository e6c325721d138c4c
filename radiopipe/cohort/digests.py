"""Digests of input files' contents."""

import hashlib
import json
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128

_DATA_FILE = re.compile(rb"^(?:ElementDataFile\s*=|data ?file:)\s*(.+?)\s*$", re.MULTILINE | re.IGNORECASE)


def digest_texts(texts: Iterable[str]) -> str:
    """One digest for a sequence of texts."""
    return xxh3_128("\0".join(texts).encode(errors="surrogateescape")).hexdigest()


class Contents(NamedTuple):
    """What the paths of one cell hold."""

    state: str  # a digest that also changes with the files' names
    files: str  # each file's digest, in an order that their names do not affect
    is_whole: bool  # whether every path stands for some file


def contents_of(paths: Iterable[Path]) -> Contents:
    """Digest files and folders as they are now."""
    found = [digest_files(path) for path in paths]
    files = "\0".join(sorted(value for files in found for value in files.values()))
    return Contents(digest_texts([json.dumps(found)]), files, all(found))


def digest_files(path: Path) -> dict[str, str]:
    """The digest of each file that `path` stands for, by relative name. Empty if it does not exist."""
    if path.is_dir():
        files = {file.relative_to(path).as_posix(): file for file in sorted(path.rglob("*"))}
        files = {name: file for name, file in files.items() if "/." not in f"/{name}"}  # never read
    else:
        files = {"".join(file.suffixes).lower(): file for file in [path, *_companions(path)]}
    return {name: _digest(file) for name, file in files.items() if file.is_file()}


def _digest(path: Path) -> str:
    state = path.stat()
    return _read_digest(path, (state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns))


@lru_cache(maxsize=2**16)  # a file that has not changed is read once
def _read_digest(path: Path, state: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_128).hexdigest()


def _companions(path: Path) -> list[Path]:
    """The other files of a format that keeps its header and voxels apart."""
    suffix = path.suffix.lower()
    if suffix == ".hdr":
        return [path.with_suffix(".IMG" if path.suffix == ".HDR" else ".img")]
    if suffix in {".mhd", ".mha", ".nhdr", ".nrrd"} and path.is_file():
        with path.open("rb") as header:
            names = _DATA_FILE.findall(header.read(2**16))
        return [path.parent / name.decode(errors="surrogateescape") for name in names]
    return []
