"""What each stage of the default model adds, on Mall."""

from benchmarks.harness import MALL, mean_and_spread, picture, publish, quick_fit, table
from crowdnet.report.figures import MODEL, canvas

STEPS, TEST_EVERY, SEEDS = 1500, 2, (0, 1, 2)
COMMON = ("start=pretrained", "short_side=480", f"solver.steps={STEPS}", "solver.rounds=1")
VARIANTS = {
    "default": (),
    "a linear layer on the cells, no W-VLAD": ("encoder=linear",),
    "hard assignment (VLAD)": ("encoder=vlad",),
    "no sub-cells (no LAF)": ("encoder.subcells=1",),
    "regression head": ("head=regression",),
}


def main():
    runs = {
        name: [quick_fit(MALL, [*COMMON, *change, f"seed={seed}"], TEST_EVERY) for seed in SEEDS]
        for name, change in VARIANTS.items()
    }
    scatters = {
        name: [(fit["mse"] - fit["bias"] ** 2) ** 0.5 for fit in fits]
        for name, fits in runs.items()
    }
    figure, axes = canvas("standard deviation of the test error, one dot a seed", "", width=7)
    for name, values in reversed(scatters.items()):
        axes.plot(values, [name] * len(values), "o-", color=MODEL)
    rows = [
        (
            name,
            " ".join(f"`{override}`" for override in VARIANTS[name]),
            *(mean_and_spread([fit[key] for fit in fits]) for key in ("mae", "bias")),
            mean_and_spread(scatters[name]),
        )
        for name, fits in runs.items()
    ]
    publish(
        "stages",
        "What each stage adds",
        "Mall with points, scored on every second test frame, as the mean and standard "
        f"deviation of {len(SEEDS)} seeds. Every variant starts from ImageNet, since the ready "
        f"model would favour its own design: `{' '.join(COMMON)}`. No gain is fitted, so the bias "
        "varies from seed to seed. The scatter is the error's standard deviation, which leaves "
        "the bias out.",
        table(["Variant", "Override", "MAE", "Bias", "Scatter"], rows),
        picture(figure, "stages", "Scatter of each variant"),
    )


if __name__ == "__main__":
    main()
