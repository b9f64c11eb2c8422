"""A wide table, whose folds share their preparation and their design. All tables are simulated."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from kdd98 import Campaign, Cleaner, FeatureEngineer, ProfitModel, out_of_fold, plan_campaign, simulate_cup
from kdd98.modelling.additive import AdditiveClassifier, AdditiveRegressor
from kdd98.modelling.basis import Basis
from kdd98.modelling.blend import BlendedClassifier

QUICK = {"trees": False, "selector": "none"}


def wide_table(seed=0, n_rows=2_400):
    """One column tells who buys. The others are noise: numbers, gaps, text and rare flags."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 150))).add_prefix("x")
    table["x1"] = table["x1"].mask(rng.random(n_rows) < 0.2)
    flags = pd.DataFrame(1.0 * (rng.random((n_rows, 40)) < 0.01)).add_prefix("rare")
    table = table.join(flags).assign(
        region=rng.choice(list("abcdefghijkl"), n_rows), loyal=np.arange(n_rows) % 2
    )
    spent = (rng.random(n_rows) < 0.1 + 0.2 * table["loyal"]) * rng.gamma(4, 5, n_rows)
    return table, spent.to_numpy()


def test_a_folds_own_outcomes_never_change_its_predictions():
    table, spent = wide_table()
    split = (np.arange(600, 2_400), np.arange(600))
    changed = spent.copy()
    changed[:600] = 500.0 * table["rare0"][:600] + 50 * (table["x2"][:600] > 1)
    changed[:600][table["rare1"][:600] == 1] = 900
    predictions = []
    kept = []
    for amounts in (spent, changed):
        campaign = Campaign(trust=list(table))
        prepared = campaign.prepare(campaign.screen(table, amounts), amounts, np.ones(len(table)))
        kept.append(list(prepared.frame))
        predictions.append(prepared.held_out(ProfitModel(), split))
    assert kept[0] != kept[1]  # the changed outcomes rescue a sparse column for the final model alone
    assert_frame_equal(*predictions, rtol=1e-4)


def test_outcomes_that_are_shuffled_within_the_one_real_column_leave_nothing_to_find():
    aucs = []
    for seed in range(3):
        table, spent = wide_table(seed)
        shuffled = pd.Series(spent).groupby(table["loyal"]).transform(np.random.default_rng(seed).permutation)
        chances = out_of_fold(Campaign(**QUICK), table, shuffled)["probability"]
        assert roc_auc_score(shuffled > 0, chances) > 0.58
        aucs += [
            roc_auc_score(shuffled[rows] > 0, chances[rows])
            for rows in table.groupby("loyal").groups.values()
        ]
    assert np.mean(aucs) < 0.53


def test_a_plan_holds_the_campaign_and_the_test_that_the_separate_calls_give(monkeypatch):
    table, spent = wide_table()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    alone = Campaign(**QUICK).fit(table, spent)
    tested = out_of_fold(Campaign(**QUICK), table, spent, folds=2)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    plan = plan_campaign(table.assign(spent=spent), amount="spent", cost=3, folds=2, **QUICK)
    np.testing.assert_array_equal(plan.campaign.predict(table), alone.predict(table))
    np.testing.assert_allclose(plan.mailing()["expected_gift"], tested["expected_gift"], atol=1e-6)


@pytest.mark.parametrize("strength", [0.3, 3], ids=["faint", "strong"])
def test_a_fit_from_the_basis_predicts_as_the_exact_one(strength):
    table, _ = wide_table(n_rows=6_000)
    truth = expit(-2 + strength * (table["x0"] + table["x2"]))
    gave = np.random.default_rng(1).random(6_000) < truth
    weights = 1.0 * (np.arange(6_000) < 5_000)
    shared = AdditiveClassifier(curves=[]).fit(table, gave, weights, basis=Basis(table))
    exact = AdditiveClassifier(curves=[]).fit(table[:5_000], gave[:5_000])
    chances = [model.predict_proba(table[5_000:])[:, 1] for model in (shared, exact)]
    assert np.abs(chances[0] - chances[1]).mean() < 0.005


def test_a_few_major_donors_are_fitted_to_the_end():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"major": np.where(np.arange(4_000) < 8, np.arange(4_000) % 2 + 2, 1), "x": rng.normal(size=4_000)}
    )
    gifts = rng.gamma(30, 0.5, 4_000) * np.where(table["major"] > 1, 20, 1)
    fitted = AdditiveRegressor().fit(table, gifts, basis=Basis(table)).predict(table[:8])
    assert 150 < fitted.mean() < 600


def test_trees_are_grown_on_a_wide_table_that_needs_them():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3_000, 30)))
    left = rng.random(3_000) < expit(-2.5 + 6 * (table[[0, 1, 2, 3]] > -0.5).all(axis=1))
    weights = 1.0 * (np.arange(3_000) < 2_400)
    losses = [
        log_loss(
            left[2_400:], kind().fit(table, left, weights, basis=Basis(table)).predict_proba(table[2_400:])
        )
        for kind in (BlendedClassifier, AdditiveClassifier)
    ]
    assert losses[0] < losses[1]


def test_writing_to_a_steps_output_leaves_its_input_alone():
    donors = simulate_cup(200).assign(own=np.linspace(0, 1, 200))
    clean = Cleaner().fit_transform(donors)
    for given, step in ((donors, Cleaner()), (clean, FeatureEngineer())):
        before = given.copy()
        made = step.fit_transform(given)
        for name in made:
            made.loc[made.index[:100], name] = made[name].iloc[-1]
        assert_frame_equal(given, before)


@pytest.mark.parametrize("n_levels", [15, 16, 17])
def test_each_level_keeps_its_own_effect_whatever_their_number(n_levels):
    rng = np.random.default_rng(0)
    levels = rng.choice(n_levels, 4_000, p=rng.dirichlet(np.full(n_levels, 30)))
    table = pd.DataFrame({"state": [f"state {level:02}" for level in levels]})
    truth = np.where(levels % 2, 0.3, 0.1)
    model = AdditiveClassifier().fit(table, rng.random(4_000) < truth, basis=Basis(table))
    assert np.abs(model.predict_proba(table)[:, 1] - truth).max() < 0.09


def test_markers_of_gaps_in_a_fold_neither_vanish_nor_clash():
    table, spent = wide_table()
    table["x1"] = table["x1"].fillna(0).mask(spent > 30)
    sparse = pd.Series(1.0 * (table.index < 5)).mask(spent > 30)
    table = table.assign(big_missing=table["x3"] + table["x4"])
    table.insert(0, "big", sparse)
    table.insert(0, "large", sparse * 2)
    campaign = Campaign(trust=list(table))
    prepared = campaign.prepare(campaign.screen(table, spent), spent, np.ones(len(table)))
    assert "large" in prepared.frame and "x1_missing" in prepared.dense
    prepared = replace(prepared, sparse=prepared.sparse.drop(columns="large"))
    split = (np.arange(600, 2_400), np.arange(600))
    assert (
        prepared.held_out(ProfitModel(AdditiveClassifier(), AdditiveRegressor()), split)
        .notna()
        .all(axis=None)
    )


def test_an_amount_that_most_givers_share_still_selects_its_column():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"member": rng.random(2_000) < 0.75, "luck": rng.normal(size=2_000)})
    gifts = (rng.random(2_000) < 0.3) * np.where(table["member"], 50, 10)
    assert Campaign(selector="cfs", trees=False).fit(table, gifts).selection_["amount"]["member"]
