"""Real processes and signals."""

import json
import os
import signal
import sys

import psutil
import pytest

from radiopipe import InputError
from radiopipe.study.extraction.cache import Cache
from radiopipe.study.extraction.cluster import _run_batch
from radiopipe.study.extraction.runner import Job

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("jobs", "batch"), [("1", 1), ("2", 3)])
def test_a_case_that_raises_crashes_or_runs_out_of_memory_fails_alone(study, jobs, batch):
    study.providers["a"]["batch"] = batch
    for case, act in {"c0": "crash", "c2": "raise", "c3": "killed", "c4": "greedy"}.items():
        study.rows[case]["act"] = act
    study.extract("-j", jobs, status=1)
    assert study.column("a.mean") == {case: study.truth[case] for case in ("c1", "c5")}
    for case, cause in {
        "c0": "crashed",
        "c2": "ZeroDivisionError",
        "c3": "killed",
        "c4": "out of memory",
    }.items():
        assert cause in study.failed()[case]


def test_a_case_that_hangs_fails_alone(study):
    study.rows["c1"]["act"] = "wait"
    assert "Failed: c1: it passed the time limit of 5 s" in study.extract("--time-limit", "5", status=1)
    assert list(study.failed()) == ["c1"]


@pytest.mark.parametrize("stop", ["ctrl-c", "kill -9"])
def test_an_interrupted_run_resumes_to_the_same_bytes(study, stop):
    study.rows["c3"]["act"] = "wait"
    # A shell makes its background jobs ignore Ctrl-C, and the tests may be one of those.
    process = study.start("-j", "1", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    worker = study.wait_for_case("c3")
    if stop == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=60)[0] == "Stopped. Run the same command to go on.\n"
    else:
        process.kill()
    study.wait_until(lambda: has_ended(worker))
    assert not (study.folder / "features.csv").exists()

    (study.folder / "go").touch()
    study.extract()
    assert study.calls == ["a c3", "a c4", "a c5"]
    assert not list(study.folder.rglob(".draft*"))
    study.extract(output="unbroken.csv")
    assert study.stored() == study.stored("unbroken")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a process along with its parent")
def test_a_worker_stuck_in_compiled_code_ends_with_its_parent(study):
    study.rows["c0"]["act"] = "spin"
    # A shell makes its background jobs ignore Ctrl-C, and the tests may be one of those.
    process = study.start("-j", "1", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    worker = psutil.Process(study.wait_for_case("c0"))
    process.kill()
    try:
        study.wait_until(lambda: has_ended(worker.pid))
    finally:
        if not has_ended(worker.pid):
            worker.kill()


def test_a_cluster_worker_with_other_code_is_refused(tmp_path):
    with pytest.raises(InputError, match="another version"):
        _run_batch(Job([], Cache(tmp_path)), [], 1, code="older")


@pytest.mark.parametrize("room", [100, 1500], ids=["in the cache", "in the table"])
def test_a_disk_that_refuses_writes_stops_the_run_and_loses_nothing(study, room):
    import resource

    study.providers |= {name: {"type": "probe", "gain": 1 / 7} for name in "bcdefghijklmnop"}
    study.extract()
    before = study.stored()
    study.draw_mask("c1_mask.png", 9)
    study.rows["c1"]["act"] = ""
    (study.folder / "calls.log").unlink()
    process = study.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    printed = process.communicate(timeout=120)[0]
    assert (process.returncode, "Free some space" in printed, "Traceback" in printed) == (2, True, False), (
        printed
    )
    assert study.stored() == before

    study.extract()
    study.extract(output="unbroken.csv")
    assert before != study.stored() == study.stored("unbroken")


def test_two_runs_on_one_output_take_turns(study):
    study.rows["c3"]["act"] = "wait"
    first = study.start()
    study.wait_for_case("c3")
    second = study.start()
    assert "Waiting for another run" in second.stdout.readline()
    (study.folder / "go").touch()
    assert (first.wait(60), second.wait(60)) == (0, 0)
    assert (study.column("a.mean"), len(study.calls)) == (study.truth, 6)


def test_a_cluster_that_loses_a_worker_gives_the_local_table(study):
    pytest.importorskip("distributed")
    study.rows["c2"]["act"], study.rows["c4"]["act"] = "wait", "crash"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    study.environment["DASK_DISTRIBUTED__LOGGING__DISTRIBUTED"] = "error"
    study.spawn("dask", "scheduler", *local, "--port", "0", "--scheduler-file", "scheduler.json")
    file = study.folder / "scheduler.json"
    study.wait_until(lambda: file.exists() and file.read_text().strip().endswith("}"))
    address = json.loads(file.read_text())["address"]
    worker = ["dask", "worker", address, *local, "--nthreads", "1", "--no-nanny"]
    first = study.spawn(*worker)

    process = study.start("--cluster", address)
    assert psutil.Process(study.wait_for_case("c2")).ppid() == first.pid
    study.spawn(*worker)  # it joins late, as from a queue
    first.kill()
    study.wait_until(lambda: study.calls.count("a c2") == 2)
    (study.folder / "go").touch()
    assert process.wait(120) == 1, process.stdout.read()

    study.extract(output="local.csv", status=1)
    assert study.stored() == study.stored("local")
    assert list(study.failed()) == ["c4"]
