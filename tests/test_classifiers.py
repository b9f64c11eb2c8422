import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from kdd98.modelling import classifiers
from kdd98.modelling.classifiers import CLASSIFIERS, TunedLogistic, TunedSVM, make_classifier
from kdd98.modelling.splits import Splitter

EXPECTED_FAILURES = {}
every_classifier = pytest.mark.parametrize("name", CLASSIFIERS)


@parametrize_with_checks([kind(n_candidates=1) for kind in CLASSIFIERS.values()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def customers(n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "calls": pd.array(rng.poisson(3, n_rows), dtype="Int64"),
            "plan": pd.Categorical(rng.choice(["month", "year"], n_rows)),
            "region": rng.choice(list("abc"), n_rows),
            "paper": pd.array(rng.random(n_rows) < 0.5, dtype="boolean"),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n_rows), "D"),
            7: rng.normal(size=n_rows),
            "name": [f"customer {seed}-{i}" for i in range(n_rows)],
        }
    )
    risk = X["calls"].to_numpy(float) + 3 * (X["plan"] == "month").to_numpy() + rng.normal(size=n_rows)
    return X.mask(rng.random(X.shape) < 0.03).set_axis([5, 9] * (n_rows // 2)), np.where(
        risk > 6, "yes", "no"
    )


@every_classifier
def test_case_raw_frame_with_gaps_unseen_levels_and_any_index(name):
    (X, y), (new, truth) = customers(), customers(seed=1)
    model = pickle.loads(pickle.dumps(make_classifier(name).fit(X, pd.Series(y))))
    chances = model.predict_proba(new.assign(region="unseen"))[:, 1]
    assert roc_auc_score(truth, chances) > 0.88
    assert chances.mean() == pytest.approx((truth == "yes").mean(), abs=0.07)
    assert model.report_["chosen"].sum() == 1


@every_classifier
def test_order_units_batch_and_threads_do_not_matter(name, monkeypatch):
    X, y = customers(200)
    model = make_classifier(name).fit(X, y)
    expected = model.predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(X[3:4]), expected[3:4], atol=1e-12)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    other, order = X.assign(calls=X["calls"] * 1024), np.random.default_rng(0).permutation(len(X))
    refitted = make_classifier(name).fit(other.iloc[order, ::-1], y[order])
    np.testing.assert_allclose(refitted.predict_proba(other), expected, atol=1e-9)


@every_classifier
@pytest.mark.parametrize("columns", [{}, {"constant": 1}, {"name": list("abcdefgh")}])
def test_case_nothing_to_learn_from_gives_the_base_rate(name, columns):
    X = pd.DataFrame(columns, index=range(8))
    np.testing.assert_allclose(make_classifier(name).fit(X, [0, 0, 0, 1] * 2).predict_proba(X)[:, 1], 0.25)


@every_classifier
def test_case_continuous_target_is_refused(name):
    with pytest.raises(ValueError, match="continuous"):
        make_classifier(name).fit(customers()[0], np.linspace(0, 1, 400))


def test_the_approximate_machine_is_close_to_the_exact_one(monkeypatch):
    X = np.random.default_rng(0).normal(size=(2000, 3))
    y = np.hypot(X[:, 0], X[:, 1]) > 1.3
    exact = TunedSVM().fit(X[:1000], y[:1000])
    monkeypatch.setattr(classifiers, "EXACT_SVM_ROWS", 500)
    approximate = TunedSVM().fit(X[:1000], y[:1000])
    assert "nystroem" in approximate.model_.named_steps
    assert approximate.score(X[1000:], y[1000:]) > exact.score(X[1000:], y[1000:]) - 0.02 > 0.9


def test_grid_search():
    assert GridSearchCV(TunedLogistic(), {"n_candidates": [2, 3]}, cv=2).fit(*customers()).best_score_ > 0.8


@pytest.mark.parametrize("seed", range(5))
def test_folds_are_stratified_and_keep_copies_together(seed):
    rng = np.random.default_rng(seed)
    X = customers(seed=seed)[0].iloc[rng.integers(400, size=900)]
    y = (rng.random(900) < 0.2).astype(int)
    splitter = Splitter.of(X)
    groups = splitter.groups
    assert len(set(groups)) == len(X.drop_duplicates())
    folds = splitter.deal(y, 5, seed)
    assert pd.Series(folds).groupby(groups).nunique().max() == 1
    assert np.ptp(np.bincount(folds)) < 15 and np.ptp(np.bincount(folds, y)) < 12
    for train, test in splitter.inner_splits(y, 500, seed):
        assert not set(groups[train]) & set(groups[test])
