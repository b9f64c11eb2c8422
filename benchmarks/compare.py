"""`compare_selectors` beside the same grid written as plain cross-validated pipelines, on the same folds.

The first peer cross-validates one pipeline for each cell, built from this library's own self-tuning steps,
and so gives the same scores. The second is the usual scikit-learn form, with the search around the pipeline:
it tries as many candidates, on three inner folds. Every contender compiles its kernels before the clock
starts, and runs in one process. Ours also fits the recommended pipeline.
"""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from harness import SHARED, Case, Peer, main
from scipy.stats import loguniform, randint, uniform
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RandomizedSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from kdd98 import ConditionalInferenceTreeClassifier, compare_selectors
from kdd98.comparison.contenders import make_classifiers, make_selectors
from kdd98.comparison.grid import Grid
from kdd98.imputation.model_matrix import ModelMatrix
from kdd98.modelling.tuned_ranker import TunedRanker

FOLDS = 3
NAMES = ["logistic", "tree", "forest", "svm"]


def load():
    warnings.simplefilter("ignore")
    frame = pd.read_csv(SHARED / "tables" / "mlc_churn.csv")
    X, y = frame.drop(columns="churn"), frame["churn"].eq("yes").to_numpy(dtype=int)
    for selector in filter(None, make_selectors().values()):
        selector.fit(X[:300], y[:300])
    return X, y


def ours():
    X, y = load()
    return lambda: {
        "mean AUC": compare_selectors(X, y, classifiers=NAMES, folds=FOLDS, repeats=1, n_jobs=1)
        .summary["auc"]
        .mean()
    }


def cross_validated(models):
    grid = Grid(*load(), FOLDS, 1, 0)
    splits = list(grid.splits.values())
    options = {"cv": splits, "scoring": "roc_auc", "error_score": "raise"}
    return lambda: {"mean AUC": np.mean([cross_val_score(m, grid.X, grid.y, **options) for m in models])}


def self_tuning():
    cells = product(make_selectors().values(), make_classifiers(NAMES).values())
    return cross_validated([Pipeline([("select", selector), ("model", model)]) for selector, model in cells])


def searched():
    models = [
        (LogisticRegression(solver="liblinear"), {"C": loguniform(0.003, 10), "l1_ratio": [0, 1]}),
        (
            ConditionalInferenceTreeClassifier(),
            {"alpha": loguniform(0.005, 0.5), "min_samples_leaf": randint(5, 41)},
        ),
        (
            RandomForestClassifier(),
            {"min_samples_leaf": loguniform(1e-4, 2e-2), "max_features": uniform(0.15, 0.2)},
        ),
        (SVC(class_weight="balanced"), {"C": loguniform(0.1, 30), "gamma": loguniform(0.005, 0.1)}),
    ]
    searches = []
    for selector, (model, ranges) in product(make_selectors().values(), models):
        space = {f"model__{name}": values for name, values in ranges.items()}
        if isinstance(selector, TunedRanker):
            selector, space["select__k"] = selector.ranker, randint(1, 20)
        encoder = None if isinstance(model, ConditionalInferenceTreeClassifier) else ModelMatrix()
        pipeline = Pipeline([("select", selector), ("encode", encoder), ("model", model)])
        searches.append(
            RandomizedSearchCV(pipeline, space, n_iter=4, cv=3, scoring="roc_auc", random_state=0)
        )
    return cross_validated(searches)


if __name__ == "__main__":
    peers = [
        Peer("cross-validated pipelines of self-tuning steps", self_tuning, target=3),
        Peer("cross-validated RandomizedSearchCV around each pipeline", searched, target=3),
    ]
    main([Case(f"Selector comparison, 52 cells, {FOLDS} folds", "mlc_churn (5,000 x 19)", ours, peers)])
