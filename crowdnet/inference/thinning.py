"""Choose which frames get a row: every Nth, or one every so many seconds."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from crowdnet.errors import InputError
from crowdnet.inference.sources import Frame

_UNITS = {"ms": 0.001, "s|secs?|seconds?": 1, "m|mins?|minutes?": 60, "h|hours?": 3600}
_TOLERANCE = 0.002
"""Seconds. Containers round their timestamps, which must not put a row off to the next frame."""


class Every(NamedTuple):
    frames: int = 1
    seconds: float | None = None

    @classmethod
    def of(cls, every: int | str) -> Every:
        text = str(every).strip().lower()
        if re.fullmatch(r"0*[1-9][0-9]{0,17}", text):
            return cls(int(text))
        for unit, seconds in _UNITS.items():
            amount = re.fullmatch(rf"([0-9]{{0,9}}\.?[0-9]{{1,9}}) ?({unit})", text)
            if amount and float(amount[1]):
                return cls(seconds=float(amount[1]) * seconds)
        raise InputError(
            f'--every takes a number of frames, such as 25, or a time, such as 10s; not "{every}"'
        )

    @property
    def is_sparse(self) -> bool:
        """Whether rows are about as far apart as key frames usually are, or further."""
        return self.frames >= 50 or (self.seconds or 0) >= 2

    def stretch_of(self, frames: float, seconds: float) -> int:
        """Which stretch a frame is in, given how long after the first frame it comes."""
        passed = seconds if self.seconds else frames
        return math.floor((passed + _TOLERANCE) / (self.seconds or self.frames))


def mark_due(frames: Iterable[Frame], every: Every) -> Iterator[Frame]:
    """The first frame of each stretch is due, so a frame that was dropped costs no row.

    Each video starts afresh. Photographs are timed by their clocks, as one series.
    """
    last: Frame | None = None
    origin, stretch = 0.0, None
    for frame in frames:
        if frame.fault or (every.seconds is None and frame.number is None):
            yield frame
            continue
        place = _seconds(frame) if every.seconds else frame.number
        if place is None:
            reason = "it has no time, which --every in seconds needs; give a number of frames"
            yield Frame.failed(frame.source, InputError(f"{frame.source}: {reason}"))
            continue
        if last is None or not (frame.follows(last) or frame.number is last.number is None):
            origin, stretch = place, None
        last, before = frame, stretch
        stretch = every.stretch_of(place - origin, place - origin)
        yield frame._replace(due=stretch != before)


def _seconds(frame: Frame) -> float | None:
    if frame.number is None and frame.clock:
        return frame.clock.timestamp()
    return frame.seconds
