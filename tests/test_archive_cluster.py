"""`count --ray` on a real cluster of two nodes."""

import multiprocessing
import os
import re
import shutil
import signal
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import clusters
import numpy as np
import pytest
from clusters import count_in, opened
from helpers import ROOT, rows_of, running, save_video, wait_until, with_noise
from PIL import Image
from walkers import film, path, picture

MODEL = ROOT / "tests/stored/ready-0.3.0.onnx"
TINY = ROOT / "tests/stored/format1.onnx"  # each new worker compiles the model, and this is quick

pytestmark = [
    pytest.mark.skipif(not find_spec("ray"), reason='needs Ray: pip install ".[ray]"'),
    pytest.mark.skipif(sys.platform != "linux", reason="Ray joins nodes only on Linux"),
]


@pytest.fixture(scope="module")
def cluster():
    with clusters.two_nodes() as nodes:
        yield nodes


@pytest.fixture(scope="module")
def driver(cluster):
    """A process that has joined the cluster."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, clusters.stay_joined, [cluster.address]) as process:
        yield process


@pytest.fixture
def count(driver):
    return lambda *arguments: driver.submit(count_in, Path.cwd(), *arguments).result(timeout=300)


def crowd(seed=0, size=(320, 240)):
    heads = np.random.default_rng(seed).uniform((40, 120), (400, 250), (12, 2)).tolist()
    return np.asarray(Image.fromarray(picture(heads)).resize(size))


def save_crowd(name, seed=0):
    Path(name).parent.mkdir(exist_ok=True)
    Image.fromarray(crowd(seed)).save(name)
    return name


def names_opened():
    """Since the last call."""
    names = {name for name, _, _ in opened()}
    Path("opened.txt").unlink(missing_ok=True)
    return names


def test_a_mixed_archive_gives_the_rows_and_messages_of_a_local_run(count):
    Path("a").mkdir()
    for number in range(11):  # the tasks begin with different shapes
        pixels = crowd(number, (320, 180) if number < 3 else (240, 180))
        Image.fromarray(np.rot90(pixels)).save(f"a/{number}.jpg")
    for name in ("a/2z.mp4", "a/8z.mp4"):
        save_video(name, [np.rot90(crowd(seed, (240, 180))) for seed in range(3)])
    Image.new("RGB", (240, 180)).save("a/8.jpg")  # the status changes back in the next file
    for name in ("a/6.jpg", "a/9z.mp4"):
        Path(name).write_text("no picture")
    Path("zones.yaml").write_text("left: [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]")
    arguments = "a missing a/0.jpg a/0.jpg --every 2 --rotate 90 --zones zones.yaml"
    status, rows, messages = local = count(arguments)
    assert (status, len(rows_of(rows)), messages.count("\n")) == (1, 10, 5)
    assert len({row["count"] for row in rows_of(rows)}) > 5
    assert count(f"{arguments} --ray auto") == local


def test_lines_dwell_and_clocks_are_those_of_a_local_run(count):
    starts = [(120 + n * 37 % 200, 120 + 7 * n) for n in range(12)]
    frames = film([path((0, x, y), (1.5, x + 70, y)) for x, y in starts], 1.5, 6)
    shutil.copy(MODEL, "own.onnx")
    save_video("1.mp4", frames, [n * 166 for n in range(9)])
    save_video("2.mp4", frames[:2], [0, 1000])
    save_video("3.mp4", frames, [0, 100, 200, 300, 400, 500, 1500, 2500, 3500])
    Path("zones.yaml").write_text(
        "all: [[0, 0], [1, 0], [1, 1], [0, 1]]\ndoor: {line: [[0.5, 0], [0.5, 1]], inside: [1, 1]}"
    )
    options = "--model own.onnx --zones zones.yaml --dwell --every 1s"
    _, rows, messages = local = count(f"1.mp4 2.mp4 3.mp4 {options}")
    assert sum(int(row["door_in"] or 0) for row in rows_of(rows)) >= 1
    assert "3.mp4, frame 8: nobody is tracked" in messages  # which a worker has to pass on
    assert count(f"1.mp4 2.mp4 3.mp4 {options} --ray auto") == local


def test_afresh_reaches_the_workers(count):
    save_video("still.mp4", [with_noise(crowd(), 1, seed) for seed in range(3)])
    local = count("still.mp4 --afresh")
    assert count("still.mp4 --ray auto") != local
    assert count("still.mp4 --afresh --ray auto") == local


def test_rows_are_reused_only_while_nothing_that_they_depend_on_changes(count):
    arguments = f"{save_crowd('a.jpg')} --model own.onnx"

    def is_counted(options=""):
        assert count(f"{arguments} {options} --ray auto")[0] == 0
        return bool(names_opened())

    shutil.copy(TINY, "own.onnx")
    assert is_counted()
    assert is_counted(start := "--start 2026-03-01T09:30")
    assert count(f"{arguments} {start} --ray auto")[1] == count(f"{arguments} {start}")[1]
    assert not names_opened()
    shutil.copy(MODEL, "own.onnx")
    assert is_counted(start)
    for corner in (0.5, 0.6):
        Path("zones.yaml").write_text(f"left: [[0, 0], [{corner}, 0], [0.5, 1]]")
        assert is_counted("--zones zones.yaml")


def test_a_node_that_cannot_see_a_file_or_has_another_crowdnet_is_named(driver, count):
    # Only the command's own process finds the picture this way.
    pid = driver.submit(os.getpid).result()
    Path("b.jpg").symlink_to(f"/proc/self/task/{pid}/cwd/{save_crowd('a.jpg')}")
    status, _, message = count("b.jpg --ray auto")
    assert (status, message.count("\n")) == (1, 1)
    assert re.match(r"error: node 127.0.0.[23] cannot read /.*/b.jpg; mount", message)
    status, _, message = count("a.jpg --ray auto", "0.1.0")
    assert status == 1
    assert re.fullmatch(
        r"error: node 127.0.0.[23] has crowdnet .* this is 0.1.0; install.*\n", message
    )


def test_a_node_needs_no_crowdnet_to_say_that_it_has_none(driver):
    assert driver.submit(clusters.modules_to_start_a_task).result() & {"ray", "crowdnet"} == {"ray"}


def test_it_goes_on_after_a_kill_and_after_ctrl_c(cluster, count):
    for number in (1, 3, 5, 6):
        save_crowd(f"a/{number}.jpg", number)
    for number in (2, 4):  # each ends a batch
        save_video(f"a/{number}.mp4", [crowd(number)])
    shutil.copy(TINY, "own.onnx")
    rows = Path("rows.csv")
    arguments = f"a --model own.onnx --out {rows} --ray {cluster.address}"
    for stop, finished, waiting in (signal.SIGKILL, "2.mp4", 3), (signal.SIGINT, "4.mp4", 5):
        Path("5.jpg.gate").touch()
        (gate := Path(f"{waiting}.jpg.gate")).touch()
        with running("count", *arguments.split()) as process:
            wait_until(lambda last=finished: rows.exists() and last in rows.read_text())
            process.send_signal(stop)
            assert process.wait(60) == (130 if stop == signal.SIGINT else -stop)
            assert (process.stdout.read(), process.stderr.read()) == ("", "")
        assert ("1.jpg" in names_opened()) == (stop == signal.SIGKILL)
        gate.unlink()
    status, _, message = count(arguments)
    assert (status, names_opened()) == (0, {"5.jpg", "6.jpg"})
    assert message.startswith("4 file(s) had been counted before")
    assert rows.read_text() == count("a --model own.onnx")[1]


def test_it_survives_a_worker_a_node_and_a_file_that_kills_every_worker(cluster, driver, count):
    shutil.copy(TINY, "own.onnx")
    for seed, name in enumerate(("1.jpg", "3.jpg", "4_poison.jpg", "5.jpg")):
        save_crowd(f"a/{name}", seed)
    save_video("a/2.mp4", [crowd()])
    _, expected, _ = count("a/1.jpg a/2.mp4 a/3.jpg a/5.jpg --model own.onnx")
    gates = [Path(f"{number}.jpg.gate") for number in (1, 3)]
    for gate in gates:
        gate.touch()
    run = driver.submit(count_in, Path.cwd(), "a --model own.onnx --ray auto")
    wait_until(lambda: len(opened()) == 2)  # each node is in the middle of a task
    (worker,) = (pid for _, pid, node in opened() if node != cluster.other.pid)
    os.kill(worker, signal.SIGKILL)
    clusters.kill(cluster.other)
    for gate in gates:
        gate.unlink()
    status, rows, messages = run.result(timeout=300)
    assert status == 1
    assert [line for line in messages.splitlines() if "trying again" not in line] == [
        "error: a/4_poison.jpg: given up after 3 tries (the worker died); "
        "count it without --ray to see why"
    ]
    assert rows == expected
