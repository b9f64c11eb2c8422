"""One whole campaign beside the thesis's recipe from stock libraries, and scoring a very long file."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from harness import Case, Peer, main, threads
from reading import FOLDER, cup_file


def ours():
    from kdd98 import Campaign, simulate_cup

    donors = simulate_cup()
    return lambda: {"selected": len(Campaign().fit(donors, donors["TARGET_D"]).selected_features_)}


def thesis():
    """Cleaning and features are ours, and are not timed; the rest is the stock libraries."""
    import category_encoders
    import numpy as np
    from boruta import BorutaPy
    from scipy.stats import boxcox
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from kdd98 import Cleaner, FeatureEngineer, SparseDropper, simulate_cup

    donors = simulate_cup()
    gifts = donors["TARGET_D"].to_numpy()
    gave = gifts > 0
    frame = make_pipeline(Cleaner(), FeatureEngineer(history=False), SparseDropper()).fit_transform(donors)
    levels = frame.select_dtypes("str").nunique()

    def job():
        matrix = make_pipeline(
            category_encoders.OneHotEncoder(cols=list(levels.index[levels <= 10])),
            category_encoders.BinaryEncoder(cols=list(levels.index[levels > 10])),
            SimpleImputer(strategy="median"),
        ).fit_transform(frame)
        forest = RandomForestClassifier(class_weight="balanced", max_depth=5, n_jobs=threads())
        matrix = BorutaPy(forest, n_estimators="auto", random_state=0).fit_transform(matrix, gave)
        rows = np.append(
            np.flatnonzero(~gave), np.random.default_rng(0).choice(np.flatnonzero(gave), (~gave).sum())
        )
        logistic = LogisticRegression(l1_ratio=0.5, solver="saga", tol=1e-2)
        make_pipeline(StandardScaler(), logistic).fit(matrix[rows], gave[rows])
        RandomForestRegressor(n_jobs=threads()).fit(matrix[gave], boxcox(gifts[gave])[0])
        return {"selected": matrix.shape[1]}

    return job


def scoring(copies):
    """The command itself, in this process so that its memory is measured. The model is fitted in another."""
    from kdd98.cli.commands import app

    model, out = Path(FOLDER.name, "model.skops"), Path(FOLDER.name, "mailing.csv")
    code = (
        "import sys, kdd98; from kdd98.studies.storage import describe_model, save_model;"
        "d = kdd98.simulate_cup(20_000, 1); c = kdd98.Campaign().fit(d, d['TARGET_D']);"
        "save_model(describe_model(c, d, id_column='CONTROLN'), sys.argv[1])"
    )
    subprocess.run([sys.executable, "-c", code, model], check=True)
    path = cup_file(copies)
    return lambda: app(["score", str(model), str(path), "--out", str(out)], standalone_mode=False)


if __name__ == "__main__":
    rival = Peer("the thesis's recipe from stock libraries", thesis, target=20)
    main(
        [
            Case("Fit a campaign", "simulated cup, 95,412 x 481", ours, [rival], memory_target=3),
            Case(
                "kdd98 score",
                "simulated cup 4 times over, 381,648 x 481",
                partial(scoring, 4),
                memory_target=2,
            ),
            Case(
                "kdd98 score",
                "simulated cup 37 times over, 3,530,244 x 481",
                partial(scoring, 37),
                memory_target=2,
            ),
        ]
    )
