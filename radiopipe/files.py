"""Writing outputs so that a crash or a wrong path loses nothing."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

from radiopipe.errors import InputError, listing

FORMAT_VERSION = 1
INVENTORY = ".radiopipe.json"  # lists the files that radiopipe wrote in an output folder
MODEL_FILE, NETWORK_FILE = "model.json", "network.json"
_IRREPLACEABLE = {MODEL_FILE: "a fitted model", NETWORK_FILE: "a trained network"}
_CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini"}  # left by file managers


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path, with the same ending, that replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Store content atomically, with the format version. NaN is not JSON: pass None."""
    text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1, allow_nan=False)
    with atomic_path(path) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    """Read what `write_json` stored."""
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        newer = content["format_version"] > FORMAT_VERSION
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged or is not radiopipe's. Restore it, or make it again.") from None
    if newer:
        raise InputError(f"{path} was written by a newer radiopipe. Upgrade radiopipe to open it.")
    return content


def safe_name(text: str) -> str:
    """A file name for a user's text, on any system. A changed text gets a hash, to stay apart."""
    plain = re.sub(r"[^\w-]", "_", text)[:60]
    return text if plain == text else f"{plain}-{sha256(text.encode()).hexdigest()[:8]}"


def check_output_folder(folder: Path, spare: tuple[str, ...] = (), renews: str = "") -> list[str]:
    """Return the files that radiopipe wrote in `folder` earlier; refuse a folder that holds any others.

    Entries named in `spare` are the caller's own and are passed over, as are interrupted drafts. A model or
    a network gives way only to another, whose writer names its file in `renews`.
    """
    if not folder.exists():
        return []
    if not folder.is_dir():
        raise InputError(f"{folder} is a file, but the output is a folder. Choose another with -o.")
    for name, what in _IRREPLACEABLE.items():
        if name != renews and (folder / name).exists():
            raise InputError(f"{folder} holds {what}, which would be lost. Choose another folder with -o.")
    ours = read_json(folder / INVENTORY)["files"] if (folder / INVENTORY).exists() else []
    present = [
        name
        for name in _files_under(folder)
        if not name.startswith((".draft-", INVENTORY)) and name.split("/")[0] not in spare
    ]
    if others := sorted(set(present) - set(ours)):
        raise InputError(
            f"{folder} holds files that are not radiopipe's results ({listing(others, 3)}), so it is left "
            "as it is. Choose a new or empty folder with -o."
        )
    return present


@contextmanager
def output_folder(folder: Path, spare: tuple[str, ...] = (), renews: str = "") -> Iterator[Path]:
    """Yield an empty draft folder, whose files replace earlier results if the block succeeds."""
    from filelock import FileLock

    is_new = not folder.exists()
    check_output_folder(folder, spare, renews)
    draft = folder / f".draft-{uuid.uuid4().hex[:8]}"
    draft.mkdir(parents=True)
    try:
        yield draft
        with FileLock(folder / f"{INVENTORY}.lock"):
            _publish(draft, folder, check_output_folder(folder, spare, renews))
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


def _publish(draft: Path, folder: Path, earlier: list[str]) -> None:
    fresh = _files_under(draft)
    # Old files go before new ones come, so that a kill midway never leaves a mix of two runs.
    write_json(folder / INVENTORY, {"files": sorted({*earlier, *fresh})})
    for name in earlier:
        (folder / name).unlink()
    for name in fresh:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
    write_json(folder / INVENTORY, {"files": fresh})


def _files_under(folder: Path) -> list[str]:
    return sorted(
        Path(parent, name).relative_to(folder).as_posix()
        for parent, _, names in os.walk(folder)
        for name in names
        if name not in _CLUTTER
    )
