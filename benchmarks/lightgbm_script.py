"""The script that an analyst would write in place of `kdd98 run`: two early-stopped LightGBM stages.

    python lightgbm_script.py CUP.csv MAILING.csv

It predicts each row out of five folds, to learn what the list is worth, and then fits on all rows.
"""

import os
import sys

import lightgbm
import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, train_test_split

COST = 0.68


def stage(X, y, objective):
    options = {"objective": objective, "learning_rate": 0.04, "num_leaves": 12, "verbose": -1}
    options["num_threads"] = int(os.environ.get("OMP_NUM_THREADS", "0"))
    X_fit, X_stop, y_fit, y_stop = train_test_split(X, y, test_size=0.2, random_state=0)
    learning = lightgbm.Dataset(X_fit, y_fit)
    stopping = learning.create_valid(X_stop, y_stop)
    stop = lightgbm.early_stopping(50, verbose=False)
    return lightgbm.train(options, learning, 2_000, [stopping], callbacks=[stop])


def fit(X, gifts):
    gave = gifts > 0
    return stage(X, gave.astype(int), "binary"), stage(X[gave], gifts[gave], "gamma")


def main(table, mailing):
    donors = pd.read_csv(table, engine="pyarrow")
    gifts = donors["TARGET_D"].to_numpy(dtype=float)
    X = donors.drop(columns=["TARGET_B", "TARGET_D", "CONTROLN"])
    for name in X.select_dtypes(exclude="number"):
        X[name] = X[name].astype("category")
    expected = np.zeros(len(X))
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, gifts > 0):
        chance, gift = fit(X.iloc[train], gifts[train])
        expected[test] = chance.predict(X.iloc[test]) * gift.predict(X.iloc[test])
    fit(X, gifts)
    decisions = np.where(expected > COST, "mail", "skip")
    donors[["CONTROLN"]].assign(expected_gift=expected, decision=decisions).to_csv(mailing, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
