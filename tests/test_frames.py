"""Frames of pandas, polars and Arrow are the same table to every estimator."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import config_context
from sklearn.base import clone, is_classifier, is_regressor

import kdd98
from kdd98.core.coding import kind_of
from kdd98.core.frames import as_frame, is_frame
from kdd98.core.targets import as_target, as_weights
from kdd98.imputation.model_matrix import ModelMatrix

pytestmark = pytest.mark.filterwarnings("ignore::kdd98.core.steps.EmptySelectionWarning")
NAMES = [name for name in kdd98.__all__ if hasattr(getattr(kdd98, name), "fit")]
QUICK = {"max_iter": 6, "cv": 2, "random_state": 0}
LIBRARIES = {
    "polars": lambda frame: frame,
    "lazy": pl.DataFrame.lazy,
    "arrow": pl.DataFrame.to_arrow,
    "arrow views": pa.table,
    "batch": lambda frame: frame.rechunk().to_arrow().to_batches()[0],
}


def customers(n_rows=120):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "calls": rng.normal(size=n_rows),
            "minutes": rng.normal(100, 30, n_rows),
            "region": rng.choice(["east", "west"], n_rows),
            "plan": pd.Categorical(rng.choice(["month", "year"], n_rows)),
            "gifts": pd.array(rng.integers(0, 9, n_rows), dtype="Int64"),
            "member": pd.array(rng.random(n_rows) < 0.5, dtype="boolean"),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n_rows), unit="D"),
        }
    )
    X.iloc[:, 2:] = X.iloc[:, 2:].mask(rng.random((n_rows, 5)) < 0.1)
    gave = (X["calls"] + rng.normal(0, 0.5, n_rows) > 0).to_numpy()
    return X, gave * rng.gamma(9, 1, n_rows)


def result(estimator, X):
    if is_classifier(estimator):
        return pd.DataFrame(estimator.predict_proba(X))
    if is_regressor(estimator):
        return pd.DataFrame(estimator.predict(X))
    return estimator.transform(X)


def assert_same(first, second):
    pd.testing.assert_frame_equal(first, second, check_dtype=False, check_categorical=False)


@pytest.fixture(scope="module", params=NAMES)
def fitted(request):
    kind = getattr(kdd98, request.param)
    estimator = kind(kdd98.InformationGain()) if kind is kdd98.BalancedSampler else kind()
    estimator.set_params(**{key: QUICK[key] for key in estimator.get_params() if key in QUICK})
    X, spent = customers()
    y = spent if is_regressor(estimator) else np.where(spent > 0, "yes", "no")
    return estimator.fit(X, y), X, y


def test_columns_are_matched_by_name(fitted):
    estimator, X, _ = fitted
    swapped = pl.from_pandas(X[["minutes", "calls", *X.columns[2:]]])
    for other in (swapped, swapped.to_arrow()):
        assert_same(result(estimator, other), result(estimator, X))
    with pytest.raises(ValueError, match=r"lacks.*'calls'"):
        result(estimator, swapped.drop("calls"))


def test_fitting_on_polars_is_fitting_on_pandas(fitted):
    estimator, X, y = fitted
    twin = clone(estimator).fit(pl.from_pandas(X).lazy(), pl.Series(y))
    assert list(twin.feature_names_in_) == list(X)
    assert_same(result(twin, X.iloc[:, ::-1]), result(estimator, X))


def test_polars_output_keeps_names_and_types(fitted):
    estimator, X, y = fitted
    expected = result(estimator, X)
    if hasattr(estimator, "transform"):
        twin = clone(estimator).set_output(transform="polars")
        for output in (twin.fit_transform(pl.from_pandas(X), y), twin.transform(X)):
            assert isinstance(output, pl.DataFrame)
            assert output.equals(pl.from_pandas(expected))
    else:
        with config_context(transform_output="polars"):  # which reaches the steps inside a model
            assert_same(result(clone(estimator).fit(X, y), X), expected)


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_type_keeps_its_kind_and_its_values(library):
    columns = {
        "long": ([2**63 - 1, None, 2**63 - 2], pl.Int64, "number"),
        "unsigned": ([2**64 - 1, None, 1], pl.UInt64, "number"),
        "truth": ([True, None, False], pl.Boolean, "number"),
        "money": ([Decimal("1.10"), None, Decimal("12345678901234567.89")], pl.Decimal(20, 2), "number"),
        "wait": ([timedelta(days=1), None, timedelta(hours=3)], pl.Duration, "number"),
        "moment": ([datetime(2020, 1, 2, 3), None, datetime(9999, 12, 31)], pl.Datetime, "date"),
        "day": ([datetime(2020, 1, 2), None, datetime(1021, 1, 1)], pl.Date, "date"),
        "text": (["007", None, "NA"], pl.String, "text"),
        "category": (["b", None, "a"], pl.Categorical, "text"),
        "enum": (["low", None, "high"], pl.Enum(["low", "unused", "high"]), "text"),
    }
    table = pl.DataFrame(
        {name: pl.Series(values).cast(dtype) for name, (values, dtype, _) in columns.items()}
    )
    X = LIBRARIES[library](table)
    assert is_frame(X)
    frame = as_frame(X)
    for name, (values, _, kind) in columns.items():
        assert frame[name].isna().tolist() == [False, True, False]
        assert frame[name].dropna().tolist() == values[::2]
        assert kind_of(frame[name]) == kind
    assert kdd98.MedianImputer().fit_transform(X).notna().all(axis=None)
    assert np.isfinite(ModelMatrix().fit_transform(X)).all(axis=None)


def test_polars_types_that_arrow_lacks():
    X = pl.DataFrame([pl.Series("any", ["a", 1], pl.Object), pl.Series("huge", [2**100, None], pl.Int128)])
    assert as_frame(X).to_dict("list") == {"any": ["a", 1], "huge": [2**100, None]}


def test_bad_frames_get_the_usual_messages():
    with pytest.raises(ValueError, match="Duplicate column names: 'a'"):
        as_frame(pa.table([[1], [2]], names=["a", "a"]))
    with pytest.raises(ValueError, match="no rows"):
        as_frame(pl.DataFrame(schema={"day": date}))


@pytest.mark.parametrize("column", [pl.Series, pa.array, lambda values: pa.chunked_array([values])])
def test_targets_and_weights(column):
    money = column([Decimal("1.50"), Decimal("0")])
    for values in (as_target(money, 2), as_weights(money, 2)):
        assert values.dtype == float and values.tolist() == [1.5, 0]
    for values in (["yes", None], [True, None], [1, None]):
        with pytest.raises(ValueError, match="missing"):
            as_target(column(values), 2)
    with pytest.raises(ValueError, match="finite"):
        as_weights(column([1, None]), 2)


def test_a_gap_in_a_categorical_target_is_seen():
    for y in (pl.Series(["a", None], dtype=pl.Categorical), pa.array(["a", None]).dictionary_encode()):
        with pytest.raises(ValueError, match="missing"):
            as_target(y, 2)
