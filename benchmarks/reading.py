"""Reading the full-size simulated cup, beside Arrow and pandas, and streaming a much longer file."""

import gzip
import tempfile
from pathlib import Path

from harness import Case, Peer, main

FOLDER = tempfile.TemporaryDirectory()
ROWS = 95_412


def cup_file(copies=1):
    """The simulated cup as CSV, or its rows many times over in one gzipped file."""
    import subprocess
    import sys

    path = Path(FOLDER.name, "cup.csv")
    code = f"import kdd98, sys; kdd98.simulate_cup({ROWS}, 0).to_csv(sys.argv[1], index=False)"
    subprocess.run([sys.executable, "-c", code, path], check=True)
    if copies == 1:
        return path
    with path.open("rb") as text, path.with_suffix(".csv.gz").open("wb") as file:
        file.write(gzip.compress(text.readline()))
        rows = gzip.compress(text.read(), 1)
        file.writelines([rows] * copies)
    return path.with_suffix(".csv.gz")


def whole():
    from kdd98 import read_cup

    path = cup_file()
    return lambda: {"rows": len(read_cup(path))}


def whole_arrow(as_frame=True):
    import pyarrow.csv

    path = cup_file()

    def job():
        table = pyarrow.csv.read_csv(path)
        return {"rows": len(table.to_pandas() if as_frame else table)}

    return job


def whole_pandas():
    import pandas as pd

    from kdd98.cup.schema import CUP_KINDS

    path, types = cup_file(), {name: "str" for name, kind in CUP_KINDS.items() if kind == "text"}
    return lambda: {
        "rows": len(pd.read_csv(path, dtype=types, na_values=["", " ", "."], keep_default_na=False))
    }


def streamed():
    from kdd98.cup.schema import CUP_KINDS
    from kdd98.data.source import Source

    path = cup_file(copies=37)
    return lambda: {"rows": sum(map(len, Source(path).blocks(CUP_KINDS, {})))}


if __name__ == "__main__":
    main(
        [
            Case(
                "Read a CSV file",
                "simulated cup, 95,412 x 481",
                whole,
                [
                    Peer("pyarrow.csv.read_csv, to a data frame", whole_arrow, target=1 / 1.3),
                    Peer("pyarrow.csv.read_csv, to an Arrow table", lambda: whole_arrow(as_frame=False)),
                    Peer("pandas.read_csv, told the types", whole_pandas),
                ],
            ),
            Case(
                "Stream a gzipped CSV file",
                "simulated cup 37 times over, 3,530,244 x 481",
                streamed,
                memory_target=1,
            ),
        ]
    )
