"""From files of rows to hourly figures."""

import csv
import json
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from helpers import command, rows_of
from hypothesis import given, settings
from hypothesis import strategies as st

from crowdnet import InputError
from crowdnet.commands.summary import write_summary
from crowdnet.report.summary.columns import WHOLE_VIEW, Kind, Measure
from crowdnet.report.summary.files import read_rows
from crowdnet.report.summary.hourly import hourly_csv
from crowdnet.report.summary.tables import typed
from crowdnet.report.summary.timelines import timelines_of
from crowdnet.report.summary.totals import summarise

PARIS = ZoneInfo("Europe/Paris")
NINE = datetime(2026, 3, 16, 9, tzinfo=PARIS)
DOOR_IN = Measure(Kind.IN, "door")


def rows(seconds, count=2.5, start=NINE, source="rtsp://camera/1", status="ok", **others):
    def clock(second):
        if start.tzinfo is None:
            return start + timedelta(seconds=second)
        return (start.astimezone(UTC) + timedelta(seconds=second)).astimezone(start.tzinfo)

    return [
        {"source": source, "frame": int(25 * second), "time": float(second)}
        | {"count": count, "low": count, "high": count, "status": status}
        | {"clock": start and clock(second).isoformat(), **others}
        for second in seconds
    ]


def save(name, table, separator=","):
    with Path(name).open("w", newline="") as file:
        if name.endswith(".jsonl"):
            file.writelines(json.dumps(row) + "\n" for row in table)
        else:
            csv.writer(file, delimiter=separator).writerows([table[0], *map(dict.values, table)])
    return Path(name)


def summaries(*files, zone=None):
    tables = (table for file in files for table in read_rows(Path(file)))
    return list(map(summarise, timelines_of(tables, zone)))


def hourly(*files, zone=None):
    return rows_of(hourly_csv(summaries(*files, zone=zone)))


def column(table, name):
    return [row[name] for row in table]


def a_day(start=NINE):
    """Two counted hours round a blind one and a missing one."""
    return [
        *rows(range(0, 3600, 20), 2.5, start, door_in=1, door_out=0),
        *rows(range(3600, 7200, 20), None, start, status="blind", door_in=0, door_out=0),
        *rows(range(10_800, 12_600, 20), 7.25, start, door_in=0, door_out=2),
    ]


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
def test_time_with_no_usable_frames_is_a_gap_and_not_a_zero(name):
    (summary,) = summaries(save(name, a_day()))
    assert hourly_csv([summary]).splitlines() == [
        "source,hour,minutes_counted,count_mean,count_peak,door_in,door_out",
        "rtsp://camera/1,2026-03-16T09:00:00+01:00,60.0,2.5,2.5,180,0",
        "rtsp://camera/1,2026-03-16T10:00:00+01:00,0.0,,,,",
        "rtsp://camera/1,2026-03-16T11:00:00+01:00,0.0,,,,",
        "rtsp://camera/1,2026-03-16T12:00:00+01:00,30.0,7.25,7.25,0,180",
    ]
    assert [(gap.length, gap.status) for gap in summary.gaps] == [(7_200_000, "blind")]
    week = summary.by_weekday_and_hour(WHOLE_VIEW)
    assert (week[0, 9], week[0, 12], np.isnan(week).sum()) == (2.5, 7.25, 166)


def test_a_mean_is_over_time_however_the_rows_are_spaced():
    table = rows(range(0, 1800, 60), 10.0) + rows(range(1800, 3600), 2.0)
    (summary,) = summaries(save("rows.csv", table))
    assert (summary.hours.values[WHOLE_VIEW], summary.gaps) == ([6], [])
    assert not np.isnan(summary.curve.values[WHOLE_VIEW]).any()


def test_crossings_of_sparse_rows_fall_in_the_hour_that_they_happened_in():
    table = rows([0], door_in=0) + rows([3600], door_in=40) + rows([7200], door_in=7)
    assert column(hourly(save("rows.csv", table)), "door_in") == ["40", "7", ""]


def test_dwell_is_a_mean_over_the_people_in_the_zone():
    cells = {"time": [0, 1, 2], "count": [4.0] * 3, "queue": [1.0, 3.0, 0.0], "status": ["ok"] * 3}
    table = typed([pl.DataFrame(cells | {"queue_dwell": [10.0, 50.0, None]})])
    whole = summarise(*timelines_of([table])).whole
    assert whole.values[Measure(Kind.DWELL, "queue")] == pytest.approx([40])


@pytest.mark.parametrize(
    ("day", "hours"),
    [
        (datetime(2026, 3, 29, 1), "01:00:00+01:00 03:00:00+02:00 04:00:00+02:00"),
        (datetime(2026, 10, 25, 1), "01:00:00+02:00 02:00:00+02:00 02:00:00+01:00"),
    ],
)
def test_a_change_of_the_clocks_loses_and_invents_no_hour(day, hours):
    start = day.replace(tzinfo=PARIS)
    local = save("local.csv", rows(range(0, 10_800, 60), start=start, door_in=1))
    utc = save("utc.csv", rows(range(0, 10_800, 60), start=start.astimezone(UTC), door_in=1))
    table = hourly(local)
    assert [hour[11:] for hour in column(table, "hour")] == hours.split()
    assert {(row["minutes_counted"], row["door_in"]) for row in table} == {("60.0", "60")}
    assert hourly(utc, zone=PARIS) == table


def test_hours_begin_on_the_hour_where_the_offset_has_a_half():
    start = datetime(2026, 3, 16, 9, tzinfo=ZoneInfo("Asia/Kolkata"))
    (row,) = hourly(save("rows.csv", rows(range(0, 3600, 60), start=start)))
    assert row["hour"] == "2026-03-16T09:00:00+05:30"


@settings(max_examples=12)
@given(st.lists(st.integers(0, 449), min_size=2, max_size=2), st.integers(0, 99))
def test_overlapping_and_shuffled_files_count_each_row_once(cuts, seed):
    def table_of(*parts):
        return hourly_csv(list(map(summarise, timelines_of(typed([part]) for part in parts))))

    day, (early, late) = pl.DataFrame(a_day()), sorted(cuts)
    parts = day[: late + 1], day[early:], day[:1]
    shuffled = (part.sample(fraction=1, shuffle=True, seed=seed) for part in parts)
    assert table_of(*shuffled) == table_of(day)


def test_footage_that_was_counted_at_two_spacings_has_its_crossings_once():
    fine = save("fine.csv", rows(range(1, 96), door_in=1))
    coarse = save("coarse.csv", rows(range(10, 201, 10), door_in=10))
    (summary,) = summaries(coarse, fine)
    assert (summary.whole.values[DOOR_IN], summary.repeated) == ([200], 9)


def test_recordings_in_a_row_are_one_camera_and_those_at_one_time_are_several():
    table = [
        row
        for camera in (1, 2)
        for hour in (0, 1)
        for row in rows(
            range(3600 * hour, 3600 * hour + 3601, 60),
            camera + 0.5,
            NINE,
            f"ch{camera}_{9 + hour:02}0000.mp4",
        )
    ]
    found = summaries(save("rows.csv", table))
    assert [(len(s.sources), *s.whole.values[WHOLE_VIEW]) for s in found] == [(2, 1.5), (2, 2.5)]


def test_rows_with_no_clock_are_shown_by_their_time_in_each_video():
    table = [
        row for name in ("a.mp4", "b.mp4") for row in rows(range(0, 4000, 10), 1.5, None, name)
    ]
    found = [(row["source"], row["hour"]) for row in hourly(save("rows.csv", table))]
    assert found == [(name, hour) for name in ("a.mp4", "b.mp4") for hour in ("0:00:00", "1:00:00")]


@pytest.mark.parametrize("start", [NINE.replace(tzinfo=None), None])
def test_the_photographs_of_a_folder_are_one_camera(start):
    table = [
        rows([600 * n], n + 0.5, start, f"{folder}/{n}.jpg")[0] | {"frame": None, "time": None}
        for folder in ("hall", "yard")
        for n in range(6)
    ]
    file = save("rows.csv", table)
    found = [(s.name, s.rows, *s.whole.values[WHOLE_VIEW]) for s in summaries(file, file)]
    assert found == [("hall", 6, 3), ("yard", 6, 3)]


def test_a_clock_that_was_reset_does_not_stretch_the_month_over_decades():
    table = rows(range(60), start=datetime(2000, 1, 1, tzinfo=UTC)) + rows(range(60))
    assert len(hourly(save("rows.csv", table))) == 2


def test_a_log_of_an_earlier_release_joins_todays(monkeypatch):
    old = "source,frame,time,count,low,high,status,way_in\n" + "".join(
        f"rtsp://camera/1?jwt=secret,{n},{NINE.timestamp() + 60 * n},3.5,2,5,1.5,0.0\n"
        for n in range(60)
    )
    Path("log.csv").write_text(old)
    new = rows(range(3600, 7200, 60), source="rtsp://camera/1?jwt=***", door_in=1)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Europe/Paris")
        time.tzset()
        first, second = hourly("log.csv", save("log.2.csv", new))
    time.tzset()
    assert (first["hour"], second["hour"][11:]) == (NINE.isoformat(), "10:00:00+01:00")
    assert (first["status_mean"], first["way_in_mean"], first["door_in"]) == ("1.5", "0.0", "")
    assert (second["status_mean"], second["door_in"]) == ("", "60")


def test_zones_may_have_the_names_of_later_columns():
    Path("rows.csv").write_text(
        "source,frame,time,count,low,high,status,clock,door_in,'=x,status_,clock_,door_in_\n"
        f"a.mp4,0,0.0,9.5,8,11,1.5,2.5,3.5,4.5,ok,{NINE.isoformat()},6\n"
    )
    (row,) = hourly("rows.csv")
    names = "hour", "status_mean", "clock_mean", "door_in_mean", "'=x_mean", "door_in"
    assert [row[name] for name in names] == [NINE.isoformat(), "1.5", "2.5", "3.5", "4.5", "6"]


@pytest.mark.parametrize(
    ("separator", "clock", "encoding"),
    [
        (";", "%d.%m.%Y %H:%M", "cp1252"),
        ("\t", "%Y-%m-%d %H:%M:%S", "utf-16"),
        (",", "%m/%d/%y %I:%M:%S %p", "utf-8-sig"),
        (",", "%d/%m/%Y %H:%M", "utf-8"),
    ],
)
def test_rows_that_a_spreadsheet_saved_give_the_same_figures(separator, clock, encoding):
    table = [row | {"source": "café.mp4"} for row in a_day(NINE.replace(tzinfo=None))]
    expected = hourly(save("rows.csv", table))
    for row in table:
        row["clock"] = datetime.fromisoformat(row["clock"]).strftime(clock)
        if separator == ";" and row["count"]:
            row["count"] = str(row["count"]).replace(".", ",")
    header, body = save("saved.csv", table[::-1], separator).read_text().split("\n", 1)
    blank = separator * 9
    header, total = header.replace("count", "Count"), f"Total{separator * 3}99"
    text = f"Our rows\n{blank}\n{header}\n\n{body}{blank}\n{total}\n"
    Path("saved.csv").write_text(text, encoding, newline="\r\n")
    assert hourly("saved.csv") == expected


@pytest.mark.parametrize("name", ["é.mp4", "вход.mp4", "入口.mp4", 'Ø, "a".mp4'])
def test_a_source_keeps_its_name(name):
    assert column(hourly(save("rows.csv", rows(range(99), source=name))), "source") == [name]


def test_a_workbook_is_read():
    book, table = pytest.importorskip("openpyxl").Workbook(), a_day(NINE.replace(tzinfo=None))
    book.active.append(list(table[0]))
    for row in table:
        book.active.append(list((row | {"clock": datetime.fromisoformat(row["clock"])}).values()))
    book.save("rows.xlsx")
    assert hourly("rows.xlsx") == hourly(save("rows.csv", table))


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
def test_a_row_that_a_power_cut_tore_changes_nothing_else(name):
    lines = save(name, rows(range(0, 200, 20), 12.5)).read_text().splitlines()
    for end in range(1, len(lines[5]), 3 if name == "rows.csv" else 50):
        Path(name).write_text("\n".join([*lines[:5], lines[5][:end], *lines[6:], lines[-1][:end]]))
        assert [(s.rows, *s.whole.values[WHOLE_VIEW]) for s in summaries(name)] == [(9, 12.5)]


def test_files_that_were_joined_end_to_end_are_read_by_their_own_headers():
    files = save("a.csv", rows(range(60))), save("b.csv", rows(range(30, 90), door_in=1))
    Path("both.csv").write_text("".join(file.read_text() for file in files))
    assert hourly("both.csv") == hourly(*files)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not the rows of"),
        ("image,count\na.jpg,3", "not the rows of"),
        ("source,time,count\n", "no rows yet"),
        ("source,time,count\na,0,1.5\n\na,1,04. Aug\na,2,1.5", 'line 4: the count "04. Aug"'),
        ("time,count,clock\n0,1.5,02/03/2026 09:00", "line 2: the clock's day and month"),
        ("time,count,clock\n0,1.5,noon\n1,1.5,noon", 'line 2: the clock "noon"'),
        ("source,time,count\n0,1.77E+09,1.5", "rounded by a spreadsheet"),
        ('{"time": 0, "count": 1}\n{"time": 1, "count": }', "line 2: not a row of JSON"),
    ],
)
def test_bad_rows_are_named(text, message):
    Path("rows.csv").write_text(text)
    with pytest.raises(InputError, match=f"^rows.csv.*{message}"):
        write_summary([Path("rows.csv")], Path("page.html"), None, False)
    assert not Path("page.html").exists()


def test_the_command_replaces_only_its_own_page_of_the_same_log():
    save("log.csv", a_day()[:100])
    done = command("summary", "log.csv")
    assert (done.returncode, done.stderr) == (0, "Summary: summary.html\n")
    page, grown, other = Path("summary.html"), save("log.csv", a_day()), save("b.csv", rows([0]))
    write_summary([grown], page, None, False)
    assert "12:00" in page.read_text()
    for files, out, message in (([other], page, "--overwrite"), ([grown], grown, "is an input")):
        with pytest.raises(InputError, match=message):
            write_summary(files, out, None, False)
    write_summary([other], page, None, True)
    assert "12:00" not in page.read_text()


@pytest.mark.parametrize(("zone", "encoding"), [("вход", "utf-8"), ("entrée", "cp1252")])
def test_a_short_file_keeps_the_letters_of_a_zones_name(zone, encoding):
    text = f"source,frame,time,count,low,high,{zone}\na.mp4,0,0.0,1.2,0,3,1.1\n"
    Path("rows.csv").write_text(text, encoding)
    (table,) = read_rows(Path("rows.csv"))
    assert f"people:{zone}" in table.columns
