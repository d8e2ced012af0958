"""What an overlay shows."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from walkers import SIZE, follow, path

from crowdnet import Result
from crowdnet.inference.sources import Frame
from crowdnet.media.geometry import Picture
from crowdnet.report.overlay import _tinted, draw
from crowdnet.report.overlay_history import History
from crowdnet.scene.zone_files import read_zones


@pytest.mark.parametrize("density", [None, np.zeros((3, 4), np.float32)])
def test_only_what_is_outside_the_region_is_dimmed(density):
    picture = Picture(np.full((480, 640, 3), 200, np.uint8), (640, 480))
    result = Result.of(0.0, density, 0.5)
    drawn = draw(picture, result, picture.size, region=[[1, 1, 0, 0]] * 3)
    assert (drawn[0, 0].tolist(), drawn[0, -1].tolist()) == ([200] * 3, [80] * 3)
    assert (draw(picture, result, picture.size)[0] == 200).all()
    assert (picture.pixels == 200).all()


def test_lines_get_an_arrow_and_totals_and_people_a_point_and_a_trail():
    zones = "door: {line: [[224, 0], [224, 320]], inside: [400, 150]}"
    results = follow(zones, [path((0, 150, 100), (3, 300, 100))], 3, 5)[:-1]
    history = History()
    for number, result in enumerate(results):
        history.add(Frame("cam", None, number, number / 5), result)
    assert history.totals == {"door": (1, 0)}
    picture = Picture(np.full((320, 448, 3), 100, np.uint8), SIZE)
    drawn = draw(picture, results[-1], SIZE, read_zones(Path("zones.yaml")), history=history)
    red, green, blue = np.moveaxis(drawn.astype(int), 2, 0)
    assert drawn[98:103, 288:293].min(axis=2).max() == 255
    assert (green - red > 100)[95:106, 200:215].any(axis=0).all()
    barbs = (red - blue > 100)[153:158]
    assert (barbs[:, 230:240].any(), barbs[:, 205:218].any()) == (True, False)


def test_each_person_is_tinted_where_they_are_and_the_frame_is_left_as_it_was():
    density, cells = np.zeros((17, 30), np.float32), [(0, 0), (8, 10), (8, 20), (16, 29)]
    density[tuple(zip(*cells, strict=True))] = 1
    pixels = np.full((540, 960, 3), 100, np.uint8)
    changed = (_tinted(pixels, density, None) != pixels).any(axis=2).astype(np.uint8)
    centres = cv2.connectedComponentsWithStats(changed)[3][1:]
    expected = (np.array(cells)[:, ::-1] + 0.5) * (960 / 30, 540 / 17)
    np.testing.assert_allclose(centres[1:3], expected[1:3], atol=2)
    np.testing.assert_allclose(centres, expected, atol=12)
    assert (pixels == 100).all()
