"""One contract for every stage that conf/ offers, and stages of a user's own."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import QUICK, TINY, command, examples_in, scene, train
from torch.testing import assert_close

from crowdnet import Counter, CrowdModule, InputError
from crowdnet.commands.export import export_checkpoint
from crowdnet.export.graph import export
from crowdnet.inference.model_file import Description
from crowdnet.media.geometry import Picture
from crowdnet.model.checkpoint import Model
from crowdnet.model.losses import loss_for
from crowdnet.model.stages import build_network
from crowdnet.pipeline import entry
from crowdnet.pipeline.config import CONF, compose
from crowdnet.pipeline.preparation import architecture_of

PARTNERS = {
    "backbone=grey": "encoder=lbp",
    "encoder=lbp": "backbone=grey",
    "encoder=handcrafted": "backbone=grey",
}
OFFERED = [
    f"{g}={f.stem}" for g in ("backbone", "encoder", "head") for f in sorted(CONF.glob(f"{g}/*"))
]
# A stem that floors its sizes, one map at one stride, and windows with channels last.
TIMM = [
    f"backbone=timm backbone.name={n}" for n in ("test_convnext", "test_vit", "swinv2_cr_tiny_224")
]


def model_of(choice):
    torch.manual_seed(0)
    config = compose(f"{choice} {PARTNERS.get(choice, '')}".split())
    architecture = architecture_of(config, max_count=9, whole_vector=False)
    return Model(build_network(architecture), architecture, Description(48, 1.0))


@pytest.mark.parametrize("choice", [*OFFERED, *TIMM])
def test_each_stage_is_called_once_and_keeps_its_contract(choice):
    model, frames = (
        model_of(choice),
        torch.from_numpy(np.stack([scene(n, (80, 48)) for n in (0, 1)])),
    )
    network, seen = model.network, []
    backbone, encoder, head = network.children()
    if encoder.reads_pixels:
        encoder.start([network.attributes(f[None]) for f in frames], None, torch.ones(1, 1))
    for stage in network.children():
        stage.register_forward_hook(lambda stage, inputs, output: seen.append(output))
    prediction = network(frames)
    attributes, encoding, last = seen
    assert last is prediction
    assert attributes.shape == (
        2,
        backbone.attributes,
        48 // backbone.stride,
        80 // backbone.stride,
    )
    if not encoder.reads_pixels:
        assert_close(attributes.sum(dim=1), torch.ones_like(attributes[:, 0]))
    assert encoding.vector.shape == (2, encoder.output_size)
    assert (encoding.cells is not None) == encoder.additive == (prediction.density is not None)
    if encoder.additive:
        assert_close(prediction.density.sum(dim=(1, 2)), prediction.count)
    assert (prediction.count >= 0).all()
    assert loss_for(head)(head, prediction, torch.tensor([0.0, 4])).isfinite().all()

    model.save(Path("model.ckpt"))
    with torch.no_grad():  # one frame alone, since a count must not depend on the batch
        alone = Model.load(Path("model.ckpt")).network(frames[1:]).count
    assert_close(alone, prediction.count[1:], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("choice", TIMM[:2])
def test_a_timm_backbone_exports_with_free_sizes(choice):
    model = model_of(choice)
    model.description = Description(176, 1.0)  # more than one of the ViT's tiles
    assert export(model, Path("model.onnx"), [Picture(scene(), (320, 240))]) < 0.5


@pytest.mark.parametrize("name", ["resnet", "hf-hub:timm/resnet18.a1_in1k"])
def test_a_name_that_timm_lacks_is_refused(name):
    with pytest.raises(InputError, match="timm has no"):
        model_of(f"backbone=timm backbone.name='{name}'")


def test_the_manuals_own_head_is_used_and_is_imported_only_when_allowed(monkeypatch, stills):
    Path("mine/head").mkdir(parents=True)
    Path("mine/capped.py").write_text(examples_in("extending.md", "python")[1])
    Path("mine/head/capped.yaml").write_text(examples_in("extending.md", "yaml")[0])
    arguments = ["--config-dir", "mine", "head=capped", *TINY, *QUICK, "--out", "run"]
    done = command("train", *arguments, env={**os.environ, "PYTHONPATH": f"mine:{CONF.parent}"})
    assert done.returncode == 0, done.stderr
    assert Counter("run/model.onnx")(stills[0]).count == 12

    Path("run/metrics.json").unlink()
    for refused in (
        lambda: CrowdModule.load_from_checkpoint("run/model.ckpt"),
        lambda: export_checkpoint(Path("run/model.ckpt"), None),
        lambda: entry.train({"resume": "run"}),
        lambda: train("more", "start=run/model.ckpt"),
    ):
        with pytest.raises(InputError, match=r"refusing to run capped\.Capped"):
            refused()
    with pytest.raises(InputError, match="is it on PYTHONPATH"):
        CrowdModule.load_from_checkpoint("run/model.ckpt", allow=["capped.Capped"])
    monkeypatch.syspath_prepend("mine")
    export_checkpoint(Path("run/model.ckpt"), Path("again.onnx"), allow=["capped.Capped"])
    assert Counter("again.onnx")(stills[0]).count == 12
    assert entry.train(compose(["resume=run", "allow=[capped.Capped]"]), ["resume", "allow"])


OWN = """
import torch
from crowdnet.model import backbones, encoders, heads

class Patches(backbones.Backbone):
    def __init__(self):
        super().__init__(attributes=5)
        self.layer = torch.nn.Conv2d(3, 5, 8, stride=8)
    def logits(self, frames):
        return self.layer(frames)

class Peaks(encoders.Encoder):
    def __init__(self, attributes, stride):
        super().__init__()
        self.output_size = attributes
    def forward(self, attributes, region=None):
        return encoders.Encoding(attributes.amax(dim=(2, 3)))

class Mapless(heads.Head):
    def forward(self, encoding):
        return heads.Prediction(self.linear(encoding.vector)[:, 0])
"""


def test_a_backbone_and_an_encoder_of_ones_own_train(monkeypatch):
    Path("own_stages.py").write_text(OWN)
    monkeypatch.syspath_prepend(".")
    config = compose([*TINY, *QUICK, "run_dir=run"])
    config |= {
        "backbone": {"_target_": "own_stages.Patches"},
        "encoder": {"_target_": "own_stages.Peaks"},
    }
    assert np.isfinite(entry.train(config)["test"]["mae"])
    module = CrowdModule.load_from_checkpoint(
        "run/model.ckpt", allow=["own_stages.Patches", "own_stages.Peaks"]
    )
    assert module.network.head.linear.in_features == 5
    with pytest.raises(InputError, match="splits_by_cell"):
        train("other", "head._target_=own_stages.Mapless")
