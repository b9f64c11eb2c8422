"""The shape of the package: which room may import which, and what stays in the cup's room."""

import ast
import re
from pathlib import Path

import pytest

import kdd98
from kdd98.cup.schema import FIELDS

PACKAGE = Path(kdd98.__file__).parent
MODULES = sorted(PACKAGE.glob("*/*.py"))
ROOMS = [
    *["core", "data", "cup", "preprocessing", "features", "ledger", "imputation", "selection"],
    *["modelling", "uplift", "reports", "studies", "comparison", "cli", "book"],
]


def imported_rooms(path):
    """The rooms that a module imports from, also inside functions. A top-level name counts as the last."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            base = ["kdd98", path.parent.name][: 3 - node.level] if node.level else []
            targets = [[*base, *filter(None, (node.module or "").split("."))]]
        else:
            targets = [alias.name.split(".") for alias in node.names] if isinstance(node, ast.Import) else []
        yield from ([*target, ROOMS[-1]][1] for target in targets if target[0] == "kdd98")


def test_a_room_imports_only_from_rooms_before_it():
    assert {path.parent.name for path in MODULES} == set(ROOMS)
    imports = {(path.parent.name, room) for path in MODULES for room in imported_rooms(path)}
    assert ("studies", "modelling") in imports
    assert [(own, room) for own, room in imports if ROOMS.index(room) > ROOMS.index(own)] == []


def test_only_the_cups_room_names_the_cups_columns():
    general = [path for path in MODULES if path.parent.name not in ("cup", "book")]
    named = {
        (path.name, word) for path in general for word in re.findall(r"\w+", path.read_text(encoding="utf-8"))
    }
    assert {(name, word) for name, word in named if word in FIELDS} == set()


@pytest.mark.parametrize(
    "path",
    [
        *(f"studies.evaluation.{name}" for name in ("out_of_fold", "rank_and_decide", "worth")),
        *(f"studies.storage.{name}" for name in ("save_model", "load_model", "describe_model")),
        *("studies.run.run_campaign", "imputation.model_matrix.ModelMatrix"),
    ],
)
def test_released_names_are_at_home_where_they_were(path):
    module, _, name = f"kdd98.{path}".rpartition(".")
    assert getattr(__import__(module, fromlist=[name]), name).__module__ == module
