"""The parts of `count --ray` that need no cluster."""

import resource
import sqlite3
import sys
from contextlib import closing
from functools import cache
from http.server import BaseHTTPRequestHandler
from os import mkfifo, utime
from pathlib import Path

import pytest
from helpers import command, free_port, save_scene, save_video, scene, serving
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from crowdnet import Counter, InputError
from crowdnet.archive.cluster import check_request, joined
from crowdnet.archive.series import due_sources
from crowdnet.archive.store import FORMAT, Store, store_path
from crowdnet.inference.watch import Plan, Watch


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"inputs": ["a.jpg", "rtsp://me:secret@127.0.0.1/a"]}, "^rtsp://127.0.0.1/a: --ray takes"),
        ({"inputs": ["0"]}, "only files and folders"),
        ({"inputs": ["pipe"]}, "only files and folders"),
        ({"overlay": Path("seen")}, "--overlay"),
        ({"device": "cuda"}, "--device"),
        *(({"address": a}, "head's address") for a in ("", "local", "a:b", "ray://127.0.0.1:1")),
    ],
)
def test_what_a_cluster_cannot_do_is_refused(changes, words):
    mkfifo("pipe")
    request = {"address": "auto", "inputs": ["a.jpg"], "overlay": None, "device": "cpu"}
    with pytest.raises(InputError, match=words):
        check_request(**request | changes)


def test_without_ray_it_says_what_to_install():
    script = "import sys; sys.modules['ray'] = None; from crowdnet.cli import app; app()"
    done = command("count", "a.jpg", "--ray", "auto", program=[sys.executable, "-c", script])
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert 'pip install "ray' in done.stderr


def test_a_dead_or_wrong_address_is_named():
    with serving(BaseHTTPRequestHandler) as web:
        for address, words in (f"127.0.0.1:{free_port()}", "no answer"), (web, "another kind"):
            with pytest.raises(InputError, match=f"{address}: {words}"), joined(address):
                pass


@pytest.fixture(scope="module")
def kinds_of_source(tmp_path_factory):
    folder, picture = tmp_path_factory.mktemp("sources"), Image.fromarray(scene(size=(64, 48)))
    for second in (0, 4, 9, 12, 21):
        exif = Image.Exif()
        exif[ExifTags.Base.DateTimeOriginal] = f"2026:03:01 09:30:{second:02}"
        picture.save(folder / f"{second}.jpg", exif=exif)
    picture.save(folder / "timeless.png")
    picture.save(folder / "pages.tif", save_all=True, append_images=[picture])
    picture.save(
        folder / "moving.gif", save_all=True, append_images=[picture.rotate(9)], duration=90
    )
    save_video(folder / "clip.mp4", [scene(size=(64, 48))] * 2)
    for name in ("bad.mp4", "bad.jpg"):
        (folder / name).write_text("no picture")
    return [*sorted(folder.iterdir()), InputError("missing")]


@cache
def quick_counter():
    """It finds every frame unreadable, which spares the network and still shows which are due."""

    def refuse(read):
        raise InputError("counted")

    counter = Counter()
    counter._prepare = refuse
    return counter


@pytest.mark.parametrize("every", ["2", "3", "10s"])
@given(data=st.data())
def test_due_sources_give_alone_the_frames_that_all_give_together(kinds_of_source, every, data):
    sources = data.draw(st.lists(st.sampled_from(kinds_of_source), min_size=4, max_size=12))
    plan = Plan.of(every, None, False)

    def frames(sources):
        return [(f.source, f.number, f.fault) for f, _ in Watch(quick_counter(), sources, plan)]

    alone = [frame for source in due_sources(sources, plan.every) for frame in frames([source])]
    assert alone == frames(sources)


def opened_store(job="job", overwrite=False):
    return closing(Store(store_path(Path("rows.csv"), []), job, overwrite))


def test_a_file_is_counted_again_even_if_it_kept_its_size_and_time():
    (file := Path("a.bmp")).write_bytes(b"one")
    before = file.stat()
    with opened_store() as store:
        store.add([(store.key(file), True, b"rows")])
    with opened_store() as store:
        assert store.has(store.key(file))
        while file.stat().st_ctime_ns == before.st_ctime_ns:  # the clock ticks coarsely
            file.write_bytes(b"two")
        utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert not store.has(store.key(file))


def test_another_file_in_the_stores_place_is_replaced_only_on_request():
    with closing(sqlite3.connect(path := store_path(Path("rows.csv"), []))) as database:
        database.execute("CREATE TABLE mine (a)")
    before = path.read_bytes()
    with pytest.raises(InputError, match="--overwrite"):
        opened_store()
    assert path.read_bytes() == before
    with opened_store(overwrite=True) as store:
        assert not store.has("key")


def test_a_newer_store_is_left_as_it_is():
    with opened_store() as store:
        store.database.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = store.path.read_bytes()
    with pytest.raises(InputError, match="upgrade crowdnet"):
        opened_store(overwrite=True)
    assert store.path.read_bytes() == before


def test_two_runs_do_not_share_a_store():
    with opened_store(), pytest.raises(InputError, match="another run"):
        opened_store()


def test_a_store_that_cannot_grow_keeps_what_it_has():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with opened_store() as store:
        store.add([(key := store.key(save_scene("a.jpg")), True, b"rows")])
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
        try:
            with pytest.raises(InputError, match="has room"):
                store.add([("large", True, bytes(200_000))])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with opened_store() as store:
        assert (store.entries(key), store.has("large")) == (b"rows", False)
