import itertools
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from kdd98 import ConditionalInferenceTreeClassifier as Classifier
from kdd98 import ConditionalInferenceTreeRegressor as Regressor

# The reference values are those of partykit 1.2-16.
SAME_TREE = ["airquality_complete", "credit_g", "housevotes84_complete", "mlc_churn", "mlc_churn_nostate"]
SAME_TREE += ["pima2_complete", "sonar", "telco_complete"]
WITH_GAPS = ["airquality", "housevotes84", "pima2", "soybean", "telco"]
EXPECTED_FAILURES = {}


@parametrize_with_checks([Classifier(), Regressor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def fitted(table, name, **options):
    X, y = table(name)
    X, y = X[y.notna()], y[y.notna()]
    return (Regressor if name.startswith("airquality") else Classifier)(**options).fit(X, y), X, y


def levels(tree, node):
    return [[tree.levels_[node.column][code] for code in side] for side in node.levels]


def customers(n_rows=600, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(20, 80, n_rows).astype(float),
            "region": rng.choice(list("abcde"), n_rows),
            "shop": rng.integers(40, size=n_rows).astype(str),
            "noise": rng.normal(size=n_rows),
        }
    )
    amount = X["age"] / 20 + 2 * X["region"].isin(["a", "d"]) + 2 * (X["shop"].astype(int) % 2)
    amount += rng.normal(size=n_rows)
    return X.mask(rng.random(X.shape) < 0.05), amount.to_numpy()


@pytest.mark.parametrize(
    ("method", "name"),
    [("ctree", name) for name in [*SAME_TREE, "soybean_complete"]]
    + [("ctree_root_with_missing", name) for name in WITH_GAPS],
)
def test_root_tests_equal_partykit(table, reference, method, name):
    expected = pd.DataFrame(reference(method, name)["root_tests"]).T
    tests = fitted(table, name, max_depth=0)[0].root_tests_
    assert list(tests.index) == list(expected.index)
    np.testing.assert_allclose(tests[expected.columns], expected, rtol=1e-6, atol=1e-300)


@pytest.mark.parametrize("name", SAME_TREE)
def test_trees_equal_partykit(table, reference, name):
    expected, (tree, X, _) = reference("ctree", name), fitted(table, name)
    for node, theirs in zip(tree.nodes_, expected["nodes"], strict=True):
        assert (node.size, [child + 1 for child in node.children]) == (
            theirs["n"],
            theirs.get("children", []),
        )
        if node.children:
            assert X.columns[node.column] == theirs["split_variable"]
            assert node.statistic == pytest.approx(theirs["statistic"], rel=1e-6)
            assert node.p_value == pytest.approx(theirs["p_adjusted"], rel=1e-6, abs=1e-300)
            if node.levels is None:
                assert node.threshold == pytest.approx(theirs["split_point"], rel=1e-12)
            else:
                assert levels(tree, node) == [theirs["left_levels"], theirs["right_levels"]]
    assert tree.apply(X[:50]).tolist() == expected["first50_node"]
    if isinstance(tree, Regressor):
        np.testing.assert_allclose(tree.predict(X[:50]), expected["first50_response"])
    else:
        np.testing.assert_allclose(tree.predict_proba(X[:50]), expected["first50_prob"])


def test_soybean_differs_from_partykit_only_by_ties(table, reference):
    """In each of partykit's nodes, our cut is the same, or as good by Pearson's statistic."""
    X, y = table("soybean_complete")
    rows, tied = {1: np.ones(len(X), dtype=bool)}, set()
    for theirs in reference("ctree", "soybean_complete")["nodes"]:
        here = rows[theirs["id"]]
        if y[here].nunique() == 1:
            assert theirs["terminal"]
            continue
        tree = Classifier(max_depth=1).fit(X[here], y[here])
        node = tree.nodes_[0]
        assert (not node.children) == theirs["terminal"]
        if node.children:
            left = X[theirs["split_variable"]].isin(theirs["left_levels"]).to_numpy()
            rows.update(zip(theirs["children"], [here & left, here & ~left], strict=True))
            assert node.p_value == pytest.approx(theirs["p_adjusted"], rel=1e-6, abs=0)
            sides = tree.apply(X[here]) == 2, left[here]
            ours, best = (chi2_contingency(pd.crosstab(s, y[here].to_numpy()), False)[0] for s in sides)
            assert ours == pytest.approx(best)
            if len(set(zip(*sides, strict=True))) > 2:
                tied.add(theirs["id"])
    assert tied <= {2, 4, 29, 30}


@pytest.mark.parametrize("seed", range(3))
def test_ordering_many_levels_finds_the_best_grouping(seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(15, size=900)
    y = rng.normal(size=15)[codes] + rng.normal(size=900)
    X = pd.DataFrame({"shop": codes.astype(str)})
    groupings = np.array(list(itertools.product([0, 1], repeat=15)))[1:-1]
    sizes, sums = groupings @ np.bincount(codes), groupings @ np.bincount(codes, y - y.mean())
    best = (sums**2 * 900 / (sizes * (900 - sizes))).max()
    assert Regressor(max_depth=1).fit(X, y).predict(X).var() * 900 == pytest.approx(best)


def test_negligible_p_values_are_tied_as_in_partykit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"number": rng.normal(size=4000), "code": rng.integers(30, size=4000).astype(str)})
    tree = Regressor(max_depth=1).fit(
        X, X["number"] + 2 * (X["code"].astype(int) % 2) + rng.normal(size=4000)
    )
    tests = tree.root_tests_
    assert tests["p_adjusted"].max() < 1e-154
    assert X.columns[tree.nodes_[0].column] == tests["statistic"].idxmax() != tests["p_raw"].idxmin()


def test_sixty_levels_and_three_classes():
    codes = np.arange(1800) % 60
    X = pd.DataFrame({"shop": codes.astype(str)})
    assert Classifier().fit(X, codes % 3).score(X, codes % 3) == 1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", [Classifier, Regressor])
def test_order_units_batch_and_weights(kind, seed):
    X, amount = customers(seed=seed)
    y = amount if kind is Regressor else np.digitize(amount, [3.5, 5.5])
    X["months"] = X["age"] * 12
    tree, rng = kind().fit(X, y), np.random.default_rng(seed)
    assert len(tree.report_) > 3
    order = rng.permutation(len(X))
    assert kind().fit(X.iloc[order, ::-1], y[order]).rules() == tree.rules()
    rescaled = X.assign(age=X["age"] * 1e-6, months=X["months"] + 1e9)
    assert (kind().fit(rescaled, y).apply(rescaled) == tree.apply(X)).all()
    assert [tree.apply(X[i : i + 1])[0] for i in range(20)] == tree.apply(X)[:20].tolist()
    weights = rng.integers(4, size=len(X))
    repeated = np.repeat(np.arange(len(X)), weights)
    assert kind().fit(X, y, weights).rules() == kind().fit(X.iloc[repeated], y[repeated]).rules()


def test_leaves_hold_the_training_rows_that_apply_sends_there():
    X, y = customers()
    tree = Regressor().fit(X, y)
    groups = pd.Series(y).groupby(tree.apply(X))
    assert groups.size().to_dict() == tree.report_["rows"].to_dict()
    np.testing.assert_allclose(tree.predict(X), groups.transform("mean"))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("larger", ["a", "b"])
def test_case_gaps_and_unseen_levels_follow_the_larger_branch(dtype, larger):
    plans = ["a", "b", larger] * 20
    tree = Classifier().fit(pd.DataFrame({"plan": plans}, dtype=dtype), plans)
    new = pd.DataFrame({"plan": pd.Series([None, np.nan, pd.NA, "new"], dtype=object).astype(dtype)})
    assert tree.predict(new).tolist() == [larger] * 4


def test_case_noise_gives_one_leaf():
    rng = np.random.default_rng(0)
    tree = Classifier().fit(rng.normal(size=(100, 5)), rng.integers(2, size=100))
    assert tree.report_["rule"].tolist() == ["all rows"]
    assert len(tree.plot().texts) > 0


def test_case_empty_selection_predicts_the_base_rate():
    X = pd.DataFrame(index=range(40))
    np.testing.assert_allclose(Classifier().fit(X, [0, 0, 0, 1] * 10).predict_proba(X), [[0.75, 0.25]] * 40)


def test_case_one_gap_leaves_other_tests_alone():
    X, y = customers()
    before = Regressor().fit(X, y).root_tests_
    X.loc[X["age"].first_valid_index(), "age"] = np.nan
    pd.testing.assert_frame_equal(Regressor().fit(X, y).root_tests_[1:], before[1:])


def test_case_continuous_target_is_refused_by_the_classifier():
    with pytest.raises(ValueError, match="continuous"):
        Classifier().fit(*customers())


def test_case_target_is_matched_by_position():
    X, y = customers()
    assert Regressor().fit(X.set_axis([5, 9, 7] * 200), pd.Series(y)).rules() == Regressor().fit(X, y).rules()


@pytest.mark.filterwarnings("error")
def test_case_column_empty_at_fit_and_text_later():
    X, y = customers()
    tree = Regressor().fit(X.assign(note=np.nan, tag=pd.Series(dtype="str")), y)
    assert (tree.predict(X.assign(note="new", tag="new")) == Regressor().fit(X, y).predict(X)).all()


def test_every_column_type_and_integer_names():
    late = np.arange(60) >= 40
    columns = [
        pd.array(np.where(late, 2, 1), dtype="Int64"),
        pd.array(late, dtype="boolean"),
        pd.Categorical(np.where(late, 7, 3)),
        pd.date_range("2020-01-01", periods=60),
    ]
    for column in columns:
        X = pd.DataFrame({3: column, 1: np.zeros(60)})
        tree = pickle.loads(pickle.dumps(Classifier().fit(X, late)))
        assert (tree.predict(X) == late).all()
    assert tree.report_["rule"].tolist() == ["3 <= 2020-02-09", "3 > 2020-02-09"]


def test_an_identifier_is_neither_cut_nor_kept():
    X, y = customers(20_000)
    tree = Classifier().fit(X.assign(name=[f"customer {i}" for i in range(len(X))]), y > 4)
    assert b"customer 1" not in pickle.dumps(tree)


def test_grid_search():
    X, y = customers()
    assert GridSearchCV(Regressor(), {"max_depth": [1, 4]}, cv=3).fit(X, y).best_params_ == {"max_depth": 4}


@pytest.mark.parametrize(
    "options", [{"alpha": 2}, {"max_depth": -1}, {"min_samples_leaf": 0.5}, {"min_leaf_share": 0.9}]
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Regressor(**options).fit(*customers())


def test_bad_values_are_named():
    X, y = customers()
    with pytest.raises(ValueError, match="'age' has an infinite"):
        Regressor().fit(X.assign(age=np.inf), y)
    with pytest.raises(ValueError, match="'age' should hold numbers"):
        Regressor().fit(X, y).predict(X.assign(age="old"))


def test_plot_keeps_text_as_text():
    values = ["$a_$", "<b>x</b>"] * 20
    ax = Classifier().fit(pd.DataFrame({"$x_$": values}), values).plot()
    ax.figure.canvas.draw()
    assert any(text.get_text().startswith("\\$x_\\$\np = ") for text in ax.texts)
    plt.close("all")
