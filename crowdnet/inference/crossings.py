"""Count the tracks that cross lines. Lengths are in cells."""

from collections.abc import Sequence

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

_UNPLACED, _FREE, _COUNTED = range(3)
"""A track has not yet been on a side of a line, may be counted at it, or has just been counted."""


class Crossings:
    """Each line is a row of points, with the inside to the right if it runs down the frame.

    A track's steps through a line are summed, so going back cancels, and going round an end adds
    nothing. The sum is counted when the head is clear of the line.
    """

    def __init__(self, lines: Sequence[Places], pixel: float) -> None:
        """`pixel` is the size of one of the source's pixels."""
        self.side = max(SIDE, SIDE_IN_PIXELS * pixel)
        self.away = max(AWAY, 2 * self.side)
        self.starts = np.array([start for line in lines for start in line[:-1]])
        segments = np.array([segment for line in lines for segment in np.diff(line)])
        self.lengths = np.abs(segments)
        self.turns = segments.conj() / self.lengths
        self.firsts = np.cumsum([0, *(len(line) - 1 for line in lines[:-1])])
        self.crossed = np.zeros((len(lines), 2), int)
        # One row for each track, as it was last seen.
        self.places = np.zeros(0, complex)
        self.passes = np.zeros((0, len(lines)), int)
        self.states = np.zeros((0, len(lines)), int)
        self.at_end = np.zeros((0, len(lines)), int)
        """What is to be counted if the track is never seen again."""

    def take(self, ending: bool = False) -> NDArray[np.int_]:
        """(lines, 2): the people who have gone in, and out, since it was last asked."""
        if ending:  # those who are swaying when the footage ends have not gone anywhere
            self._add(self.at_end * (self.states == _FREE))
        crossed, self.crossed = self.crossed, np.zeros_like(self.crossed)
        return crossed

    def update(self, tracks: Tracks) -> None:
        if not len(self.starts):
            return
        ended = np.ones(len(self.places) + 1, bool)
        ended[tracks.before] = False
        self._add(self.at_end[ended[:-1]])

        seen, before = tracks.hidden == 0, tracks.carried(self.places, np.nan)
        self.places = tracks.places
        before = np.where(tracks.before < 0, self.places, before)
        steps, distances = self._measure(before, self.places)
        passes, states = tracks.carried(self.passes, 0), tracks.carried(self.states, _UNPLACED)
        passes += steps * (states != _UNPLACED)
        on_a_side, away = distances > self.side, distances > self.away
        states[(away & (passes == 0)) | (on_a_side & (states == _UNPLACED))] = _FREE

        beyond = on_a_side & (passes != 0) & (seen & tracks.confirmed)[:, None]
        people = np.zeros_like(passes)
        if len(asked := np.flatnonzero(beyond.any(axis=1))):
            people[asked] = np.sign(passes[asked]) * tracks.are_people(asked)[:, None]
        across = beyond & np.where(states == _FREE, distances > ACROSS, away)
        passes[across], states[across] = 0, _COUNTED
        pending = people * (beyond & ~across)
        self.at_end = np.where(seen[:, None], pending, tracks.carried(self.at_end, 0))
        self.passes, self.states = passes, states
        self._add(people * across)

    def _add(self, ways: NDArray[np.int_]) -> None:
        if ways.any():
            self.crossed += np.stack([ways > 0, ways < 0], axis=2).sum(axis=0)

    def _measure(self, before: Places, now: Places) -> tuple[NDArray[np.int_], NDArray[np.float64]]:
        """(tracks, lines): 1 for a step in and -1 for one out, and the distance after it."""
        # Turned so that each segment runs along the real axis, with its inside below zero.
        old, new = ((places[:, None] - self.starts) * self.turns for places in (before, now))
        steps = (new.imag < 0).astype(int) - (old.imag < 0)
        share = old.imag / np.where(steps, old.imag - new.imag, 1)
        along = old.real + share * (new.real - old.real)
        steps *= (along >= 0) & (along < self.lengths)
        distances = np.abs(new - new.real.clip(0, self.lengths))
        nearest = np.minimum.reduceat(distances, self.firsts, axis=1)
        return np.add.reduceat(steps, self.firsts, axis=1), nearest
