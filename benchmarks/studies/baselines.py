"""Both papers' methods and baselines, as whole runs on Mall and on four UCSD clips."""

import tempfile

import numpy as np

from benchmarks.harness import MALL, UCSD, picture, publish, table
from crowdnet.pipeline.config import compose
from crowdnet.pipeline.entry import train
from crowdnet.report.figures import canvas

SHENG = "experiment=sheng2016 backbone=mobilenet"
# The overrides, then the MAE / MSE that Sheng et al. print for Mall and for all of UCSD.
METHODS = {
    "LBP": ("experiment=lbp", "", ""),
    "HF": (f"{SHENG} encoder=holistic", "3.93 / 24.28", "3.51 / 18.70"),
    "SPPF": (f"{SHENG} encoder=spp", "3.17 / 20.84", "3.47 / 17.46"),
    "LFV": (f"{SHENG} encoder=vlad", "3.46 / 18.44", "3.37 / 18.14"),
    "W-VLAD": (SHENG, "2.86 / 13.05", "2.41 / 9.12"),
    "Ridge": ("experiment=zhang2015_ridge", "", ""),
    "CA-RR": ("experiment=zhang2015_carr", "3.43 / 17.7", ""),
    "IIS-LDL": ("experiment=zhang2015", "", ""),
}


def measure(dataset, overrides):
    with tempfile.TemporaryDirectory() as folder:
        metrics = train(compose([*dataset, *overrides.split(), "logger=csv"]) | {"run_dir": folder})
    print(*dataset[:1], overrides, metrics, flush=True)
    return metrics


def main():
    runs = {name: [measure(data, row[0]) for data in (MALL, UCSD)] for name, row in METHODS.items()}
    rows = []
    for name, (overrides, on_mall, on_ucsd) in METHODS.items():
        mall, ucsd = ("{mae:.2f} / {mse:.2f}".format(**run["test"]) for run in runs[name])
        rows.append(
            (name, f"`{overrides}`", mall, on_mall, ucsd, on_ucsd, round(runs[name][0]["seconds"]))
        )
    mall, ucsd = (f"{run['mean_guess_mae']:.2f}" for run in runs["LBP"])
    rows.append(("The training mean", "", mall, "", ucsd, "", ""))

    figure, axes = canvas("", "test MAE", width=8)
    for column, label in enumerate(("Mall", "UCSD, 4 clips")):
        errors = [pair[column]["test"]["mae"] for pair in runs.values()]
        axes.bar(np.arange(len(runs)) + 0.4 * column - 0.2, errors, 0.4, label=label)
    axes.set_xticks(range(len(runs)), list(runs))
    axes.legend(frameon=False)
    header = [
        "Method",
        "Overrides",
        "Mall",
        "Paper",
        "UCSD, 4 clips",
        "Paper, 10 clips",
        "Mall, seconds",
    ]
    publish(
        "baselines",
        "The papers' methods and baselines",
        "Test MAE / MSE, from counts alone, one seed. The backbone is the ready model's, frozen, "
        "and not the paper's Cityscapes network. Four UCSD clips do not compare with ten.",
        table(header, rows),
        picture(figure, "baselines", "Test MAE of each method"),
    )


if __name__ == "__main__":
    main()
