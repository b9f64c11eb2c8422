"""A kept result is reused only while the data and the code that made it are unchanged."""

import os
import re
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import kdd98
from kdd98.book import writing
from kdd98.core.cache import Cache, cache_key, library_key

NOTEBOOK = """
import functools
from sklearn.base import BaseEstimator

LIMIT = 1

@functools.cache
def helper(n=2):
    return 3 if n in {"a", "b"} else helper(n)

class Base(BaseEstimator):
    @property
    def width(self):
        return 4

    @staticmethod
    def depth():
        return 5

class Model(Base):
    def fit(self, X, y):
        super().get_params()
        return [helper() + LIMIT + 6 for _ in X]
"""


def define(source):
    names = {"__name__": "__main__"}
    exec(source, names)
    return names["Model"]()


@pytest.mark.parametrize("number", "123456")
def test_every_part_of_an_estimator_from_a_notebook_counts(number):
    assert cache_key(define(NOTEBOOK)) != cache_key(define(NOTEBOOK.replace(number, "7")))


def test_running_a_cell_again_changes_nothing():
    model = define(NOTEBOOK)
    assert cache_key(model) == cache_key(model) == cache_key(define("\n\n" + NOTEBOOK))


def test_a_users_modules_and_the_library_count_in_a_new_process(tmp_path):
    shutil.copytree(Path(kdd98.__file__).parent, tmp_path / "kdd98", ignore=shutil.ignore_patterns("*.nb?"))
    (tmp_path / "mine").mkdir()
    files = {
        "mine/__init__.py": "",
        "mine/model.py": "from . import early\ndef fit():\n from . import late\n return early.f(), late.g()",
        "mine/early.py": "def f(): return 1, {'a', 'b', 'c'}",
        "mine/late.py": "def g(): return 1",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    def key(hash_seed=0):
        script = "from kdd98.core.cache import cache_key; from mine.model import fit; print(cache_key(fit))"
        environment = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)

    keys = [key()]
    assert key(hash_seed=1) == keys[0]
    for name in ["mine/early.py", "mine/late.py", "kdd98/selection/rfe.py"]:
        with (tmp_path / name).open("a") as file:
            file.write("\nCHANGED = True\n")
        keys.append(key())
    assert len(set(keys)) == 4


def test_the_version_of_a_library_counts(monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", lambda name: "99")
    assert library_key.__wrapped__() != library_key()


def test_different_values_have_different_keys():
    def times(factor):
        return lambda value: value * factor

    frame = pd.DataFrame({"a": [1, 2]})
    values = [frame, frame.astype(float), frame.astype(str), frame.astype("category"), frame["a"]]
    values += [frame.add_prefix("b"), frame.set_axis([1, 0]), frame.to_numpy(), frame.to_numpy().T]
    values += [pd.Series([1, "a"]), pd.Series(["1", "a"], dtype=object), 1, 1.0, "1", True, [1], (1,), {1}]
    values += [times(1), times(2), partial(times, 1), partial(times, 2), np.log, np.exp, min, max]
    values += [LogisticRegression(), LogisticRegression(C=2), threading.Lock()]
    values += [np.random.RandomState(0), np.random.RandomState(1), re.compile("a"), re.compile("b")]
    assert len({cache_key(value) for value in values}) == len(values)


def test_a_cell_is_plain_json_and_a_damaged_one_is_absent(tmp_path):
    cache = Cache(tmp_path)
    cache.save("key", {"auc": 0.5})
    assert (tmp_path / "key.json").read_text() == '{"auc": 0.5}'
    (tmp_path / "key.json").write_bytes(b"\x80\x04")
    assert cache.load("key") is None


def test_a_study_is_computed_again_when_its_function_changes(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(writing, "ROOT", tmp_path)
    monkeypatch.setattr(writing, "SETTINGS", replace(writing.SETTINGS, mode="full"))
    for _ in range(2):
        assert writing.cached("study", lambda n: print("computed") or n + 1, 5) == 6
    assert writing.cached("study", lambda n: print("computed") or n + 2, 5) == 7
    assert capsys.readouterr().out.count("computed") == 2
