"""A ledger's features beside lifetimes' and featuretools', and the forecast of a very large ledger.

The features are made from a frame in memory. The large ledgers are simulated, and are read from unsorted CSV
files of up to 3.4 GB, which are kept in `.cache/`.
"""

import json
import multiprocessing
import tempfile
import warnings
from functools import partial
from pathlib import Path

from harness import HERE, Case, Peer, main
from ledger_tables import path_of, read_ledger

CUTOFFS = {"journey": "2017-10-01", "online_retail": "2011-09-01", "german_books": "2014-08-01"}
CUTOFFS |= {"cdnow": "1998-01-01"}
FEATURETOOLS = ("featuretools==1.31.0", "pandas<2.3", "numpy<2", "setuptools<80")
PEOPLE = 2_000_000
YEARS_A_PERSON = 0.949  # how long a simulated person is a customer, on average


def ours(name):
    from kdd98 import ledger_features

    lines = read_ledger(name)

    def job():
        table = ledger_features(lines, id="id", date="date", amount="amount", as_of=CUTOFFS[name])
        return {"features": table.shape[1]}

    return job


def lifetimes(name):
    from lifetimes.utils import summary_data_from_transaction_data

    lines = read_ledger(name)

    def job():
        table = summary_data_from_transaction_data(
            lines, "id", "date", "amount", observation_period_end=CUTOFFS[name]
        )
        return {"features": table.shape[1]}

    return job


def featuretools(name):
    """Its nearest primitives: on the whole history, and the counts and sums in three recent windows."""
    import featuretools as ft
    import pandas as pd

    lines = read_ledger(name)
    whole = ["count", "sum", "mean", "max", "std", "first", "last", "trend"]
    whole += ["time_since_last", "time_since_first", "avg_time_between"]

    def job():
        entities = ft.EntitySet().add_dataframe(
            lines.copy(), "lines", "line", make_index=True, time_index="date"
        )
        entities.normalize_dataframe("lines", "people", "id")
        entities.add_last_time_indexes()
        options = {"entityset": entities, "target_dataframe_name": "people", "trans_primitives": []}
        options |= {"cutoff_time": pd.Timestamp(CUTOFFS[name]), "include_cutoff_time": False, "max_depth": 1}
        tables = [ft.dfs(agg_primitives=whole, **options)[0]]
        for days in (30, 90, 365):
            tables.append(
                ft.dfs(agg_primitives=["count", "sum"], training_window=f"{days} days", **options)[0]
            )
        return {"features": sum(table.shape[1] for table in tables)}

    return job


def command(*arguments):
    """A job that runs `kdd98 forecast` in this process, with its imports, and writes all its files."""

    def job():
        from kdd98.cli.commands import app

        with tempfile.TemporaryDirectory() as folder:
            app(["forecast", *map(str, arguments), "--out", folder], standalone_mode=False)
            summary = json.loads(Path(folder, "summary.json").read_text())
        return {"lines": summary["lines"]["lines"], "people": summary["people"]}

    return job


def write_simulated(path, n_lines):
    import pyarrow as pa
    import pyarrow.csv

    from kdd98.core.files import whole_files
    from kdd98.ledger.simulation import simulate_ledger

    lines = simulate_ledger(PEOPLE, yearly=(n_lines / PEOPLE - 1) / YEARS_A_PERSON)
    with whole_files(path) as (draft,):
        pyarrow.csv.write_csv(pa.Table.from_pandas(lines), draft)


def large(millions):
    path = HERE.parent / ".cache" / f"ledger_{millions}.csv"
    if not path.exists():  # in another process, whose memory does not count
        writer = multiprocessing.Process(target=write_simulated, args=(path, millions * 10**6))
        writer.start()
        writer.join()
    return command(path, "--id", "customer", "--date", "date", "--amount", "amount", "--horizon", "6m")


def journey():
    columns = ["--id", "household_id", "--date", "transaction_timestamp", "--amount", "sales_value"]
    return command(path_of("journey"), *columns, "--horizon", "3m", "--as-of", CUTOFFS["journey"])


def features(name):
    peers = [
        Peer("lifetimes", partial(lifetimes, name), target=2),
        Peer("featuretools", partial(featuretools, name), target=20, packages=FEATURETOOLS, python="3.11"),
    ]
    return Case("Features of a ledger", name, partial(ours, name), peers)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cases = [*map(features, CUTOFFS), Case("kdd98 forecast", "journey", journey)]
    for size in (25, 50, 100):
        data = f"{size} million simulated lines of 2 million people"
        cases.append(Case("kdd98 forecast", data, partial(large, size), memory_target=6))
    main(cases)
