"""Columns that are too good to be true stay out, honest ones stay in, and noise is called noise."""

import numpy as np
import pandas as pd
import pytest
from shops import CASES, QUICK, noise, past, read_summary, saved, upcoming

from kdd98 import Campaign, compare_table, out_of_fold, plan_campaign, read_table, select_columns
from kdd98.modelling.signal import NO_SIGNAL, tells_apart
from kdd98.modelling.splits import Splitter
from kdd98.studies.screening import screen


def leaks_of(X, y, amounts=False, **options):
    return set(screen(X, np.asarray(y), amounts=amounts, **options).evidence)


@pytest.mark.parametrize(("of_buyers", "of_others"), [(0.98, 0), (0.9, 0), (0.3, 0), (1, 0.14), (0.9, 0.003)])
def test_a_flag_set_afterwards_is_out_of_every_fold(of_buyers, of_others):
    table = past(4_000)
    flag = np.random.default_rng(1).random(4_000) < np.where(table["spent"] > 0, of_buyers, of_others)
    clean, leaky = (plan_campaign(frame, **QUICK) for frame in (table, table.assign(flag=flag)))
    assert leaky.mailing().equals(clean.mailing())
    evidence = f"It marks {flag[table['spent'] > 0].sum()} of {(table['spent'] > 0).sum()} rows"
    assert (
        evidence in leaky.summary["evidence"]["flag"]
        and evidence in str(leaky)
        and evidence in leaky.report()
    )
    trusted = plan_campaign(table.assign(flag=flag), trust="flag", **QUICK).summary
    assert "flag" not in trusted["excluded"] and trusted["net_profit"] > clean.summary["net_profit"]


def test_the_librarys_folds_keep_it_out_too():
    table = past(4_000)
    spent = table.pop("spent")
    flag = (spent > 0) & (np.arange(4_000) % 50 > 0)
    clean, leaky = (
        out_of_fold(Campaign(selector="none"), X, spent, folds=2) for X in (table, table.assign(f=flag))
    )
    assert leaky.equals(clean)


def test_leaks_in_disguise():
    rng = np.random.default_rng(0)
    churn = rng.random(2_000) < 0.2
    after = churn & (rng.random(2_000) < 0.5)
    frame = pd.DataFrame(
        {
            "reason": np.where(churn, rng.choice(["price", "moved"], 2_000), None),
            "noisy copy": churn ^ (rng.random(2_000) < 0.003),
            "days until cancelling": np.where(churn, rng.uniform(0, 90, 2_000), 999),
            "exit fee": np.where(after, rng.uniform(5, 90, 2_000), 0),
            "status": np.where(after, "closing", rng.choice(["a", "b", "c"], 2_000)),
            "last call": pd.Timestamp("2026-01")
            + pd.to_timedelta(rng.integers(1, 60, 2_000) * (2 * after - 1), "D"),
            "Unnamed: 0": np.arange(2_000),
            "email": [f"{n}@example.org" for n in range(2_000)],
            "salary": rng.choice(10**6, 2_000, replace=False),
            "strong": churn + rng.normal(0, 0.4, 2_000),
        }
    )
    assert list(screen(frame, churn, as_of="2026-01").frame) == ["salary", "strong"]


def test_three_classes_and_renewals():
    selection = select_columns(CASES / "leak_three_classes.csv", "status", "information-gain")
    assert "reason" not in selection.columns and any("Kept out reason" in note for note in selection.notes)
    summary = plan_campaign(CASES / "renewals.csv", amount="amount", cost=1).summary
    assert summary["excluded"] == {"id": "identifier"} and "last" in summary["selected_features"]


@pytest.mark.parametrize(
    ("file", "outcome", "leaks"),
    [
        ("campaigns/dutch_charity", "gift", {"respond"}),
        ("campaigns/tayko", "Spending", {"Purchase"}),
        ("campaigns/autoclaim", "CLM_AMT", {"CLM_FLAG"}),
        ("campaigns/datacar", "claimcst0", {"clm", "numclaims"}),
        ("campaigns/catalog_fall2012", "targdol", {"datelp6"}),
        ("campaigns/bbb", "buyer", set()),
        ("campaigns/bank_full", "y", set()),  # its call's duration is a leak that looks like any predictor
        ("campaigns/coil2000", "CARAVAN", set()),
        ("campaigns/tv_churn", "target", set()),
        ("trials/hillstrom", "spend", {"visit", "conversion"}),
        ("trials/hillstrom", "visit", {"conversion", "spend"}),
        ("trials/information_train", "PURCHASE", set()),
        ("trials/karlan_list", "out_amountgive", {"out_gavedum", "out_changeamtgive"}),
        ("trials/social_pressure", "primary2006", set()),
        ("cup98/learning_43col", "TARGET_D", {"TARGET_B"}),
    ],
)
def test_both_errors_on_real_campaigns(shared, file, outcome, leaks):
    X = read_table(shared / f"data/{file}.csv.gz", dayfirst=False)
    y = X.pop(outcome)
    screening = screen(X, y.to_numpy(), amounts=y.nunique() > 2)
    assert set(screening.evidence) == leaks
    assert tells_apart(screening.frame, y > 0 if y.nunique() > 2 else y, screening.splitter)


@pytest.mark.parametrize(
    "name",
    [
        "credit_g",
        "housevotes84",
        "iranian_churn",
        "madelon",
        "mlc_churn",
        "ozone",
        "pima2",
        "sonar",
        "soybean",
        "telco",
    ],
)
def test_honest_tables_have_a_signal_and_no_leak(table, name):
    X, y = table(name)
    screening = screen(X[y.notna()], y.dropna().to_numpy())
    assert screening.excluded == {} and tells_apart(screening.frame, y.dropna(), screening.splitter)


def test_recency_in_a_real_ledger_is_honest(shared):
    lines = read_table(shared / "data/ledgers/cdnow_master.csv.gz")
    before, after = (
        lines[(lines["date"] >= "1998-01-01") == side].groupby("customer_id") for side in (False, True)
    )
    X = before.agg(last_order=("date", "max"), orders=("date", "size"), total=("dollar_value", "sum"))
    y = after["dollar_value"].sum().reindex(X.index, fill_value=0)
    assert leaks_of(X, y, amounts=True, as_of="1998-01") == set()


def test_trust_means_that_column_only():
    table = past(600).drop(columns="customer_id").assign(id=range(600), order_id=range(600, 1_200))
    spent = table.pop("spent")
    assert Campaign(selector="none", trust="order_id").fit(table, spent).excluded_ == {"id": "identifier"}
    with pytest.raises(ValueError, match="'order'"):
        Campaign(trust="order").fit(table, spent)


def test_noise_is_called_noise_in_nine_tables_of_ten():
    tables = [noise([300, 2_000][seed % 2], seed, width=[3, 10, 40][seed % 3]) for seed in range(30)]
    found = [
        Campaign(selector="none").fit(table.drop(columns="spent"), table["spent"]).informative_
        for table in tables
    ]
    assert sum(found) <= 3


def test_every_output_says_so_first_and_names_no_column(kdd98, tmp_path):
    table = noise(1_000, 0)
    file = saved(table, tmp_path / "noise.csv")
    flags = saved(table.assign(spent=table["spent"] > 0), tmp_path / "flags.csv")
    grid = ["--selector", "cfs", "--classifier", "logistic", "--folds", "2", "--jobs", "1"]
    for command in (
        ["run", file, "--amount", "spent", "--cost", "1"],
        ["compare", flags, "--target", "spent", *grid],
    ):
        printed = kdd98(*command, "--out", tmp_path)[1]
        summary = (tmp_path / "summary.json").read_text()
        page = (tmp_path / "report.html").read_text(encoding="utf-8").split("</h1>")[1]
        assert printed.startswith(NO_SIGNAL) and NO_SIGNAL in summary.splitlines()[1]
        assert (
            NO_SIGNAL in page.split("</p>")[0] and "noise_" not in printed.split("Report")[0] + summary + page
        )
        assert read_summary(tmp_path)["selected_features"] == []
        assert kdd98("score", tmp_path / "model.skops", file, "--out", tmp_path / "l.csv")[1].startswith(
            NO_SIGNAL
        )
    code, printed, notes = kdd98("select", flags, "--target", "spent")
    assert (code, printed) == (0, "") and notes.startswith(NO_SIGNAL)


@pytest.mark.parametrize("kind", ["one", "many", "pair", "level", "tail"])
def test_each_kind_of_signal_is_found(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(4_000, 60))).assign(level=rng.integers(30, size=4_000).astype(str))
    effect = {
        "one": 0.3 * X[0],
        "many": 0.08 * X.iloc[:, :60].sum(axis=1),
        "pair": 0.5 * np.sign(X[1] * X[2]),
        "level": 1.5 * (X["level"] == "7"),
        "tail": 1.5 * (X[3] > 1.8),
    }[kind]
    assert tells_apart(X, rng.random(4_000) < 1 / (1 + np.exp(2 - effect)), Splitter.of(X))


def test_one_huge_gift_barely_moves_the_list_and_still_counts():
    table = past(4_000)
    best = table["spent"][table["orders"] > 4].idxmax()
    usual = plan_campaign(table, **QUICK)
    lucky = plan_campaign(table.assign(spent=table["spent"].mask(table.index == best, 5_000)), **QUICK)
    assert lucky.summary["mailed"] == pytest.approx(usual.summary["mailed"], rel=0.03)
    gained = lucky.summary["mail_all_profit"] - usual.summary["mail_all_profit"]
    assert gained == pytest.approx(5_000 - table["spent"][best])


@pytest.mark.parametrize("spelling", [str.lower, str.upper])
def test_the_cups_rules_stay_out_of_berlin(spelling):
    rng = np.random.default_rng(0)
    berlin = {
        "zip": rng.choice([10115, 12043], 500),
        "age": rng.integers(14, 70, 500),
        "gender": ["w", "m"] * 250,
    }
    table = pd.DataFrame(berlin | {"lastgift": rng.gamma(4, 4, 500)}).rename(columns=spelling)
    spent = table.iloc[:, -1] * (rng.random(500) < 0.3)
    campaign = Campaign(selector="none").fit(table, spent)
    assert campaign.features_ == list(table) and campaign.steps_["cleaning"].report_.empty
    with pytest.raises(ValueError, match="cost="):
        plan_campaign(table.assign(spent=spent), amount="spent")


def test_a_leak_is_named_in_a_comparison(tmp_path):
    table = past().assign(left=lambda frame: frame["spent"] > 0)
    result = compare_table(table, "left", tmp_path, selectors=[], classifiers=["tree"], folds=2, n_jobs=1)
    assert "'spent' (restates the outcome). It marks" in str(result)
    assert len(result.pipeline.predict_proba(upcoming())) == 1_000


def test_a_total_from_after_the_mailing_is_found_beside_the_total_from_before():
    table = past()
    table["before"] = np.random.default_rng(0).gamma(2, 300, len(table)).round(2)
    table["after"] = table["before"] + table["spent"]
    evidence = plan_campaign(table, **QUICK).summary["evidence"]
    assert evidence == {"after": "It equals the column 'before' plus the outcome."}
