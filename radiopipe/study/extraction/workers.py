"""Worker processes, one pipe each, so that a crash or a hang costs only the case at hand."""

import ctypes
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from threadpoolctl import threadpool_info, threadpool_limits

from radiopipe import limits
from radiopipe.cohort.manifest import Row
from radiopipe.errors import InputError
from radiopipe.providers.base import Provider
from radiopipe.study.extraction.runner import Outcome

_THREAD_VARIABLES = (limits.THREADS_VARIABLE, "OMP_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS")
_PR_SET_PDEATHSIG = 1
Batch = Sequence[Row]
Work = Callable[[Batch], Sequence[Outcome]]


class Worker:
    """A process that runs one batch at a time, and is started again after it dies."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.process: Any = None
        self.batch: Batch = ()
        self.deadline = 0.0

    def start(self) -> None:
        if self.process is None:
            self.pipe, far_end = multiprocessing.Pipe()
            arguments = (far_end, self.threads, os.getpid())
            self.process = _context().Process(target=_serve, args=arguments, daemon=True)
            self.process.start()
            far_end.close()

    def send(self, job: Work, batch: Batch, time_limit_s: float) -> None:
        self.start()
        self.batch, self.deadline = batch, time.monotonic() + time_limit_s * len(batch)
        with suppress(OSError):  # a dead worker shows when its pipe is read
            self.pipe.send((job, batch))

    def stop(self) -> int | None:
        """End the process, and return its exit status."""
        process, self.process, self.batch = self.process, None, ()
        if process is None:
            return None
        with suppress(OSError):
            os.kill(process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        process.join()
        self.pipe.close()
        return process.exitcode


def start_workers(
    stack: ExitStack, batches: Sequence[Batch], providers: Sequence[Provider[Any]], jobs: int | None
) -> list[Worker]:
    """As many workers as there are cores, batches and memory for. Spare cores become their threads."""
    if jobs is None or jobs < 1:
        cores = limits.threads()
        count = min(cores, len(batches))
        if count > 1:
            count = min(count, limits.memory_bytes() // limits.WORKER_BYTES)
    else:
        cores, count = min(jobs, os.cpu_count() or 1), min(jobs, len(batches))
    if count < 1 or any(provider.single_worker for provider in providers):
        count = 1
    workers = [Worker(max(1, cores // count)) for _ in range(count)]
    for worker in workers:
        stack.callback(worker.stop)
        worker.start()
    return workers


def run_batches(
    job: Work, batches: Iterable[Batch], workers: Sequence[Worker], time_limit_s: float
) -> Iterator[Outcome]:
    """Each case's outcome, as it finishes. A case gets one more try after its worker dies."""
    waiting, crashed, said = deque(batches), set[str](), set[str]()
    while waiting or any(worker.batch for worker in workers):
        for worker in workers:
            if waiting and not worker.batch:
                worker.send(job, waiting.popleft(), time_limit_s)
        busy = [worker for worker in workers if worker.batch]
        ready = wait(
            [worker.pipe for worker in busy], min(1, max(0, min(w.deadline for w in busy) - time.monotonic()))
        )
        for worker in busy:
            batch, message = worker.batch, _receive(worker) if worker.pipe in ready else None
            if isinstance(message, InputError):
                raise message
            if isinstance(message, logging.LogRecord):
                if message.msg not in said and logging.getLogger(message.name).isEnabledFor(message.levelno):
                    logging.getLogger(message.name).handle(message)
                said.add(message.msg)
            elif message is not None:
                worker.batch = ()
                yield from message
            elif (died := worker.pipe in ready) or time.monotonic() > worker.deadline:
                status = worker.stop()
                if len(batch) > 1 or (died and batch[0].case_id not in crashed):
                    crashed.update(row.case_id for row in batch if died)
                    waiting.extend([row] for row in batch)
                else:
                    yield Outcome(batch[0].case_id, failure=_crash(status) if died else _hang(time_limit_s))


def _receive(worker: Worker) -> Any:
    try:
        return worker.pipe.recv()
    except (EOFError, OSError):
        return None


def _crash(status: int | None) -> str:
    if status == -9:
        return "its worker was killed, most likely for lack of memory. Use fewer workers, with -j."
    return f"its worker crashed (exit status {status}). Check that the case's files open in a viewer."


def _hang(time_limit_s: float) -> str:
    return f"it passed the time limit of {time_limit_s:g} s. Check its mask, or raise --time-limit."


def _context() -> Any:
    """Forking saves a second of imports, but is safe only where no other threads may hold locks."""
    is_quiet = threading.active_count() == 1 and all(
        pool["user_api"] != "openmp" for pool in threadpool_info()
    )
    if sys.platform == "linux" and is_quiet:
        return multiprocessing.get_context("fork")
    from joblib.externals.loky.backend import get_context

    return get_context("loky")  # unlike "spawn", it does not run the user's script again


class _PipeHandler(logging.Handler):
    def __init__(self, pipe: Connection) -> None:
        super().__init__()
        self.pipe = pipe

    def emit(self, record: logging.LogRecord) -> None:
        self.pipe.send(
            logging.makeLogRecord(
                {"name": record.name, "levelno": record.levelno, "msg": record.getMessage()}
            )
        )


def _serve(pipe: Connection, threads: int, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    if sys.platform == "linux":  # unlike the thread, this also ends compiled code that holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    if os.name == "posix":
        threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    _limit_threads(threads)
    logger = logging.getLogger("radiopipe")
    logger.handlers, logger.propagate = [_PipeHandler(pipe)], False
    logger.setLevel(logging.INFO)
    with suppress(EOFError, BrokenPipeError):
        while True:
            job, batch = pipe.recv()
            try:
                pipe.send(job(batch))
            except InputError as error:
                pipe.send(error)


def _limit_threads(threads: int) -> None:
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))
    # BLAS sums in an order that depends on its threads, which would make values depend on -j.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    threadpool_limits(1, "blas")
    if itk := sys.modules.get("SimpleITK"):
        itk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)


def _exit_with(parent: int) -> None:
    """Leave no orphan behind a parent that was killed."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
