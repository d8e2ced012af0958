"""Write a model as one self-contained ONNX file, and check it against its checkpoint."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from crowdnet.inference.model_file import seal
from crowdnet.inference.runtimes import OpenVino
from crowdnet.media.geometry import Picture, Pixels, resize
from crowdnet.training.checkpoint import Model, replacing

# A cell that lies between two words can change sides on rounding, so not quite zero.
TOLERANCE = {"atol": 0.05, "rtol": 0.005}


class _Graph(nn.Module):
    region: Tensor | None

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network, region = model.network, model.description.region
        self.register_buffer("region", None if region is None else torch.tensor([region]))

    def forward(self, frames: Tensor) -> tuple[Tensor, ...]:
        count, density, _ = self.network(frames, self.region)
        return (count,) if density is None else (count, density)


def export(model: Model, path: Path, pictures: Sequence[Picture]) -> float:
    """Write `path` if it agrees with the model on `pictures` and on blank frames.

    Returns the largest difference in count.
    """
    graph, view, side = _Graph(model).eval(), model.description.view, model.description.short_side
    frames = [resize(p.pixels, (view[0], view[1])) if view else p.at(side) for p in pictures]
    blanks = np.stack([np.zeros_like(frames[0]), np.full_like(frames[0], 255)])
    batches = [blanks, *(frame[None].copy() for frame in frames)]
    if not view:  # another shape shows whether the sizes stayed free
        batches.append(np.rot90(frames[0])[None].copy())

    proto = _trace(graph, blanks, free_size=not view)
    onnx.helper.set_model_props(proto, model.description.metadata())
    onnx.checker.check_model(proto)
    content = seal(proto.SerializeToString())

    runtime = OpenVino(content, exact=True)
    with torch.no_grad():
        expected = np.concatenate([graph(torch.from_numpy(batch))[0] for batch in batches])
    exported = np.concatenate([runtime.run(batch, many=False)[0] for batch in batches])
    if not np.allclose(exported, expected, **TOLERANCE):  # type: ignore[arg-type]
        raise RuntimeError(f"the export counts {exported}, but the checkpoint {expected}")
    with replacing(path) as partial:
        partial.write_bytes(content)
    return float(np.abs(exported - expected).max())


def _trace(graph: _Graph, example: Pixels, free_size: bool) -> onnx.ModelProto:
    axes = {"frames": {0: "batch"}, "count": {0: "batch"}}
    if graph.network.encoder.additive:
        axes["density"] = {0: "batch", 1: "rows", 2: "columns"}
    if free_size:
        axes["frames"] |= {1: "height", 2: "width"}
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        # The tracing exporter takes a second and leaves no source paths in the file.
        torch.onnx.export(
            graph,
            (torch.from_numpy(example),),
            file,  # type: ignore[arg-type]
            input_names=["frames"],
            output_names=list(axes)[1:],
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())
