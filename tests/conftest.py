import json
import os
import sys
from pathlib import Path

import matplotlib
import pandas as pd
import pytest

from kdd98.cli import commands

matplotlib.use("Agg")
ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture
def kdd98(monkeypatch, capsys):
    """Call the entry point; returns the exit code, standard output and standard error."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["kdd98", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            commands.main()
        return (stop.value.code, *capsys.readouterr())

    return call


@pytest.fixture
def saved(tmp_path):
    def save(content, name="gifts.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture(scope="session")
def shared():
    """The folder of real tables and reference values. CI must have it."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("KDD98_REQUIRE_SHARED") else pytest.skip
        stop("needs the real tables and reference values in ../shared")
    return folder


@pytest.fixture(scope="session")
def table(shared):
    """Load `(X, y)` of a public table with plain pandas; a name may end in `_complete` or `_nostate`."""
    schema = json.loads((shared / "data/tables/schema.json").read_text())

    def load(name):
        about = schema[name.removesuffix("_complete").removesuffix("_nostate")]
        frame = pd.read_csv(
            shared / "data/tables" / about["file"],
            dtype=dict.fromkeys(about["nominal_features"], "str"),
            na_values=["", " "],
            keep_default_na=False,
        ).drop(columns=about["id_columns"] + ["state"] * name.endswith("_nostate"))
        frame = frame.dropna() if name.endswith("_complete") else frame
        return frame.drop(columns=about["target"]), frame[about["target"]]

    return load


@pytest.fixture(scope="session")
def reference(shared):
    """Load what Weka, partykit, caret or R's Boruta computed for a table."""
    return lambda method, name: json.loads((shared / "reference" / method / f"{name}.json").read_text())
