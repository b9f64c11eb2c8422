import json
import os
import pickle
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from boruta import BorutaPy
from scipy.stats import binomtest
from sklearn.datasets import load_iris, make_friedman1
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from kdd98 import Boruta, BorutaPackage
from kdd98.core.steps import EmptySelectionWarning, draw_seed
from kdd98.cup.simulation import simulate_cup
from kdd98.imputation.model_matrix import ModelMatrix
from kdd98.selection.boruta import CONFIRMED, REJECTED, TENTATIVE, decide
from kdd98.selection.forest import bin_levels, rank_bins

pytestmark = pytest.mark.filterwarnings("ignore::kdd98.core.steps.EmptySelectionWarning")
EXPECTED_FAILURES = {
    "Boruta": {
        "check_sample_weight_equivalence_on_dense_data": (
            "Copies of a row fall on both sides of a tree's bag; one weighted row falls on one side."
        )
    }
}
R_TABLES = "credit_g housevotes84_complete mlc_churn pima2_complete sonar soybean_complete telco_complete"


def customers(n_rows=400, seed=0):
    """A mixed table in which `plan` and `calls` decide the target."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "plan": pd.Categorical(rng.choice(["a", "b", "c"], n_rows)),
            "calls": pd.array(rng.poisson(4, n_rows), dtype="Int64"),
            "region": pd.array(rng.choice(["n", "s", None], n_rows), dtype="string"),
            "member": rng.random(n_rows) < 0.5,
            "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n_rows), "D"),
            "id": [f"c{i}" for i in range(n_rows)],
            7: rng.normal(size=n_rows),
        }
    ).set_axis(np.arange(n_rows) // 2)
    risk = 3 * (X["plan"] == "b").to_numpy() + X["calls"].to_numpy(float) + rng.normal(size=n_rows)
    return X, np.where(risk > 5, "leaves", "stays")


def kept(selector):
    return set(selector.report_.index[selector.get_support()])


@parametrize_with_checks(
    [Boruta(max_iter=5, n_estimators=40)],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES["Boruta"],
)
def test_estimator_checks(estimator, check):
    check(estimator)


@parametrize_with_checks([BorutaPackage(max_iter=2, n_jobs=1)])
def test_estimator_checks_of_the_package(estimator, check):
    check(estimator)


def test_decisions_match_scipys_binomial_test():
    for rounds in (8, 17, 60):
        p_values = np.array([binomtest(k, rounds).pvalue for k in range(rounds + 1)])
        sides = np.where(np.arange(rounds + 1) > rounds / 2, CONFIRMED, REJECTED)
        expected = np.where(p_values < 0.009, sides, TENTATIVE)
        np.testing.assert_array_equal(decide(np.arange(rounds + 1), rounds, 0.009), expected)


def test_bins_keep_order_and_rare_values():
    values = np.append(np.zeros(5000), np.arange(1.0, 41))
    for sign in (1, -1):
        bins = rank_bins(sign * values).astype(int)
        assert (np.diff(bins) * sign >= 0).all() and bins[0] not in bins[5000:]
    assert set(np.bincount(rank_bins(np.arange(3100.0)))[1:]) == {100}
    assert bin_levels(np.arange(2000.0) // 2).max() == 63


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_madelon(table, shared, seed):
    relevant = set(json.loads((shared / "data/tables/madelon_relevant.json").read_text())["columns"])
    found = kept(Boruta(random_state=seed).fit(*table("madelon")))
    assert len(found & relevant) >= 19 and len(found - relevant) <= 1


def test_agrees_with_r(table, reference):
    """Against Boruta 9.0.0 with ranger. A column that stays tentative counts as a disagreement.

    The one opposite decision is `employment` in credit_g, which R rejects. It does depend on the class
    (chi-squared p = 0.001), but not along the alphabetical order of its levels.
    """
    same = []
    for name in R_TABLES.split():
        report, expected = Boruta().fit(*table(name)).report_, reference("boruta", name)
        confirmed = report.loc[expected["confirmed_in_all_seeds"]]
        rejected = report.loc[expected["rejected_in_all_seeds"]]
        same += [*(confirmed["decision"] == "confirmed"), *(rejected["decision"] == "rejected")]
        assert (~confirmed["kept"]).sum() + rejected["kept"].sum() <= 2, name
    assert np.mean(same) >= 0.9


def test_noise_is_rarely_confirmed():
    confirmed = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(300, 30)))
        X.iloc[:, :10] += 2 * rng.normal(size=(300, 1))
        for j in range(20, 30):
            X[j] = rng.integers(20 * (j - 19), size=300).astype(str)
        confirmed += (Boruta(40).fit(X, rng.integers(2, size=300)).report_["decision"] == "confirmed").sum()
    assert confirmed <= 3


def test_recovers_the_strong_columns_of_the_simulated_cup():
    cup = simulate_cup(40_000, random_state=3)
    X, gave = cup.drop(columns=["TARGET_B", "TARGET_D"]), cup["TARGET_B"] == 1
    response = kept(Boruta(max_iter=20).fit(X, gave))
    assert {"RFA_2F", "LASTGIFT", "PEPSTRFL"} <= response and "CONTROLN" not in response
    assert {"LASTGIFT", "AVGGIFT"} <= kept(Boruta(max_iter=20).fit(X[gave], cup["TARGET_D"][gave]))


def test_threads_row_order_column_order_and_units_change_nothing():
    X, y = customers()
    history = Boruta(12, n_jobs=1, max_samples=300).fit(X, y).history_
    order = np.random.default_rng(1).permutation(len(X))
    other = X.assign(calls=X["calls"] * 1e-9 + 5).iloc[order, ::-1]
    again = Boruta(12, n_jobs=2, max_samples=300).fit(other, y[order]).history_
    pd.testing.assert_frame_equal(again[history.columns], history, check_exact=True)
    assert not Boruta(12, 1, max_samples=300).fit(X, y).history_.equals(history)


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_weights_decide_which_rows_count(estimator):
    X = np.random.default_rng(0).normal(size=(600, 8))
    first = np.arange(600) < 300
    y = np.where(first, X[:, 0], X[:, 1]) > 0
    for column, heavy in enumerate([first, ~first]):
        selector = Boruta(20, estimator=estimator).fit(X, y, sample_weight=np.where(heavy, 1, 0.001))
        scores = selector.report_["median_score"].to_numpy()
        assert selector.support_[column] and scores[column] > 10 * scores[1 - column]
    without = Boruta(5, estimator=estimator).fit(X[first], y[first]).history_
    assert Boruta(5, estimator=estimator).fit(X, y, sample_weight=first).history_.equals(without)


def test_tentative_columns():
    X, y = customers()
    assert {"plan", "calls"} <= kept(Boruta(3).fit(X, y)) < set(X) - {"id"}
    assert kept(Boruta(3, tentative="keep").fit(X, y)) == set(X) - {"id"}
    assert kept(Boruta(3, tentative="drop").fit(X, y)) == set()


@pytest.mark.parametrize(
    "selector", [Boruta(20), Boruta(20, estimator=LogisticRegression()), BorutaPackage(6)], ids=str
)
def test_mixed_frames(selector):
    X, y = customers()
    selector = pickle.loads(pickle.dumps(selector.fit(X, y)))
    assert {"plan", "calls"} <= kept(selector) and "member" not in kept(selector)
    pd.testing.assert_frame_equal(selector.transform(X), X.loc[:, selector.get_support()])
    assert selector.fit_transform(X[[]], y).shape == (400, 0)


def test_grid_search():
    model = make_pipeline(Boruta(8), ModelMatrix(), LogisticRegression())
    search = GridSearchCV(model, {"boruta__max_depth": [2, 4]}, cv=2, error_score="raise")
    assert search.fit(*customers()).best_score_ > 0.8


@pytest.mark.parametrize(
    "option", [{"max_iter": 0}, {"tentative": "maybe"}, {"n_estimators": "many"}, {"max_depth": 40}]
)
def test_bad_parameters_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        Boruta(**option).fit(*customers())


@pytest.mark.parametrize("selector", [Boruta(), BorutaPackage()], ids=str)
def test_bad_tables_are_named(selector):
    X, y = customers()
    with pytest.raises(ValueError, match="'calls' has an infinite"):
        selector.fit(X.assign(calls=np.inf), y)
    with pytest.raises(ValueError, match="one class"):
        selector.fit(X, np.ones(len(X)))


def test_plot_stays_readable_and_names_stay_text():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 500))).rename(columns={0: "$a_$"})
    ax = Boruta(2).fit(X, X["$a_$"] > 0).plot()
    ax.figure.canvas.draw()
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels[0].startswith(r"\$a_\$") and labels[-2:] == ["475 more (tentative)", "best shadow"]
    assert len(Boruta().fit(X * 0, X["$a_$"] > 0).plot().get_yticklabels()) == 27
    plt.close("all")


def test_the_wrapper_gives_the_packages_own_result():
    X = np.random.default_rng(0).normal(size=(150, 6))
    y = (X[:, 0] + X[:, 1] / 2 > 0.5).astype(int)
    forest = RandomForestClassifier(max_depth=5, class_weight="balanced")
    package = BorutaPy(forest, n_estimators="auto", max_iter=10, random_state=draw_seed(0)).fit(X, y)
    wrapper = BorutaPackage(10, keep_tentative=False).fit(X, y)
    assert wrapper.report_["rank"].tolist() == package.ranking_.tolist()
    assert wrapper.get_support().tolist() == package.support_.tolist()


def test_case_iris_confirms_all_four():
    assert set(Boruta().fit(*load_iris(return_X_y=True)).report_["decision"]) == {"confirmed"}


def test_case_pure_noise_gives_an_empty_selection_and_says_so():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(100, 5))), rng.integers(2, size=100)
    with pytest.warns(EmptySelectionWarning, match="kept no column"):
        assert make_pipeline(Boruta(), ModelMatrix()).fit_transform(X, y).shape == (100, 0)


def test_case_tied_columns_under_two_hash_seeds():
    code = (
        "import pandas as pd; from kdd98 import Boruta; v = list('abcab' * 20);"
        "X = pd.DataFrame(dict.fromkeys(['p', 'q', 'r'], v)); print(Boruta(3).fit(X, v).history_.to_csv())"
    )
    runs = [
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    ]
    assert runs[0] == runs[1] and runs[0].startswith(b"round,p,q,r")


def test_case_inner_estimator_is_cloned_seeded_and_heard():
    seeds = []

    class Spy(DecisionTreeClassifier):
        def fit(self, X, y):
            seeds.append(self.random_state)
            return super().fit(X, y)

    spy = Spy()
    Boruta(3, estimator=spy).fit(*customers())
    assert len(set(seeds)) == 3 and {type(seed) for seed in seeds} == {int}
    assert spy.random_state is None and not hasattr(spy, "tree_")
    with pytest.raises(ValueError, match="'max_depth' parameter of DecisionTreeClassifier"):
        Boruta(estimator=DecisionTreeClassifier(max_depth=-1)).fit(*customers())


def test_case_one_gap_leaves_the_other_columns_alone():
    X, y = make_friedman1(500, random_state=0)
    before = Boruta(30).fit(X, y).report_
    X[0, 9] = np.nan
    after = Boruta(30).fit(X, y).report_
    assert after["kept"].equals(before["kept"])
    np.testing.assert_allclose(after["median_score"], before["median_score"], atol=1.5)


@pytest.mark.parametrize("selector", [Boruta(30), Boruta(30, estimator=Ridge()), BorutaPackage(5)], ids=str)
def test_case_continuous_target_is_regression(selector):
    X, y = make_friedman1(200, random_state=0)
    found = kept(selector.fit(X, y))
    assert {"x0", "x1", "x3"} <= found and not found & {"x5", "x6", "x7"}  # x8 and x9 correlate by chance


def test_case_continuous_target_with_a_classifier_says_so():
    with pytest.raises(ValueError, match="needs classes"):
        Boruta(estimator=LogisticRegression()).fit(*make_friedman1())


def test_case_survivors_keep_their_history():
    selector = Boruta().fit(*make_friedman1(300, n_features=30, random_state=0))
    history, report = selector.history_, selector.report_
    assert report["rounds"].min() < selector.n_iter_ == len(selector.shadow_history_)
    assert history.loc[:, report["decision"] != "rejected"].notna().all(axis=None)
    assert history.iloc[0].notna().all()


def test_case_target_is_matched_by_position_and_gaps_are_one_notion():
    X, y = customers()
    spelled = np.resize(np.array([None, np.nan, pd.NA], dtype=object), len(X))
    mixed = X.assign(region=np.where(X["region"].isna(), spelled, X["region"].astype(object)))
    target = pd.Series(y, index=np.arange(len(y))[::-1])
    assert Boruta(3).fit(mixed, target).history_.equals(Boruta(3).fit(X, y).history_)
