"""Run a network on labelled frames outside a Trainer, in the hardware's fastest precision."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Literal, NamedTuple

import torch

from crowdnet.inference.counter import Result
from crowdnet.labels.records import Floats, LabelledFrame
from crowdnet.model.network import CrowdNet
from crowdnet.report.metrics import score
from crowdnet.training.samples import Framing


class Estimate(NamedTuple):
    """A frame's count, with its map and its uncalibrated variance if the model gives them."""

    count: float  # type: ignore[assignment]
    density: Floats | None = None
    variance: float | None = None

    def scaled(self, gain: float) -> Estimate:
        density = None if self.density is None else gain * self.density
        return Estimate(gain * self.count, density, self.variance)

    def result(self, spread: float, drift: float = 0.0) -> Result:
        return Result.of(self.count, self.density, spread, self.variance, drift)


class HeldOut(NamedTuple):
    """Frames, each with its estimate by a fit that did not train on it."""

    frames: Sequence[LabelledFrame]
    estimates: Sequence[Estimate]

    @property
    def counts(self) -> list[float]:
        return [estimate.count for estimate in self.estimates]

    @property
    def metrics(self) -> dict[str, float]:
        return score(self.counts, [frame.count for frame in self.frames])


@cache
def precision_for(accelerator: str) -> Literal["bf16-mixed", "16-mixed", "32-true"]:
    if accelerator in ("auto", "cuda", "gpu") and torch.cuda.is_available():
        return "bf16-mixed" if torch.cuda.is_bf16_supported(False) else "16-mixed"
    # Where a CPU only emulates bf16, that is slower than fp32.
    return "bf16-mixed" if torch.cpu._is_avx512_bf16_supported() else "32-true"


@contextmanager
def quickly() -> Iterator[None]:
    """Run forward passes on the CPU, without gradients, in its fastest format."""
    with torch.no_grad(), torch.autocast("cpu", enabled=precision_for("cpu") == "bf16-mixed"):
        yield


def predict(network: CrowdNet, framing: Framing, frames: Iterable[LabelledFrame]) -> list[Estimate]:
    estimates: list[Estimate] = []
    with quickly():
        for batch in map(framing.batch, frames):
            count, density, _, variance, *_ = network(batch.frames, batch.region)
            cells = None if density is None else density[0].numpy()
            estimates.append(Estimate(count.item(), cells, variance and variance.item()))
    return estimates


@torch.no_grad()
def encode(network: CrowdNet, framing: Framing, frame: LabelledFrame) -> torch.Tensor:
    """A frame's vector."""
    batch = framing.batch(frame)
    with quickly():
        attributes = network.attributes(batch.frames)
    vector: torch.Tensor = network.encoder(attributes, batch.region).vector[0]
    return vector
