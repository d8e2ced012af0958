"""The first paper's look inside W-VLAD: kappa, K, three frames' similarity, and pictures."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from matplotlib.figure import Figure

from benchmarks.harness import MALL, mean_and_spread, picture, prepared, publish, table
from crowdnet.datasets import demo
from crowdnet.model.pooling import area_resize
from crowdnet.model.stages import build_network
from crowdnet.pipeline.config import compose
from crowdnet.pipeline.data import read_dataset
from crowdnet.pipeline.preparation import architecture_of
from crowdnet.report.metrics import score
from crowdnet.solvers.ridge import ridge
from crowdnet.training.codebook import start_codebook
from crowdnet.training.prediction import quickly

SHENG = (*MALL, "experiment=sheng2016", "backbone=mobilenet")
PAPER = {"kappa": 10, "words": 100}
SWEEPS = {"kappa": (1, 2, 5, 10, 20, 50), "words": (10, 25, 50, 100, 200)}
# Each with the difference of dot products that the paper prints.
ENCODERS = {
    "HF": (("encoder=holistic",), 0.04),
    "SPPF": (("encoder=spp",), 0.14),
    "LFV": (("encoder=vlad",), 0.10),
    "W-VLAD": ((), 0.18),
}
TRIPLES, SEEDS = 2000, (0, 1, 2)


class Maps:
    """Mall's attribute maps, computed once on the 40x40 sub-cells that every encoder pools."""

    def __init__(self, scratch):
        config = compose(SHENG)
        data = read_dataset(config, scratch)
        run = prepared(config, data, scratch)
        self.network, self.framing = run.model.network, run.task.framing
        self.maps = torch.cat([area_resize(self.of(f), 40, 40) for f in data.train + data.test])
        self.counts = torch.tensor([frame.count for frame in data.train + data.test])
        self.split = len(data.train)

    def of(self, frame):
        with quickly():
            return self.network.attributes(self.framing.batch(frame).frames)

    def vectors(self, overrides, seed=0):
        encoder = build_network(architecture_of(compose([*SHENG, *overrides]), 0, True)).encoder
        if hasattr(encoder, "pooling"):
            descriptors = encoder.pooling(self.maps[: self.split : 16]).flatten(0, 2)
            start_codebook(encoder, descriptors, seed)
        return torch.cat([encoder(part).vector for part in self.maps.split(50)])

    def error(self, overrides, seed):
        vectors, split = self.vectors(overrides, seed).double(), self.split
        weights, bias = ridge(vectors[:split], self.counts[:split, None])
        counts = (vectors[split:] @ weights + bias)[:, 0]
        return score(counts.tolist(), self.counts[split:].tolist())["mae"]


def sweeps(maps):
    @cache
    def errors(kappa, words):
        overrides = f"encoder.kappa={kappa}", f"encoder.words={words}"
        return np.array([maps.error(overrides, seed) for seed in SEEDS])

    figure, rows = Figure((9, 3.2), dpi=120, layout="constrained"), []
    for axes, (key, values) in zip(figure.subplots(1, 2, sharey=True), SWEEPS.items(), strict=True):
        changes = np.array([errors(**PAPER | {key: value}) for value in values])
        changes -= errors(**PAPER).mean()
        rows += [
            (f"`encoder.{key}={value}`", mean_and_spread(change, "+"))
            for value, change in zip(values, changes, strict=True)
        ]
        axes.errorbar(values, changes.mean(axis=1), changes.std(axis=1, ddof=1), fmt="o-")
        axes.set(xscale="log", xlabel={"words": "K"}.get(key, key), ylabel="change in test MAE")
        axes.set_xticks(values, list(map(str, values)))
        axes.minorticks_off()
    note = (
        "The change in test MAE from the paper's kappa = 10 and K = 100, whose error is among "
        "[the baselines](baselines.md). Each row is the mean and standard deviation of "
        f"{len(SEEDS)} codebooks."
    )
    shown = picture(figure, "wvlad", "The change in MAE against kappa and K")
    return note, table(["Setting", "Change in MAE"], rows), shown


def similarity(maps, vectors):
    rng = np.random.default_rng(0)
    few, many = (np.flatnonzero(maps.counts == count) for count in (19, 30))
    triples = np.array(
        [[rng.choice(few), *rng.choice(many, 2, replace=False)] for _ in range(TRIPLES)]
    )
    rows = []
    for name, (_, printed) in ENCODERS.items():
        unit = F.normalize(vectors[name], dim=1)
        first, second, third = (unit[column] for column in triples.T)
        unlike, alike = (first * second).sum(dim=1), (second * third).sum(dim=1)
        gain = alike - unlike
        values = [f"{value:.3f}" for value in (unlike[0], alike[0], gain[0], gain.mean())]
        rows.append((name, *values, f"{(gain > 0).float().mean():.0%}", printed))
    header = ["Vector", "19 . 30", "30 . 30", "Difference", "Mean difference", "Positive", "Paper"]
    note = (
        "The paper does not name its frames of 19, 30 and 30 people. The first three columns are "
        f"for frames {', '.join(map(str, triples[0] + 1))}, drawn at random; the next two are over "
        f"{TRIPLES} such draws."
    )
    return triples[0], (note, table(header, rows))


def pictures(maps, vectors, triple, scratch):
    frame = demo.read(scratch, train_frames=10, test_frames=0).train[-1]
    attributes = maps.of(frame)[0]
    figure = Figure((10, 3.7), dpi=90, layout="constrained")
    liveliest = attributes.std(dim=(1, 2)).argsort(descending=True)[:7].tolist()
    panels = {"frame": frame.read(None).pixels} | {
        f"attribute {n}": attributes[n] for n in liveliest
    }
    for axes, (title, image) in zip(figure.subplots(2, 4).flat, panels.items(), strict=True):
        axes.imshow(image)
        axes.set(title=title, xticks=[], yticks=[])
    shown = picture(figure, "wvlad_attributes", "Attribute maps of a generated frame")

    figure = Figure((10, 4.6), dpi=90, layout="constrained")
    for row, name in zip(figure.subplots(2, 3), ("LFV", "W-VLAD"), strict=True):
        for axes, index in zip(row, triple, strict=True):
            axes.imshow(vectors[name][index].view(100, -1).T, cmap="RdBu", vmin=-0.04, vmax=0.04)
            axes.set(title=f"{name}, {maps.counts[index]:.0f} people", xlabel="word", yticks=[])
    return shown, picture(figure, "wvlad_vectors", "VLAD and W-VLAD vectors of the three frames")


@torch.no_grad()
def main():
    with tempfile.TemporaryDirectory() as scratch:
        maps = Maps(Path(scratch))
        vectors = {name: maps.vectors(overrides) for name, (overrides, _) in ENCODERS.items()}
        triple, alike = similarity(maps, vectors)
        publish(
            "wvlad",
            "Inside W-VLAD",
            f"`{' '.join(SHENG)}`. The backbone is the ready model's, not the paper's.",
            "## Error against kappa and K",
            *sweeps(maps),
            "## Do equal counts give more alike vectors?",
            *alike,
            "## Attribute maps and vectors",
            "The maps are of the generated scene, since Mall's frames may not be passed on.",
            *pictures(maps, vectors, triple, Path(scratch)),
        )


if __name__ == "__main__":
    main()
