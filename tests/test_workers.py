"""A run ends with a message when its workers die, and its workers end when it dies."""

import os
import signal
import subprocess
import sys
import time
from functools import partial

import pytest

from kdd98.comparison.jobs import Runner, workers
from kdd98.core.advice import command_line

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends SIGKILL")
LOOPBACK = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
PATIENCE = 60  # seconds, after which a test that hangs fails


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def recipes(folder, fatal):
    """Two jobs. If `fatal`, the second kills its worker once the outcome of the first is on disk."""

    def first():
        return {"process": os.getpid(), "threads": os.environ.get("OPENBLAS_NUM_THREADS")}

    def second():
        if fatal:
            for _ in range(PATIENCE * 50):
                if (folder / "first.json").exists():
                    os.kill(os.getpid(), signal.SIGKILL)
                time.sleep(0.02)
        return {"process": os.getpid()}

    return {"first": partial(partial, first), "second": partial(partial, second)}


def assert_resumes(folder):
    runner = Runner(folder)
    outcomes = runner.run(recipes(folder, fatal=False), "Resuming")
    assert (runner.reused, runner.computed) == (1, 1)
    assert outcomes["first"]["process"] != os.getpid()
    return outcomes


def test_a_killed_local_worker_gives_one_line_and_finished_work_stays(tmp_path):
    with pytest.raises(OSError, match=r"died.*--jobs 1") as caught, command_line(), workers(None, 2):
        Runner(tmp_path).run(recipes(tmp_path, fatal=True), "Dying")
    assert "\n" not in str(caught.value)
    assert assert_resumes(tmp_path)["first"]["threads"] == "1"


def test_busy_and_idle_workers_end_when_the_parent_is_killed(tmp_path):
    psutil = pytest.importorskip("psutil")
    script = (
        "import pathlib, time; from kdd98.comparison.jobs import Runner, workers\n"
        "with workers(None, 2):\n"
        "    job = lambda: pathlib.Path('started').touch() or time.sleep(600)\n"
        "    Runner().run({'a': lambda: job}, 'Sleeping')"
    )

    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.DEVNULL) as parent:
        try:
            wait_until((tmp_path / "started").exists)
            children = psutil.Process(parent.pid).children()
        finally:
            parent.kill()
    try:
        assert len(children) >= 2
        wait_until(lambda: not any(map(is_alive, children)))
    finally:
        for child in filter(is_alive, children):
            child.kill()


@pytest.fixture
def cluster(tmp_path):
    """A cluster, and its only worker: one thread, which nothing restarts."""
    distributed = pytest.importorskip("distributed")
    short_timeout = pytest.importorskip("dask").config.set({"distributed.comm.timeouts.connect": "2s"})
    with short_timeout, distributed.LocalCluster(n_workers=0, **LOOPBACK) as local:
        options = ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
        options += ["--dashboard-address=127.0.0.1:0", f"--local-directory={tmp_path / 'worker'}"]
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address, *options]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as worker:
            try:
                wait_until(lambda: local.scheduler.running)
                yield local, worker
            finally:
                worker.kill()


def test_one_thread_runs_the_jobs_and_its_death_gives_a_message(cluster, tmp_path):
    local, worker = cluster
    jobs = recipes(tmp_path, fatal=True)
    with pytest.raises(OSError, match=r"lost its workers.*cache="), workers(local.scheduler_address, None):
        Runner(tmp_path).run({"first": jobs["first"]}, "Running")
        Runner(tmp_path).run(jobs, "Dying")
    assert assert_resumes(tmp_path)["first"]["process"] == worker.pid


def test_a_scheduler_that_stops_gives_a_message(cluster):
    local, _ = cluster

    def stop_the_scheduler():
        local.sync(local.scheduler.close)
        return dict

    jobs = {"slow": lambda: partial(time.sleep, 1), "stop": stop_the_scheduler}
    with pytest.raises(OSError, match="or its scheduler"), workers(local.scheduler_address, None):
        Runner().run(jobs, "Stopping")
