"""What the benchmarks share: clocks, the data folder and table output."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

DATA = Path(os.environ.get("RADIOPIPE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"],
    "1",
)
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def best_time(
    job: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The shortest of several runs, in seconds. Noise only ever adds time."""
    times = []
    for _ in range(repeats):
        start = clock()
        job()
        times.append(clock() - start)
    return min(times)


def run_process(command: Sequence[object], **environment: str) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak memory in MB (of the largest process) of a command, on Linux.

    It is started from a small process, since Linux counts a parent's peak memory as its child's.
    """
    starter = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
    wall, cpu, peak = map(float, subprocess.check_output(starter, env=os.environ | environment).split())
    return wall, cpu, peak


def run_radiopipe(*arguments: object, **environment: str) -> tuple[float, float, float]:
    """`run_process` for a radiopipe command."""
    return run_process([sys.executable, "-m", "radiopipe", *arguments], **environment)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, with three significant digits."""
    for row in [columns, ["---"] * len(columns), *rows]:
        cells = [f"{float(f'{cell:.3g}'):,g}" if isinstance(cell, float) else str(cell) for cell in row]
        print("| " + " | ".join(cells) + " |", flush=True)
    print()
