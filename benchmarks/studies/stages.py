"""What each stage of the default model adds, on Mall."""

import numpy as np

from benchmarks.harness import MALL, picture, publish, quick_fit, table
from crowdnet.report.figures import MODEL, canvas

STEPS, TEST_EVERY, SEEDS = 1200, 4, (0, 1)
COMMON = ("start=pretrained", "short_side=480", f"solver.steps={STEPS}", "solver.rounds=1")
VARIANTS = {
    "default": (),
    "a linear layer on the cells, no W-VLAD": ("encoder=linear",),
    "hard assignment (VLAD)": ("encoder=vlad",),
    "no sub-cells (no LAF)": ("encoder.subcells=1",),
    "regression head": ("head=regression",),
}


def main():
    errors = {
        name: [
            quick_fit(MALL, [*COMMON, *change, f"seed={seed}"], TEST_EVERY)["mae"] for seed in SEEDS
        ]
        for name, change in VARIANTS.items()
    }
    figure, axes = canvas("test MAE, one dot a seed", "", width=7)
    for name, values in reversed(errors.items()):
        axes.plot(values, [name] * len(values), "o-", color=MODEL)
    rows = [
        (name, " ".join(f"`{o}`" for o in VARIANTS[name]), float(np.mean(values)), *values)
        for name, values in errors.items()
    ]
    publish(
        "stages",
        "What each stage adds",
        f"Mall with points, scored on every {TEST_EVERY}th test frame. Every variant starts from "
        "ImageNet, since the ready model would favour its own design, and trains briefly: "
        f"`{' '.join(COMMON)}`.",
        table(["Variant", "Override", "Mean MAE", *(f"Seed {seed}" for seed in SEEDS)], rows),
        picture(figure, "stages", "Test MAE of each variant"),
    )


if __name__ == "__main__":
    main()
