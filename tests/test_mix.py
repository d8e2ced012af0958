"""The readers behind the ready model's mix, on tiny sets in each real layout."""

from collections import Counter as Tally
from pathlib import Path

import numpy as np
import pytest
from helpers import save_noise

from crowdnet import InputError
from crowdnet.datasets import coco
from crowdnet.datasets.boxes import read_set
from crowdnet.datasets.general import LENGTH, drawn

PERSON = "0 0.5 0.5 0.25 0.5"


def write(path, *lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("\n".join(lines))


def photograph(number, split, *objects, size=(64, 48), keypoints=None):
    save_noise(f"images/{number:012d}.jpg", size)
    write(f"labels/{split}/{number:012d}.txt", *objects)
    Path("pose/val2017").mkdir(parents=True, exist_ok=True)
    Path("labels/val2017").mkdir(exist_ok=True)
    if keypoints:
        pose = np.zeros((17, 3))
        for index, (x, y) in keypoints.items():
            pose[index] = x / 427, y / 640, 2
        write(f"pose/{split}/{number:012d}.txt", " ".join([PERSON, *map("{:f}".format, pose.flat)]))


@pytest.mark.parametrize(
    ("keypoints", "head"),
    [
        ({0: (230, 190), 3: (201, 185), 4: (221, 187)}, (211, 186)),  # between the ears
        ({0: (230, 190), 3: (200, 180)}, (215, 185)),  # a profile
        ({5: (190, 260), 6: (240, 260)}, (215, 200)),  # from behind
        ({15: (190, 470)}, None),
    ],
)
def test_a_head_comes_from_the_keypoints_or_is_guessed_from_the_box(keypoints, head):
    photograph(9, "train2017", "16 0.1 0.1 0.1 0.1", PERSON, keypoints=keypoints)
    (frame,) = coco.read_parts(Path())["train"]
    assert frame.count == 1
    assert frame.bodies.guessed.tolist() == [head is None]
    assert frame.bodies.boxes.tolist() == [[0.375, 0.25, 0.625, 0.75]]
    np.testing.assert_allclose(frame.points[0] * (427, 640), head or (213.5, 208), atol=0.01)


def test_a_copy_that_was_stretched_to_a_square_gets_its_shape_back():
    keypoints = {0: (231, 191), 3: (201, 185), 4: (220, 187), 5: (190, 263)}
    photograph(9, "train2017", PERSON, size=(64, 64), keypoints=keypoints)
    assert coco.read_parts(Path())["train"][0].read(None).size == (64, 96)


def test_only_val2017_is_held_out_and_crowds_are_left_out():
    for number in range(14):
        photograph(number, "val2017", PERSON)
        photograph(100 + number, "val2017", "16 0.1 0.1 0.1 0.1")
        photograph(200 + number, "train2017", *[PERSON] * (number + 1))
    parts = coco.read_parts(Path())
    sizes = {name: Tally(bool(frame.count) for frame in part) for name, part in parts.items()}
    held = {True: 2, False: 7}
    assert sizes == {"choose": held, "report": held, "train": {True: 10 + 12}}


def test_yolo_and_voc_boxes_agree():
    save_noise("set/images/a.jpg")
    write("set/labels/a.txt", "3 0.1 0.1 0.1 0.1", PERSON)
    box = "<bndbox><xmin>24</xmin><ymin>12</ymin><xmax>40</xmax><ymax>36</ymax></bndbox>"
    things = "".join(f"<object><name>{name}</name>{box}</object>" for name in ("dog", "person"))
    size = "<size><width>64</width><height>48</height></size>"
    write("set/Annotations/a.xml", f"<annotation>{size}{things}</annotation>")
    (yolo,), (voc,) = (read_set(Path(), "set/images/*", classes) for classes in ([0], ["person"]))
    assert yolo.bodies.boxes.tolist() == voc.bodies.boxes.tolist() == [[0.375, 0.25, 0.625, 0.75]]
    assert read_set(Path(), "set/images/*", [0], heads=True)[0].points.tolist() == [[0.5, 0.5]]
    assert read_set(Path(), "set/images/*")[0].count == 0
    with pytest.raises(InputError, match="has no pictures"):
        read_set(Path(), "other/*")


def test_frames_fill_their_share_of_the_mix_by_their_weights():
    assert Tally(drawn(list("abc"), 0.4, [1, 0, 3])) == {"a": 0.1 * LENGTH, "c": 0.3 * LENGTH}
    assert drawn([], 0.4, []) == drawn(list("a"), 0, [1]) == []
