"""The layers against the papers' formulas, written naively."""

import math
from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from crowdnet import InputError
from crowdnet.model.backbones import MobileNet, ResNet
from crowdnet.model.encoders import CellSum, Encoding, SpatialPyramid, WeightedVLAD
from crowdnet.model.heads import Head, LabelDistribution, MaximumEntropy, Prediction
from crowdnet.model.layers import ConvNorm
from crowdnet.model.losses import LabelDistributionLoss, anchor_loss, assign, deviance
from crowdnet.model.network import CrowdNet
from crowdnet.model.pooling import LocalityAwarePooling, area_resize
from crowdnet.training.codebook import start_codebook

BETA = 0.7


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def attribute_map(height=8, width=12, batch=2):
    return (2 * torch.randn(batch, 3, height, width)).softmax(dim=1)


def vlad(**settings):
    layer = WeightedVLAD(attributes=3, stride=8, words=6, **settings)
    layer.set_words(torch.randn(6, 12) / 3, BETA)
    return layer


def naive_cells(attributes, cell_height, cell_width):
    depth, height, width = attributes.shape
    cells = torch.zeros(height // cell_height, width // cell_width, 4 * depth)
    for row, column in product(*map(range, cells.shape[:2])):
        means = []
        for down, right in product((0, 1), (0, 1)):
            top = row * cell_height + down * cell_height // 2
            left = column * cell_width + right * cell_width // 2
            part = attributes[:, top : top + cell_height // 2, left : left + cell_width // 2]
            means.append(part.mean(dim=(1, 2)))
        cells[row, column] = torch.cat(means)
    return cells


def naive_wvlad(descriptors, words, kappa):
    sums = torch.zeros_like(words)
    for x in descriptors:
        distances = [float((x - word).square().sum()) for word in words]
        nearest = sorted(range(len(words)), key=distances.__getitem__)[:kappa]
        total = sum(math.exp(-BETA * distances[k]) for k in nearest)
        for k in nearest:
            sums[k] += math.exp(-BETA * distances[k]) / total * (x - words[k])
    return sums.flatten()


@pytest.mark.parametrize("cell", [2, 4])
def test_laf_concatenates_and_normalises_subcell_means(cell):
    attributes = attribute_map()
    means = naive_cells(attributes[1], cell, cell)
    plain = LocalityAwarePooling(cell, root=False)(attributes)[1]
    assert_close(plain, means / means.norm(dim=-1, keepdim=True))
    rooted = LocalityAwarePooling(cell)(attributes)[1]
    assert_close(rooted, means.sqrt() / means.sqrt().norm(dim=-1, keepdim=True), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("height", "width"), [(40, 80), (7, 13), (45, 30)])
def test_the_papers_grid_fits_any_map(height, width):
    attributes = attribute_map(height, width, batch=1)
    enlarged = attributes[0].repeat_interleave(40, 1).repeat_interleave(40, 2)
    means = naive_cells(enlarged, 2 * height, 2 * width)
    descriptors = LocalityAwarePooling(grid=20, root=False)(attributes)[0]
    assert_close(descriptors, means / means.norm(dim=-1, keepdim=True))


@given(*[st.integers(1, 30)] * 4)
def test_area_resize_keeps_the_mean(height, width, rows, columns):
    maps = torch.rand(2, height, width)
    assert_close(area_resize(maps, rows, columns).mean(dim=(1, 2)), maps.mean(dim=(1, 2)))


@pytest.mark.parametrize(("kappa", "normalise"), list(product([1, 3, 6], [False, True])))
@torch.no_grad()
def test_wvlad_follows_the_formula(kappa, normalise):
    layer, attributes = vlad(kappa=kappa, normalise=normalise), attribute_map()
    expected = naive_wvlad(
        layer.whitening(layer.pooling(attributes))[1].flatten(0, 1), layer.words, kappa
    )
    assert_close(layer(attributes).vector[1], expected / (expected.norm() if normalise else 1))


@torch.no_grad()
def test_kappa_of_one_is_plain_vlad():
    layer, attributes = vlad(kappa=1), attribute_map()
    descriptors = layer.whitening(layer.pooling(attributes))[0].flatten(0, 1)
    nearest = torch.cdist(descriptors, layer.words).argmin(dim=1)
    residuals = [
        (descriptors[nearest == k] - word).sum(dim=0) for k, word in enumerate(layer.words)
    ]
    assert_close(layer(attributes).vector[0], torch.cat(residuals))


@given(st.integers(0, 6), st.integers(1, 5), st.integers(1, 5))
def test_cell_terms_sum_to_the_linear_head_on_the_vector(kappa, rows, columns):
    layer = vlad(kappa=kappa) if kappa else CellSum(attributes=3, stride=8)
    attributes, weight = attribute_map(2 * rows, 2 * columns), torch.randn(3, layer.output_size)
    terms = layer(attributes).cells.terms(weight)
    assert terms.shape == (2, 3, rows, columns)
    assert_close(terms.sum(dim=(2, 3)), layer(attributes).vector @ weight.T, atol=1e-4, rtol=1e-4)


def test_a_region_leaves_out_the_cells_beyond_it():
    layer, attributes = vlad(kappa=3), attribute_map()
    left_half = torch.tensor([[[1.0, 0.0]]])
    assert_close(layer(attributes, left_half).vector, layer(attributes[..., :6]).vector)


def test_a_pyramid_lists_the_means_of_its_levels():
    attributes = attribute_map()
    vector = SpatialPyramid(3, 8, levels=(1, 2))(attributes).vector
    assert_close(vector[:, :3], attributes.mean(dim=(2, 3)))
    assert_close(
        vector[:, 3:].view(2, 3, 2, 2)[..., 1, 0], attributes[..., 4:, :6].mean(dim=(2, 3))
    )


def test_the_codebook_starts_white_and_assigns_to_the_nearest_word():
    layer = vlad(kappa=3)
    descriptors = torch.randn(3000, 12) @ torch.linalg.qr(torch.randn(12, 12)).Q * 5 + 3
    start_codebook(layer, descriptors, seed=0)
    whitened = layer.whitening(descriptors)
    assert_close(whitened.mean(dim=0), torch.zeros(12), atol=1e-4, rtol=0)
    assert_close(whitened.T.cov(), torch.eye(12) / 1.1, atol=0.03, rtol=0)
    assert (
        layer.assignment(whitened).argmax(1) == torch.cdist(whitened, layer.words).argmin(1)
    ).all()


@pytest.mark.parametrize("backbone", [MobileNet, ResNet])
def test_gradients_reach_every_stage(backbone):
    encoder = WeightedVLAD(16, 8)
    encoder.set_words(torch.randn(100, 64) / 8, 1.0)
    network = CrowdNet(backbone(), encoder, LabelDistribution(encoder.output_size))
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):  # timm starts ResNet's branches switched off
            layer.reset_parameters()
    prediction = network(torch.randint(256, (2, 80, 112, 3), dtype=torch.uint8))
    assert prediction.density.shape == (2, 5, 7)
    assert_close(prediction.density.sum(dim=(1, 2)), prediction.count)
    LabelDistributionLoss()(network.head, prediction, torch.tensor([3.0, 9.0])).sum().backward()
    trained = {name: w for name, w in network.named_parameters() if w.requires_grad}
    assert {name.split(".")[1] for name in trained} == {
        *("stages", "laterals", "decoder", "words", "assignment", "linear", "log_spread")
    }
    assert [name for name, weight in trained.items() if not weight.grad.any()] == []


def test_kl_follows_the_formula():
    logits, truth = torch.randn(1, 30), 12
    weights = [math.exp(-((y - truth) ** 2) / (2 * 1.5**2)) for y in range(30)]
    pairs = zip(weights, logits.softmax(dim=1)[0].tolist(), strict=True)
    expected = sum(w / sum(weights) * math.log(w / sum(weights) / p) for w, p in pairs)
    prediction = Prediction(torch.zeros(1), logits=logits)
    loss = LabelDistributionLoss()(MaximumEntropy(4, 29), prediction, torch.tensor([12.0]))
    assert loss.item() == pytest.approx(expected, rel=1e-5)


@given(st.integers(0, 3000), st.sampled_from(["gaussian", "triangular"]))
def test_targets_peak_at_the_truth_and_an_empty_frame_is_sure(count, shape):
    targets = LabelDistributionLoss(shape).targets(torch.tensor([float(count), 0]), count + 20)
    assert_close(targets.sum(dim=1), torch.ones(2))
    assert targets[0].argmax() == count
    assert targets[1, 0] > 0.99


@given(st.floats(1, 5000))
def test_the_ldl_head_pulls_towards_the_truth_at_any_count(truth):
    count = torch.tensor([0.6 * truth, 1.5 * truth], requires_grad=True)
    loss = LabelDistributionLoss()(LabelDistribution(1), Prediction(count), torch.full((2,), truth))
    loss.sum().backward()
    assert count.grad[0] < 0 < count.grad[1]


def test_the_deviance_is_least_at_the_mean_of_sparse_targets():
    targets = (torch.rand(200, 7, 7) < 0.02).float()
    rate = targets.mean().requires_grad_()
    for side in (1, 2, 7):
        (slope,) = torch.autograd.grad(
            deviance(rate.expand_as(targets), targets, side).mean(), rate
        )
        assert abs(slope) < 0.01
        assert deviance(targets, targets, side).abs().max() < 1e-4


def test_points_are_shared_by_the_rate_times_their_kernel():
    rate, points = torch.rand(1, 4, 6), torch.tensor([[[30.0, 20, 7.5], [41, 27, 15], [0, 0, 0]]])
    expected, weights, moments = torch.zeros(4, 6), torch.zeros(4, 6), torch.zeros(2, 4, 6)
    for x, y, spread in points[0, :2].tolist():
        kernel, offsets = torch.zeros(4, 6), torch.zeros(2, 4, 6)
        for row, column in product(range(4), range(6)):
            dx, dy = x - 16 * column - 8, y - 16 * row - 8
            kernel[row, column] = math.exp(-(dx**2 + dy**2) / (2 * spread**2))
            offsets[:, row, column] = torch.tensor([dx, dy]) / 16
        share = kernel * (rate[0] + 0.003) / (kernel * (rate[0] + 0.003)).sum()
        expected += share
        weights += share * (7.5 / spread) ** 2
        moments += share * (7.5 / spread) ** 2 * offsets
    people, exact, offsets = assign(points, rate, None)
    assert_close(people[0], expected)
    assert_close(exact[0], weights)
    assert_close(offsets[0], moments / weights, atol=1e-4, rtol=0)


@given(st.integers(0, 10**6), st.integers(0, 40))
def test_each_point_adds_one_person_inside_the_region(seed, people):
    torch.manual_seed(seed)
    region = torch.tensor([1, 1, 1, 0.3, 0, 0]).expand(1, 4, 6)
    points = torch.rand(1, people, 3) * torch.tensor([53, 64, 20]) + torch.tensor([0, 0, 7.5])
    density = assign(points, torch.rand(1, 4, 6) ** 8 * region, region)[0]
    assert density.sum() == pytest.approx(people, abs=1e-3)
    assert not density[..., 4:].any()


def test_the_anchor_charges_only_for_new_people_where_nothing_moves():
    start, rate, moving = torch.zeros(3, 1, 14, 14)
    seated, dish, walker, mannequin = (2, 2), (2, 10), (10, 10), (10, 2)
    start[0][seated], start[0][mannequin], moving[0][walker] = 1, 1, 1
    rate[0][seated] = rate[0][dish] = rate[0][walker] = 1
    anchor_loss(rate.requires_grad_(), start, moving).backward()
    assert rate.grad[0][dish] > 0
    assert rate.grad[0][seated] == rate.grad[0][walker] == rate.grad[0][mannequin] == 0


@torch.no_grad()
def test_a_new_gate_changes_nothing_and_a_trained_one_keeps_the_map_adding_up():
    encoder = vlad(kappa=None)
    attributes, head = attribute_map(), LabelDistribution(encoder.output_size, gated=True)
    new = head(encoder(attributes))
    assert_close(new.density, new.rate)
    assert_close(new.variance, 0.03 + new.count + new.count**2 / 50)
    torch.nn.init.normal_(head.gate.output.weight)
    trained = head(encoder(attributes, torch.tensor([[[1.0, 0.0]]])))
    assert not torch.allclose(trained.density, trained.rate)
    assert_close(trained.density.sum(dim=(1, 2)), trained.count)
    assert not trained.density[..., 3:].any()


def test_maxent_counts_by_its_mean():
    head = MaximumEntropy(1, max_count=3)
    head.linear.bias.data = torch.tensor([0.1, 0.2, 0.3, 0.4]).log()
    assert head(Encoding(torch.zeros(1, 1))).count.item() == pytest.approx(2.0)


def test_settings_that_cannot_work_are_refused():
    with pytest.raises(InputError, match="kappa must be from 1"):
        vlad(kappa=7)
    with pytest.raises(InputError, match="one logit a count"):
        CrowdNet(MobileNet(), CellSum(16, 8), MaximumEntropy(64, 10))
    assert not CrowdNet(MobileNet(), WeightedVLAD(16, 8, grid=20), Head(6400)).takes_crops


def test_a_folded_norm_gives_the_values_and_gradients_of_the_plain_one():
    layer, maps = ConvNorm.new(5, 7, 3), torch.randn(2, 5, 6, 6)
    layer(3 * maps + 1)
    conv, norm = layer.eval()
    torch.nn.init.normal_(norm.weight)
    outputs = layer(maps), norm(conv(maps)).relu()
    assert_close(*outputs)
    weights = list(layer.parameters())
    assert_close(
        *(torch.autograd.grad(out.sum(), weights) for out in outputs), atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("deep", [False, True])
@torch.no_grad()
def test_the_encoders_stages_compute_what_timms_do(deep):
    import timm

    encoder, maps = timm.create_model(MobileNet.timm_name, in_chans=1), torch.randn(4, 1, 64, 64)
    encoder(maps)
    encoder.eval()
    early = encoder.conv_stem, encoder.bn1, *encoder.blocks[:3], encoder.blocks[3][:2]
    expected = encoder.forward_features(maps) if deep else torch.nn.Sequential(*early)(maps)
    stages = MobileNet(deep=deep).cut(encoder)[0]
    assert_close(torch.nn.Sequential(*stages).eval()(maps), expected)
