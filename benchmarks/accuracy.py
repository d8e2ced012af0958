"""Train on whole data sets through the command line, and tabulate the test errors.

python -m benchmarks.accuracy [NAME...] [--runs FOLDER]

A run that has finished is read, not repeated, so several of these can fill one folder at once.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.harness import MALL, UCSD, hardware, table

COUNTS = "dataset.supervision=counts"
# The overrides, and the number of seeds.
CASES = {
    "mall": (MALL, 3),
    "mall_best": (("experiment=mall_best",), 1),
    "mall_counts": ((*MALL, COUNTS), 1),
    "ucsd": (UCSD, 1),
    "ucsd_counts": ((*UCSD, COUNTS), 1),
    "shanghaitech_b": (("experiment=shanghaitech_b",), 1),
}


def metrics_of(overrides, seed, folder):
    if not folder.exists():
        train = [sys.executable, "-m", "crowdnet", "train", "--out", folder]
        subprocess.run([*train, *overrides, f"seed={seed}"], check=True)
    file = folder / "metrics.json"
    return json.loads(file.read_text()) if file.exists() else None


def row(name, runs):
    def mean(key):
        return float(np.mean([run["test"][key] for run in runs]))

    seeds = ", ".join(f"{run['test']['mae']:.2f}" for run in runs)
    minutes = f"{max(run['seconds'] for run in runs) / 60:.1f}"
    errors = mean("mae"), seeds, mean("rmse"), f"{mean('bias'):+.2f}"
    return name, *errors, f"{mean('coverage'):.0%}", f"{mean('interval_width'):.1f}", minutes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--runs", type=Path, default=Path("runs/accuracy"))
    options = parser.parse_args()
    rows = []
    for name in options.names:
        overrides, seeds = CASES[name]
        runs = [metrics_of(overrides, n, options.runs / f"{name}_{n}") for n in range(seeds)]
        if all(runs):
            rows.append(row(name, runs))
    header = ["Name", "MAE", "By seed", "RMSE", "Bias", "Coverage", "Width", "Minutes"]
    print(hardware(), table(header, rows), sep="\n\n")


if __name__ == "__main__":
    main()
