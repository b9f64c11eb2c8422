import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from test_comparison import customers
from typer.testing import CliRunner

from kdd98 import GainRatio
from kdd98.cli.commands import app
from kdd98.comparison import run as compare_command
from kdd98.comparison.run import OUTPUTS, compare_table

QUICK = {"selectors": ["cfs"], "classifiers": ["tree"], "folds": 2, "repeats": 1, "n_jobs": 1}


def write(path, seed=0, **columns):
    X, y = customers(seed=seed)
    frame = X.assign(customer=[f"{i:05}" for i in range(len(X))], churn=y).assign(**columns)
    frame.to_csv(path, index=False)
    return frame


def kdd98(*words):
    result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize(
    ("classifier", "positive"), [("logistic", "No"), ("tree", "Yes"), ("forest", "Yes"), ("svm", "Yes")]
)
def test_case_compare_then_score_ranks_new_customers_and_keeps_their_zeros(tmp_path, classifier, positive):
    write(tmp_path / "past.csv")
    grid = f"--selector cfs --classifier {classifier} --folds 2 --repeats 1 --jobs 1 --positive {positive}"
    text = kdd98("compare", tmp_path / "past.csv", "--target", "Churn", "--out", tmp_path, *grid.split())
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert f"Positive class: '{positive}'" in text and summary["left_out"] == {"customer": "identifier"}
    assert ("keeps training rows" in text) == (classifier == "svm")
    assert pd.read_csv(tmp_path / "results.csv")["selector"].tolist() == ["none", "cfs"]
    new = write(tmp_path / "new.csv", seed=1)
    new[["customer", *summary["selected_features"]]].to_csv(tmp_path / "new.csv", index=False)
    kdd98("score", tmp_path / "model.skops", tmp_path / "new.csv", "--out", tmp_path / "ranked.csv")
    ranked = pd.read_csv(tmp_path / "ranked.csv", dtype={"customer": str})
    assert ranked["customer"].tolist() == new["customer"].tolist()
    assert (new["churn"][ranked["rank"] <= 30] == positive).mean() > 0.7


def test_case_a_model_without_columns_still_scores(tmp_path):
    write(tmp_path / "past.csv", churn=["a", "b"] * 150)
    options = QUICK | {"selectors": [GainRatio(k=0)], "classifiers": [DummyClassifier()]}
    assert "on 0 of 5 columns" in str(compare_table(tmp_path / "past.csv", "churn", tmp_path, **options))
    kdd98("score", tmp_path / "model.skops", tmp_path / "past.csv", "--out", tmp_path / "ranked.csv")
    assert pd.read_csv(tmp_path / "ranked.csv")["score"].tolist() == [pytest.approx(0.5, abs=0.1)] * 300


def test_what_is_left_out_is_named_and_text_stays_text(tmp_path):
    frame = write(tmp_path / "past.csv").rename(columns={"calls": "<b>$x_$</b>", "hum": "<script>"})
    frame.loc[:9, "churn"] = None
    frame.to_csv(tmp_path / "past.csv", index=False)
    options = QUICK | {"selectors": {"=1+1": "cfs"}, "exclude": ["<script>"]}
    text = str(compare_table(tmp_path / "past.csv", "churn", tmp_path, **options))
    html = (tmp_path / "report.html").read_text()
    assert "'<script>' (excluded)" in text and "10 rows in which the target is empty" in html
    assert "&lt;b&gt;$x_$" in html and "<script>" not in html and "://" not in html
    assert pd.read_csv(tmp_path / "results.csv")["selector"][1] == "'=1+1"


def test_a_full_disk_leaves_the_earlier_outputs_and_the_next_run_resumes(tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    write(tmp_path / "past.csv")
    for name in OUTPUTS:
        (tmp_path / name).write_text("earlier")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(compare_command, "write_table", full)
        compare_table(tmp_path / "past.csv", "churn", tmp_path, **QUICK)
    assert {(tmp_path / name).read_text() for name in OUTPUTS} == {"earlier"}
    compare_table(tmp_path / "past.csv", "churn", tmp_path, **QUICK)
    assert json.loads((tmp_path / "summary.json").read_text())["computed"] == 0


@pytest.mark.parametrize(
    ("name", "target", "options", "message"),
    [
        ("results.csv", "churn", {}, "is an input"),
        ("past.csv", "left", {}, "No column 'left'"),
        ("past.csv", "calls", {}, "past.csv, with the target 'calls'.*continuous"),
        ("past.csv", "churn", {"id": "key"}, "No column 'key'"),
    ],
)
def test_bad_requests_write_nothing(tmp_path, name, target, options, message):
    write(tmp_path / name)
    with pytest.raises(ValueError, match=message):
        compare_table(tmp_path / name, target, tmp_path, **QUICK, **options)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_run_on_two_workers_ends_without_a_warning(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["calls", "luck"])
    table.assign(left=table["calls"] + table.pop("luck") > 0).to_csv(tmp_path / "table.csv", index=False)
    words = (
        "compare table.csv --target left --selector none --classifier logistic --folds 2 --jobs 2 --out out"
    )
    program = [sys.executable, "-c", "from kdd98.cli.commands import main; main()"]
    ended = subprocess.run(
        [*program, *words.split()], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "Warning" not in ended.stderr
