"""The largest inputs that radiopipe accepts. Anything past these is refused before memory is allocated."""

import os
from functools import cache
from pathlib import Path

from radiopipe.errors import InputError

MAX_FRAME_VOXELS = 2**30  # one volume: 1024 x 1024 x 1024
MAX_IMAGE_VOXELS = 2**33  # all frames of a series together
MAX_FRAMES = 10_000
MAX_GREY_LEVELS = 4_096
MAX_RESAMPLED_VOXELS = 2**28  # around one VOI
MAX_ROWS = 200_000
MAX_COLUMNS = 100_000
MAX_CELLS = 200_000_000
CASE_SECONDS = 3600.0  # the default time limit of one case

WORKER_BYTES = 2**30  # a full-size DCE series needs up to this much
THREADS_VARIABLE = "RADIOPIPE_THREADS"


def check_jobs(jobs: int | None, time_limit: float = CASE_SECONDS) -> None:
    """Refuse a number of jobs, or a time limit, that means nothing. None and -1 ask for every core."""
    if jobs is not None and jobs < 1 and jobs != -1:
        raise InputError("The number of jobs (-j) must be above 0.")
    if not time_limit > 0:
        raise InputError("The time limit must be above 0.")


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


def memory_bytes() -> int:
    """The machine's memory or, where that is less, the limit of the container or batch job."""
    from psutil import virtual_memory

    return min([virtual_memory().total, *control_group_limits()])


def control_group_limits(root: Path = Path("/")) -> list[int]:
    """The memory limits in bytes of this process's Linux control group and those above it, v1 or v2."""
    membership, mount, found = root / "proc/self/cgroup", root / "sys/fs/cgroup", []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"
        for level in [Path(group.lstrip("/")), *Path(group.lstrip("/")).parents]:
            file = mount / controller / level / name
            if file.exists() and (text := file.read_text().strip()).isdigit():
                found.append(int(text))
    return found
