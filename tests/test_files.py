import io
import signal
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from kdd98.core.files import whole_files, write_csv, write_table


def test_phone_numbers_are_unchanged_and_formulas_defused():
    phones = ["+44 20 7946 0958", "+1 (555) 123-4567", "+49 (0)30/1234567", "-5"]
    formulas = ["=1+1", "+1+1", "-2+3", "@SUM(A1)", "+44 20 7946 0958+cmd|' /C calc'!A0", "\t=1"]
    file = io.BytesIO()
    write_csv(pd.DataFrame({"x": phones + formulas}), file)
    assert pd.read_csv(io.BytesIO(file.getvalue())).x.tolist() == phones + ["'" + text for text in formulas]


def test_a_workbook_keeps_text_and_numbers_apart(tmp_path):
    frame = pd.DataFrame(
        {
            "=id": ["007", "=1+1", "#N/A", "Müller\x07", None],
            "profit": [1.5, np.nan, -2, np.inf, 0],
            "long": pd.array([2**62 + 1, 5, None, 6, 7], dtype="Int64"),
            "day": pd.to_datetime(["2024-03-25", None, None, None, None]),
        }
    )
    write_table([frame[:2], frame[2:]], tmp_path / "list.XLSX")
    sheet = openpyxl.load_workbook(tmp_path / "list.XLSX").active
    assert [list(column) for column in sheet.iter_cols(values_only=True)] == [
        ["=id", "007", "=1+1", "#N/A", "Müller ", None],
        ["profit", 1.5, None, -2, "inf", 0],
        ["long", str(2**62 + 1), 5, None, 6, 7],
        ["day", datetime(2024, 3, 25), None, None, None, None],
    ]
    assert {cell.data_type for cell in sheet["A"][:5]} == {"s"}


def test_too_many_rows_for_a_sheet_leave_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(ValueError, match=r"1,048,575 rows.*\.csv"):
        write_table([pd.DataFrame({"x": range(n)}) for n in (1, 1_048_575)], tmp_path / "list.xlsx")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("locked", ["report.html", "new.json", "mailing.csv", None])
def test_outputs_are_replaced_together_or_not_at_all(tmp_path, monkeypatch, locked):
    names = ["report.html", "new.json", "mailing.csv"]
    before = {"report.html": "old", "mailing.csv": "old"}
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    replace = Path.replace

    def replace_unless_open(draft, target):
        if target.name == locked:
            raise PermissionError(13, "Access is denied")
        return replace(draft, target)

    def write():
        with whole_files(*(tmp_path / name for name in names)) as drafts:
            for draft in drafts:
                draft.write_text("new")

    monkeypatch.setattr(Path, "replace", replace_unless_open)
    if locked:
        with pytest.raises(PermissionError, match=f"{locked} cannot be replaced.*close it"):
            write()
    else:
        write()
    after = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert after == (before if locked else dict.fromkeys(names, "new"))


def test_sigterm_leaves_nothing_behind(tmp_path):
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit, match="143"), whole_files(tmp_path / "new/folder/list.xlsx") as (draft,):
        assert draft.suffix == ".xlsx"
        draft.write_text("names")
        signal.raise_signal(signal.SIGTERM)
    assert list(tmp_path.iterdir()) == [] and signal.getsignal(signal.SIGTERM) == handler
