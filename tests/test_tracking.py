"""Crossings and dwell of generated walkers, whose true numbers are known."""

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from walkers import follow, path, totals

from crowdnet.inference.dwell import Dwell
from crowdnet.inference.motion import DETAIL, Motion
from crowdnet.inference.points import Peaks
from crowdnet.inference.sightings import Sightings
from crowdnet.inference.tracks import Tracker

DOOR = "door: {line: [[224, 100], [224, 200]], inside: [400, 150]}"
WALL = "door: {line: [[224, 0], [224, 320]], inside: [400, 150]}"


def swaying(pixels):
    return [(2 + n / 2, 224 + pixels * (-1) ** n, 150) for n in range(7)]


CASES = {
    "one walks in": ([[(0, 150, 150), (3, 300, 150)]], (1, 0)),
    "one runs out": ([[(0, 420, 150), (2, 30, 150)]], (0, 1)),
    "one walks in and back": ([[(0, 170, 150), (2, 260, 150), (4, 170, 150)]], (1, 1)),
    "one walks round the end": (
        [[(0, 190, 150), (1.5, 190, 215), (3, 260, 215), (4.5, 260, 150)]],
        (0, 0),
    ),
    "one walks in, and out round the end": (
        [[(0, 170, 180), (2, 250, 180), (3, 250, 220), (5, 170, 220)]],
        (1, 0),
    ),
    "one stops just short": ([[(0, 100, 150), (2, 221, 150), (4, 221, 150)]], (0, 0)),
    "one vanishes just beyond": (
        [[(0, 150, 150), (2, 238, 150)], [(0, 40, 90), (3, 40, 90)]],
        (1, 0),
    ),
    "one sways on it and goes back": ([[(0, 150, 150), *swaying(3), (7, 150, 150)]], (0, 0)),
    "one sways widely and goes on": ([[(0, 150, 150), *swaying(12), (7, 300, 150)]], (1, 0)),
    "one sways widely until the end": ([[(0, 150, 150), *swaying(12)[:6]]], (1, 0)),
    "one looks in, and vanishes just outside": (
        [[(0, 200, 150), (1, 238, 150), (2, 212, 150)], [(0, 40, 90), (7.5, 40, 90)]],
        (1, 1),
    ),
    "two walk abreast": ([[(0, 150, y), (3, 300, y)] for y in (150, 162)], (2, 0)),
    "two share a peak": ([[(0, 150, y), (3, 300, y)] for y in (150, 155)], (2, 0)),
    "three walk in file": ([[(0, x, 150), (4, x + 160, 150)] for x in (120, 140, 160)], (3, 0)),
    "two pass on it": ([[(0, 150, 150), (3, 298, 150)], [(0, 298, 152), (3, 150, 152)]], (1, 1)),
    "a cut puts others on the far side": (
        [[(0, 150, y), (1.49, 214, y)] for y in (120, 170)]
        + [[(1.5, 245, y), (3, 300, y)] for y in (125, 175)],
        (0, 0),
    ),
}


@pytest.mark.parametrize("rate", [5, 15])
@pytest.mark.parametrize("case", CASES)
def test_crossings_are_exact(case, rate):
    walks, expected = CASES[case]
    seconds = max(stops[-1][0] for stops in walks)
    assert totals(follow(DOOR, [path(*stops) for stops in walks], seconds, rate)) == expected


@pytest.mark.parametrize("rate", [4, 7, 15])
@pytest.mark.parametrize("post", [(200, 248), (170, 215), (235, 270)])
def test_those_who_pass_behind_a_post_count_once(post, rate):
    paths = [path((0, 110, 150), (5, 340, 160)), path((0, 340, 140), (5, 110, 130))]
    assert totals(follow(DOOR, paths, 5, rate, post)) == (1, 1)


def test_a_bent_line_counts_on_each_of_its_segments():
    zones = "door: {line: [[150, 100], [150, 200], [300, 200], [300, 100]], inside: [224, 150]}"
    paths = [path((0, 100, 130), (5, 350, 130)), path((0, 224, 245), (3, 224, 165))]
    assert totals(follow(zones, paths, 5, 7)) == (2, 1)


@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from([5, 7, 12]))
def test_any_few_straight_walks_are_counted_exactly(seed, rate):
    rng = np.random.default_rng(seed)
    inward, paths = rng.random(5) < 0.5, []
    for goes_in in inward:
        start, xs, ys = (
            rng.uniform(0, 2),
            (90, 358)[:: 1 if goes_in else -1],
            rng.uniform(80, 240, 2),
        )
        paths.append(path((start, xs[0], ys[0]), (start + rng.uniform(3, 5), xs[1], ys[1])))
    assert totals(follow(WALL, paths, 7, rate, seed=seed)) == (inward.sum(), (~inward).sum())


@pytest.mark.parametrize("rate", [5, 15])
def test_dwell_is_the_mean_stay_of_those_who_are_there_now(rate):
    zones = "queue: [[200, 0], [448, 0], [448, 320], [200, 320]]\nhall: [[0, 0], [60, 0], [0, 60]]"
    stays = path((0, 150, 120), (1, 200, 120), (2, 250, 120), (6, 250, 120))
    comes_later = path((2, 150, 200), (3, 200, 200), (4, 250, 200), (6, 250, 200))
    leaves = path((0, 300, 160), (4, 100, 160))
    results = follow(zones, [stays, comes_later, leaves], 6, rate)
    assert results[5 * rate].dwell["queue"] == pytest.approx((4 + 2) / 2, abs=0.21)
    assert np.isnan(results[5 * rate].dwell["hall"])


def test_a_stay_lasts_through_an_occlusion_and_a_step_over_the_border():
    stops = (0, 206, 150), (1, 206, 150), (1.3, 196, 150), (1.6, 206, 150), (3, 206, 150)
    paths = [path(*stops), path((5, 206, 150), (7, 206, 150))]
    results = follow("queue: [[200, 0], [448, 0], [448, 320], [200, 320]]", paths, 7, 10)
    assert results[60].dwell["queue"] == pytest.approx(6, abs=0.1)


def test_one_who_walks_out_of_a_zone_while_hidden_is_no_longer_in_it():
    zones = "queue: [[0, 0], [205, 0], [205, 320], [0, 320]]"
    results = follow(zones, [path((0, 120, 150), (3, 270, 150))], 2.5, 10, post=(200, 260))
    assert results[15].dwell["queue"] == pytest.approx(1.5, abs=0.1)
    assert np.isnan(results[21].dwell["queue"])


GREY = np.full((10 * DETAIL, 10 * DETAIL), 128, np.uint8)


def sighted(places, people, picture=GREY, motion=None):
    peaks = Peaks(np.array(places), np.array(people, float), np.full(len(places), 0.2 + 0j))
    return Sightings.of(peaks, picture, motion, 0.2)


def test_a_faint_late_track_lowers_dwell_less_than_a_person_does():
    def dwell_beside(people):
        tracker, dwell = Tracker(10 + 10j), Dwell([shapely.box(0, 0, 1, 1)])
        for number in range(51):
            second = 0 if number < 30 else 1 if number == 30 else people
            dwell.update(tracker.step(sighted([2 + 2j, 7 + 7j], [1, second]), 0.2), 0.2)
        return dwell.means()[0]

    assert dwell_beside(1) == pytest.approx((10 + 4) / 2)
    assert dwell_beside(0.25) > 8


@pytest.mark.parametrize("dark_goes_up", [True, False])
def test_shades_tell_two_people_apart_where_their_places_do_not(dark_goes_up):
    def wearing(dark, light):
        picture = GREY.copy()
        for head, level in (dark, 20), (light, 230):
            x, y = int(DETAIL * head.real), int(DETAIL * head.imag)
            picture[y + 2 : y + 7, x - 1 : x + 2] = level
        return sighted([dark, light], [1, 1], picture)

    tracker, ends = Tracker(10 + 10j), [5 + 4j, 5 + 6j][:: 1 if dark_goes_up else -1]
    ids = tracker.step(wearing(4 + 5j, 6 + 5j), 0.2).table["id"]
    tracks = tracker.step(wearing(*ends), 0.2)
    assert list(tracks.table["id"]) == list(ids)
    assert tracks.places == pytest.approx(ends)


def test_flow_between_patches_that_differ_is_doubted():
    picture = np.random.default_rng(0).integers(0, 256, GREY.shape, np.uint8)
    noise = np.random.default_rng(1).normal(0, 30, GREY.shape)
    same, other = (
        sighted([5 + 5j], [1], picture, Motion(before, picture)).velocity_variance
        for before in (picture, (picture + noise).clip(0, 255).astype(np.uint8))
    )
    assert other > 3 * same


def test_tracks_that_end_are_forgotten():
    paths = [path((n, 100, 100 + 15 * n), (n + 1, 160, 100 + 15 * n)) for n in range(8)]
    results = follow(DOOR, paths, 14, 5)
    assert max(len(result.tracks.table) for result in results) <= 5
    assert len(results[-1].tracks.table) == 0
