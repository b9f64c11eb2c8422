"""The quick forest, the AUC and the samples of long tables, beside scikit-learn. All tables are simulated."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeRegressor

from kdd98 import RFE, ReliefF
from kdd98.core.running import overlapped
from kdd98.core.steps import draw_seed
from kdd98.core.targets import auc
from kdd98.selection.random_forest import ForestClassifier, ForestRegressor


@pytest.mark.parametrize("seed", range(5))
def test_a_tree_is_scikit_learns_on_the_same_draw_of_rows(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, [3, 40, 200, 1], size=(300, 4)) * 1.5
    y = X[:, 0] * np.sin(X[:, 1] / 9) + rng.normal(size=300)
    ours = ForestRegressor(1, min_samples_leaf=7, max_features=4, random_state=seed).fit(X, y)
    copies = np.bincount(np.random.default_rng([draw_seed(seed), 0]).choice(300, 300), minlength=300)
    drawn = copies > 0
    theirs = DecisionTreeRegressor(min_samples_leaf=7).fit(X[drawn], y[drawn], copies[drawn])
    np.testing.assert_allclose(ours.predict(X[drawn]), theirs.predict(X[drawn]), atol=1e-9)


def test_the_forest_ranks_as_well_as_scikit_learns_on_any_number_of_threads(monkeypatch):
    X, y = make_classification(3_500, 15, n_informative=6, weights=[0.85], random_state=0)
    chances = []
    for n_threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", n_threads)
        chances.append(ForestClassifier(60).fit(X[:2_000], y[:2_000]).predict_proba(X[2_000:])[:, 1])
    theirs = RandomForestClassifier(60, random_state=0).fit(X[:2_000], y[:2_000]).predict_proba(X[2_000:])
    np.testing.assert_array_equal(*chances)
    assert roc_auc_score(y[2_000:], chances[0]) > roc_auc_score(y[2_000:], theirs[:, 1]) - 0.012


@pytest.mark.parametrize("seed", range(10))
def test_the_auc_is_scikit_learns_with_ties(seed):
    rng = np.random.default_rng(seed)
    second = np.append([0, 1], rng.random(60) < 0.3)
    scores = rng.integers(0, 2 + 3 * seed, 62) / 7
    assert auc(second, scores) == pytest.approx(roc_auc_score(second, scores))


def test_elimination_on_a_sample_keeps_the_rare_class():
    X = np.random.default_rng(0).normal(size=(20_000, 5))
    selector = RFE(LogisticRegression(), max_samples=200, tolerance=0.01).fit(X, X[:, 3] > 2.8)
    assert selector.get_support(indices=True).tolist() == [3]


def test_relief_on_a_sample_estimates_the_weights_of_all_rows():
    X = np.random.default_rng(0).normal(size=(4_000, 4))
    y = X[:, 0] > 1.8
    sampled, whole = (ReliefF(k=1, n_samples=n).fit(X, y).scores_ for n in (800, None))
    np.testing.assert_allclose(sampled, whole, atol=0.015)


@pytest.mark.parametrize("n_threads", "12")
def test_overlapped_work_keeps_its_order_and_its_errors(n_threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", n_threads)
    assert list(overlapped(int, "4213")) == [4, 2, 1, 3]
    with pytest.raises(ValueError, match="'x'"):
        list(overlapped(int, "42x3"))
