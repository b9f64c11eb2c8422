"""One measure of quality for every selector: how well a model does with the columns that it chose."""

from functools import partial

MOST_ROWS = 20_000


def _judged(load, found):
    import numpy as np
    import pandas as pd
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.model_selection import cross_val_score

    from kdd98.selection.boruta_package import filled_codes

    found = dict(found)
    columns = found.pop("columns")
    if not columns:
        return found | {"kept": 0, "auc": 0.5}
    X, y = load()
    rows = np.random.default_rng(0).permutation(len(X))[:MOST_ROWS]
    matrix = filled_codes(X.iloc[rows, sorted(columns)])
    model = HistGradientBoostingClassifier(max_iter=60, max_depth=5, random_state=0)
    scores = cross_val_score(model, matrix, pd.factorize(np.asarray(y)[rows])[0], cv=3, scoring="roc_auc")
    return found | {"kept": len(columns), "auc": float(scores.mean())}


def by_boosted_trees(load):
    """A judge that replaces `columns` by their number and by their cross-validated AUC in boosted trees.

    The selectors saw the same rows, so the AUC compares them, and is a little too high for all.
    """
    return partial(_judged, load)
