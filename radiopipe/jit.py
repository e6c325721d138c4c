"""Compiled kernels, cached on disk."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile with numba on first use. The kernel releases the GIL, so threads can share work.

    numba caches beside the source or, where that is read-only, in the user's cache folder.
    """
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def relaxed_kernel(function: F) -> F:
    """A kernel for finite numbers that may reorder sums and fuse products, so that its loops vectorise."""
    liberties = {"reassoc", "contract", "nnan", "nsz"}
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=liberties)(function))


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
