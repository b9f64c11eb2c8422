"""The default model beside LightGBM, CatBoost and AutoGluon, on ten public tables.

Each contender learns from the same training rows, with its own defaults or those stated below. Its time is
processor time for learning and predicting, and its quality is its skill on the other rows: one minus its
loss over the loss of a constant. The loss is log loss for yes or no, and Poisson deviance for an amount.
The peers fit the chance and the amount apart.
"""

import resource
import tempfile
from functools import partial

from harness import SHARED, Case, Peer, main, threads

# The file, the outcome, and the columns that are no features.
TABLES = {
    "dutch_charity": ("campaigns/dutch_charity.csv.gz", "gift", ["respond"]),
    "tayko": ("campaigns/tayko.csv.gz", "Spending", ["sequence_number", "Purchase"]),
    "autoclaim": ("campaigns/autoclaim.csv.gz", "CLM_AMT", ["POLICYNO", "CLM_FLAG", "IN_YY"]),
    "datacar": ("campaigns/datacar.csv.gz", "claimcst0", ["clm", "numclaims", "X_OBSTAT_"]),
    "bbb": ("campaigns/bbb.csv.gz", "buyer", ["acctnum", "training"]),
    "bank_full": ("campaigns/bank_full.csv.gz", "y", ["duration"]),
    "coil2000": ("campaigns/coil2000.csv.gz", "CARAVAN", []),
    "tv_churn": ("campaigns/tv_churn.csv.gz", "target", ["id", "C_FP", "C_FN", "C_TP", "C_TN"]),
    "iranian_churn": ("tables/iranian_churn.csv", "Churn", []),
    "mlc_churn": ("tables/mlc_churn.csv", "churn", []),
}
COIL_TRAINING_ROWS = 5_822  # the contest's own split
PEER_PACKAGES = (
    "autogluon.tabular[lightgbm,catboost,xgboost]==1.6.3",
    "lightgbm==4.7.0",
    "catboost==1.2.10",
)


def split(name):
    import pandas as pd
    from sklearn.model_selection import train_test_split

    file, outcome, others = TABLES[name]
    X = pd.read_csv(SHARED / file).drop(columns=others)
    X = X.drop_duplicates() if name == "iranian_churn" else X
    y = X.pop(outcome)
    y = (y if y.nunique() > 2 else y == y.value_counts().idxmin()).to_numpy(dtype=float)
    if name == "coil2000":
        return X[:COIL_TRAINING_ROWS], X[COIL_TRAINING_ROWS:], y[:COIL_TRAINING_ROWS], y[COIL_TRAINING_ROWS:]
    size = min(30_000, int(0.6 * len(y)))
    return train_test_split(X, y, train_size=size, stratify=y > 0, random_state=0)


def processor_seconds():
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def contender(predict, name):
    import numpy as np
    from sklearn.metrics import log_loss, mean_poisson_deviance

    X, X_new, y, y_new = split(name)
    loss = mean_poisson_deviance if y.max() > 1 else log_loss

    def job():
        start = processor_seconds()
        predicted = np.clip(predict(X, y, X_new), 1e-9, None)
        seconds = processor_seconds() - start
        skill = 1 - loss(y_new, predicted) / loss(y_new, np.full(len(y_new), y.mean()))
        return {"seconds": seconds, "skill": float(skill)}

    return job


def ours(X, y, X_new):
    from kdd98 import Campaign

    return Campaign().fit(X, y).predict(X_new)


def two_stages(stage, X, y, X_new):
    """A peer's chance times its amount. Text becomes categories, and dates become days."""
    import pandas as pd

    both = pd.concat([X, X_new], ignore_index=True)
    for name in both.select_dtypes(exclude=["number", "bool"]):
        if both[name].astype(str).str.fullmatch(r"\d{4}-\d\d-\d\d").all():
            both[name] = (pd.to_datetime(both[name]) - pd.Timestamp(0)).dt.days
        else:
            both[name] = both[name].fillna("missing").astype("category")
    both.columns = [f"x{j}" for j in range(both.shape[1])]
    X, X_new, gave = both[: len(X)], both[len(X) :], y > 0
    chance = stage(X, gave.astype(int), X_new, True)
    return chance * stage(X[gave], y[gave], X_new, False) if y.max() > 1 else chance


def lightgbm(X, y, X_new, binary):
    """The mean of five early-stopped folds."""
    import lightgbm
    import numpy as np
    from sklearn.model_selection import KFold, StratifiedKFold

    options = {"objective": "binary" if binary else "gamma", "learning_rate": 0.04, "num_leaves": 12}
    options |= {"num_threads": threads(), "verbose": -1}
    predictions = []
    for train, test in (StratifiedKFold if binary else KFold)(5, shuffle=True, random_state=0).split(X, y):
        learning, held_out = (lightgbm.Dataset(X.iloc[rows], y[rows]) for rows in (train, test))
        stop = lightgbm.early_stopping(50, verbose=False)
        predictions.append(
            lightgbm.train(options, learning, 2_000, [held_out], callbacks=[stop]).predict(X_new)
        )
    return np.mean(predictions, axis=0)


def catboost(X, y, X_new, binary):
    """Its defaults, stopped early on a fifth of the rows."""
    import catboost
    from sklearn.model_selection import train_test_split

    X_fit, X_stop, y_fit, y_stop = train_test_split(
        X, y, test_size=0.2, stratify=y if binary else None, random_state=0
    )
    kind = catboost.CatBoostClassifier if binary else catboost.CatBoostRegressor
    model = kind(
        cat_features=list(X.select_dtypes("category")), thread_count=threads(), allow_writing_files=False
    )
    model.fit(X_fit, y_fit, eval_set=(X_stop, y_stop), early_stopping_rounds=50, verbose=False)
    return model.predict_proba(X_new)[:, 1] if binary else model.predict(X_new).clip(y.min())


def autogluon(X, y, X_new, binary):
    """Its tree models, bagged in five folds, for at most 60 seconds."""
    from autogluon.tabular import TabularPredictor

    kind, metric = ("binary", "log_loss") if binary else ("regression", "root_mean_squared_error")
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor("y", kind, metric, path=folder, verbosity=0).fit(
            X.assign(y=y),
            hyperparameters={name: {} for name in ("GBM", "CAT", "XGB", "RF", "XT")},
            num_bag_folds=5,
            time_limit=60,
            num_cpus=threads(),
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        if binary:
            return predictor.predict_proba(X_new)[1].to_numpy()
        return predictor.predict(X_new).to_numpy().clip(y.min())


def case(name):
    peers = [
        Peer(title, partial(contender, partial(two_stages, stage), name), packages=PEER_PACKAGES)
        for title, stage in {"LightGBM": lightgbm, "CatBoost": catboost, "AutoGluon": autogluon}.items()
    ]
    return Case("Fit the default model", name, partial(contender, ours, name), peers)


if __name__ == "__main__":
    main([case(name) for name in TABLES])
