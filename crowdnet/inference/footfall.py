"""Follow the people in one source's frames, for its lines and for the dwell in its zones."""

from dataclasses import replace
from math import isnan, nan

import numpy as np

from crowdnet.inference.counter import Result
from crowdnet.inference.crossings import Crossings
from crowdnet.inference.dwell import Dwell
from crowdnet.inference.motion import DETAIL, Motion, Thumbnail
from crowdnet.inference.pace import LONGEST_GAP, SLOWEST
from crowdnet.inference.points import Heads, as_places
from crowdnet.inference.sightings import Sightings
from crowdnet.inference.tracks import Tracker
from crowdnet.media.bars import WHOLE
from crowdnet.media.geometry import resize, size_of
from crowdnet.scene.zones import Zones

_FIRST_STEP = 0.1
"""Seconds for which the people of a first frame are taken to have been seen."""


class _Stretch:
    """Footage with no gap or cut in it. It keeps to the grid of cells of its first frame."""

    def __init__(self, zones: Zones, dwell: bool, heads: Heads, thumbnail: Thumbnail) -> None:
        width, height = size_of(thumbnail)
        self.thumbnail, self.cells = thumbnail, (width // DETAIL, height // DETAIL)
        lines = [
            as_places(line.points * self.cells) for line in zones.lines_on(heads.size).values()
        ]
        self.tracker = Tracker(complex(*self.cells))
        self.crossings = Crossings(lines, pixel=self.cells[1] / heads.size[1])
        self.dwell = Dwell(list(zones.on(heads.size).values())) if dwell else None

    def step(self, heads: Heads, motion: Motion | None, seconds: float) -> None:
        self.thumbnail, peaks = motion.now if motion else self.thumbnail, heads.peaks
        if heads.window != WHOLE or size_of(heads.density) != self.cells:
            peaks = peaks._replace(centres=as_places(heads.on_frame(peaks.centres) * self.cells))
        tracks = self.tracker.step(Sightings.of(peaks, self.thumbnail, motion, seconds), seconds)
        self.crossings.update(tracks)
        if self.dwell:
            self.dwell.update(tracks, seconds)


class Footfall:
    """`see` the frames in turn, `report` whenever a row is due, and `end` before the last row."""

    def __init__(self, zones: Zones, dwell: bool) -> None:
        self.zones, self.dwell = zones, dwell
        self.stretch: _Stretch | None = None
        self.crossed = np.zeros((len(zones.lines), 2), int)
        self.waited = 0.0
        """Seconds since the last frame that was tracked."""
        self.latest: _Stretch | None = None
        """That of the last frame, if it was usable."""

    @property
    def has_news(self) -> bool:
        return bool(self.crossed.any())

    def see(self, result: Result | None, seconds: float) -> None:
        """The next frame's result, `seconds` after the one before."""
        self.waited, self.latest = self.waited + seconds, None
        if self.waited > LONGEST_GAP:
            self.end()
        if result and result.heads and not isnan(result.count):
            self.latest = self.stretch = self._track(result.heads)
            self.crossed += self.stretch.crossings.take()

    def end(self) -> None:
        """End all tracks, which counts those who had only just crossed."""
        if self.stretch:
            self.crossed += self.stretch.crossings.take(ending=True)
        self.stretch = None

    def report(self, result: Result) -> Result:
        """Add the crossings since the last report, and who is where now."""
        crossings = dict(zip(self.zones.lines, map(tuple, self.crossed.tolist()), strict=True))
        self.crossed[:] = 0
        dwell = dict.fromkeys(self.zones.polygons if self.dwell else (), nan)
        if self.latest is None or isnan(result.count):
            return replace(result, crossings=crossings, dwell=dwell)
        if self.latest.dwell:
            dwell = dict(
                zip(dwell, (self.latest.dwell.means() + self.waited).tolist(), strict=True)
            )
        return replace(result, crossings=crossings, dwell=dwell, tracks=self.latest.tracker.tracks)

    def _track(self, heads: Heads) -> _Stretch:
        assert heads.thumbnail is not None
        if stretch := self.stretch:
            motion = Motion(stretch.thumbnail, resize(heads.thumbnail, size_of(stretch.thumbnail)))
            if self.waited < 1 / SLOWEST and motion.is_repeat:
                return stretch
            if not motion.is_another_view:
                stretch.step(heads, motion, self.waited)
                self.waited = 0.0
                return stretch
            self.end()
        stretch, self.waited = _Stretch(self.zones, self.dwell, heads, heads.thumbnail), 0.0
        stretch.step(heads, None, _FIRST_STEP)
        return stretch
