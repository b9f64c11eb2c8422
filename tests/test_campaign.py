"""The profit model, the whole campaign, and how it is judged."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import GammaRegressor, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from kdd98 import (
    BorutaPackage,
    Campaign,
    CategoryEncoder,
    Cleaner,
    FeatureEngineer,
    ProfitModel,
    SparseDropper,
    net_profit,
    read_cup,
    simulate_cup,
    top_decile_lift,
)
from kdd98.cup.simulation import AMOUNT_CAUSES, RESPONSE_CAUSES, simulate_with_truth
from kdd98.modelling.additive import AdditiveClassifier, AdditiveRegressor
from kdd98.modelling.blend import BlendedClassifier, BlendedRegressor
from kdd98.selection.catalogue import SELECTORS
from kdd98.studies.evaluation import base_rate_weights, out_of_fold, worth

WEIGHTS = (
    "Weights say whom a row stands for, not how often it was seen, so they add no evidence as repeats do."
)
EXPECTED_FAILURES = {"check_sample_weight_equivalence_on_dense_data": WEIGHTS}
NARROW = [
    *dict.fromkeys(RESPONSE_CAUSES + AMOUNT_CAUSES),
    "HV2",
    "IC1",
    "STATE",
    "GENDER",
    "NGIFTALL",
    "RFA_7",
]


@parametrize_with_checks(
    [
        *(Cleaner(), SparseDropper(), FeatureEngineer(), CategoryEncoder()),
        *(BlendedClassifier(), BlendedRegressor()),
        *(AdditiveClassifier(), AdditiveRegressor(), ProfitModel(), Campaign(selector="information-gain")),
    ],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def donors():
    frame = simulate_cup(3_000, 5)
    return frame[NARROW], frame["TARGET_D"]


@pytest.mark.parametrize(("interactions", "least"), [(False, 0.9), (True, 0.9)])
def test_share_of_the_best_possible_profit(interactions, least):
    past, new = (
        simulate_with_truth(n, seed, interactions=interactions) for n, seed in [(60_000, 11), (20_000, 12)]
    )
    campaign = Campaign().fit(past.frame[NARROW], past.frame["TARGET_D"])
    gains = new.expected_gift - 0.68
    assert gains[campaign.decide(new.frame)].sum() > least * gains.clip(0).sum()
    assert {"LASTGIFT", "AVGGIFT", "PEPSTRFL"} <= set(campaign.selected_features_)


def test_a_pair_without_main_effects_is_found_in_a_wide_table():
    rng = np.random.default_rng(4)
    X = pd.DataFrame(rng.normal(size=(6_000, 200))).assign(kind=rng.choice(["a", "b"], 6_000))
    gave = rng.random(len(X)) < np.where((X[7] > 0) == (X["kind"] == "a"), 0.3, 0.1)
    effects = AdditiveClassifier(curves=[]).fit(X, gave).report_.index
    assert [set(name.split(" × ")) for name in effects if "×" in name] == [{"7", "kind"}]


def test_shuffled_targets_gain_nothing(shared):
    raw = read_cup(shared / "data/cup98/learning_43col.csv.gz").iloc[::5]
    gifts = np.random.default_rng(0).permutation(raw.pop("TARGET_D"))
    expected = out_of_fold(Campaign(), raw, gifts, folds=3)["expected_gift"].to_numpy()
    result = worth(gifts, expected, expected > 0.68, 0.68)
    assert result["gain_interval"][0] <= 0
    assert result["forecast_profit"] < result["mail_all_profit"] + 0.02 * len(gifts)


def test_weights_undo_oversampling():
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"x": rng.normal(size=60_000)})
    chance = 1 / (1 + np.exp(3 - 0.5 * X["x"]))
    gifts = 10.0 * (rng.random(len(X)) < chance)
    kept = (gifts > 0) | (rng.random(len(X)) < 0.1)
    weights = base_rate_weights(gifts[kept], (gifts > 0).mean())
    model = ProfitModel().fit(X[kept], gifts[kept], weights)
    assert np.median(abs(model.predict(X) / (10 * chance) - 1)) < 0.05
    np.testing.assert_allclose(
        ProfitModel().fit(X[kept], gifts[kept], 1_000 * weights).predict(X), model.predict(X), 1e-3
    )


def test_gamma_stage_agrees_with_scikit_learn():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(20_000, 3)).clip(-2, 2)
    y = np.exp(2 + X @ [0.5, -0.3, 0.2]) * rng.gamma(4, 1 / 4, len(X))
    expected = GammaRegressor(alpha=0).fit(X, y).predict(X)
    np.testing.assert_allclose(AdditiveRegressor(curves=[]).fit(X, y).predict(X), expected, rtol=0.01)


def test_batch_column_order_units_and_threads_do_not_matter(donors, monkeypatch):
    X, y = donors
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    campaign = Campaign().fit(X, y)
    expected = campaign.predict(X)
    np.testing.assert_array_equal(campaign.predict(X.iloc[[9, 4], ::-1]), expected[[9, 4]])
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    np.testing.assert_array_equal(Campaign().fit(X, y).predict(X), expected)
    other = X.assign(LASTGIFT=X["LASTGIFT"] * 100).iloc[:, ::-1]
    np.testing.assert_allclose(
        ProfitModel().fit(other, y * 100).predict(other), 100 * ProfitModel().fit(X, y).predict(X), 1e-2
    )


def test_a_huge_gift_is_not_extrapolated(donors):
    X, y = donors
    campaign = Campaign(selector="none").fit(X, y)
    row = X.iloc[[0]]
    assert campaign.predict(row.assign(LASTGIFT=1e4)) == campaign.predict(
        row.assign(LASTGIFT=X["LASTGIFT"].max())
    )


@pytest.mark.parametrize(
    "options",
    [
        *(
            {"selector": name, "strict": True}
            for name in SELECTORS
            if name not in ("boruta-package", "rfe-forest")
        ),
        {"imputer": "knn"},
        {"imputer": "iterative"},
        {"recipe": "thesis", "selector": BorutaPackage(max_iter=3)},
        {
            "model": ProfitModel(
                make_pipeline(StandardScaler(), LogisticRegression()), DecisionTreeRegressor()
            )
        },
    ],
    ids=str,
)
def test_every_choice_of_stage(donors, options):
    X, y = (part.iloc[:800] for part in donors)
    expected = Campaign(**options).fit(X, y).predict(X)
    assert np.isfinite(expected).all() and 0.4 < expected.mean() / y.mean() < 2.5


def test_case_empty_selection_leaves_the_mean():
    rng = np.random.default_rng(3)
    X, y = pd.DataFrame(rng.normal(size=(100, 5))), 10.0 * (np.arange(100) % 5 == 0)
    campaign = Campaign(selector="information-gain", strict=True).fit(X, y)
    assert campaign.selected_features_ == []
    np.testing.assert_allclose(campaign.predict(X), 2, rtol=1e-4)


def test_a_later_month_shifts_the_dates(donors):
    X, y = donors
    campaign, later = Campaign(selector="none").fit(X, y), X.assign(LASTDATE=X["LASTDATE"] + 300)
    np.testing.assert_allclose(
        campaign.predict_parts(later, as_of="2000-06")["expected_gift"], campaign.predict(X)
    )
    with pytest.raises(ValueError, match="as_of"):
        campaign.predict(later)


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"cost": -1}, 1, "cost"),
        ({"selector": "best"}, 1, "'best'"),
        ({"as_of": "June"}, 1, "'June'"),
        ({"exclude": ["nope"]}, 1, "'nope'"),
        ({}, 0, "no gift"),
        ({}, -1, "negative"),
    ],
)
def test_refusals(donors, options, change, message):
    with pytest.raises(ValueError, match=message):
        Campaign(**options).fit(donors[0], donors[1] * change)


def test_metrics(shared):
    gifts = pd.read_csv(shared / "data/cup98/valtargt.txt")["TARGET_D"]
    assert net_profit(gifts, np.ones(len(gifts), dtype=bool)) == pytest.approx(10_560.08)
    assert net_profit(gifts, gifts) == pytest.approx(72_776, abs=1)
    assert top_decile_lift(gifts > 0, gifts) == pytest.approx(10)


@pytest.mark.parametrize("seed", range(4))
def test_a_flag_without_which_nobody_responds_keeps_its_effect(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"eligible": rng.random(3_000) < 0.2, "orders": rng.poisson(3, 3_000)})
    responded = X["eligible"] & (rng.random(3_000) < 0.2 + 0.05 * X["orders"])
    chance = AdditiveClassifier(max_pairs=0).fit(X, responded).predict_proba(X)[:, 1]
    assert chance[~X["eligible"]].mean() < 0.005
    assert chance[X["eligible"]].mean() == pytest.approx(responded[X["eligible"]].mean(), rel=0.05)
