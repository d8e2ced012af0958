"""Files that earlier releases wrote must keep opening. Never regenerate the ones in stored/."""

import shutil
from pathlib import Path
from unittest.mock import patch

import layouts
import numpy as np
import pytest
import torch
import yaml
from helpers import train

from crowdnet import Counter, CrowdModule
from crowdnet.commands.export import export_checkpoint
from crowdnet.datasets import demo
from crowdnet.inference.model_file import READY
from crowdnet.inference.runtimes import openvino_core
from crowdnet.model.checkpoint import Model
from crowdnet.model.names import stable_name
from crowdnet.model.stages import STAGES
from crowdnet.pipeline import entry
from crowdnet.pipeline.config import CONF, specs
from crowdnet.pipeline.data import read_dataset
from crowdnet.pipeline.folder import RunFolder
from crowdnet.pipeline.stored_config import resumed_config

STORED = Path(__file__).parent / "stored"
FRAME = (np.indices((96, 128)).prod(axis=0) % 251).astype(np.uint8)[..., None].repeat(3, axis=2)
TILED = np.tile(FRAME, (8, 8, 1))


def count_of(checkpoint, frame):
    with torch.no_grad():
        return (
            CrowdModule.load_from_checkpoint(checkpoint)
            .network(torch.from_numpy(frame)[None])
            .count.item()
        )


def test_format_1():
    result = Counter(STORED / "format1.onnx")(FRAME)
    assert (result.count, result.low, result.high) == pytest.approx((10.974, 8.0, 14.0), abs=0.01)
    assert count_of(STORED / "format1.ckpt", FRAME) == pytest.approx(result.count, abs=0.01)


@pytest.mark.parametrize(("release", "count"), [("0.1.0", 5.8213), ("0.2.0", 0.42077)])
def test_earlier_ready_checkpoints_count_as_they_did(release, count):
    assert count_of(STORED / f"ready-{release}.ckpt", TILED) == pytest.approx(count, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "in_bf16", "in_fp32", "error"),
    [
        ("ready-0.1.0", (5.94, 3, 9), (5.82, 2, 9), 0.15),
        ("ready-0.2.0", (0.43, 0, 1), (0.42, 0, 1), 0.05),
        ("int8-0.2.0", (7.56, 5, 10), (7.53, 5, 10), 0.25),
    ],
)
def test_earlier_exports_count_as_they_did_and_can_be_written_again(name, in_bf16, in_fp32, error):
    """The figures are those that each release gave, on a CPU with bf16 and on one without."""
    has_bf16 = "BF16" in openvino_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    expected = in_bf16 if has_bf16 else in_fp32
    result = Counter(STORED / f"{name}.onnx")(TILED)
    assert (result.count, result.low, result.high) == pytest.approx(expected, abs=error)
    export_checkpoint(STORED / f"{name}.ckpt", Path("again.onnx"))
    assert Counter("again.onnx")(TILED).count == pytest.approx(result.count, abs=error)
    assert (b"QuantizeLinear" in Path("again.onnx").read_bytes()) == name.startswith("int8")


def test_a_gated_int8_model_counts_as_it_did(tmp_path):
    """The figures are those of release 0.3.0, which sees nobody in the pattern."""
    frame = demo.read(tmp_path, 1, 0).train[0].read(None).pixels
    assert count_of(STORED / "ready-0.3.0.ckpt", frame.copy()) == pytest.approx(14.674, rel=0.01)
    assert Counter(STORED / "ready-0.3.0.onnx")(frame).count == pytest.approx(16.72, rel=0.05)


def test_no_stored_name_is_ever_dropped():
    backbones = "MobileNet ResNet Timm Grey LRASPP DeepLabV3 SegFormer"
    encoders = "WeightedVLAD CellSum SpatialPyramid Handcrafted LocalBinaryPatterns"
    stages = f"{backbones} {encoders} Head LabelDistribution MaximumEntropy".split()
    assert set(stages) <= set(STAGES)
    solvers = "GradientDescent Ridge CumulativeRidge IterativeScaling"
    sets = "caltech demo folder general mall shanghaitech ucsd"
    others = f"{solvers} {sets} LabelDistributionLoss RegressionLoss PrivateWandbLogger".split()
    offered = specs([yaml.safe_load(file.read_bytes()) for file in CONF.glob("*/*.yaml")])
    assert {*stages, *others} <= {stable_name(spec["_target_"]) for spec in offered}


def test_training_goes_on_from_an_earlier_releases_network():
    train("run", f"start={STORED / 'ready-0.2.0.ckpt'}", "keep_better_start=false")
    old, new = (Model.load(Path(p)) for p in (STORED / "ready-0.2.0.ckpt", "run/model.ckpt"))
    assert torch.allclose(new.network.encoder.words, old.network.encoder.words, atol=0.01)


def test_a_run_that_an_earlier_release_left_unfinished_resumes():
    Path("run/progress").mkdir(parents=True)
    shutil.copy(STORED / "config-0.2.0.yaml", "run/config.yaml")
    shutil.copy(STORED / "ready-0.2.0.ckpt", "run/progress/start.ckpt")
    with patch("timm.models._builder.load_pretrained", side_effect=AssertionError):
        assert entry.train({"resume": "run"})["test"]["frames"] == 4
    assert Model.load(Path("run/model.ckpt")).architecture["encoder"]["words"] == 100


def test_an_earlier_releases_mix_resumes_on_the_data_that_it_had(tmp_path):
    layouts.ucsd(tmp_path / "sets/ucsd")
    layouts.mall(tmp_path / "sets/mall")
    for part in "AB":
        layouts.shanghaitech(tmp_path / "sets/shanghaitech", f"part_{part}", "ground_truth")
    config = yaml.safe_load((STORED / "config-0.2.0.yaml").read_bytes())
    config["dataset"] = {"_target_": "crowdnet.data.general.read", "root": "sets"}
    config["dataset"] |= {"supervision": None, "mall_url": "", "ucsd_url": "", "street_repeats": 8}
    config["dataset"] |= {"room_step": 25, "room_empty": [0, 25]}
    Path("config.yaml").write_text(yaml.safe_dump(config))
    data = read_dataset(resumed_config(RunFolder("."), {}, []), tmp_path)
    assert np.mean(["part_B" in frame.source for frame in data.train]) == pytest.approx(
        32 / 35, 1e-3
    )
    assert {frame.scene[:4] for frame in data.validation} == {"Mall", "UCSD"}


def test_the_ready_checkpoint_and_its_export_are_one_model():
    """Users' checkpoints have its layout, so this also fails if a layer's name changes."""
    frame = np.kron(FRAME, np.ones((8, 8, 1), np.uint8))
    expected = count_of(READY / "model.ckpt", frame)
    assert Counter()(frame).count == pytest.approx(expected, rel=0.05, abs=0.05)
