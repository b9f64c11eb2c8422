"""The forecast: its likelihood, its blindness to later lines, its contacts, and its files."""

import json
from pathlib import Path

import lifetimes
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.optimize import approx_fprime

from kdd98 import forecast_ledger
from kdd98.ledger import store
from kdd98.ledger.simulation import simulate_ledger
from kdd98.modelling.lifetime import Lifetimes, log_likelihood
from kdd98.studies import hindsight

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
OPTIONS = {"id": "customer", "date": "date", "amount": "amount", "horizon": "6m", "as_of": "2025-07-01"}


def forecast(ledger, **options):
    return forecast_ledger(ledger, **OPTIONS | options)


@pytest.fixture(scope="module")
def shop():
    return simulate_ledger(900, start="2024-07-01", days=549)


@pytest.fixture(scope="module")
def plain(shop):
    return forecast(shop)


def test_the_lifetime_model_agrees_with_lifetimes():
    path = Path(lifetimes.__file__).parent / "datasets/cdnow_customers_summary.csv"
    history = pd.read_csv(path)[["frequency", "recency", "T"]].to_numpy().T
    peer = lifetimes.ModifiedBetaGeoFitter().fit(*history)
    ours = Lifetimes(peer.params_[["r", "alpha", "a", "b"]].to_numpy())
    values, slopes = log_likelihood(ours.parameters, *history)
    theirs = peer._negative_log_likelihood(np.log(ours.parameters), *history, np.ones(len(values)), 0)
    assert -values.mean() == pytest.approx(theirs, rel=1e-10)
    numeric = approx_fprime(ours.parameters, lambda p: log_likelihood(p, *history)[0], 1e-7)
    np.testing.assert_allclose(slopes.T, numeric, atol=1e-4)
    np.testing.assert_allclose(ours.alive(*history), peer.conditional_probability_alive(*history))
    np.testing.assert_allclose(ours.active_days(*history, 39), peer.predict(39, *history), rtol=1e-3)
    np.testing.assert_allclose(Lifetimes.fit(*history).parameters, ours.parameters, rtol=0.1)


def test_the_chance_of_an_active_day_is_what_the_story_gives():
    rng = np.random.default_rng(0)
    rate = rng.gamma(0.8, 1 / 50, 400_000)
    stays = rng.random(400_000) > rng.beta(1, 3, 400_000)
    next_day = np.where(stays, rng.exponential(1 / rate), np.inf)
    seen = np.mean(next_day[next_day > 100] < 160)
    chance = Lifetimes(np.array([0.8, 50, 1, 3])).chance(np.zeros(1), np.zeros(1), np.array([100.0]), 60)
    assert chance[0] == pytest.approx(seen, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_no_line_on_or_after_the_cutoff_changes_a_forecast(shop, seed):
    rng = np.random.default_rng(seed)
    cutoff = pd.Timestamp("2025-05-01") + pd.Timedelta(days=rng.integers(60))
    shop = shop.assign(category=rng.choice(["a", "b"], len(shop)))
    contacts = pd.DataFrame({"customer": range(10_001, 10_950), "age": rng.integers(20, 90, 949)})
    later = shop.sample(3_000, replace=True, random_state=seed).assign(
        customer=rng.integers(9_900, 11_000, 3_000),
        date=cutoff + pd.to_timedelta(rng.choice([0, 1, 10**6, 10**7, 10**9], 3_000), "s"),
        amount=rng.choice([-1e9, 0, 0.01, 1e6], 3_000),
        category="new",
    )
    blind = forecast(shop[shop["date"] < cutoff], as_of=cutoff, contacts=contacts)
    seeing = forecast(
        pd.concat([later, shop]).sample(frac=1, random_state=0), as_of=cutoff, contacts=contacts
    )
    assert_frame_equal(seeing.frame, blind.frame, check_exact=True)
    assert_frame_equal(seeing.table, blind.table, check_exact=True)
    for key in ("expected_total_interval", "earlier_forecasts"):
        assert seeing.summary[key] == blind.summary[key]


def test_the_summary_can_be_recomputed_from_the_ledger(shop, plain):
    frame = plain.frame.set_index("customer")
    later = shop[shop["date"] >= "2025-07-01"].groupby("customer")["amount"].sum()
    summary = plain.summary
    assert set(frame.index) == set(shop["customer"][shop["date"] < "2025-07-01"])
    assert summary["expected_total"] == pytest.approx(frame["expected_amount"].sum(), abs=0.01)
    assert summary["measured"]["actual"] == pytest.approx(later.reindex(frame.index).sum())
    assert summary["measured"]["actual_active"] == later.index.isin(frame.index).sum()
    assert summary["later_people"] == 900 - len(frame)
    assert summary["later_amount"] == pytest.approx(later.drop(frame.index, errors="ignore").sum())
    low, high = summary["expected_total_interval"]
    assert low < summary["measured"]["actual"] < high and summary["measured"]["skill"] > 0.35


def test_an_earlier_forecast_is_the_one_that_would_have_been_made(shop):
    earlier = forecast(shop, horizon="3m").summary["earlier_forecasts"][-1]
    assert earlier == forecast(shop, horizon="3m", as_of=earlier["start"]).summary["measured"]


def test_a_period_that_is_covered_in_part_is_neither_learned_from_nor_measured(shop):
    cut_short = shop[shop["date"] < "2025-10-20"]
    assert forecast(cut_short).summary["measured"] is None
    assert forecast(cut_short, as_of=None).summary["learned_from"][-1] == "2025-04-20"
    with pytest.raises(ValueError, match=r"end on 2025-10-19.* as_of='2025-10-20'"):
        forecast(cut_short, as_of="2025-12-01")
    holed = forecast(shop[shop["date"].dt.to_period("M") != "2025-05"], horizon="1m").summary
    assert "2025-05-01" not in holed["learned_from"] and "no line between" in str(holed["notes"])
    assert "holiday" in str(forecast(shop[shop["date"].dt.to_period("M") != "2025-02"]).summary["notes"])


def test_too_short_a_history_says_how_much_is_needed(shop):
    with pytest.raises(ValueError, match=r"at least 449 days .* has 36\d days.* horizon='18\dd'"):
        forecast(shop, horizon="1y")
    assert forecast(shop, horizon="182d").summary["people"] > 500


def test_absurd_amounts_and_a_mistyped_year_barely_move_the_forecast(shop, plain):
    history = shop[shop["date"] < "2025-07-01"].reset_index(drop=True)
    history.loc[[0, 1], "amount"] = [4e6, -9e9]
    history.loc[[2, 3], "date"] = pd.to_datetime(["2052-01-01", "1925-01-01"])
    summary = forecast(history, as_of=None).summary
    assert summary["as_of"] == "2025-07-01" and summary["lines"]["absurd_amounts"] == 2
    assert summary["expected_total"] == pytest.approx(plain.summary["expected_total"], rel=0.04)


def test_the_unit_of_the_amounts_does_not_matter(shop, plain):
    cents = forecast(shop.assign(amount=100 * shop["amount"])).frame
    np.testing.assert_allclose(cents["expected_amount"], 100 * plain.frame["expected_amount"], rtol=0.01)


def test_a_large_ledger_learns_from_a_sample_in_any_order_and_forecasts_for_all(shop, plain, monkeypatch):
    monkeypatch.setattr(hindsight, "_MOST_LEARNERS", 400)
    sampled = forecast(shop)
    monkeypatch.setattr(store, "_MOST_LINES_IN_MEMORY", 100)
    monkeypatch.setattr(store, "_N_PARTS", 3)
    assert_frame_equal(forecast(shop[::-1]).frame, sampled.frame)
    assert sampled.summary["learned_from_people"] == 400 < len(sampled.frame) == len(plain.frame)
    assert (
        sampled.summary["earlier_forecasts"][-1]["actual"] == plain.summary["earlier_forecasts"][-1]["actual"]
    )


def test_a_season_that_the_ledger_has_seen_is_forecast():
    ledger = simulate_ledger(1_500, start="2024-01-01", days=731, yearly=14)
    ledger = ledger[(ledger["date"].dt.month >= 11) | (ledger.index % 4 == 0)]
    summary = forecast(ledger, horizon="3m", as_of="2025-10-01").summary
    assert summary["season_seen"] and abs(summary["measured"]["error"]) < 0.2


def test_members_who_renew_yearly_are_due_and_not_gone():
    rng = np.random.default_rng(0)
    joined = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 1_096, 1_500), "D")
    years = rng.geometric(0.2, 1_500)
    paid = [
        pd.DataFrame({"customer": range(1_500), "date": joined + pd.DateOffset(years=k)})[years > k]
        for k in range(3)
    ]
    ledger = pd.concat(paid).assign(amount=30).query("date < '2026-01-01'")
    measured = forecast(ledger, horizon="3m", as_of="2025-10-01").summary["measured"]
    assert measured["skill"] > 0.7 and abs(measured["error"]) < 0.15


@pytest.mark.parametrize("n_people", [1, 3, 200])
def test_a_ledger_in_which_everyone_pays_every_month(n_people):
    months = pd.date_range("2024-01-01", "2025-06-01", freq="MS")
    ledger = pd.MultiIndex.from_product([range(n_people), months], names=["customer", "date"]).to_frame()
    result = forecast(ledger.assign(amount=10))
    np.testing.assert_allclose(result.frame["expected_amount"], 60, rtol=0.1)
    assert (result.frame["probability"] > 0.7).all()
    json.dumps(result.summary, allow_nan=False)


def test_contacts_are_joined_whatever_their_zeros_and_kept_without_a_line(shop):
    ledger = shop.assign(customer=shop["customer"].map("{:07}".format))
    contacts = pd.DataFrame({"Customer": [*range(10_001, 10_801), 7], "region": "north"})
    result = forecast(ledger[ledger["customer"] != "0010001"], contacts=contacts)
    frame = result.frame.set_index("customer")
    assert "leading zeros" in str(result.summary["notes"]) and frame.index.is_unique
    assert (
        0 < frame.loc["7", "probability"] == frame.loc["10001", "probability"] < frame["probability"].median()
    )
    assert result.summary["contacts"]["people"] == 801
    with pytest.raises(ValueError, match=r"None of the 801 identifiers .* ledger's 900"):
        forecast(ledger, contacts=contacts.assign(Customer=contacts["Customer"].map("C{}".format)))
    with pytest.raises(ValueError, match="mailings="):
        forecast(shop, contacts=shop[["customer", "date"]].assign(n=range(len(shop))))


def test_a_contact_column_is_used_unless_it_follows_the_ledger():
    rng = np.random.default_rng(0)
    ledger = simulate_ledger(2_500, start="2024-07-01", days=549)
    is_loyal = ledger["customer"] % 2 == 0
    age = ledger["date"] - ledger.groupby("customer")["date"].transform("min")
    ledger = ledger[is_loyal | (age < pd.Timedelta("100D"))]
    people = ledger[ledger["date"] < "2025-07-01"].groupby("customer")
    contacts = pd.DataFrame({"lifetime": people["amount"].sum(), "last": people["date"].max()})
    contacts = contacts.assign(
        status=np.where(contacts["last"] < "2025-01-01", "lapsed", "active"),
        plan=np.where(contacts.index % 2, "trial", "member"),
        name=[f"Person {k}" for k in contacts.index],
        born=pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(0, 15_000, len(contacts)), "D"),
        notes=[[1]] * len(contacts),
    )
    summary = forecast(ledger, horizon="3m", contacts=contacts, exclude="notes").summary
    assert summary["contacts"]["columns"] == ["plan", "born"]
    assert summary["measured"]["skill"] > forecast(ledger, horizon="3m").summary["measured"]["skill"] + 0.03


def test_cdnow_keeps_its_skill_and_its_total(shared):
    path = shared / "data/ledgers/cdnow_master.csv.gz"
    measured = forecast(path, id="customer_id", amount="dollar_value", as_of="1998-01-01").summary["measured"]
    assert measured["skill"] > 0.49  # the best peer in benchmarks/ledger_skill.py has 0.481
    assert abs(measured["error"]) < 0.07


def test_a_contact_column_that_follows_the_lines_after_the_cutoff_gets_a_note():
    ledger = simulate_ledger(2_500, start="2024-07-01", days=549)
    contacts = ledger[["customer"]].drop_duplicates()
    bought_lately = contacts["customer"] % 2 == 0
    ledger = pd.concat([ledger, contacts[bought_lately].assign(date=pd.Timestamp("2025-12-30"), amount=9.0)])
    contacts = contacts.assign(segment=np.where(bought_lately, "warm", "cold"), club=contacts["customer"] % 3)
    with pytest.warns(UserWarning, match="go closely with 'segment'[.]"):
        forecast(ledger, contacts=contacts)


def test_a_model_of_the_spring_is_refused_for_the_autumn_of_a_seasonal_ledger():
    ledger = simulate_ledger(1_500, start="2024-01-01", days=731, yearly=14)
    steady = forecast(ledger, horizon="3m", as_of="2025-04-01").model
    assert len(steady.mailing(ledger, as_of="2025-10-01"))
    ledger = ledger[(ledger["date"].dt.month >= 11) | (ledger.index % 4 == 0)]
    seasonal = forecast(ledger, horizon="3m", as_of="2025-04-01").model
    with pytest.raises(ValueError, match="learned the season"):
        seasonal.mailing(ledger, as_of="2025-10-01")
