"""The imputers beside scikit-learn's and faiss-imputer.

All contenders get the same standardised array, in which some known cells were hidden, and `error` is the
root mean square error on those cells. The full-size cases have no peer: they measure memory.
"""

import csv
import gzip
import warnings
from functools import partial

import numpy as np
from harness import SHARED, Case, Peer, main

FAISS = ("faiss-imputer==0.3.22",)


def simulated(n_rows, n_columns, n_incomplete):
    """Ten factors plus noise; a fifth of the cells of the first columns are hidden."""
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(n_rows, 10)) @ rng.normal(size=(10, n_columns))
    truth += 2 * rng.normal(size=truth.shape)
    return truth, (rng.random(truth.shape) < 0.2) & (np.arange(n_columns) < n_incomplete)


def real(name, n_rows=None):
    """The numeric columns with at most 75 % gaps; in those with gaps, a twentieth more is hidden."""
    with (gzip.open if name.endswith(".gz") else open)(SHARED / "cup98" / name, "rt") as file:
        header, *rows = csv.reader(file)
    columns = []
    for title, cells in zip(header, zip(*rows[:n_rows], strict=True), strict=True):
        cells = [cell.strip() or "nan" for cell in cells]
        if all(cell == "nan" or cell.replace(".", "", 1).isdigit() for cell in cells):
            values = np.array(cells, dtype=float)
            is_feature = not title.startswith(("TARGET", "CONTROLN"))
            if is_feature and np.isnan(values).mean() <= 0.75 and np.nanstd(values) > 0:
                columns.append(values)
    truth = np.column_stack(columns)
    gaps = np.isnan(truth)
    return truth, (np.random.default_rng(0).random(truth.shape) < 0.05) & ~gaps & gaps.any(axis=0)


def filling(make, load):
    truth, hidden = load()
    truth = (truth - np.nanmean(truth, axis=0)) / np.nanstd(truth, axis=0)
    table, imputer = np.where(hidden, np.nan, truth), make()

    def job():
        errors = imputer.fit_transform(table)[hidden] - truth[hidden]
        return {"error": float(np.sqrt(np.mean(errors**2))), "columns": table.shape[1]}

    return job


def ours(name, **options):
    import kdd98

    return getattr(kdd98, name)(**options)


def sklearn_knn():
    from sklearn.impute import KNNImputer

    return KNNImputer(n_neighbors=5)


def faiss_knn():
    from faiss_imputer import FaissImputer

    return FaissImputer(n_neighbors=5, donor_policy="available")


def sklearn_iterative():
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.impute import IterativeImputer

    warnings.simplefilter("ignore", ConvergenceWarning)
    return IterativeImputer(max_iter=5, tol=0, skip_complete=True, imputation_order="descending")


def full_size(name):
    from kdd98 import simulate_cup

    cup, imputer = simulate_cup(95_412, random_state=0), ours(name)
    return lambda: {"gaps_left": int(sum(c.isna().sum() for _, c in imputer.fit_transform(cup).items()))}


TABLES = {
    "simulated, 10,000 x 200, 40 columns incomplete": partial(simulated, 10_000, 200, 40),
    "2,385 real responders, numeric columns": partial(real, "learning_responders.csv"),
    "simulated, 20,000 x 50, 25 columns incomplete": partial(simulated, 20_000, 50, 25),
    "20,000 real donors, numeric columns": partial(real, "learning_43col.csv.gz", 20_000),
}
CASES = [
    *(
        Case(
            "kNN imputation",
            data,
            partial(filling, partial(ours, "KNNImputer"), load),
            [
                Peer("scikit-learn", partial(filling, sklearn_knn, load), 15),
                Peer("faiss-imputer", partial(filling, faiss_knn, load), 3, FAISS),
            ],
        )
        for data, load in TABLES.items()
    ),
    *(
        Case(
            "Iterative imputation",
            data,
            partial(filling, partial(ours, "IterativeImputer"), load),
            [Peer("scikit-learn", partial(filling, sklearn_iterative, load), 10)],
        )
        for data, load in TABLES.items()
    ),
    *(
        Case(f"{name} at full size", "simulated cup, 95,412 x 481", partial(full_size, name), memory_target=2)
        for name in ["MedianImputer", "IterativeImputer", "KNNImputer"]
    ),
]

if __name__ == "__main__":
    main(CASES)
