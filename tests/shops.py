"""Simulated shops whose truth is known, and small helpers to read what a command wrote."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

CASES = Path(__file__).parent / "fixtures" / "cases"


def shop(n, seed=0, month="2026-01", first_id=0):
    """Customers mailed in `month`. Recent and frequent buyers respond; `truth` is the expected amount."""
    rng = np.random.default_rng(seed)
    orders = rng.poisson(3, n)
    days = rng.integers(1, 730, n)
    basket = rng.gamma(6, 5, n).round(2)
    chance = 0.3 * np.exp(-days / 200) * (0.4 + 0.2 * orders)
    bought = rng.random(n) < chance
    return pd.DataFrame(
        {
            "customer_id": [f"C{number:06}" for number in range(first_id, first_id + n)],
            "orders": orders,
            "basket": basket,
            "region": rng.choice(["north", "south", "east"], n),
            "last_order": pd.Timestamp(month) - pd.to_timedelta(days, unit="D"),
            "spent": np.where(bought, 0.6 * basket * rng.gamma(9, 1 / 9, n), 0).round(2),
            "truth": chance.clip(max=1) * 0.6 * basket,
        }
    )


def past(n=2_000, seed=0, month="2026-01"):
    return shop(n, seed, month).drop(columns="truth")


def upcoming(n=1_000, seed=1, month="2026-01"):
    return shop(n, seed, month, first_id=500_000).drop(columns=["spent", "truth"])


def noise(n, seed, width=10):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, width)).round(3)).add_prefix("noise_")
    frame["noise_level"] = rng.choice(list("abcde"), n)
    frame["spent"] = (rng.random(n) < 0.08) * rng.gamma(4, 4, n).round(2)
    return frame


QUICK = {"amount": "spent", "cost": 1.0, "selector": "none", "folds": 2, "trees": False}
OPTIONS = ["--amount", "spent", "--cost", "1", "--selector", "none", "--folds", "2", "--no-trees"]


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path


def read_list(path):
    return pd.read_csv(path, dtype={"customer_id": str})


def read_summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())
