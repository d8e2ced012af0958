"""Times and numbers, as a reader would write them."""

import math
from datetime import datetime, timedelta

from crowdnet.report.summary.timelines import DAY, HOUR, MINUTE, SECOND, Basis

NOTHING = "\N{EN DASH}"


def as_datetime(wall: int) -> datetime:
    return datetime(1970, 1, 1) + timedelta(milliseconds=int(wall))


def date(wall: int, year: bool = False) -> str:
    day = as_datetime(wall)
    return f"{day:%a} {day.day} {day:%b}" + (f" {day.year}" if year else "")


def time_of_day(wall: int, basis: Basis, seconds: bool = False) -> str:
    """For rows with no clock, the time in the video or the picture's number."""
    if basis is Basis.ORDER:
        return str(wall // SECOND + 1)
    if basis is Basis.VIDEO:
        minutes, rest = divmod(abs(wall) // SECOND, 60)
        hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
        return f"{'-' * int(wall < 0)}{hours}:{rest:02}"
    return f"{as_datetime(wall):%H:%M:%S}"[: 8 if seconds else 5]


def moment(wall: int, basis: Basis, seconds: bool = False) -> str:
    time = time_of_day(wall, basis, seconds)
    if basis > Basis.WALL:
        return f"picture {time}" if basis is Basis.ORDER else f"{time} in the video"
    return f"{date(wall)}, {time}"


def utc_offset(offset: int) -> str:
    hours, minutes = divmod(abs(offset) // MINUTE, 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}"


def duration(length: float) -> str:
    """In its two largest units."""
    if math.isnan(length):
        return NOTHING
    if length < 10 * SECOND:
        return f"{round(length / SECOND, 2 if length < SECOND else 1):g} s"
    rest = round(length / SECOND) * SECOND
    parts: list[str] = []
    units = (DAY, "days"), (HOUR, "h"), (MINUTE, "min"), (SECOND, "s")
    for unit, name in units[bool(rest < 2 * DAY) :]:
        amount, rest = divmod(rest, unit)
        if amount or parts:
            parts.append(f"{amount} {name}" if amount else "")
    return " ".join(filter(None, parts[:2]))


def number(value: float, digits: int = 0) -> str:
    return NOTHING if math.isnan(value) else f"{value:,.{digits if value < 99.95 else 0}f}"


def share(part: float) -> str:
    """Never 100% or 0% unless it is."""
    return f"{min(max(part, 0.01), 0.99) if 0 < part < 1 else part:.0%}"
