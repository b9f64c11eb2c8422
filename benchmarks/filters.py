"""The filters beside scikit-learn, fast-select, skrebate and Weka (Debian's `weka`, and a JDK).

Ours get the raw frame; the Python peers get numbers, coded beforehand. Weka times itself in a warm JVM, after
loading the table; only the time of a stopped run includes those few seconds.
Beside a peer, a ranker keeps its ten best columns. ReliefF takes ten neighbours
and all rows, but on the cup, where it runs with its defaults.
"""

import json
import subprocess
import tempfile
from functools import partial

import numpy as np
import pandas as pd
from harness import HERE, SHARED, Case, Peer, main, threads
from judges import by_boosted_trees

N_BEST = 10
RANKERS = ["InformationGain", "GainRatio", "SymmetricalUncertainty", "ChiSquared", "OneR"]


def public(name):
    about = json.loads((SHARED / "tables" / "schema.json").read_text())[name]
    frame = pd.read_csv(SHARED / "tables" / about["file"])
    return frame.drop(columns=about["target"]), pd.factorize(frame[about["target"]])[0]


def simulated(n_rows):
    """Forty numeric and ten nominal columns, of which twelve matter, some of them little."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 40)).round(3)).add_prefix("number")
    for j in range(10):
        X[f"code{j}"] = rng.choice(list("abcdefghijkl")[: 3 + j], n_rows)
    signal = X.iloc[:, :10] @ np.linspace(1, 0.1, 10) + X["code0"].eq("a") - X["code7"].lt("e")
    return X, (signal + rng.normal(size=n_rows) > 1).to_numpy(dtype=int)


def cup():
    from kdd98 import simulate_cup

    frame = simulate_cup(95_412, 0)
    return frame.drop(columns=["TARGET_B", "TARGET_D"]), frame["TARGET_B"]


def coded(X):
    """The table as a matrix, and a mask of its nominal columns."""
    nominal = np.array([dtype.kind not in "if" for dtype in X.dtypes])
    columns = [pd.factorize(X[name])[0] if text else X[name] for name, text in zip(X, nominal, strict=True)]
    return np.column_stack(columns).astype(float), nominal


def ours(name, load, **parameters):
    import kdd98

    kind, (X, y) = getattr(kdd98, name), load()
    return lambda: {"columns": kind(**parameters).fit(X, y).get_support(indices=True).tolist()}


def best(scores):
    return {"columns": np.argsort(-scores)[:N_BEST].tolist()}


def mutual_information(load):
    from sklearn.feature_selection import mutual_info_classif

    X, y = load()
    matrix, nominal = coded(X)

    def job():
        return best(
            mutual_info_classif(matrix, y, discrete_features=nominal, random_state=0, n_jobs=threads())
        )

    return job


def other_relief(package, load, **parameters):
    relief, (X, y) = __import__(package).ReliefF, load()
    matrix, _ = coded(X)

    def job():
        return best(
            relief(n_neighbors=10, n_jobs=threads(), **parameters).fit(matrix, y).feature_importances_
        )

    return job


def weka(name, load):
    X, y = load()
    rows = X.copy().assign(target=[f"class{label}" for label in y])
    kinds = ["numeric" if c.dtype.kind in "if" else "{" + ",".join(c.unique()) + "}" for _, c in rows.items()]
    header = [f"@attribute {column} {kind}" for column, kind in zip(rows, kinds, strict=True)]
    arff = "\n".join(["@relation table", *header, "@data", rows.to_csv(index=False, header=False)])

    def job():
        with tempfile.NamedTemporaryFile("w", suffix=".arff") as file:
            print(arff, file=file, flush=True)
            command = ["java", "-cp", "/usr/share/java/weka.jar", HERE / "WekaSearch.java", file.name, name]
            seconds, *kept = subprocess.check_output(command, text=True).split()
        return {"seconds": float(seconds), "columns": [int(column) for column in kept]}

    return job


def tables(n_rows):
    return {
        "mlc_churn (5,000 x 19)": partial(public, "mlc_churn"),
        "Madelon (2,000 x 500)": partial(public, "madelon"),
        f"simulated ({n_rows:,} x 50)": partial(simulated, n_rows),
    }


def cases():
    for data, load in tables(100_000).items():
        for name in RANKERS:
            peer = Peer("mutual_info_classif", partial(mutual_information, load), target=20)
            yield Case(
                f"Ranker {name}",
                data,
                partial(ours, name, load, k=N_BEST),
                [peer],
                judge=by_boosted_trees(load),
            )
        for name in ["CFS", "Consistency"]:
            peer = Peer("Weka", partial(weka, name, load), target=2)
            yield Case(
                f"Subset search {name}", data, partial(ours, name, load), [peer], judge=by_boosted_trees(load)
            )
    for data, load in tables(20_000).items():
        fast = partial(other_relief, "fast_select", load, backend="cpu")
        peers = [
            Peer("fast-select", fast, target=2, packages=("fast-select==0.3.0", "pandas")),
            Peer("skrebate", partial(other_relief, "skrebate", load), 50, ("skrebate==0.8.4", "pandas")),
        ]
        yield Case(
            "ReliefF on all rows",
            data,
            partial(ours, "ReliefF", load, n_samples=None, k=N_BEST),
            peers,
            judge=by_boosted_trees(load),
        )
    for name in [*RANKERS, "ReliefF", "CFS", "Consistency"]:
        yield Case(
            name,
            "simulated cup (95,412 x 479)",
            partial(ours, name, cup),
            memory_target=2,
            judge=by_boosted_trees(cup),
        )


if __name__ == "__main__":
    main(list(cases()))
