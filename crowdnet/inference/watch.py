"""The loop over a source's frames: thin them, count them, and follow the people in them."""

import itertools
import logging
import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from crowdnet.errors import InputError
from crowdnet.inference.counter import CROWD, Counter, Reader, Result
from crowdnet.inference.pace import NEED, mark_steps, unless_too_slow
from crowdnet.inference.reuse import mark_unchanged
from crowdnet.inference.sources import Frame, Source, frames_of, is_live, is_still
from crowdnet.inference.thinning import Every, mark_due
from crowdnet.media.clock import read_start
from crowdnet.media.status import Status

if TYPE_CHECKING:
    from crowdnet.inference.footfall import Footfall
    from crowdnet.media.video import VideoFrame

log = logging.getLogger(__name__)

type Outcome = tuple[Frame, Result | InputError]


@dataclass(frozen=True)
class Plan:
    """What is wanted of a source, beyond a count."""

    every: Every = Every()  # noqa: RUF009
    start: datetime | None = None
    dwell: bool = False
    afresh: bool = False
    """Whether the network also runs on frames in which nothing has changed."""

    @classmethod
    def of(
        cls, every: int | str, start: str | datetime | None, dwell: bool, afresh: bool = False
    ) -> Plan:
        return cls(Every.of(every), None if start is None else read_start(start), dwell, afresh)


class Watch:
    """Iterate over it, once, for each frame that is due a row, with its result or its fault.

    All that is remembered of a source is in here, so one counter can serve many watches at once.
    """

    def __init__(self, counter: Counter, sources: Sequence[Source], plan: Plan) -> None:
        self.counter, self.sources, self.plan = counter, sources, plan
        zones = counter.zones
        if plan.dwell and not (zones and zones.polygons):
            raise InputError("dwell is the time spent in a zone; give a zone file with a polygon")
        if plan.start and (len(sources) > 1 or is_live(sources[0])):
            raise InputError(
                "--start is the time of one recording's first frame; count each in a command of "
                "its own, and a live source without it"
            )
        self.tracks = plan.dwell or bool(zones and zones.lines)
        if self.tracks and (still := next(filter(is_still, sources), None)):
            if len(sources) > 1:
                raise InputError(f"{still} is a still image; {NEED}")
            log.warning("%s is a still image, so only its zones are counted; %s", still, NEED)
            self.tracks = False
        self._footfall: Footfall | None = None
        self._held: tuple[Frame, Result] | None = None

    def __iter__(self) -> Generator[Outcome]:
        if self.tracks:
            for source in self.sources:
                yield from self._tracked(source)
            return
        stills, every = itertools.count(), self.plan.every
        for live, group in itertools.groupby(self.sources, key=is_live):
            stretch_of = every.stretch_of if every.is_sparse and not live else None
            frames = frames_of(group, every.frames, stills, self.plan.start, stretch_of)
            # Reuse would make a count depend on whether the frames between rows were decoded.
            afresh = self.plan.afresh or stretch_of is not None
            for frame, result in self._counted(mark_due(frames, every), live, afresh):
                if frame.due or isinstance(result, InputError):
                    yield frame, result

    def unreported(self) -> list[Outcome]:
        """The last frame, if it has had no row, and one is due or people have crossed since."""
        if self._held and self._footfall and (self._held[0].due or self._footfall.has_news):
            (frame, result), self._held = self._held, None
            return [(frame, self._footfall.report(result))]
        return []

    def _tracked(self, source: Source) -> Iterator[Outcome]:
        from crowdnet.inference.footfall import Footfall

        assert self.counter.zones
        self._footfall = footfall = Footfall(self.counter.zones, self.plan.dwell)
        self._held = None
        frames = unless_too_slow(frames_of([source], 1, itertools.count(), self.plan.start))
        frames = mark_steps(mark_due(frames, self.plan.every))
        counted = self._counted(frames, is_live(source), self.plan.afresh)
        for frame, result in counted if is_live(source) else _in_bursts(counted):
            if isinstance(result, InputError):
                footfall.end()
                yield from (*self.unreported(), (frame, result))
                continue
            # A recording's row waits for the next frame, since the last row ends the tracks.
            if self._held and self._held[0].due:
                yield from self.unreported()
            if frame.too_slow:
                footfall.see(None, math.inf)
            elif frame.step is not None:
                footfall.see(result, frame.step)
            self._held = frame, result
            if frame.live and frame.due:
                yield from self.unreported()
        footfall.end()
        yield from self.unreported()

    def _counted(self, frames: Iterable[Frame], live: bool, afresh: bool) -> Iterator[Outcome]:
        waiting: deque[Frame] = deque()
        frames = _worth_counting(frames)
        if not afresh:
            frames = mark_unchanged(frames, self.counter.model.description)
        # Reading ahead of a camera would only add delay.
        attempt = self.counter.attempt_in_turn if live else self.counter.attempt_all
        was_frozen = False
        for result in attempt(self._readers(frames, waiting), self.tracks):
            frame = waiting.popleft()
            result = self._if_still(frame, result)
            if isinstance(result, Result):
                result = _for_frame(result, frame)
                is_frozen = result.status is Status.FROZEN
                if live and is_frozen and not was_frozen:  # a freeze must not wait for its turn
                    frame = frame._replace(due=True)
                was_frozen = is_frozen
            yield frame, result

    def _readers(self, frames: Iterable[Frame], waiting: deque[Frame]) -> Iterator[Reader | None]:
        # itertools.tee would keep dozens of decoded frames alive.
        for frame in frames:
            waiting.append(frame)
            if frame.unchanged:
                yield None
            else:
                yield self._reader(frame.video) if frame.video else frame.read

    def _reader(self, video: VideoFrame) -> Reader:
        return partial(video.picture, fit=self.counter.working_size)

    def _if_still(self, frame: Frame, result: Result | InputError) -> Result | InputError:
        """Stillness changes only a crowd's status, so only for a crowd is it worth finding out."""
        video = frame.video
        if video is None or video.was_still is None or isinstance(result, InputError):
            return result
        # The interval of a moved camera is wider than the one by which a crowd is judged.
        if (result.low >= CROWD or result.status is Status.MOVED) and video.was_still():
            return self.counter.attempt([self._reader(replace(video, still=True))], many=True)[0]
        return result


def _in_bursts(outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
    """The network empties the processor's caches, so frames are tracked faster several at once."""
    for burst in itertools.batched(outcomes, 4, strict=False):
        yield from burst


def _worth_counting(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Those that are due or to be tracked, and a live one that may be the first of a freeze."""
    stillness = 0
    for frame in frames:
        if frame.due or frame.step is not None or (frame.live and frame.stillness > stillness):
            yield frame
        stillness = frame.stillness


def _for_frame(result: Result, frame: Frame) -> Result:
    """A copy, since a result may serve several frames, and a caller may change the one it gets."""
    return replace(
        result,
        distribution=result.distribution.copy(),
        density=None if result.density is None else result.density.copy(),
        zones=dict(result.zones),
        frame=frame.number,
        time=frame.time,
        clock=frame.clock,
    )
