import gzip
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from kdd98 import read_cup, read_table
from kdd98.data.source import Source

CLEAN = pd.DataFrame(
    {
        "id": ["007", "012", "120"],
        "city": ["Köln, Süd", "NA", 'Großbüttel "am\nSee"'],
        "gift": [1234.5, np.nan, 5],
        "gifts": [1, 2, 3],
        "joined": pd.to_datetime(["2024-03-25", "2024-04-03", None]).as_unit("us"),
    }
)
TEXT = CLEAN.to_csv(index=False)


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.rstrip(),
        TEXT + "\n  \n\x1a",
        "\n\n" + TEXT,
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("1234.5", '"$1,234.50"'),
        TEXT.replace(",gift,", ", gift ,").replace(",2,", ",  2 ,"),
        CLEAN.to_csv(index=False, sep="\t", lineterminator="\r\n", date_format="%m/%d/%Y"),
        CLEAN.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
        CLEAN.to_csv(index=False, sep="|", quoting=1, date_format="%d %B %Y"),
        CLEAN.assign(**{"": None}).to_csv(index=False),
    ],
    ids=range(12),
)
def test_text_variants_read_as_the_clean_table(saved, content):
    pd.testing.assert_frame_equal(read_table(saved(content)), CLEAN)


@pytest.mark.parametrize("suffix", ["csv.gz", "zip", "parquet", "xlsx"])
def test_formats_read_alike_and_are_refused_when_cut(tmp_path, suffix):
    path = tmp_path / f"gifts.{suffix}"
    {"parquet": CLEAN.to_parquet, "xlsx": CLEAN.to_excel}.get(suffix, CLEAN.to_csv)(path, index=False)
    pd.testing.assert_frame_equal(read_table(path), CLEAN)
    assert Source(path).names == list(CLEAN)
    (block,) = Source(path).blocks({"GIFTS": "number", "id": "text"}, {})
    assert block.to_dict("list") == {"id": ["007", "012", "120"], "GIFTS": [1.0, 2.0, 3.0]}
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(ValueError, match=path.name):
        read_table(path)


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        ("Gifts of 2024\n\n" + TEXT, "title"),
        ("Gifts,,,,\n" + TEXT, "title"),
        (TEXT + ",,,,\n", "empty"),
        (TEXT.encode("cp1252"), "read as Windows"),
    ],
    ids=range(4),
)
def test_what_is_left_out_or_guessed_is_announced(saved, content, notice):
    with pytest.warns(UserWarning, match=notice):
        pd.testing.assert_frame_equal(read_table(saved(content)), CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\nx,1\nb,a\ny,2\n", "another order"),
        ("name,age\n,years\nAnn,4\nBo,5\nCy,4\n", "'years' above the numbers of column 'age'"),
        ("name,age,gift\n,-,-\nAnn,4,1\nBo,5,2\nCy,4,3\n", "only dashes"),
        ("a,a\n1,2\n", "Duplicate.*'a'"),
        ("a,b,c\n1,2,3\n4,5", "'4,5'.*cut short"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "'5,6,7'"),
        ('a,b\n1,"x\n2,y\n3,z\n', "never closed"),
        ("a;b\n1.234;2\n", r"'a', '1\.234'"),
        (bytes(range(256)) * 9, "not delimited text"),
        (",".join(f"c{j}" for j in range(50_001)), "limit is 50,000"),
    ],
    ids=range(12),
)
def test_bad_files_are_refused_by_name(saved, content, cause):
    with pytest.raises(ValueError, match=f"gifts.csv: .*{cause}"):
        read_table(saved(content))


def test_too_many_rows_absent_file_and_crowded_archive(saved, tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        read_table(tmp_path / "absent.csv")
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("a.csv", TEXT)
        archive.writestr("b.csv", TEXT)
    with pytest.raises(ValueError, match=r"'a\.csv', 'b\.csv'"):
        read_table(tmp_path / "two.zip")
    monkeypatch.setattr("kdd98.core.frames.MAX_ROWS", 2)
    with pytest.raises(ValueError, match="limit is 2"):
        read_table(saved(TEXT))


def test_a_column_in_doubt_follows_the_file_or_the_option(saved):
    assert read_table(saved("a;b\n1.234;2,5\n")).a[0] == 1234
    assert read_table(saved("a;b\n1,234;2.5\n")).a[0] == 1234
    assert read_table(saved("a;b\n1,234;2\n"), decimal=",").a[0] == 1.234


def test_case_identifier_stays_text(saved):
    assert read_table(saved("Id ,x\n9706,1\n"), kinds={" ID": "text"}).Id[0] == "9706"


@pytest.mark.filterwarnings("ignore:.*read as Windows")
def test_blocks_are_read_alike_whatever_comes_late(saved):
    early = "Ann Smith of the long and winding road;03/04/2024;1.234\n" * 100_000
    late = "Jürgen Müller aus Köln;25/04/2024;2,5\n"
    path = saved(gzip.compress(f"name;day;gift\n{early}{late}".encode("cp1252"), 1), "long.csv.gz")
    blocks = list(Source(path).blocks({"name": "text", "day": "date", "gift": "number"}, {}, cells=90_000))
    assert len(blocks) > 1
    assert blocks[0].iloc[0].tolist()[1:] == [pd.Timestamp("2024-04-03"), 1234]
    assert blocks[-1].name[100_000] == "Jürgen Müller aus Köln"
    pd.testing.assert_frame_equal(pd.concat(blocks), read_table(path))


def test_python_exits_cleanly_from_a_half_read_file(saved):
    path = saved("a,b\n" + "1234567,abcdefgh\n" * 3_000_000)
    code = "import sys; from kdd98.data.source import Source\n"
    code += "blocks = Source(sys.argv[1]).blocks({'a': 'text'}, {}, cells=9); next(blocks)"
    assert subprocess.run([sys.executable, "-c", code, path], timeout=60).returncode == 0


def test_the_two_98_row_files_read_the_same(shared, saved):
    path = shared / "data/cup98/learning_first98.csv"
    cup = read_cup(path)
    assert cup.shape == (98, 481) and cup.ZIP.dtype == "str"
    pd.testing.assert_frame_equal(read_cup(path.with_stem("learning_first98_semicolon")), cup)
    header, rows = path.read_text().split("\n", 1)
    pd.testing.assert_frame_equal(read_cup(saved(f"{header.lower()}\n{rows}")), cup)


def test_real_numbers_equal_those_of_pandas(shared):
    path = shared / "data/cup98/donor_raw_data.csv"
    ours = read_table(path)
    theirs = pd.read_csv(path, na_values=[".", "?"])
    numbers = theirs.select_dtypes("number").columns.drop(["CONTROL_NUMBER", "CLUSTER_CODE"])
    assert ours.CONTROL_NUMBER[1] == "00000012"
    pd.testing.assert_frame_equal(ours[numbers].astype(float), theirs[numbers].astype(float))


def test_case_blank_cells_leave_a_column_numeric(shared):
    charges = read_table(shared / "data/tables/telco.csv").TotalCharges
    assert charges.dtype == float and charges.isna().sum() == 11


def test_line_breaks_in_cells_survive_the_cuts_between_pieces(saved):
    rng = np.random.default_rng(0)
    notes = [f'{n}, "said" she' + "\nand, so on" * n for n in rng.integers(1, 40, 30_000)]
    table = pd.DataFrame({"before": notes, "n": range(30_000), "after": notes[::-1]})
    pd.testing.assert_frame_equal(read_table(saved(table.to_csv(index=False))), table)


@pytest.mark.parametrize("piece", [1, 2, 3, 7])
def test_a_piece_may_end_anywhere(saved, monkeypatch, piece):
    source = Source(saved(CLEAN.to_csv(index=False, lineterminator="\r\n")))
    assert source.file.encoding == "utf-8"
    monkeypatch.setattr("kdd98.data.formats._PIECE", piece)
    pd.testing.assert_frame_equal(source.read(source.names, {}), CLEAN)


@pytest.mark.parametrize("place", [0, 300_000])
@pytest.mark.parametrize(
    ("fault", "cause"), [(b"1,2,3\n", "3 cells"), (b'1,"x\n', "never closed"), (b"1,\xff\n", "encoding")]
)
def test_python_exits_cleanly_after_a_fault(saved, place, fault, cause):
    row = b"1234567,abcdefgh\n"
    path = saved(b"a,b\n" + row * (place + 200) + fault + row * 1_000_000)
    code = "import sys, kdd98; kdd98.read_table(sys.argv[1], encoding='utf-8')"
    done = subprocess.run([sys.executable, "-c", code, path], timeout=60, capture_output=True, text=True)
    assert done.returncode == 1 and cause in done.stderr.splitlines()[-1]
