"""Every prediction is for a stated month."""

import numpy as np
import pandas as pd
import pytest
from shops import OPTIONS, QUICK, past, read_list, read_summary, saved, shop, upcoming

from kdd98 import Campaign, compare_table, load_model, plan_campaign


@pytest.fixture(scope="module")
def plan():
    return plan_campaign(past(), as_of="2026-01", **QUICK)


@pytest.fixture(scope="module")
def right(plan):
    """The expected amounts of the upcoming customers, whatever month they are mailed in."""
    return plan.campaign.predict(upcoming())


def moved(frame, months):
    return frame.assign(last_order=frame["last_order"] + pd.DateOffset(months=months))


@pytest.mark.parametrize(("months", "month"), [(1, "2026-02"), (12, "2027-01")])
def test_a_later_file_needs_its_month(plan, right, kdd98, tmp_path, months, month):
    plan.save(tmp_path)
    command = ["score", tmp_path / "model.skops", saved(moved(upcoming(), months), tmp_path / "new.csv")]
    code, _, error = kdd98(*command, "--out", tmp_path / "list.csv")
    assert code == 1 and f"--as-of {month}" in error and not (tmp_path / "list.csv").exists()
    code, printed, notes = kdd98(*command, "--as-of", month, "--out", tmp_path / "list.csv")
    assert (code, notes) == (0, "") and month in printed
    np.testing.assert_allclose(read_list(tmp_path / "list.csv")["expected_gift"], right, rtol=0.06)


def test_the_training_month_is_never_used_in_silence(plan, kdd98, tmp_path):
    plan.save(tmp_path)
    new = saved(upcoming(), tmp_path / "new.csv")
    assert (
        "2026-01, as in training"
        in kdd98("score", tmp_path / "model.skops", new, "--out", tmp_path / "l.csv")[1]
    )
    with pytest.warns(UserWarning, match="2026-01, the month of training"):
        plan.mailing(new)
    with pytest.raises(ValueError, match="as_of='2027-01'"):
        plan.mailing(moved(upcoming(), 12), as_of="2026-04")
    with pytest.raises(ValueError, match="score_as_of='2027-01'"):
        plan_campaign(past(), score=moved(upcoming(), 12), **QUICK)


def test_one_mistyped_date_does_not_stop_scoring(plan):
    new = upcoming()
    new.loc[3, "last_order"] = pd.Timestamp("2052-01-01")
    assert len(plan.campaign.predict(new)) == len(new)


def with_expiry(frame, name):
    days = np.random.default_rng(9).integers(0, 1_400, len(frame))
    return frame.assign(**{name: pd.Timestamp("2026-01") + pd.to_timedelta(days, unit="D")})


@pytest.mark.parametrize("trap", ["card_expiry", "cc", "typo"])
def test_the_month_is_read_past_dates_that_lie_in_the_future(right, trap):
    table, new = past(), moved(upcoming(), 6)
    if trap == "typo":
        table.loc[7, "last_order"] = pd.Timestamp("2052-03-01")
    else:
        table, new = with_expiry(table, trap), with_expiry(new, trap)
    plan = plan_campaign(table, **QUICK)
    assert (plan.summary["as_of"], plan.summary["as_of_read_from"]) == ("2026-01", "last_order")
    assert "2026-01" in str(plan) and "2026-01" in plan.report()
    assert np.corrcoef(plan.mailing(new, as_of="2026-07")["expected_gift"], right)[0, 1] > 0.98


def test_a_month_that_was_read_wrongly_shows_when_scoring():
    table = with_expiry(past(), "cc").drop(columns="last_order")
    with pytest.raises(ValueError, match=r"took its month.*'cc'"):
        plan_campaign(table, **QUICK).mailing(table, as_of="2026-04")


def test_dates_as_whole_numbers(plan, tmp_path):
    def compact(frame):
        return frame.assign(last_order=frame["last_order"].dt.strftime("%Y%m%d").astype(int))

    expected = plan.campaign.predict(upcoming(), as_of="2026-05")
    for table in (compact(past()), saved(compact(past()), tmp_path / "past.csv")):
        lines = plan_campaign(table, as_of="2026-01", **QUICK).mailing(compact(upcoming()), as_of="2026-05")
        np.testing.assert_allclose(lines["expected_gift"], expected, atol=1e-6)


def test_every_way_to_give_the_month(right):
    table, new = past(), upcoming()
    campaign = Campaign(1.0, as_of="2026-01", selector="none", trees=False).fit(table, table["spent"])
    later = campaign.predict(new, as_of="2026-07")
    assert later.mean() < 0.7 * right.mean()
    assert (campaign.decide(new, as_of="2026-07") == (later > 1)).all()
    assert (campaign.predict(new, as_of=pd.Timestamp("2026-07-15")) == later).all()
    assert (campaign.predict(new.assign(sent="2026-07"), as_of="sent") == later).all()
    assert (campaign.predict(new) == right).all()  # the calls above changed nothing
    assert (campaign.set_params(as_of="2026-07").predict(new) == later).all()


def test_a_compare_model_heeds_the_month(kdd98, tmp_path):
    table = past().assign(spent=lambda frame: frame["spent"] > 0)
    result = compare_table(
        table, "spent", tmp_path, selectors=[], classifiers=["logistic"], folds=2, n_jobs=1
    )
    assert "2026-01" in str(result) and read_summary(tmp_path)["as_of"] == "2026-01"
    now = result.pipeline.predict_proba(upcoming())[:, 1]
    later = moved(upcoming(), 12)
    command = [
        "score",
        tmp_path / "model.skops",
        saved(later, tmp_path / "new.csv"),
        "--out",
        tmp_path / "l.csv",
    ]
    assert "--as-of 2027-01" in kdd98(*command)[2]
    assert kdd98(*command, "--as-of", "2027-01")[0] == 0
    np.testing.assert_allclose(read_list(tmp_path / "l.csv")["score"], now, rtol=0.02)
    np.testing.assert_allclose(
        result.pipeline.set_params(dates__as_of="2027-01").predict_proba(later)[:, 1], now, 0.02
    )


def test_the_report_speaks_of_the_users_dates(plan):
    (recency,) = [
        d for d in plan.summary["drivers"] if (d["column"], d["stage"]) == ("last_order", "response")
    ]
    assert recency["direction"] == "rises" and recency["bands"][-1]["label"].endswith("2025-12-31")
    assert "Later dates go with more response" in plan.report()


MONTHS = ["2025-01", "2025-07", "2026-01"]


def stacked(n=1_000, seed=0):
    parts = [shop(n, [seed, k], month).assign(mailed=month) for k, month in enumerate(MONTHS)]
    return pd.concat(parts, ignore_index=True).sample(frac=1, random_state=0).drop(columns="truth")


@pytest.mark.parametrize("form", ["%Y-%m", "%Y%m", "%Y-%m-15", "15.%m.%Y"])
def test_the_latest_campaign_is_tested_by_the_earlier_ones(kdd98, tmp_path, form):
    table = stacked()
    latest = (table["mailed"] == "2026-01").to_numpy()
    file = saved(
        table.assign(mailed=pd.to_datetime(table["mailed"]).dt.strftime(form)), tmp_path / "past.csv"
    )
    assert kdd98("run", file, *OPTIONS, "--as-of", "Mailed", "--out", tmp_path)[0] == 0
    lines, summary = read_list(tmp_path / "mailing.csv"), read_summary(tmp_path)
    assert (summary["as_of"], summary["people"], summary["earlier_rows"]) == ("2026-01", 1_000, 2_000)
    assert summary["excluded"]["customer_id"] == "identifier" and "mailed" in summary["excluded"]
    assert ((lines["decision"] == "earlier campaign") == ~latest).all()
    earlier = Campaign(as_of="mailed", selector="none", trees=False).fit(
        table[~latest], table["spent"][~latest]
    )
    np.testing.assert_allclose(lines["expected_gift"][latest], earlier.predict(table[latest]), atol=1e-6)


def test_a_model_of_stacked_campaigns_needs_a_month_or_its_column(tmp_path):
    plan = plan_campaign(stacked(), as_of="mailed", **QUICK)
    plan.save(tmp_path)
    model, new = load_model(tmp_path / "model.skops"), shop(2_000, 7, "2026-09")
    with pytest.raises(ValueError, match="lacks the column 'mailed'"):
        model.mailing(new)
    lines = model.mailing(new, as_of="2026-09")
    assert lines.equals(model.mailing(new.assign(mailed="2026-09")))
    assert lines["expected_gift"].sum() == pytest.approx(new["truth"].sum(), rel=0.15)
    assert "Later dates go with more response" in plan.report()


def test_compare_tests_the_latest_month(tmp_path):
    table = stacked().assign(spent=lambda frame: frame["spent"] > 0)
    flipped = table.assign(spent=table["spent"] ^ (table["mailed"] == "2026-01"))
    options = {"as_of": "mailed", "selectors": [], "classifiers": ["logistic"], "repeats": 1, "n_jobs": 1}
    aucs = [compare_table(each, "spent", tmp_path, **options).summary["auc"][0] for each in (table, flipped)]
    assert aucs[0] > 0.7 and sum(aucs) == pytest.approx(1, abs=0.03)


def test_a_few_stray_rows_are_not_the_latest_campaign():
    table = past().assign(sent=["2026-01"] * 1_990 + ["2062-01"] * 10)
    with pytest.raises(ValueError, match=r"Only 10 of 2,000 rows are from 2062-01.*as_of='2026-01'"):
        plan_campaign(table, as_of="sent", **QUICK)


@pytest.mark.parametrize(
    "sent", [pd.Timestamp("2026-01-01", tz="Europe/Berlin"), "01/2026", 202601, "Jan-26"]
)
def test_the_month_of_the_mailing_is_that_on_the_users_calendar(sent):
    assert plan_campaign(past().assign(sent=sent), as_of="sent", **QUICK).summary["as_of"] == "2026-01"


MONTH_SPELLINGS = {
    "202511": lambda dates: dates.dt.year * 100 + dates.dt.month,
    "11/2025": lambda dates: dates.dt.strftime("%m/%Y"),
    "Nov-25": lambda dates: dates.dt.strftime("%b-%y"),
    "period": lambda dates: dates.dt.to_period("M"),
    "seconds": lambda dates: (dates - pd.Timestamp(0)).dt.total_seconds().astype(int),
}


@pytest.mark.parametrize("spell", MONTH_SPELLINGS.values(), ids=list(MONTH_SPELLINGS))
def test_months_are_dates_however_they_are_spelt(spell):
    def predicted(write):
        old, new = (
            table.assign(last_order_date=write(table.pop("last_order").dt.to_period("M").dt.to_timestamp()))
            for table in (past(), upcoming(month="2027-01"))
        )
        return plan_campaign(old, as_of="2026-01", **QUICK).mailing(new, as_of="2027-01")["expected_gift"]

    np.testing.assert_allclose(predicted(spell), predicted(lambda dates: dates), atol=1e-5)
