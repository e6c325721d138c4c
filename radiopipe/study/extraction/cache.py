"""The store of finished results, one for each case and provider, that lets extraction resume."""

import json
import sys
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import radiopipe
from radiopipe.cohort.digests import digest_files, digest_texts
from radiopipe.cohort.manifest import Row
from radiopipe.errors import InputError
from radiopipe.files import atomic_path
from radiopipe.providers.base import Features, Provider

_LIBRARIES = ("numpy", "scipy", "numba", "SimpleITK", "pydicom", "pillow")
_RARELY_USED = ("av", "python-gdcm", "PyWavelets", "trimesh")  # they key the cache, but are not reported


@dataclass
class Result:
    """What one provider made of one case, and what it read to do so."""

    features: Features
    repeats: dict[str, Features]  # with perturbed masks
    description: dict[str, Any]  # of the image and lesion, for the `meta.*` columns
    notes: list[str]
    cells: dict[str, str | None]  # by column; None where it is absent
    files: dict[str, str]  # by column, a digest of the files that it names
    attachments: dict[str, bytes] = field(default_factory=dict)


def inputs_of(
    row: Row, cells: Iterable[str], files: Iterable[str]
) -> tuple[dict[str, str | None], dict[str, str]]:
    """The present state of some cells, and of the files that some columns name."""
    digests = {column: row.contents(column).state for column in files if row.cell(column)}
    return {column: row.cells.get(column) for column in cells if column not in digests}, digests


def libraries_of(providers: Iterable[Provider[Any]]) -> tuple[str, ...]:
    """The distributions that these providers rest on, beyond radiopipe's own."""
    return tuple(dict.fromkeys(name for provider in providers for name in provider.libraries))


def versions(libraries: Iterable[str]) -> dict[str, str]:
    """The versions of radiopipe, Python, the core libraries and these others."""
    names = [*_LIBRARIES, *libraries]
    return {"radiopipe": radiopipe.__version__, "python": sys.version.split()[0], **_installed(names)}


def _installed(names: Sequence[str]) -> dict[str, str]:
    return {name: package.version for name in names for package in metadata.distributions(name=name)}


@cache
def _source_digest(package: str) -> str:
    """A digest of a package's source, which changes also where its version number does not."""
    module = sys.modules[package]
    files = [
        file for folder in getattr(module, "__path__", []) for file in sorted(Path(folder).rglob("*.py"))
    ]
    return digest_texts(str(digest_files(file)) for file in files or [Path(module.__file__ or "")])


@cache
def code_identity(libraries: tuple[str, ...]) -> str:
    """A digest of radiopipe's source and its libraries' versions, as this process first saw them."""
    return digest_texts([json.dumps(versions([*libraries, *_RARELY_USED])), _source_digest("radiopipe")])


def provider_identity(provider: Provider[Any], upstream: Sequence[str]) -> str:
    """A digest of all but the case that shapes a result: settings, weights, code and upstream providers."""
    parts = [
        [provider.name, type(provider).__qualname__, provider.stored_settings()],
        [digest_files(path) for path in provider.files()],
        [
            code_identity(libraries_of([provider])),
            _source_digest(type(provider).__module__.partition(".")[0]),
        ],
        upstream,
    ]
    return digest_texts([json.dumps(parts, default=str)])


@dataclass(frozen=True)
class Cache:
    """A folder of small zip files. Each is written atomically, so any number of processes can share it."""

    folder: Path

    def load(self, identity: str, row: Row) -> Result | None:
        """The stored result, if every cell and file that it rests on is unchanged."""
        try:
            with zipfile.ZipFile(self._path(identity, row)) as archive:
                result = Result(**json.loads(archive.read("result.json")))
                if inputs_of(row, result.cells, result.files) != (result.cells, result.files):
                    return None
                names = archive.namelist()[1:]
                result.attachments = {name.removeprefix("files/"): archive.read(name) for name in names}
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None  # never stored, or damaged: it is computed again
        return result

    def store(self, identity: str, row: Row, result: Result) -> None:
        """Keep a result. A disk that refuses it stops the whole run."""
        try:
            with atomic_path(self._path(identity, row)) as draft, zipfile.ZipFile(draft, "w") as archive:
                archive.writestr("result.json", json.dumps({**vars(result), "attachments": {}}))
                for name, content in result.attachments.items():
                    archive.writestr(f"files/{name}", content)
        except OSError as error:
            raise InputError(
                f"{self.folder}: cannot write ({error.strerror}). Free some space or check the permissions, "
                "then run the same command: it resumes where it stopped."
            ) from None

    def _path(self, identity: str, row: Row) -> Path:
        return self.folder / f"{digest_texts([identity, row.case_id, row.patient_id, row.decimal])}.zip"
