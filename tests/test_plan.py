"""A plan: the same in Python and on the command line, with figures that can be recomputed."""

import html
import itertools
import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.stats import bootstrap
from shops import CASES, OPTIONS, QUICK, past, read_list, read_summary, saved, shop, upcoming

from kdd98 import plan_campaign, simulate_cup
from kdd98.core.settings import Settings
from kdd98.studies.plan import OUTPUTS
from kdd98.studies.run import Request, run_campaign

JANUARY = {"as_of": "2026-01"}


@pytest.fixture(scope="module")
def plan():
    return plan_campaign(past(), **QUICK, **JANUARY)


def text_of(page):
    """The words of a report, with a bar between the cells of a table."""
    page = re.sub(r"(?s)<style>.*?</style>|<img[^>]*>", "", page)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", re.sub(r"</t[dh]>", " | ", page))).split())


def test_the_library_and_the_command_line_give_the_same_plan(kdd98, tmp_path):
    table = past().assign(name="Ann", stop=["", "", "yes", ""] * 500)
    file = saved(table, tmp_path / "past.csv")
    roles = {"do_not_contact": "stop", "carry": "name", "budget": 300, "currency": "€", **JANUARY}
    options = [word for key, value in roles.items() for word in ("--" + key.replace("_", "-"), value)]
    printed = kdd98("run", file, "--amount", "spent", "--cost", 1, *options, "--out", tmp_path / "command")[1]
    plan = plan_campaign(file, amount="spent", cost=1.0, **roles)
    plan.save(tmp_path / "library")
    assert printed.startswith(str(plan)) and plan.summary == read_summary(tmp_path / "command")
    for name in ("mailing.csv", "summary.json", "report.html"):
        assert (tmp_path / "library" / name).read_bytes() == (tmp_path / "command" / name).read_bytes()
    assert (
        plan_campaign(table, amount="spent", cost=1.0, **roles).summary | {"data": "past.csv"} == plan.summary
    )

    new = upcoming(month="2026-04").assign(name="Bo", stop="no")
    score = [tmp_path / "command/model.skops", saved(new, tmp_path / "new.csv"), "--as-of", "2026-04"]
    kdd98("score", *score, "--budget", 200, "--out", tmp_path / "list.csv")
    lines = plan.mailing(new, as_of="2026-04", budget=200)
    pd.testing.assert_frame_equal(lines, read_list(tmp_path / "list.csv"), check_dtype=False)


def test_a_request_makes_the_same_plan(tmp_path):
    plan = plan_campaign(past(), as_of="2026-01", **QUICK | {"trees": True})
    settings = Settings(cost=1.0, folds=2, selector="none", as_of="2026-01")
    summary = run_campaign(
        Request(tmp_path, saved(past(), tmp_path / "past.csv"), amount="spent", settings=settings)
    )
    assert summary == plan.summary | {"data": "past.csv"} and all(
        (tmp_path / name).exists() for name in OUTPUTS
    )


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_other_frames_are_matched_by_name(plan, convert):
    assert plan_campaign(convert(past()), **QUICK, **JANUARY).summary == plan.summary
    assert plan.mailing(convert(upcoming().iloc[:, ::-1]), **JANUARY).equals(
        plan.mailing(upcoming(), **JANUARY)
    )


def test_a_list_keeps_a_frames_index_and_identifiers_and_changes_nothing(plan):
    new = upcoming(100).assign(customer_id=range(100)).set_axis(range(700, 800))
    before = new.copy()
    lines = plan.mailing(new, carry=["region", "orders"], **JANUARY)
    assert lines[["customer_id", "region", "orders"]].equals(new[["customer_id", "region", "orders"]])
    assert new.equals(before) and lines["expected_gift"].equals(plan.mailing(new, **JANUARY)["expected_gift"])


def test_only_the_people_to_mail_best_first(plan, kdd98, tmp_path):
    whole = plan.mailing().query("decision == 'mail'").sort_values("rank")
    assert plan.mailing(mail_only=True).equals(whole)
    kdd98("run", saved(past(), tmp_path / "past.csv"), *OPTIONS, "--mail-only", "--out", tmp_path)
    assert read_list(tmp_path / "mailing.csv")["customer_id"].tolist() == whole["customer_id"].tolist()
    score = ["score", tmp_path / "model.skops", tmp_path / "past.csv", "--mail-only", "--budget"]
    kdd98(*score, 40, "--out", tmp_path / "best.xlsx")
    assert pd.read_excel(tmp_path / "best.xlsx")["rank"].tolist() == list(range(1, 41))
    assert kdd98(*score, 0, "--out", tmp_path / "none.csv")[0] == 0 and read_list(tmp_path / "none.csv").empty


def test_what_if_is_the_plan_at_that_cost_and_budget(plan):
    rows = plan.what_if(cost=[0.5, 2], budget=[100, None])
    assert len(rows) == 4
    for row in rows.itertuples():
        budget = None if row.budget is pd.NA else int(row.budget)
        other = plan_campaign(past(), **QUICK | {"cost": row.cost}, budget=budget, **JANUARY).summary
        assert (row.letters, row.profit) == (other["letters"], other["net_profit"])
        assert [row.profit_low, row.profit_high] == other["net_profit_interval"]


def test_a_notebook_shows_the_report(plan):
    shown = plan._repr_html_()
    assert shown in plan.report() and "<html" not in shown and "Send " in shown
    simulated = plan_campaign(simulate_cup(600)[["RFA_2", "LASTGIFT", "TARGET_D"]], folds=2)
    assert "The data is simulated" in simulated._repr_html_() and simulated.summary["cost"] == 0.68


def euros(amount):
    return f"{'−' if round(amount) < 0 else ''}€{abs(amount):,.0f}"


FEATURES = ["budget", "weight", "base_rate", "bars", "repeats", "score"]
COMBINATIONS = [
    {feature for feature, used in zip(FEATURES, choice, strict=True) if used}
    for choice in itertools.product([False, True], repeat=6)
    if not (choice[1] and choice[2]) and sum(choice) % 2 == (choice[0] and choice[3])
]


@pytest.mark.parametrize("used", COMBINATIONS, ids=lambda used: "+".join(sorted(used)) or "plain")
def test_every_figure_follows_from_the_list_and_the_input(tmp_path, used):
    rng = np.random.default_rng(len(used))
    table, new = past(1_200, len(used)), upcoming(700)
    options = QUICK | JANUARY | {"currency": "€", "cost": 0.8}
    if "repeats" in used:
        table = pd.concat([table, past(400, 9), table[:100]], ignore_index=True)
        new = pd.concat([new, upcoming(200, 8)], ignore_index=True)
    if "bars" in used:
        table["stop"], new["stop"] = (
            np.where(rng.random(len(each)) < 0.1, "yes", "no") for each in (table, new)
        )
        options["do_not_contact"] = "stop"
    if "weight" in used:
        table["stands_for"] = rng.integers(1, 4, len(table))
        options["weight"] = "stands_for"
    options |= {"base_rate": 0.05} if "base_rate" in used else {}
    options |= {"budget": 150} if "budget" in used else {}
    second = {"score": saved(new, tmp_path / "new.csv")} if "score" in used else {}
    plan_campaign(saved(table, tmp_path / "past.csv"), **options, **second).save(tmp_path)
    summary, lines = read_summary(tmp_path), read_list(tmp_path / "mailing.csv")
    report = text_of((tmp_path / "report.html").read_text(encoding="utf-8"))

    listed = new if second else table
    barred = set(listed["customer_id"][listed["stop"] == "yes"]) if "bars" in used else set()
    is_open, mailed = lines["rank"].notna(), lines["decision"] == "mail"
    assert set(lines["customer_id"][is_open]) == set(listed["customer_id"]) - barred
    assert lines["customer_id"][is_open].is_unique
    counts = summary["scored"] if second else summary
    expected_counts = [
        len(listed),
        is_open.sum(),
        len(barred),
        (lines["decision"] == "duplicate").sum(),
        mailed.sum(),
    ]
    assert [counts[key] for key in ("rows", "people", "barred", "duplicates", "mailed")] == expected_counts
    assert f"{is_open.sum():,} people can get a letter, and {len(barred)} are barred" in report

    weights = lines.get("weight", 1.0) * is_open
    brings = lines["expected_gift"] if second else table["spent"]
    for row in [summary["list"], *summary["what_if"]]:
        order = lines["rank"].dropna().sort_values().index
        within = weights[order].cumsum().reindex(lines.index) <= (
            np.inf if row["budget"] is None else row["budget"]
        )
        chosen = within & (lines["expected_gift"] > row["cost"])
        assert row != summary["list"] or chosen.equals(mailed)
        gains, letters = weights * (brings - row["cost"]), weights[chosen].sum()
        figures = {"letters": round(letters), "spend": letters * row["cost"], "profit": gains[chosen].sum()}
        figures |= {"revenue": (weights * brings)[chosen].sum(), "mail_all_profit": gains.sum()}
        figures |= {
            "mail_all_letters": round(weights.sum()),
            "random_profit": gains.sum() * letters / weights.sum(),
        }
        assert {key: row[key] for key in figures} == pytest.approx(figures, abs=0.011)
        assert row["profit_low"] <= row["profit"] <= row["profit_high"]
        ends = f"{euros(row['profit_low'])} to {euros(row['profit_high'])}"
        assert f"| {row['letters']:,} | {euros(row['profit'])} {ends} |" in report
    written = summary["list"]
    assert report.startswith(
        f"Whom to mail Whom to mail Send {written['letters']:,} letters, "
        f"at a cost of {euros(written['spend'])}, "
        f"to bring {euros(written['revenue'])}. "
        f"That is a net profit of {euros(written['profit'])}"
    )
    assert f"Everyone | {written['mail_all_letters']:,} | {euros(written['mail_all_profit'])} |" in report
    assert f"at random | {written['letters']:,} | {euros(written['random_profit'])} |" in report

    if second:  # the test's own list is that of a run without the second file
        assert summary["scored"]["forecast_profit"] == pytest.approx(written["profit"], abs=0.011)
        lines = plan_campaign(table, **options | {"budget": summary["test_budget"]}).mailing()
        mailed, weights = lines["decision"] == "mail", lines.get("weight", 1.0) * lines["rank"].notna()
    gains = weights * (table["spent"] - 0.8)
    at_random = gains.sum() * weights[mailed].sum() / weights.sum()
    figures = {"net_profit": gains[mailed].sum(), "mail_all_profit": gains.sum(), "random_profit": at_random}
    figures |= {
        "gain_over_mail_all": -gains[~mailed].sum(),
        "gain_over_random": gains[mailed].sum() - at_random,
    }
    figures |= {"forecast_profit": (weights * lines["expected_profit"])[mailed].sum()}
    figures |= {"letters": round(weights[mailed].sum())}
    assert {key: summary[key] for key in figures} == pytest.approx(figures, abs=0.011)
    for key in ("net_profit", "gain_over_mail_all", "gain_over_random", "forecast_profit"):
        assert euros(summary[key]) in report
    for key, contributions in {
        "net_profit_interval": gains * mailed,
        "gain_interval": -gains * ~mailed,
    }.items():
        drawn = bootstrap([contributions[weights > 0]], np.sum, n_resamples=2_000, rng=0).confidence_interval
        assert summary[key] == pytest.approx(drawn, abs=0.08 * np.ptp(drawn) + 0.01)
    if "base_rate" in used and not {"repeats", "bars"} & used:
        assert np.average(table["spent"] > 0, weights=weights) == pytest.approx(0.05)

    shares = lines.get("weight", 1.0) / table.groupby("customer_id")["spent"].transform("size")
    (orders,) = [d for d in summary["drivers"] if (d["column"], d["stage"]) == ("orders", "response")] or [
        None
    ]
    (recency,) = [d for d in summary["drivers"] if (d["column"], d["stage"]) == ("last_order", "response")]
    for driver, read in [(recency, pd.Timestamp), (orders, int)]:
        for band in driver["bands"] if driver else []:
            ends = [read(end) for end in band["label"].split(" to ")]
            rows = table[driver["column"]].between(ends[0], ends[-1])
            assert band["mean"] == pytest.approx(
                np.average(table["spent"][rows] > 0, weights=shares[rows]), abs=1e-6
            )
            assert f"{band['label']} | {rows.sum():,} | {100 * band['mean']:.1f} % |" in report


def test_a_file_sorted_by_its_outcome_gains_nothing_from_ties():
    table = pd.DataFrame({"same": 1, "spent": [20.0] * 200 + [0.0] * 1_800})
    summary = plan_campaign(table, budget=200, **QUICK).summary
    assert summary["letters"] == 200 and summary["net_profit"] < 450


def test_the_users_currency_and_words(tmp_path):
    table = past().rename(columns={"spent": "deposit"})
    table["deposit"] = table["deposit"].map("{:.2f} €".format)
    plan = plan_campaign(saved(table, tmp_path / "bank.csv"), **QUICK | {"amount": "deposit"})
    words = text_of(plan.report()) + str(plan)
    assert "at a cost of €" in words and "deposit" in words and not re.search(r"\$|donor|gift", words, re.I)
    assert not re.search(r"\$|€", str(plan_campaign(past(), **QUICK)))


@pytest.mark.parametrize("answers", [(0, 1), ("no", "yes"), (None, "x"), ("no", "ordered")])
def test_a_response_with_a_value(answers):
    table = past()
    bought = table.pop("spent") > 0
    options = QUICK | {"amount": None, "response": "bought", "value": 15}
    valued = plan_campaign(
        table.assign(bought=bought.map(dict(zip([False, True], answers, strict=True)))), **options
    )
    assert valued.mailing().equals(plan_campaign(table.assign(spent=15.0 * bought), **QUICK).mailing())


def test_unknown_outcomes_are_asked_about_left_out_and_counted(kdd98, tmp_path):
    command = ["run", CASES / "unknown_outcome.csv", "--amount", "amount", "--cost", "1", "--out", tmp_path]
    code, _, error = kdd98(*command)
    assert code == 1 and "--empty-amount unknown" in error
    assert "150 unknown outcomes" in kdd98(*command, "--empty-amount", "unknown")[1]
    known = pd.read_csv(CASES / "unknown_outcome.csv").dropna()
    alone = plan_campaign(known, amount="amount", cost=1)
    assert read_summary(tmp_path)["net_profit"] == alone.summary["net_profit"]
    assert (read_list(tmp_path / "mailing.csv")["decision"] == "unknown outcome").sum() == 150
    assert kdd98(*command, "--empty-amount", "zero")[0] == 0 and read_summary(tmp_path)["people"] == 600


@pytest.mark.parametrize(("factor", "words"), [(100, "100 times larger"), (0.001, "1,000 times smaller")])
def test_a_column_in_another_unit_stops_the_list(plan, factor, words):
    new = upcoming().assign(basket=lambda frame: factor * frame["basket"])
    with pytest.raises(ValueError, match=f"'basket' are about {words}.*trust='basket'"):
        plan.mailing(new, **JANUARY)
    with pytest.warns(UserWarning, match="'basket' has (higher|lower) values"):
        plan.mailing(new, trust="basket", **JANUARY)


def test_a_model_keeps_how_its_columns_were_spelt(kdd98, tmp_path):
    kdd98("run", CASES / "flags_past.csv", "--amount", "amount", "--cost", "1", "--out", tmp_path)
    for name in ("flags_past", "flags_next"):
        kdd98("score", tmp_path / "model.skops", CASES / f"{name}.csv", "--out", tmp_path / name)
    assert (tmp_path / "flags_past").read_bytes() == (tmp_path / "flags_next").read_bytes()
    campaign = plan_campaign(CASES / "flags_past.csv", amount="amount", cost=1).campaign
    first, second = (pd.read_csv(CASES / f"{name}.csv", dtype=str) for name in ("flags_past", "flags_next"))
    assert (campaign.predict(first) == campaign.predict(second)).all()


def test_an_excluded_column_is_not_read_and_a_sheet_can_be_named(kdd98, tmp_path):
    table = past().assign(age=[*map(str, np.arange(1_999) % 70), "refused"])
    with pd.ExcelWriter(tmp_path / "past.xlsx") as book:
        pd.DataFrame({"read me": ["The table is on the next sheet."]}).to_excel(book, sheet_name="Notes")
        table.to_excel(book, sheet_name="Mailing", index=False)
    command = ["run", tmp_path / "past.xlsx", *OPTIONS, "--sheet", "Mailing", "--out", tmp_path]
    code, _, error = kdd98(*command)
    assert code == 1 and "'refused'" in error and "kinds=" not in error
    assert kdd98(*command, "--exclude", "age")[0] == kdd98(*command, "--text", "age")[0] == 0
    assert json.dumps(read_summary(tmp_path), allow_nan=False)


@pytest.mark.parametrize("design", ["repeats", "stacked"])
def test_intervals_cover_the_truth(design):
    """On 40 simulated shops, a 95 % interval covers fewer than 34 times in one run of 300."""
    covered = []
    for seed in range(40):
        if design == "repeats":
            table, month = pd.concat([shop(1_200, seed)] * 2, ignore_index=True), "2026-01"
        else:
            months = ["2025-07", "2026-01"]
            parts = [shop(1_000, [seed, k], month).assign(mailed=month) for k, month in enumerate(months)]
            table, month = pd.concat(parts, ignore_index=True), "mailed"
        new = shop(1_000, [seed, 9], "2026-04")
        plan = plan_campaign(
            table.drop(columns="truth"), **QUICK, as_of=month, score=new, score_as_of="2026-04"
        )
        tested = plan.backtest.audience.decide(plan.policy)[1]
        low, high = plan.summary["net_profit_interval"]
        earned = (new["spent"] - 1)[plan.mailing()["decision"] == "mail"].sum()
        written = plan.summary["list"]
        covered.append(
            [
                low < (table["truth"] - 1)[tested].sum() < high,
                written["profit_low"] < earned < written["profit_high"],
            ]
        )
    assert (np.sum(covered, axis=0) >= 34).all()


def test_the_answer_that_counts_is_never_guessed():
    table = past()
    bought = table.pop("spent") > 0
    options = QUICK | {"amount": None, "response": "outcome", "value": 10}
    words = table.assign(outcome=np.where(bought, "lapsed", "renewed"))
    with pytest.raises(ValueError, match="Say which is a response with positive"):
        plan_campaign(words, **options)
    mostly_yes = plan_campaign(table.assign(outcome=np.where(bought, "no", "renewed")), **options)
    assert mostly_yes.summary["mail_all_profit"] == 10 * (~bought).sum() - len(table)


def test_shares_are_refused_as_weights():
    with pytest.raises(ValueError, match="'share' adds up to 1,"):
        plan_campaign(past().assign(share=1 / 2_000), weight="share", **QUICK)


def test_budgets_may_be_whole_floats():
    table = plan_campaign(past(), **QUICK).what_if(budget=np.linspace(100, 300, 3))
    assert table["letters"].tolist() == [100, 200, 300]
