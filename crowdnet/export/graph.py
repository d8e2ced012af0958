"""Write a model as one self-contained ONNX file, and check it against its checkpoint."""

import io
import warnings
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from crowdnet.export.int8 import rounded
from crowdnet.inference.model_file import seal
from crowdnet.inference.runtimes import OpenVino
from crowdnet.labels.records import Floats
from crowdnet.media.files import write_atomically
from crowdnet.media.geometry import Picture, Pixels
from crowdnet.model.checkpoint import Model

# Rounding can assign a cell to another word, so the export may differ slightly. In int8 it can
# also move any activation to the next level.
TOLERANCE = {"atol": 0.05, "rtol": 0.005}
INT8_TOLERANCE = {"atol": 0.5, "rtol": 0.05}
FREE_AXES = {
    "count": {0: "batch"},
    "density": {0: "batch", 1: "rows", 2: "columns"},
    "variance": {0: "batch"},
    "offsets": {0: "batch", 2: "rows", 3: "columns"},
}
"""A file has these outputs in order, up to the first that its network does not give."""


class Graph(nn.Module):
    """What a model file computes: the network, within its region, and in int8 if it has that."""

    region: Tensor | None

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network, self.description = model.network, model.description
        if model.int8:
            self.network = rounded(model.network, model.int8)
        region = model.description.region
        self.register_buffer("region", None if region is None else torch.tensor([region]))
        self.eval()

    def forward(self, frames: Tensor) -> tuple[Tensor, ...]:
        prediction = self.network(frames, self.region)
        return tuple(takewhile(torch.is_tensor, (getattr(prediction, n) for n in FREE_AXES)))

    @torch.no_grad()
    def counts(self, batches: Sequence[Pixels]) -> Floats:
        return np.concatenate([self(torch.from_numpy(batch))[0] for batch in batches])

    @torch.no_grad()
    def to_onnx(self) -> bytes:
        width, height = self.description.view or (96, 64)
        example = torch.zeros(2, height, width, 3, dtype=torch.uint8)
        outputs = dict(list(FREE_AXES.items())[: len(self(example))])
        axes = {"frames": {0: "batch"}, **outputs}
        if not self.description.view:
            axes["frames"] |= {1: "height", 2: "width"}
        file = io.BytesIO()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # The tracing exporter takes a second and leaves no source paths in the file.
            torch.onnx.export(
                self,
                (example,),
                file,  # type: ignore[arg-type]
                input_names=["frames"],
                output_names=list(outputs),
                dynamic_axes=axes,
                opset_version=17,
                dynamo=False,
            )
        proto = onnx.load_from_string(file.getvalue())
        onnx.helper.set_model_props(proto, self.description.metadata())
        onnx.checker.check_model(proto)
        return seal(proto.SerializeToString())


def run_exported(content: bytes, batches: Sequence[Pixels], exact: bool) -> Floats:
    runtime = OpenVino(content, exact)
    return np.concatenate([runtime.run(batch, many=False)[0] for batch in batches])


def export(model: Model, path: Path, pictures: Sequence[Picture]) -> float:
    """Write `path` if it agrees with the model on `pictures` and on blank frames.

    Returns the largest difference in count.
    """
    frames = [model.description.fit(picture) for picture in pictures]
    blanks = np.stack([np.zeros_like(frames[0]), np.full_like(frames[0], 255)])
    batches = [blanks, *(frame[None].copy() for frame in frames)]
    if not model.description.view:  # another shape shows whether the sizes stayed free
        batches.append(np.rot90(frames[0])[None].copy())

    graph = Graph(model)
    content = graph.to_onnx()
    expected, exported = graph.counts(batches), run_exported(content, batches, exact=True)
    if not np.allclose(exported, expected, **(INT8_TOLERANCE if model.int8 else TOLERANCE)):  # type: ignore[arg-type]
        raise RuntimeError(f"the export counts {exported}, but the checkpoint {expected}")
    write_atomically(path, content)
    return float(np.abs(exported - expected).max())
