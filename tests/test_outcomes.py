"""From any outcome to a profit: values, margins, costs, refunds and churn offers."""

import json

import numpy as np
import pandas as pd
import pytest
from shops import QUICK, past, read_summary, saved, upcoming

from kdd98 import Campaign, load_model, plan_campaign

FAST = {"selector": "none", "folds": 2, "trees": False}
pytestmark = pytest.mark.filterwarnings("ignore:.*counts as a refund")


def subscribers(n=2_000, seed=0):
    rng = np.random.default_rng(seed)
    calls = rng.poisson(2, n)
    return pd.DataFrame(
        {
            "customer_id": np.arange(n) + 10_000 * seed,
            "calls": calls,
            "fee": rng.gamma(4, 50, n).round(2),
            "offer_cost": rng.choice([4.0, 12.0], n),
            "churn": np.where(rng.random(n) < 0.05 + 0.08 * calls, "yes", "no"),
        }
    )


CHURN = {"response": "churn", "value": "fee", "cost": "offer_cost", "margin": 0.5, "save_rate": 0.3, **FAST}


@pytest.fixture(scope="module")
def offer():
    return plan_campaign(subscribers(), **CHURN)


def test_every_figure_of_a_churn_offer_follows_from_the_list_and_the_input(offer):
    people, lines = subscribers(), offer.mailing()
    expected = lines["probability"] * people["fee"] * 0.5 * 0.3 - people["offer_cost"]
    np.testing.assert_allclose(lines["expected_profit"], expected, atol=1e-3)
    mailed = lines["decision"] == "mail"
    assert mailed.equals(lines["expected_profit"] > 0) and 200 < mailed.sum() < 1_800
    assert lines.sort_values("rank")["expected_profit"].is_monotonic_decreasing
    at_stake = 0.5 * (people["fee"] * (people["churn"] == "yes"))[mailed].sum()
    spend = people["offer_cost"][mailed].sum()
    assert offer.summary["net_profit"] == pytest.approx(0.3 * at_stake - spend, abs=0.01)
    assert offer.summary["break_even_save_rate"] == pytest.approx(spend / at_stake, abs=1e-5)


def test_the_save_rate_is_called_an_assumption_everywhere(offer):
    for text in (str(offer), offer.report()):
        assert "That is an assumption" in text and "breaks even if the offer keeps" in text


def test_a_saved_model_keeps_its_policy_and_explains_in_money(offer, tmp_path):
    offer.save(tmp_path)
    new = subscribers(300, seed=1).drop(columns="churn")
    model = load_model(tmp_path / "model.skops")
    lines = model.mailing(new, reasons=1)
    expected = lines["probability"] * new["fee"] * 0.15 - new["offer_cost"]
    np.testing.assert_allclose(lines["expected_profit"], expected, atol=1e-3)
    np.testing.assert_allclose(model.explain(new).sum(axis=1), lines["expected_gift"], atol=1e-4)
    changed = model.mailing(new, value=100, cost=2, save_rate=1, margin=1)
    np.testing.assert_allclose(changed["expected_profit"], 100 * lines["probability"] - 2, atol=1e-3)
    with pytest.raises(ValueError, match="offer_cost"):
        model.mailing(new.drop(columns="offer_cost"))


def test_a_row_without_a_value_gets_no_letter_and_is_counted():
    people = subscribers()
    people.loc[:9, "fee"] = np.nan
    plan = plan_campaign(people, score=people, **CHURN)
    assert (plan.mailing()["decision"][:10] == "no value or cost").all()
    assert plan.summary["unpriced"] == plan.summary["scored"]["unpriced"] == 10
    assert "NaN" not in json.dumps({key: plan.summary[key] for key in plan.summary if key != "effects"})


@pytest.mark.parametrize("filler", [0, np.nan])
@pytest.mark.parametrize("exclude", [None, "fee"])
def test_a_value_that_only_responders_have_is_refused(filler, exclude):
    people = subscribers()
    people["fee"] = people["fee"].where(people["churn"] == "yes", filler)
    with pytest.raises(ValueError, match="'fee' was not known before the contact"):
        plan_campaign(people, exclude=exclude, **CHURN)


def test_a_margin_is_the_same_as_smaller_amounts():
    shop = past()
    with_margin = plan_campaign(shop, **QUICK, margin=0.25)
    smaller = plan_campaign(shop.assign(spent=shop["spent"] / 4), **QUICK)
    assert with_margin.summary["net_profit"] == pytest.approx(smaller.summary["net_profit"], abs=0.02)
    new = upcoming()
    mailed = with_margin.mailing(new, as_of="2026-01")["decision"] == "mail"
    assert mailed.tolist() == with_margin.campaign.decide(new, as_of="2026-01").tolist()


def test_without_a_control_group_the_outputs_say_what_the_profit_includes():
    plan = plan_campaign(past(), **QUICK)
    assert all("what they would bring without a letter" in text for text in (str(plan), plan.report()))


def test_people_who_return_their_goods_are_not_mailed():
    rng = np.random.default_rng(0)
    returner = rng.random(4_000) < 0.3
    luck = rng.random(4_000)
    spent = np.where(luck < 0.1, 30, np.where(returner & (luck > 0.85), -25, 0)) * rng.gamma(9, 1 / 9, 4_000)
    shop = pd.DataFrame({"returner": returner, "age": rng.integers(18, 80, 4_000), "spent": spent})
    plan = plan_campaign(shop, **QUICK)
    mailed = plan.mailing()["decision"] == "mail"
    assert mailed.tolist() == (~returner).tolist()
    assert plan.summary["mail_all_profit"] == pytest.approx(spent.sum() - 4_000, abs=0.01)
    np.testing.assert_allclose(plan.explain(shop).sum(axis=1), plan.campaign.predict(shop), atol=1e-8)


def test_a_single_refund_is_part_of_the_outcome_and_a_code_for_unknown_is_not():
    shop = past(600)
    features = shop.drop(columns="spent")
    one_refund = shop["spent"].mask(shop.index == 0, -12.5)
    assert Campaign(selector="none", trees=False).fit(features, one_refund).model_.refunds_ is not None
    with pytest.raises(ValueError, match="-999, in 20 rows"):
        plan_campaign(shop.assign(spent=shop["spent"].mask(shop.index < 20, -999)), **QUICK)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"margin": 30}, "such as 0.3 for 30 %"),
        ({"save_rate": 0}, "share above 0"),
        ({"value": "fees"}, "No column 'fees'"),
        ({"cost": "1,50"}, "plain number such as 1.50"),
        ({"cost": {"letter": 1}}, "the model knows none"),
        ({"response": None, "value": None, "amount": "fee"}, "needs a response"),
    ],
)
def test_a_bad_policy_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        plan_campaign(subscribers(300), **CHURN | change)


def test_a_model_from_compare_makes_a_list(kdd98, tmp_path):
    people = subscribers(600)
    file = saved(people, tmp_path / "people.csv")
    grid = ["--selector", "cfs", "--classifier", "logistic", "--folds", 2, "--repeats", 1, "--jobs", 1]
    assert kdd98("compare", file, "--target", "churn", *grid, "--out", tmp_path)[0] == 0
    command = ["score", tmp_path / "model.skops", file, "--out", tmp_path / "list.csv"]
    assert kdd98(*command)[0] == 0
    scores = pd.read_csv(tmp_path / "list.csv")["score"]
    code, out, _ = kdd98(*command, "--value", "FEE", "--cost", 10, "--save-rate", 0.3)
    lines = pd.read_csv(tmp_path / "list.csv")
    assert code == 0 and "breaks even" in out
    np.testing.assert_allclose(lines["expected_profit"], scores * people["fee"] * 0.3 - 10, atol=1e-5)
    _, out, error = kdd98(*command, "--value", "fee", "--cost", 10)
    assert "keeps 100 % of those" in out and "--save-rate" in error
    code, _, error = kdd98(*command, "--cost", 10)
    assert code == 1 and "--value" in error


def test_the_command_takes_columns_for_the_value_and_the_cost(kdd98, tmp_path, offer):
    people = subscribers()
    file = saved(people.assign(fee=people["fee"].map("€{:.2f}".format)), tmp_path / "people.csv")
    money = ["--value", "fee", "--cost", "offer_cost", "--margin", 0.5, "--save-rate", 0.3]
    fast = ["--selector", "none", "--folds", 2, "--no-trees"]
    assert kdd98("run", file, "--response", "churn", *money, *fast, "--out", tmp_path)[0] == 0
    summary = read_summary(tmp_path)
    assert summary["currency"] == "€" and summary["net_profit"] == offer.summary["net_profit"]
