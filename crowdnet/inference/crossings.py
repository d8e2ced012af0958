"""Count the tracks that cross lines. Lengths are in cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdnet.inference.points import Places
from crowdnet.inference.tracks import Tracks

SIDE, SIDE_IN_PIXELS = 0.35, 6
"""Nearer to a line than either of these, a head is on neither side of it."""
ACROSS = 0.7
"""A crossing is counted once the head is this far beyond, or beyond `SIDE` when its track ends."""
AWAY = 2.0
"""Until the head has been this far from the line, it is not counted again: it may be swaying."""


@dataclass(slots=True)
class _Visit:
    """A track at a line. Few are at one in any frame, so they are quicker without arrays."""

    placed: bool = True
    """A track that began on the line has not yet been on a side of it."""
    passes: int = 0
    """Its steps in through the line, less those out."""
    counted: bool = False
    at_end: int = 0
    """The passes to count if the track is never seen again."""


class Crossings:
    """Each line is a row of points, with the inside to the right if it runs down the frame.

    A track's steps through a line are summed, so going back cancels, and going round an end adds
    nothing. The sum is counted when the head is clear of the line.
    """

    def __init__(self, lines: Sequence[Places], pixel: float) -> None:
        """`pixel` is the size of one of the source's pixels."""
        self.side = max(SIDE, SIDE_IN_PIXELS * pixel)
        self.across, self.away = max(ACROSS, self.side), max(AWAY, 2 * self.side)
        self.starts = np.array([start for line in lines for start in line[:-1]])[:, None]
        segments = np.array([segment for line in lines for segment in np.diff(line)])[:, None]
        self.lengths = np.abs(segments)
        self.turns = segments.conj() / self.lengths
        self.firsts = np.cumsum([0, *(len(line) - 1 for line in lines[:-1])])
        self.lines = [number for number, line in enumerate(lines) for _ in line[1:]]
        """The line of each segment."""
        self.crossed = np.zeros((len(lines), 2), int)
        self.places = np.zeros(0, complex)
        """Where each track was last seen."""
        self.visits: dict[tuple[int, int], _Visit] = {}
        """By track and line. A track that has none is on one side, and may be counted."""

    def take(self, ending: bool = False) -> NDArray[np.int_]:
        """(lines, 2): the people who have gone in, and out, since it was last asked."""
        if ending:  # those who are swaying when the footage ends have not gone anywhere
            for (_, line), visit in self.visits.items():
                self._add(line, 0 if visit.counted else visit.at_end)
        crossed, self.crossed = self.crossed, np.zeros(self.crossed.shape, int)
        return crossed

    def update(self, tracks: Tracks) -> None:
        if not self.lines:
            return
        places, ids, old = tracks.places, tracks.table["id"].tolist(), len(tracks.kept)
        before, self.places = self._turned(self.places[tracks.kept]), places
        now = self._turned(places)
        self._note_passes(before, now[:, :old], ids)
        distances = np.abs(now - np.minimum(np.maximum(now.real, 0), self.lengths))
        if len(self.lines) > len(self.firsts):
            distances = np.minimum.reduceat(distances, self.firsts)
        for line, row in zip(*(distances[:, old:] <= self.side).nonzero(), strict=True):
            self.visits[ids[old + row], int(line)] = _Visit(placed=False)
        if self.visits:
            self._settle(tracks, dict(zip(ids, range(len(ids)), strict=True)), distances)

    def _turned(self, places: Places) -> Places:
        """(segments, places): each segment runs along the real axis, with its inside below it."""
        return np.asarray((places - self.starts) * self.turns)

    def _note_passes(self, before: Places, now: Places, ids: list[int]) -> None:
        segments, rows = ((before.imag < 0) != (now.imag < 0)).nonzero()
        for segment, row in zip(segments.tolist(), rows.tolist(), strict=True):
            old, new = before.item(segment, row), now.item(segment, row)
            along = old.real + (new.real - old.real) * old.imag / (old.imag - new.imag)
            if 0 <= along < self.lengths.item(segment):
                visit = self.visits.setdefault((ids[row], self.lines[segment]), _Visit())
                visit.passes += visit.placed * (1 if new.imag < 0 else -1)

    def _settle(self, tracks: Tracks, rows: dict[int, int], distances: NDArray[np.float64]) -> None:
        """End the visits that are over, and count those who are now across."""
        hidden, confirmed, beyond = tracks.hidden, tracks.confirmed, []
        for (track, line), visit in list(self.visits.items()):
            if (row := rows.get(track)) is None:
                self._add(line, self.visits.pop((track, line)).at_end)
            elif not hidden.item(row):
                distance, visit.at_end = distances.item(line, row), 0
                if not visit.passes:
                    if distance > (self.away if visit.counted else self.side):
                        del self.visits[track, line]
                elif distance > self.side and confirmed.item(row):
                    beyond.append((row, line, visit, distance))
        if not beyond:
            return
        are_people = tracks.are_people(np.array([row for row, *_ in beyond])).tolist()
        for (_, line, visit, distance), is_person in zip(beyond, are_people, strict=True):
            if distance > (self.away if visit.counted else self.across):
                self._add(line, is_person * visit.passes)
                visit.passes, visit.counted = 0, True
            else:
                visit.at_end = is_person * visit.passes

    def _add(self, line: int, passes: int) -> None:
        if passes:
            self.crossed[line, int(passes < 0)] += 1
