"""Spare the network the frames of a video in which nothing has changed."""

from collections.abc import Iterable, Iterator

from crowdnet.inference.model_file import Description
from crowdnet.inference.sources import Frame
from crowdnet.media.change import Sketch

OLDEST = 5.0
"""Seconds for which a result may stand, in case a change is too faint to be told from noise."""


def mark_unchanged(frames: Iterable[Frame], model: Description) -> Iterator[Frame]:
    """Mark each frame for which the result of the last unmarked one still holds.

    A frame is compared with that one and not with the frame before it, so that slow changes add up.
    No result plays a part, and so the choice does not depend on when the results come.
    """
    counted: tuple[Frame, Sketch] | None = None
    for frame in frames:
        if frame.video is None:
            counted = None
            yield frame
            continue
        decoded = frame.video.decoded
        sketch = Sketch(decoded, model.working_size((decoded.width, decoded.height)))
        if counted and _goes_on(frame, counted[0]) and not sketch.differs_from(counted[1]):
            yield frame._replace(unchanged=True)
        else:
            counted = frame, sketch
            yield frame


def _goes_on(frame: Frame, counted: Frame) -> bool:
    """Whether it comes soon after, and its source says the same of both."""
    assert frame.video
    assert counted.video
    return (
        frame.follows(counted)
        and 0 < (frame.seconds or 0) - (counted.seconds or 0) < OLDEST
        and (frame.video.status, frame.video.still) == (counted.video.status, counted.video.still)
    )
