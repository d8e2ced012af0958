"""The slim backbone: pruning, and distillation from the ready model."""

from copy import deepcopy
from pathlib import Path

import torch
from helpers import scene, train
from torch.testing import assert_close

from crowdnet.inference.model_file import READY
from crowdnet.model.backbones import MobileNet
from crowdnet.model.checkpoint import Model
from crowdnet.model.slim import SlimMobileNet, _narrowed


@torch.no_grad()
def test_pruning_drops_the_channels_that_add_nothing():
    torch.manual_seed(0)
    block = MobileNet(deep=True).eval().stages[1][5]  # a depthwise layer, then 384 hidden channels
    block.pw_proj.parts[0].weight[:, torch.randperm(384)[:200]] = 0
    maps = torch.randn(1, 96, 5, 7)
    narrow = _narrowed(deepcopy(block), 184)
    assert narrow.pw_exp.parts[0].weight.shape == (184, 96, 1, 1)
    assert_close(narrow(maps), block(maps))


def test_only_a_deep_colour_backbone_of_its_width_can_be_pruned():
    slim = SlimMobileNet()
    assert slim.fits(MobileNet(16, 64, colour=True, deep=True))
    for other in (MobileNet(16, 48, True, True), MobileNet(16, 64, False, True), SlimMobileNet()):
        assert not slim.fits(other)


def test_distillation_brings_the_attribute_map_nearer_to_the_ready_model_s():
    frames = torch.from_numpy(scene(size=(128, 96)))[None]
    wanted = Model.load(READY / "model.ckpt").network.attributes(frames)

    def distance(steps):
        untrained = "solver.steps=1", "solver.rate=1e-9", "keep_better_start=false"
        train(f"run{steps}", "backbone=slim", "start=ready", f"distil_steps={steps}", *untrained)
        network = Model.load(Path(f"run{steps}/model.ckpt")).network
        assert type(network.backbone) is SlimMobileNet
        return (network.attributes(frames) - wanted).abs().mean()

    assert distance(40) < 0.7 * distance(0)
