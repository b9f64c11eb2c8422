"""A list is of people, not rows: identifiers, repeats and bars."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from shops import CASES, OPTIONS, QUICK, noise, past, read_list, read_summary, saved, upcoming

from kdd98 import Campaign, compare_selectors, out_of_fold, plan_campaign, select_columns
from kdd98.modelling.splits import Splitter
from kdd98.preprocessing.identifiers import find_identifiers, person_column
from kdd98.studies.bars import barred_rows

JANUARY = {"as_of": "2026-01"}


@pytest.fixture(scope="module")
def plan():
    return plan_campaign(past(), **QUICK)


def with_bars(frame):
    rng = np.random.default_rng(5)
    marks = np.where(rng.random((2, len(frame))) < 0.15, "yes", "")
    return frame.assign(opt_out=marks[0], deceased=marks[1])


def test_every_bar_bars_whether_saved_or_given(kdd98, tmp_path):
    table, new = with_bars(past()), with_bars(upcoming())
    file = saved(table, tmp_path / "past.csv")
    both = ["--do-not-contact", "opt_out", "--do-not-contact", "Deceased"]
    _, printed, _ = kdd98("run", file, *OPTIONS, *both, "--out", tmp_path)
    barred = (table["opt_out"] + table["deceased"]) != ""
    assert ((read_list(tmp_path / "mailing.csv")["decision"] == "do not contact") == barred).all()
    assert read_summary(tmp_path)["barred"] == barred.sum() and f"{barred.sum()} barred" in printed
    assert f"{barred.sum()} are barred" in (tmp_path / "report.html").read_text(encoding="utf-8")

    kdd98("run", file, *OPTIONS, *both[:2], "--exclude", "deceased", "--out", tmp_path)
    files = [tmp_path / "model.skops", saved(new, tmp_path / "new.csv")]
    _, printed, _ = kdd98("score", *files, *both[2:], "--out", tmp_path / "list.csv")
    barred = (new["opt_out"] + new["deceased"]) != ""
    assert ((read_list(tmp_path / "list.csv")["decision"] == "do not contact") == barred).all()
    assert f"{barred.sum()} barred" in printed


def test_a_bar_on_any_row_bars_the_person_and_others_get_one_letter(plan):
    new = upcoming(300).assign(stop="no")
    again = new.assign(stop=np.where(np.arange(300) < 100, "yes", "no"), orders=new["orders"] + 1)
    lines = plan.mailing(pd.concat([new, again]), do_not_contact="stop", budget=50, **JANUARY)
    decisions = lines.groupby("customer_id")["decision"].agg(sorted)
    assert (decisions[:100].map(tuple) == ("do not contact", "do not contact")).all()
    assert decisions[100:].map(tuple).value_counts().to_dict() == {
        ("duplicate", "skip"): 150,
        ("duplicate", "mail"): 50,
    }
    assert lines.loc[lines["decision"] == "duplicate", ["rank", "expected_profit"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        *[("oui", "non"), ("Ja", "Nein"), ("Y", "NULL"), ("x", " "), ("WAHR", "FALSCH"), (True, False)],
        *[(1, 0), (1.0, np.nan), ("2025-03-01", "N/A"), ("deceased", "-"), ("moved away", "\\N")],
    ],
)
def test_spellings_of_a_bar(plan, yes, no):
    barred = np.arange(60) % 4 == 0
    new = upcoming(60).assign(stop=pd.Series([yes if each else no for each in barred]))
    assert (
        (plan.mailing(new, do_not_contact="stop", **JANUARY)["decision"] == "do not contact") == barred
    ).all()


@pytest.mark.parametrize(
    "marks", [["igen", "nem", "nem"], ["deceased", "active", "active"], ["", "", "#REF!"]]
)
def test_a_bar_that_cannot_be_read_lists_its_values(plan, marks):
    with pytest.raises(ValueError, match=f"'stop'.*'{marks[-1]}'"):
        plan.mailing(upcoming(60).assign(stop=marks * 20), do_not_contact="stop", **JANUARY)


@pytest.mark.parametrize("cell", ['=IF(B2>3,"yes","no")', "#REF!"])
def test_a_bar_of_formulas_without_values_is_refused(plan, tmp_path, cell):
    book = openpyxl.Workbook()
    new = upcoming(40).assign(stop=cell)
    for row in [list(new), *new.to_numpy().tolist()]:
        book.active.append(row)
    book.save(tmp_path / "new.xlsx")
    with pytest.raises(ValueError, match="'stop'"):
        plan.mailing(tmp_path / "new.xlsx", do_not_contact="stop", **JANUARY)


@pytest.mark.parametrize(
    "ids", [None, np.tile(np.arange(2_000), 2), np.arange(4_000)], ids=["no", "same", "new"]
)
def test_noise_twice_over_gains_nothing(ids):
    table = pd.concat([noise(2_000, 0)] * 2, ignore_index=True)
    table = table if ids is None else table.assign(id=ids)
    summary = plan_campaign(table, amount="spent", cost=1.2).summary
    assert not summary["informative"] and summary["gain_interval"][0] <= 0
    assert select_columns(table.assign(spent=table["spent"] > 0), "spent").columns == []


def test_copies_change_neither_the_model_nor_the_width_of_its_interval():
    table = past().drop(columns="customer_id")
    once, twice = (plan_campaign(pd.concat([table] * copies), **QUICK) for copies in (1, 2))
    new = upcoming()
    np.testing.assert_allclose(twice.campaign.predict(new), once.campaign.predict(new), rtol=1e-3)
    widths = [np.ptp(each.summary["net_profit_interval"]) for each in (once, twice)]
    assert widths[1] == pytest.approx(2 * widths[0], rel=0.05)  # twice the letters, and no more evidence


def test_a_join_that_repeats_the_buyers_does_not_raise_the_response(plan):
    table = past()
    joined = plan_campaign(pd.concat([table, table[table["spent"] > 0]]), **QUICK)
    np.testing.assert_allclose(
        joined.campaign.predict(upcoming()), plan.campaign.predict(upcoming()), rtol=1e-3
    )
    assert joined.summary["mail_all_profit"] == plan.summary["mail_all_profit"]


def snapshots(n=400, seed=0):
    """Three rows a person. They differ a little, and share an outcome that no column explains."""
    rng = np.random.default_rng(seed)
    traits = np.tile(rng.normal(size=(n, 4)), (3, 1)) + rng.normal(0, 0.01, (3 * n, 4))
    frame = pd.DataFrame(traits, columns=list("abcd")).assign(customer_id=np.tile(rng.permutation(n), 3))
    return frame, np.tile(rng.random(n) < 0.3, 3)


def test_a_memory_earns_nothing_from_a_persons_other_rows():
    from sklearn.neighbors import KNeighborsClassifier

    X, left = snapshots()
    result = compare_selectors(X, left, selectors=[], classifiers=[KNeighborsClassifier(1)], n_jobs=1)
    assert result.left_out == {"customer_id": "identifier"} and abs(result.summary["auc"][0] - 0.5) < 0.08


def test_nobodys_outcome_reaches_their_own_prediction():
    table = pd.concat([past(600, seed) for seed in range(3)], ignore_index=True)
    spent = table.pop("spent")
    own = table["customer_id"] == table["customer_id"][spent.idxmax()]
    first, second = (
        out_of_fold(Campaign(selector="none"), table, amounts)["expected_gift"]
        for amounts in (spent, spent.mask(own, 2 * spent))
    )
    assert (first[own] == second[own]).all() and (first[~own] != second[~own]).any()


@pytest.mark.parametrize("seed", range(5))
def test_the_splitter_keeps_people_and_copies_on_one_side(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(500, size=900)
    people = pd.factorize(rng.integers(2_000, size=900))[0]
    splits = Splitter.of(pd.DataFrame(rng.normal(size=(500, 4))[rows]), people).split(rows % 2, 4, seed)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(900))
    for train, test in splits:
        assert not set(people[train]) & set(people[test]) and not set(rows[train]) & set(rows[test])


def test_a_branch_with_many_customers_is_no_copy():
    rng = np.random.default_rng(0)
    branch = rng.integers(45, size=3_000)
    spent = 10.0 * (rng.random(3_000) < np.where(branch % 2, 0.3, 0.02))
    summary = plan_campaign(
        pd.DataFrame({"branch": branch.astype(str), "spent": spent}), **QUICK, text="branch"
    ).summary
    assert summary["gain_interval"][0] > 0


@pytest.mark.parametrize(
    ("name", "values", "is_person"),
    [
        *[
            (name, np.arange(600) % 200 * 7, True)
            for name in ["customer_id", "DonorID", "Member No", "acctnum"]
        ],
        ("kundennummer", np.arange(600) % 200, True),
        ("who", [f"K{n % 200:05}" for n in range(600)], True),
        ("address", [f"{n % 300}@example.org" for n in range(600)], True),
        *[(name, np.arange(600) % 200, False) for name in ["store_id", "zip_code", "paid", "days"]],
        ("postcode", [f"NL{n % 200:04}" for n in range(600)], False),
        (
            "full name",
            [f"Person {'abcdefghijklmnopqrstuvwxy'[n % 25] * (n % 575 // 25 + 1)}" for n in range(600)],
            False,
        ),
    ],
)
def test_which_column_is_the_person(name, values, is_person):
    frame = pd.DataFrame({"line": np.arange(600), name: values})
    assert person_column(frame, find_identifiers(frame)) == (name if is_person else "line")


def test_scattered_identifiers(kdd98, tmp_path):
    kdd98("run", CASES / "scattered_id.csv", "--amount", "amount", "--cost", "1", "--out", tmp_path)
    assert read_summary(tmp_path)["excluded"] == {"donorid": "identifier"}
    assert read_list(tmp_path / "mailing.csv")["donorid"].equals(
        pd.read_csv(CASES / "scattered_id.csv")["donorid"]
    )


@pytest.mark.parametrize("name", ["customer_id", "token"])
@pytest.mark.parametrize("form", ["{}E1", "123456789{:06}", "00{}"])
def test_identifiers_come_back_as_written(kdd98, tmp_path, name, form):
    ids = [form.format(100 + number) for number in range(599)] + [""]
    file = saved(past(600).drop(columns="customer_id").assign(**{name: ids}), tmp_path / "past.csv")
    assert kdd98("run", file, *OPTIONS, "--out", tmp_path)[0] == 0
    assert pd.read_csv(tmp_path / "mailing.csv", dtype=str, keep_default_na=False)[name].tolist() == ids


def test_long_identifiers_in_parquet_and_zeros_in_a_workbook(tmp_path):
    ids = pd.array([*range(10**18, 10**18 + 599), None], dtype="Int64")
    past(600).assign(customer_id=ids).to_parquet(tmp_path / "past.parquet")
    lines = plan_campaign(tmp_path / "past.parquet", **QUICK).mailing()
    assert lines["customer_id"][:-1].tolist() == [str(number) for number in ids[:-1]]
    assert "duplicate" not in set(lines["decision"])
    padded = plan_campaign(CASES / "padded_ids.xlsx", amount="amount", cost=1).mailing().iloc[:, 0]
    assert padded.str.len().nunique() == 1 and padded[0].startswith("0")


def test_a_ledger_is_refused(kdd98, shared, tmp_path):
    file = shared / "data/ledgers/cdnow_master.csv.gz"
    code, _, error = kdd98("run", file, "--amount", "dollar_value", "--cost", "1", "--out", tmp_path)
    assert code == 1 and "ledger" in error and "forecast" in error and not list(tmp_path.iterdir())


def test_a_ledger_with_refunds_is_still_named_as_one():
    lines = past(600).assign(customer_id=np.arange(600) % 100, spent=np.where(np.arange(600) % 20, 9.5, -9.5))
    with pytest.raises(ValueError, match="ledger"):
        plan_campaign(lines, **QUICK)


def test_an_identifier_in_the_index_is_the_identifier():
    table = past().assign(opt_out="")
    twice = pd.concat([table, table[:500].assign(opt_out="yes")]).set_index("customer_id")
    lines = plan_campaign(twice, do_not_contact="opt_out", **QUICK).mailing()
    assert (lines["decision"][:500] == "do not contact").all() and "customer_id" in lines


@pytest.mark.parametrize(
    "never", ["9999-12-31", "0000-00-00", "1900-01-01 00:00:00", "31.12.9999", "99991231"]
)
def test_a_date_that_stands_for_never_bars_nobody(never):
    assert barred_rows(pd.Series([never, "2025-03-01", never])).tolist() == [False, True, False]


def test_two_unknown_codes_are_not_read_as_bars():
    with pytest.raises(ValueError, match="holds '1', '2'"):
        barred_rows(pd.Series([1, 2, 2], name="contact"))


def test_a_column_that_is_named_like_a_bar_is_pointed_out():
    with pytest.warns(UserWarning, match="do_not_contact='deceased'"):
        plan_campaign(with_bars(past()), do_not_contact="opt_out", **QUICK)


def test_the_best_of_several_occasions_does_not_flatter_the_profit():
    stacked = pd.concat(past(4_000, seed) for seed in range(3))
    with pytest.warns(UserWarning, match="rows with different amounts"):
        summary = plan_campaign(stacked, **QUICK).summary
    assert summary["mail_all_profit"] + 4_000 == pytest.approx(stacked["spent"].sum() / 3, rel=0.1)
