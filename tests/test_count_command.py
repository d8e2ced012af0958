import json
import os
import pty
import shutil
import signal
import subprocess
import termios
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import CROWDNET, command, pixels_of, rows_of, save_video

from crowdnet import Counter, InputError
from crowdnet.media.video import read_video


@pytest.fixture
def frames(stills):
    return [pixels_of(path) for path in stills]


def test_folders_come_in_natural_order_and_names_stay_text(model, stills):
    Path("=cam").mkdir()
    for name, still in zip(
        ["10.jpg", "9.JPG", "1.jpg", "._1.jpg", "notes.txt"], stills, strict=False
    ):
        shutil.copy(still, f"=cam/{name}")
    Path("zones.yaml").write_text("'@all': [[0, 0], [1, 0], [1, 1], [0, 1]]")
    done = command("count", "=cam", "--model", model, "--zones", "zones.yaml", "--overlay", "seen")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("source,frame,time,count,low,high,'@all,status,clock\n")
    rows = rows_of(done.stdout)
    assert [row["source"] for row in rows] == ["'=cam/1.jpg", "'=cam/9.JPG", "'=cam/10.jpg"]
    expected = pytest.approx(Counter(model)(stills[2]).count, abs=0.02)
    assert (float(rows[0]["count"]), float(rows[0]["'@all"])) == (expected, expected)
    assert len(list(Path("seen").glob("*.jpg"))) == 3


def test_video_rows_and_overlay_carry_the_containers_times(model, frames):
    times = [0, 100, 150, 400, 900, 950, 2000]
    save_video("door.mkv", frames[:7], times)
    outputs = ["--out", "rows.jsonl", "--overlay", "seen.mp4"]
    done = command("count", "door.mkv", "--model", model, "--every", 2, *outputs)
    assert (done.returncode, done.stdout) == (0, "")
    rows = list(map(json.loads, Path("rows.jsonl").read_text().splitlines()))
    assert [(row["frame"], row["time"]) for row in rows] == [(0, 0), (2, 0.15), (4, 0.9), (6, 2)]
    with av.open("seen.mp4") as video:
        assert [frame.time for frame in video.decode()] == pytest.approx([0, 0.15, 0.9, 2])


def test_bad_inputs_are_named_and_the_rest_are_counted(model, stills, frames):
    Path("text.jpg").write_text("not a picture")
    Path("cut.jpg").write_bytes(stills[0].read_bytes()[:4000])
    whole = save_video("cut.mp4", frames, movflags="faststart").read_bytes()
    Path("cut.mp4").write_bytes(whole[: len(whole) // 2])
    bad = ["text.jpg", "cut.jpg", "cut.mp4", "absent.png"]
    done = command("count", stills[0], *bad, stills[1], "--model", model)
    assert done.returncode == 1
    assert [line.split(": ")[1] for line in done.stderr.splitlines()] == bad
    sources = [row["source"] for row in rows_of(done.stdout)]
    assert (sources[0], sources[-1], set(sources[1:-1])) == (*map(str, stills[:2]), {"cut.mp4"})


@pytest.mark.parametrize("ending", ["mp4", "mkv", "avi", "ts"])
@pytest.mark.parametrize("kept", [0.3, 0.62, 0.9])
def test_a_cut_off_video_is_noticed(frames, ending, kept):
    options = {"movflags": "faststart"} if ending == "mp4" else {}
    video = save_video(f"clip.{ending}", frames * 2, **options)
    assert len(list(read_video(video))) == 24
    video.write_bytes(video.read_bytes()[: round(kept * video.stat().st_size)])
    with pytest.raises(InputError, match="cut off"):
        list(read_video(video))


@pytest.mark.parametrize(
    "output",
    [
        ["--out", "link.csv"],
        ["--overlay", "in/door.mp4"],
        ["--overlay", "in"],
        ["--out", "in/a.jpg"],
    ],
)
def test_an_output_never_replaces_an_input(stills, frames, output):
    Path("in").mkdir()
    shutil.copy(stills[0], "in/a.jpg")
    Path("link.csv").symlink_to(save_video("in/door.mp4", frames[:2]))
    before = {file: file.read_bytes() for file in Path("in").iterdir()}
    done = command("count", "in", *output)
    assert done.returncode == 1
    assert "input" in done.stderr
    assert {file: file.read_bytes() for file in Path("in").iterdir()} == before


def test_a_run_with_no_rows_keeps_an_earlier_output():
    Path("rows.csv").write_text("earlier")
    assert command("count", "absent.jpg", "--out", "rows.csv").returncode == 1
    assert Path("rows.csv").read_text() == "earlier"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_keeps_whole_rows(model, stills, stop):
    arguments = [
        *CROWDNET,
        "count",
        *[stills[0].parent] * 400,
        "--model",
        model,
        "--out",
        "rows.csv",
    ]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not (
            Path("rows.csv").exists() and Path("rows.csv").stat().st_size
        ):
            pass
        process.send_signal(stop)
        assert b"Traceback" not in process.stderr.read()
    rows = rows_of(Path("rows.csv").read_text())
    assert 0 < len(rows) < 4800
    assert np.isfinite([float(row["high"]) for row in rows]).all()


def test_a_terminal_gets_a_progress_bar(model, stills):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    arguments = [*CROWDNET, "count", stills[0].parent, "--model", model, "--out", "rows.csv"]
    subprocess.run(arguments, stderr=theirs, check=True)
    assert b"12/12" in os.read(ours, 10_000)


def test_an_export_replaces_only_an_export(model):
    arguments = ["export", model.with_suffix(".ckpt"), "--out", "other.onnx"]
    Path("other.onnx").write_text("someone else's")
    assert "--overwrite" in command(*arguments).stderr
    assert Path("other.onnx").read_text() == "someone else's"
    shutil.copy(model, "other.onnx")
    assert command(*arguments).returncode == 0
