"""Control groups: the curves, the effects, the incremental profit, and the next test."""

import numpy as np
import pandas as pd
import pytest
from shops import read_summary, saved

from kdd98 import Campaign, load_model, out_of_fold, plan_campaign, qini_curve, simulate_trial
from kdd98.uplift.gain import doubly_robust

TRIAL = {"amount": "spent", "cost": 0.6, "treatment": "group", "exclude": "true_effect"}
TRIAL |= {"folds": 2, "trees": False}
pytestmark = pytest.mark.filterwarnings("ignore:.*(outside the trial|counts as a refund|this is a list)")


def true_profit(plan, people, cost=0.6):
    return (people["true_effect"] - cost).to_numpy() @ (plan.mailing()["decision"] == "mail").to_numpy()


def effects(people, new=None, **options):
    campaign = Campaign(treatment="group", exclude="true_effect", **{"trees": False} | options)
    campaign.fit(people.drop(columns="spent"), people["spent"])
    return campaign.predict((people if new is None else new).drop(columns=["group", "spent"]))


@pytest.fixture(scope="module")
def harmful():
    people = simulate_trial(12_000, "harmful")
    return people, plan_campaign(people, **TRIAL)


@pytest.mark.parametrize("seed", range(4))
def test_rows_with_one_score_are_one_step(seed):
    order = np.random.default_rng(seed).permutation(4)
    curve = qini_curve(np.array([1, 0, 1, 0])[order], np.array([1, 1, 0, 0])[order], np.ones(4))
    assert len(curve.points) == 1 and curve.area == 0


def test_the_curve_ends_at_the_scaled_difference_and_the_random_line_is_exact():
    points = qini_curve([1, 1, 1, 0, 1, 0], [1, 0, 1, 1, 1, 0], [6, 5, 4, 3, 2, 1]).points
    assert points["gain"].iloc[-1] == 1
    np.testing.assert_allclose(points["random"], points["people"] / 6)
    assert qini_curve([10, 0, 2, 0], [1, 1, 0, 0], [4, 1, 3, 2]).points["gain"].iloc[-1] == 8


def test_the_best_rows_have_no_estimate_without_a_control():
    curve = qini_curve([1, 1, 0, 0], [1, 1, 0, 1], [4, 3, 2, 1])
    assert curve.points["people"].tolist() == [3, 4] and not curve.points.isna().any(axis=None)
    assert "rank 2" in curve.note and "no control" in curve.note
    with pytest.raises(ValueError, match="both"):
        qini_curve([1, 0], [1, 1], [2, 1])


@pytest.mark.parametrize("seed", range(5))
def test_the_curve_equals_a_plain_loop(seed):
    rng = np.random.default_rng(seed)
    outcome, treated, scores = rng.normal(size=60), rng.random(60) < 0.5, rng.integers(0, 6, 60)
    expected = []
    for cut in sorted(set(scores), reverse=True):
        contacted, left_alone = outcome[(scores >= cut) & treated], outcome[(scores >= cut) & ~treated]
        if len(contacted) and len(left_alone):
            expected.append(len(contacted) * (contacted.mean() - left_alone.mean()))
    np.testing.assert_allclose(qini_curve(outcome, treated, scores).points["gain"], expected)


def test_a_wrong_model_does_not_bias_the_doubly_robust_mean():
    rng = np.random.default_rng(0)
    numbers = rng.integers(0, 3, 300)
    outcomes = rng.gamma(2, 2, 300)
    propensities = np.tile(np.bincount(numbers) / 300, (300, 1))
    scores = doubly_robust(outcomes, numbers, propensities, np.tile([50.0, -7, 3], (300, 1)))
    means = pd.Series(outcomes).groupby(numbers).mean()
    np.testing.assert_allclose(scores.mean(axis=0), means[1:] - means[0])


def test_the_list_leaves_out_those_whom_the_letter_harms(harmful):
    people, plan = harmful
    lines = plan.mailing()
    assert (lines["decision"] == "mail")[people["subscriber"] == "yes"].mean() < 0.02
    assert true_profit(plan, people) > 0.85 * (people["true_effect"] - 0.6).clip(lower=0).sum()
    np.testing.assert_allclose(lines["expected_profit"], lines["expected_effect"] - 0.6, atol=2e-6)
    low, high = plan.summary["net_profit_interval"]
    assert low < true_profit(plan, people) < high
    assert plan.summary["excluded"]["group"] == "the treatment" and "group" not in plan.model.kinds


def test_the_profit_can_be_recomputed_from_the_list_and_the_input(harmful):
    people, plan = harmful
    lines = plan.mailing()
    treated = people["group"] == "letter"
    correction = np.where(
        treated,
        (people["spent"] - lines["expected_gift"]) / treated.mean(),
        (lines["expected_without"] - people["spent"]) / (1 - treated.mean()),
    )
    gains = lines["expected_profit"] + correction
    assert plan.summary["net_profit"] == pytest.approx(gains[lines["decision"] == "mail"].sum(), abs=0.1)
    rivals = {rival["rule"]: rival["profit"] for rival in plan.summary["trial"]["rivals"]}
    expected = {
        "everyone": gains.sum(),
        "nobody": 0,
        "likeliest buyers": gains[lines["expected_gift"] > 0.6].sum(),
    }
    assert rivals == pytest.approx(expected, abs=0.1)


def test_the_outputs_hold_the_curve_and_no_missing_number(harmful, tmp_path):
    harmful[1].save(tmp_path)
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "The gain curve" in report and "The likeliest buyers" in report and "Nobody" in report
    assert "NaN" not in (tmp_path / "summary.json").read_text()


def test_a_saved_model_gives_the_same_list_and_reasons_that_add_up(tmp_path):
    people = simulate_trial(12_000, "harmful")
    plan = plan_campaign(people, **TRIAL | {"trees": True})
    assert plan.campaign.model_.trees_ is not None
    plan.save(tmp_path)
    new = simulate_trial(500, random_state=1).drop(columns=["group", "spent"])
    model = load_model(tmp_path / "model.skops")
    lines = model.mailing(new, reasons=2)
    pd.testing.assert_frame_equal(lines, plan.mailing(new, reasons=2))
    pd.testing.assert_frame_equal(
        lines.drop(columns=["rank"])[:7], model.mailing(new[:7], reasons=2).drop(columns="rank")
    )
    np.testing.assert_allclose(model.explain(new).sum(axis=1), lines["expected_effect"], atol=1e-5)
    assert lines["reason_1"].str.startswith("subscriber").mean() > 0.5


@pytest.mark.parametrize("seed", range(3))
def test_buyers_who_buy_anyway_are_no_profit(seed):
    plan = plan_campaign(simulate_trial(8_000, "none", seed), **TRIAL | {"cost": 1.5})
    assert plan.summary["letters"] < 400
    assert str(plan).startswith("This trial cannot tell people apart")
    assert "cannot tell people apart" in plan.report()


def test_a_common_effect_keeps_its_shape():
    constant, proportional = (simulate_trial(60_000, effect, 1) for effect in ("constant", "proportional"))
    assert np.abs(effects(constant) - 1).mean() < 0.25
    assert np.abs(effects(proportional) - proportional["true_effect"]).mean() < 0.25


def test_no_fold_learns_from_its_own_outcomes():
    people = simulate_trial(3_000)
    campaign = Campaign(treatment="group", exclude="true_effect", trees=False)
    features = people.drop(columns="spent")
    first = out_of_fold(campaign, features, people["spent"], folds=2)
    row = people["spent"].gt(0).idxmax()
    second = out_of_fold(campaign, features, people["spent"].mask(people.index == row, 90), folds=2)
    assert first.loc[row].equals(second.loc[row]) and not first.equals(second)


def test_the_unit_of_the_amounts_does_not_matter():
    people = simulate_trial(4_000)
    np.testing.assert_allclose(
        effects(people.assign(spent=100 * people["spent"])), 100 * effects(people), atol=0.5
    )


def test_an_outcome_that_everyone_has_and_that_can_be_negative():
    rng = np.random.default_rng(0)
    people = simulate_trial(4_000, "none")
    people["true_effect"] = np.where(people["age"] > 50, 3.0, -1)
    people["spent"] = 4 + people["orders"] + rng.normal(0, 5, 4_000)
    people["spent"] += people["true_effect"] * (people["group"] == "letter")
    plan = plan_campaign(people, **TRIAL)
    assert true_profit(plan, people) > 0.8 * (people["true_effect"] - 0.6).clip(lower=0).sum()


def test_each_person_gets_the_best_of_several_treatments_or_none(tmp_path):
    rng = np.random.default_rng(0)
    kind = rng.choice(["reader", "talker", "neither"], 9_000)
    group = rng.choice(["none", "Letter", "Call"], 9_000)
    best = pd.Series(kind).map({"reader": "Letter", "talker": "Call"})
    bought = rng.random(9_000) < 0.1 + 0.2 * (best == group)
    people = pd.DataFrame(
        {"kind": kind, "age": rng.integers(18, 80, 9_000), "group": group, "bought": bought}
    )
    options = {"response": "bought", "value": 50, "treatment": "group", "folds": 2}
    plan = plan_campaign(saved(people, tmp_path / "past.csv"), cost="letter=3,call=5", **options)
    lines = plan.mailing(people, reasons=1)
    assert lines["treatment"].where(lines["decision"] == "mail").fillna("").eq(best.fillna("")).mean() > 0.97
    assert lines["cost"].equals(lines["treatment"].map({"Letter": 3.0, "Call": 5.0}))
    np.testing.assert_allclose(
        plan.explain(people[:50]).sum(axis=1), lines["expected_effect"][:50], atol=1e-4
    )
    low, high = plan.summary["net_profit_interval"]
    assert low < 7 * np.sum(kind == "reader") + 5 * np.sum(kind == "talker") < high
    assert "Call" not in set(
        plan.mailing(people, cost={"Letter": 3, "Call": 20}, mail_only=True)["treatment"]
    )
    assert "Everyone, with Call" in plan.report()


def test_groups_that_were_not_random_are_adjusted():
    people = simulate_trial(20_000, "none")
    stays = np.random.default_rng(0).random(len(people)) < 1 / people["orders"] ** 0.7
    people = people[stays | (people["group"] == "letter")]
    means = people.groupby("group")["spent"].mean()
    assert means["letter"] - means["control"] > 0.8
    plan = plan_campaign(people, **TRIAL)
    low, high = plan.summary["trial"]["rivals"][0]["interval"]
    assert low < -0.6 * len(people) < high < (means["letter"] - means["control"] - 0.6) * len(people)
    assert plan.summary["trial"]["adjusted_for"] == ["orders"] and "groups are not alike" in plan.report()


def test_stacked_campaigns_with_unlike_control_shares_show_no_false_effect():
    rng = np.random.default_rng(0)
    months = []
    for month, rate, share in [("2025-03", 0.05, 0.3), ("2025-12", 0.25, 0.85), ("2026-03", 0.1, 0.5)]:
        group = np.where(rng.random(3_000) < share, "letter", "control")
        spent = 20.0 * (rng.random(3_000) < rate)
        months.append(
            pd.DataFrame({"month": month, "group": group, "age": rng.integers(18, 80, 3_000), "spent": spent})
        )
    people = pd.concat(months, ignore_index=True).assign(true_effect=0)
    plan = plan_campaign(people, as_of="month", **TRIAL)
    assert abs(plan.campaign.predict(people).mean()) < 0.4  # the plain difference of the means is 1.8
    assert plan.summary["earlier_rows"] == 6_000


@pytest.mark.parametrize(
    "column",
    [
        lambda people: people["group"].eq("letter").astype(int),
        lambda people: people["group"].eq("letter") & people["age"].lt(30),
        lambda people: np.where(people["group"].eq("letter"), 5, 0) + people["age"] % 5,
    ],
    ids=["a copy", "opened the letter", "a score that chose the groups"],
)
def test_a_column_that_gives_the_group_away_stops_the_run(column):
    people = simulate_trial(3_000).assign(extra=column)
    with pytest.raises(ValueError, match=r"cannot be compared.*'extra'.*exclude="):
        plan_campaign(people, **TRIAL)


@pytest.mark.parametrize(
    ("letter", "control", "given"),
    [
        (1, 0, None),
        (True, False, "0"),
        ("Letter ", "NO MAIL", "no mail"),
        ("A", None, ""),
        ("offer", "None", "none"),
    ],
)
def test_groups_are_read_however_they_are_spelt(letter, control, given, tmp_path):
    people = simulate_trial(1_500)
    expected = plan_campaign(people, **TRIAL).summary["net_profit"]
    people["group"] = [letter if group == "letter" else control for group in people["group"]]
    for table in (people, saved(people, tmp_path / "past.csv")):
        assert plan_campaign(table, control=given, **TRIAL).summary["net_profit"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"control": "holdout"}, "but not 'holdout'"),
        ({"group": "control"}, {}, "has 1 value"),
        ({"group": lambda rows: rows["group"].mask(rows.index < 5, "call")}, {}, "'call'.* has 5 rows"),
        ({"customer_id": lambda rows: rows.index // 2}, {}, "into a second group"),
        ({"postage": lambda rows: 0.6 * rows["group"].eq("letter")}, {"cost": "postage"}, "not known before"),
        ({}, {"treatment": None, "control": "control"}, "needs treatment="),
        ({}, {"save_rate": 0.3}, "leave save_rate= out"),
        ({}, {"strict": True}, "cannot be strict"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*different amounts")
def test_a_bad_trial_is_named(change, options, message):
    with pytest.raises(ValueError, match=message):
        plan_campaign(simulate_trial(600).assign(**change), **TRIAL | options)


def test_an_offer_that_keeps_customers_is_a_gain():
    rng = np.random.default_rng(0)
    unhappy = rng.random(6_000) < 0.4
    offered = rng.random(6_000) < 0.5
    churned = rng.random(6_000) < np.where(unhappy, 0.4 - 0.2 * offered, 0.05 + 0.05 * offered)
    people = pd.DataFrame(
        {"unhappy": unhappy, "fee": rng.gamma(9, 20, 6_000), "offered": offered, "Churn": churned}
    )
    options = {"value": "fee", "cost": 5, "treatment": "offered", "folds": 2, "trees": False}
    plan = plan_campaign(people, response="churn", **options)
    assert (plan.mailing()["decision"].eq("mail") == unhappy).mean() > 0.97
    assert (
        plan.summary["net_profit"]
        == plan_campaign(people, response="churn", positive="False", **options).summary["net_profit"]
    )
    assert "Each person whose Churn is False counts" in plan.report() and "Churn is False" in str(plan)
    closed = people.rename(columns={"Churn": "closed"}).query("unhappy")
    assert "name the other answer with positive=" in str(plan_campaign(closed, response="closed", **options))


def test_people_who_opted_out_are_no_controls():
    people = simulate_trial(8_000, "none").assign(opted_out=False)
    leavers = simulate_trial(3_000, "none", 1).assign(opted_out=True, group="control", spent=0)
    both = pd.concat([people, leavers.assign(customer_id=leavers["customer_id"] + 8_000)], ignore_index=True)
    plans = [plan_campaign(table, do_not_contact="opted_out", **TRIAL) for table in (people, both)]
    assert plans[0].summary["trial"] == plans[1].summary["trial"]
    assert plans[1].summary["barred"] == 3_000


def test_rows_that_a_join_repeated_in_one_group_change_no_effect():
    people = simulate_trial(4_000, "constant")
    repeated = pd.concat([people, *[people.query("group == 'letter'")] * 2], ignore_index=True)
    once, thrice = (
        plan_campaign(table, **TRIAL).summary["trial"]["groups"][1] for table in (people, repeated)
    )
    assert thrice["effect"] == pytest.approx(once["effect"], abs=0.15)
    assert np.ptp(thrice["effect_interval"]) == pytest.approx(np.ptp(once["effect_interval"]), rel=0.05)


def test_a_trial_on_a_list_does_not_speak_for_those_who_were_skipped(tmp_path):
    people = simulate_trial(10_000, "constant")
    people["group"] = people["group"].map({"letter": "mail", "control": "holdout"})
    people.loc[people["subscriber"] == "yes", ["group", "spent"]] = ["skip", np.nan]
    plan_campaign(people, **TRIAL | {"cost": 0.1}).save(tmp_path)
    new = simulate_trial(500, random_state=1)
    decisions = load_model(tmp_path / "model.skops").mailing(new)["decision"]
    assert (
        decisions.eq("outside the trial").equals(new["subscriber"].eq("yes")) and decisions.eq("mail").any()
    )


def test_a_control_group_without_any_response_gets_a_note():
    people = simulate_trial(1_000)
    people.loc[people["group"] == "control", "spent"] = 0
    with pytest.warns(UserWarning, match="nobody in the control group responded"):
        plan_campaign(people, **TRIAL)


def test_a_holdout_is_a_seeded_part_of_the_list(harmful):
    new = simulate_trial(4_000, random_state=1)
    whole = harmful[1].mailing(new)["decision"]
    first, again, other = (harmful[1].mailing(new, holdout=0.1, seed=seed) for seed in (0, 0, 1))
    assert first.equals(again) and not first.equals(other)
    assert first["decision"].replace("holdout", "mail").equals(whole)
    assert (
        first["decision"].eq("holdout").sum()
        == first.attrs["holdout"]["people"]
        == round(0.1 * whole.eq("mail").sum())
    )
    spread = new["spent"][whole.eq("mail") & new["group"].eq("letter")].std()
    expected = 2.8 * spread / np.sqrt(0.09 * whole.eq("mail").sum())
    assert first.attrs["holdout"]["detectable_amount"] == pytest.approx(expected, rel=0.15)
    for options, message in [
        ({"holdout": 10}, "such as 0.1"),
        ({"holdout": 0.1, "mail_only": True}, "who was held out"),
    ]:
        with pytest.raises(ValueError, match=message):
            harmful[1].mailing(new, **options)


def test_a_list_with_its_outcomes_is_the_next_trial(kdd98, tmp_path):
    people = simulate_trial(6_000, "none")
    plan_campaign(
        people,
        amount="spent",
        cost=3,
        exclude=["group", "true_effect"],
        selector="none",
        folds=2,
        trees=False,
    ).save(tmp_path)
    file = saved(simulate_trial(6_000, "none", 1), tmp_path / "next.csv")
    code, out, _ = kdd98(
        "score",
        tmp_path / "model.skops",
        file,
        "--holdout",
        0.2,
        "--reasons",
        1,
        "--out",
        tmp_path / "list.csv",
    )
    assert code == 0 and "That can detect" in out
    lines = pd.read_csv(tmp_path / "list.csv")
    rng = np.random.default_rng(0)
    lines["spent"] = 40.0 * (rng.random(6_000) < lines["probability"] + 0.2 * lines["decision"].eq("mail"))
    lines["spent"] = lines["spent"].mask(lines["decision"] == "skip")
    groups = ["--treatment", "decision", "--control", "holdout"]
    command = ["run", saved(lines, tmp_path / "done.csv"), "--amount", "spent", "--cost", 3, *groups]
    assert "--treatment decision" in kdd98(*command[:-4], "--out", tmp_path / "again")[2]
    assert kdd98(*command, "--folds", 2, "--no-trees", "--out", tmp_path / "again")[0] == 0
    summary = read_summary(tmp_path / "again")
    assert (
        summary["outside_trial"] == lines["decision"].eq("skip").sum() > 0
        and summary["unknown_outcomes"] == 0
    )
    everyone = summary["trial"]["rivals"][0]
    assert everyone["interval"][0] < 5 * everyone["letters"] < everyone["interval"][1]
    assert summary["trial"]["adjusted_for"] == []


def test_on_hillstroms_trial_the_likeliest_buyers_add_no_profit(shared):
    people = pd.read_csv(shared / "data/trials/hillstrom.csv.gz").query("segment != 'Mens E-Mail'")
    options = {"amount": "spend", "cost": 0.75, "treatment": "segment", "control": "No E-Mail", "folds": 2}
    summary = plan_campaign(people, trees=False, **options).summary
    assert {"visit", "conversion", "segment"} <= set(summary["excluded"])
    everyone, _, buyers = summary["trial"]["rivals"]
    means = people.groupby("segment")["spend"].mean()
    assert everyone["profit"] == pytest.approx(len(people) * (means.diff().iloc[1] - 0.75), rel=0.05)
    assert buyers["profit"] < 0
