from itertools import islice, pairwise, product

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from skimage.feature import graycomatrix
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from torch.testing import assert_close

from crowdnet import InputError
from crowdnet.datasets.matlab import read_variable
from crowdnet.model import handcrafted as features
from crowdnet.model.handcrafted import from_heights
from crowdnet.model.losses import LabelDistributionLoss
from crowdnet.solvers import ridge
from crowdnet.solvers.iis import iterative_scaling


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def problem(shape="gaussian"):
    inputs = torch.randn(60, 3, dtype=torch.float64)
    counts = (
        (inputs @ torch.tensor([1.5, -1, 0.0]).double() + 5 + torch.randn(60)).round().clamp(0, 10)
    )
    return F.pad(inputs, (0, 1), value=1), LabelDistributionLoss(shape).targets(counts, 11).double()


def objective(theta, inputs, targets, penalty):
    divergence = F.kl_div((inputs @ theta.T).log_softmax(dim=1), targets, reduction="sum")
    return divergence + penalty * theta.square().sum() / 2


def lbfgs_optimum(inputs, targets, penalty):
    theta = torch.zeros(targets.shape[1], inputs.shape[1], dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.LBFGS([theta], max_iter=1000, line_search_fn="strong_wolfe")

    def closure():
        optimiser.zero_grad()
        loss = objective(theta, inputs, targets, penalty)
        loss.backward()
        return loss

    optimiser.step(closure)
    return theta.detach()


@pytest.mark.parametrize("shape", ["gaussian", "triangular"])
def test_each_iis_iteration_lowers_the_divergence(shape):
    inputs, targets = problem(shape)
    steps = islice(iterative_scaling(inputs, targets), 150)
    values = [objective(theta, inputs, targets, 0) for theta in steps]
    assert all(after < before for before, after in pairwise(values))


def test_an_iis_step_solves_the_papers_equation():
    inputs, targets = problem()
    before, after = islice(iterative_scaling(inputs, targets), 30, 32)
    predicted, mass = (inputs @ before.T).softmax(dim=1), inputs.abs().sum(dim=1)
    for y, k in product(range(11), range(4)):
        growth = ((after - before)[y, k] * inputs[:, k].sign() * mass).exp()
        assert_close((predicted[:, y] * inputs[:, k] * growth).sum(), targets[:, y] @ inputs[:, k])


def test_iis_reaches_the_optimum_that_lbfgs_finds():
    inputs, targets = problem()
    theta = next(islice(iterative_scaling(inputs, targets, penalty=0.1), 2500, None))
    assert_close(theta, lbfgs_optimum(inputs, targets, 0.1), atol=2e-3, rtol=0)


def test_iis_nears_the_optimum_on_the_mall_authors_features(real_data):
    folder = real_data("mall/mall_dataset")
    inputs = torch.tensor(read_variable(folder / "mall_feat.mat", "x")[:800:4]).double()
    counts = torch.tensor(read_variable(folder / "mall_gt.mat", "count")[:800:4, 0]).float()
    inputs = (inputs - inputs.mean(dim=0)) / inputs.std(dim=0)
    inputs = F.pad(inputs @ torch.linalg.eigh(inputs.T @ inputs).eigenvectors, (0, 1), value=3)
    targets = LabelDistributionLoss().targets(counts, 60).double()
    theta = next(islice(iterative_scaling(inputs, targets, penalty=10), 500, None))
    best = objective(lbfgs_optimum(inputs, targets, 10), inputs, targets, 10)
    assert objective(theta, inputs, targets, 10).item() == pytest.approx(best.item(), rel=1e-3)


@pytest.mark.parametrize("size", [5, 90])
def test_ridge_takes_the_penalty_that_is_best_on_contiguous_folds(size):
    inputs = torch.randn(40, size).double()
    targets = inputs[:, :2] + torch.randn(40, 2)

    def error(penalty):
        held_out = cross_val_predict(Ridge(penalty), inputs.numpy(), targets.numpy(), cv=KFold(5))
        return np.square(held_out - targets.numpy()).sum()

    penalties = (ridge.PENALTIES * (inputs - inputs.mean(dim=0)).square().sum()).tolist()
    expected = Ridge(min(penalties, key=error)).fit(inputs, targets)
    weights, bias = ridge.ridge(inputs, targets)
    np.testing.assert_allclose(weights.T, expected.coef_, atol=1e-8)
    np.testing.assert_allclose(bias, expected.intercept_, atol=1e-8)


@pytest.mark.parametrize("solver", [ridge.Ridge, ridge.CumulativeRidge])
def test_ridge_solvers_recover_a_linear_count(solver):
    inputs = torch.rand(300, 4).double()
    counts = (inputs @ torch.tensor([[20.0], [10], [0], [0]]).double()).round()
    weights, bias = solver(folds=2).regress(inputs[:200], counts[:200])
    assert (inputs[200:] @ weights + bias - counts[200:]).abs().mean() < 0.35


def test_perspective_makes_far_and_near_people_weigh_the_same():
    weights = from_heights([[0.25, 0.1], [0.75, 0.3]], rows=2)
    assert_close(weights[:, 0] * torch.tensor([0.1, 0.3]) ** 2, torch.full((2,), 0.09))
    assert from_heights([[0.5, 0.01], [0.6, 0.3]], rows=100).isfinite().all()
    with pytest.raises(InputError, match="two different rows"):
        from_heights([[0.5, 0.1], [0.5, 0.3]], rows=2)


def test_cooccurrence_agrees_with_scikit_image():
    levels = torch.randint(8, (20, 30))
    matrices = features.cooccurrence((levels[None, None] + 0.5) / 8, torch.ones(1))
    angles = np.arange(4) * np.pi / 4
    expected = graycomatrix(levels.numpy().astype(np.uint8), [1], angles, levels=8, normed=True)
    np.testing.assert_allclose(matrices[0], expected[:, :, 0].transpose(2, 0, 1), atol=1e-6)
    flat = features.texture(torch.eye(8)[None, None] / 8)[0]
    assert_close(flat, torch.tensor([1, 1 / 8, np.log(8)]).float())


def test_minkowski_dimension_tells_a_line_from_an_area():
    line = torch.zeros(1, 1, 60, 60)
    line[..., 30, :] = 1
    assert features.minkowski_dimension(line).item() == pytest.approx(1, abs=0.02)
    assert features.minkowski_dimension(torch.ones_like(line)).item() == pytest.approx(2)


def test_segment_features_measure_what_differs_from_the_background():
    encoder, empty = features.Handcrafted(1, 1), torch.full((1, 1, 64, 64), 0.2)
    encoder.start([empty] * 3, None, torch.full((1, 1), 4.0))
    frame = empty.clone()
    frame[..., 10:50, 20:40] = 0.35
    area, perimeter = encoder.features(frame, None)[0, :2].tolist()
    assert area == pytest.approx(4 * 40 * 20, rel=0.03)
    assert perimeter == pytest.approx(2 * 116, rel=0.06)


def test_lbp_counts_each_pixels_pattern():
    grey = torch.randint(4, (1, 1, 6, 8)).float()
    padded = np.pad(grey[0, 0].numpy(), 1, "edge")
    ring = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]
    circles = [[code >> bit & 1 for bit in range(8)] for code in range(256)]
    uniform = [bits for bits in circles if np.sum(bits != np.roll(bits, 1)) <= 2]
    expected = np.zeros((2, 2, 59))
    for y, x in product(range(6), range(8)):
        bits = [int(padded[y + 1 + dy, x + 1 + dx] >= padded[y + 1, x + 1]) for dy, dx in ring]
        expected[y // 3, x // 4, uniform.index(bits) if bits in uniform else 58] += 1 / 48
    histograms = features.LocalBinaryPatterns(1, 1, grid=2)(grey).vector
    np.testing.assert_allclose(histograms[0], expected.ravel(), atol=1e-6)
