"""Spare the network the frames of a video in which nothing has changed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from crowdnet.inference.model_file import Description
from crowdnet.inference.sources import Frame
from crowdnet.media.change import Sketch
from crowdnet.media.status import Status

OLDEST = 5.0
"""Seconds for which a result may stand, in case a change is too faint to be told from noise."""


class _Seen(NamedTuple):
    """It holds none of the frame's own pixels, since a service keeps one for each camera."""

    state: tuple[str, Status, bool]
    """Its source, and what that says of it."""
    number: int
    seconds: float
    sketch: Sketch

    @classmethod
    def of(cls, frame: Frame, model: Description) -> _Seen | None:
        if (video := frame.video) is None:
            return None
        size = model.working_size((video.decoded.width, video.decoded.height))
        state = frame.source, video.status, video.still
        return cls(state, video.index, frame.seconds or 0, Sketch(video.decoded, size))

    def holds_for(self, later: _Seen) -> bool:
        return (
            later.state == self.state
            and later.number > self.number
            and 0 < later.seconds - self.seconds < OLDEST
            and not later.sketch.differs_from(self.sketch)
        )


def mark_unchanged(frames: Iterable[Frame], model: Description) -> Iterator[Frame]:
    """Mark each frame for which the result of the last unmarked one still holds.

    A frame is compared with that one and not with the frame before it, so that slow changes add up.
    No result plays a part, and so the choice does not depend on when the results come.
    """
    counted: _Seen | None = None
    for frame in frames:
        seen = _Seen.of(frame, model)
        unchanged = bool(seen and counted and counted.holds_for(seen))
        counted = counted if unchanged else seen
        yield frame._replace(unchanged=unchanged)
