"""The quick way to pass a frame lets no fault through."""

import pickle
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from helpers import scene
from test_status import BLIND, flat
from test_view import MOVES, film, footage, street

from crowdnet.media import picture_check
from crowdnet.media.picture_check import PictureCheck
from crowdnet.media.view import View, learn_view


@pytest.fixture(scope="module")
def view():
    return View(learn_view(footage(street(0))))


def after(view, first, then):
    check = PictureCheck(view)
    assert check.faults(first, first) == (False, False)
    return check.faults(then, then)


def test_a_frame_with_the_same_background_needs_no_close_look(monkeypatch):
    monkeypatch.setattr(picture_check, "is_blind", look := Mock(return_value=False))
    assert after(View(""), film(street(0), 1), film(street(0), 2)) == (False, False)
    assert look.call_count == 1


def test_the_first_frame_of_a_fault_is_caught(view):
    canvas = street(0)
    for change in MOVES.values():
        assert after(view, film(canvas), np.ascontiguousarray(change(canvas)))[1]
    for picture in (make() for make in BLIND.values()):
        assert after(view, film(canvas), picture)[0]
        assert after(View(""), film(canvas), picture)[0]
    assert after(view, film(canvas), film(canvas) // 100 + 90)[0]


def test_a_blank_does_not_pass_for_a_scene_of_few_colours():
    first = cv2.threshold(scene(size=(640, 480))[..., [0, 0, 0]], 120, 200, cv2.THRESH_BINARY)[1]
    assert all(after(View(""), first, flat(level))[0] for level in (0, 200))


def test_a_pickled_check_holds_no_pixels(view):
    check, frame = PictureCheck(view), film(street(0))
    empty = pickle.dumps(check)
    check.faults(frame, frame)
    assert pickle.dumps(check) == empty
