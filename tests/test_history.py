"""The history of `crowdnet serve`."""

import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest
from helpers import ROOT, rows_of
from hypothesis import given
from hypothesis import strategies as st

from crowdnet import InputError
from crowdnet.service import recorder
from crowdnet.service.history import WEEK, History
from crowdnet.service.history_rows import Period
from crowdnet.service.readings import Reading
from crowdnet.service.recorder import Recorder, midnight
from crowdnet.service.summary import render_period
from crowdnet.web.dashboard.periods import start_and_end

PATH, START = Path("site.sqlite"), 1_772_355_600


def counted(at, count=2.5, crossed=(0, 0)):
    return Reading(at, "ok", count, count - 1, count + 1, {"hall": count / 2}, {"door": crossed})


def rows_in(path=PATH, camera="lobby"):
    period = Period(path, camera, 0, 2**33)
    return rows_of("".join(period.table().as_csv(period.readings())))


def crossed_in(rows):
    return tuple(sum(int(row[f"door_{way}"] or 0) for row in rows) for way in ("in", "out"))


@given(
    st.lists(st.tuples(st.floats(0, 200), st.booleans(), st.integers(0, 3), st.integers(0, 3))),
    st.integers(0, 4),
)
def test_totals_are_exact_through_repeats_clock_steps_and_thinning(events, minutes_expired):
    readings = [
        counted(START + at, 1 + at, crossed) if is_ok else Reading(START + at)
        for at, is_ok, *crossed in [(0, True, 1, 1), *events]
    ]
    wanted = tuple(sum(r.crossings.get("door", (0, 0))[way] for r in readings) for way in (0, 1))
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(History(path := Path(folder, "a"))) as history,
    ):
        history.write([(name, r) for r in readings for name in ("lobby", "yard")], [])
        assert len(rows_in(path)) == len({int(reading.time) for reading in readings})
        for _ in range(3):
            history.prune(START + WEEK + 60 * minutes_expired + 30)
        rows = rows_in(path)
        assert crossed_in(rows) == history.totals()["lobby"]["door"] == wanted
        assert history.totals(START)["yard"]["door"] == wanted
        times = [int(row["time"]) for row in rows]
        assert times == sorted(set(times))
        assert all(at % 60 == 0 for at in times if at < START + 60 * minutes_expired)


def test_a_minute_has_the_mean_and_the_peak_of_its_counts_and_a_gap_is_no_zero():
    readings = [counted(START + n, 50.5 if n == 7 else 5.5) for n in range(10)]
    readings += [Reading(START + n) for n in range(10, 120)]
    readings += [Reading(START + 120, "ok", 3.5, 2, 5)]
    with closing(History(PATH)) as history:
        history.write([("lobby", reading) for reading in readings], [])
        for _ in range(2):
            history.prune(START + 2 * WEEK)
    cells = [(r["status"], r["count"], r["hall"], r["door_in"]) for r in rows_in()]
    assert cells == [("ok", "10.001", "5.0", "0"), ("offline", "", "", ""), ("ok", "3.5", "", "")]
    page = render_period(Period(PATH, "lobby", 0, 2**33))
    assert "50" in page.partition("Most at once")[2][:100]
    assert not render_period(Period(PATH, "lobby", 0, START))


def test_a_history_of_version_1_opens_whole():
    shutil.copy(ROOT / "tests/stored/history-1.sqlite", PATH)
    with closing(History(PATH)) as history:
        assert history.totals() == {"lobby": {"door": (120, 60)}}
        (alert,) = history.alerts(10)
        assert (alert.kind, alert.zone, alert.people, alert.cleared) == (
            "capacity",
            "hall",
            9,
            None,
        )
        history.write([("lobby", counted(START + 120, crossed=(1, 1)))], [])
    rows = rows_in()
    assert (len(rows), crossed_in(rows)) == (62, (121, 61))
    assert {(row["count"], row["hall"]) for row in rows} == {("2.5", "1.25")}


@pytest.mark.parametrize("kind", ["text", "foreign", "newer"])
def test_any_other_file_is_refused_and_kept(kind):
    if kind == "text":
        PATH.write_text("Notes of my own.\n" * 100)
    else:
        if kind == "newer":
            History(PATH).close()
        with closing(sqlite3.connect(PATH)) as database:
            database.executescript(
                f"CREATE TABLE mine (a); PRAGMA user_version = {99 * (kind == 'newer')}"
            )
    before = PATH.read_bytes()
    with pytest.raises(InputError, match="upgrade" if kind == "newer" else "move it"):
        Recorder(PATH)
    assert PATH.read_bytes() == before


def test_a_full_disk_loses_no_crossing_and_memory_stays_bounded(monkeypatch):
    monkeypatch.setattr(recorder, "MOST_WAITING", 300)
    with closing(Recorder(PATH)) as writer:
        writer.history.database.execute("PRAGMA max_page_count = 1")
        for start in range(START, START + 1000, 100):
            hundred = [
                counted(at, crossed=(int(at % 10 == 0), 0)) for at in range(start, start + 100)
            ]
            writer.record([("lobby", reading) for reading in hundred], START)
        assert "full" in writer.failure
        assert writer.ever == {"lobby": {"door": (100, 0)}}
        writer.history.database.execute("PRAGMA max_page_count = 100000")
        writer.record([], START)
        assert not writer.failure
    rows = rows_in()
    assert crossed_in(rows) == (100, 0)
    assert len(rows) < 400


def test_totals_go_on_after_a_restart_and_today_starts_at_midnight():
    start = midnight(date.today())
    with closing(Recorder(PATH)) as writer:
        readings = counted(start - 1, crossed=(5, 0)), counted(start, crossed=(1, 2))
        writer.record([("lobby", reading) for reading in readings], start)
        assert writer.today == {"lobby": {"door": (1, 2)}}
    with closing(Recorder(PATH)) as writer:
        assert writer.today == {"lobby": {"door": (1, 2)}}
        writer.record([], start + 30 * 3600)
        assert (writer.today, writer.ever) == ({}, {"lobby": {"door": (6, 2)}})


def test_the_period_of_a_request():
    start, end = start_and_end({})
    assert (end - start, end) == (pytest.approx(86_400), pytest.approx(time.time(), abs=60))
    whole_day = midnight(date(2026, 3, 1)), midnight(date(2026, 3, 2))
    assert start_and_end({"from": "2026-03-01", "to": "2026-03-01"}) == whole_day
    assert start_and_end({"from": "2026-03-01T10:00 01:00"})[0] == START
    for query in (
        {"from": "01/03/2026"},
        {"since": "x"},
        {"from": "2026-03-02", "to": "2026-03-01"},
    ):
        with pytest.raises(InputError):
            start_and_end(query)
