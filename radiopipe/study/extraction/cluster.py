"""Extraction on a Dask cluster, through joblib."""

import multiprocessing
import threading
from collections.abc import Iterator, Sequence

from radiopipe.errors import InputError
from radiopipe.study.extraction.cache import code_identity, libraries_of
from radiopipe.study.extraction.runner import Job, Outcome
from radiopipe.study.extraction.workers import Batch, Worker, run_batches

_local = threading.local()


def run_on_cluster(
    job: Job, batches: Sequence[Batch], address: str, time_limit_s: float
) -> Iterator[Outcome]:
    """Each case's outcome. The scheduler gives the cases of a lost worker to another."""
    from distributed import Client
    from joblib import Parallel, delayed, parallel_config
    from joblib._dask import DaskDistributedBackend

    class Backend(DaskDistributedBackend):
        def effective_n_jobs(self, n_jobs: int) -> int:
            """At least two: with one worker so far, joblib would run every case here instead."""
            return max(super().effective_n_jobs(n_jobs), 2)

    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with 'dask scheduler', and give the address "
            "that it prints."
        ) from None
    with client, parallel_config(backend=Backend(client=client, wait_for_workers_timeout=24 * 3600)):
        # All at once, since a queue such as SLURM's may add workers long after the start.
        parallel = Parallel(n_jobs=-1, return_as="generator_unordered", batch_size=1, pre_dispatch="all")
        code = _code(job)
        for outcomes in parallel(delayed(_run_batch)(job, batch, time_limit_s, code) for batch in batches):
            yield from outcomes


def _code(job: Job) -> str:
    return code_identity(libraries_of(step.provider for step in job.steps))


def _run_batch(job: Job, batch: Batch, time_limit_s: float, code: str) -> list[Outcome]:
    """Run in a child of the Dask worker, so that a crash or a hang does not take the worker along."""
    if not job.cache.folder.is_dir():
        raise InputError(
            f"A Dask worker cannot see {job.cache.folder}. Put the images and the output on a file system "
            "that all machines share, under the same paths."
        )
    if code != _code(job):  # its values would be stored as this code's
        raise InputError(
            "A Dask worker runs another version of radiopipe, Python or a library. Install the same "
            "environment on every machine, and restart the workers."
        )
    if not hasattr(_local, "worker"):
        multiprocessing.current_process().daemon = False  # a daemon may not have children
        _local.worker = Worker(threads=1)
    return list(run_batches(job, [batch], [_local.worker], time_limit_s))
