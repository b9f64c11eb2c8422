"""The discretizer, the rankers, ReliefF, CFS and Consistency, against Weka 3.6.14 and their definitions."""

import itertools
import os
import pickle
import subprocess
import sys
import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from kdd98 import (
    CFS,
    ChiSquared,
    Consistency,
    GainRatio,
    InformationGain,
    MDLDiscretizer,
    OneR,
    ReliefF,
    SymmetricalUncertainty,
)
from kdd98.core.steps import EmptySelectionWarning
from kdd98.selection import contingency, subsets

pytestmark = pytest.mark.filterwarnings(
    "ignore::kdd98.core.steps.EmptySelectionWarning", "error::RuntimeWarning"
)

WEKA_NAMES = {
    InformationGain: "infogain",
    GainRatio: "gainratio",
    SymmetricalUncertainty: "symmuncert",
    ChiSquared: "chisquared",
}
UNIVARIATE = [*WEKA_NAMES, OneR]
RANKERS = [*UNIVARIATE, ReliefF]
SELECTORS = [*RANKERS, CFS, Consistency]
STEPS = [*SELECTORS, MDLDiscretizer]
WITH_GAPS = ["housevotes84", "pima2", "soybean", "telco"]
TABLES = ["credit_g", "mlc_churn", "sonar", *WITH_GAPS, *(f"{name}_complete" for name in WITH_GAPS)]
EXPECTED_FAILURES = {}


def gaps_separate(method, name):
    return f"weka_{method}" + "_missing_separate" * (name in WITH_GAPS)


def mixed(n_rows=300, seed=0):
    """Every type of column, with gaps and a repeated index; the class follows `amount` and `plan`."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "amount": rng.normal(size=n_rows),
            "plan": pd.array(rng.choice(["a", "b", "c", None], n_rows), dtype="string"),
            "region": pd.Categorical(rng.choice(["n", "s", None], n_rows), categories=["s", "n", "unused"]),
            "calls": pd.array(rng.choice([0, 1, 2, 5, None], n_rows), dtype="Int64"),
            "member": pd.array(rng.choice([True, False, None], n_rows), dtype="boolean"),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n_rows), unit="D"),
            "constant": 7,
            "empty": np.nan,
        }
    )
    leaves = X["amount"] + 2.5 * X["plan"].isin(["a"]) + rng.normal(0, 0.4, n_rows) > 0.8
    return X.set_axis(np.arange(n_rows) // 2), np.where(leaves, "yes", "no")


def outcome(step):
    """What a selector measured, by column name."""
    return step.report_["score" if hasattr(step, "scores_") else "merit"]


# Weka's values


@pytest.mark.parametrize("name", [name for name in TABLES if not name.startswith(("house", "soy"))])
def test_cut_points_equal_wekas(name, table, reference):
    X, y = table(name)
    cuts = dict(zip(X, MDLDiscretizer().fit(X, y).cut_points_, strict=True))
    expected = reference("weka_mdl_better_encoding", name)["cut_points"]
    assert {column for column in X if cuts[column] is not None} == set(expected)
    for column, points in expected.items():
        assert cuts[column].tolist() == pytest.approx(points, rel=0, abs=1e-9)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("kind", UNIVARIATE)
def test_scores_equal_wekas(kind, name, table, reference):
    X, y = table(name)
    expected = reference("weka_oner" if kind is OneR else gaps_separate(WEKA_NAMES[kind], name), name)[
        "scores"
    ]
    np.testing.assert_allclose(kind().fit(X, y).scores_, [expected[c] for c in X], rtol=0, atol=1e-9)


def relief_by_definition(X, y, ties):
    """ReliefF from full distance rows. `ties` is "shared", or "slots" for Weka's order-dependent rule."""
    nominal = np.array([dtype.kind not in "if" for dtype in X.dtypes])
    codes = X.apply(lambda c: c if c.dtype.kind in "if" else c.astype("category").cat.codes.where(c.notna()))
    values = np.where(nominal, codes, (codes - codes.min()) / (codes.max() - codes.min()))
    gap, y = 1 - 1 / X.nunique().to_numpy(), pd.factorize(y)[0]
    prior, weights = np.bincount(y) / len(y), 0
    for i, row in enumerate(values):
        apart, known = np.abs(values - row), np.fmax(values, row)
        unknown = np.where(nominal, gap, np.nan_to_num(np.maximum(known, 1 - known), nan=1))
        apart = np.where(np.isnan(apart), unknown, np.where(nominal, apart > 0, apart))
        distances = apart.cumsum(axis=1)[:, -1]
        for label in range(len(prior)):
            rows = np.flatnonzero((y == label) & (np.arange(len(y)) != i))
            shares = ties(distances[rows])
            factor = -1 if label == y[i] else prior[label] / (1 - prior[y[i]])
            weights += factor * shares @ apart[rows] / max(shares.sum(), 1)
    return weights / len(y)


def shared_places(distances):
    if len(distances) <= 10:
        return np.ones(len(distances))
    beyond = (distances - np.sort(distances)[9]).round(9)
    return (beyond < 0) + (beyond == 0) * (10 - (beyond < 0).sum()) / (beyond == 0).sum()


def wekas_slots(distances):
    slots, held = list(range(min(10, len(distances)))), distances[:10].tolist()
    worst = max(held, default=0)
    for row, distance in enumerate(distances[10:].tolist(), start=10):
        if distance < worst:
            slot = held.index(worst)
            slots[slot], held[slot] = row, distance
            worst = max(held)
    return np.bincount(slots, minlength=len(distances))


@pytest.mark.parametrize("name", TABLES)
def test_relief_equals_wekas_but_for_ties(name, table, reference):
    X, y = table(name)
    expected = [reference("weka_relieff", name)["scores"][column] for column in X]
    scores = ReliefF().fit(X, y).scores_
    if name.startswith(("house", "soy")):  # all nominal: the tie rule explains the whole difference
        np.testing.assert_allclose(relief_by_definition(X, y, wekas_slots), expected, rtol=0, atol=1e-9)
        expected = relief_by_definition(X, y, shared_places)
    repeated_rows = name.startswith("telco")  # a few of its rows tie, and it is too long for the definition
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-4 if repeated_rows else 1e-9)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("kind", [CFS, Consistency])
def test_subsets_equal_wekas(kind, name, table, reference):
    X, y = table(name)
    expected = reference(gaps_separate("cfs", name) if kind is CFS else "weka_consistency", name)
    selector = kind().fit(X, y)
    assert list(selector.get_feature_names_out()) == expected["subset"]
    assert selector.merit_ == pytest.approx(expected["merit"], abs=1e-6)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("kind", [CFS, Consistency])
def test_merits_without_the_search_equal_wekas(kind, name, table, reference):
    X, y = table(name)
    expected = reference(gaps_separate("cfs", name) if kind is CFS else "weka_consistency", name)
    merit = kind._merit(subsets._Levels(X, pd.factorize(y)[0], None))
    np.testing.assert_allclose(
        merit.extended(()), [expected["merit_single"][c] for c in X], rtol=0, atol=1e-6
    )
    if kind is CFS:  # Weka's quirk: a pair with next to nothing in common counts as two copies
        merit.extended(tuple(range(X.shape[1])))
        merit.redundancy = {at: np.where(su < 1e-6, 1, su) for at, su in merit.redundancy.items()}
    first_k = [merit.extended(tuple(range(k)))[k] for k in range(len(expected["merit_first_k"]))]
    np.testing.assert_allclose(first_k, expected["merit_first_k"], rtol=0, atol=1e-6)


# Definitions


def test_information_gain_equals_scikit_learns_on_the_same_bins():
    X, y = mixed()
    binned = MDLDiscretizer(n_bins=5).fit_transform(X)
    expected = [mutual_info_score(pd.factorize(binned[c])[0], y) / np.log(2) for c in X]
    np.testing.assert_allclose(InformationGain(n_bins=5).fit(X, y).scores_, expected, atol=1e-12)


def test_moments_of_pearsons_statistic_equal_those_of_all_shuffles():
    levels, classes = np.array([0, 0, 0, 1, 1, 2, 3]), [0, 0, 0, 0, 1, 1, 2]
    tables = [contingency.cross_table(levels, np.array(p), 3) for p in set(itertools.permutations(classes))]
    statistics = [contingency.chi_squared(counts) for counts in tables]
    assert contingency._shuffled_moments(tables[0]) == pytest.approx(
        (np.mean(statistics), np.var(statistics))
    )


@pytest.mark.parametrize("seed", range(4))
def test_case_relief_weighs_misses_by_the_priors_of_several_classes(seed):
    rng = np.random.default_rng(seed)
    n_rows = [12, 90, 513, 600][seed]
    X = pd.DataFrame(rng.normal(size=(n_rows, 3 * seed + 1)).round(seed)).assign(
        code=rng.choice(list("abc"), n_rows)
    )
    X = X.mask(rng.random(X.shape) < 0.1)
    y = np.array([*rng.choice(["a", "b", "c"], n_rows - 1, p=[0.7, 0.2, 0.1]), "alone"])
    expected = relief_by_definition(X, y, shared_places)
    np.testing.assert_allclose(ReliefF().fit(X, y).scores_, expected, rtol=0, atol=1e-12)


def test_relief_tells_apart_neighbours_that_single_precision_cannot():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 2, (200, 5)) + rng.integers(0, 5, (200, 5)) * 1e-8)
    y = rng.integers(0, 2, 200)
    expected = relief_by_definition(X, y, shared_places)
    np.testing.assert_allclose(ReliefF().fit(X, y).scores_, expected, rtol=0, atol=1e-12)


def test_relief_samples_by_its_seed_whatever_the_threads():
    X, y = mixed(1500)
    scores = [
        ReliefF(n_samples=400, random_state=s, n_jobs=j).fit(X, y).scores_
        for s, j in [(1, 1), (1, 3), (2, 1)]
    ]
    assert np.array_equal(scores[0], scores[1]) and not np.array_equal(scores[0], scores[2])
    np.testing.assert_allclose(scores[0], ReliefF(n_samples=None).fit(X, y).scores_, atol=0.03)


def test_relief_does_not_keep_noise_beside_a_rare_class():
    rng = np.random.default_rng(0)
    relief = ReliefF().fit(rng.normal(size=(3000, 10)), rng.random(3000) < 0.05)
    assert (relief.scores_ > 0).all() and not relief.support_.any()


def test_cfs_keeps_two_exactly_independent_causes():
    X = pd.DataFrame(list(itertools.product("ab", "cd")) * 25)
    assert CFS().fit(X, (X[0] == "a") & (X[1] == "c")).support_.all()


def test_cfs_compares_only_the_columns_that_the_search_extends():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 3, (200, 100))).astype("category")
    merit = subsets._HallMerit(subsets._Levels(X, (X[7] == 0).to_numpy(dtype=np.intp), None))
    assert subsets.best_first(merit.extended, merit.empty)[0] == (7,)
    assert len(merit.redundancy) <= 5


def test_cuts_separate_neighbouring_and_huge_floats():
    for low, high in [(np.nextafter(1, 0), 1.0), (1e308, 1.7e308)]:
        X, y = np.repeat([[low], [high]], 20, axis=0), np.repeat([0, 1], 20)
        assert np.array_equal(MDLDiscretizer().fit_transform(X, y).ravel(), y)


@pytest.mark.parametrize("kind", RANKERS)
def test_k_share_and_threshold(kind):
    X, y = mixed()
    best = kind(k=2).fit(X, y)
    assert list(best.transform(X)) == ["amount", "plan"]
    assert kind(k=99).fit(X, y).support_.all()
    assert np.array_equal(kind(share=0.2).fit(X, y).support_, best.support_)
    assert np.array_equal(kind(threshold=np.sort(best.scores_)[-3]).fit(X, y).support_, best.support_)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (InformationGain(k=2, share=0.5), "only one"),
        (InformationGain(k=0.5), "k must be a whole number"),
        (GainRatio(share=2), "share"),
        (OneR(threshold=np.nan), "threshold"),
        (ChiSquared(n_bins=1), "n_bins"),
        (ReliefF(0), "n_neighbors"),
        (ReliefF(n_samples=0), "n_samples"),
        (CFS(patience=0), "patience"),
        (Consistency(min_gain=-1), "min_gain"),
    ],
)
def test_a_bad_parameter_is_named(step, message):
    with pytest.raises(ValueError, match=message):
        step.fit(*mixed())


# Invariance


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", SELECTORS)
def test_row_order_and_units_do_not_matter(kind, seed):
    X, y = mixed(seed=seed)
    rows = np.random.default_rng(seed).permutation(len(X))
    other = X.assign(amount=X["amount"] * 1e6 - 3, calls=X["calls"] / 7).iloc[rows]
    first, second = kind().fit(X, y), kind().fit(other, y[rows])
    pd.testing.assert_series_equal(outcome(first), outcome(second), rtol=0, atol=1e-9)
    assert np.array_equal(first.support_, second.support_)


@pytest.mark.parametrize("kind", RANKERS)
def test_column_order_does_not_matter_even_among_ties(kind):
    X, y = mixed()
    X = X.assign(twin=X["amount"])
    first, second = (kind(k=1).fit(table, y).report_.sort_index() for table in (X, X.iloc[:, ::-1]))
    pd.testing.assert_frame_equal(first, second, rtol=0, atol=1e-9)


def test_case_tied_scores_give_one_selection_under_two_hash_seeds():
    script = (
        "import pandas as pd\n"
        "from kdd98 import CFS, Consistency, InformationGain, OneR, ReliefF\n"
        "X = pd.DataFrame({name: list('ab') * 20 for name in ['q', 'z', 'b', 'm']})\n"
        "for step in [InformationGain(2), OneR(2), ReliefF(k=2), CFS(), Consistency()]:\n"
        "    print(*step.fit_transform(X, X['q']))"
    )
    for seed in "12":
        env = os.environ | {"PYTHONHASHSEED": seed}
        output = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
        assert output.splitlines() == ["b m", "b m", "b m", "q", "q"]


# Cases from the field


@pytest.mark.parametrize("kind", RANKERS)
def test_case_iris_keeps_all_four(kind):
    assert kind().fit(*load_iris(return_X_y=True)).support_.all()


@pytest.mark.parametrize("kind", SELECTORS)
def test_case_pure_noise_keeps_nothing_and_says_so(kind):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(100, 5))), rng.integers(0, 2, 100)
    with pytest.warns(EmptySelectionWarning):
        selector = kind().fit(X, y)
    assert selector.transform(X).shape == (100, 0)
    selector.plot().figure.canvas.draw()
    plt.close("all")


@pytest.mark.parametrize("kind", STEPS)
def test_case_a_frame_without_columns_passes_through(kind):
    X = pd.DataFrame(index=range(20))
    assert kind().fit_transform(X, np.arange(20) % 2).shape == (20, 0)


@pytest.mark.parametrize("kind", RANKERS)
def test_case_one_gap_leaves_the_other_scores(kind):
    X, y = load_iris(return_X_y=True)
    before = kind().fit(X, y).scores_
    X[3, 0] = np.nan
    moves = 0.005 if kind is ReliefF else 0  # ReliefF finds neighbours by all columns, that one included
    np.testing.assert_allclose(kind().fit(X, y).scores_[1:], before[1:], rtol=0, atol=moves)


@pytest.mark.parametrize("kind", WEKA_NAMES)
def test_case_a_column_without_a_cut_scores_zero_and_is_listed(kind):
    X, y = mixed()
    assert kind().fit(X, y).report_.loc["joined", ["score", "levels"]].tolist() == [0, 1]
    assert MDLDiscretizer().fit(X, y).report_.loc["joined", "bins"] == 1


@pytest.mark.parametrize("kind", STEPS)
def test_case_a_continuous_target_is_refused(kind):
    X, _ = mixed()
    for amounts in (X["amount"], np.arange(len(X)) % 50):
        with pytest.raises(ValueError, match=f"{kind.__name__} needs classes"):
            kind().fit(X, amounts)


@pytest.mark.parametrize("kind", SELECTORS)
def test_case_one_notion_of_missing_and_a_target_matched_by_position(kind):
    X, y = mixed()
    spelt = X["plan"].astype(object).to_numpy(copy=True)
    spelt[pd.isna(spelt)] = np.resize(np.array([None, np.nan, pd.NA]), pd.isna(spelt).sum())
    other = X.assign(plan=pd.Series(spelt, index=X.index, dtype=object))
    expected = outcome(kind().fit(X, y))
    pd.testing.assert_series_equal(outcome(kind().fit(other, pd.Series(y))), expected)


@pytest.mark.parametrize("kind", STEPS)
def test_case_an_unseen_level_passes_and_a_row_does_not_depend_on_its_batch(kind):
    X, y = mixed()
    step, later = kind().fit(X, y), X.assign(plan="new")
    pd.testing.assert_frame_equal(step.transform(later.iloc[[5]]), step.transform(later).iloc[[5]])
    assert (step.transform(later)["plan"] == "new").all()


def test_case_text_in_a_column_that_was_empty_is_named():
    X, y = mixed()
    with pytest.raises(ValueError, match="'empty'"):
        MDLDiscretizer().fit(X, y).transform(X.assign(empty="text"))


@pytest.mark.parametrize("kind", SELECTORS)
def test_case_an_identifier_is_not_kept_and_memory_stays_bounded(kind):
    X, y = mixed(20_000)
    X = X[["amount", "plan"]].assign(
        id=[f"c{i}" for i in range(len(X))], code=[f"z{i // 4}" for i in range(len(X))]
    )
    selector = kind(n_samples=500, n_jobs=1) if kind is ReliefF else kind()
    clone(selector).fit(X[:100], y[:100])  # compiles
    tracemalloc.start()
    kept = selector.fit(X, y).get_feature_names_out()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "amount" in kept and "id" not in kept and peak < 30e6


@pytest.mark.parametrize("kind", [CFS, Consistency])
def test_a_fine_code_is_left_out_unless_it_tells_the_class(kind):
    rng = np.random.default_rng(0)
    code = rng.integers(0, 100, 500)
    X = pd.DataFrame({"postcode": rng.integers(0, 100, 500), "tariff": code}).astype("category")
    report = kind().fit(X, code % 2).report_
    assert report["too_fine"].tolist() == [True, False] and report["kept"].tolist() == [False, True]


def test_case_wide_noise_seldom_beats_chance():
    rng = np.random.default_rng(0)
    alarms = [
        InformationGain().fit(rng.normal(size=(300, 50)), rng.random(300) < 0.5).support_.any()
        for _ in range(60)
    ]
    assert np.mean(alarms) <= 0.05


# scikit-learn's contract, and bad input


@pytest.mark.parametrize("step", [*(kind() for kind in STEPS), MDLDiscretizer(n_bins=3)], ids=repr)
def test_scikit_learn_checks(step):
    check_estimator(step, expected_failed_checks=EXPECTED_FAILURES, on_skip=None)


@pytest.mark.parametrize("kind", STEPS)
def test_mixed_frames_with_integer_names_survive_pickling_unchanged(kind):
    X, y = mixed()
    X = X.set_axis(range(10, 18), axis=1)
    original, step = X.copy(), kind().fit(X, y)
    result = pickle.loads(pickle.dumps(step)).transform(X)
    pd.testing.assert_frame_equal(result, step.transform(X))
    pd.testing.assert_frame_equal(X, original)
    assert result.index.equals(X.index) and {10, 11} <= set(result)


@pytest.mark.parametrize("kind", STEPS)
def test_grid_search(kind):
    grid = {"relieff__n_neighbors" if kind is ReliefF else f"{kind.__name__.lower()}__n_bins": [3, 5]}
    search = GridSearchCV(make_pipeline(kind(), DecisionTreeClassifier(random_state=0)), grid, cv=2)
    assert search.fit(*load_iris(return_X_y=True)).best_score_ > 0.85


@pytest.mark.parametrize("kind", STEPS)
def test_bad_tables_get_a_clear_error(kind):
    X, y = mixed()
    for table, target, message in [
        (X.assign(amount=np.inf), y, "'amount' has an infinite"),
        (X[["plan", "plan"]], y, "Duplicate column names: 'plan'"),
        (X, np.zeros(len(X)), "one class"),
        (X[:1], y[:1], "one class"),
        (X[:0], y[:0], "no rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            kind().fit(table, target)
    assert len(kind().fit_transform(X[:2], ["a", "b"])) == 2


@pytest.mark.parametrize("kind", [ChiSquared, CFS])
def test_names_stay_text_in_plots(kind):
    X, y = mixed()
    ax = kind().fit(X.rename(columns={"amount": "$a_$"}), y).plot()
    ax.figure.canvas.draw()
    assert r"\$a_\$" in [label.get_text() for label in ax.get_yticklabels()]
    plt.close("all")
