"""`RFE` beside scikit-learn's `RFECV`: the same model, the same numbers, five folds, and ROC AUC.

Both select on three quarters of the rows. The model is then refitted on the kept columns, untimed, and scored
on the last quarter. Size and score are means over the four quarters, and the time is their sum.
`RFECV` drops one column a step, its default, but 25 a step on Madelon's 500. By default, `RFE` drops
30 % a step, and sees at most 10,000 rows. In the matched cases it drops one column a step, and sees all rows.
"""

import time
from functools import cache, partial

import pandas as pd
from harness import SHARED, Case, Peer, main
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import scale

from kdd98 import RFE
from kdd98.selection.boruta_package import filled_codes


def prepare(path, targets, model, selector):
    frame = pd.read_csv(SHARED / path, low_memory=False)
    targets = targets or [frame.columns[-1]]
    X, y = scale(filled_codes(frame.drop(columns=targets)).astype(float)), frame[targets[0]]
    y, splits = y.to_numpy(), list(StratifiedKFold(4, shuffle=True, random_state=0).split(X, y))

    def quarter(train, test):
        start = time.perf_counter()
        kept = clone(selector).fit(X[train], y[train]).get_support()
        seconds = time.perf_counter() - start
        chances = clone(model).fit(X[train][:, kept], y[train]).predict_proba(X[test][:, kept])[:, 1]
        return {"seconds": seconds, "kept": kept.sum(), "held_out_auc": roc_auc_score(y[test], chances)}

    def job():
        quarters = pd.DataFrame(quarter(*split) for split in splits)
        return quarters.mean().to_dict() | {"seconds": quarters["seconds"].sum()}

    return cache(job)


def case(task, data, path, model, targets=(), peers_step=1, **settings):
    contender = partial(prepare, path, list(targets), model)
    peer = Peer(
        "RFECV", partial(contender, RFECV(model, step=peers_step, scoring="roc_auc")), None if settings else 2
    )
    return Case(task, data, partial(contender, RFE(model, **settings)), [peer])


FOREST = RandomForestClassifier(25, min_samples_leaf=3, random_state=0)
LOGISTIC, CUP = LogisticRegression(), "cup98/learning_43col.csv.gz"
MATCHED = {"step": 0, "max_samples": None}
CASES = [
    case("RFE, logistic", "mlc_churn, 5,000 x 19", "tables/mlc_churn.csv", LOGISTIC),
    case("RFE, forest", "mlc_churn, 5,000 x 19", "tables/mlc_churn.csv", FOREST),
    case("RFE, forest", "Madelon, 2,000 x 500", "tables/madelon.csv", FOREST, peers_step=25),
    case("RFE, logistic", "real cup rows, 95,412 x 41", CUP, LOGISTIC, ["TARGET_B", "TARGET_D"]),
    case("RFE, logistic, matched", "mlc_churn, 5,000 x 19", "tables/mlc_churn.csv", LOGISTIC, **MATCHED),
    case("RFE, forest, matched", "mlc_churn, 5,000 x 19", "tables/mlc_churn.csv", FOREST, **MATCHED),
]

if __name__ == "__main__":
    main(CASES)
