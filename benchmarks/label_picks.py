"""Whether the frames that `crowdnet label` picks train a better model than evenly spaced ones.

python -m benchmarks.label_picks [NAME...] [KEY=VALUE...]

Both ways choose twenty frames from the first 70% of a scene's training frames, and a short fit to
their true points is judged on the last 25%. Overrides such as steps=1100 make the fits longer.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import UCSD, dataset, hardware, prepared, table
from benchmarks.label_clicks import FRAMES, SCENES, picked
from crowdnet.labels.records import DataSet
from crowdnet.labels.splits import evenly_spaced
from crowdnet.pipeline.config import compose

SEEDS = (0, 1, 2)
SHORT = ["steps=120", "solver.crop_size=224", "solver.rounds=1", "solver.cross_fit_below=999"]
# A scene's frames, its region and its working size.
CASES = {
    "mall": lambda: (SCENES["mall-train"](), None, 544),
    "ucsd": lambda: (dataset(UCSD).train, dataset(UCSD).region, 400),
    "bus-station": lambda: (SCENES["bus-station"](), None, 400),
}


def error_after(chosen, later, region, overrides):
    with tempfile.TemporaryDirectory() as scratch:
        ready = prepared(compose(overrides), DataSet(chosen, region=region), scratch)
        ready.solver.fit(ready.model, ready.split, ready.task)
    estimates = ready.solver.predict(ready.model, later, ready.task)
    return np.mean([abs(e.count - frame.count) for e, frame in zip(estimates, later, strict=True)])


def measure(name, overrides):
    frames, region, side = CASES[name]()
    later = evenly_spaced(frames[round(0.75 * len(frames)) :], 50)
    errors, ranges = {"even": [], "picked": []}, {"even": [], "picked": []}
    for seed in SEEDS:
        pool = frames[7 * seed : round(0.7 * len(frames))]  # so that each seed sees other frames
        with tempfile.TemporaryDirectory() as scratch:
            workspace, pairs = picked(pool, Path(scratch))
            workspace.close()
        ways = {"even": evenly_spaced(pool, FRAMES), "picked": [label for _, label in pairs]}
        for way, chosen in ways.items():
            settings = [*SHORT, f"short_side={side}", f"seed={seed}", *overrides]
            errors[way].append(error_after(chosen, later, region, settings))
            ranges[way].append(np.ptp([frame.count for frame in chosen]))
    maes = (f"{np.mean(e):.2f} ({min(e):.2f} to {max(e):.2f})" for e in errors.values())
    return name, *maes, *(round(np.mean(each)) for each in ranges.values())


def main():
    overrides = [argument for argument in sys.argv[1:] if "=" in argument]
    names = [argument for argument in sys.argv[1:] if "=" not in argument] or CASES
    header = ["Scene", "MAE, even", "MAE, picked", "Range of counts, even", "Range, picked"]
    print(hardware(), table(header, [measure(name, overrides) for name in names]), sep="\n\n")


if __name__ == "__main__":
    main()
