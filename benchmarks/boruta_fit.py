"""Whole Boruta fits, beside bankai-boruta (its defaults) and BorutaPy (a balanced depth-5 forest).

Ours reads the raw frame. The peers take numbers only, and get the same columns coded and filled, untimed.
By default, a round of ours sees 10,000 rows, and theirs see all. One case gives ours all rows too.
"""

import json
import sys
from dataclasses import replace
from functools import partial

import numpy as np
from harness import HERE, SHARED, Case, Peer, main, threads
from judges import by_boosted_trees

MATRICES = HERE / ".peers" / "boruta-tables"


def raw_table(name):
    import pandas as pd

    from kdd98 import read_cup, simulate_cup

    if name == "madelon":
        frame = pd.read_csv(SHARED / "tables" / "madelon.csv")
        return frame.iloc[:, :-1], frame.iloc[:, -1]
    frame = read_cup(SHARED / "cup98" / "learning_43col.csv.gz") if name == "real" else simulate_cup()
    return frame.drop(columns=["TARGET_B", "TARGET_D", "CONTROLN"], errors="ignore"), frame["TARGET_D"] > 0


def write_matrices():
    """Save the peers' input, since bankai-boruta's environment cannot import this library."""
    from kdd98.selection.boruta_package import filled_codes

    MATRICES.mkdir(parents=True, exist_ok=True)
    for name in ("madelon", "real"):
        X, y = raw_table(name)
        np.savez(MATRICES / name, X=np.ascontiguousarray(filled_codes(X)), y=y.factorize(sort=True)[0])


def quality(name, kept):
    found = {"columns": np.flatnonzero(kept).tolist()}
    if name != "madelon":
        return found
    relevant = json.loads((SHARED / "tables" / "madelon_relevant.json").read_text())["index_0_based"]
    return found | {"relevant": int(kept[relevant].sum())}


def ours(name, rounds, **settings):
    from kdd98 import Boruta

    X, y = raw_table(name)
    return lambda: quality(name, Boruta(rounds, n_jobs=threads(), **settings).fit(X, y).support_)


def peer_job(name, make):
    with np.load(MATRICES / f"{name}.npz") as table:
        X, y = table["X"], table["y"]

    def job():
        selector = make().fit(X, y)
        return quality(name, selector.support_ | selector.support_weak_)

    return job


def bankai(name, rounds):
    from bankai_boruta import BankaiBoruta
    from bankai_random_forest import BankaiRandomForestClassifier

    forest = BankaiRandomForestClassifier(  # its default forest, but for the threads
        extra_trees=True, extra_trees_backend="exact", importance_type="gain", max_depth=6, n_jobs=threads()
    )
    return peer_job(name, lambda: BankaiBoruta(forest, max_iter=rounds + 1, random_state=0))


def package(name, rounds):
    from boruta import BorutaPy
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(max_depth=5, class_weight="balanced", n_jobs=threads())
    return peer_job(name, lambda: BorutaPy(forest, "auto", max_iter=rounds + 1, random_state=0))


def case(task, data, name, rounds=100, **settings):
    peers = [
        Peer("bankai-boruta", partial(bankai, name, rounds), 3, packages=("bankai-boruta==0.1.0a12",)),
        Peer("BorutaPy", partial(package, name, rounds), 25),
    ]
    if settings:  # the targets were set for the defaults
        peers = [replace(peer, target=None) for peer in peers]
    return Case(task, data, partial(ours, name, rounds, **settings), peers, judge=judge(name))


def judge(name):
    return by_boosted_trees(partial(raw_table, name))


SIMULATED = "simulated cup, 95,412 x 478"
CASES = [
    case("Boruta, whole fit", "Madelon, 2,000 x 500", "madelon"),
    case("Boruta, whole fit", "real cup rows, 95,412 x 41", "real"),
    case("Boruta, 10 rounds, all rows in each", "real cup rows, 95,412 x 41", "real", 10, max_samples=95_412),
    Case(
        "Boruta, whole fit alone",
        SIMULATED,
        partial(ours, "simulated", 100),
        memory_target=1.5,
        judge=judge("simulated"),
    ),
]

if __name__ == "__main__":
    if "--work" not in sys.argv:
        write_matrices()
    main(CASES)
