"""What is known of a camera at one moment, as plain numbers."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from math import isnan
from typing import TYPE_CHECKING

from crowdnet.report.rows import DIGITS

if TYPE_CHECKING:
    from crowdnet.inference.counter import Result

OFFLINE = "offline"
Crossings = dict[str, tuple[int, int]]
"""For each line, the people who went in and out."""


@dataclass(frozen=True, slots=True)
class Reading:
    time: float
    status: str = OFFLINE
    count: float | None = None
    low: float | None = None
    high: float | None = None
    zones: dict[str, float] = field(default_factory=dict)
    crossings: Crossings = field(default_factory=dict)
    """Since the reading before. A line that was not watched is left out, and is never 0."""

    @classmethod
    def of(cls, result: Result) -> Reading:
        assert result.time is not None
        was_watched = result.tracks is not None or any(map(any, result.crossings.values()))
        bare = cls(
            result.time, str(result.status), crossings=result.crossings if was_watched else {}
        )
        if isnan(result.count):
            return bare
        count, low, high = (round(n, DIGITS) for n in (result.count, result.low, result.high))
        zones = {name: round(people, DIGITS) for name, people in result.zones.items()}
        return replace(bare, count=count, low=low, high=high, zones=zones)

    @property
    def people(self) -> dict[str, float]:
        """In each zone, with "" for the whole frame."""
        return {} if self.count is None else {"": self.count, **self.zones}

    def joined(self, later: Reading) -> Reading:
        """One reading for a second that has two: its first count, and all of its crossings."""
        kept = later if self.count is None and later.count is not None else self
        return replace(kept, crossings=added(self.crossings, later.crossings))


def added(one: Crossings, other: Crossings) -> Crossings:
    total = dict(one)
    for line, (went_in, went_out) in other.items():
        before = total.get(line, (0, 0))
        total[line] = before[0] + went_in, before[1] + went_out
    return total


def clock_of(time: float) -> str:
    """ISO 8601, in this computer's time zone."""
    return datetime.fromtimestamp(time, UTC).astimezone().isoformat(timespec="seconds")
