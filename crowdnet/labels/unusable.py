"""Keep from training the frames that counting would give no count for."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from crowdnet.labels.records import LabelledFrame
from crowdnet.media.bars import inside_bars
from crowdnet.media.blind import is_blind
from crowdnet.media.cores import cores
from crowdnet.media.status import Status

log = logging.getLogger(__name__)

_SHORT_SIDE = 480


def without_unusable(frames: Sequence[LabelledFrame]) -> list[LabelledFrame]:
    """A frozen frame stays, since its label is true of its picture."""
    with ThreadPoolExecutor(cores()) as pool:
        faults = dict(zip(frames, pool.map(_fault, frames), strict=True))
    if bad := [frame for frame in frames if faults[frame]]:
        kinds = " or ".join(sorted({str(faults[frame]) for frame in bad}))
        log.warning("Leaving out %d %s frame(s), such as %s", len(bad), kinds, bad[0].name)
    return [frame for frame in frames if not faults[frame]]


def _fault(frame: LabelledFrame) -> Status | None:
    picture = frame.read(_SHORT_SIDE)
    if picture.status is Status.DAMAGED:
        return Status.DAMAGED
    return Status.BLIND if is_blind(inside_bars(picture.pixels).cut(picture).pixels) else None
