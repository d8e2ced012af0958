from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from crowdnet.datasets.boxes import of_bodies
from crowdnet.inference.counter import Result
from crowdnet.labels.records import LabelledFrame
from crowdnet.labels.splits import Split, cross_splits, hold_out, subset
from crowdnet.media.geometry import Picture, working_size
from crowdnet.model.backbones import luma
from crowdnet.pipeline.config import compose
from crowdnet.training.augment import GREY, RGB, Augmentation, empty_scene, with_heap
from crowdnet.training.calibration import calibrate, later_drift
from crowdnet.training.crop_labels import label_crop
from crowdnet.training.datamodule import Batches, Crops, Schedule
from crowdnet.training.gain import held_out_gain
from crowdnet.training.motion import Background
from crowdnet.training.prediction import Estimate
from crowdnet.training.samples import FrameCache, Framing, Sampler

SEEDS = st.integers(0, 10**6)


def spot(width=320, height=200):
    """A black frame with one labelled white spot."""
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[height // 2 - 3 : height // 2 + 3, width // 4 - 3 : width // 4 + 3] = 255
    return LabelledFrame(
        "spot", lambda _: Picture(pixels, (width, height)), 1, np.float32([[0.25, 0.5]])
    )


def numbered(length):
    return [LabelledFrame(str(number), None, number) for number in range(length)]


@given(SEEDS, st.sampled_from([(320, 200), (200, 320), (100, 60), (1000, 600)]))
def test_a_crops_point_stays_on_its_person(seed, size):
    changes = Augmentation(zoom=(0.6, 2.5), unscaled=0.2, aspect=0.1, turn=0.5)
    sampler = Sampler(Framing(192, None), changes, FrameCache(10))
    crop = sampler.crop(spot(*size), np.random.default_rng(seed), 128)
    assert (crop.pixels.shape, crop.bodies.shape) == ((128, 128, 3), (8, 8))
    if crop.people:
        seen = np.argwhere(crop.pixels[..., 0] > crop.pixels.max() / 2).mean(axis=0)
        assert np.abs(seen[::-1] - crop.points[0, :2]).max() < 8


@given(SEEDS)
def test_a_mosaics_points_stay_on_their_people(seed):
    sampler = Sampler(Framing(192, None), Augmentation(turn=0.5), FrameCache(10))
    mosaic = sampler.mosaic([spot(), spot(200, 320)] * 2, np.random.default_rng(seed), 256)
    assert (mosaic.pixels.shape, mosaic.bodies.shape) == ((192, 192, 3), (12, 12))
    assert mosaic.people == len(mosaic.points)
    spots = np.argwhere(mosaic.pixels[..., 0] > 200)[:, ::-1] + 0.5
    assert all(np.abs(spots - point[:2]).max(axis=1).min() < 2 for point in mosaic.points)


@given(SEEDS)
def test_things_are_piled_only_on_pictures_of_nobody(seed):
    def crop(frame, heap):
        sampler = Sampler(Framing(96, None), Augmentation(heap=heap), FrameCache(10))
        return sampler.crop(frame, np.random.default_rng(seed), 96)

    assert np.array_equal(crop(spot(), 1).pixels, crop(spot(), 0).pixels)
    nobody = replace(spot(), count=0, points=np.zeros((0, 2), np.float32))
    piled = crop(nobody, 1)
    assert (piled.people, piled.pixels.shape, piled.pixels.dtype) == (0, (96, 96, 3), np.uint8)
    assert np.array_equal(nobody.read(None).pixels, spot().read(None).pixels)


def test_a_heap_covers_a_part_of_the_picture():
    rng, black = np.random.default_rng(0), np.zeros((192, 192, 3), np.uint8)
    shares = [with_heap(black, rng).any(axis=2).mean() for _ in range(20)]
    assert 0.1 < np.mean(shares) < 0.5
    assert not black.any()


@pytest.mark.parametrize(("top", "people"), [(0.0, 1), (0.3, 1), (0.5, 0)])
def test_someone_cut_by_a_crop_counts_while_enough_of_them_shows(top, people):
    frame = of_bodies(Path("tall.jpg"), np.float32([[0.25, 0.35, 0.1, 0.5]]))
    points, bodies = label_crop(frame, np.array([0, top]), np.array([0.5, 0.5]), 128)
    assert len(points) == people
    assert ((points[:, :2] > 0) & (points[:, :2] < 128)).all()
    assert bodies[:, 3:5].any()
    assert not bodies[:, :2].any()


def test_what_moves_is_what_differs_from_the_median_frame():
    frames = [np.roll(spot().read(None).pixels[:192], 40 * n, axis=1) for n in range(5)]
    for frame in frames:
        frame[20:40, 20:40] = 200
    moving = Background(frames, (320, 192)).moving(frames[0])
    assert moving[6, 5] > 0.2
    assert not moving[:4].any()
    assert not moving[:, 8:].any()


@given(SEEDS)
def test_restyling_keeps_the_size(seed):
    rng, changes = np.random.default_rng(seed), Augmentation(colour=0.5, grey=0.3, degrade=1)
    for channels, shape in ((RGB, (64, 64, 3)), (GREY, (64, 64))):
        changed = changes.recapture(changes.recolour(empty_scene(64, rng), rng, channels), rng)
        assert (changed.shape, changed.dtype) == (shape, np.uint8)


def test_a_grey_sample_is_what_the_backbone_would_make_of_the_frame():
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (32, 32, 3), np.uint8)
    expected = luma(torch.from_numpy(pixels).permute(2, 0, 1)[None].float())[0, 0]
    assert np.abs(Augmentation().recolour(pixels, rng, GREY) - expected.numpy()).max() < 0.6


def test_ranks_share_the_samples_that_one_device_would_draw():
    sampler = Sampler(Framing(96, None), Augmentation(colour=0.3), FrameCache(10))
    frames = [spot(), spot(200, 320), replace(spot(), points=None)]
    schedule = Schedule(1, 1, Crops(4, 64), Crops(8, 32), 2, frames=2, seed=3)
    data = Batches(Split(frames, []), sampler, schedule)
    alone, halves = data.step(5), [data.step(5, rank, 2) for rank in (0, 1)]
    assert [batch.points is None for batch in alone] == [False, True]
    for kind, batch in enumerate(alone):
        assert torch.equal(batch.frames, torch.cat([half[kind].frames for half in halves]))


def test_the_cache_stays_within_its_budget():
    cache = FrameCache(megabytes=1)
    sizes = {cache.get(spot(), 200).pixels.shape for _ in range(20)}
    assert (sizes, len(cache.pictures)) == ({(200, 320, 3)}, 5)


def test_the_cache_is_filled_with_the_frames_that_are_drawn_most():
    rare, frequent = [spot() for _ in range(200)], spot()
    sampler = Sampler(Framing(200, None), Augmentation(), FrameCache(megabytes=20))
    sampler.fill_cache([*rare, frequent, frequent])
    assert (frequent, 200) in sampler.cache.pictures
    assert len(sampler.cache.pictures) == pytest.approx(20e6 / (200 * 320 * 3), abs=8)


@given(st.integers(1, 9000), st.integers(1, 9000), st.integers(32, 1200))
def test_working_sizes_are_whole_cells_and_bounded(width, height, side):
    size = working_size((width, height), side)
    assert size[0] % 16 == size[1] % 16 == 0
    assert max(size) <= 4 * side + 8
    assert size == working_size((2 * width, 2 * height), side)


@given(st.integers(400, 5000))
def test_validation_takes_runs_and_keeps_their_neighbours_out_of_training(length):
    split = hold_out(numbered(length), share=0.15, runs=6, most=400)
    held, trained = (np.array([frame.count for frame in part]) for part in split[::-1])
    assert (np.diff(held) > 1).sum() == 5
    assert np.abs(held[:, None] - trained).min() > 1


def test_validation_is_by_default_the_latest_footage_after_a_gap():
    split = hold_out(numbered(800), **compose([])["validation"])
    assert [frame.count for frame in split.held_out] == list(range(680, 800))
    assert [frame.count for frame in split.train] == list(range(644))


@given(st.integers(4, 300), st.integers(2, 5))
def test_copies_of_a_picture_stay_on_one_side_of_every_split(pictures, copies):
    frames = [replace(f, original=str(f.count // copies)) for f in numbered(pictures * copies)]
    splits = cross_splits(frames, folds=2, runs=2)
    if pictures >= 50:
        splits += [hold_out(frames, 0.15, runs, 400, 0.3) for runs in (1, 4)]
    for split in splits:
        trained, held = ({frame.original for frame in part} for part in split)
        assert trained
        assert held
        assert not trained & held


@given(st.integers(4, 300), st.integers(2, 5))
def test_trial_fits_hold_every_frame_out_once(length, folds):
    splits = cross_splits(numbered(length), folds, runs=2)
    assert sorted(frame.count for split in splits for frame in split.held_out) == list(
        range(length)
    )
    assert all(split.train and not set(split.train) & set(split.held_out) for split in splits)


def test_subsets_are_scarce_or_imbalanced():
    assert set(np.diff([f.count for f in subset(numbered(800), 0, 20, None, 0)])) == {40}
    assert max(frame.count for frame in subset(numbered(800), 0, None, 99, 0)) == 99


@pytest.mark.parametrize(("frames", "memory"), [(20, 0), (120, 0.8)])
def test_intervals_cover_new_frames(frames, memory):
    rng, covered = np.random.default_rng(0), []
    for _ in range(60):
        noise = rng.normal(size=frames + 100)
        for index in range(1, len(noise)):
            noise[index] = memory * noise[index - 1] + (1 - memory**2) ** 0.5 * noise[index]
        predicted = rng.uniform(60, 100, len(noise))
        truth = (predicted * (1 + 0.1 * noise)).round()
        labelled = [LabelledFrame("", None, count) for count in truth[:frames]]
        spread, _ = calibrate(labelled, list(map(Estimate, predicted[:frames])))
        results = (Result.of(count, None, spread) for count in predicted[frames:])
        covered += [r.low <= t <= r.high for r, t in zip(results, truth[frames:], strict=True)]
    assert 0.88 < np.mean(covered) < 0.95


def test_intervals_cover_every_scene_and_stay_narrow_for_a_few_clear_people():
    rng = np.random.default_rng(0)
    scenes = {"clear": (3, 0.1, 0.02), "murky": (3, 2, 4), "misjudged crowd": (50, 8, 4)}
    frames, estimates = [], []
    for scene, (people, error, variance) in scenes.items():
        frames += [LabelledFrame("", None, people, scene=scene)] * 200
        estimates += [Estimate(abs(rng.normal(people, error)), None, variance) for _ in range(200)]
    calibration = calibrate(frames, estimates)
    results = [estimate.result(*calibration) for estimate in estimates]
    covered = [r.low <= f.count <= r.high for r, f in zip(results, frames, strict=True)]
    assert 0.9 <= np.reshape(covered, (3, 200)).mean(axis=1).min() < 0.92
    clear, murky, _ = np.reshape([r.high - r.low for r in results], (3, 200)).mean(axis=1)
    assert clear <= 2 < murky / 2


def test_a_scene_that_no_spread_covers_does_not_spoil_the_others_intervals():
    frames = [LabelledFrame("", None, 0, scene=scene) for scene in ["room"] * 10 + ["gravel"] * 10]
    estimates = [Estimate(count, None, 1) for count in [0.1] * 16 + [300] * 4]
    result = estimates[0].result(*calibrate(frames, estimates))
    assert (result.low, result.high) == (0, pytest.approx(0.1))


def test_the_gain_removes_a_clear_bias_and_leaves_chance_alone():
    frames = [LabelledFrame("", None, 30)] * 40
    noise = np.tile([3.0, -3.0], 20)
    assert held_out_gain(frames, 27 + noise) == pytest.approx(30 / 27, abs=0.005)
    assert held_out_gain(frames, 29.8 + noise) == 1
    assert held_out_gain(frames, 29 + noise, drift=0.04) == 1 < held_out_gain(frames, 29 + noise)


@given(st.floats(0, 20_000), st.floats(0.05, 3))
def test_the_interval_and_the_distribution_agree(count, spread):
    result = Result.of(count, None, spread)
    labels = np.arange(len(result.distribution))
    assert result.low <= count <= result.high
    assert result.distribution.sum() == pytest.approx(1)
    assert abs(result.distribution.argmax() - count) <= 0.5
    assert result.distribution[labels < result.low].sum() <= 0.05
    assert result.distribution[labels > result.high].sum() <= 0.05


@pytest.mark.parametrize(
    ("counts", "points", "held_out", "drift"),
    [
        (np.arange(40) * 7 % 11, None, False, 0),  # far apart in time
        (np.arange(50) // 2, None, False, 0.08),  # one slow rise
        (np.full(20, 6), None, False, 0.1),
        (np.arange(50) // 2, np.zeros((0, 2)), False, 0.04),
        (np.arange(400) * 7 % 11, None, True, 0.04),
    ],
)
def test_labels_from_one_short_stretch_widen_the_interval(counts, points, held_out, drift):
    frames = [LabelledFrame("", None, count, points) for count in counts]
    assert later_drift(Split(frames, frames[:1] * held_out)) == pytest.approx(drift)


def test_squarer_frames_are_enlarged_to_the_area_of_a_wide_one():
    shapes = [(1920, 1080), (640, 480), (500, 500), (480, 640), (2560, 1080)]
    sizes = [(960, 544), (832, 624), (720, 720), (624, 832), (1296, 544)]
    assert [working_size(shape, 544, 544 * 960) for shape in shapes] == sizes
