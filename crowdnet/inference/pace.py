"""The time from one frame to the next, and whether it is short enough to follow people."""

import logging
import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from statistics import median

from crowdnet.errors import InputError
from crowdnet.inference.sources import Frame

log = logging.getLogger(__name__)

SLOWEST = 3
"""Frames a second. With fewer, people come too far between frames to be told apart."""
LONGEST_STEP = 1.05 / SLOWEST
SHORTEST_STEP = 0.06
"""Seconds. Tracking more often than this finds no more crossings, so faster video is thinned."""
LONGEST_GAP = 1.0
"""Seconds without a usable frame, after which nobody is taken for someone from before."""
NEED = f"lines and dwell need video of at least {SLOWEST} frames a second, to follow people"
_STEPS = 5
_MEMORY = 5.0


def unless_too_slow(frames: Iterator[Frame]) -> Iterator[Frame]:
    """One source's frames; or, if its first few come too slowly, only the reason."""
    first = list(islice(frames, _STEPS + 1))
    timed = [(f.seconds, f.number or 0) for f in first if not f.fault and f.seconds is not None]
    steps = [(b - a) / (m - n) for (a, n), (b, m) in pairwise(timed)]
    if not timed and not first[0].fault:
        reason = "has no frame rate"
    elif steps and median(steps) > LONGEST_STEP:
        reason = f"has {1 / median(steps):.2g} frames a second"
    else:
        while first:  # so that they are not kept for as long as the source lasts
            yield first.pop(0)
        yield from frames
        return
    yield Frame.failed(first[0].source, InputError(f"{first[0].source} {reason}; {NEED}"))


def mark_steps(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Choose which of one source's frames are tracked, and give each its `step`."""
    timer, steps = _Timer(), deque[float](maxlen=_STEPS)
    waited, has_warned = 0.0, False
    for frame in frames:
        steps.append(timer.step_to(frame))
        waited += steps[-1]
        if len(steps) == _STEPS and median(steps) > LONGEST_STEP:
            if not has_warned:
                message = "%s, frame %s: nobody is tracked while frames are counted this slowly; %s"
                log.warning(message, frame.source, frame.number, NEED)
            frame, waited, has_warned = frame._replace(too_slow=True), math.inf, True
        elif waited >= SHORTEST_STEP:
            frame, waited = frame._replace(step=waited), 0.0
        yield frame


class _Timer:
    """A live frame's time of arrival jitters, and an MJPEG stream's timestamps have a made-up rate.

    So a live step is that of the timestamps, scaled by how fast they have lately run.
    """

    def __init__(self) -> None:
        self.last: Frame | None = None
        self.arrivals = self.timestamps = 0.2

    def step_to(self, frame: Frame) -> float:
        """In seconds. It is infinite if the frame does not go on from the last one."""
        last, self.last = self.last, frame
        if last is None or last.timestamp is None or frame.timestamp is None:
            return math.inf
        stamped = frame.timestamp - last.timestamp
        if stamped < 0:  # a new connection, or recordings that were joined
            return math.inf
        if not frame.live:
            return stamped
        waited = (frame.time or 0) - (last.time or 0)
        if max(stamped, abs(waited)) > LONGEST_GAP:
            return math.inf
        kept = math.exp(-waited / _MEMORY)
        self.arrivals = kept * self.arrivals + max(waited, 0)
        self.timestamps = kept * self.timestamps + stamped
        return stamped * self.arrivals / self.timestamps if stamped else waited
