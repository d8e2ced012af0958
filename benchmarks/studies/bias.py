"""Which habits of training bias a counter, even on its own training frames.

python -m benchmarks.studies.bias CHECKPOINT     # a model of ShanghaiTech B
"""

import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import torch
import torch.nn.functional as F

from benchmarks.harness import dataset, prepared, publish, table
from crowdnet.labels.splits import evenly_spaced
from crowdnet.model.losses import PointLoss, assign
from crowdnet.pipeline.config import compose
from crowdnet.training.first_weights import Start

SOURCE = ("experiment=shanghaitech_b",)
COMMON = ("solver.steps=300", "solver.rounds=1", "solver.rate=1e-4", "solver.crops=3")
SMALL = ("solver.crop_size=256", "solver.crops=6")
NORM = ("solver.fix_norm_after=1", "solver.early_crops=6", "solver.early_crop_size=256")
CLIP = ("trainer.gradient_clip_val=1",)
# The overrides, and whether L1 terms join the loss.
VARIANTS = {
    "none": ((), False),
    "six crops of 256 pixels": (SMALL, False),
    "those, and batch norm learning from them": (NORM, False),
    "L1 on blocks of cells": ((), True),
    "every gradient clipped": (CLIP, False),
    "all of these": ((*NORM, *CLIP), True),
}
_poisson = PointLoss.forward


def with_l1(self, prediction, batch):
    excess = prediction.density - assign(batch.points, prediction.rate.detach(), batch.region)[0]
    gaps = (F.avg_pool2d(excess[:, None], n, divisor_override=1) for n in (2, 4))
    l1 = sum(gap.abs().sum(dim=(1, 2, 3)) for gap in gaps)
    return _poisson(self, prediction, batch) + 0.1 * l1


def biases(checkpoint, overrides, l1):
    config = compose([*SOURCE, *COMMON, *overrides])
    config["start"] = checkpoint
    with tempfile.TemporaryDirectory() as progress, ExitStack() as stack:
        stack.enter_context(patch("crowdnet.training.gain.match_mean"))
        if l1:
            stack.enter_context(patch.object(PointLoss, "forward", with_l1))
        run = prepared(config, dataset(SOURCE), progress)
        learns_norm = NORM[0] in overrides
        task = replace(run.task, start=Start.NOTHING) if learns_norm else run.task
        run.solver.fit(run.model, run.split._replace(held_out=[]), task)
    for frames in (evenly_spaced(run.split.train, 96), run.split.held_out):
        counted = sum(each.count for each in run.solver.predict(run.model, frames, task))
        yield f"{counted / sum(frame.count for frame in frames) - 1:+.1%}"


def main():
    torch.set_flush_denormal(True)
    rows = [(name, *biases(sys.argv[1], *change)) for name, change in VARIANTS.items()]
    publish(
        "bias",
        "What moves a counter's total",
        "A model of `experiment=shanghaitech_b` trains on with one suspect habit at a time: "
        f"`{' '.join(COMMON)}`, one seed, and no correction of the mean afterwards. "
        "The figures are the error of the total count over whole frames.",
        table(["Habit", "96 training frames", "Held-out frames"], rows),
    )


if __name__ == "__main__":
    main()
