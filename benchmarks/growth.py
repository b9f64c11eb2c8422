"""How the time of every public estimator and command grows with the table. There is no peer.

Each is timed on simulated customers at a small size, the usual size, and ten times as long or as wide.
An estimator is fitted and applied. A command runs in a process of its own, so its imports count.
"""

import subprocess
import sys
import time
import warnings
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import Case, main
from sklearn.base import is_regressor

import kdd98

SIZES = {"small": (500, 10), "usual": (10_000, 50), "long": (100_000, 50), "wide": (10_000, 500)}
FOLDER = TemporaryDirectory()
PROGRAM = Path(sys.executable).with_name("kdd98")
COMMANDS = {
    "run": "run {table} --amount spent --cost 0.5 --exclude group --out {folder}",
    "run --treatment": "run {table} --amount spent --cost 0.5 --treatment group --control none --out {fresh}",
    "score": "score {folder}/model.skops {table} --out {folder}/ranked.csv",
    "score --reasons": "score {folder}/model.skops {table} --reasons 3 --out {folder}/ranked.csv",
    "select": "select {table} --target bought",
    "compare": "compare {table} --target bought --out {fresh} --selector cfs --folds 2 --repeats 1 --jobs 1",
}


@cache
def customers(size):
    """Correlated columns: one in five is text, one in five has gaps, and five bear on the outcome."""
    n_rows, n_columns = SIZES[size]
    rng = np.random.default_rng(n_rows + n_columns)
    values = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, 1)) / 2
    bought = values[:, :4].sum(axis=1) + values[:, 0] * values[:, 4] + rng.logistic(0, 2, n_rows) > 5
    frame = pd.DataFrame(np.exp(values / 2).round(2)).add_prefix("column ")
    for name in frame.columns[1::5]:
        frame[name] = "level " + (4 * frame[name]).astype(int).astype(str)
    for name in frame.columns[2::5]:
        frame[name] = frame[name].mask(rng.random(n_rows) < 0.15)
    return frame, bought, (bought * np.exp(values[:, 3] / 3) * rng.gamma(4, 1, n_rows)).round(2)


def estimator_work(name, size):
    X, bought, spent = customers(size)
    special = {"BalancedSampler": {"selector": kdd98.ReliefF()}, "BorutaPackage": {"max_iter": 2}}
    estimator = getattr(kdd98, name)(**special.get(name, {}))
    apply = estimator.transform if hasattr(estimator, "transform") else estimator.predict
    return lambda: (estimator.fit(X, spent if is_regressor(estimator) else bought), apply(X))


def command_work(name, size):
    X, bought, spent = customers(size)
    folder = Path(FOLDER.name, size)
    places = {"table": f"{folder}.csv", "folder": folder, "fresh": folder / str(time.time_ns())}
    if not Path(places["table"]).exists():
        X.assign(bought=bought, spent=spent, group=np.resize(["letter", "none"], len(X))).to_csv(
            places["table"], index=False
        )

    def call(name, *options):
        words = [word.format(**places) for word in COMMANDS[name].split()]
        subprocess.run([PROGRAM, *words, *options], check=True, capture_output=True)

    if name.startswith("score") and not folder.exists():
        call("run", "--selector", "none", "--folds", "2")
    return partial(call, name)


def growth(work, name):
    warnings.simplefilter("ignore")

    def seconds(size):
        job, start = work(name, size), time.perf_counter()
        job()
        return time.perf_counter() - start

    once = cache(seconds)
    return lambda: {"seconds": seconds("usual")} | {size: once(size) for size in SIZES}


def start_up(*command):
    return lambda: {"exit code": subprocess.run(command, check=True, capture_output=True).returncode}


if __name__ == "__main__":
    data = "simulated customers, " + ", ".join(f"{size} {n:,} x {p}" for size, (n, p) in SIZES.items())
    main(
        [
            *(
                Case(n, data, partial(growth, estimator_work, n))
                for n in kdd98.__all__
                if hasattr(getattr(kdd98, n), "fit")
            ),
            *(Case(f"kdd98 {name}", data, partial(growth, command_work, name)) for name in COMMANDS),
            Case("kdd98 --help", "no table", partial(start_up, PROGRAM, "--help")),
            Case("import kdd98", "no table", partial(start_up, sys.executable, "-c", "import kdd98")),
        ]
    )
