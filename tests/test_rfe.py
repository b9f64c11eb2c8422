import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_iris, make_classification, make_friedman1
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFECV, SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.utils.estimator_checks import parametrize_with_checks
from test_boruta import customers, kept

from kdd98 import RFE, BalancedSampler, Boruta, ConditionalInferenceTreeClassifier
from kdd98.core.steps import EmptySelectionWarning
from kdd98.imputation.model_matrix import ModelMatrix
from kdd98.selection.importance import kernel_criterion, stated_importances

EXPECTED_FAILURES = {
    "RFE": {
        "check_sample_weight_equivalence_on_dense_data": (
            "Medians and scales are learned without weights, so copies of a row change them."
        )
    },
    "BalancedSampler": {},
}


@pytest.mark.filterwarnings("ignore::kdd98.core.steps.EmptySelectionWarning")
@parametrize_with_checks(
    [RFE(Ridge(), cv=2), BalancedSampler(Boruta(3, n_estimators=20), n_per_class=8)],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES[type(estimator).__name__],
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_single_steps_match_scikit_learn():
    X, y = make_classification(300, 8, n_informative=3, n_redundant=0, random_state=1)
    folds = StratifiedKFold(3)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    theirs = RFECV(model, cv=folds, scoring="roc_auc", importance_getter=lambda m: m[-1].coef_).fit(X, y)
    for estimator in (model, LogisticRegression()):
        ours = RFE(estimator, step=0, cv=folds).fit(X, y)
        np.testing.assert_allclose(ours.profile_["score"][::-1], theirs.cv_results_["mean_test_score"])
        np.testing.assert_array_equal(np.maximum(1, ours.ranking_ - ours.n_features_ + 1), theirs.ranking_)


def test_kernel_criterion_is_its_formula():
    rng = np.random.default_rng(0)
    vectors, duals = rng.normal(5, 1, size=(1100, 3)), rng.normal(size=1100)
    kernel = rbf_kernel(vectors, gamma=0.2)
    expected = [abs(duals @ (kernel * np.subtract.outer(v, v) ** 2) @ duals) / 2 for v in vectors.T]
    np.testing.assert_allclose(kernel_criterion(vectors, duals, 0.2), expected)


def test_kernel_width_is_the_machines_own():
    X, y = make_classification(100, 5, random_state=0)
    for name, gamma in {"scale": 1 / (5 * X.var()), "auto": 1 / 5}.items():
        named, numbered = (stated_importances(SVC(gamma=g).fit(X, y), X) for g in (name, gamma))
        np.testing.assert_allclose(named, numbered)


@pytest.mark.parametrize(
    "estimator",
    [
        None,
        LogisticRegression(),
        RandomForestClassifier(10, min_samples_leaf=5),
        SVC(),
        KNeighborsClassifier(),
        make_pipeline(ModelMatrix(), SVC()),
        ConditionalInferenceTreeClassifier(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_models_on_a_mixed_frame(estimator):
    X, y = customers()
    selector = pickle.loads(pickle.dumps(RFE(estimator, cv=2, tolerance=0.02).fit(X, y)))
    assert {"plan", "calls"} <= kept(selector) and selector.n_features_ <= 3
    assert sorted(selector.ranking_) == list(range(1, 8))
    assert selector.report_["folds_kept"][["plan", "calls"]].tolist() == [1, 1]


def test_three_classes():
    for estimator in (SVC(), LogisticRegression()):
        assert RFE(estimator, cv=3).fit(*load_iris(return_X_y=True)).ranking_[2:].min() == 1


def test_the_ranking_is_redone_in_each_fold():
    rng = np.random.default_rng(0)
    selector = RFE(LogisticRegression()).fit(rng.normal(size=(100, 400)), np.arange(100) % 2)
    assert selector.profile_["score"].max() < 0.7  # a ranking from all rows scores about 1 on this noise


def test_processes_column_order_and_units_change_nothing():
    X, y = customers()
    one = RFE(LogisticRegression(), cv=2).fit(X, y)
    other = RFE(LogisticRegression(), cv=2, n_jobs=2).fit(X.assign(calls=X["calls"] * 1e6).iloc[:, ::-1], y)
    assert one.ranking_.tolist() == other.ranking_[::-1].tolist()
    pd.testing.assert_frame_equal(one.profile_, other.profile_)


def test_weights_decide_which_rows_count():
    X = np.random.default_rng(0).normal(size=(400, 4))
    first = np.arange(400) < 200
    y = np.where(first, X[:, 0], X[:, 1]) > 0
    selector = RFE(LogisticRegression(), tolerance=0.01)
    assert kept(selector.fit(X, y, sample_weight=first)) == {"x0"}
    assert kept(selector.fit(X, y, sample_weight=~first)) == {"x1"}


def test_the_scale_of_the_weights_does_not_starve_the_default_forest():
    X = np.random.default_rng(0).normal(size=(2500, 2))
    selector = RFE(cv=2).fit(X, X[:, 0] > 0, sample_weight=np.full(2500, 1 / 2500))
    assert selector.profile_["score"].min() > 0.99


@pytest.mark.parametrize("selector", [RFE(), BalancedSampler(Boruta(), 20)], ids=str)
def test_no_columns(selector):
    X, y = customers()
    with pytest.warns(EmptySelectionWarning, match=type(selector).__name__):
        assert selector.fit_transform(X[[]], y).shape == (400, 0)


def test_rare_classes_take_fewer_folds_or_a_clear_error():
    X = np.arange(40.0).reshape(20, 2)
    assert RFE(LogisticRegression()).fit(X, np.arange(20) < 3).profile_["score"].notna().all()
    with pytest.raises(ValueError, match="2 in each of two classes"):
        RFE().fit(X, np.arange(20) < 1)


def test_plot_and_grid_search():
    selector = BalancedSampler(RFE(LogisticRegression(), cv=2), 40)
    model = make_pipeline(selector, ModelMatrix(), LogisticRegression())
    search = GridSearchCV(model, {"balancedsampler__selector__step": [0.3, 0.5]}, cv=2, error_score="raise")
    assert search.fit(*customers()).best_score_ > 0.8
    rfe = search.best_estimator_[0].selector_
    np.testing.assert_array_equal(rfe.plot().lines[0].get_ydata(), rfe.profile_["score"])
    plt.close("all")


def test_sampler_takes_one_row_from_each_cluster():
    centres = np.append(np.repeat([0, 100, 200], [50, 5, 5]), [300, 400])
    X = (centres + np.random.default_rng(0).normal(size=62))[:, None]
    sampler = BalancedSampler(SelectKBest(k=1), 3).fit(X, centres >= 300)
    assert centres[sampler.rows_].tolist() == [0, 100, 200, 300, 400]
    assert sampler.rows_[0] == np.abs(X[:50] - X[:50].mean()).argmin()
    assert sampler.transform(X).shape == X.shape


def test_sampler_fills_its_quota_from_few_patterns():
    rng = np.random.default_rng(0)
    y = rng.random(2000) < 0.2
    X = pd.DataFrame({"noise": rng.integers(2, size=2000), "flag": y ^ (rng.random(2000) < 0.1)})
    sampler = BalancedSampler(SelectKBest(k=1), 50).fit(X, y)
    assert np.bincount(y[np.unique(sampler.rows_)]).tolist() == [50, 50] and kept(sampler) == {"flag"}


def test_case_pipeline_gets_names_types_and_gaps():
    X, y = customers()
    X = X[["plan", "calls", "region"]].assign(age=np.where(np.arange(400) % 9, np.arange(400), np.nan))
    seen = []

    def spy(frame):
        seen.append(frame)
        return frame

    numbers = SimpleImputer(), make_column_selector(dtype_include="number")
    levels = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")
    model = make_pipeline(FunctionTransformer(spy), make_column_transformer(numbers, levels), SVC())
    selector = RFE(model, cv=2, tolerance=0.02).fit(X.assign(age=X["age"] / 400), y)
    assert all(frame.dtypes.equals(X.dtypes[frame.columns]) for frame in seen)
    assert seen[0]["age"].isna().any() and kept(selector) == {"plan", "calls"}
    assert selector.n_features_ in selector.profile_.index


def test_case_continuous_target():
    X, y = make_friedman1(300, random_state=0)
    assert kept(RFE(SVR(C=10)).fit(X, y)) == {"x0", "x1", "x2", "x3", "x4"}
    assert {"x0", "x1", "x3"} <= kept(RFE(cv=2).fit(X, y))
    for selector in (RFE(SVC()), BalancedSampler(Boruta())):
        with pytest.raises(ValueError, match="needs classes"):
            selector.fit(X, y)


def test_case_inner_error_reaches_the_user_and_the_estimator_is_untouched():
    for selector in (RFE(SVC(C=-1)), BalancedSampler(RFE(SVC(C=-1)), 20)):
        with pytest.raises(ValueError, match="'C' parameter of SVC"):
            selector.fit(*customers())
    model = make_pipeline(ModelMatrix(), RandomForestClassifier(3))
    first, second = (RFE(model, cv=2).fit(*customers()).profile_ for _ in range(2))
    assert first.equals(second) and model[-1].random_state is None and not hasattr(model[0], "sources_")


def test_case_tied_columns_go_by_position():
    X = pd.DataFrame({name: list("ab" * 20) for name in "pqr"})
    assert kept(RFE(ConditionalInferenceTreeClassifier(), cv=2).fit(X, X["p"])) == {"p"}


def test_case_one_gap_and_an_unseen_level():
    X, y = make_friedman1(200, random_state=0)
    X = pd.DataFrame(X).assign(level=["once"] + ["a", "b"] * 99 + ["a"])
    before = RFE(Ridge()).fit(X, y).ranking_
    X.iloc[0, 9] = np.nan
    assert RFE(Ridge()).fit(X, y).ranking_[:5].tolist() == before[:5].tolist()
