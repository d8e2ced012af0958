"""Files that earlier releases wrote must keep opening. Never regenerate the ones in stored/."""

from pathlib import Path

import numpy as np
import pytest
import torch

from crowdnet import Counter
from crowdnet.inference.model_file import READY
from crowdnet.training.checkpoint import Model

STORED = Path(__file__).parent / "stored"
FRAME = (np.indices((96, 128)).prod(axis=0) % 251).astype(np.uint8)[..., None].repeat(3, axis=2)


def count_of(checkpoint, frame):
    with torch.no_grad():
        return Model.load(checkpoint).network(torch.from_numpy(frame)[None]).count.item()


def test_format_1():
    result = Counter(STORED / "format1.onnx")(FRAME)
    assert (result.count, result.low, result.high) == pytest.approx((10.974, 8.0, 14.0), abs=0.01)
    assert count_of(STORED / "format1.ckpt", FRAME) == pytest.approx(result.count, abs=0.01)


def test_format_1_names_of_the_default_backbone():
    stored = torch.load(READY / "model.ckpt")
    for block in ("1.0", "2.0"):
        name = f"network.backbone.stages.{block}.dw_mid.conv"
        stored["state_dict"][f"{name}.layer.weight"] = stored["state_dict"].pop(f"{name}.weight")
    stored["crowdnet"]["format"] = 1
    del stored["crowdnet"]["int8"]
    torch.save(stored, "old.ckpt")
    assert count_of(Path("old.ckpt"), FRAME) == count_of(READY / "model.ckpt", FRAME)


def test_the_ready_checkpoint_and_its_export_are_one_model():
    """Users' checkpoints have its layout, so this also fails if a layer's name changes."""
    frame = np.kron(FRAME, np.ones((8, 8, 1), np.uint8))
    expected = count_of(READY / "model.ckpt", frame)
    assert Counter()(frame).count == pytest.approx(expected, rel=0.05, abs=0.05)
