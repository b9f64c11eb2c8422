"""Files that could be misread in silence. The files in fixtures/cases are simulated."""

import json
import warnings
import zipfile
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kdd98 import read_table
from kdd98.core.advice import command_line
from kdd98.data.source import ReadOptions, Source

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CASES = Path(__file__).parent / "fixtures" / "cases"
HEADER = "id,name,gifts,amount\n"
PEOPLE = [f"D{n:03},Donor {chr(65 + n % 26)},{n % 7},{n % 5 * 2.5}\n" for n in range(500)]
AMOUNT = sum(n % 5 * 2.5 for n in range(500))


@pytest.fixture
def workbook(tmp_path):
    def save(*rows, formats=None):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cell, number_format in (formats or {}).items():
            book.active[cell].number_format = number_format
        book.save(tmp_path / "gifts.xlsx")
        return tmp_path / "gifts.xlsx"

    return save


def edited(path, old, new):
    """Change the XML of a workbook's first sheet."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts["xl/worksheets/sheet1.xml"]
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(old, new) if name.endswith("sheet1.xml") else part)
    return path


def streamed(path, kinds, spellings=None, cells=10, **options):
    return pd.concat(Source(path, ReadOptions(**options)).blocks(kinds, spellings or {}, cells=cells))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("stray_quotes.csv", "'name' holds 3 rows"),
        ("stray_quotes.tsv", "'name' holds 3 rows"),
        ("thousands_dot.csv", "'1.000 €' can mean 1 or 1000"),
        ("stray_mark.csv", "'tenure' holds numbers, but also '#'"),
        ("half_converted_dates.xlsx", "swapped"),
    ],
)
def test_cases_that_get_a_message(name, cause):
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        read_table(CASES / name)


def test_cases_that_are_read():
    assert read_table(CASES / "total_row.csv").to_dict("list") == {"id": [1, 2, 3], "gift": [5, 10, 15]}
    assert len(read_table(CASES / "footer_lines.csv")) == 300
    assert read_table(CASES / "thousands_dot.csv", decimal=",").gift.tolist() == [25, 1000, 2500]
    np.testing.assert_array_equal(read_table(CASES / "dash_for_zero.csv")["last"], [5, 10, np.nan])
    assert read_table(CASES / "two_digit_years.csv").born.dt.year.tolist() == [1938, 1955]
    assert read_table(CASES / "padded_ids.xlsx").id[0] == "0000524"
    source = Source(CASES / "other_currency.csv")
    assert source.read(["spend"], {}).spend[0] == 183.43 and source.currencies == {"spend": "R$"}


def test_gaps_are_counted_once():
    source = Source(CASES / "placeholder_dates.csv")
    with warnings.catch_warnings(record=True, action="always") as caught:
        dates = source.read(source.names, {}).last_gift
        source.read(["last_gift"], {"last_gift": "date"})
    assert dates.dtype.kind == "M" and dates.isna().sum() == 10
    assert [str(warning.message) for warning in caught] == source.notes
    assert len(source.notes) == 1 and "10 cell(s) that hold '9999-12-31'" in source.notes[0]


@pytest.mark.parametrize(
    "content",
    [
        'a,b,c\n"1,x,5\n"2,y,6\n3,z,7\n',
        'a;b\r\n1;"x\r\n2;y"\r\n3;z\r\n',
        'a,b,c\n1,"x,\n2,"y,\n',
        'a,b\n1,x\n2,"y',
    ],
)
def test_stray_quotes_are_refused_in_any_column(saved, content):
    with pytest.raises(ValueError, match="quotation mark"):
        streamed(saved(content), {"a": "text"})


def test_an_address_on_two_lines_is_one_cell(saved):
    assert len(read_table(saved('id,address,gift\n1,"Flat 2, Elm Road\nLeeds, UK",5\n2,Hull,6\n'))) == 2


@pytest.mark.parametrize(
    ("place", "lines"),
    [
        (500, f"Total,,1494,{AMOUNT}\n"),
        (500, f",,,{AMOUNT}\n"),
        (500, f',,,"${AMOUNT:,.2f}"\n'),
        (500, f"Razem,,,{AMOUNT}\n"),
        (500, f"500,,1494,{AMOUNT}\n"),
        (500, f",Grand total:,,{AMOUNT}\nAverage,,3,5\n"),
        (500, f",,,{AMOUNT}\n,,,\nDonor report,,,\nAcme,,,\n"),
        (500, "Total (500 donors),All regions,1,2\n"),
        (500, "\n(500 rows affected)\n"),
        (500, f"Total,{AMOUNT}\n"),
        (500, "Confidential,,,\n"),
        (250, HEADER),
        (250, "\ufeff" + HEADER.upper()),
        (250, "Subtotal,,700,1250\n"),
        (250, "North Total,,700,1250\n"),
        (250, "Region North,,,\n"),
        (250, "Page 1 of 2\n"),
        (0, "---,---,---,---\n"),
        (0, f"Total,,1494,{AMOUNT}\n"),
    ],
)
def test_rows_that_are_no_people_are_left_out_and_counted(saved, place, lines):
    clean = read_table(saved(HEADER + "".join(PEOPLE)))
    source = Source(saved("".join([HEADER, *PEOPLE[:place], lines, *PEOPLE[place:]])))
    pd.testing.assert_frame_equal(source.read(source.names, {}), clean)
    assert source.notes and all("left out" in note for note in source.notes)
    pd.testing.assert_frame_equal(source.read(["name"], {}), clean[["name"]])
    pd.testing.assert_frame_equal(streamed(source.path, {"id": "text"}, cells=167), clean[["id"]])


@pytest.mark.parametrize(
    "content",
    [
        "id,gift\n1,5\n2,10\n3,15\n4,30\n",
        "id,gift\n1,5\n2,10\n3,15\n,31\n",
        "id,gift\n1,5\n2,10\n3,15\nD4,\n",
        "name,age,gift\nAnn,4,5\nBo,5,5\nCy,,10\nDi Lee,,\n",
        "name,age,gift\nAnn,4,5\nBo,5,5\nDi,6,\nCy,,10\n",
        "firm,city,gift\nShell,London,5\nTotal,Paris,6\nEni,Rome,7\nTotal Wine,Bethesda,8\n",
        "name,gift\nAnn,5\nSum,6\nBo,7\nMax,8\n",
        "cover,claim\nTotal,5\nPartial,6\nPartial,7\nTotal,8\n",
        "rating,gift\nGood,5\nGood,6\nPoor,7\nAverage,8\n",
        "email,gift\na1@x.org,5\nb2@x.org,6\nc3@x.org,\nanna@x.org,\n",
        "id,gift\n1,5\n2,10\n3,15\nanonymous,7\n",
    ],
)
def test_people_who_look_like_other_rows_stay(saved, content):
    source = Source(saved(content))
    assert len(source.read(source.names[1:], {})) == 4 and not source.notes


def test_chance_sums_in_a_short_wide_table_are_no_total(saved):
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 6, (3, 400))).add_prefix("x")
    pd.testing.assert_frame_equal(read_table(saved(table.to_csv(index=False))), table)


def test_totals_among_names(saved):
    rows = "Ann,Hull,5\nBo,Hull,6\nHull total,,11\nCy,York,7\nDi,York,8\nTotal,,26\nMax,,8\n"
    assert read_table(saved("name,city,gift\n" + rows)).name.tolist() == ["Ann", "Bo", "Cy", "Di"]


def test_totals_in_a_workbook_and_with_decimal_commas(saved, workbook):
    assert read_table(workbook(["id", "gift"], [1, 5], [2, 1.5], [None, 6.5])).gift.tolist() == [5, 1.5]
    assert read_table(saved("id;gift\n1;1.000,50\n2;2,25\n;1.002,75\n")).gift.tolist() == [1000.5, 2.25]


def test_a_model_keeps_how_its_columns_were_spelt(saved):
    past = Source(CASES / "flags_past.csv")
    members = past.read(["member"], {})
    spellings = json.loads(json.dumps(past.spellings))
    pd.testing.assert_frame_equal(
        streamed(CASES / "flags_next.csv", {"member": "text"}, spellings, 250), members
    )

    past = Source(saved("a;b;day\n1.234;7;03/04/2024\n"), ReadOptions(decimal=",", dayfirst=True))
    past.read(past.names, {})
    kinds = {"a": "number", "b": "number", "day": "date"}
    alike = streamed(saved("a,b,day\n1.234,2.500,05/06/2024\n"), kinds, past.spellings)
    assert alike.iloc[0].tolist() == [1234, 2500, pd.Timestamp("2024-06-05")]
    unlike = saved("a,b,day\n" + "1.234,2.500,05/06/2024\n" * 9 + "1.5,3,05/26/2024\n")
    assert streamed(unlike, kinds, past.spellings).iloc[0].tolist() == [
        1.234,
        2.5,
        pd.Timestamp("2024-05-06"),
    ]


def test_a_frame_is_typed_and_respelt_like_a_file():
    frame = pd.DataFrame(
        {
            "gift": ["5 €", "-"],
            "day": [19980131, 0],
            "code": ["01", "12"],
            "level": pd.Categorical(["1", "2"]),
            7: [1.0, 2],
        }
    ).set_axis([3, 3])
    source = Source(frame)
    typed = source.read(source.names, {})
    assert typed.dtypes.astype(str).tolist() == ["float64", "datetime64[us]", "str", "category", "float64"]
    assert typed.index.tolist() == [0, 1] and source.currencies == {"gift": "€"}
    new = streamed(pd.DataFrame({" CODE": [1, 12, 3]}), {"code": "text"}, source.spellings, cells=2)
    assert new.code.to_dict() == {0: "01", 1: "12", 2: "03"}


def test_text_is_what_the_user_sees(saved, workbook, tmp_path):
    cells = ["100E1", "123456789012345", "NULL", "NA", "#REF!", "007"]
    assert (
        read_table(saved("id,x\n" + ",1\n".join([*cells, "", ""])), kinds={"id": "text"}).id.tolist()[:-1]
        == cells
    )
    rows = [["id"], [123456789012345], ["#N/A"], [True], [datetime(2024, 3, 25)], [21381234], [7]]
    path = workbook(*rows, formats={"A6": r"00000\-0000", "A7": '"D"000'})
    seen = ["123456789012345", "#N/A", "TRUE", "2024-03-25", "02138-1234", "D007"]
    assert read_table(path, kinds={"id": "text"}).id.tolist() == seen
    pq.write_table(pa.table({"id": [2**62 + 1, None, 7]}), tmp_path / "ids.parquet")
    for kinds in [{}, {"id": "text"}]:
        assert read_table(tmp_path / "ids.parquet", kinds=kinds).id.dropna().tolist() == [str(2**62 + 1), "7"]


def test_a_stored_number_is_never_read_again(workbook):
    source = Source(
        workbook(["gift", "x"], [1.234, 1], ["2,5", 1], ["#DIV/0!", 1], formats={"A2": "0.00 [$€-407]"})
    )
    np.testing.assert_array_equal(source.read(["gift"], {}).gift, [1.234, 2.5, np.nan])
    assert source.currencies == {"gift": "€"}
    assert read_table(source.path, decimal=",").gift[0] == 1.234
    assert Source(pd.DataFrame({"gift": [1.234, "2,5"]})).read(["gift"], {}).gift.tolist() == [1.234, 2.5]


def test_formulas_need_stored_values(workbook):
    rows = [["id", "opt_out"], [1, "=A2>0"]]
    for path in [lambda: workbook(*rows), lambda: edited(workbook(*rows), b"<v />", b"<v>0</v>")]:
        source = Source(path())
        assert source.read(["id"], {}).id.tolist() == [1]
        with pytest.raises(ValueError, match="'opt_out' holds formulas"):
            source.read(["opt_out"], {"opt_out": "text"})
    assert read_table(edited(workbook(*rows), b"<v />", b"<v>1</v>")).opt_out.tolist() == [1]
    assert read_table(edited(workbook(*rows), b'<c r="B2">', b'<c r="B2" t="str">')).opt_out.isna().all()


def test_sheets():
    path = CASES / "two_sheets.xlsx"
    assert read_table(path, sheet="data").shape == (40, 2)
    with command_line():
        assert "--sheet" in Source(path).notes[0]
    with pytest.raises(ValueError, match=r"no sheet 'Gifts'.*'About', 'Data'"):
        read_table(path, sheet="Gifts")


def test_columns_that_are_not_asked_for_are_not_read(tmp_path):
    assert len(Source(CASES / "stray_mark.csv").read(["id", "amount"], {})) == 300
    pq.write_table(pa.table({"gift": [5], "tags": [["a", "b"]]}), tmp_path / "tags.parquet")
    assert Source(tmp_path / "tags.parquet").read(["gift"], {}).gift.tolist() == [5]
    with command_line():
        with pytest.raises(ValueError, match=r"'tags' holds lists.*--exclude tags"):
            read_table(tmp_path / "tags.parquet")
        with pytest.raises(ValueError, match=r"--exclude tenure.*--text tenure\.$"):
            read_table(CASES / "stray_mark.csv")


def test_a_parquet_folder_from_spark(tmp_path):
    days = pa.array([datetime(2024, 3, 25), datetime(9999, 12, 31), datetime(2020, 1, 1)], pa.timestamp("us"))
    table = pa.table({"day": days, "region": ["east", "east", "west"]})
    pq.write_to_dataset(table, tmp_path, ["region"], use_deprecated_int96_timestamps=True)
    (tmp_path / "_SUCCESS").touch()
    read = read_table(tmp_path)
    assert read.region.tolist() == ["east", "east", "west"]
    assert read.day.dt.year.fillna(0).tolist() == [2024, 0, 2020]
    assert streamed(tmp_path, {"region": "text"}, cells=1).region.tolist() == ["east", "east", "west"]


@pytest.mark.parametrize(
    ("encoding", "name", "gift"),
    [
        ("cp1252", "Smith", "£5.94"),
        ("cp1252", "Müller", "5.94 €"),
        ("cp1250", "Michał Wałęsa z Łodzi", "5.94 zł"),
    ],
)
def test_money_in_windows_encodings(saved, encoding, name, gift):
    path = saved(("name,gift\n" + f"{name},{gift}\n" * 30).encode(encoding))
    assert read_table(path).iloc[0].tolist() == [name, 5.94]


def test_files_that_cannot_be_opened_get_one_line(saved, workbook, tmp_path):
    with zipfile.ZipFile(tmp_path / "locked.zip", "w") as archive:
        archive.writestr("gifts.csv", "a,b\n1,2\n")
        archive.infolist()[0].flag_bits |= 1
    late = saved(("a,b\n" + "x,1\n" * 600_000 + "é,1\n").encode("cp1252"), "late.csv")
    for path, options, cause in [
        (tmp_path / "locked.zip", {}, "encrypted"),
        (edited(workbook(["a"], [1]), b"</row>", b"</r>"), {}, "damaged"),
        (saved("a,b\n1,2\n"), {"encoding": "klingon"}, "klingon"),
        (late, {"encoding": "utf-8"}, "encoding"),
        (saved("a,b\n1,2\n", "text.parquet"), {}, "another type"),
    ]:
        with pytest.raises(ValueError, match=f"{path.name}: .*{cause}") as caught:
            read_table(path, **options)
        assert "\n" not in str(caught.value)
