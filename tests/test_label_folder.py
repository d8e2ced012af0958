"""What `crowdnet label` stores, proposes and serves."""

import json
from pathlib import Path

import numpy as np
import pytest
import requests
import shapely
from editing import POSTER, SIZE, fill, heads_in, post, served, state_at, walker
from helpers import save_scene
from hypothesis import assume, given
from hypothesis import strategies as st

from crowdnet.errors import InputError
from crowdnet.labels import folder
from crowdnet.scene.zone_files import read_zones
from crowdnet.scene.zone_writer import Outline, read_outlines, untangled, zone_file
from crowdnet.web.labelling.drawing import Shape
from crowdnet.web.labelling.spotting import SURE, with_counted
from crowdnet.web.labelling.trainer import Progress, progress_after
from crowdnet.web.labelling.workspace import Workspace

SQUARE = [(10, 10), (100, 10), (100, 100), (10, 100)]


@pytest.fixture
def workspace():
    with Workspace(Path("labels"), None) as opened:
        yield opened


def trained_on():
    frames = folder.read(Path("labels"), Path()).train
    return {Path(frame.source).stem: frame.count for frame in frames}


def test_only_confirmed_frames_are_labels(workspace):
    keys, edit = fill(workspace), workspace.frames.edit
    edit(keys[0], [POSTER], added=[(5, 5)], decision="confirm")
    edit(keys[1], [POSTER], removed=[POSTER], decision="confirm")
    edit(keys[2], [POSTER], added=[(5, 5)])
    assert trained_on() == {"f0": 2, "f1": 0}
    edit(keys[0], None, added=[(9, 9)])
    edit(keys[1], None, decision="skip")
    assert trained_on() == {"f0": 2}
    workspace.close()
    with Workspace(Path("labels"), None) as again:
        assert [f.state for f in again.frames.all()] == ["changed", "skipped", "draft", "new"]
        assert again.frames[keys[0]].points == [POSTER, (5, 5), (9, 9)]


def test_two_tabs_keep_both_edits_and_confirm_nothing_unseen(workspace):
    key, edit = fill(workspace, 1)[0], workspace.frames.edit
    shown = [POSTER, walker(0)]
    edit(key, shown, added=[(5, 5)])
    assert not edit(key, shown, removed=[POSTER], decision="confirm")
    assert workspace.frames[key].points == [walker(0), (5, 5)]
    assert not Path("labels/f0.json").exists()


def test_a_label_from_another_tool_is_replaced_only_when_asked_and_then_kept():
    save_scene("labels/a.jpg")
    shapes = [
        {"label": "person", "shape_type": "rectangle", "points": [[10, 10], [30, 110]]},
        {"label": "dog", "shape_type": "point", "points": [[70, 70]]},
    ]
    theirs = json.dumps({"imagePath": "a.jpg", "flags": {"night": True}, "shapes": shapes})
    Path("labels/a.json").write_text(theirs)
    with Workspace(Path("labels"), None) as workspace:
        (frame,), edit = workspace.frames.all(), workspace.frames.edit
        assert (frame.state, frame.points) == ("confirmed", [(20, 20)])
        edit(frame.id, frame.points, decision="confirm")
        edit(frame.id, None, added=[(50, 50)])
        assert Path("labels/a.json").read_text() == theirs
        edit(frame.id, [(20, 20), (50, 50)], decision="confirm")
    ours = json.loads(Path("labels/a.json").read_text())
    assert heads_in("labels/a.json") == {(20, 20), (50, 50)}
    assert (ours["flags"], ours["shapes"][-1]) == ({"night": True}, shapes[1])
    assert [file.read_text() for file in Path("labels/.drafts/replaced").iterdir()] == [theirs]


@pytest.mark.parametrize("label", ["{", '{"shapes": [{"label": "guest", "points": [[1, 2]]}]}'])
def test_a_label_that_cannot_be_used_is_not_shown_as_an_empty_frame(label):
    save_scene("labels/a.jpg")
    Path("labels/a.json").write_text(label)
    with Workspace(Path("labels"), None) as workspace:
        (frame,) = workspace.frames.all()
        assert frame.state == "new"
        assert "a.json" in workspace.frame(frame.id)["problem"]


def test_a_phantom_is_removed_once_but_not_whoever_stands_before_it(workspace):
    keys = fill(workspace, covered=[2])
    workspace.frames.edit(keys[0], [POSTER, walker(0)], removed=[POSTER])
    assert [workspace.frame(key)["points"] for key in keys[1:]] == [
        [walker(1)],
        [POSTER, walker(2)],
        [walker(3)],
    ]
    assert workspace.frame(keys[1])["phantoms"] == [POSTER]
    workspace.frames.edit(keys[0], None, added=[(43.0, 40.0)])  # it was only moved after all
    assert workspace.frame(keys[1])["points"] == [POSTER, walker(1)]


def test_someone_who_sits_still_is_added_once(workspace):
    keys, seated = fill(workspace, 2), (250.0, 60.0)
    workspace.frames.edit(keys[0], [walker(0)], added=[seated], decision="confirm")
    assert set(workspace.frame(keys[1])["points"]) == {walker(1), seated}


def test_a_near_head_of_several_faint_peaks_is_proposed():
    peaks = np.array([[10, 10, 1, 1], [100, 100, 0.4, 0], [112, 100, 0.3, 0]])
    found = with_counted(peaks, np.array([[12.0, 10.0], [101.0, 100.0]]), 5)
    assert found[found[:, 2:].mean(axis=1) > SURE, :2].tolist() == [[10, 10], [101, 100]]
    assert len(with_counted(peaks[:0], np.zeros((0, 2)), 5)) == 0


def test_a_folder_is_open_in_one_process_at_a_time(workspace):
    with pytest.raises(InputError, match="already open"):
        Workspace(Path("labels"), None)


corners = st.tuples(st.integers(0, 320), st.integers(0, 240))


@given(st.lists(corners, min_size=3, max_size=12), st.text(min_size=1, max_size=12))
def test_any_clicks_and_any_name_give_a_file_that_count_reads(clicks, name):
    assume(shapely.multipoints(clicks).convex_hull.area >= 4 and name == name.strip())
    outline = Outline(name, untangled(clicks))
    Path("zones.yaml").write_bytes(zone_file([outline], SIZE))
    assert read_outlines(Path("zones.yaml"), SIZE) == [outline]


@pytest.mark.parametrize("name", ["no", "007", "a: b", "#1", "zones", "Caf\xe9", "入口", "x" * 200])
def test_names_stay_as_typed(name):
    Path("zones.yaml").write_bytes(zone_file([Outline(name, SQUARE)], SIZE))
    assert list(read_zones(Path("zones.yaml")).polygons) == [name]


def test_a_bow_tie_becomes_the_square_that_was_meant():
    tangled = [SQUARE[0], SQUARE[2], SQUARE[1], SQUARE[3]]
    assert shapely.Polygon(untangled(tangled)).area == 90 * 90


@pytest.mark.parametrize(
    "shape",
    [
        Shape("zone", "Count", SQUARE),
        Shape("zone", "size", SQUARE),
        Shape("zone", "flat", [(0, 0), (5, 5), (9, 9)]),
        Shape("line", "dot", [(5, 5), (5, 5)]),
    ],
)
def test_a_shape_that_count_would_refuse_is_refused_here(workspace, shape):
    fill(workspace, 1)
    with pytest.raises(InputError):
        workspace.drawing.swap(None, shape)
    assert not Path("labels/zones.yaml").exists()


def test_a_typed_zone_file_keeps_its_shapes_and_is_copied_before_it_is_rewritten(workspace):
    fill(workspace, 1)
    typed = "# by the stairs\nsize: [640, 480]\ndoor: {line: [[80, 0], [80, 90]], inside: [0, 9]}"
    Path("labels/zones.yaml").write_text(typed)
    for _ in range(2):  # as two tabs would
        workspace.drawing.swap(None, Shape("zone", "hall", SQUARE))
    zones = read_zones(Path("labels/zones.yaml"))
    assert list(zones.polygons) == ["hall", "hall_2"]
    assert zones.lines["door"].heading == "to the left"
    assert np.array_equal(zones.lines["door"].points, [[40, 45], [40, 0]])
    assert [file.read_text() for file in Path("labels/.drafts/replaced").iterdir()] == [typed]


def test_progress_only_grows():
    lines = [
        "Training on 20 frames at a short side of 544 pixels, in models/1",
        *(f"Trial fit {n} of 2: step 440/440, loss 3.1" for n in (1, 2)),
        *(f"Training: step {183 * n}/1098, loss 2.9" for n in range(1, 7)),
    ]
    progress = Progress()
    for line in lines:
        before, progress = progress, progress_after(line, progress, 1)
        assert before.share < progress.share < progress.ahead <= 1
    assert progress.stage == "finish"


def test_the_server_answers_only_its_own_page_and_serves_only_its_own_files():
    Path("secret.txt").write_text("secret")
    with served() as (workspace, address):
        key = fill(workspace, 1)[0]
        picture, host = f"{address}frames/{key}/full.jpg", address.split("/")[2]
        assert requests.get(picture, headers={"Origin": f"http://{host}"}).ok
        assert requests.get(picture, headers={"Host": "localhost:9"}).ok  # a forwarded port
        for name, value in [
            ("Host", "other.example"),
            ("Host", "localhost.other.example:80"),
            ("Origin", "http://other.example"),
            ("Origin", "http://127.0.0.1:1"),
            ("Origin", "null"),
            ("Sec-Fetch-Site", "cross-site"),
        ]:
            assert requests.get(picture, headers={name: value}).status_code == 403
            assert requests.post(f"{address}api/more", headers={name: value}).status_code == 403
        for path in ("static/..%2Feditor.py", "frames/..%2Fsecret.txt/full.jpg", "spares/-1.jpg"):
            assert requests.get(address + path).status_code == 404


def test_an_edit_is_applied_once_and_only_if_it_is_sound():
    with served() as (workspace, address):
        key = fill(workspace, 1)[0]
        path = f"frames/{key}"
        post(address, path, id="first", added=[[5, 5]])
        post(address, path, removed=[[5, 5]])
        post(address, path, id="first", added=[[5, 5]])
        assert post(address, path, added=[[9, 9]], folder="another").status_code == 503
        for point in ([float("nan"), 1], [999, 1], [1], "ab"):
            assert post(address, path, added=[point]).status_code == 422
        assert workspace.frames[key].points == []
        assert state_at(address)["frames"][0]["state"] == "draft"
