import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from helpers import save_noise, save_video

from crowdnet import InputError
from crowdnet.data import folder

NAMES = ["cam/1.jpg", "cam/2.jpg", "cam/café 10.jpg"]
CLEAN = "image,count\n1.jpg,3\n2.jpg,0\ncafé 10.jpg,12\n"


@pytest.fixture
def root(tmp_path):
    for name in [*NAMES, "cam/unlabelled.jpg"]:
        save_noise(tmp_path / "data" / name, (200, 100))
    return tmp_path / "data"


def read(root, **options):
    return folder.read(root, Path.cwd(), **options)


def counts(root, **options):
    return [frame.count for frame in read(root, **options).train]


def faults(root, **options):
    with pytest.raises(InputError) as error:
        read(root, **options)
    return str(error.value)


def labelme(path, *shapes, size=(200, 100)):
    shapes = [
        {"label": label, "shape_type": kind, "points": points} for label, kind, points in shapes
    ]
    image = {"imagePath": f"{path.stem}.jpg", "imageWidth": size[0], "imageHeight": size[1]}
    path.write_text(json.dumps({"shapes": shapes, **image}))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.upper().encode(),
        CLEAN.replace("12", "1.2E+01").replace(" ", "\xa0").encode(),
        ("Lobby, January\n,,\n" + CLEAN.replace("\n", "\n\n") + "Total,15\n").encode(),
        CLEAN.partition("\n")[2].encode(),
        CLEAN.replace("é", "e\u0301").replace(".jpg", "").encode(),
        (CLEAN + "1.jpg,3\nunlabelled.jpg,\n").encode(),
        'People; File name\n"12,0"; C:\\x\\cam\\café 10.jpg\n3.0; ./cam/1.jpg\n0; 2.jpg\n'.encode(),
    ],
)
def test_counts_as_people_save_them(root, content):
    (root / "labels.csv").write_bytes(content)
    assert counts(root) == [3, 0, 12]


def test_a_workbook_with_a_title_and_notes(root):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Counts")
    for row in (["Lobby"], [], [None, "Image", "Count"], [None, 1, 3], [None, "2.jpg", 0.0]):
        sheet.append(row)
    book.save("counts.xlsx")
    assert counts(root, labels="counts.xlsx") == [3, 0]


def test_every_fault_is_reported_at_once(root):
    lines = [
        "image,count",
        "1.jpg,3",
        "1.jpg,4",
        "2.jpg,-1",
        "22.jpg,5",
        "2.jpg,1.200",
        "bad.jpg,1",
    ]
    (root / "labels.csv").write_text("\n".join(lines))
    (root / "bad.jpg").write_bytes((root / NAMES[0]).read_bytes()[:900])
    labelme(root / "cam/2.json", ("head", "point", [[900, 10]]))
    message = faults(root)
    assert "6 fault" in message
    for expected in (
        "labels.csv, line 3: 4 people, but",
        'line 4: the count "-1"',
        f'line 5: "22.jpg" is not in {root} (closest: "2.jpg")',
        'line 6: the count "1.200"',
        "bad.jpg: damaged",
        "2.json: (900, 10) lies far outside",
    ):
        assert expected in message


def test_a_name_that_fits_two_images_is_refused(root):
    save_noise(root / "other/1.jpg")
    (root / "labels.csv").write_text("image,count\n1.jpg,3\n")
    assert "could be" in faults(root)
    (root / "labels.csv").write_text("image,count\nother/1.jpg,3\n")
    assert read(root).train[0].source == str(root / "other/1.jpg")


def test_a_models_own_rows_are_not_labels(root):
    (root / "counts.csv").write_text("source,frame,time,count,low,high\ncam/1.jpg,,,3.0,1.0,5.0\n")
    assert "no labels found" in faults(root)


def test_counts_and_points_mix_and_boxes_stand_for_heads(root):
    (root / "labels.csv").write_text("image,count\n2.jpg,7\n")
    shapes = [("Person_1.", "rectangle", [[60, 90], [20, 40]]), ("dog", "point", [[5, 5]])]
    labelme(root / "cam/1.json", *shapes)
    first, second = read(root).train
    np.testing.assert_allclose(first.points, [[0.2, 0.45]])
    assert (first.count, second.count, second.points) == (1, 7, None)


def test_unknown_or_doubled_classes_are_refused_and_can_be_chosen(root):
    labelme(root / "cam/1.json", ("Kunde", "point", [[5, 5]]))
    assert "(kunde) is known to be a person" in faults(root)
    assert counts(root, classes=["kunde"]) == [1]
    labelme(root / "cam/1.json", ("head", "point", [[5, 5]]), ("person", "point", [[5, 9]]))
    assert "twice" in faults(root)


def test_a_region_keeps_the_points_inside_it(root):
    labelme(root / "cam/1.json", ("head", "point", [[20, 50]]), ("head", "point", [[150, 50]]))
    labelme(root / "region.json", ("floor", "rectangle", [[0, 0], [100, 100]]))
    data = read(root)
    assert [frame.count for frame in data.train] == [1]
    assert data.region.mean() == pytest.approx(0.5)


def test_yolo(tmp_path):
    for name, text in (("a", "1 .5 .5 .2 .5\n0 .1 .1 .1 .1\n"), ("b", ""), ("c", None)):
        save_noise(tmp_path / f"set/images/train/{name}.jpg")
        (tmp_path / "set/labels/train").mkdir(parents=True, exist_ok=True)
        if text is not None:
            (tmp_path / f"set/labels/train/{name}.txt").write_text(text)
    (tmp_path / "set/data.yaml").write_text("names: [car, person]")
    frames = read(tmp_path / "set").train
    assert [frame.count for frame in frames] == [1, 0]
    np.testing.assert_allclose(frames[0].points, [[0.5, 0.3]])


def test_coco_leaves_out_groups_and_images_with_no_annotation(root):
    images = [{"id": n, "file_name": name} for n, name in enumerate(NAMES)]
    person = {"category_id": 1, "bbox": [1, 1, 9, 20]}
    annotations = [{**person, "image_id": 0}, {**person, "image_id": 1, "iscrowd": 1}]
    document = {
        "images": images,
        "annotations": annotations,
        "categories": [{"id": 1, "name": "person"}],
    }
    (root / "coco.json").write_text(json.dumps(document))
    assert counts(root) == [1]


def test_cvat_images(root):
    (root / "annotations.xml").write_text(
        """<annotations>
        <image name="cam/1.jpg" width="200" height="100">
          <points label="head" points="1,2;30,40"/>
        </image>
        <image name="cam/2.jpg" width="200" height="100"><tag label="empty"/></image>
        <image name="cam/unlabelled.jpg" width="200" height="100"/>
        </annotations>"""
    )
    assert counts(root) == [2, 0]


def test_a_videos_frames_count_from_zero(tmp_path):
    video = save_video(
        tmp_path / "door.mp4", [np.full((48, 64, 3), 20 * n, np.uint8) for n in range(9)]
    )
    (tmp_path / "door.csv").write_text("frame,count\n8,2\n0,1\n")
    frames = read(video).train
    assert [(frame.frame, frame.count) for frame in frames] == [(0, 1), (8, 2)]
    assert frames[1].read(None).pixels.mean() == pytest.approx(160, abs=3)
    (tmp_path / "door.csv").write_text("frame,count\n9,2\n")
    assert "line 2: door.mp4 has no frame 9" in faults(video)


def test_real_labelme_and_coco(real_data):
    assert counts(real_data("labels/labelme")) == [2, 4, 0, 0]
    assert counts(real_data("labels/coco"))[::2] == [2, 0]


def test_real_label_studio(real_data, tmp_path):
    save_noise(tmp_path / "set/deep_purple_213352.jpg", (320, 180))
    (frame,) = read(
        tmp_path / "set", labels=real_data("labels/label_studio/head_keypoints_task.json")
    ).train
    assert frame.count == 1983
    np.testing.assert_allclose(frame.points[0], (0.00627, 0.85763), atol=1e-5)


def test_real_cvat_tracks(real_data, tmp_path):
    (tmp_path / "set").mkdir()
    save_video(tmp_path / "set/video_0002.mp4", [np.zeros((36, 64, 3), np.uint8)] * 210)
    shutil.copy(real_data("labels/cvat/jaad_video_0002.xml"), tmp_path / "set")
    found = counts(tmp_path / "set")
    assert (len(found), sum(found)) == (210, 350)
