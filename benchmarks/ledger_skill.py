"""The forecast beside five peers, on four public ledgers.

Each contender sees the lines before a cut-off, and forecasts each known customer's amount in the period after
it. Its skill is one minus its Poisson deviance over that of the period's mean amount. The peers that learn do
so from the one period before the cut-off.
"""

from functools import partial

from harness import Case, Peer, main
from ledger_tables import by_day, plain_features, read_ledger, spent
from tables import lightgbm, two_stages

# The ledger, the first day of the period, and its months.
MAIN = [("cdnow", "1998-01-01", 6), ("online_retail", "2011-09-01", 3), ("journey", "2017-10-01", 3)]
# These were written down before any forecast was made for them.
OTHER = [
    *[("cdnow", "1998-02-01", 3), ("cdnow", "1998-04-01", 3)],
    *[("online_retail", "2011-09-08", 3), ("online_retail", "2011-10-01", 2)],
    *[("journey", "2017-10-15", 1), ("journey", "2017-11-01", 2)],
    *[("german_books", "2013-08-01", 12), ("german_books", "2014-02-01", 6)],
]
# The model is developed on these. Each period ends before any of the above begins.
DEVELOPMENT = [
    *[("cdnow", "1997-09-01", 4), ("cdnow", "1997-10-01", 3), ("cdnow", "1997-11-01", 2)],
    *[("online_retail", "2011-06-01", 3), ("online_retail", "2011-07-01", 2)],
    *[("journey", "2017-07-01", 3), ("journey", "2017-08-01", 2)],
    *[("german_books", "2011-08-01", 12), ("german_books", "2013-02-01", 6)],
]
PEER_PACKAGES = ("lightgbm==4.7.0", "scikit-learn", "pandas")


def contender(forecast, name, as_of, months):
    import numpy as np
    import pandas as pd
    from sklearn.metrics import mean_poisson_deviance

    lines = read_ledger(name)
    cutoff = pd.Timestamp(as_of)
    period = pd.DateOffset(months=months)
    history = lines[lines["date"] < cutoff]
    people = np.unique(history["id"])
    actual = spent(lines, people, cutoff, cutoff + period)

    def job():
        expected = np.clip(np.asarray(forecast(history, people, cutoff, period)), 1e-9, None)
        constant = np.full(len(actual), actual.mean())
        skill = 1 - mean_poisson_deviance(actual, expected) / mean_poisson_deviance(actual, constant)
        return {"skill": float(skill), "total_error": float(expected.sum() / actual.sum() - 1)}

    return job


def ours(history, people, cutoff, period):
    from kdd98 import forecast_ledger

    horizon = f"{period.months}m"
    result = forecast_ledger(history, id="id", date="date", amount="amount", horizon=horizon, as_of=cutoff)
    return result.frame.set_index("id").loc[people, "expected_amount"]


def last_period(history, people, cutoff, period):
    """The last period again. A fifth of the mean is mixed in, because a forecast of 0 can never be right."""
    amounts = spent(history, people, cutoff - period, cutoff)
    return 0.8 * amounts + 0.2 * amounts.mean()


def buy_till_you_die(kind, history, people, cutoff, period):
    """A model of lifetimes for the number of days, times its gamma-gamma model of a day's amount."""
    import lifetimes
    import numpy as np
    from lifetimes.utils import ConvergenceError

    table = plain_features(history, people, cutoff).dropna()
    weeks = [table["size"] - 1, (table["tenure"] - table["recency"]) / 7, table["tenure"] / 7]
    for penalty in (0, 0.001, 0.01, 0.1):  # the least with which it converges
        try:
            model = getattr(lifetimes, kind)(penalty).fit(*weeks)
        except ConvergenceError:
            continue
        with np.errstate(all="ignore"):
            counts = model.predict(((cutoff + period) - cutoff).days / 7, *weeks)
        if np.isfinite(counts).all():
            break
    unit = by_day(history)["amount"].median()
    values = lifetimes.GammaGammaFitter().fit(table["size"], table["mean"] / unit)
    expected = counts * unit * values.conditional_expected_average_profit(table["size"], table["mean"] / unit)
    return expected.reindex(people).fillna(expected.min())


def learned(predict, history, people, cutoff, period):
    earlier = history.loc[history["date"] < cutoff - period, "id"].unique()
    X = plain_features(history, earlier, cutoff - period)
    y = spent(history, earlier, cutoff - period, cutoff).to_numpy()
    return predict(X, y, plain_features(history, people, cutoff))


def campaign(X, y, X_new):
    from kdd98 import Campaign

    return Campaign().fit(X, y).predict(X_new)


PEERS = {
    "The last period again": (last_period, ()),
    "BG/NBD": (partial(buy_till_you_die, "BetaGeoFitter"), ()),
    "MBG/NBD": (partial(buy_till_you_die, "ModifiedBetaGeoFitter"), ()),
    "LightGBM": (partial(learned, partial(two_stages, lightgbm)), PEER_PACKAGES),
    "Campaign": (partial(learned, campaign), ()),
}


def case(task, name, as_of, months):
    peers = [
        Peer(title, partial(contender, forecast, name, as_of, months), packages=packages)
        for title, (forecast, packages) in PEERS.items()
    ]
    return Case(task, f"{name}, {as_of}, {months}m", partial(contender, ours, name, as_of, months), peers)


if __name__ == "__main__":
    tasks = {"Forecast, main cut-off": MAIN, "Forecast, other cut-off": OTHER}
    main([case(task, *cutoff) for task, cutoffs in tasks.items() for cutoff in cutoffs])
