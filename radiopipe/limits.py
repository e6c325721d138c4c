"""The largest inputs that radiopipe accepts. Anything past these is refused before memory is allocated."""

import os
from functools import cache

MAX_FRAME_VOXELS = 2**30  # one volume: 1024 x 1024 x 1024
MAX_IMAGE_VOXELS = 2**33  # all frames of a series together
MAX_FRAMES = 10_000
MAX_GREY_LEVELS = 4_096
MAX_ROWS = 200_000
MAX_COLUMNS = 100_000
MAX_CELLS = 200_000_000

THREADS_VARIABLE = "RADIOPIPE_THREADS"


def threads() -> int:
    """How many threads one job may use: every core that the container allows, or a worker's share."""
    if share := os.environ.get(THREADS_VARIABLE):
        return max(int(share), 1)
    return cores()


@cache
def cores() -> int:
    """The cores that this process may use, under any CPU affinity and container quota."""
    from joblib import cpu_count

    return cpu_count()
