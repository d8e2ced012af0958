"""Exports of CVAT, Ultralytics, Label Studio and Roboflow, as those tools write them."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import save_noise
from hypothesis import given
from hypothesis import strategies as st
from labelling import clip, counts, faults, labelled, read

from crowdnet.labels import yolo

SET = Path("set")
BOX = 'xtl="10" ytl="10" xbr="20" ybr="40"'


def task(number=1, source="door.mp4", size=10, start=0, step=1, tag="task", mode="interpolation"):
    return (
        f"<{tag}><id>{number}</id><name>a task</name><size>{size}</size><mode>{mode}</mode>"
        f"<subset>default</subset><start_frame>{start}</start_frame>"
        f"<frame_filter>{f'step={step}' if step > 1 else ''}</frame_filter>"
        "<original_size><width>64</width><height>48</height></original_size>"
        f"{f'<source>{source}</source>' if source else ''}</{tag}>"
    )


def project(*tasks):
    return f"<project><tasks>{''.join(tasks)}</tasks></project>"


def in_task(number):
    return f'task_id="{number}" subset="default"' if number else ""


def track(*frames, label="person", task=None):
    boxes = [f'<box frame="{frame}" outside="0" {BOX}/>' for frame in frames]
    boxes.append(f'<box frame="{frames[-1] + 1}" outside="1" {BOX}/>')
    return f'<track label="{label}" {in_task(task)}>{"".join(boxes)}</track>'


def image(frame, task=None):
    return (
        f'<image name="frame_{frame:06d}" {in_task(task)} width="64" height="48">'
        f'<box label="person" {BOX}/></image>'
    )


def cvat(meta, *elements, path=SET / "annotations.xml"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"<annotations><meta>{meta}</meta>{''.join(elements)}</annotations>")


def test_cvat_shapes_say_nothing_of_other_frames():
    clip(SET / "door.mp4", 100)
    shapes = [track(frame) for frame in (0, 0, 20, 21, 60, 99)]
    expected = {("door.mp4", n): 1 + (n == 0) for n in (0, 20, 21, 60, 99)}
    cvat(task(size=100), *shapes)
    assert labelled(SET) == expected
    cvat(task(size=100), *shapes, track(*range(100), label="car"))
    assert labelled(SET) == expected


def test_a_tracked_videos_other_frames_are_empty_unless_deleted():
    clip(SET / "door.mp4")
    cvat(task(), track(2, 3, 5), track(3))
    found = {number: count for (_, number), count in labelled(SET).items()}
    assert found == {0: 0, 1: 0, 2: 1, 3: 2, 5: 1, 6: 0, 7: 0, 8: 0, 9: 0}


@pytest.mark.parametrize("offset", [10, 0])
@pytest.mark.parametrize("element", [track, image])
def test_a_cvat_project_of_two_videos(element, offset):
    for name in "ab":
        clip(SET / f"{name}.mp4")
    tasks = task(4, "a.mp4", size=4, start=2, step=2), task(7, "b.mp4"), task(8, "c.mp4")
    cvat(project(*tasks), element(4, task=4), element(offset + 3, task=7))
    assert labelled(SET) == {("a.mp4", 4): 1, ("b.mp4", 3): 1}
    assert labelled(SET / "b.mp4") == {("b.mp4", 3): 1}
    (SET / "a.mp4").unlink()
    assert '"a.mp4" is not in set' in faults(SET)


def test_a_projects_tracks_fill_only_their_own_video():
    for name in "ab":
        clip(SET / f"{name}.mp4")
    cvat(project(task(1, "a.mp4"), task(2, "b.mp4")), track(11, 12, task=2))
    assert labelled(SET) == {("b.mp4", n): n in (1, 2) for n in range(10)}


def test_cvat_jobs_name_no_video():
    job = task(source=None, size=3, start=5, tag="job")
    for name, element in (("a", track(6, 7)), ("b", image(6))):
        clip(SET / f"{name}.mp4")
        cvat(job, element, path=SET / f"{name}.xml")
    assert labelled(SET) == {("a.mp4", 5): 0, ("a.mp4", 6): 1, ("a.mp4", 7): 1, ("b.mp4", 6): 1}


def test_a_video_may_be_renamed_after_its_upload_but_is_never_another():
    video = clip(SET / "door.mp4")
    cvat(task(source="VID_0042.mp4"), track(3))
    assert labelled(video) == {("door.mp4", 3): 1}
    clip(SET / "VID_0042.mp4")
    assert '"VID_0042.mp4" is not in' in faults(video)


@pytest.mark.parametrize("element", [track, image])
@pytest.mark.parametrize("in_project", [False, True])
def test_a_cvat_export_with_its_images(element, in_project):
    for number in range(20):
        save_noise(SET / "images" / ("default" if in_project else "") / f"frame_{number:06d}.PNG")
    if in_project:
        cvat(project(task(1, "a.mp4"), task(2, "b.mp4")), element(13, task=2))
    else:
        cvat(task(size=20), element(13))
    assert labelled(SET) == {("frame_000013.PNG", None): 1}


def test_tracks_on_a_task_of_images_are_refused():
    save_noise(SET / "1.jpg")
    cvat(task(source=None, mode="annotation"), track(1))
    assert 'export it as "CVAT for images"' in faults(SET)


def save_yolo(text, **files):
    save_noise(SET / "images/train/a.jpg")
    (SET / "labels/train").mkdir(parents=True, exist_ok=True)
    (SET / "labels/train/a.txt").write_text(text)
    for name, content in files.items():
        (SET / f"{name}.yaml").write_text(content)


def test_yolo_names_are_found_in_any_yaml_file():
    lines = "0 .1 .1 .1 .1\n0 .2 .2 .1 .1\n1 .5 .5 .2 .5\n"
    save_yolo(lines, crowd="path: set\nnames:\n  0: car\n  1: person", args="epochs: [3")
    assert counts(SET) == [1]
    (SET / "crowd.yaml").rename("Crowd.YML")
    assert counts(SET) == [1]
    save_yolo(lines, crowd="names: [car, person]", other="names: [person, car]")
    assert "list different classes" in faults(SET)


def test_yolo_labels_of_another_split_are_not_applied():
    save_yolo("0 .5 .5 .2 .5\n")
    save_noise(SET / "images/val/a.jpg", (32, 32))
    (SET / "labels/val").mkdir()
    (SET / "labels/val/a.txt").write_text("")
    assert counts(SET / "images/val", labels=SET / "labels") == [0]


def head_of(line, keypoint_values=0):
    Path("a.txt").write_text(" ".join(f"{value:g}" for value in (0, *line)))
    (entry,) = yolo.read(Path("a.txt"), yolo.Settings({0: "person"}, keypoint_values))
    return entry.marks[0].head


TRAILING = st.sampled_from([(), (0.87,), (1,), (12,), (0.87, 1), (0.87, 12)])


@given(st.sampled_from([(0, 0), (17, 2), (14, 3), (17, 3)]), TRAILING, st.booleans())
def test_a_yolo_box_is_read_whatever_follows_it(shape, trailing, declared):
    keypoints = np.random.default_rng(0).uniform((0.5, 0.3, 2), (0.7, 0.7, 2), (shape[0], 3))
    keypoints[::4] = 0
    line = [0.6, 0.5, 0.2, 0.4, *keypoints[:, : shape[1]].ravel(), *trailing]
    assert head_of(line, declared * shape[0] * shape[1]) == pytest.approx((0.6, 0.34))


@given(st.sampled_from([4, 8, 12, 20, 24, 28]), TRAILING, st.floats(0.3, 0.7))
def test_a_yolo_outline_is_read_whatever_follows_it(corners, trailing, x):
    turns = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    outline = np.column_stack([x + 0.1 * np.cos(turns), 0.5 + 0.2 * np.sin(turns)])
    assert head_of([*outline.ravel(), *trailing]) == pytest.approx((x, 0.34), abs=1e-4)


def test_kpt_shape_settles_what_could_be_an_outline():
    save_yolo("0 .5 .5 .5 .5 .4 .4 .6 .6\n", crowd="names: [person]\nkpt_shape: [2, 2]")
    np.testing.assert_allclose(read(SET).train[0].points, [[0.5, 0.3]])


@pytest.mark.parametrize(
    ("extra", "first_is_mask", "expected"),
    [({}, True, [1, 1]), ({"attributes": {"occluded": False}}, False, [1, 1]), ({}, False, [1])],
)
def test_cvats_coco_masks_are_single_people(extra, first_is_mask, expected):
    box = {"category_id": 1, "bbox": [1, 1, 9, 20], "iscrowd": 0, **extra}
    mask = {**box, "iscrowd": 1, "segmentation": {"counts": [49, 20, 3003], "size": [48, 64]}}
    document = {
        "images": [{"id": n, "file_name": save_noise(SET / f"{n}.jpg").name} for n in (0, 1)],
        "annotations": [
            {**(mask if first_is_mask else box), "image_id": 0},
            {**mask, "image_id": 1},
        ],
        "categories": [{"id": 1, "name": "person"}],
    }
    (SET / "instances_default.json").write_text(json.dumps(document))
    assert counts(SET) == expected


@pytest.mark.parametrize("name", ["cam 1 (2).jpg", "cam_1_2.jpg", "0a1b2c3d-cam_1_2.jpg"])
def test_label_studio_renames_uploads(name):
    save_noise(SET / name)
    result = [{"value": {"x": 50, "y": 50, "width": 0.2, "keypointlabels": ["Head"]}}]
    data = {"image": "/data/upload/3/0a1b2c3d-cam_1_2.jpg"}
    (SET / "export.json").write_text(
        json.dumps([{"data": data, "annotations": [{"result": result}]}])
    )
    assert labelled(SET) == {(name, None): 1}
    if " " in name:
        save_noise(SET / "cam 1 [2].jpg")
        assert "could be" in faults(SET)


def test_roboflows_copies_are_listed_together_in_the_order_of_filming():
    copies = {"train": (10, 2, 10, 1), "valid": (2,), "test": (10,)}
    for split, numbers in copies.items():
        (SET / split / "labels").mkdir(parents=True)
        for place, number in enumerate(numbers):
            stem = f"door-{number}_jpg.rf.{place:032x}"
            save_noise(SET / split / f"images/{stem}.jpg")
            (SET / split / f"labels/{stem}.txt").write_text("")
    expected = [f"door-{number}_jpg" for number in (1, 2, 2, 10, 10, 10)]
    assert [frame.original for frame in read(SET).train] == expected
