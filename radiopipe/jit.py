"""Compiled kernels, cached on disk."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import getfile
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile with numba on first use. The kernel releases the GIL, so threads can share work.

    numba caches beside the source or, where that is read-only, in the user's cache folder.
    """
    return _compiled(function, fastmath=False)


def relaxed_kernel(function: F) -> F:
    """A kernel for finite numbers that may reorder sums and fuse products, so that its loops vectorise."""
    return _compiled(function, fastmath={"reassoc", "contract", "nnan", "nsz"})


def _compiled(function: F, fastmath: bool | set[str]) -> F:
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    with suppress(RuntimeError):  # no folder is writable, so each run compiles
        dispatcher._cache = _QuickCache(function)
    return cast(F, dispatcher)


class _QuickCache(FunctionCache):
    """numba's cache, without first loading the whole compiler and SciPy: a third of the start-up time."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        # numba watches only the kernel's own file, but the kernels that it calls are compiled into it.
        return *super()._index_key(sig, codegen), _kernel_sources(Path(getfile(self._py_func)).parent)


@cache
def _kernel_sources(folder: Path) -> int:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return crc32(b"".join(source for source in sources if b"radiopipe.jit" in source))


@cache
def _announce() -> None:
    logging.getLogger(__name__).info("Compiling numerical code. This happens once, and takes up to 30 s.")


class _CompileNotice(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("radiopipe."):
            _announce()

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
