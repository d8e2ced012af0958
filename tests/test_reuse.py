"""A frame in which nothing has changed keeps the last result, and no other frame does."""

import time
from dataclasses import replace
from itertools import pairwise

import av
import cv2
import numpy as np
import pytest
from helpers import save_video, scene, with_noise
from hypothesis import given
from hypothesis import strategies as st

from crowdnet import Counter, Status
from crowdnet.inference.model_file import Description
from crowdnet.inference.reuse import OLDEST, mark_unchanged
from crowdnet.inference.sources import Frame
from crowdnet.media.ahead import map_ahead
from crowdnet.media.video import VideoFrame

ROOM = scene(size=(640, 368))


def frames_of(pictures, rate=10, form="yuv420p"):
    for number, pixels in enumerate(pictures):
        decoded = av.VideoFrame.from_ndarray(np.asarray(pixels, np.uint8)).reformat(format=form)
        video = VideoFrame(number, number / rate, decoded, 1)
        yield Frame("cam", video.picture, number, timestamp=number / rate, video=video)


def counted(frames):
    return [f.number for f in mark_unchanged(frames, Description(368, 1)) if not f.unchanged]


@pytest.mark.parametrize("form", ["yuv420p", "yuv420p10le", "nv12", "gray", "bgr0"])
def test_noise_is_no_change_and_a_result_has_a_greatest_age(form):
    pictures = [with_noise(ROOM, 2, seed) for seed in range(3)] * 4
    assert counted(frames_of(pictures, 1, form)) == [0, OLDEST, 2 * OLDEST]


@given(
    st.integers(0, 634), st.integers(0, 354), st.sampled_from([1, 0.1]), st.sampled_from([-1, 1])
)
def test_a_small_far_person_is_a_change_anywhere_and_in_dim_light(x, y, light, sign):
    entered = ROOM.astype(int)
    entered[y : y + 14, x : x + 6] += 25 * sign
    assert counted(frames_of([ROOM * light, entered.clip(0, 255) * light])) == [0, 1]


def test_another_colour_of_the_same_brightness_is_a_change():
    room = ROOM.copy()
    room[100:140, 100:120] = 110
    entered = room.copy()
    entered[100:140, 100:120] = 190, 74, 86
    assert counted(frames_of([room, entered])) == [0, 1]


def test_slow_changes_add_up():
    shares, moved = np.linspace(0, 1, 24), ROOM.copy()
    moved[100:140, 100:120] = ROOM[100:140, 100:120] // 2
    for end in (cv2.convertScaleAbs(ROOM, None, 0.95), moved):
        pictures = [cv2.addWeighted(ROOM, 1 - share, end, share, 0) for share in shares]
        assert counted(frames_of(pictures[:2])) == [0]
        assert max(b - a for a, b in pairwise([*counted(frames_of(pictures)), 24])) <= 6


@pytest.mark.parametrize("news", [{"status": Status.DAMAGED}, {"still": True}])
def test_what_the_source_says_of_a_frame_is_a_change(news):
    frames = list(frames_of([ROOM] * 5))
    frames[2:4] = [frame._replace(video=replace(frame.video, **news)) for frame in frames[2:4]]
    assert counted(frames) == [0, 2, 4]


def test_another_video_or_size_or_a_step_back_in_time_is_a_change():
    first, second = frames_of([ROOM] * 2)
    assert counted([first, second._replace(source="other")]) == [0, 1]
    assert counted([first, second._replace(timestamp=-1)]) == [0, 1]
    assert counted(frames_of([ROOM, ROOM.repeat(2, 0).repeat(2, 1)])) == [0, 1]


@given(st.lists(st.none() | st.integers(0, 3), max_size=30), st.integers(1, 3), st.integers(1, 4))
def test_a_repeat_gets_the_outcome_before_it_whichever_thread_is_first(items, threads, batch):
    def work(some):
        time.sleep(some[0] / 5000)
        return some

    expected = [0]
    for item in items:
        expected.append(expected[-1] if item is None else item)
    assert list(map_ahead(work, [0, *items], threads, batch)) == expected


def test_repeats_do_not_pile_up_behind_slow_work():
    items = iter([0, *[None] * 500])
    next(map_ahead(lambda some: time.sleep(0.05) or some, items, 2))
    assert len(list(items)) > 480


@pytest.mark.filterwarnings("ignore:The ffv1 encoder")
def test_a_still_stretch_has_the_count_of_its_first_frame(real_data):
    with av.open(str(real_data("tracks/TUD-Campus.mp4"))) as file:
        street = [frame.to_ndarray(format="rgb24")[::2, ::2] for frame in file.decode(video=0)]
    save_video("cam.mkv", [street[0]] * 7 + [street[40]] * 7 + [0 * street[0]] * 2, codec="ffv1")
    counter, runs = Counter(), []
    run = counter.runtime.run
    counter.runtime.run = lambda *arguments: runs.append(1) or run(*arguments)
    reused = list(counter.watch("cam.mkv"))
    assert len(runs) == 3
    runs.clear()
    afresh = list(counter.watch("cam.mkv", afresh=True))
    assert len(runs) == 16
    assert [(r.frame, r.time, r.status) for r in reused] == [
        (r.frame, r.time, r.status) for r in afresh
    ]
    expected = [afresh[0].count] * 7 + [afresh[7].count] * 7 + [np.nan] * 2
    np.testing.assert_array_equal([r.count for r in reused], expected)
    assert not np.shares_memory(reused[0].density, reused[1].density)
