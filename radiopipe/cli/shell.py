"""What every command shares: messages, errors and the exit status."""

import errno
import io
import logging
import os
import sys
from typing import Any, NoReturn

import radiopipe
from radiopipe.errors import InputError

DONE, SOME_FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
_FAILURES_SHOWN = 20


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _say(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)  # looked up each time: a progress bar replaces it


def call(command: str, *arguments: Any, **options: Any) -> NoReturn:
    """Run the Python function of a command, print what it did, and exit. Unset options keep its defaults."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal may lack the letters of an ID, or "≥"
    logger = logging.getLogger("radiopipe")
    logger.handlers = [_Messages()]
    logger.setLevel(logging.INFO)
    try:
        given = {name: value for name, value in options.items() if value is not None}
        result = getattr(radiopipe, command)(*arguments, **given)
    except (InputError, OSError, MemoryError) as error:
        if os.environ.get("RADIOPIPE_DEBUG"):
            raise
        _say(f"Error: {_explain(error)}")
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:
        _say("Stopped. Run the same command to go on.")
        sys.exit(INTERRUPTED)
    if command != "check":  # its summary is the whole list
        _list_failures(result.failed)
    print(result.summary())
    sys.exit(SOME_FAILED if result.failed else DONE)


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer workers (-j), or fewer features."
    if not isinstance(error, OSError):
        return str(error)
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    fix = "Free some space, then run the same command." if is_full else "Check the path and its permissions."
    return f"{error.filename or 'Cannot read or write'}: {error.strerror or error}. {fix}"


def _list_failures(failed: dict[str, str]) -> None:
    for case_id, cause in list(failed.items())[:_FAILURES_SHOWN]:
        _say(f"Failed: {case_id}: {cause}")
    if len(failed) > _FAILURES_SHOWN:
        _say(f"{len(failed) - _FAILURES_SHOWN} more failed; the output's JSON file lists them all.")
