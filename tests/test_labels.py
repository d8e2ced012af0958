import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from helpers import save_noise, save_video
from hypothesis import given
from hypothesis import strategies as st
from labelling import clip, counts, faults, labelled, labelme, read
from PIL import Image

from crowdnet.labels import tables

NAMES = ["cam/1.jpg", "cam/2.jpg", "cam/café 10.jpg"]
CLEAN = "image,count\n1.jpg,3\n2.jpg,0\ncafé 10.jpg,12\n"


@pytest.fixture
def root(tmp_path):
    for name in [*NAMES, "cam/unlabelled.jpg"]:
        save_noise(tmp_path / "data" / name, (200, 100))
    return tmp_path / "data"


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


OWN = "source,frame,time,count,low,high,people,status,clock,door_in,door_out,people_dwell\n"


def own_rows(*numbers):
    rows = zip([*NAMES, "cam/unlabelled.jpg"], numbers, strict=False)
    return OWN + "".join(f"{name},,,{cells},2.5,ok,,1,0,3.5\n" for name, cells in rows)


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        (("4,1.0,5.0", "3.0,1.0,5.0", "12,1.0,5.0", "0.0,0.0,0.0"), [4, 12]),  # a text editor
        (("4,1,5", "3.217,1,5", "0,0,0.01", "0,0,0"), [4, 0]),  # a spreadsheet
        (("4.0,1.0,5.0", "3.217,1.0,5.0", "12.0,1.0,5.0"), [4, 12]),  # a script
        (("2,,", ",,", "3217,1,5"), [2]),  # frames that had no count; a decimal comma
    ],
)
def test_only_the_corrected_ones_of_a_models_own_rows_are_labels(root, numbers, expected):
    (root / "counts.csv").write_text(own_rows(*numbers))
    assert counts(root) == expected


def test_own_rows_corrected_in_a_workbook(root):
    book = openpyxl.Workbook()
    book.active.append(OWN.split(",")[:6])
    for name, count in zip(NAMES, (4, 3.217, 0), strict=True):
        book.active.append([name, None, None, count, 1, 5])
    book.save(root / "counts.xlsx")
    assert counts(root) == [4, 0]


def test_a_count_that_is_whole_by_chance_is_no_correction(root):
    rows = [f"cam/1.jpg,,,{count:g},25,40" for count in np.linspace(31.001, 32.5, 1500)]
    Path("log.csv").write_text("\n".join(["source,frame,time,count,low,high", *rows]))
    assert "whole by chance" in faults(root, labels="log.csv")


def table(header, *rows):
    lines = [row.format(name) for row, name in zip(rows, NAMES, strict=True)]
    return "\n".join([header, *lines])


@pytest.mark.parametrize(
    "content",
    [
        table("N°,Image,No. of people", "1,{},3", "2,{},0", "3,{},12"),
        table("Number,Image,Visitors", "1,{},3", "2,{},0", "3,{},12"),
        table("n,Image,Total,Notes", "1,{},3,", "2,{},0,dark", "5,{},12,"),
        table("id,image,width,number", "7,{},200,3", "2,{},200,0", "3,{},200,12"),
        table("image,adults,children,total", "{},1,2,3", "{},0,,0", "{},10,2,12"),
        table("image,cars,count,people", "{},1,3,3", "{},4,0,0", "{},2,12,12"),
        table("Name,Shot,# of people", "Ann,{},3", "Bo,{},0", "Ann,{},12"),
    ],
)
def test_the_count_is_the_only_column_that_could_be(root, content):
    (root / "labels.csv").write_text(content)
    assert counts(root) == [3, 0, 12]


@pytest.mark.parametrize(
    ("header", "rows", "named"),
    [
        ("Number,Image,Besucher", ("1,{},3", "2,{},0", "3,{},12"), ["Number", "Besucher"]),
        ("N°,Image,Besucher", ("1,{},", "2,{},", "3,{},"), ["N°"]),
        ("Image,Number,Besucher", ("{},2,3", "{},1,0", "{},3,12"), ["Number", "Besucher"]),
        ("Count,Image,People", ("1,{},3", "2,{},0", "3,{},12"), ["Count", "People"]),
    ],
)
def test_columns_that_could_each_be_the_count_are_named(root, header, rows, named):
    (root / "labels.csv").write_text(table(header, *rows))
    message = faults(root)
    assert all(f'"{name}"' in message for name in named)


@given(
    st.permutations(range(4)),
    st.sampled_from(["N°", "Number", "n", "No.", "#", "Total", "ID"]),
    st.sampled_from(["count", "No. of people", "Visitors", "Head count", "People (total)"]),
    st.lists(st.integers(0, 500), min_size=1, max_size=6),
)
def test_no_order_of_columns_turns_row_numbers_into_counts(order, numbering, heading, people):
    rows = [(numbering, "Image", heading, "Temperature")]
    rows += [(n + 1, f"{n}.jpg", count, 20 + n) for n, count in enumerate(people)]
    Path("t.csv").write_text("".join(",".join(str(row[n]) for n in order) + "\n" for row in rows))
    assert [entry.count for entry in tables.read_csv(Path("t.csv"))] == people


@pytest.mark.parametrize("column", ["video", "Video name", "camera", "whatever"])
@pytest.mark.parametrize("other_is_there", [True, False])
def test_another_videos_rows_are_never_applied(column, other_is_there):
    video = clip("monday.mp4")
    if other_is_there:
        clip("tuesday.mp4")
    Path("counts.csv").write_text(f"{column},frame,count\nmonday.mp4,1,3\ntuesday.mp4,2,40\n")
    assert labelled(video) == {("monday.mp4", 1): 3}
    Path("counts.csv").write_text("video,frame,count\ntuesday.mp4,2,40\n")
    assert 'line 2: "tuesday.mp4" is not in monday.mp4' in faults(video)


@pytest.mark.parametrize(("ours", "theirs"), [("cam1", "cam2"), ("north", "south")])
@pytest.mark.parametrize("other_is_there", [True, False])
@pytest.mark.parametrize("row", ["{}/{}", "D:\\site\\{}\\{}", "{},{}"])
def test_another_folders_rows_are_never_applied(ours, theirs, other_is_there, row):
    for camera in (ours, theirs)[: 1 + other_is_there]:
        for name in ("1.jpg", "2.jpg"):
            save_noise(f"{camera}/{name}")
    rows = [row.format(*place) for place in ((ours, "1.jpg"), (theirs, "2.jpg"), (theirs, "9.jpg"))]
    header = "camera,image,count" if "," in row else "image,count"
    Path("labels.csv").write_text("\n".join([header, *(f"{row},3" for row in rows)]))
    assert labelled(Path(ours), labels="labels.csv") == {("1.jpg", None): 3}


def test_a_folder_is_taken_for_renamed_only_if_it_is_no_other():
    save_noise("cam1/2.jpg")

    def naming(name):
        Path("labels.csv").write_text(f"image,count\n{name},3\n")
        return {"root": Path("cam1"), "labels": "labels.csv"}

    assert counts(**naming("south/2.jpg")) == [3]
    assert '"cam2/2.jpg" is not in cam1' in faults(**naming("cam2/2.jpg"))
    save_noise("south/2.jpg")  # a copy
    assert counts(**naming("south/2.jpg")) == [3]
    save_noise("south/2.jpg", (32, 32))
    assert '"south/2.jpg" is not in cam1' in faults(**naming("south/2.jpg"))


def test_a_missing_image_is_not_replaced_by_its_namesake(root):
    save_noise(root / "yard/5.jpg")
    (root / "labels.csv").write_text("image,count\nyard/1.jpg,3\n")
    assert '"yard/1.jpg" is not in' in faults(root)


@pytest.mark.parametrize(
    ("video", "labels"),
    [
        ("{}.mp4", "{}.csv"),
        ("{}.mp4", "{}.mp4.csv"),
        ("{}.mp4", "{}_Counts.csv"),
        ("videos/{}.mp4", "labels/{}.csv"),
        ("{}/video.mp4", "{}/labels.csv"),
    ],
)
def test_each_video_has_its_own_table(video, labels):
    for number, day in enumerate(("day", "day2"), 1):
        clip(Path("set", video.format(day)))
        Path("set", labels.format(day)).parent.mkdir(exist_ok=True)
        Path("set", labels.format(day)).write_text(f"frame,count\n{number},{number}\n")
    expected = [(f"set/{video.format(day)}", n, n) for n, day in enumerate(("day", "day2"), 1)]
    assert [(f.source, f.frame, f.count) for f in read(Path("set")).train] == expected
    assert counts(Path("set", video.format("day2")), labels="set") == [2]


def test_the_table_of_a_video_that_is_gone_is_refused():
    clip("set/cam1/door.mp4")
    Path("set/cam2").mkdir()
    for camera in ("cam1", "cam2"):
        Path(f"set/{camera}/labels.csv").write_text("frame,count\n1,1\n")
    assert "cam2/labels.csv, line 2: it does not say which video" in faults(Path("set"))


def test_a_table_that_could_be_for_another_video_is_refused():
    clip("set/monday.mp4")
    for name in ("monday", "tuesday"):
        Path(f"set/{name}.csv").write_text("frame,count\n1,1\n")
    assert "tuesday.csv, line 2: it does not say which video" in faults(Path("set"))
    clip("set/friday.mp4")
    Path("set/tuesday.csv").rename("set/labels.csv")
    assert "labels.csv, line 2: it does not say which video" in faults(Path("set"))


@pytest.mark.parametrize("name", ["haed", "hed", "headd", "Hesd", "pesron", "Kopf", "shopper"])
def test_a_class_that_may_be_people_makes_no_frame_empty(root, name):
    labelme(root / "cam/1.json", ("head", "point", [[5, 5]]))
    labelme(root / "cam/2.json", (name, "point", [[5, 5]]))
    assert "2.json: " in faults(root)
    assert name.lower() in faults(root)
    assert counts(root, classes=["head", name]) == [1, 1]


def test_a_slip_is_found_beside_right_names_and_with_chosen_classes(root):
    labelme(root / "cam/1.json", ("head", "point", [[5, 5]]), ("haed", "point", [[9, 5]]))
    assert '1.json: the class "haed" looks like a slip for "head"' in faults(root, classes=["head"])


@pytest.mark.parametrize(("name", "side"), [("queue", 20), ("Zone 1", 20), ("Kasse", 90)])
def test_zones_named_after_a_frame_are_no_labels(root, name, side):
    labelme(root / "cam/2.json", (name, "polygon", [[0, 0], [side, 0], [side, side], [0, side]]))
    (root / "labels.csv").write_text("image,count\n1.jpg,3\n")
    assert "2.json: " in faults(root)
    labelme(root / "cam/1.json", *[("person", "rectangle", [[5, 5], [9, 30]])] * 3)
    assert f"2.json: its shapes ({name.lower()}) look like zones" in faults(root)
    assert len(read(root, region=root / "cam/2.json").train) == 1


@pytest.mark.parametrize(
    "shapes",
    [
        [],
        [("dog", "point", [[5, 5]])],
        [("van", "rectangle", [[0, 0], [190, 90]]), ("bed", "point", [[5, 5]])],
        [("pallet", "rectangle", [[0, 0], [20, 20]])],
    ],
)
def test_a_labelme_file_with_no_person_is_an_empty_frame(root, shapes):
    labelme(root / "cam/1.json", ("man", "point", [[5, 5]]), ("ped", "point", [[9, 5]]))
    labelme(root / "cam/2.json", *shapes)
    assert counts(root) == [2, 0]


def test_people_of_any_age_count_and_a_crowd_gives_no_count(root):
    names = ("person", "Boy", "girl_2", "adult", "children", "toy")
    labelme(root / "cam/1.json", *((name, "point", [[5, 5]]) for name in names))
    labelme(root / "cam/2.json", *((name, "point", [[5, 5]]) for name in ("person", "crowd")))
    assert counts(root) == [5]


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


def test_an_animations_frames_are_labelled_one_by_one(root):
    first, *rest = (Image.new("L", (64, 48), 50 * n) for n in range(4))
    first.save(root / "door.gif", save_all=True, append_images=rest)
    (root / "labels.csv").write_text("file,frame,count\ndoor.gif,3,2\ndoor.gif,1,5\n1.jpg,7,4\n")
    assert labelled(root) == {("1.jpg", None): 4, ("door.gif", 1): 5, ("door.gif", 3): 2}
    assert read(root).train[-1].read(None).pixels.mean() == pytest.approx(150, abs=2)


def test_a_region_in_pixels_needs_a_size_on_frames_of_two_sizes(root):
    save_noise(root / "cam/2.jpg", (400, 200))
    (root / "labels.csv").write_text(CLEAN)
    (root / "region.yaml").write_text("floor: [[0, 0], [100, 0], [0, 100]]")
    assert "add `size:" in faults(root)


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
