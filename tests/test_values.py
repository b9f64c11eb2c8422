import numpy as np
import pandas as pd
import pytest

from kdd98.data.values import convert_column, infer_column, kind_of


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
    ],
)
def test_numbers(text, number):
    typed = infer_column(column(text, "", ".", "?", "NA", None))
    assert typed[0] == number and typed[1:].isna().all()


@pytest.mark.parametrize(
    "text",
    [
        *["2024-03-25", "2024/3/25", "2024.03.25", "25/03/2024", "3/25/2024", "25.3.2024", "25.03.24"],
        *["3/25/24", "25-Mar-24", "25 March 2024", "Mar 25, 2024", "Monday, March 25th, 2024"],
        *["2024-03-25T01:00:00+01:00", "3/25/2024 12:00 AM", "25.03.2024 00:00"],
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
    with pytest.warns(UserWarning, match=r"'x'.*'12\.5O'"):
        assert kind_of(infer_column(column(*numbers, "12.5O"))) == "text"


@pytest.mark.parametrize(
    ("values", "kind"),
    [(("1.5", "2,5"), "number"), (("1", "one"), "number"), (("25/03/2024", "03/25/2024"), "date")],
)
def test_a_told_kind_is_enforced(values, kind):
    with pytest.raises(ValueError, match=f"'x'.*'{values[1]}'"):
        convert_column(column(*values), kind)


def test_other_types_convert():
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
