"""A campaign that has nothing but a ledger, beside RFM cells and LightGBM.

The data is a German bookseller's offer of 1 August 2014, with its earlier orders (Malthouse). Each contender
predicts what each person spent, in five folds that are drawn three times. Skill is by Poisson deviance. The
data names no cost, so the profit assumes 1 a letter, and a letter for everyone who is expected to bring more.
"""

import warnings
from functools import partial

from harness import SHARED, Case, Peer, main
from ledger_skill import PEER_PACKAGES
from ledger_tables import path_of, plain_features, read_ledger
from tables import lightgbm, two_stages

OFFER = "2014-08-01"
COST = 1


def contender(prepare):
    import numpy as np
    import pandas as pd
    from sklearn.metrics import mean_poisson_deviance, roc_auc_score
    from sklearn.model_selection import StratifiedKFold

    answers = pd.read_csv(SHARED / "ledgers/german_books_response.csv.gz")
    people = answers["id"].to_numpy()
    y = np.expm1(answers["logtarg"].to_numpy())

    def job():
        predict, X = prepare(people)
        draws = []
        for seed in range(3):
            expected = np.empty(len(y))
            for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y > 0):
                expected[test] = predict(X.iloc[train], y[train], X.iloc[test])
            constant = mean_poisson_deviance(y, np.full(len(y), y.mean()))
            skill = 1 - mean_poisson_deviance(y, expected) / constant
            draws.append([skill, roc_auc_score(y > 0, expected), np.sum((y - COST)[expected > COST])])
        return dict(zip(["skill", "auc", "profit"], np.mean(draws, axis=0).tolist(), strict=True))

    return job


def ours(people):
    """The features and the model of `kdd98 run --ledger`."""
    from ledger_skill import campaign

    from kdd98 import ledger_features

    as_of = dict.fromkeys(people, OFFER)
    return campaign, ledger_features(
        path_of("german_books"), id="id", date="orddate", amount="qty*price", as_of=as_of
    )


def cell_means(X, y, X_new):
    """The mean of each cell, pulled towards that of its recency as if by 20 more people."""
    cells = ["recency", "size", "mean"]
    known = X.assign(y=y)
    sums = X_new.join(known.groupby(cells)["y"].agg(total="sum", people="size"), on=cells).fillna(0)
    by_recency = known.groupby("recency")["y"].agg(
        lambda y_of: (y_of.sum() + 20 * y.mean()) / (len(y_of) + 20)
    )
    return (sums["total"] + 20 * X_new["recency"].map(by_recency)) / (sums["people"] + 20)


def features(people):
    import pandas as pd

    return plain_features(read_ledger("german_books"), people, pd.Timestamp(OFFER))


def rfm_cells(people):
    """Fifths of recency, frequency and the mean amount. People without an order have a cell of their own."""
    import numpy as np

    return cell_means, np.ceil(5 * features(people)[["recency", "size", "mean"]].rank(pct=True)).fillna(0)


def boosted(people):
    return partial(two_stages, lightgbm), features(people)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    peers = [
        Peer("RFM cells", partial(contender, rfm_cells)),
        Peer("LightGBM", partial(contender, boosted), packages=PEER_PACKAGES),
    ]
    main([Case("A campaign with a ledger", "german_books", partial(contender, ours), peers)])
