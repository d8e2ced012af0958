"""What an overlay remembers of its source: each line's running totals, and where people were."""

from collections import deque

import numpy as np

from crowdnet.inference.counter import Result
from crowdnet.inference.points import Points
from crowdnet.inference.sources import Frame

TRAIL = 2.0
"""Seconds of a track that are drawn."""


class History:
    def __init__(self) -> None:
        self.last: Frame | None = None
        self.totals: dict[str, tuple[int, int]] = {}
        self.visits: dict[int, deque[tuple[float, Points]]] = {}

    def add(self, frame: Frame, result: Result) -> None:
        if self.last is None or not frame.follows(self.last):
            self.totals = {}
        self.last, now = frame, frame.seconds or 0
        for name, (went_in, went_out) in result.crossings.items():
            before = self.totals.get(name, (0, 0))
            self.totals[name] = before[0] + went_in, before[1] + went_out
        earlier, self.visits = self.visits, {}
        if (tracks := result.tracks) is None:
            return
        rows = np.flatnonzero(tracks.present)
        rows = rows[tracks.are_people(rows)]
        for track, place in zip(
            tracks.table["id"][rows].tolist(), tracks.shares[rows], strict=True
        ):
            self.visits[track] = visits = earlier.get(track, deque())
            visits.append((now, place))
            while now - visits[0][0] > TRAIL:
                visits.popleft()

    def trails(self) -> list[Points]:
        """In shares of the frame."""
        return [np.array([place for _, place in visits]) for visits in self.visits.values()]
