"""The conditional inference tree beside partykit's `ctree` (Debian's r-cran-partykit), both with defaults.

R times itself, after loading the table and fitting a small tree, so its start-up is left out.
"""

import subprocess
import tempfile
from functools import partial

import numpy as np
import pandas as pd
from harness import SHARED, Case, Peer, main

PARTYKIT = """
suppressMessages(library(partykit))
rows <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
invisible(ctree(Species ~ ., iris))
seconds <- system.time(tree <- ctree(target ~ ., rows))[["elapsed"]]
cat(seconds, width(tree))
"""


def public(name, target):
    frame = pd.read_csv(SHARED / "tables" / f"{name}.csv")
    return frame.drop(columns=target), "class " + frame[target].astype(str)


def simulated(n_rows, classes):
    """Forty numeric and ten nominal columns, of which five matter."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 40)).round(3)).add_prefix("number")
    for j in range(10):
        X[f"code{j}"] = rng.choice(list("abcdefghijkl")[: 3 + j], n_rows)
    signal = X["number0"] + X["number1"] * (X["number2"] > 0) + X["code0"].eq("a") - X["code7"].lt("e")
    amount = signal + rng.normal(size=n_rows)
    return X, np.where(amount > 1, "yes", "no") if classes else amount


def ours(load):
    import kdd98

    X, y = load()
    is_amount = np.asarray(y).dtype.kind == "f"
    tree = kdd98.ConditionalInferenceTreeRegressor if is_amount else kdd98.ConditionalInferenceTreeClassifier
    return lambda: {"leaves": len(tree().fit(X, y).report_)}


def partykit(load):
    X, y = load()
    table = pd.concat([X, pd.Series(y, name="target")], axis=1).to_csv(index=False)

    def job():
        with tempfile.NamedTemporaryFile("w", suffix=".csv") as file:
            print(table, file=file, flush=True)
            command = ["Rscript", "-e", PARTYKIT.strip().replace("\n", "; "), file.name]
            seconds, leaves = subprocess.check_output(command, text=True).split()
        return {"seconds": float(seconds), "leaves": int(leaves)}

    return job


TABLES = {
    "mlc_churn (5,000 x 19)": partial(public, "mlc_churn", "churn"),
    "Madelon (2,000 x 500)": partial(public, "madelon", "Class"),
    "simulated classes (200,000 x 50)": partial(simulated, 200_000, classes=True),
    "simulated amounts (20,000 x 50)": partial(simulated, 20_000, classes=False),
}

if __name__ == "__main__":
    main(
        [
            Case(
                "Conditional inference tree",
                data,
                partial(ours, load),
                [Peer("partykit", partial(partykit, load), target=2)],
            )
            for data, load in TABLES.items()
        ]
    )
