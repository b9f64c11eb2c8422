"""Model files: plain data, safe to open, and readable by every later release."""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from shops import past, upcoming
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import GammaRegressor, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from kdd98 import (
    RFE,
    BorutaPackage,
    Campaign,
    MedianImputer,
    ProfitModel,
    describe_model,
    load_model,
    read_cup,
    save_model,
)
from kdd98.modelling import classifiers
from kdd98.studies.plain import CLASSES, rebuilt, stable_name

FIXTURES = Path(__file__).parent / "fixtures"
RELEASED = sorted(FIXTURES.glob("models_v*/*.skops"))


@pytest.mark.parametrize("model", RELEASED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_stored_models_give_their_stored_lists(kdd98, tmp_path, model):
    rows = FIXTURES / "models_v1" / f"{model.name.split('_')[0]}_rows.csv"
    save_model(load_model(model), tmp_path / "again.skops")
    for file in (model, tmp_path / "again.skops"):
        assert kdd98("score", file, rows, "--out", tmp_path / "list.csv")[0] == 0
        lists = [pd.read_csv(path) for path in (tmp_path / "list.csv", model.with_suffix(".csv"))]
        pd.testing.assert_frame_equal(*lists, rtol=1e-10)


def test_all_released_samples_are_here(shared):
    theirs = {path.name: path.read_bytes() for path in (shared / "models_v1").glob("*.skops")}
    assert len(theirs) == 9 and theirs == {
        path.name: path.read_bytes() for path in FIXTURES.glob("models_v1/*.skops")
    }


def test_a_wide_model_of_format_1_still_predicts_the_same():
    """The fixture was fitted on simulated donors; the CSV holds new ones, with its predictions."""
    rows = read_cup(FIXTURES / "model_v1_rows.csv")
    saved = load_model(FIXTURES / "model_v1.skops")
    np.testing.assert_allclose(saved.model.predict(rows), rows["EXPECTED"], rtol=1e-9)
    assert saved.id_column == "CONTROLN" and len(saved.model.model_.report_) > 5


@pytest.mark.parametrize(
    ("name", "advice"), [("default", "as_of='2027-01'"), ("compare_forest", "Learn it again")]
)
def test_a_model_of_format_1_refuses_a_later_file(name, advice):
    rows = pd.read_csv(FIXTURES / "models_v1/shop_rows.csv", parse_dates=["last_order"])
    later = pd.concat([rows] * 5).assign(
        last_order=pd.date_range("2026-12-31", periods=5 * len(rows), freq="-1D")
    )
    with pytest.raises(ValueError, match=advice):
        load_model(FIXTURES / f"models_v1/shop_{name}.skops").mailing(later)


def contents(path):
    content = skops.io.load(path)  # with nothing trusted but skops's own plain types
    return content, content["about"] + content["model"]


def round_trip(model, X, path):
    save_model(describe_model(model, X), path)
    return load_model(path).model


@pytest.fixture(scope="module")
def table():
    frame = past(700)
    frame["basket"] = frame["basket"].mask(frame.index % 9 == 0)
    return frame.drop(columns="spent"), frame["spent"]


@pytest.mark.parametrize(
    "options",
    [
        *({"imputer": name} for name in ("median", "knn", "iterative")),
        {"recipe": "thesis", "selector": BorutaPackage(max_iter=3)},
        {
            "selector": RFE(LogisticRegression(), cv=2),
            "strict": True,
            "random_state": np.random.RandomState(1),
        },
        {"model": ProfitModel(ExtraTreesClassifier(10), RandomForestRegressor(10))},
    ],
    ids=["median", "knn", "iterative", "thesis", "own selector", "forests"],
)
def test_a_campaign_is_plain_data_with_equal_predictions(table, tmp_path, options):
    campaign = Campaign(**{"selector": "none", **options}).fit(*table)
    loaded = round_trip(campaign, table[0], tmp_path / "model.skops")
    np.testing.assert_allclose(loaded.predict(upcoming()), campaign.predict(upcoming()), rtol=1e-12)
    pd.testing.assert_frame_equal(loaded.report_, campaign.report_)
    content, text = contents(tmp_path / "model.skops")
    assert not re.search(r'kdd98\.|sklearn|"foreign"|"_\w', text)
    assert content["kdd98_format"] == 2 and {"kdd98", "scikit-learn"} <= content["versions"].keys()


@pytest.mark.parametrize("name", [*classifiers.CLASSIFIERS, "approximate svm", "no columns"])
def test_a_classifier_is_plain_data_with_equal_scores(table, tmp_path, monkeypatch, name):
    X = table[0][[] if name == "no columns" else ["orders", "basket", "region"]]
    monkeypatch.setattr(classifiers, "EXACT_SVM_ROWS", 100 if name == "approximate svm" else 8_000)
    model = classifiers.make_classifier(name if name in classifiers.CLASSIFIERS else "svm").fit(
        X, table[1] > 0
    )
    loaded = round_trip(model, X, tmp_path / "model.skops")
    np.testing.assert_allclose(loaded.predict_proba(X), model.predict_proba(X), rtol=1e-8)
    assert not re.search(r'kdd98\.|sklearn|"foreign"', contents(tmp_path / "model.skops")[1])


@pytest.mark.parametrize(
    "options",
    [
        {"model": ProfitModel(LogisticRegression(), Ridge())},
        {
            "model": ProfitModel(
                HistGradientBoostingClassifier(max_iter=5), HistGradientBoostingRegressor(max_iter=5)
            )
        },
        {
            "model": ProfitModel(
                make_pipeline(StandardScaler(), SVC()), make_pipeline(StandardScaler(), GammaRegressor())
            )
        },
        {"model": ProfitModel(amount=GradientBoostingRegressor(n_estimators=5))},
        {
            "imputer": SimpleImputer(strategy="most_frequent").set_output(transform="pandas"),
            "exclude": ["region"],
        },
    ],
    ids=["linear", "boosted", "pipelines", "trees", "imputer"],
)
def test_a_users_own_estimators_fit_with_weights_and_load(table, tmp_path, options):
    campaign = Campaign(selector="none", **options).fit(*table, sample_weight=1 + np.arange(700) % 3)
    loaded = round_trip(campaign, table[0], tmp_path / "model.skops")
    np.testing.assert_allclose(loaded.predict(upcoming()), campaign.predict(upcoming()), rtol=1e-10)


def test_our_step_inside_another_librarys_has_no_module_path(table, tmp_path):
    columns = make_column_transformer((MedianImputer(), ["basket"]), (OneHotEncoder(), ["region"]))
    X = table[0][["basket", "region"]]
    model = make_pipeline(columns, LogisticRegression()).fit(X, table[1] > 0)
    np.testing.assert_allclose(round_trip(model, X, tmp_path / "m").predict_proba(X), model.predict_proba(X))
    assert not any(b"kdd98." in array.tobytes() for array in contents(tmp_path / "m")[0]["arrays"])


class Homemade(Ridge):
    pass


@pytest.mark.parametrize("amount", [Homemade(), make_pipeline(FunctionTransformer(lambda X: X), Ridge())])
def test_what_could_not_be_loaded_is_refused_when_saving(table, tmp_path, amount):
    campaign = Campaign(selector="none", model=ProfitModel(amount=amount)).fit(*table)
    with pytest.raises(ValueError, match="cannot be saved"):
        save_model(describe_model(campaign, table[0]), tmp_path / "model.skops")
    assert not list(tmp_path.iterdir())


def test_every_stable_name_leads_to_its_class():
    for name in CLASSES:
        if name not in (
            "forest",
            "forest classifier",
            "binned forest classifier",
        ):  # these check their arrays
            assert stable_name(rebuilt(name, {})) == name


def test_foreign_and_damaged_files_are_refused(tmp_path):
    path = tmp_path / "model.skops"
    for content, message in [
        (LogisticRegression(), "another program"),
        ({"kdd98_format": 3}, "newer"),
        ({"kdd98_format": 1, "model": FunctionTransformer(json.loads)}, "json.loads"),
        ({"kdd98_format": 2, "model": FunctionTransformer(save_model)}, "save_model"),
    ]:
        skops.io.dump(content, path)
        with pytest.raises(ValueError, match=message):
            load_model(path)
    X = pd.DataFrame({"x": [0.0, 1, 2, 3]})
    for model in (RandomForestClassifier(1, bootstrap=False), DecisionTreeRegressor()):
        save_model(describe_model(model.fit(X, [0, 0, 1, 1]), X), path)
        content = skops.io.load(path)
        left = json.loads(content["model"])["attributes"]["left_"]["number"]
        content["arrays"][left][0] = 99
        skops.io.dump(content, path, compression=zipfile.ZIP_DEFLATED)
        with pytest.raises(ValueError, match="outside itself"):
            load_model(path)
