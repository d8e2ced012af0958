"""The second paper's claim: label distributions help where labels are scarce or imbalanced."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.harness import MALL, mean_and_spread, picture, publish, quick_fit, table

SEEDS, TEST_EVERY = (0, 1, 2), 6
LABELS = {
    **{f"{n} frames": (f"subset.frames={n}",) for n in (20, 50, 200, 800)},
    "over 30 thinned": ("subset.above=30", "subset.keep=0.1"),
    "over 30 removed": ("subset.above=30",),
}
DEEP = (
    "dataset.supervision=counts",
    "short_side=480",
    "solver.counts.tuning_length=0.25",
    "solver.rounds=1",
)
FAMILIES = {
    "The default network": {
        "`ldl`": (*DEEP, "head=ldl"),
        "`regression`": (*DEEP, "head=regression"),
    },
    "Hand-crafted features": {
        "IIS-LDL": ("experiment=zhang2015",),
        "ridge": ("experiment=zhang2015_ridge",),
    },
}


def main():
    figure = Figure((10, 3.8), dpi=120, layout="constrained")
    columns, shared = {}, {}
    for axes, (family, methods) in zip(figure.subplots(1, 2), FAMILIES.items(), strict=True):
        for shift, (name, method) in zip((-0.06, 0.06), methods.items(), strict=True):
            every, vectors = (TEST_EVERY, None) if method[0] == DEEP[0] else (1, shared)
            errors = np.array(
                [
                    [
                        quick_fit(MALL, [*method, *labels, f"seed={s}"], every, vectors)["mae"]
                        for s in SEEDS
                    ]
                    for labels in LABELS.values()
                ]
            )
            mean, deviation = errors.mean(axis=1), errors.std(axis=1, ddof=1)
            columns[name] = list(map(mean_and_spread, errors))
            axes.errorbar(
                np.arange(len(LABELS)) + shift, mean, deviation, fmt="o", label=name.strip("`")
            )
        axes.set(title=family, ylabel="test MAE")
        axes.set_xticks(range(len(LABELS)), [name.replace(" ", "\n") for name in LABELS])
        axes.legend(frameon=False)
    publish(
        "labels",
        "Scarce and imbalanced labels",
        "Mall, from counts alone: the test MAE, as the mean and standard deviation of "
        f"{len(SEEDS)} seeds. A seed also picks the frames. Thinning keeps a tenth of the frames "
        "with more than 30 people. The network starts from the ready model, with "
        f"`{' '.join(DEEP)}`: its steps grow with the labels, and it sees every frame. It is "
        f"scored on every {TEST_EVERY}th test frame. The hand-crafted features take their "
        "background from all training frames, which needs no labels.",
        table(["Labels", *columns], list(zip(LABELS, *columns.values(), strict=True))),
        picture(figure, "labels", "Test MAE by amount and balance of labels"),
    )


if __name__ == "__main__":
    main()
