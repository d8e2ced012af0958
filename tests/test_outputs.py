"""crowdnet replaces only what it wrote itself and can write again."""

import json
import resource
import signal
from contextlib import ExitStack
from pathlib import Path

import av
import pytest
from helpers import command, rows_of, running, save_scene, save_video, scene, wait_until

from crowdnet import InputError
from crowdnet.report.row_files import open_log
from crowdnet.scene.columns import columns_with

OUTPUTS = [("--out", "rows.csv"), ("--overlay", "seen.mp4"), ("--overlay", "seen")]


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


def assert_refused(*arguments):
    before, done = contents(), command("count", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "--overwrite" in done.stderr
    assert contents() == before


def test_labels_are_replaced_only_on_request():
    Path("counts.csv").write_text("image,count\na.jpg,3\n")
    assert_refused(save_scene("a.jpg"), "--out", "counts.csv")
    assert command("count", "a.jpg", "--out", "counts.csv", "--overwrite").returncode == 0
    assert rows_of(Path("counts.csv").read_text())[0]["source"] == "a.jpg"
    assert command("count", "a.jpg", "--overlay", "a.jpg", "--overwrite").returncode == 1


def test_footage_is_not_taken_for_an_overlay():
    videos = [save_video(name, [scene()]) for name in ("monday.mp4", "tuesday.mp4")]
    assert_refused("--overlay", *videos)


@pytest.mark.parametrize("output", OUTPUTS)
def test_its_own_output_is_replaced_only_while_it_can_be_written_again(output):
    save_scene("d/1.jpg")
    assert command("count", "d", *output).returncode == 0
    save_scene("d/2.jpg", 2)
    assert command("count", "d", *output).returncode == 0  # more inputs lose nothing
    written = next(Path(output[1]).glob("2*"), Path(output[1]))
    own = written.read_bytes()
    written.write_bytes(own + b"edited")
    assert_refused("d", *output)
    written.write_bytes(own)
    save_scene("d/2.jpg", 3)  # another picture has taken its name
    assert_refused("d", *output)


@pytest.mark.parametrize("overlay", ["d/seen", "d/seen.mp4", "d/seen.png"])
def test_overlays_are_not_counted_as_frames(overlay):
    command("count", save_scene("d/1.jpg"), "--overlay", overlay)
    done = command("count", "d")
    assert [row["source"] for row in rows_of(done.stdout)] == ["d/1.jpg"]
    assert overlay in done.stderr


def log_a_row(path, zones=(), overwrite=False):
    with ExitStack() as stack:
        columns = columns_with(zones)
        open_log(Path(path), columns, overwrite, stack).write(dict.fromkeys(columns, 1))


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_a_log_goes_on_in_the_file_that_has_its_columns(ending):
    for zones in ([], ["=door, left"], [], ["=door, left"], []):
        log_a_row(f"log.{ending}", zones, overwrite=not zones)
    read = rows_of if ending == "csv" else lambda text: list(map(json.loads, text.splitlines()))
    assert [len(read(Path(f"{n}.{ending}").read_text())) for n in ("log", "log.2")] == [3, 2]


@pytest.mark.parametrize(("header", "cell"), [("", ""), (",status", ",ok")])
def test_a_log_from_before_a_column_was_added_is_left_as_it_is(header, cell):
    old = f"source,frame,time,count,low,high{header}\ncam,0,1,2,1,3{cell}\n"
    Path("log.csv").write_text(old)
    log_a_row("log.csv")
    assert Path("log.csv").read_text() == old
    assert len(rows_of(Path("log.2.csv").read_text())) == 1


def test_a_torn_row_does_not_spoil_the_next():
    Path("log.csv").write_text("source,frame,time,count,low,high,status,clock\ncam,0,")
    log_a_row("log.csv")
    assert Path("log.csv").read_text().endswith("cam,0,\n1,1,1,1,1,1,1,1\n")


def test_labels_are_no_log():
    Path("counts.csv").write_text("image,count\na.jpg,3\n")
    with pytest.raises(InputError, match="--overwrite"):
        log_a_row("counts.csv")


@pytest.mark.parametrize(
    ("signals", "status"), [([signal.SIGKILL], -9), ([signal.SIGTERM] * 2, 130)]
)
def test_a_stopped_overlay_plays_and_can_be_written_again(signals, status):
    save_video("door.mp4", [scene()] * 2000)
    outputs = ["--out", "rows.csv", "--overlay", "seen.mp4"]
    with running("count", "door.mp4", *outputs) as process:
        wait_until(
            lambda: Path("rows.csv").exists() and Path("rows.csv").read_text().count("\n") > 20
        )
        for number in signals:
            process.send_signal(number)
        assert (process.communicate()[1], process.returncode) == ("", status)
    with av.open("seen.mp4") as video:
        lost = len(rows_of(Path("rows.csv").read_text())) - len(list(video.decode()))
    assert 0 <= lost <= (0 if status == 130 else 7)
    assert command("count", "door.mp4", "--every", 1000, *outputs).returncode == 0


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_file_that_cannot_grow_is_one_line_and_an_error(output):
    save_video("door.mp4", [scene()] * 30)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    done = command("count", "door.mp4", *output, preexec_fn=limit)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.startswith(f"error: {output[1]}")
