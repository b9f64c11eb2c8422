"""The default model: its trees, its blend, and its reasons."""

import catboost
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from shops import noise, past, read_list, saved, shop, upcoming
from sklearn.metrics import log_loss

from kdd98 import Campaign, compare_selectors, load_model, plan_campaign
from kdd98.modelling import trees
from kdd98.modelling.additive import AdditiveClassifier
from kdd98.modelling.blend import BlendedClassifier, BlendedRegressor
from kdd98.studies.reasons import in_money


def tangled(n, seed):
    """A chance that turns on a ratio and on three columns at once, beside a code and a gap."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.gamma(4, size=(n, 5)), columns=list("abcde"))
    together = (X["c"] > 3) & (X["d"] < 4) & (X["e"] > 3)
    chance = expit(-2 + 2.5 * (X["a"] / X["b"] > 1.5) + 2 * together).to_numpy()
    X["code"] = rng.choice([f"k{k}" for k in range(40)], n)
    X.loc[::11, "e"] = np.nan
    return X, (rng.random(n) < chance).astype(int), chance


@pytest.fixture(scope="module")
def plan():
    return plan_campaign(past(3_000), amount="spent", cost=1.0, selector="none", folds=2, currency="€")


@pytest.mark.parametrize("depth", [1, 4])
def test_copied_trees_predict_what_catboost_does(depth):
    X, y, _ = tangled(1_500, 0)
    matrix = X.drop(columns="code").to_numpy(np.float32)
    model = catboost.CatBoost(
        {"loss_function": "Logloss", "depth": depth, "iterations": 40, "allow_writing_files": False}
    ).fit(matrix, y, verbose=False)
    copied = trees._copied(model, depth)
    predicted = copied.predict(np.ascontiguousarray(matrix.T))
    np.testing.assert_allclose(predicted, model.predict(matrix, "RawFormulaVal"), atol=1e-9)
    added = copied.contributions(np.ascontiguousarray(matrix.T))
    np.testing.assert_allclose(copied.mean() + added.sum(axis=0), predicted, atol=1e-6)


def test_the_blend_finds_what_the_additive_model_misses_and_stays_calibrated():
    X, y, _ = tangled(4_000, 0)
    X_new, y_new, truth = tangled(20_000, 1)
    blend, additive = (
        kind().fit(X, y).predict_proba(X_new)[:, 1] for kind in (BlendedClassifier, AdditiveClassifier)
    )
    excess = [log_loss(y_new, chance) - log_loss(y_new, truth) for chance in (blend, additive)]
    assert excess[0] < 0.7 * excess[1]
    fifths = pd.DataFrame({"predicted": blend, "truth": truth}).groupby(pd.qcut(blend, 5)).mean()
    np.testing.assert_allclose(fifths["predicted"], fifths["truth"], atol=0.04)


def test_the_unit_of_the_amounts_does_not_matter():
    X, _, chance = tangled(1_000, 2)
    amounts = np.random.default_rng(0).gamma(5, 20 * chance)
    euros, cents = (BlendedRegressor().fit(X, unit * amounts).predict(X) / unit for unit in (1, 128))
    np.testing.assert_allclose(euros, cents, rtol=0.02)


def test_trees_are_left_out_of_a_large_table_where_they_cannot_help():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(15_000, 60))).add_prefix("x")
    model = BlendedClassifier().fit(X, rng.random(len(X)) < expit(X["x0"] - 2))
    assert model.trees_ == [] and model.members_["additive"] == 1


@pytest.mark.parametrize("seed", range(5))
def test_contributions_in_money_add_up_to_the_product_of_the_stages(seed):
    rng = np.random.default_rng(seed)
    phi, psi = rng.normal(scale=seed, size=(2, 50, 4))
    baseline, added = in_money(-2.0, phi, 3.0, psi)
    expected = expit(phi.sum(axis=1) - 2) * np.exp(psi.sum(axis=1) + 3)
    np.testing.assert_allclose(baseline + added.sum(axis=1), expected, rtol=1e-7, atol=1e-8)


def test_a_persons_reasons_add_up_and_name_the_users_columns(plan):
    assert plan.campaign.model_.response_.trees_
    new = upcoming().set_axis(range(5_000, 6_000))
    reasons = plan.explain(new, as_of="2026-01")
    assert set(reasons) == {"baseline", "orders", "basket", "region", "last_order"}
    expected = plan.mailing(new, as_of="2026-01")["expected_gift"]
    pd.testing.assert_series_equal(reasons.sum(axis=1), expected, check_names=False, atol=1e-5)
    assert (
        reasons["orders"].corr(new["orders"]) > 0.5
        and reasons["last_order"].std() > 5 * reasons["region"].std()
    )


def test_the_command_writes_the_largest_reasons_of_a_saved_model(kdd98, tmp_path, plan):
    plan.save(tmp_path)
    new = upcoming(200)
    files = [tmp_path / "model.skops", saved(new, tmp_path / "new.csv")]
    kdd98("score", *files, "--as-of", "2026-01", "--reasons", "2", "--out", tmp_path / "list.csv")
    written = read_list(tmp_path / "list.csv")
    reasons = plan.explain(new, as_of="2026-01").drop(columns="baseline")
    largest = reasons.abs().idxmax(axis=1)
    assert (written["reason_1"].str.split(" is ").str[0] == largest).all() and "reason_3" not in written
    amounts = written["reason_1"].str.extract(r"€([\d.]+)$")[0].astype(float)
    np.testing.assert_allclose(amounts, reasons.abs().max(axis=1), atol=0.006)
    again = load_model(tmp_path / "model.skops").model
    np.testing.assert_array_equal(again.predict(new), plan.campaign.predict(new))


def test_the_effects_are_drawn_for_the_strong_columns_alone(plan):
    effects = plan.campaign.effects_
    assert {"last_order", "orders", "basket"} == set(effects["column"])
    recency = effects[effects["column"] == "last_order"].sort_values("position")
    assert recency["effect"].iloc[0] > 0 > recency["effect"].iloc[-1]
    assert plan.report().count("The fitted effect of") == 3


def test_the_forecast_is_near_the_truth(plan):
    new = shop(20_000, 9)
    assert plan.campaign.predict(new).sum() == pytest.approx(new["truth"].sum(), rel=0.15)


def test_noise_gets_no_trees_and_no_reasons():
    table = noise(1_500, 0)
    campaign = Campaign().fit(table.drop(columns="spent"), table["spent"])
    assert not campaign.informative_ and campaign.effects_.empty


def test_compare_tests_the_default_model_against_another_classifier():
    X, y, _ = tangled(1_500, 3)
    result = compare_selectors(
        X, y, selectors=["none"], classifiers=["default", "logistic"], folds=5, repeats=1, n_jobs=1
    )
    (lead,) = result.classifiers.to_dict("records")
    assert (
        (lead["ahead"], lead["behind"]) == ("default", "logistic")
        and lead["lead_low"] > 0
        and lead["p"] < 0.05
    )
