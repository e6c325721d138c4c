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
    """Wall seconds, CPU seconds and peak memory in MB (of the largest process) of a command, on Linux."""
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, env=os.environ | environment
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} ended with status {status}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def run_radiopipe(*arguments: object, **environment: str) -> tuple[float, float, float]:
    """`run_process` for a radiopipe command."""
    return run_process([sys.executable, "-m", "radiopipe", *arguments], **environment)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, with three significant digits."""
    for row in [columns, ["---"] * len(columns), *rows]:
        cells = [f"{float(f'{cell:.3g}'):,g}" if isinstance(cell, float) else str(cell) for cell in row]
        print("| " + " | ".join(cells) + " |", flush=True)
    print()
