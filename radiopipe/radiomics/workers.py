"""Sharing one large VOI among threads. No value depends on how the work is shared."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from operator import call
from typing import TypeVar

import numpy as np

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Workers:
    """A number of threads. Kernels and NumPy release the GIL, so they run side by side."""

    count: int = 1

    def map(self, job: Callable[[T], R], items: Sequence[T]) -> list[R]:
        if self.count == 1 or len(items) < 2:
            return [job(item) for item in items]
        with ThreadPoolExecutor(min(self.count, len(items))) as pool:
            return list(pool.map(job, items))

    def run(self, jobs: Sequence[Callable[[], R]]) -> list[R]:
        return self.map(call, jobs)

    def share(self, jobs: int) -> "Workers":
        """The threads that each of several simultaneous jobs may use."""
        return self if self.count == 1 else Workers(-(-self.count // max(jobs, 1)))

    def split(self, items: np.ndarray, most: int) -> list[np.ndarray]:
        """At least one batch, of up to `most` items each, and if possible one for each thread."""
        size = max(min(most, -(-len(items) // self.count)), 1)
        return [items[start : start + size] for start in range(0, len(items) or 1, size)]
