"""Precision, recall and F1 of `result.points`, on Mall's and ShanghaiTech B's test frames.

python -m benchmarks.points [MODEL.onnx] [--half choose]

A point is right if it is matched, one to one, to a labelled head within so many pixels of it.
"""

import argparse

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.harness import DATA, hardware, table
from crowdnet import Counter
from crowdnet.datasets import mall, shanghaitech

RADII = (4, 8, 16)


def matches(points, heads, radius):
    near = cdist(points, heads) <= radius
    return near[linear_sum_assignment(near, maximize=True)].sum()


def rows(name, counter, frames):
    results = counter.map_readers(frame.read for frame in frames)
    pairs = [(r.points, f.points * r.heads.size) for r, f in zip(results, frames, strict=True)]
    found, labelled = np.sum([list(map(len, pair)) for pair in pairs], axis=0)
    for radius in RADII:
        right = sum(matches(*pair, radius) for pair in pairs)
        shares = right / found, right / labelled, 2 * right / (found + labelled)
        yield name, len(frames), radius, *(f"{share:.1%}" for share in shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?")
    parser.add_argument("--half", choices=["report", "choose"], default="report")
    options = parser.parse_args()
    counter, split = Counter(options.model), "test" if options.half == "report" else "train"
    sets = {
        "Mall": getattr(mall.read(DATA / "mall", ""), split),
        "ShanghaiTech B": shanghaitech.read_split(DATA / "shanghaitech", "B", split),
    }
    found = [row for name, frames in sets.items() for row in rows(name, counter, frames)]
    header = ["Scene", "Frames", "Pixels", "Precision", "Recall", "F1"]
    print(hardware(), table(header, found), sep="\n\n")


if __name__ == "__main__":
    main()
