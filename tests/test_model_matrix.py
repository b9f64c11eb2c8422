import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from kdd98.imputation.model_matrix import ModelMatrix


@parametrize_with_checks([ModelMatrix()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_numbers_match_scikit_learn():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((200, 5)) < 0.2, np.nan, rng.lognormal(size=(200, 5)))
    expected = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit_transform(X)
    np.testing.assert_allclose(ModelMatrix().fit_transform(X), expected, atol=1e-12)


def test_each_column_holds_one_unit_of_variance(table):
    X, _ = table("telco")
    step = ModelMatrix().fit(X)
    np.testing.assert_allclose(np.bincount(step.sources_, step.transform(X).var(ddof=0)), 1)


def test_identifiers_and_free_text_stay_small():
    X = pd.DataFrame({"id": [f"c{i}" for i in range(5000)], "note": [f"n{i // 2}" for i in range(5000)]})
    step = ModelMatrix(max_levels=10).fit(X)
    assert step.report_["outputs"].tolist() == [0, 10]
    assert [len(levels) for levels in step.coding_.levels] == [0, 10]


def test_no_columns_and_clashing_names():
    assert ModelMatrix().fit_transform(pd.DataFrame(index=[3, 3])).shape == (2, 0)
    X = pd.DataFrame({"a": ["x", "x"], "a=x": [1, 2], 7: [np.nan, np.nan]})
    assert list(ModelMatrix().fit_transform(X)) == ["a=x", "a=x'", "7"]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_case_one_notion_of_missing(dtype):
    X = pd.DataFrame({"plan": pd.Series(["a", "a", None, np.nan, pd.NA], dtype=dtype)})
    result = ModelMatrix().fit_transform(X)
    assert (result["plan=(missing)"] > 0).tolist() == [False, False, True, True, True]


def test_case_unseen_level_and_one_complete_row():
    step = ModelMatrix().fit(pd.DataFrame({"plan": ["a", "a", None, None], "age": [1, np.nan, 3, 4]}))
    row = step.transform(pd.DataFrame({"plan": ["new"], "age": [2]}, index=[9]))
    assert list(row) == ["plan=a", "plan=(missing)", "age"] and list(row.index) == [9]
    assert row.iloc[0, 0] == row.iloc[0, 1] < 0


def test_case_empty_at_fit_and_text_later():
    step = ModelMatrix().fit(pd.DataFrame({"note": [np.nan, np.nan]}))
    with pytest.raises(ValueError, match="'note'"):
        step.transform(pd.DataFrame({"note": ["late"]}))
