"""From a map to a point for each person, in the pixels of the image."""

import pickle

import numpy as np
import pytest
from helpers import ROOT, scene
from hypothesis import given
from hypothesis import strategies as st
from walkers import map_of

from crowdnet import Counter
from crowdnet.datasets import demo
from crowdnet.inference.points import Heads
from crowdnet.media.bars import WHOLE


def heads_at(points, people=1.0, grid=(12, 20)):
    """The map of a perfect network, on a frame with one pixel for each cell."""
    centres = np.mgrid[: grid[0], : grid[1]][::-1] + 0.5
    return Heads(*map_of(points, people, centres), WHOLE, grid[::-1])


def farthest(points, others):
    return np.linalg.norm(points[:, None] - others, axis=2).min(axis=1).max()


@given(st.floats(2, 10), st.floats(2, 10))
def test_a_point_is_finer_than_a_cell_with_or_without_offsets(x, y):
    heads = heads_at([(x, y)])
    assert heads.in_image(1) == pytest.approx(np.array([[x, y]]), abs=1e-3)
    older = Heads(heads.density, None, WHOLE, heads.size)
    assert older.in_image(1) == pytest.approx(np.array([[x, y]]), abs=0.45)


def test_one_peak_can_stand_for_two_and_a_faint_one_for_nobody():
    truth = np.array([(5.1, 5), (5.9, 5), (15, 8)])
    points = heads_at([*truth, (10, 2)], [1, 1, 0.8, 0.2]).in_image(3)
    assert farthest(truth, points) < 0.25


@given(st.integers(0, 99), st.floats(0.001, 5), st.integers(0, 3))
def test_any_map_gives_as_many_points_as_people_inside_the_image(seed, scale, turns):
    rng = np.random.default_rng(seed)
    density = scale * rng.random((30, 40), np.float32) ** 4
    people = round(density.sum())
    heads = Heads(density, rng.normal(size=(2, 30, 40)), WHOLE, (640, 480), turns)
    points = heads.in_image(people)
    assert points.shape == (people, 2)
    assert ((points >= 0) & (points < ((480, 640) if turns % 2 else (640, 480)))).all()


@pytest.fixture(scope="module")
def square(tmp_path_factory):
    """A frame of the generated scene, and its heads."""
    frame = demo.read(tmp_path_factory.mktemp("square"), 1, 0).train[0]
    return frame.read(None).pixels, frame.points * (demo.WIDTH, demo.HEIGHT)


def test_points_map_back_through_bars_rotation_and_aspect(model, square):
    pixels, truth = square
    counter = Counter(model)
    result = counter(pixels)
    assert len(result.points) == round(result.count) > 10
    assert pickle.loads(pickle.dumps(counter(pixels))).points == pytest.approx(result.points)

    def assert_on_heads(points):
        assert np.median(np.linalg.norm(points[:, None] - truth, axis=2).min(axis=1)) < 4

    assert_on_heads(result.points)
    assert_on_heads(counter(np.pad(pixels, ((60, 60), (100, 100), (0, 0)))).points - (100, 60))
    assert_on_heads(Counter(model, aspect="7:5")(pixels[:, ::2]).points * (2, 1))
    x, y = Counter(model, rotate=90)(np.rot90(pixels)).points.T
    assert_on_heads(np.stack([pixels.shape[1] - y, x], axis=1))


def test_a_model_without_offsets_gives_points_and_a_blind_frame_none():
    counter = Counter(ROOT / "tests/stored/ready-0.2.0.onnx")
    result = counter(scene())
    assert result.points.shape == (round(result.count), 2)
    assert counter(np.zeros((240, 320, 3), np.uint8)).points.shape == (0, 2)
