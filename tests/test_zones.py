import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from helpers import command, rows_of, save_scene, scene
from hypothesis import given
from hypothesis import strategies as st

from crowdnet import Counter, InputError
from crowdnet.scene.zone_files import read_zones
from crowdnet.scene.zones import Zones

LEFT = "[[0, 0], [50, 0], [50, 100], [0, 100]]"
EVEN = np.ones((5, 7), np.float32) / 35


def zones_of(text, name="zones.yaml"):
    Path(name).write_text(text, encoding="utf-8")
    return read_zones(Path(name))


@pytest.mark.parametrize("name", ["вход", "门厅 №1", "Ω≈ç"])
def test_a_short_file_in_utf_8_is_not_taken_for_another_encoding(name):
    assert list(zones_of(f"{name}: [[0, 0], [9, 0], [0, 9]]\n").polygons) == [name]


@given(st.floats(0.01, 0.99), st.floats(0.01, 0.99), st.integers(1, 30), st.integers(1, 30))
def test_zones_that_tile_the_frame_sum_to_its_count(x, y, rows, columns):
    corners = [(0, 0), (1, 0), (1, 1), (0, 1)]
    fan = {str(n): shapely.Polygon([corners[n - 1], corners[n], (x, y)]) for n in range(4)}
    density = np.random.default_rng(rows).random((rows, columns), np.float32)
    counts = Zones(Path(), fan, None).count(density, (640, 480))
    assert sum(counts.values()) == pytest.approx(density.sum(), rel=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        f"no: {LEFT}",
        f"\ufeffZones:\r\n\tno: {LEFT}\r\n",
        f"zones:\n- name: no\n  points: {LEFT}",
        "no: [[0, 0], [0.25, 0], [0.25, 1], [0, 1]]",
        "size: [400, 200]\nno: [[0, 0], [100, 0], [100, 200], [0, 200]]",
    ],
)
def test_ways_to_write_a_zone(text):
    assert zones_of(text).count(EVEN, (200, 100)) == pytest.approx({"no": 0.25})


def test_labelme_zones_scale_with_the_stream_but_not_to_another_shape():
    shapes = [
        {"label": "box", "shape_type": "rectangle", "points": [[50, 100], [0, 0]]},
        {"label": "disc", "shape_type": "circle", "points": [[100, 50], [140, 50]]},
    ]
    zones = zones_of(
        json.dumps({"shapes": shapes, "imageWidth": 200, "imageHeight": 100}), "z.json"
    )
    expected = {"box": 0.25, "disc": np.pi * 40**2 / 20_000}
    assert zones.count(EVEN, (800, 400)) == pytest.approx(expected, rel=0.01)
    with pytest.raises(InputError, match="another shape"):
        zones.count(EVEN, (400, 400))


def drawn(*shapes):
    keys = "label", "shape_type", "points", "group_id"
    shapes = [dict(zip(keys, shape, strict=False)) for shape in shapes]
    return json.dumps({"shapes": shapes, "imageWidth": 200, "imageHeight": 100})


DOWN, UP = [[50, 0], [50, 100]], [[50, 100], [50, 0]]


@pytest.mark.parametrize(
    "text",
    [
        f"door: {{line: {DOWN}, inside: [90, 500]}}",
        f"door:\n  Line: {UP}\n  Inside: [51, 0]",
        f"door: {{line: {DOWN}}}",
        "door: {line: [[0.25, 1], [0.25, 0]], inside: [0.5, 0.5]}",
        f"zones: {{hall: {LEFT}}}\nlines:\n- {{name: door, line: {UP}, inside: [90, 5]}}",
        drawn(("door", "line", DOWN)),
        drawn(("door", "linestrip", [*UP, UP[1]]), ("Door", "point", [[90, 5]])),
        drawn(("door inside", "point", [[90, 5]]), ("door", "line", UP)),
        drawn(("door", "line", UP), ("inside", "point", [[90, 5]])),
        drawn(("door", "line", UP, 1), ("gate", "line", UP, 2), ("shop", "point", [[90, 5]], 1)),
    ],
)
def test_ways_to_write_a_line(text):
    line = zones_of(text, "z.json" if text[0] == "{" else "z.yaml").lines_on((200, 100))["door"]
    assert (line.points.tolist(), line.heading) == ([[0.25, 0], [0.25, 1]], "to the right")


@pytest.mark.parametrize("points", [[[10, 10], [50, 50], [90, 10]], [[90, 10], [50, 50], [10, 10]]])
@pytest.mark.parametrize(("inside", "downward"), [([50, 20], -1), ([50, 90], 1), ([5, 40], 1)])
def test_a_bent_line_knows_its_inside(points, inside, downward):
    line = zones_of(f"door: {{line: {points}, inside: {inside}}}").lines["door"]
    assert np.sign(line.inward[:, 1]).tolist() == [downward] * 2


def test_a_stray_point_is_refused_and_lines_alone_are_no_region():
    with pytest.raises(InputError, match='"dor" is a point'):
        zones_of(drawn(("door", "line", UP), ("dor", "point", [[90, 5]])), "z.json")
    with pytest.raises(InputError, match="only lines"):
        zones_of(drawn(("door", "line", UP)), "z.json").region_on((200, 100))


def test_a_zone_may_be_called_lines():
    assert list(zones_of(f"lines: {LEFT}").polygons) == ["lines"]


def test_pixels_without_a_size_fit_one_size_only():
    zones = zones_of(f"door: {LEFT}")
    zones.count(EVEN, (200, 100))
    with pytest.raises(InputError, match="`size: "):
        zones.count(EVEN, (400, 200))
    frames = save_scene("d/1.jpg"), save_scene("d/2.jpg", size=(640, 480))
    done = command("count", *frames, "--zones", "zones.yaml")
    assert (done.returncode, done.stdout) == (1, "")
    assert "`size: " in done.stderr


def test_a_squeezed_stream_counts_as_its_main_one_once_it_is_said_to_be():
    zones_of("size: [1920, 1080]\nleft: [[0, 0], [960, 0], [960, 1080], [0, 1080]]")
    squeezed = scene(size=(320, 240))
    with pytest.raises(InputError, match="--aspect 16:9"):
        Counter(zones="zones.yaml")(squeezed)
    result = Counter(zones="zones.yaml", aspect="16:9")(squeezed)
    main = Counter(zones="zones.yaml")(scene(size=(1280, 720)))
    assert result.density.shape == main.density.shape
    assert result.zones == pytest.approx(main.zones, rel=0.2, abs=0.2)


def test_a_zone_named_status_keeps_its_column():
    zones_of(f"status: {LEFT}")
    (row,) = rows_of(command("count", save_scene("a.jpg"), "--zones", "zones.yaml").stdout)
    assert (float(row["status"]) >= 0, row["status_"]) == (True, "ok")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("door: [[0, 0], [9, 9]]", '"door" needs 3'),
        ("door: [[0, 0], [9, x], [3, 4]]", '"door" needs 3'),
        ("door: [[0, 0], [9, 9], [9, 0], [0, 9]]", "crosses itself"),
        ("door: [[500, 0], [600, 0], [600, 50]]", "runs outside"),
        (f"door: {LEFT}\ndoor: {LEFT}", 'line 2.*"door" twice'),
        (f"count: {LEFT}", "is taken"),
        ("door: [[0, 0]", "not valid YAML"),
        ("", "expected 1 to"),
        ("door: {line: [[0, 0]], inside: [5, 5]}", '"door" needs 2'),
        ("door: {line: [[9, 9], [9, 9]], inside: [5, 5]}", "no length"),
        ("door: {line: [[9, 0], [9, 50]], inside: [9, 70]}", "to one side"),
        ("door: {line: [[9, 0], [9, 50]], inside: left}", "one point"),
        ("door: {line: [[9, 0], [9, 50]], insde: [5, 5]}", "`insde`"),
        ("door: {line: [[500, 0], [500, 50]], inside: [5, 5]}", 'line "door".*runs outside'),
    ],
)
def test_a_bad_zone_gets_one_clear_line(text, message):
    with pytest.raises(InputError, match=message) as error:
        zones_of(text).on((200, 100))
    assert "\n" not in str(error.value)
    assert "zones.yaml" in str(error.value)
