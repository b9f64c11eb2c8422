import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from kdd98 import CFS, GainRatio, compare_selectors
from kdd98.comparison.contenders import make_classifiers, make_selectors
from kdd98.comparison.grid import Grid
from kdd98.comparison.statistics import holm, paired_p_value, pick, stability
from kdd98.core.answers import positive_class
from kdd98.modelling.tuned_ranker import TunedRanker
from kdd98.selection.keeper import KeepColumns
from kdd98.selection.sampler import OnSample

EXPECTED_FAILURES = {}
SMALL = {"selectors": ["cfs", "consistency"], "classifiers": ["logistic", "tree"], "folds": 3, "repeats": 1}
LOOPBACK = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
pytestmark = pytest.mark.filterwarnings("ignore::kdd98.core.steps.EmptySelectionWarning")


def customers(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=["calls", "noise", "static", "hum"])
    X["plan"] = rng.choice(["month", "year"], n_rows)
    risk = 1.5 * X["calls"] + 2 * (X["plan"] == "month") + rng.normal(size=n_rows)
    return X.mask(rng.random(X.shape) < 0.02), np.where(risk > 2, "Yes", "No")


def compare(X, y, **options):
    return compare_selectors(X, y, **{**SMALL, "n_jobs": 1, **options})


def assert_same_numbers(first, second):
    numbers = [result.results.drop(columns=["seconds", "selector_seconds"]) for result in (first, second)]
    pd.testing.assert_frame_equal(*numbers, check_exact=True)
    assert first.recommendation == second.recommendation and set(first.columns) == set(second.columns)


@pytest.fixture(scope="module")
def result():
    return compare(*customers())


@parametrize_with_checks([TunedRanker(GainRatio()), OnSample(GainRatio(k=1)), KeepColumns(["x0"])])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_tuned_ranker_in_a_grid_search():
    pipeline = make_pipeline(TunedRanker(GainRatio()), make_classifiers("tree")["tree"])
    search = GridSearchCV(pipeline, {"tunedranker__tolerance": [0.01, 1]}, cv=2, scoring="roc_auc")
    kept = set(search.fit(*customers()).best_estimator_[0].get_feature_names_out())
    assert {"calls", "plan"} <= kept and len(kept) < 5


def test_a_sample_keeps_the_rare_class_whole():
    seen = []
    spy = SelectKBest(lambda X, y: seen.append(np.bincount(y).tolist()) or X.var(axis=0), k=1)
    OnSample(spy, 100).fit(np.random.default_rng(0).normal(size=(1000, 2)), np.arange(1000) < 30)
    assert seen == [[70, 30]]


def test_statistics_against_their_definitions():
    rng = np.random.default_rng(0)
    differences = rng.normal(0.5, 1, size=(3, 4))
    t = stats.ttest_1samp(differences.ravel(), 0).statistic / np.sqrt(1 + 12 / 3)
    assert paired_p_value(differences) == pytest.approx(2 * stats.t.sf(abs(t), 11))
    assert paired_p_value(np.zeros((2, 2))) == 1
    np.testing.assert_allclose(holm(np.array([0.01, 0.04, 0.03, 0.005])), [0.03, 0.06, 0.06, 0.02])
    # With sets of one size, Nogueira's index is Kuncheva's mean corrected overlap.
    kept = rng.permuted(np.tile(np.arange(10) < 3, (6, 1)), axis=1)
    overlaps = (kept.astype(int) @ kept.T)[np.triu_indices(6, 1)]
    assert stability(kept) == pytest.approx(np.mean((overlaps - 0.9) / (3 - 0.9)))


def test_the_pick_is_the_smallest_within_one_standard_error():
    wobble = np.array([[-0.02, -0.01, 0, 0.01, 0.02]])  # a standard error of 0.0106
    scores = np.array([mean + wobble for mean in (0.90, 0.892, 0.888)])
    assert pick(scores, np.array([9, 5, 2]).reshape(3, 1, 1)) == 1


def test_the_default_grid_runs_and_finds_the_signal():
    X, y = customers(150)
    result = compare_selectors(X[["calls", "noise", "plan"]], y, folds=2, repeats=1, n_jobs=1)
    assert result.summary.shape[0] == 13 * 5 and result.summary["error"].isna().all()
    assert "calls" in result.columns and result.recommendation.auc > 0.75


def test_numbers_equal_those_of_plain_pipelines(result):
    X, y = customers()
    grid = Grid(X, (y == "Yes").astype(int), 3, 1, 0)
    splits = list(grid.splits.values())
    selectors, classifiers = make_selectors(SMALL["selectors"]), make_classifiers(SMALL["classifiers"])
    for (selector, classifier), rows in result.results.groupby(["selector", "classifier"]):
        pipeline = make_pipeline(selectors[selector] or "passthrough", classifiers[classifier])
        plain = cross_validate(pipeline, grid.X, grid.y, cv=splits, scoring=["roc_auc", "accuracy"])
        np.testing.assert_allclose(rows["auc"], plain["test_roc_auc"])
        np.testing.assert_allclose(rows["accuracy"], plain["test_accuracy"])


def test_case_order_index_and_batch_do_not_matter(result):
    X, y = customers()
    order = np.random.default_rng(0).permutation(len(X))
    shuffled = compare(X.iloc[order, ::-1].set_axis([5, 9, 7] * 100), pd.Series(y[order]))
    assert_same_numbers(result, shuffled)
    model = pickle.loads(pickle.dumps(shuffled.pipeline))
    np.testing.assert_allclose(
        model.predict_proba(X[result.columns][:5]), result.pipeline.predict_proba(X)[:5]
    )


def test_a_selection_is_made_once_a_fold_and_never_sees_test_rows():
    seen = []
    spy = SelectKBest(lambda X, y: seen.append(frozenset(X[:, 0])) or np.array([1.0, 0.0]), k=1)
    X = np.random.default_rng(0).normal(size=(90, 2))
    result = compare(X, X[:, 1] + X[:, 0] > 0, selectors={"spy": spy})
    assert result.recommendation.selector == "none" and [len(rows) for rows in seen] == [60] * 3
    assert not frozenset.intersection(*seen)


def test_case_shuffled_target_gives_chance():
    X, y = customers(600)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(600, 100))).add_prefix("noise ")
    X = pd.concat([X, noise], axis=1)
    selectors = {"top": GainRatio(k=5, n_bins=2), "cfs": "cfs"}
    runs = [compare(X, np.random.default_rng(seed).permutation(y), selectors=selectors) for seed in range(6)]
    aucs = np.array([run.summary["auc"] for run in runs])
    assert np.abs(aucs - 0.5).max() < 0.1 and np.abs(aucs.mean(axis=0) - 0.5).max() < 0.035
    assert np.mean([run.recommendation.auc for run in runs]) == pytest.approx(0.5, abs=0.025)
    assert not any((run.summary["p_holm"] < 0.05).any() for run in runs)


def test_case_shuffled_target_gives_chance_for_forest_and_machine():
    X, y = customers(900)
    shuffled = np.random.default_rng(0).permutation(y)
    result = compare(X, shuffled, selectors=["gain-ratio"], classifiers=["forest", "svm"])
    assert np.abs(result.summary["auc"] - 0.5).max() < 0.07


def test_case_pure_noise_recommends_no_column_and_says_so():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100, 5)))
    result = compare(
        X, rng.integers(2, size=100), selectors=[GainRatio()], classifiers=[LogisticRegression()]
    )
    assert result.summary["columns"].tolist() == [5, 0] and result.summary["auc"][1] == 0.5
    assert "not shown to beat chance" in str(result) and result.pipeline.predict_proba(X).shape == (100, 2)


def test_copies_earn_a_memory_nothing():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(300, 3)), (4, 1)), np.tile(rng.integers(2, size=300), 4)
    result = compare(X, y, selectors=[], classifiers=[KNeighborsClassifier(1)])
    assert result.counts["copies"] == 900 and abs(result.summary["auc"][0] - 0.5) < 0.08


def test_common_patterns_are_not_copies():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"plan": rng.choice(["a", "b"], 400)})
    result = compare(X, (X["plan"] == "a") ^ (rng.random(400) < 0.2))
    assert result.counts["copies"] == 0 and result.recommendation.auc > 0.7


def test_identifiers_and_leaks_stay_out_unless_vouched_for(result):
    X, y = customers()
    X = X.assign(customer=[f"c{i}" for i in range(len(X))], cancelled=y == "Yes")
    guarded = compare(X, y)
    assert_same_numbers(result, guarded)
    assert "'customer' (identifier)" in str(guarded) and "'cancelled' (restates" in str(guarded)
    assert compare(X, y, trust=["cancelled"]).columns == ["cancelled"]


@pytest.mark.parametrize(
    ("labels", "given", "expected"),
    [
        (["no", "yes", "yes"], None, "yes"),
        (["False.", "True.", "True."], None, "True."),
        ([False, True, True], None, True),
        ([-1, 1, 1], None, 1),
        (["left", "stayed", "stayed"], None, "left"),
        ([2, 3], None, 3),
        (["No", "Yes"], "no", "No"),
        ([False, True], "false", False),
        ([False, True], 0, False),
    ],
)
def test_positive_class(labels, given, expected):
    positive, y = positive_class(np.array(labels), given)
    assert positive == expected and y.tolist() == [label == expected for label in labels]


def test_case_a_failing_cell_is_reported_and_the_others_go_on(tmp_path):
    X, y = customers()
    options = {
        "selectors": {"cfs": CFS(), "bad": GainRatio(k=-1)},
        "classifiers": {"tree": "tree", "bare": LinearSVC(C=-1)},
    }
    result = compare(X, y, **options, cache=tmp_path)
    summary = result.summary.set_index(["selector", "classifier"])
    assert (
        "k must be" in summary["error"]["bad", "tree"] and "'C' parameter" in summary["error"]["cfs", "bare"]
    )
    assert summary["auc"].notna().tolist() == [True, False, True, False, False, False]
    assert result.recommendation.classifier == "tree" and "Failed: 'bad with tree'" in str(result)
    assert not any("error" in path.read_text() for path in tmp_path.iterdir())
    for plot in (result.plot, result.plot_tradeoff, result.plot_kept):
        plot().figure.canvas.draw()
    plt.close("all")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": np.linspace(0, 1, 300)}, "continuous"),
        ({"y": ["a"] * 300}, "two classes, but has 1"),
        ({"y": ["yes", "Yes", "no"] * 100}, "has 3"),
        ({"y": ["yes"] * 2 + ["no"] * 298}, "3 folds need 3"),
        ({"y": [None, "yes", "no"] * 100}, "missing"),
        ({"X": pd.DataFrame({"id": range(300)})}, "'id' are identifiers"),
        ({"X": pd.DataFrame({"calls": [np.inf, 1, 2] * 100})}, "'calls' has an infinite"),
        ({"positive": "maybe"}, "'maybe'"),
        ({"trust": ["typo"]}, "'typo'"),
        ({"folds": 1}, "folds"),
        ({"repeats": 0}, "repeats"),
        ({"selectors": ["relief"]}, "'relieff'"),
        ({"selectors": [CFS(), CFS()]}, "twice"),
        ({"selectors": {"none": CFS()}}, "no selection"),
        ({"selectors": [LinearSVC()]}, "get_support"),
        ({"classifiers": []}, "at least one"),
        ({"classifiers": [LinearSVC(C=-1)], "selectors": []}, "Every cell failed"),
    ],
)
def test_case_bad_input_is_named(options, message):
    X, y = customers()
    with pytest.raises(ValueError, match=message):
        compare(**{"X": X, "y": y, **options})


def test_changed_data_or_settings_never_reuse_cells(tmp_path, result):
    X, y = customers()
    compare(X, y, cache=tmp_path)
    again = compare(X, y, cache=tmp_path)
    assert again.counts["computed"] == 0
    assert_same_numbers(result, again)
    one_cell, one_label = X.copy(), y.copy()
    one_cell.loc[0, "hum"] += 1e-9
    one_label[0] = "No" if y[0] == "Yes" else "Yes"
    for changed in [(one_cell, y), (X, one_label), (X.rename(columns={"hum": "hush"}), y)]:
        assert compare(*changed, cache=tmp_path).counts["reused"] == 0
    assert compare(X, y, cache=tmp_path, positive="No").counts["reused"] == 0
    assert compare(X, y, cache=tmp_path, random_state=1).counts["reused"] <= 1  # the selection on all rows


def test_a_changed_lambda_is_a_changed_estimator(tmp_path):
    X, y = customers()
    models = [
        make_pipeline(FunctionTransformer(pick), LogisticRegression())
        for pick in (lambda X: X[["calls"]].fillna(0), lambda X: X[["noise"]].fillna(0))
    ]
    good, bad = (compare(X, y, selectors=[], classifiers={"mine": m}, cache=tmp_path) for m in models)
    assert good.recommendation.auc > 0.75 > 0.6 > bad.recommendation.auc


def test_a_damaged_cell_is_computed_again(tmp_path, result):
    compare(*customers(), cache=tmp_path)
    next(tmp_path.iterdir()).write_text('{"auc": 0.')
    again = compare(*customers(), cache=tmp_path)
    assert again.counts["computed"] == 1
    assert_same_numbers(result, again)


def test_two_processes_give_the_same_numbers(result):
    assert_same_numbers(result, compare(*customers(), n_jobs=2))


def test_a_killed_run_resumes_with_the_same_numbers(tmp_path):
    script = f"from test_comparison import *; compare(*customers(), repeats=4, cache={str(tmp_path)!r})"
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parent, env=environment) as run:
        while len(list(tmp_path.glob("[!.]*"))) < 40 and run.poll() is None:
            time.sleep(0.01)
        run.kill()
    assert run.returncode == -signal.SIGKILL
    resumed = compare(*customers(), repeats=4, cache=tmp_path)
    assert resumed.counts["reused"] >= 40 and resumed.counts["computed"] > 0
    assert_same_numbers(resumed, compare(*customers(), repeats=4))


def test_a_dask_cluster_gives_the_same_numbers_even_if_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")
    victim = tmp_path / "victim"

    def die_once(X):
        """The first worker to get here kills its own process, in the middle of a job."""
        try:
            distributed.get_worker()
            victim.touch(exist_ok=False)
        except ValueError, FileExistsError:
            return X
        os.kill(os.getpid(), signal.SIGKILL)

    fatal = make_pipeline(FunctionTransformer(die_once), make_classifiers("tree")["tree"])
    safe = {"classifiers": ["logistic", "forest"], "selectors": ["cfs"]}
    risky = {"classifiers": {"logistic": "logistic", "tree": fatal}}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, local_directory=tmp_path, **LOOPBACK
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        before = set(client.run(os.getpid).values())
        for options in (safe, risky):
            remote = compare(*customers(), **options, scheduler=cluster.scheduler_address)
            assert_same_numbers(remote, compare(*customers(), **options))
        assert victim.exists() and len(before - set(client.run(os.getpid).values())) == 1


def test_a_cluster_without_workers_is_refused():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        pytest.raises(ValueError, match="no workers"),
    ):
        compare(*customers(), scheduler=cluster.scheduler_address)


def test_an_address_without_a_scheduler_is_named():
    dask = pytest.importorskip("dask")
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(ValueError, match=address):
            compare(*customers(), scheduler=address)


def test_plots_keep_text_as_text():
    X, y = customers()
    result = compare(
        X.rename(columns={"calls": "$a_$"}), y, selectors={"$b_$": "cfs"}, classifiers={"$c_$": "tree"}
    )
    for plot in (result.plot, result.plot_tradeoff, result.plot_kept):
        ax = plot()
        ax.figure.canvas.draw()
    assert "\\$a_\\$" in [label.get_text() for label in ax.get_yticklabels()]
    plt.close("all")
