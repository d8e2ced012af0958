"""Rounding to int8, and the choice of whether to."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from helpers import pixels_of, train
from hypothesis import given
from hypothesis import strategies as st

from crowdnet import Counter, CrowdModule
from crowdnet.commands.export import export_checkpoint
from crowdnet.datasets.mall import read
from crowdnet.export import int8
from crowdnet.export.int8_choice import with_int8
from crowdnet.labels.records import LabelledFrame
from crowdnet.model.backbones import MobileNet
from crowdnet.model.checkpoint import Model
from crowdnet.model.encoders import CellSum
from crowdnet.model.heads import Head
from crowdnet.model.network import CrowdNet


@pytest.fixture(scope="module")
def frames(stills):
    return [LabelledFrame.of_image(path, 0) for path in stills]


@pytest.fixture(scope="module")
def trained(demo_run):
    return replace(Model.load(demo_run / "model.ckpt"), int8=None)


@given(st.integers(0, 2**32 - 1))
def test_rounding_changes_outputs_less_than_taking_the_nearest_level(seed):
    torch.manual_seed(seed)
    weights, inputs = 60 * (2 * torch.rand(32, 24) - 1), 3 + torch.randn(500, 24)
    levels = int8.round_weights(weights, inputs.T @ inputs)
    assert levels.abs().max() <= int8.WEIGHT_LEVELS
    ours, nearest = (((w - weights) @ inputs.T).norm() for w in (levels, weights.round()))
    assert ours < 0.7 * nearest


def test_unrelated_inputs_get_the_nearest_level():
    weights = torch.tensor([[0.4, -1.6, 7.2]])
    assert int8.round_weights(weights, torch.eye(3)).tolist() == [[0, -2, 7]]


@pytest.mark.parametrize("colour", [False, True])
@torch.no_grad()
def test_the_stem_takes_over_the_normalisation(colour):
    torch.manual_seed(0)
    network = CrowdNet(MobileNet(colour=colour), CellSum(16, 8), Head(64)).eval()
    pixels = torch.randint(256, (1, 64, 64, 3), dtype=torch.uint8)
    copy = int8.rounded(network, int8.fit_int8(network, [pixels]))
    exact, near = (
        n.backbone.stages[0][0](n.backbone.normalise(pixels.permute(0, 3, 1, 2) / 255))[..., 1:, 1:]
        for n in (network, copy)
    )
    assert (near - exact).abs().max() < 0.03 * exact.max()


def test_a_model_is_exported_in_int8_or_on_request_in_floats(trained, frames):
    with_int8(trained, frames, frames, always=True).save(Path("model.ckpt"))
    counts = {}
    for name in ("int8", "float"):
        export_checkpoint(Path("model.ckpt"), Path(f"{name}.onnx"), int8=name == "int8")
        operators = {node.op_type for node in onnx.load(f"{name}.onnx").graph.node}
        assert ("QuantizeLinear" in operators) == (name == "int8")
        results = Counter(f"{name}.onnx").map(pixels_of(frame.source) for frame in frames)
        counts[name] = [result.count for result in results]
    np.testing.assert_allclose(counts["int8"], counts["float"], rtol=0.04, atol=0.2)
    batch = np.stack([pixels_of(frame.source) for frame in frames])
    (elsewhere,) = onnxruntime.InferenceSession("int8.onnx").run(["count"], {"frames": batch})
    np.testing.assert_allclose(elsewhere, counts["int8"], rtol=0.04, atol=0.2)


def test_a_default_run_exports_int8_within_its_one_per_cent(real_data):
    """On real frames, since the generated ones are too unlike those that the limit was set on."""
    mall = read(real_data("mall"), "")
    Path("set").mkdir()
    lines = [f"{Path(shutil.copy(f.source, 'set')).name},{f.count:.0f}" for f in mall.train[::50]]
    Path("set/counts.csv").write_text("\n".join(["image,count", *lines]))
    assert train("run", "dataset=folder", "dataset.root=set", "steps=20", "logger=csv", base=())[
        "int8"
    ]
    frames = [pixels_of(path) for path in Path("set").glob("*.jpg")]  # each was held out in turn
    rounded = np.array([result.count for result in Counter("run/model.onnx").map(frames)])
    module = CrowdModule.load_from_checkpoint("run/model.ckpt").requires_grad_(False)
    exact = np.array([module(torch.tensor(frame)[None]).count.item() for frame in frames])
    assert "QuantizeLinear" in {node.op_type for node in onnx.load("run/model.onnx").graph.node}
    assert np.abs(rounded - exact).mean() < 0.01 * exact.mean()


def test_rounding_that_moves_the_counts_is_dropped(trained, frames, monkeypatch):
    monkeypatch.setattr(int8, "WEIGHT_LEVELS", 2)
    assert with_int8(trained, frames, frames).int8 is None
