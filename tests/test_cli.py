"""The commands, as a user calls them."""

import json
import subprocess
import sys
import zipfile
from functools import partialmethod
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kdd98 import Campaign, read_table, simulate_cup
from kdd98.cli import commands as cli
from kdd98.data.source import Source
from kdd98.studies import plan
from kdd98.studies.evaluation import out_of_fold
from kdd98.studies.storage import load_model


def customers(n, seed):
    rng = np.random.default_rng(seed)
    visits = rng.poisson(3, n)
    bought = rng.random(n) < 0.02 + 0.03 * visits
    return pd.DataFrame(
        {
            "number": [f"{k:08}" for k in range(n)],
            "name": rng.choice(["=1+1", "<b>x</b>", "Zoë"], n),
            "<b>x</b>": visits,
            "$a_$": rng.gamma(4, 5, n).round(2),
            "region": rng.choice(["NA", "EU", "7"], n),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), unit="D"),
            "stop": np.where(rng.random(n) < 0.1, "yes", ""),
            "bought": bought,
            "spent": np.where(bought, rng.gamma(4, 3, n).round(2), np.nan),
        }
    )


OWN = ["--amount", "Spent", "--id", "number", "--carry", "name", "--do-not-contact", "stop", "--cost", "1"]


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A folder with a user's table, new rows, and the outputs of a run on it."""
    folder = tmp_path_factory.mktemp("own")
    customers(2_000, 0).to_csv(folder / "past.csv", index=False)
    customers(500, 1).drop(columns=["bought", "spent"]).to_csv(folder / "new.csv", index=False)
    cli.app(
        ["run", str(folder / "past.csv"), *OWN, "--budget", "300", "--out", str(folder)],
        standalone_mode=False,
    )
    return folder


def read_list(path):
    return pd.read_csv(path, dtype={"number": str})


def test_the_real_rows_beat_the_bar(shared, kdd98, tmp_path):
    assert kdd98("run", shared / "data/cup98/learning_43col.csv.gz", "--out", tmp_path)[0] == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["rows"], summary["mail_all_profit"]) == (95_412, 10_788.54)
    assert summary["net_profit"] >= 14_500
    assert summary["forecast_profit"] == pytest.approx(summary["net_profit"], rel=0.08)


def test_own_table(own):
    summary, lines, past = (
        json.loads((own / "summary.json").read_text()),
        read_list(own / "mailing.csv"),
        customers(2_000, 0),
    )
    mailed = lines["decision"] == "mail"
    assert lines["number"].tolist() == past["number"].tolist()
    assert mailed.sum() == summary["mailed"] == 300 and lines["rank"][mailed].max() == 300
    assert ((lines["decision"] == "do not contact") == (past["stop"] == "yes")).all()
    assert summary["net_profit"] == pytest.approx((past["spent"].fillna(0) - 1)[mailed].sum())
    assert summary["excluded"].keys() == {"number", "name", "stop", "bought"}
    assert "'=1+1" in set(lines["name"]) and "=1+1" not in set(lines["name"])
    report = (own / "report.html").read_text(encoding="utf-8")
    assert "<b>x" not in report and "http" not in report.replace("base64", "").split("data:")[0]


@pytest.mark.parametrize("strict", [False, True])
def test_the_list_is_that_of_the_librarys_folds(own, kdd98, tmp_path, strict):
    options = [
        "--amount",
        "spent",
        "--id",
        "number",
        "--cost",
        "1",
        "--selector",
        "cfs",
        *["--strict"] * strict,
    ]
    assert kdd98("run", own / "past.csv", *options, "--out", tmp_path)[0] == 0
    past = read_table(own / "past.csv")
    parts = out_of_fold(Campaign(selector="cfs", strict=strict), past.drop(columns="spent"), past["spent"])
    listed = read_list(tmp_path / "mailing.csv")
    np.testing.assert_allclose(listed["expected_gift"], parts["expected_gift"], atol=1e-6)


def test_scoring_is_the_same_in_any_block_and_spelling(own, kdd98, tmp_path, monkeypatch):
    code, _, notes = kdd98("score", own / "model.skops", own / "new.csv", "--out", tmp_path / "a.csv")
    assert (code, notes) == (0, "")
    other = customers(500, 1).sort_values("region").rename(columns=str.upper).iloc[:, ::-1]
    other.to_csv(tmp_path / "other.csv", sep=";", decimal=",", date_format="%d.%m.%Y", index=False)
    monkeypatch.setattr(Source, "blocks", partialmethod(Source.blocks, cells=200))
    load_model(own / "model.skops").score(tmp_path / "other.csv").save(tmp_path / "b.csv")
    first, second = (
        read_list(tmp_path / name).set_index("number").drop(columns="rank") for name in ("a.csv", "b.csv")
    )
    pd.testing.assert_frame_equal(first, second.sort_index())


def test_scoring_names_missing_and_drifted_columns(own, kdd98, tmp_path):
    new = customers(500, 1)
    for frame, code, word in [
        (new.drop(columns="stop"), 1, "'stop'"),
        (new.assign(region="AS"), 0, "'region'"),
    ]:
        frame.to_csv(tmp_path / "new.csv", index=False)
        result = kdd98("score", own / "model.skops", tmp_path / "new.csv", "--out", tmp_path / "list.csv")
        assert result[0] == code and word in result[2] and (tmp_path / "list.csv").exists() == (code == 0)


def test_official_layout_is_joined_on_the_identifier(kdd98, tmp_path):
    learning, validation = simulate_cup(1_200, 0), simulate_cup(400, 1)
    targets = validation[["CONTROLN", "TARGET_B", "TARGET_D"]]
    targets.sample(frac=1, random_state=0).to_csv(tmp_path / "valtargt.txt", index=False)
    for name, frame in {"LRN": learning, "VAL": validation.drop(columns=["TARGET_B", "TARGET_D"])}.items():
        with zipfile.ZipFile(tmp_path / f"cup98{name.lower()}.zip", "w") as archive:
            archive.writestr(f"cup98{name}.txt", frame.to_csv(index=False))
    (tmp_path / "settings.ini").write_text("[kdd98]\nfolds = 2\nselector = none\ncost = 0.7")
    files = [
        tmp_path / "cup98lrn.zip",
        "--score",
        tmp_path / "cup98val.zip",
        "--targets",
        tmp_path / "valtargt.txt",
    ]
    code, printed, _ = kdd98("run", *files, "--settings", tmp_path / "settings.ini", "--out", tmp_path)
    mailed = read_list(tmp_path / "mailing.csv")["decision"] == "mail"
    scored = json.loads((tmp_path / "summary.json").read_text())["scored"]
    assert code == 0 and "Validation profit" in printed and 0 < mailed.sum() < 400
    assert scored["net_profit"] == pytest.approx((targets["TARGET_D"] - 0.7)[mailed].sum())


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ("run absent.csv --out out", "absent.csv"),
        ("run past.csv --out out", "--amount"),
        ("run past.csv --amount name --out out", "'name'"),
        ("run past.csv --amount spent --out out", "--cost"),
        ("run past.csv --amount bought --cost 1 --out out", "--response bought"),
        ("run past.csv --amount stop --cost 1 --out out", "--value"),
        ("run past.csv --response bought --cost 1 --out out", "--value"),
        ("run past.csv --amount spent --cost 1 --as-of June --out out", "--as-of June"),
        ("run past.csv --amount spent --cost 1 --trust nothing --out out", "'nothing'"),
        ("run empty.csv --amount spent --out out", "no gift"),
        ("run past.csv --amount spent --cost -1 --out out", "cost"),
        ("run past.csv --amount spent --cost 1 --base-rate 5 --out out", "base rate"),
        ("run past.csv --amount spent --budget -5 --out out", "budget"),
        ("run past.csv --amount spent --out past.csv", "is a file"),
        ("run mailing.csv --out .", "overwritten"),
        ("score model.skops new.csv --out new.csv", "overwritten"),
        ("score past.csv new.csv --out list.csv", "not a model"),
        ("select past.csv --target bought --method best", "'best'"),
    ],
)
def test_one_clear_line(own, kdd98, monkeypatch, arguments, word):
    monkeypatch.chdir(own)
    customers(50, 0).assign(spent=np.nan).to_csv("empty.csv", index=False)
    code, printed, error = kdd98(*arguments.split())
    assert (code, printed, error.count("\n")) == (1, "", 1) and word in error
    assert not Path("out").exists()


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_run_leaves_earlier_outputs_whole(own, kdd98, monkeypatch, fault):
    def fail(*_):
        raise fault

    before = {path: path.read_bytes() for path in own.iterdir()}
    monkeypatch.setattr(plan, "write_table", fail)
    assert kdd98("run", own / "past.csv", *OWN, "--selector", "none", "--out", own)[0] != 0
    assert {path: path.read_bytes() for path in own.iterdir()} == before


def test_select(own, kdd98):
    code, printed, notes = kdd98("select", own / "past.csv", "--target", "bought")
    assert (code, printed) == (0, "<b>x</b>\n")
    assert "number: identifier" in notes and "spent: restates" in notes


def test_the_default_model_holds_no_rows(own):
    with zipfile.ZipFile(own / "model.skops") as archive:
        arrays = [np.load(archive.open(name)) for name in archive.namelist() if name.endswith(".npy")]
        text = archive.read("schema.json").decode()
    vectors = [array for array in arrays if array.ndim == 1]  # the matrices are trees, with a row for each
    assert max(array.size for array in vectors) < 200
    assert max(array.shape[-1] for array in arrays if array.ndim > 1) <= 64
    assert "00000007" not in text and "Zo" not in text


def test_import_and_help_load_nothing_heavy():
    code = "import sys, kdd98, kdd98.cli.commands; print({'numpy', 'pandas', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
