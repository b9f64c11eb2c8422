"""The CoIL Challenge 2000, from one run of the command line: the buyers among the best 800 of its test.

The contest's first 5,822 rows train, and the other 4,000 are the test, of whom 238 hold a caravan policy.
With a value of 1 and no cost, the validation profit is the number of them on the list.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import SHARED, Case, main
from tables import COIL_TRAINING_ROWS

COMMAND = (
    "run train.csv --response CARAVAN --positive insurance --value 1 --cost 0 --budget 800 "
    "--id customer --score test.csv --targets targets.csv --out result"
)


def ours():
    import pandas as pd

    people = pd.read_csv(SHARED / "campaigns/coil2000.csv.gz").rename_axis("customer")
    test = people[COIL_TRAINING_ROWS:]

    def job():
        with tempfile.TemporaryDirectory() as folder:
            people[:COIL_TRAINING_ROWS].to_csv(Path(folder, "train.csv"))
            test.drop(columns="CARAVAN").to_csv(Path(folder, "test.csv"))
            test["CARAVAN"].to_csv(Path(folder, "targets.csv"))
            program = Path(sys.executable).with_name("kdd98")
            subprocess.run([program, *COMMAND.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL)
            scored = json.loads(Path(folder, "result/summary.json").read_text())["scored"]
        return {
            "letters": scored["mailed"],
            "buyers_found": round(scored["net_profit"]),
            "buyers_forecast": round(scored["forecast_profit"]),
            "buyers": round(scored["mail_all_profit"]),
        }

    return job


if __name__ == "__main__":
    main([Case("kdd98 run with a budget of 800", "coil2000, its official test", ours)])
