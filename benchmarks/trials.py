"""What a contact adds: our model beside four uplift learners, on public and on simulated trials.

On a public trial, each contender learns from a random half and ranks the other half, five times over. Its
quality is the area under its gain curve, over the mean outcome. `blocks` holds that area in twenty fixed
sets of people, from which the noise of a difference between two contenders follows. On a simulated trial,
its quality is the profit that it loses to a rule that knows the truth, for each 1,000 people. Its time is
processor time for one fit, without predicting.
"""

import sys
import time
from dataclasses import replace
from functools import partial

from harness import HERE, SHARED, Case, Peer, main, threads

SPLITS = range(5)
N_BLOCKS = 20
N_CHECKS = 80
SIMULATED = {"people": 20_000, "cost": 0.60, "seeds": range(10)}
# The files, the treatment's column, its two groups, the outcome, and a pattern for what is no feature.
TRIALS = {
    "hillstrom, visit": (["hillstrom"], "segment", "Womens E-Mail", "No E-Mail", "visit", "conversion|spend"),
    "hillstrom, spend": (["hillstrom"], "segment", "Womens E-Mail", "No E-Mail", "spend", "conversion|visit"),
    "information": (["information_train", "information_valid"], "TREATMENT", 1, 0, "PURCHASE", "UNIQUE_ID"),
    "karlan_list": (["karlan_list"], "treatment", 1, 0, "out_amountgive", "out_|treat_|stateresponse"),
    "social_pressure": (["social_pressure"], "messages", "Neighbors", "Control", "primary2006", "^$"),
}
PACKAGES = ("lightgbm==4.7.0", "econml==0.17.1", "causalml==0.18.0", "lazy-loader")


def load(name):
    import numpy as np
    import pandas as pd

    files, column, treated, control, outcome, others = TRIALS[name]
    X = pd.concat([pd.read_csv(SHARED / "trials" / f"{file}.csv.gz") for file in files], ignore_index=True)
    X = X[X[column].isin([treated, control])].replace(-999, np.nan).dropna(subset=outcome, ignore_index=True)
    w = (X.pop(column) == treated).to_numpy(dtype=int)
    y = X.pop(outcome).to_numpy(dtype=float)
    return X.drop(columns=X.filter(regex=others).columns), w, y


def timed(fit, X, w, y):
    start = time.process_time()
    predict = fit(X, w, y)
    return predict, time.process_time() - start


def on_public_trial(fit, name, splits=SPLITS):
    import numpy as np
    from scipy.stats import rankdata
    from sklearn.model_selection import train_test_split

    X, w, y = load(name)

    def job():
        areas, seconds, blocks = [], [], np.zeros(N_BLOCKS)
        for seed in splits:
            strata = 2 * w + (y > 0)
            train, test = train_test_split(range(len(y)), test_size=0.5, stratify=strata, random_state=seed)
            predict, spent = timed(fit, X.iloc[train], w[train], y[train])
            ranks = (rankdata(predict(X.iloc[test])) - 0.5) / len(test)
            share = w[test].mean()
            terms = y[test] * (w[test] - share) / (share * (1 - share)) * (ranks - 0.5) / y[test].sum()
            blocks += N_BLOCKS * np.bincount(np.array(test) % N_BLOCKS, terms) / len(splits)
            areas.append(round(float(terms.sum()), 5))
            seconds.append(spent)
        detail = {"splits": areas, "blocks": blocks.round(5).tolist()}
        return {"seconds": float(np.mean(seconds)), "area": float(np.mean(areas)), **detail}

    return job


def on_simulated_trials(fit, effect, seeds=SIMULATED["seeds"]):
    import numpy as np

    sys.path.append(str(HERE.parent))  # a peer's environment does not hold kdd98
    from kdd98.uplift.simulation import simulate_trial

    hidden = ["customer_id", "group", "spent", "true_effect"]

    def job():
        lost, seconds = [], []
        for seed in seeds:
            past = simulate_trial(SIMULATED["people"], effect, seed)
            new = simulate_trial(SIMULATED["people"], effect, 1_000 + seed)
            w = (past["group"] == "letter").to_numpy(dtype=int)
            predict, spent = timed(fit, past.drop(columns=hidden), w, past["spent"].to_numpy())
            profits = new["true_effect"].to_numpy() - SIMULATED["cost"]
            mailed = predict(new.drop(columns=hidden)) > SIMULATED["cost"]
            lost.append(1_000 * np.mean(profits.clip(0) - profits * mailed))
            seconds.append(spent)
        best = 1_000 * profits.clip(0).mean()
        return {"seconds": float(np.mean(seconds)), "lost": float(np.mean(lost)), "best_profit": float(best)}

    return job


def intervals(effect, is_random, first_seed):
    """How often a plan's 95 % intervals hold the truth, and how often it says that people differ."""
    import numpy as np
    import pandas as pd

    from kdd98 import plan_campaign, simulate_trial

    cost = SIMULATED["cost"]
    seeds = range(first_seed, first_seed + N_CHECKS)

    def holds(figures, lines, people):
        profit = (people["true_effect"] - cost).to_numpy() @ (lines["decision"] == "mail").to_numpy()
        return figures["profit_low"] - 0.01 <= profit <= figures["profit_high"] + 0.01

    def checked(seed):
        past, new = (simulate_trial(10_000, effect, seed + offset) for offset in (0, N_CHECKS))
        if not is_random:  # good customers were less often left alone
            stays = np.random.default_rng([seed, 1]).random(len(past)) < 1 / np.sqrt(past["orders"])
            past = past[stays | (past["group"] == "letter")]
        options = {"amount": "spent", "cost": cost, "treatment": "group", "exclude": "true_effect"}
        plan = plan_campaign(past, score=new, seed=seed, **options)
        tested = replace(plan, scored=None)
        everyone = plan.summary["trial"]["rivals"][0]["interval"]
        return {
            "tested_list": holds(tested.summary["list"], tested.mailing(), past),
            "with_budget": holds(tested.what_if(budget=2_000).iloc[0], tested.mailing(budget=2_000), past),
            "everyone": everyone[0] <= (past["true_effect"] - cost).sum() <= everyone[1],
            "next_list": holds(plan.summary["list"], plan.mailing(), new),
            "has_letters": plan.summary["letters"] > 0,
            "tells_apart": plan.summary["informative"],
        }

    return lambda: pd.DataFrame(map(checked, seeds)).mean().to_dict() | {"trials": len(seeds)}


def ours(X, w, y):
    from kdd98 import Campaign

    return Campaign(treatment="in_group", control=0).fit(X.assign(in_group=w), y).predict


def on_numbers(fit, X, w, y):
    """A peer, on the table as a matrix: text becomes indicators, and a gap becomes the median."""
    import pandas as pd

    coded = pd.get_dummies(X, dtype=float)

    def matrix(rows):
        rows = pd.get_dummies(rows, dtype=float).reindex(columns=coded.columns, fill_value=0)
        return rows.fillna(coded.median()).to_numpy(dtype=float)

    predict = fit(matrix(X), w, y)
    return lambda rows: predict(matrix(rows))


def boosted(X, y):
    """LightGBM, as the mean of five early-stopped folds."""
    import lightgbm
    import numpy as np
    from sklearn.model_selection import KFold

    options = {"objective": "binary" if y.max() == 1 else "regression", "learning_rate": 0.04}
    options |= {"num_leaves": 12, "num_threads": threads(), "verbose": -1}
    models = []
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        learning, held_out = (lightgbm.Dataset(X[rows], y[rows]) for rows in (train, test))
        stop = lightgbm.early_stopping(50, verbose=False)
        models.append(lightgbm.train(options, learning, 2_000, [held_out], callbacks=[stop]))
    return lambda rows: np.mean([model.predict(rows) for model in models], axis=0)


def one_model(X, w, y):
    import numpy as np

    predict = boosted(np.column_stack([X, w]), y)

    def with_treatment(rows, value):
        return predict(np.column_stack([rows, np.full(len(rows), value)]))

    return lambda rows: with_treatment(rows, 1) - with_treatment(rows, 0)


def two_models(X, w, y):
    treated, control = (boosted(X[w == group], y[w == group]) for group in (1, 0))
    return lambda rows: treated(rows) - control(rows)


def small_booster():
    from lightgbm import LGBMRegressor

    return LGBMRegressor(
        learning_rate=0.04, num_leaves=12, min_child_samples=100, n_jobs=threads(), verbose=-1
    )


def causal_forest(X, w, y):
    """Its default of 100 trees, with leaves of at least 50 people, on the residuals of a small LightGBM."""
    from econml.dml import CausalForestDML
    from sklearn.dummy import DummyClassifier

    forest = CausalForestDML(
        model_y=small_booster(),
        model_t=DummyClassifier(),
        discrete_treatment=True,
        min_samples_leaf=50,
        n_jobs=threads(),
        random_state=0,
    )
    return forest.fit(y, w, X=X).effect


def x_learner(X, w, y):
    """Four small LightGBM models, told the true share of the treated."""
    import numpy as np
    from causalml.inference.meta import BaseXRegressor

    learner = BaseXRegressor(small_booster())
    learner.fit(X, treatment=w, y=y, p=np.full(len(y), w.mean()))
    return lambda rows: learner.predict(rows, p=np.full(len(rows), w.mean())).ravel()


PEERS = {
    "LightGBM one model": one_model,
    "LightGBM two models": two_models,
    "Causal forest": causal_forest,
    "X-learner": x_learner,
}


def case(judge, name, data):
    peers = [
        Peer(
            title,
            partial(judge, partial(on_numbers, fit), name),
            2 if fit is causal_forest else None,
            PACKAGES,
            python="3.11",  # causalml has no build for the project's Python
        )
        for title, fit in PEERS.items()
    ]
    return Case("Fit what a contact adds", data, partial(judge, ours, name), peers)


if __name__ == "__main__":
    effects = ("none", "constant", "proportional", "harmful")
    cases = [case(on_public_trial, name, name) for name in TRIALS]
    cases += [case(on_simulated_trials, name, f"simulated, {name}") for name in effects]
    checks = {name: (name, True) for name in effects} | {"harmful, not random": ("harmful", False)}
    for number, (name, setting) in enumerate(checks.items(), start=1):
        check = partial(intervals, *setting, first_seed=1_000 * number)
        cases.append(Case("Check the intervals", f"simulated, {name}", check))
    main(cases)
