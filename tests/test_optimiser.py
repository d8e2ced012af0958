"""Muon against its definition."""

from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from crowdnet.training.optimiser import Muon


def stepped(layer, optimiser):
    before = layer.weight.detach().clone()
    layer.weight.grad = gradient = torch.randn_like(before)
    optimiser.step()
    return gradient, layer.weight.detach() - before


@pytest.mark.parametrize(("inputs", "outputs", "kernel"), [(24, 32, 3), (20, 80, 1), (80, 20, 1)])
def test_a_convolution_moves_along_its_orthogonalised_gradient(inputs, outputs, kernel):
    torch.manual_seed(0)
    layer = nn.Conv2d(inputs, outputs, kernel).to(memory_format=torch.channels_last)
    gradient, change = stepped(layer, Muon([{"params": [layer.weight], "lr": 0.1}], 0))
    left, _, right = torch.linalg.svd(gradient.flatten(1), full_matrices=False)
    assert torch.cosine_similarity(change.flatten(), -(left @ right).flatten(), dim=0) > 0.97
    assert change.square().mean().sqrt().item() == pytest.approx(0.2 * 0.1, rel=0.2)


def test_other_weights_get_adamw():
    ours = nn.Conv2d(32, 32, 3, groups=32)
    theirs = deepcopy(ours)
    torch.manual_seed(0)
    _, change = stepped(ours, Muon([{"params": [ours.weight], "lr": 0.1}], 0.02))
    torch.manual_seed(0)
    assert_close(
        change, stepped(theirs, torch.optim.AdamW([theirs.weight], 0.1, weight_decay=0.02))[1]
    )
