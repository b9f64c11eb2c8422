"""`forecast`, `run --ledger` and `score` with a ledger, as a user calls them."""

import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from kdd98 import forecast_ledger, ledger_features, load_model, plan_campaign, select_columns
from kdd98.ledger.simulation import simulate_ledger

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
COLUMNS = {"id": "customer", "date": "date", "amount": "amount"}
FLAGS = ["--id", "customer", "--date", "date"]
QUICK = {"trees": False, "selector": "none", "folds": 2}


@pytest.fixture(scope="module")
def orders():
    lines = simulate_ledger(1_500, start="2024-07-01", days=549)
    return lines.assign(
        customer=lines["customer"].map("{:07}".format), category=np.array(["a", "b", "<i>"])[lines.index % 3]
    )


@pytest.fixture(scope="module")
def campaign(orders):
    """Everyone known in July was mailed then, and the ledger holds the answers."""
    people = np.unique(orders["customer"][orders["date"] < "2025-07-01"])
    answers = orders[orders["date"].dt.to_period("M") == "2025-07"].groupby("customer")["amount"].sum()
    return pd.DataFrame({"customer": people.astype(int), "spent": answers.reindex(people).fillna(0).array})


def planned(campaign, orders, **options):
    ledger = {"ledger": orders, "id": "customer", "date": "date", "ledger_amount": "amount"}
    return plan_campaign(
        campaign, **{"amount": "spent", "cost": 5, "as_of": "2025-07"} | ledger | QUICK | options
    )


@pytest.fixture(scope="module")
def plan(campaign, orders):
    return planned(campaign, orders)


def test_forecast_writes_its_files_and_score_repeats_it(kdd98, orders, tmp_path):
    path, out = tmp_path / "<b>.csv", tmp_path / "out"
    orders.to_csv(path, sep=";", decimal=",", date_format="%d/%m/%Y", index=False)
    code, text, _ = kdd98("forecast", path, *FLAGS, "--amount", "amount", "--horizon", "6m", "--out", out)
    assert code == 0 and "not what a letter adds" in text
    written = pd.read_csv(out / "forecast.csv", dtype={"customer": str})
    assert_frame_equal(written, forecast_ledger(orders, **COLUMNS, horizon="6m").frame)
    summary = json.loads((out / "summary.json").read_text())
    report = (out / "report.html").read_text()
    assert "<b>.csv" not in report and "not what a letter adds" in report
    assert all(f"{each['actual']:,.0f}" in report for each in summary["earlier_forecasts"])

    assert kdd98("score", out / "model.skops", path, "--out", tmp_path / "list.csv")[0] == 0
    scored = pd.read_csv(tmp_path / "list.csv", dtype={"customer": str})
    assert_frame_equal(scored.drop(columns="rank"), written, atol=1e-6)
    code, _, error = kdd98("score", out / "model.skops", path, "--cost", 1, "--out", tmp_path / "list.csv")
    assert code == 1 and "--cost does not apply" in error

    selection = select_columns(out / "table.csv", target="next_active", method="cfs")
    assert selection.columns and not {"next_amount", "customer"} & set(selection.columns)


def test_a_forecasts_model_scores_contacts_of_every_kind(orders, tmp_path):
    rng = np.random.default_rng(0)
    contacts = pd.DataFrame({"customer": [*orders["customer"].unique()[:1_200], "new"]})
    contacts = contacts.assign(
        member=rng.random(1_201) < 0.5,
        region=rng.choice(["01", "02", None], 1_201),
        children=rng.integers(0, 4, 1_201),
        born=pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(0, 15_000, 1_201), "D"),
    )
    letters = orders[["customer", "date"]][::5]
    result = forecast_ledger(orders, **COLUMNS, horizon="6m", contacts=contacts, mailings=letters)
    assert result.summary["contacts"]["columns"] == ["member", "region", "children", "born"]
    result.save(tmp_path)
    contacts.to_csv(tmp_path / "contacts.csv", index=False)
    model = load_model(tmp_path / "model.skops")
    scored = model.mailing(tmp_path / "contacts.csv", ledger=orders, mailings=letters).set_index("customer")
    expected = result.frame.set_index("customer").loc[scored.index]
    assert_frame_equal(scored.drop(columns="rank"), expected, atol=1e-6)
    with pytest.raises(ValueError, match="mailings="):
        model.mailing(contacts, ledger=orders)
    with pytest.raises(ValueError, match="ledger="):
        model.mailing(orders)
    result.model.model.season = 0.5
    with pytest.raises(ValueError, match="learned the season"):
        result.model.mailing(contacts, ledger=orders, mailings=letters, as_of="2025-10-01")


def test_a_failed_forecast_leaves_nothing(kdd98, orders, tmp_path):
    orders.to_csv(tmp_path / "table.csv", index=False)
    options = [tmp_path / "table.csv", *FLAGS, "--amount", "amount", "--horizon"]
    code, _, error = kdd98("forecast", *options, "2y", "--out", tmp_path / "out")
    assert code == 1 and "at least 815 days" in error and "--horizon 27" in error
    assert "would be overwritten" in kdd98("forecast", *options, "6m", "--out", tmp_path)[2]
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


def test_the_answers_in_the_ledger_change_no_plan(plan, campaign, orders):
    blind = planned(campaign, orders[orders["date"] < "2025-07-01"])
    assert_frame_equal(plan.mailing(), blind.mailing(), check_exact=True)
    assert plan.summary["gain_interval"][0] > 0 and set(plan.summary["excluded"]) == {"customer"}
    assert "before 2025-07-01" in plan.report() and "leading zeros" in str(plan.summary["notes"])


def test_a_ledger_that_is_dated_by_month_gives_away_no_answer(plan, campaign, orders):
    monthly = orders.assign(date=orders["date"].dt.strftime("%Y-%m"))
    blind = plan.mailing(campaign, ledger=monthly[monthly["date"] < "2025-07"])
    assert_frame_equal(plan.mailing(campaign, ledger=monthly, as_of="2025-07-15"), blind)


def test_a_plan_scores_the_features_of_ledger_features(plan, campaign, orders):
    features = ledger_features(orders, **COLUMNS, as_of="2025-10-15").add_prefix("ledger_")
    people = features.index.to_frame(index=False)
    mailing = plan.mailing(people, ledger=orders, as_of="2025-10-15")
    np.testing.assert_allclose(mailing["expected_gift"], plan.campaign.predict(features), atol=1e-6)
    reasons = plan.explain(people[:5], ledger=orders, as_of="2025-10-15")
    np.testing.assert_allclose(reasons.sum(axis=1), mailing["expected_gift"][:5], atol=1e-5)
    with pytest.raises(ValueError, match="100 times larger"):
        plan.mailing(people, ledger=orders.assign(amount=100 * orders["amount"]))
    with pytest.raises(ValueError, match="as_of='2026-01-01'"):
        plan.mailing(people, ledger=orders, as_of="2026-06")


def test_run_and_score_with_a_day_for_each_row_a_trial_and_a_value_column(kdd98, campaign, orders, tmp_path):
    rows = np.arange(len(campaign))
    past = campaign.assign(
        sent=np.where(rows % 2, "01.07.2025", "20.06.2025"),
        group=np.where(rows % 3, "letter", "none"),
        bought=campaign["spent"] > 0,
        worth=50 + rows % 7,
    ).drop(columns="spent")
    past.to_csv(tmp_path / "past.csv", index=False)
    past[["customer", "worth"]].to_csv(tmp_path / "next.csv", index=False)
    orders.rename(columns={"customer": "buyer"}).to_parquet(tmp_path / "orders.parquet")
    ledger = ["--ledger", tmp_path / "orders.parquet"]
    code, text, error = kdd98(
        *[
            "run",
            tmp_path / "past.csv",
            "--response",
            "bought",
            "--value",
            "worth",
            "--cost",
            0,
            *ledger,
            *FLAGS,
        ],
        *["--ledger-id", "buyer", "--ledger-amount", "amount", "--as-of", "sent", "--no-trees", "--folds", 2],
        *["--treatment", "group", "--control", "none", "--selector", "none"],
        *["--score", tmp_path / "next.csv", "--out", tmp_path / "out"],
    )
    assert code == 0, error
    assert "each row's day in the column sent" in text and "before 2026-01-01" in text
    scoring = ["score", tmp_path / "out/model.skops", tmp_path / "next.csv", "--out"]
    assert kdd98(*scoring, tmp_path / "list.csv", *ledger)[0] == 0
    assert (tmp_path / "list.csv").read_text() == (tmp_path / "out/mailing.csv").read_text()
    assert "--ledger" in kdd98(*scoring, tmp_path / "list.csv")[2]
    assert "would be overwritten" in kdd98(*scoring, tmp_path / "orders.parquet", *ledger)[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"as_of": None, "date": None}, "also give date= .* and as_of="),
        ({"ledger": None}, "date= goes with ledger="),
        ({"as_of": "2024-07-01"}, "no line before"),
        ({"score": pd.DataFrame({"customer": [1]}), "targets": pd.DataFrame({"a": [1]})}, "score_as_of="),
    ],
)
def test_a_plan_with_a_ledger_says_what_it_lacks(campaign, orders, options, message):
    with pytest.raises(ValueError, match=message):
        planned(campaign, orders, **options)


def test_a_ledger_given_to_run_points_to_forecast(kdd98, orders, tmp_path):
    orders.to_csv(tmp_path / "orders.csv", index=False)
    error = kdd98(
        "run", tmp_path / "orders.csv", "--amount", "amount", "--cost", 1, "--out", tmp_path / "out"
    )[2]
    assert "`kdd98 forecast`" in error


def test_standing_orders_are_a_habit_and_no_leak():
    months = pd.date_range("2024-01-05", "2025-09-05", freq=pd.DateOffset(months=1))
    rng = np.random.default_rng(0)
    regular = pd.DataFrame({"customer": np.repeat(range(150), len(months)), "date": np.tile(months, 150)})
    days = pd.to_timedelta(rng.integers(0, 612, 850), "D")
    once = pd.DataFrame({"customer": range(150, 1_000), "date": pd.Timestamp("2024-01-01") + days})
    lines = pd.concat([regular, once]).assign(amount=lambda table: 5 + table["customer"] % 20)
    past = pd.DataFrame({"customer": range(1_000)})
    past["spent"] = (past["customer"] < 150) * (5 + past["customer"] % 20)
    summary = planned(past, lines, cost=1).summary
    assert summary["evidence"] == {} and summary["letters"] == 150
    table = forecast_ledger(lines, **COLUMNS, horizon="3m").table
    assert not any(
        "restates" in note
        for note in select_columns(table, "next_active", "cfs", exclude="next_amount").notes
    )


@pytest.mark.parametrize("day", ["2025-08-01", "2025-12-15"])
def test_a_day_after_the_answers_is_refused(campaign, orders, day):
    is_answer = orders["date"].dt.to_period("M") == "2025-07"
    orders = orders[
        (orders["date"] < "2025-07-01") | is_answer | (orders["customer"] == orders["customer"].max())
    ]
    regular = pd.DataFrame(
        {"customer": "0000001", "date": pd.date_range("2025-08-01", "2025-12-31").repeat(9)}
    )
    orders = pd.concat([orders, regular.assign(amount=1.0)])
    with pytest.raises(ValueError, match="probably lies after the first answers"):
        planned(campaign, orders, as_of=day)


def test_two_exports_that_overlap_get_a_note(orders):
    again = orders[orders["date"].between("2025-03-01", "2025-03-31 23:59")]
    with pytest.warns(UserWarning, match="from 2025-03-01 to 2025-03-31, everyone has an even number"):
        ledger_features(pd.concat([orders, again]), **COLUMNS)
    notes = forecast_ledger(orders, **COLUMNS, horizon="1m").summary["notes"]
    assert not any("even number" in note for note in notes)


def test_cutoffs_without_people_or_long_after_the_ledger_are_pointed_out(orders):
    with pytest.raises(ValueError, match="need their people"):
        ledger_features(orders, **COLUMNS, as_of=["2025-01-01", "2025-02-01"])
    with pytest.warns(UserWarning, match="histories lack the days after"):
        ledger_features(orders, **COLUMNS, as_of="2027-01-01")
