import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from kdd98.selection.catalogue import SELECTORS, handles_quantity, make_selector


def quick(name, **options):
    selector = make_selector(name, **options)
    cheaper = {"cv": 2, "max_iter": 10}
    return selector.set_params(**{key: cheaper[key] for key in selector.get_params() if key in cheaper})


@pytest.fixture
def gifts():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"region": rng.choice(["n", "s", None], 120), "last_gift": rng.normal(15, 3, 120)})
    return X, X["last_gift"] + rng.normal(0, 0.3, 120)


@pytest.mark.parametrize("name", SELECTORS)
def test_every_selector_finds_the_column_behind_the_classes(name, gifts):
    X, amount = gifts
    assert "last_gift" in quick(name).fit_transform(X, np.where(amount > 15, "large", "small"))


@pytest.mark.parametrize("name", SELECTORS)
def test_case_a_quantity_is_regressed_on_or_refused(name, gifts):
    selector = quick(name, continuous=True)
    if handles_quantity(name):
        assert "last_gift" in selector.fit_transform(*gifts)
    else:
        with pytest.raises(ValueError, match="needs classes"):
            selector.fit(*gifts)


@pytest.mark.parametrize("continuous", [False, True])
def test_the_support_vector_machine_sees_a_bounded_sample(continuous):
    X = np.random.default_rng(0).normal(size=(60_000, 2))
    selector = make_selector("rfe-svm", continuous=continuous).set_params(n_rows=300)
    assert selector.fit(X, X[:, 1] if continuous else X[:, 1] > 2).get_support()[1]


def test_the_seed_reaches_every_selector_that_draws():
    seeds = {name: make_selector(name, 7).get_params().get("random_state") for name in SELECTORS}
    assert {name for name in seeds if seeds[name] == 7} == {
        name for name in SELECTORS if name.startswith(("boruta", "relieff", "rfe"))
    }


@pytest.mark.parametrize("ask", [make_selector, handles_quantity])
def test_an_unknown_name_lists_the_known_ones(ask):
    with pytest.raises(ValueError, match=r"'rfe-svm', not 'relief'"):
        ask("relief")


def test_reading_the_names_imports_no_library():
    script = "import sys, kdd98.selection.catalogue; print({'numpy', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
