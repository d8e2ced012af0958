"""The empty view that teaches a model trained on counts alone."""

import numpy as np
import pytest
from helpers import pixels_of, save_noise

from crowdnet.data.augment import Augmentation
from crowdnet.data.records import LabelledFrame
from crowdnet.data.samples import FrameCache, Framing, Sampler
from crowdnet.media.geometry import Picture
from crowdnet.training.background import find_background
from crowdnet.training.checkpoint import Model
from crowdnet.training.precision import predict

FRAMING = Framing(320, None)


@pytest.fixture(scope="module")
def network(demo_run):
    return Model.load(demo_run / "model.ckpt").network


def background_of(paths, network):
    frames = [LabelledFrame.of_image(path, 0) for path in paths]
    return find_background(frames, FRAMING, FrameCache(50), network)


def test_the_median_of_a_fixed_camera_has_nobody_in_it(stills, network):
    found = background_of(stills, network)
    ((count, _),) = predict(network, FRAMING, [LabelledFrame("", lambda _: found, 0)])
    assert count < 1


def test_people_who_keep_still_are_not_taken_for_background(stills, network):
    assert background_of([*stills[:4], *[stills[5]] * 8], network) is None


def test_frames_of_several_cameras_have_none(stills, network):
    assert background_of([*stills, save_noise("other.png", (48, 64))], network) is None


def test_the_background_is_labelled_zero(stills):
    empty = Picture(np.zeros_like(pixels_of(stills[0])), (480, 320))
    sampler = Sampler(FRAMING, Augmentation(background=0.5), FrameCache(10), background=empty)
    frame, rng = LabelledFrame.of_image(stills[0], 7), np.random.default_rng(0)
    samples = [sampler.whole(frame, rng) for _ in range(12)]
    assert {(bool(s.pixels.any()), s.people) for s in samples} == {(False, 0), (True, 7)}
