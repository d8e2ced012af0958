import json
import shutil
from dataclasses import replace
from pathlib import Path

import layouts
import numpy as np
import pytest
from helpers import command, pixels_of, rows_of, save_video
from labelling import clip, labelme

from crowdnet import Counter, InputError, Result, Status
from crowdnet.commands.evaluate import count_in_region
from crowdnet.export.graph import export
from crowdnet.labels import video_frames
from crowdnet.labels.records import DataSet, LabelledFrame, region_cells, within
from crowdnet.model.checkpoint import Model
from crowdnet.pipeline.folder import RunFolder
from crowdnet.report.evaluation import evaluate, summary

SIZE = (432, 320)


def between(left, right):
    mask = np.zeros(SIZE[::-1], np.float32)
    mask[:, round(left * SIZE[0]) : round(right * SIZE[0])] = 1
    return mask


@pytest.fixture(scope="module")
def left_model(demo_run, stills, tmp_path_factory):
    """It counts the left half."""
    model = Model.load(demo_run / "model.ckpt")
    region = region_cells(between(0, 0.5), SIZE).tolist()
    model.description = replace(model.description, view=SIZE, region=region)
    path = tmp_path_factory.mktemp("left") / "model.onnx"
    export(model, path, [LabelledFrame.of_image(stills[0], 0).read(None)])
    return path


@pytest.mark.parametrize(("left", "right", "people"), [(0, 0.5, 2), (2 / 9, 1, 1), (0, 2 / 9, 1)])
def test_a_region_restricts_counts_and_labels_alike(left_model, stills, left, right, people):
    points = np.float32([[0.1, 0.5], [0.4, 0.5], [0.8, 0.5]])
    region, counter = between(left, right), Counter(left_model)
    data = DataSet([within(LabelledFrame.of_image(stills[0], 3, points), region)], region=region)
    (frame,), (result,) = count_in_region(counter, data)
    expected = counter(stills[0]).density[:, round(27 * left) : int(np.ceil(27 * right - 1e-6))]
    assert (frame.count, result.count) == pytest.approx((people, expected.sum()), abs=0.01)


def test_the_region_that_a_model_was_trained_with_keeps_the_heads_on_its_edge(left_model, stills):
    counter, region = Counter(left_model), between(0, 212 / 432)  # a quarter of the 14th cell
    own = region_cells(region, SIZE).tolist()
    counter.model.description.region[:] = own
    head = LabelledFrame.of_image(stills[0], 1, np.float32([[210 / 432, 0.5]]))
    (frame,), _ = count_in_region(counter, DataSet([within(head, region)], region=region))
    assert frame.count == 1


@pytest.mark.parametrize(("left", "message"), [(0.6, "lies outside"), (0.25, "reaches outside")])
def test_a_region_that_the_model_cannot_be_judged_on_is_refused(left_model, stills, left, message):
    data = DataSet([LabelledFrame.of_image(stills[0], 3)], region=between(left, 1))
    with pytest.raises(InputError, match=message):
        count_in_region(Counter(left_model), data)


def test_frames_with_no_count_are_left_out(stills, tmp_path):
    frames = [LabelledFrame.of_image(path, 10) for path in stills[:4]]
    counted = Result.of(12.0, np.ones((3, 4), np.float32), 1.0)
    blind, moved = counted.without_count(Status.BLIND), replace(counted, status=Status.MOVED)
    report = evaluate("Frames", frames, [counted, blind, moved, blind])
    assert [report.metrics[key] for key in ("mae", "frames", "left_out")] == [2, 2, 2]
    RunFolder(tmp_path).write_results(report, {})
    for text in (summary(report), Path("report.html").read_text()):
        assert "Left out 2 blind frame(s)" in text
    with pytest.raises(InputError, match="all 4 frames are left out"):
        evaluate("Frames", frames, [blind] * 4)


def test_rows_of_count_are_corrected_and_then_judged(model, stills):
    frames = [pixels_of(path) for path in stills[:4]]
    save_video("door.mp4", [*frames, np.zeros_like(frames[0])])
    rows = rows_of(command("count", "door.mp4", "--model", model).stdout)
    for number in (0, 2, 4):
        rows[number]["count"] = "9"
    Path("door.csv").write_text("\n".join(map(",".join, [rows[0], *map(dict.values, rows)])))
    done = command("eval", "door.mp4", "--model", model)
    metrics = json.loads(done.stdout)
    assert (done.returncode, metrics["frames"], metrics["left_out"]) == (0, 2, 1)
    assert "Left out 1 blind frame(s) with no count, such as door.mp4, frame 4" in done.stderr


def test_a_videos_frames_keep_their_status(monkeypatch, tmp_path):
    video = clip("door.mp4")
    damaged = [replace(frame, status=Status.DAMAGED) for frame in video_frames.read_video(video)]
    monkeypatch.setattr(video_frames, "read_video", lambda _: damaged)
    assert video_frames.extract(video, [3], tmp_path)[3](None).status is Status.DAMAGED


def test_eval_says_how_many_frames_were_trained_on(demo_run, model, stills):
    Path("set").mkdir()
    for number, path in enumerate(
        [*sorted((demo_run / "frames/train").iterdir())[:3], *stills[:2]]
    ):
        shutil.copy(path, f"set/{number}{path.suffix}")
    Path("set/labels.csv").write_text("image,count\n" + "".join(f"{n},9\n" for n in range(5)))
    done = command("eval", "set", "--model", model, "--out", "report")
    assert json.loads(done.stdout)["trained_on"] == 3
    for text in (done.stderr, Path("report/report.html").read_text()):
        assert "trained on 3 of these 5 frames" in text


@pytest.mark.parametrize("out", ["set", "set/predictions.csv"])
def test_eval_replaces_no_file(stills, out):
    Path("set").mkdir()
    shutil.copy(stills[0], "set/1.jpg")
    labelme(Path("set/1.json"))
    Path("set/predictions.csv").write_text("mine")
    done = command("eval", "set", "--out", out)
    assert done.returncode == 1
    assert done.stderr.startswith(f"error: {out}")
    assert Path("set/predictions.csv").read_text() == "mine"


def test_an_address_is_refused_without_its_secrets():
    done = command("eval", "rtsp://me:s3cret@127.0.0.1/x?jwt=t0ken")
    assert "record the stream" in done.stderr
    assert "s3cret" not in done.stderr
    assert "t0ken" not in done.stderr


def test_eval_scores_a_data_sets_test_frames_within_its_region(tmp_path):
    layouts.ucsd(tmp_path / "ucsd")
    done = command("eval", "dataset=ucsd", "dataset.root=ucsd", "dataset.test_clips=[2,8]")
    assert done.returncode == 0, done.stderr
    metrics = json.loads(done.stdout)
    assert metrics["frames"] + metrics["left_out"] == 6
    assert "Could not find 'dataset/ucds'" in command("eval", "dataset=ucds").stderr
