import doctest
import json
import pickle
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn import impute
from sklearn.base import clone
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

from kdd98 import IterativeImputer, KNNImputer, MedianImputer
from kdd98.studies.storage import describe_model, load_model, save_model

EXPECTED_FAILURES = {}
every_imputer = pytest.mark.parametrize("Imputer", [MedianImputer, KNNImputer, IterativeImputer])


def holed(n_rows=200, n_columns=8, share=0.2, seed=0):
    """A correlated table, and a copy with gaps in all columns but the last two."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(n_rows, 3)) @ rng.normal(size=(3, n_columns))
    truth += rng.normal(size=truth.shape)
    hidden = (rng.random(truth.shape) < share) & (np.arange(n_columns) < n_columns - 2)
    return truth, np.where(hidden, nan, truth)


def mixed(n_rows=120, seed=0):
    rng = np.random.default_rng(seed)
    days = pd.Timestamp("1997-06-01") + pd.to_timedelta(rng.integers(0, 900, n_rows), unit="D")
    frame = pd.DataFrame(
        {
            "number": rng.normal(size=n_rows),
            "single": rng.normal(size=n_rows).astype(np.float32),
            "count": pd.array(rng.integers(0, 4, n_rows), dtype="Int64"),
            "flag": rng.integers(0, 2, n_rows).astype(float),
            "truth": pd.array(rng.random(n_rows) < 0.5, dtype="boolean"),
            "text": pd.array(rng.choice(["a", "b", "<c>"], n_rows), dtype="str"),
            "object": pd.Series(rng.choice(["x", "y"], n_rows), dtype=object),
            "category": pd.Categorical(rng.choice([10, 20, 30], n_rows)),
            "date": days,
            "zoned": days.tz_localize("UTC").tz_convert("Europe/Zurich"),
            "duration": pd.to_timedelta(rng.integers(0, 50, n_rows), unit="h"),
        }
    )
    frame = frame.mask(rng.random(frame.shape) < 0.25).assign(whole=rng.integers(0, 3, n_rows))
    return frame.set_axis(rng.integers(0, 50, n_rows))


@every_imputer
@pytest.mark.parametrize("add_indicator", [False, True])
def test_estimator_checks(Imputer, add_indicator):
    check_estimator(
        Imputer(add_indicator=add_indicator), expected_failed_checks=EXPECTED_FAILURES, on_skip=None
    )


@every_imputer
def test_docstring_examples(Imputer):
    result = doctest.testmod(sys.modules[Imputer.__module__])
    assert result.attempted and not result.failed


@every_imputer
@pytest.mark.parametrize("seed", range(3))
def test_observed_values_types_and_input_are_kept(Imputer, seed):
    frame = mixed(seed=seed)
    imputer = Imputer()
    filled = imputer.fit_transform(frame)
    assert_frame_equal(frame, mixed(seed=seed))
    assert filled.index.equals(frame.index) and filled.notna().all(axis=None)
    assert filled.dtypes.drop("count").equals(frame.dtypes.drop("count"))
    for name, column in frame.items():
        assert filled[name][column.notna()].tolist() == column.dropna().tolist()
        if name in ["text", "object", "category"]:
            assert set(filled[name]) == set(column.dropna())
        else:
            assert (filled[name].min(), filled[name].max()) == (column.min(), column.max())
    assert imputer.report_["filled"].tolist() == frame.isna().sum().tolist()


@every_imputer
@pytest.mark.parametrize("seed", range(3))
def test_fills_do_not_depend_on_order_units_batch_or_threads(Imputer, seed):
    frame = mixed(seed=seed)[["count", "flag", "text", "category", "whole"]].reset_index(drop=True)  # ties
    imputer = Imputer().fit(frame)
    filled = imputer.transform(frame)
    assert_frame_equal(Imputer().fit_transform(frame.sample(frac=1, random_state=1)).sort_index(), filled)
    assert_frame_equal(Imputer().fit_transform(frame.iloc[:, ::-1]).iloc[:, ::-1], filled)
    rescaled = Imputer().fit_transform(frame.assign(count=frame["count"] * 1000 + 7))
    assert_frame_equal(rescaled.assign(count=(rescaled["count"] - 7) / 1000), filled)
    singly = pd.concat([imputer.transform(frame.iloc[[row]]) for row in range(12)])
    assert_frame_equal(singly, filled.iloc[:12], check_dtype=False)
    with threadpool_limits(2):
        assert_frame_equal(Imputer().fit_transform(frame), filled)


@every_imputer
def test_survives_pickle_skops_and_a_grid_search(Imputer, tmp_path):
    imputer = clone(Imputer(add_indicator=True)).fit(frame := mixed())
    save_model(describe_model(imputer, frame), tmp_path / "model.skops")
    for copy in [pickle.loads(pickle.dumps(imputer)), load_model(tmp_path / "model.skops").model]:
        assert_frame_equal(copy.transform(frame), imputer.transform(frame))
    truth, table = holed()
    grid = {f"{Imputer.__name__.lower()}__add_indicator": [False, True]}
    search = GridSearchCV(make_pipeline(Imputer(), Ridge()), grid, cv=2, error_score="raise")
    assert search.fit(pd.DataFrame(table), truth.sum(axis=1)).best_score_ > 0.5


@every_imputer
def test_indicators_and_their_names(Imputer):
    frame = pd.DataFrame({"a": [1, nan, 3], "a_missing": [4, 5, 6], "b": ["x", "y", None]})
    imputer = Imputer(add_indicator=True).fit(frame)
    filled = imputer.transform(frame)
    assert list(filled) == list(imputer.get_feature_names_out()) == [*frame, "a_missing_", "b_missing"]
    assert filled.iloc[:, 3:].to_numpy().tolist() == [[0, 0], [1, 0], [0, 1]]
    on_array = Imputer(add_indicator=True).fit(np.array([[1, 2], [nan, 3]]))
    assert list(on_array.get_feature_names_out(["p", "q"])) == ["p", "q", "p_missing"]


@every_imputer
def test_no_columns_one_row_and_constants(Imputer):
    assert Imputer().fit_transform(pd.DataFrame(index=[5, 9])).shape == (2, 0)
    assert Imputer().fit_transform(pd.DataFrame({0: [nan, nan]})).shape == (2, 0)
    assert Imputer().fit([[1.5, "a"]]).transform([[nan, None]]).tolist() == [[1.5, "a"]]
    assert Imputer().fit_transform([[0.1, 1], [0.1, 2], [0.1, 3], [nan, 4]])[3, 0] == 0.1
    assert Imputer().fit([["a"], ["b"], ["b"], [None]]).transform([[None]])[0, 0] == "b"


@every_imputer
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_extreme_units(Imputer, unit):
    table = holed()[1]
    assert_allclose(Imputer().fit_transform(table * unit) / unit, Imputer().fit_transform(table), atol=1e-6)


@every_imputer
def test_large_integers_stay_exact(Imputer):
    frame = pd.DataFrame({"id": pd.array([2**60 + 1, None, 2**60 + 3], dtype="Int64"), "x": [1, 2, 3]})
    assert Imputer().fit_transform(frame)["id"].tolist()[::2] == [2**60 + 1, 2**60 + 3]


@every_imputer
def test_bad_input_is_named(Imputer):
    good = pd.DataFrame({"age": [1.0, nan, 3], "gifts": [1, 2, 3]})
    for bad, words in [(good.assign(age=np.inf), "'age'"), (good.iloc[:0], "no rows")]:
        for step in [Imputer().fit, Imputer().fit(good).transform]:
            with pytest.raises(ValueError, match=words):
                step(bad)
    with pytest.raises(ValueError, match="'old'"):
        Imputer().fit(good).transform(good.assign(age="old"))


@pytest.mark.parametrize(
    ("Imputer", "name", "value"),
    [
        (KNNImputer, "n_neighbors", 0),
        (KNNImputer, "statistic", "mode"),
        (KNNImputer, "scale", "no"),
        (KNNImputer, "max_donors", 0.5),
        (IterativeImputer, "n_rounds", 0),
        (MedianImputer, "add_indicator", "yes"),
    ],
)
def test_bad_parameters_are_named(Imputer, name, value):
    with pytest.raises(ValueError, match=name):
        Imputer(**{name: value}).fit([[1.0], [2.0]])


def test_median_equals_scikit_learn():
    table = holed()[1]
    assert_allclose(
        MedianImputer().fit_transform(table), impute.SimpleImputer(strategy="median").fit_transform(table)
    )


@pytest.mark.parametrize("Imputer", [MedianImputer, IterativeImputer])
def test_identifiers_are_not_remembered(Imputer):
    frame = pd.DataFrame(holed(3000)[1]).assign(name=[f"person {row}" for row in range(3000)])
    assert len(pickle.dumps(Imputer().fit(frame))) < 30_000


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "share", "k"), [(700, 8, 0.2, 5), (300, 70, 0.7, 1), (12, 5, 0.4, 20)]
)
def test_knn_equals_scikit_learn(n_rows, n_columns, share, k):
    table = holed(n_rows + 50, n_columns, share)[1] * np.geomspace(0.1, 100, n_columns)
    expected = impute.KNNImputer(n_neighbors=k).fit(table[:n_rows]).transform(table)
    assert_allclose(KNNImputer(k, scale=False).fit(table[:n_rows]).transform(table), expected, atol=1e-9)
    mean, spread = np.nanmean(table, axis=0), np.nanstd(table, axis=0)
    expected = impute.KNNImputer(n_neighbors=k).fit_transform((table - mean) / spread) * spread + mean
    assert_allclose(KNNImputer(k).fit_transform(table), expected, atol=1e-9)


@pytest.mark.parametrize("k", [1, 3, 5, 10])
def test_knn_equals_missingpy(k):
    record = json.loads((Path(__file__).parent / "fixtures/missingpy_knn.json").read_text())
    table = np.array(record["table"], dtype=float)
    filled = KNNImputer(k, scale=False).fit(table[: record["n_training"]]).transform(table)
    assert_allclose(filled[np.isnan(table)], record["fills"][str(k)], atol=1e-9)


def brute_force(donors, receivers, k, statistic, nominal=()):
    filled = receivers.copy()
    for row, column in np.argwhere(np.isnan(receivers)):
        terms = (donors - receivers[row]) ** 2
        terms[:, nominal] = 2 * np.sign(terms[:, nominal])
        usable = ~np.isnan(donors[:, column]) & ~np.isnan(terms).all(axis=1)
        values = donors[usable, column][np.argsort(np.nanmean(terms[usable], axis=1), kind="stable")[:k]]
        vote = max(values, key=list(values).count)
        filled[row, column] = vote if column in nominal else statistic(values)
    return filled


@pytest.mark.parametrize("offset", ["all rows", "half the rows", "one outlier"])
def test_single_precision_does_not_change_the_neighbours(offset):
    table = holed(400)[1]
    rows = {"all rows": slice(None), "half the rows": slice(None, None, 2), "one outlier": 0}[offset]
    table[rows, -1] += 1e9
    checked = table[1:]  # the outlier's own distances agree to more digits than a float has
    filled = KNNImputer(4, "median", scale=False).fit(table).transform(checked)
    assert_allclose(filled, brute_force(table, checked, 4, np.median), atol=1e-9)


@pytest.mark.parametrize("n_levels", [3, 600])
def test_knn_with_categories_equals_brute_force(n_levels):
    table = holed(700, share=0.1)[1]
    table[:, :2] = np.floor(table[:, :2] * 1e4) % n_levels
    frame = pd.DataFrame(table).astype({0: "category", 1: "category"})
    filled = KNNImputer(scale=False).fit_transform(frame).to_numpy(dtype=float)
    assert_allclose(filled, brute_force(table, table, 5, np.mean, nominal=[0, 1]))


def test_knn_is_exact_and_fair_among_thousands_of_ties():
    rng = np.random.default_rng(0)
    table = np.column_stack([np.arange(4000) % 2, np.sort(rng.integers(0, 100, 4000))]).astype(float)
    imputer, receivers = KNNImputer(200, scale=False).fit(table), np.array([[0, nan], [0.7, nan]])
    filled = imputer.transform(receivers)
    assert_allclose(filled, brute_force(imputer.donors_, receivers, 200, np.mean))
    assert_allclose(filled[:, 1], 49.5, atol=7)  # the file's first 200 rows would give about 5


def test_knn_drops_columns_over_80_percent_missing():
    frame = pd.DataFrame({"x": range(10), "at": [1, 2] + [nan] * 8, "over": [1] + [nan] * 9})
    imputer = KNNImputer().fit(frame)
    assert list(imputer.transform(frame)) == ["x", "at"]
    assert imputer.report_.loc["over", "action"] == "dropped: mostly missing"


def test_knn_samples_donors_by_seed():
    table = holed()[1]
    fits = [KNNImputer(max_donors=50, random_state=seed).fit(table).donors_ for seed in [0, 0, 1]]
    assert fits[0].shape == (50, 8) and np.isin(fits[0][:, -1], table[:, -1]).all()
    assert_array_equal(fits[0], fits[1])
    assert set(fits[0][:, -1]) != set(fits[2][:, -1])
    assert KNNImputer().max_donors >= 100_000


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("n_rows", "n_columns", "share"), [(2500, 6, 0.2), (200, 10, 0.6), (25, 40, 0.05)])
def test_iterative_is_as_accurate_as_scikit_learn(n_rows, n_columns, share):
    truth, table = holed(n_rows, n_columns, share)
    truth, table = ((each - truth.mean(axis=0)) / truth.std(axis=0) for each in (truth, table))
    peer = impute.IterativeImputer(max_iter=5, tol=0, skip_complete=True, imputation_order="descending")
    ours, theirs = (np.linalg.norm(each.fit_transform(table) - truth) for each in [IterativeImputer(), peer])
    assert ours <= 1.02 * theirs


def test_iterative_is_stable_with_one_hot_and_repeated_columns():
    rng = np.random.default_rng(0)
    level, noise = rng.integers(0, 4, 300), rng.normal(size=300)
    truth = np.column_stack([10.0 * level + noise, np.eye(4)[level], noise, noise])
    table = truth.copy()
    table[:30, 0] = table[30:60, 1] = table[60:90, 5] = nan
    filled = IterativeImputer().fit_transform(table)
    assert_array_equal(filled[:, 1], truth[:, 1])
    assert_allclose(filled, truth.clip(np.nanmin(table, axis=0), np.nanmax(table, axis=0)), atol=0.1)


def test_iterative_finds_its_predictors_in_a_wide_table():
    table = np.random.default_rng(0).normal(size=(900, 600))
    truth = table[:, 0] = table[:, 599] + table[:, 300]
    table[:100, 0] = np.nan
    filled = IterativeImputer().fit_transform(table)[:100, 0]
    assert np.median(abs(filled - truth[:100])) < 0.01


def test_iterative_predicts_categories_and_flags():
    x, z = np.random.default_rng(0).normal(size=(2, 300))
    truth = pd.DataFrame(
        {"x": x, "z": z, "side": np.where(x > 0, "right", "left"), "code": 2.0 + 5 * (z > 0)}
    )
    holes = truth.assign(side=truth["side"].where(abs(x) < 1), code=truth["code"].where(abs(z) < 1))
    assert_frame_equal(IterativeImputer().fit_transform(holes), truth)
    assert_frame_equal(IterativeImputer().fit(truth).transform(holes), truth)


@pytest.mark.parametrize(("n_rows", "n_columns"), [(300, 5), (40, 100)])
def test_iterative_fills_copies_that_go_missing_together(n_rows, n_columns):
    truth = holed(n_rows, n_columns)[0]
    truth[:, 0] = truth[:, 2:].sum(axis=1)
    truth[:, 1] = 1997 - truth[:, 0]
    table = truth.copy()
    table[::4, :2] = nan
    errors = (IterativeImputer().fit_transform(table) - truth)[::4, :2]
    assert errors.std() < 0.6 * truth[:, 0].std()  # guessing the mean gives 1


def test_iterative_shows_its_convergence():
    imputer = IterativeImputer(8).fit(table := holed()[1])
    before = IterativeImputer(7).fit_transform(table)
    moved = ((imputer.transform(table) - before) / np.nanstd(table, axis=0))[np.isnan(table)]
    assert imputer.changes_[-1] == pytest.approx(np.sqrt(np.mean(moved**2)))
    assert imputer.changes_[-1] < imputer.changes_[0] / 20
    assert_array_equal(imputer.plot().lines[0].get_ydata(), imputer.changes_)


def test_case_donor_at_no_defined_distance_is_not_used():
    assert KNNImputer(2).fit([[1, 1], [nan, 2]]).transform([[0, nan]]).tolist() == [[0, 1]]


@every_imputer
def test_case_no_neighbour_gives_the_median(Imputer):
    assert Imputer().fit_transform([[100, nan], [nan, 200]]).tolist() == [[100, 200], [100, 200]]


def test_case_report_counts_gaps_without_neighbour():
    imputer = KNNImputer().fit(table := [[1, nan], [2, nan], [9, nan], [nan, 200]])
    assert imputer.report_["no_neighbour"].tolist() == [1, 3]
    assert imputer.transform(table)[3, 0] == 2


@every_imputer
def test_case_one_complete_row_has_the_same_columns(Imputer):
    frame = mixed().assign(empty=nan)
    imputer = Imputer(add_indicator=True).fit(frame)
    assert list(imputer.transform(frame.assign(empty=1).dropna().head(1))) == list(imputer.transform(frame))


def test_case_iterative_fills_a_column_that_was_complete():
    a = np.arange(1, 51)
    imputer = IterativeImputer().fit(np.column_stack([a, 2 * a]))
    assert_allclose(imputer.transform([[33, nan], [500, nan]])[:, 1], [66, 100], atol=0.01)


@every_imputer
def test_case_tied_modes(Imputer):
    frame = pd.DataFrame({"x": 1, "level": pd.Categorical(["b", "a", "b", "a", None])})
    assert Imputer().fit_transform(frame)["level"][4] == Imputer().fit_transform(frame[::-1])["level"][4]


@every_imputer
def test_case_350_000_rows_in_bounded_memory(Imputer):
    table = holed(350_000, 4, share=0.002)[1]
    Imputer().fit_transform(table[:2000])  # compile first
    tracemalloc.start()
    filled = Imputer().fit_transform(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(filled).all() and peak < 250e6


@every_imputer
def test_case_one_notion_of_missing(Imputer):
    for dtype in [object, "string", "category"]:
        frame = pd.DataFrame({"x": range(5), "s": pd.Series(["a", None, nan, pd.NA, "a"], dtype=dtype)})
        assert Imputer().fit_transform(frame)["s"].tolist() == ["a"] * 5


@every_imputer
def test_case_unseen_level_stays_and_target_index_is_ignored(Imputer):
    frame = pd.DataFrame({"x": [1, 2, nan], "s": ["a", "a", "b"]}, index=[5, 9, 7])
    later = pd.DataFrame({"x": [nan, 1], "s": pd.Categorical(["new", None])})
    filled = Imputer().fit(frame, pd.Series([0, 1, 0])).transform(later)
    assert filled["s"].tolist() == ["new", "a"] and 1 <= filled["x"][0] <= 2


@every_imputer
def test_case_column_empty_at_fit_and_text_later(Imputer):
    imputer = Imputer().fit(
        pd.DataFrame({"x": [1, 2], "note": [nan, nan], "more": pd.array([None] * 2, "str")})
    )
    assert list(imputer.transform(pd.DataFrame({"x": [nan], "note": ["text"], "more": ["text"]}))) == ["x"]
    assert imputer.report_["action"].tolist()[1:] == ["dropped: empty"] * 2
