import numpy as np
import pandas as pd
import pytest

from kdd98.core.coding import kind_of
from kdd98.data.values import convert_column, infer_column, learn_spelling


def column(*values, dtype=None):
    return pd.Series(values, name="x", dtype=dtype)


@pytest.mark.parametrize(
    ("text", "number"),
    [
        (" 12 ", 12),
        ("+5", 5),
        ("−5", -5),
        (".5", 0.5),
        ("1e3", 1000),
        ("1.5E3", 1500),
        ("1.234", 1.234),
        ("12,5", 12.5),
        ("0,125", 0.125),
        ("$1,234", 1234),
        ("$1,234.50", 1234.5),
        ("-$5.25", -5.25),
        ("($5.25)", -5.25),
        ("1.234,50 €", 1234.5),
        ("1\u202f234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("1,234,567", 1234567),
        ("1.234.567", 1234567),
        ("12,34,567.5", 1234567.5),
        ("12.5%", 0.125),
        ("12.50-", -12.5),
        ("1.234,50- €", -1234.5),
        ("$ (5.25)", -5.25),
        ("R$ 1.234,50", 1234.5),
        ("US$5", 5),
        ("$12,50", 12.5),
        ("CHF 12.-", 12),
        ("1 250 kr", 1250),
        ("kr. 12,50", 12.5),
        ("12,50 zł", 12.5),
        ("Rs.12.50", 12.5),
        ("R 12.50", 12.5),
        ("12.50 BWP", 12.5),
        ("1200円", 1200),
        ("SEK -40", -40),
    ],
)
def test_numbers(text, number):
    typed = infer_column(column(text, "", ".", "?", "NA", r"\N", "(null)", "$ -", "- €", "—", None))
    assert typed[0] == number and typed[1:].isna().all()


@pytest.mark.parametrize(
    "text",
    [
        *["2024-03-25", "2024/3/25", "2024.03.25", "25/03/2024", "3/25/2024", "25.3.2024", "25.03.24"],
        *["3/25/24", "25-Mar-24", "25 March 2024", "Mar 25, 2024", "Monday, March 25th, 2024"],
        *["2024-03-25T01:00:00+01:00", "3/25/2024 12:00 AM", "25.03.2024 00:00"],
        *["20240325", "25MAR2024", "25MAR2024:00:00:00"],
    ],
)
def test_dates(text):
    typed = infer_column(column(text, "NA"))
    assert kind_of(typed) == "date" and typed[0] == pd.Timestamp("2024-03-25") and pd.isna(typed[1])


@pytest.mark.parametrize(
    "values",
    [
        ("00000012", "9706"),
        ("12345678901234567", "1"),
        ("0", "1", "X"),
        ("May", "June"),
        ("1,234", "a1", "01/02/2024"),
        ("1.2.10", "1.3.11"),
        ("100E1", "100E2", "205"),
        ("RM1001", "RM1002"),
        ("CAD001", "CAD002"),
        ("23005-", "61081"),
        ("4512-10-12", "4513-11-01", "7512-01-02", "8000-02-03"),
        ("12 kg", "15 kg"),
    ],
)
def test_case_codes_stay_text(values):
    assert infer_column(column(*values)).tolist() == list(values)


@pytest.mark.parametrize("dtype", [object, "str", "string", "category"])
def test_case_na_is_a_level_in_text(dtype):
    typed = convert_column(column("NA", " EU ", " ", None, dtype=dtype), "text")
    pd.testing.assert_series_equal(typed, column("NA", "EU", None, None, dtype="str"))


@pytest.mark.parametrize(("value", "fix"), [("1,234", "decimal="), ("03/04/2024", "dayfirst=")])
def test_doubt_names_column_value_and_fix(value, fix):
    with pytest.raises(ValueError, match=f"'x', '{value}'.*{fix}"):
        infer_column(column(value))


def test_strays_are_never_silent():
    numbers = [str(n / 4) for n in range(200)]
    with pytest.raises(ValueError, match=r"'x'.*'refused'"):
        infer_column(column(*numbers, "refused"))
    with pytest.raises(ValueError, match=r"'x'.*'12\.5O'"):
        infer_column(column(*numbers, "12.5O"))
    with pytest.raises(ValueError, match=r"'x'.*'\*'"):
        infer_column(column(*"0101010101012", "*"))
    with pytest.raises(ValueError, match=r"'x' holds dates.*'2024-02-31'"):
        infer_column(column(*(f"2024-02-{day:02}" for day in range(1, 32) if day != 30)))
    with pytest.raises(ValueError, match="'about 40'"):
        infer_column(column(*map(str, range(100)), "about 40"))
    for stray in ["C536379", "12b"]:
        with pytest.warns(UserWarning, match=f"'x'.*'{stray}'"):
            assert kind_of(infer_column(column(*map(str, range(100)), stray))) == "text"


@pytest.mark.parametrize(
    ("values", "kind"),
    [(("1.5", "2,5"), "number"), (("1", "one"), "number"), (("25/03/2024", "03/25/2024"), "date")],
)
def test_a_told_kind_is_enforced(values, kind):
    with pytest.raises(ValueError, match=f"'x'.*'{values[1]}'"):
        convert_column(column(*values), kind)


def test_other_types_convert():
    assert convert_column(column(pd.Timedelta(hours=36)), "number").tolist() == [1.5]
    assert convert_column(column(9706.0, 123456789012.0), "text").tolist() == ["9706", "123456789012"]
    assert convert_column(column("True", "false"), "number").tolist() == [1, 0]
    assert convert_column(column(20240325), "date")[0] == pd.Timestamp("2024-03-25")
    assert infer_column(column(1, "2", 3.5, pd.NA, dtype=object))[:3].tolist() == [1, 2, 3.5]
    for kind in ["number", "date", "text"]:
        typed = convert_column(column(np.nan, np.nan).set_axis([7, 7]), kind)
        assert kind_of(typed) == kind and typed.isna().all() and typed.index.tolist() == [7, 7]


@pytest.mark.parametrize("marks", [",.", ".,", " ,"])
def test_written_amounts_come_back_in_any_order(marks):
    rng = np.random.default_rng(0)
    amounts = (rng.normal(size=500) * 10.0 ** rng.integers(0, 8, 500)).round(2)
    text = column(*(f"{amount:,.2f}".translate(str.maketrans(",.", marks)) for amount in amounts))
    np.testing.assert_array_equal(infer_column(text), amounts)
    np.testing.assert_array_equal(infer_column(text[::-1]), amounts[::-1])


@pytest.mark.parametrize("gap", ["", None, " ", "NA"])
def test_measurements_come_back_exactly(gap):
    numbers = np.random.default_rng(0).normal(size=300) * 1e5
    typed = infer_column(column(*map(str, numbers), gap))
    np.testing.assert_array_equal(typed, [*numbers, np.nan])
    typed.iloc[0] = 0  # the result is the caller's own


@pytest.mark.parametrize(
    "none",
    ["9999-12-31", "12/31/9999", "0001-01-01", "0000-00-00", "00.00.0000", "1900-01-01", "1/0/1900",
     "1899-12-30", "2999-05-01", "1021-05-01", "9999-12-31 23:59:59.9999999", "0", "99991231"],
)  # fmt: skip
def test_placeholders_and_impossible_years_are_gaps(none):
    for typed in [
        infer_column(column("2024-03-25", none)),
        convert_column(column("2024-03-25", none), "date"),
    ]:
        assert typed[0] == pd.Timestamp("2024-03-25") and pd.isna(typed[1])


def test_stored_placeholders_are_gaps():
    stored = column("2024-03-25", "9999-12-31", dtype="datetime64[us]")
    assert infer_column(stored).isna().tolist() == [False, True]
    assert infer_column(stored.dt.tz_localize("UTC")).isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("name", "values", "years"),
    [
        ("DateOfBirth", ["3/25/38", "3/25/05"], [1938, 2005]),
        ("x", ["3/25/36", "4/17/55"], [1936, 1955]),
        ("x", ["3/25/29", "4/17/99"], [2029, 1999]),
        ("card_expiry", ["3/25/38", "3/25/45"], [2038, 2045]),
    ],
)
def test_centuries(name, values, years):
    assert infer_column(pd.Series(values, name=name)).dt.year.tolist() == years


@pytest.mark.parametrize("dtype", ["int64", "float64", "Int64", "str"])
@pytest.mark.parametrize(
    ("name", "values"), [("x", [19980131, 0]), ("x", [19980131, 99999999]), ("LastGiftDate", [35826, 0])]
)
def test_numbers_that_are_dates(name, values, dtype):
    numbers = pd.Series(values, name=name).astype(dtype)
    typed = infer_column(numbers)
    assert typed[0] == pd.Timestamp("1998-01-31") and pd.isna(typed[1])
    assert convert_column(numbers, "number").tolist() == values


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("income", [35826, 41000]),
        ("giving_to_date", [35826, 41000]),
        ("LASTDATE", [9512, 9602]),
        ("order_date", [18000, 18250]),
        ("customer_id", [19980131, 19980130]),
        ("x", [19980131, 19980199]),
    ],
)
def test_numbers_that_are_no_dates(name, values):
    assert infer_column(pd.Series(values, name=name)).tolist() == values


@pytest.mark.parametrize(
    ("learned", "given", "expected"),
    [
        (["True", "False"], ["TRUE", "false", "1", "0", "WAHR"], ["True", "False", "True", "False", "True"]),
        (["True", "False"], [True, False], ["True", "False"]),
        (["Y", "N", "NA"], [1.0, 0.0], ["Y", "N"]),
        (["01", "12", "X"], ["1", "12", "X", "1.0", "100"], ["01", "12", "X", "01", "100"]),
        (["1", "12", "X"], ["01", "012", "0"], ["1", "12", "0"]),
        (["10", "20"], ["5", "05"], ["5", "05"]),
        (["1", "01"], ["1", "01"], ["1", "01"]),
        (["Köln", "Bad Ems"], ["Ko\u0308ln", "Bad\xa0Ems"], ["Köln", "Bad Ems"]),
        (["Ko\u0308ln", "Ulm"], ["Ko\u0308ln"], ["Ko\u0308ln"]),
        (["True", "False", "Unknown"], ["TRUE", "Unknown"], ["True", "Unknown"]),
        (["F", "M"], ["N", "0", "F"], ["N", "0", "F"]),
    ],
)
def test_flags_and_codes_are_respelt(learned, given, expected):
    assert convert_column(column(*given), "text", learn_spelling(column(*learned))).tolist() == expected


def test_flags_that_were_numbers_are_respelt():
    spelling = learn_spelling(column(True, False))
    assert convert_column(column("yes", "FALSE", "1"), "number", spelling).tolist() == [1, 0, 1]
    assert convert_column(column("1.234", "2.500"), "number", {"decimal": ","}).tolist() == [1234, 2500]


@pytest.mark.parametrize(
    "values", [("25", "1.000"), ("850", "2.946"), ("1.250 €",), ("$25", "$1.000"), ("R$ 1.250",)]
)
def test_a_point_that_may_mark_thousands_is_asked_about(values):
    with pytest.raises(ValueError, match="decimal="):
        infer_column(column(*values))


def test_mixed_currencies_are_refused():
    assert infer_column(column("$5", "6 USD")).tolist() == [5, 6]
    with pytest.raises(ValueError, match="mixes the currencies"):
        infer_column(column("$5", "6 €"))


@pytest.mark.parametrize("values", [("1.5", "2,5"), ("25/03/2024", "03/25/2024")])
def test_two_spellings_in_one_column_do_not_make_it_text(values):
    with pytest.raises(ValueError, match="two ways"):
        infer_column(column(*values))


@pytest.mark.parametrize(
    ("learned", "kind", "later", "expected"),
    [
        (["1.234,50", "5", None], "number", "1.234", 1234),
        (["1\xa0234,50 €", "n/a"], "number", "1,234", 1.234),
        (["1,234.50", "5"], "number", "1,234", 1234),
        (["2.5", "5"], "number", "1.234", 1.234),
        (["03/04/2024", "25/04/2024"], "date", "03/04/2024", pd.Timestamp("2024-04-03")),
        (["03/04/2024", "04/25/2024"], "date", "03/04/2024", pd.Timestamp("2024-03-04")),
        (["25/04/1950"], "date", "03/04/30", pd.Timestamp("1930-04-03")),
    ],
)
@pytest.mark.parametrize("dtype", ["str", object, "category"])
def test_text_teaches_its_decimal_mark_and_day_order(learned, kind, later, expected, dtype):
    spelling = learn_spelling(column(*learned).astype(dtype))
    assert convert_column(column(later), kind, spelling).tolist() == [expected]


@pytest.mark.parametrize("values", [("03/04/2024",), ("1,234",), ("1.5", "2,5"), ("Ann", "Bo", "2,5")])
def test_text_in_doubt_teaches_nothing(values):
    assert learn_spelling(column(*values)) == {}
