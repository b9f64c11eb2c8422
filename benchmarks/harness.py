"""Time contenders side by side, each in a fresh process that is pinned to the same cores.

A suite is a script in this folder. It defines contenders, and hands its cases to `main`. A contender is a
function that loads its data and returns the job to time; the job may return a dict of quality figures.

    python benchmarks/SUITE.py [--only TEXT]

Results go to `results/SUITE.json`, which the book's appendix renders. This file needs only the standard
library, so that a peer can run in an environment of its own.
"""

import argparse
import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
SHARED = HERE.parents[1] / "shared" / "data"
THREAD_VARIABLES = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")]
LIMIT = 240  # seconds, after which any peer is stopped
Job = Callable[[], dict[str, Any] | None]


@dataclass
class Peer:
    """A contender to compare with. `target` is the least ratio of its time to ours that we aim for."""

    name: str
    prepare: Callable[[], Job]
    target: float | None = None
    packages: tuple[str, ...] = ()  # if given, it runs in an environment that holds only these
    python: str = "3.14"


@dataclass
class Case:
    """One task on one table. `memory_target` is the most peak memory that we aim for, in GB.

    A `judge` turns what a contender found into figures of quality, untimed.
    """

    task: str
    data: str
    ours: Callable[[], Job]
    peers: list[Peer] = field(default_factory=list)
    memory_target: float | None = None
    judge: Callable[[dict[str, Any]], dict[str, Any]] = dict
    threads: int = 1
    stands_alone: float = 20  # seconds; a first call that takes longer is not repeated


def threads() -> int:
    """The thread count of this run, for contenders that take it as a parameter."""
    return int(os.environ["OMP_NUM_THREADS"])


def _peak_gb() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def _work(prepare: Callable[[], Job], case: Case, log: Path) -> None:
    """Time a first call, then the best of up to five more.

    A job that runs another program may return that program's `seconds` and `peak_gb`.
    """
    job, times = prepare(), []
    log.write_text("{}")
    while not times or (len(times) < 6 and sum(times) < (case.stands_alone if len(times) == 1 else 5)):
        start = time.perf_counter()
        quality = dict(job() or {})
        times.append(quality.pop("seconds", time.perf_counter() - start))
        best = min(times[1:] or times)
        peak = quality.pop("peak_gb", _peak_gb())
        result = {"first_seconds": times[0], "seconds": best, "peak_gb": peak, "quality": quality}
        log.write_text(json.dumps(result))


def _measure(python: list[str], which: str, case: Case, limit: float) -> dict[str, Any]:
    """Run one contender with an empty numba cache; stop it `limit` seconds after its data is loaded."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.json")
        env = os.environ | dict.fromkeys(THREAD_VARIABLES, str(case.threads))
        env |= {"NUMBA_CACHE_DIR": folder, "TQDM_DISABLE": "1"}
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[: case.threads]))
        command = ["taskset", "--cpu-list", cores, *python, sys.argv[0], "--work", which, str(log)]
        with subprocess.Popen(command, env=env, process_group=0) as process:
            try:
                while not log.exists() and process.poll() is None:
                    time.sleep(0.05)
                if process.wait(limit):
                    raise SystemExit(f"Contender {which} failed.")
            except subprocess.TimeoutExpired:
                pass
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        result = json.loads(log.read_text())
    if not result:
        return {"seconds": limit, "stopped": True}
    return result | {"quality": case.judge(result["quality"])}


def _python(peer: Peer) -> list[str]:
    if not peer.packages:
        return [sys.executable]
    home = HERE / ".peers" / peer.name.replace(" ", "-")
    python = str(home / "bin" / "python")
    subprocess.run(["uv", "venv", "-q", "--allow-existing", "--python", peer.python, home], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "--python", python, *peer.packages], check=True)
    return [python]


def _hardware() -> str:
    model = Path("/proc/cpuinfo").read_text().split("model name")[-1].splitlines()[0].strip("\t :")
    return f"{model}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"


def _run(case: Case, number: int) -> dict[str, Any]:
    row = {"task": case.task, "data": case.data, "threads": case.threads, "hardware": _hardware()}
    row |= {"memory_target": case.memory_target, "peers": []}
    row["ours"] = _measure([sys.executable], f"{number}:0", case, 3600)
    for place, peer in enumerate(case.peers, start=1):
        result = _measure(_python(peer), f"{number}:{place}", case, LIMIT)
        ratio = result["seconds"] / row["ours"]["seconds"]
        row["peers"].append({"name": peer.name, "target": peer.target, "ratio": ratio, **result})
    return row


def main(cases: list[Case]) -> None:
    """Run the chosen cases, and replace their rows in the suite's result file."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", default="", help="run the cases whose task or data holds this text")
    parser.add_argument("--work", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        number, place = map(int, options.work[0].split(":"))
        contenders = [cases[number].ours, *(peer.prepare for peer in cases[number].peers)]
        return _work(contenders[place], cases[number], Path(options.work[1]))
    path = HERE / "results" / f"{Path(sys.argv[0]).stem}.json"
    for number, case in enumerate(cases):
        if options.only in f"{case.task} {case.data}":
            row = _run(case, number)
            print(json.dumps(row), flush=True)
            stored = json.loads(path.read_text()) if path.exists() else []
            rows = {(old["task"], old["data"]): old for old in [*stored, row]}
            current = [rows[each.task, each.data] for each in cases if (each.task, each.data) in rows]
            path.write_text(json.dumps(current, indent=1) + "\n")
