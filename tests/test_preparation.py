"""The schema, the simulation, cleaning, sparse columns, leaks, features and encoding."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from kdd98 import (
    CategoryEncoder,
    Cleaner,
    FeatureEngineer,
    MedianImputer,
    SparseDropper,
    read_cup,
    simulate_cup,
)
from kdd98.cup.schema import FIELDS, recognise
from kdd98.cup.simulation import simulate_with_truth

NAN = np.nan


def prepare():
    return make_pipeline(Cleaner(), FeatureEngineer(), CategoryEncoder(), MedianImputer())


@pytest.fixture(scope="module")
def cup():
    return simulate_cup(1_500, 3)


@pytest.fixture(scope="module")
def responders(shared):
    return read_cup(shared / "data/cup98/learning_responders.csv")


def test_schema_is_the_real_header(responders):
    assert list(responders) == list(FIELDS) == list(recognise(responders))


def test_real_rows_become_a_narrow_numeric_frame(responders):
    before = responders.copy()
    result = prepare().fit_transform(responders)
    assert len(result) == 2_385 and result.shape[1] <= 700
    assert np.isfinite(result.to_numpy(dtype=float)).all()
    assert not any(name.startswith(("TARGET", "CONTROLN")) for name in result)
    assert_frame_equal(responders, before)


def test_a_frame_read_by_pandas_cleans_the_same(shared, responders):
    plain = pd.read_csv(shared / "data/cup98/learning_responders.csv", low_memory=False)
    cleaned = (Cleaner().fit_transform(frame).drop(columns="CONTROLN") for frame in (plain, responders))
    assert_frame_equal(*cleaned)


def test_known_dirt_of_the_whole_file_is_counted(shared):
    raw = read_cup(shared / "data/cup98/learning_43col.csv.gz")
    cleaner = Cleaner()
    clean = cleaner.fit_transform(raw)
    cells = cleaner.report_.set_index(["rule", "column"])["cells"]
    assert cells["ZIP cut at its dash", "ZIP"] == 5_282
    assert clean["NOEXCH"].sum() == 285 + 35
    assert set(clean["GENDER"].dropna()) == {"F", "M", "J"}
    dropper = SparseDropper().fit(FeatureEngineer().fit_transform(clean), raw["TARGET_D"])
    assert dropper.report_.loc[["MDMAUD_A", "RFA_2R"], "kept"].tolist() == [True, False]


def test_simulation_is_seeded_and_as_hard_as_the_cup():
    truth = simulate_with_truth(40_000, 1)
    gifts = truth.frame["TARGET_D"]
    assert 0.045 < (gifts > 0).mean() < 0.055
    assert 0.59 < roc_auc_score(gifts > 0, truth.probability) < 0.65
    assert gifts.mean() == pytest.approx(truth.expected_gift.mean(), rel=0.08)
    assert np.corrcoef(gifts[gifts > 0], truth.probability[gifts > 0])[0, 1] < -0.1
    assert Cleaner().fit(truth.frame).report_["rule"].nunique() >= 12
    assert_frame_equal(simulate_cup(50, 7), simulate_cup(50, 7))
    assert simulate_cup(1).shape == (1, 481)


@pytest.mark.parametrize(
    ("name", "raw", "clean"),
    [
        ("DOB", [0, 912, 3712, 9601], [NAN, 912, 3712, NAN]),
        ("AGE", ["1", "62", ".", " "], [NAN, 62, NAN, NAN]),
        ("FISTDATE", [0, 8701], [NAN, 8701]),
        ("TIMELAG", [1_088, 4], [NAN, 4]),
        ("WEALTH1", [0, 9], [0, 9]),
        ("MAILCODE", ["B", " ", None], [1, 0, 0]),
        ("HOMEOWNR", ["H", "U", " "], ["H", NAN, NAN]),
        ("SOLIH", [0, 12, NAN], ["00", "12", "NONE"]),
        ("CLUSTER", ["02", "2", " "], ["2", "2", NAN]),
        ("ZIP", [2138, 55125], ["02138", "55125"]),
        ("LASTGIFT", [10_000, 5], [10_000, 5]),
    ],
)
def test_repairs(name, raw, clean):
    result = Cleaner().fit_transform(pd.DataFrame({name: raw}))[name]
    pd.testing.assert_series_equal(result, pd.Series(clean, name=name), check_dtype=False)


def test_unmatched_census_and_early_receipts():
    raw = pd.DataFrame({"POP901": [0, 900], "HV1": [0, 0], "ADATE_7": [9602, 9602], "RDATE_7": [9601, 9603]})
    np.testing.assert_array_equal(
        Cleaner().fit_transform(raw), [[NAN, NAN, 9602, 9602], [900, 0, 9602, 9603]]
    )


def test_a_future_receipt_leaves_no_trace(cup):
    quiet = cup.assign(RDATE_3=NAN, RAMNT_3=NAN)
    late = quiet.assign(RDATE_3=np.resize([9706, 9806], len(cup)), RAMNT_3=np.resize([50, 7, NAN], len(cup)))
    assert_frame_equal(prepare().fit_transform(quiet), prepare().fit_transform(late))


def test_a_later_campaign_across_the_century():
    raw = pd.DataFrame(
        {"ADATE_2": [103], "RDATE_3": [11], "RAMNT_3": [20], "LASTDATE": [9912], "DOB": [3003]}
    )
    features = make_pipeline(Cleaner(), FeatureEngineer()).fit_transform(raw).iloc[0]
    assert features.to_dict() == {"RDATE_3": 4, "RAMNT_3": 20, "LASTDATE": 15, "DOB": 71 * 12}


@pytest.mark.parametrize("seed", range(4))
def test_any_subset_order_case_and_batch(cup, seed):
    rng = np.random.default_rng(seed)
    names = ["RFA_2", *rng.choice(cup.columns.drop("RFA_2"), [3, 30, 150, 480][seed], replace=False)]
    raw = cup[names].assign(
        extra=rng.choice([" a", "b "], len(cup)), spent=rng.choice(["$1,200.50", ""], len(cup))
    )
    clean = Cleaner().fit_transform(raw)
    assert_frame_equal(Cleaner().fit_transform(clean), clean)
    assert_frame_equal(Cleaner().fit_transform(raw.rename(columns=str.lower)), clean)
    pipeline = prepare().fit(raw)
    whole = pipeline.transform(raw)
    assert_frame_equal(prepare().fit_transform(raw.iloc[:, ::-1]), whole, check_like=True)
    assert_frame_equal(pipeline.transform(raw.iloc[[7]]), whole.iloc[[7]])
    assert whole["spent"].max() == 1200.5


def test_a_users_own_columns_escape_the_cups_rules():
    own = pd.DataFrame(
        {"INCOME": [52_000.0, 9.0, 31_000.0], "age": [3.0, 8.0, 40.0], "DOMAIN": ["a.org"] * 3}
    )
    assert_frame_equal(make_pipeline(Cleaner(), FeatureEngineer()).fit_transform(own), own)


def test_everyday_names_in_capitals_are_not_the_cup():
    own = pd.DataFrame({"AGE": [3.0, 8.0, 40.0], "INCOME": [2.0, 9.0, 5.0], "VISITS": [1.0, 0.0, 2.0]})
    assert_frame_equal(make_pipeline(Cleaner(), FeatureEngineer()).fit_transform(own), own)


def test_a_future_receipt_is_removed_when_it_is_a_real_date():
    raw = pd.DataFrame({"RDATE_3": pd.to_datetime(["1996-07-15", "1998-03-01"]), "RAMNT_3": [NAN, 25]})
    np.testing.assert_array_equal(Cleaner().fit_transform(raw), [[9607, NAN], [NAN, 0]])
    assert FeatureEngineer().fit_transform(raw)["RDATE_3"][0] == 11


def test_history_matches_plain_pandas(cup):
    clean = Cleaner().fit_transform(cup)
    features, gifts = FeatureEngineer().fit_transform(clean), clean.filter(regex=r"^RAMNT_\d")
    np.testing.assert_allclose(features["HISTORY_MEAN_GIFT"], gifts[gifts > 0].mean(axis=1))
    np.testing.assert_allclose(features["HISTORY_TOTAL"], gifts.sum(axis=1))
    np.testing.assert_array_equal(features["HISTORY_GIFTS"], clean.filter(regex=r"^RDATE_").count(axis=1))


@pytest.mark.parametrize(
    "name", ["airquality", "credit_g", "housevotes84", "mlc_churn", "pima2", "sonar", "soybean", "telco"]
)
def test_sparse_rule_is_carets(table, reference, name):
    report, caret = SparseDropper().fit(table(name)[0]).report_, reference("nearzerovar", name)
    assert report["frequency_ratio"].to_dict() == pytest.approx(caret["freqRatio"])
    assert report["percent_unique"].to_dict() == pytest.approx(caret["percentUnique"])
    assert report.index[~report["kept"]].tolist() == caret["flagged"]


def test_case_encoder_matches_by_position():
    X = pd.DataFrame({"level": ["a", "b", "a"]}, index=[5, 9, 7])
    result = CategoryEncoder().fit_transform(X, pd.Series([0, 1, 0]))
    assert result["level=a"].to_dict() == {5: 1, 9: 0, 7: 1}


@pytest.mark.parametrize("dtype", [object, "string", "str", "category"])
def test_case_encoder_has_one_notion_of_missing(dtype):
    X = pd.DataFrame({"level": pd.Series(["a", None, NAN, pd.NA], dtype=object).astype(dtype)})
    assert CategoryEncoder().fit_transform(X).to_dict("list") == {
        "level=a": [1, 0, 0, 0],
        "level missing": [0, 1, 1, 1],
    }


@pytest.mark.parametrize("n_levels", [10, 11, 64])
def test_case_encoder_gives_an_unseen_level_its_own_code(n_levels):
    levels = [f"L{n}" for n in range(n_levels)]
    codes = (
        CategoryEncoder()
        .fit(pd.DataFrame({"x": levels}))
        .transform(pd.DataFrame({"x": [*levels, "new", None]}))
    )
    assert codes.shape[1] == {10: 10, 11: 4, 64: 7}[n_levels] + 1
    assert codes.notna().all(axis=None) and not codes.duplicated().any()


@pytest.mark.parametrize("step", [CategoryEncoder, Cleaner, FeatureEngineer])
def test_case_column_empty_at_fit_and_text_later(step):
    with pytest.raises(ValueError, match="'note'"):
        step().fit(pd.DataFrame({"note": [NAN, NAN]})).transform(pd.DataFrame({"note": ["late"]}))
