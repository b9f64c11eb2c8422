"""A ledger's features: against plain pandas, as users save it, and with no line from the cut-off on."""

import tempfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

from kdd98 import ledger_features
from kdd98.data.source import Source
from kdd98.ledger import days, lines, store
from kdd98.ledger.lines import LedgerColumns
from kdd98.ledger.periods import Horizon, Span, cutoff_day
from kdd98.ledger.simulation import simulate_ledger

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
COLUMNS = {"id": "customer", "date": "date", "amount": "amount"}
CUTOFF = pd.Timestamp("2025-04-01")


def features(ledger, as_of=CUTOFF, **options):
    return ledger_features(ledger, **COLUMNS | options, as_of=as_of)


def few(*rows):
    return pd.DataFrame(rows, columns=["customer", "date", "amount"])


@pytest.fixture(scope="module")
def shop():
    """Several lines a day, refunds, lines of 0, and categories."""
    rng = np.random.default_rng(0)
    ledger = simulate_ledger(120, yearly=10)
    again = ledger.sample(300, random_state=0)
    again = again.assign(amount=again["amount"] * rng.choice([-1, -2, 0, 1, 3], 300))
    ledger = pd.concat([ledger, again], ignore_index=True)
    return ledger.assign(category=rng.choice(["books", "music", "toys"], len(ledger)))


@pytest.fixture(scope="module")
def letters(shop):
    return (
        shop[["customer", "date"]]
        .sample(400, random_state=1)
        .assign(date=lambda t: t["date"] - pd.Timedelta("9D"))
    )


def naive(own, sent, cutoff):
    """One person's features, straight from their definitions."""
    own = own[own["date"] < cutoff].assign(age=lambda t: (cutoff - t["date"].dt.normalize()).dt.days)
    net = own.groupby("age")["amount"].sum().round(6).sort_index(ascending=False)
    active = net[net > 0]
    ages = active.index.to_series().astype(float)
    gaps = -ages.diff().dropna()
    paid = own[own["amount"] > 0]
    refunded = -own["amount"].clip(upper=0).sum()
    row = {
        "days_since_last": ages.min(),
        "days_since_first": ages.max(),
        "active_days": len(active),
        "paid_lines": len(paid),
        "total_amount": net.sum(),
        "mean_day_amount": active.mean(),
        "largest_day_amount": active.max(),
        "first_day_amount": active.get(ages.max(), np.nan),
        "last_day_amount": active.get(ages.min(), np.nan),
        "day_amount_trend": np.polyfit(-ages / 365.25, np.log(active), 1)[0] if len(active) > 1 else np.nan,
        "activity_trend": (1 - 2 * ages.iloc[1:] / ages.max()).mean(),
        "mean_days_between": gaps.mean(),
        "irregularity": gaps.std() / gaps.mean(),
        "overdue": ages.min() / gaps.mean(),
        "active_days_year_ago": ages.between(275, 365).sum(),
        "amount_year_ago": active[ages.between(275, 365)].sum(),
        "season_match": np.cos(2 * np.pi * (ages + 45.5) / 365.25).mean(),
        "refund_lines": (own["amount"] < 0).sum(),
        "refunded_amount": refunded,
        "refunded_share": refunded / paid["amount"].sum(),
    }
    for n in (30, 90, 365):
        row[f"active_days_last_{n}_days"] = (ages <= n).sum()
        row[f"amount_last_{n}_days"] = net[net.index <= n].sum()
    for n in (10, 30, 90, 365):
        row[f"active_days_half_life_{n}"] = (0.5 ** (ages / n)).sum()
        row[f"amount_half_life_{n}"] = (own["amount"] * 0.5 ** (own["age"] / n)).sum()
    for name in ("books", "music", "toys"):
        row[f"amount_share_{name}"] = paid["amount"][paid["category"] == name].sum() / paid["amount"].sum()
    sent = (cutoff - sent[sent < cutoff].dt.normalize()).dt.days.sort_values(ascending=False)
    following = [*sent.iloc[1:], 0][: len(sent)]
    answered = [
        ages.between(max(age - 30, then + 1), age).any() for age, then in zip(sent, following, strict=True)
    ]
    return row | {
        "mailings": len(sent),
        "mailings_last_90_days": (sent <= 90).sum(),
        "days_since_mailing": sent.min(),
        "responses": sum(answered),
        "response_rate": np.mean(answered) if answered else np.nan,
        "mailings_since_last_active": (~(sent >= ages.min())).sum(),
    }


def test_every_feature_agrees_with_plain_pandas_at_a_cutoff_for_each_person(shop, letters):
    first = shop[shop["amount"] > 0].groupby("customer")["date"].min().dt.normalize()[:60]
    cutoffs = first + pd.to_timedelta(np.random.default_rng(0).integers(1, 700, 60), "D")
    expected = {
        person: naive(
            shop[shop["customer"] == person], letters["date"][letters["customer"] == person], cutoff
        )
        for person, cutoff in cutoffs.items()
    }
    expected = pd.DataFrame.from_dict(expected, orient="index", dtype=float).rename_axis("customer")
    assert_frame_equal(features(shop, cutoffs, mailings=letters), expected, check_like=True, atol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_no_line_on_or_after_the_cutoff_changes_a_feature(shop, letters, seed):
    rng = np.random.default_rng(seed)
    cutoff = pd.Timestamp("2023-09-01") + pd.Timedelta(days=rng.integers(800))
    shop = pd.concat([shop, few((10_001, pd.Timestamp("2023-05-01"), 1e7))])
    later = shop.sample(2_000, replace=True, random_state=seed).assign(
        customer=rng.integers(9_990, 10_200, 2_000),
        date=cutoff + pd.to_timedelta(rng.choice([0, 0, 1, 86_399, 10**7, 10**9], 2_000), "s"),
        amount=rng.choice([-1e9, -5, 0, 0.01, 1e6, np.nan], 2_000),
        category=rng.choice(["new", "TOYS", None], 2_000),
    )
    history = features(shop[shop["date"] < cutoff], cutoff, mailings=letters[letters["date"] < cutoff])
    whole = pd.concat([shop, later]).sample(frac=1, random_state=seed)
    assert_frame_equal(
        features(whole, cutoff, mailings=pd.concat([letters, later])), history, check_exact=True
    )


def test_one_person_at_several_cutoffs_and_in_any_form(shop):
    person = shop["customer"].mode()[0]
    asked = pd.DataFrame({"Customer": [person, person, 5], "mailed": ["2025-01", "2025-09", "2025-09"]})
    rows = features(shop, asked, category="")
    assert_frame_equal(rows[:1], features(shop, "2025-01-01", category="").loc[[person]])
    assert_frame_equal(rows[1:2], features(shop, {person: "2025-09-01"}, category=""))
    assert rows.loc[5, "active_days"] == 0 and np.isnan(rows.loc[5, "days_since_last"])


def test_parts_on_disk_give_the_same_features_and_leave_no_file(shop, letters, monkeypatch, tmp_path):
    expected = features(shop, mailings=letters)
    monkeypatch.setattr(store, "_MOST_LINES_IN_MEMORY", 500)
    monkeypatch.setattr(store, "_N_PARTS", 5)
    monkeypatch.setattr(lines, "_BLOCK_CELLS", 900)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert_frame_equal(features(shop, mailings=letters), expected, check_exact=True)
    with pytest.raises(ValueError, match="no line before"):
        features(shop, "2001-01-01")
    with store.open_ledger(Source(shop), LedgerColumns("customer", "date", ["amount"])):
        assert list(tmp_path.iterdir())
    assert not list(tmp_path.iterdir())


def test_keys_too_wide_to_carry_their_positions_sort_alike():
    person = np.array([2**30, 0, 2**30, 0])
    order, starts = days._runs(person, np.array([2**30, 5, 2**30, -7]))
    assert order[:2].tolist() == [3, 1] and starts.tolist() == [0, 1, 2]


def outcome(ledger, start, horizon):
    with store.open_ledger(Source(ledger), LedgerColumns("customer", "date", ["amount"])) as opened:
        start = cutoff_day(start)
        return opened.outcomes(np.array([0]), start, Horizon.parse(horizon).after(start)).iloc[0]


def test_the_day_of_the_cutoff_belongs_to_the_period():
    ledger = few(("a", "2026-03-31 23:59:59", 5), ("a", "2026-04-01 00:00:00", 20))
    assert features(ledger, "2026-04-01 12:00").loc["a", "total_amount"] == 5
    assert outcome(ledger, "2026-04-01", "1m")["amount"] == 20


def test_three_gifts_on_two_days_on_both_sides_of_the_cutoff():
    ledger = few(("a", "2026-03-01", 5), ("a", "2026-03-01", 5), ("a", "2026-03-11", 5))
    assert features(ledger, "2026-04-01").loc["a", ["paid_lines", "active_days"]].tolist() == [3, 2]
    assert outcome(ledger, "2026-03-01", "1m").tolist() == [2, 15]


def test_an_outcome_ends_with_its_period():
    assert outcome(few(("a", "2026-04-05", 10), ("a", "2026-05-05", 99)), "2026-04", "1m")["amount"] == 10


def test_someone_first_seen_later_has_no_row_but_a_note():
    ledger = few(("a", "2026-03-01", 5), ("b", "2026-04-01", 20), ("c", "2026-06-01", 1_000.5))
    with pytest.warns(UserWarning, match="no row for 2 people .* 1,020.50"):
        assert features(ledger, "2026-04-01").index.tolist() == ["a"]


@pytest.mark.parametrize(
    "form", [str, lambda text: pd.Timestamp(text), lambda text: text.replace("+", ".000 +")]
)
def test_a_line_keeps_the_day_of_its_own_time_zone(form):
    ledger = few(("a", form("2026-03-31T23:30:00+02:00"), 5), ("a", form("2026-04-01T00:30:00+02:00"), 20))
    assert features(ledger, "2026-04-01").loc["a", "total_amount"] == 5


def test_odd_lines_are_left_out_and_counted():
    day = "2026-03-01"
    ledger = few(
        ("a", day, 5),
        (None, day, 1),
        ("NULL", day, 1),
        (" ", day, 1),
        ("a", None, 1),
        ("a", "1970-01-01", 1),
        ("a", day, None),
    )
    with pytest.warns(
        UserWarning, match="3 lines without 'customer', 2 lines without 'date', 1 line without"
    ):
        assert features(ledger, None)["total_amount"].to_dict() == {"a": 5}


def test_absurd_amounts_are_brought_down_but_a_major_donor_is_not(shop):
    months = pd.date_range("2024-01-01", periods=4, freq="MS")
    odd = few((1, months[0], 4e7), (2, months[0], -4e7), *((3, month, 50_000) for month in months))
    with pytest.warns(UserWarning, match="capped 2 absurd amounts"):
        totals = features(pd.concat([shop, odd]))["total_amount"]
    assert 100 < totals[1] == -totals[2] < 1_000 and totals[3] == 200_000
    assert totals.drop([1, 2, 3]).equals(features(shop)["total_amount"])


def test_an_address_is_one_person_in_any_case_and_keeps_its_first_spelling():
    ledger = few(
        ("ann@x.org ", "2026-02-01", 1), ("Ann@x.org", "2026-01-01", 2), ("ANN@X.ORG", "2026-05-01", 4)
    )
    assert features(ledger, "2026-04-01")["total_amount"].to_dict() == {"Ann@x.org": 3}


def german(ledger, path):
    text = ledger.assign(date=ledger["date"].dt.strftime("%d.%m.%Y %H:%M")).rename(columns=str.upper)
    body = text.to_csv(sep=";", decimal=",", index=False).replace("\n", "\r\n;;;\r\n", 3)
    path.write_text(f"Umsätze;;;\r\n\r\n{body}", encoding="cp1252")


def american(ledger, path):
    amounts = [f"${x:,.2f}" if x >= 0 else f"(${-x:,.2f})" for x in ledger["amount"]]
    text = ledger.assign(date=ledger["date"].dt.strftime("%m/%d/%y %I:%M %p"), amount=amounts)
    path.write_text(text.to_csv(sep="\t", index=False) + f"Total\t\t{ledger['amount'].sum():.2f}\t\n")


SAVED = {
    "german.csv": german,
    "american.tsv": american,
    "compact.csv.gz": lambda t, path: t.assign(date=t["date"].dt.strftime("%Y%m%d")).to_csv(
        path, index=False
    ),
    "sas.csv": lambda t, path: t.assign(date=t["date"].dt.strftime("%d%b%Y:%H:%M:%S").str.upper()).to_csv(
        path
    ),
    "book.xlsx": lambda t, path: t.to_excel(path, index=False, startrow=2),
    "lines.parquet": lambda t, path: t.assign(date=t["date"].dt.tz_localize("Asia/Tokyo")).to_parquet(path),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_ledger_as_it_is_saved_gives_the_same_features(shop, tmp_path, name):
    SAVED[name](shop, tmp_path / name)
    expected = features(shop).rename(index=str)
    assert_frame_equal(features(tmp_path / name), expected, check_names=False, check_exact=True)


def test_frames_of_any_kind_and_a_product_of_two_columns(shop):
    expected = features(shop)
    apart = shop.assign(qty=np.where(shop["amount"] < 0, -2, 2), price=shop["amount"].abs() / 2)
    assert_frame_equal(features(apart, amount="QTY * price"), expected)
    assert_frame_equal(features(pl.from_pandas(shop)), expected)
    assert_frame_equal(features(shop.astype({"customer": "category"}).set_index("date")), expected)
    with pytest.warns(UserWarning, match=r"'qty\*price'"):
        features(apart, amount="price")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"amount": "paid"}, "No column 'paid' .* 'amount'"),
        ({"amount": "customer"}, "two jobs"),
        ({"date": "category", "category": ""}, "'category' should hold dates"),
        ({"as_of": "soon"}, "as_of='soon' must be a day"),
        ({"as_of": "2020-01"}, "no line before 2020-01-01: it runs from 2023"),
        ({"as_of": pd.Series(["2025-01-01"])}, "identifiers as their index"),
        ({"as_of": {"x": "2025-01-01"}}, "None of the 1 identifiers"),
        ({"horizon": "6"}, "horizon='6' must be a length of time"),
        ({"mailings": pd.DataFrame({"customer": [10_001], "campaign": [3]})}, "has no dates"),
        (
            {"mailings": pd.DataFrame({"customer": [1], "a": "2025-01-01", "b": "2025-02-01"})},
            "mailing_date=",
        ),
    ],
)
def test_bad_input_gets_a_message(shop, options, message):
    with pytest.raises(ValueError, match=message):
        features(shop, **options)


def test_a_span_ignores_thin_ends_and_finds_holes():
    daily = pd.Series(40, index=[*range(300), *range(360, 700)])
    strays = pd.Series(1, index=[-9_000, 715, 730, 20_000])
    assert Span.of(pd.concat([daily, strays]).sort_index()) == Span(0, 699, 3, [(299, 360)])
    assert Span.of(pd.Series(40, index=range(0, 700, 30))) == Span(0, 690, 30, [])
