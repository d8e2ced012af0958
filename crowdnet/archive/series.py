"""What a local run carries from one file to the next, settled before the files are spread."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from crowdnet.errors import InputError
from crowdnet.inference.sources import Frame, Source, frames_of, is_still
from crowdnet.inference.thinning import Every, mark_due


def due_sources(sources: Sequence[Source], every: Every) -> Iterator[Source]:
    """Leave out the photographs that `--every` passes over, since they are thinned as a series.

    Each source that is left gives the same rows alone as it does among the others.
    """
    if every.seconds:
        marked = zip(sources, mark_due(_first_frames(sources), every), strict=True)
        return (source for source, frame in marked if frame.due or frame.number is not None)
    stills = itertools.count()
    return (
        source
        for source in sources
        if every.frames == 1 or not is_still(source) or next(stills) % every.frames == 0
    )


def _first_frames(sources: Iterable[Source]) -> Iterator[Frame]:
    """One for each source. A video is opened only to see whether it ends a series."""
    in_series = False
    for source in sources:
        frame = Frame.failed(str(source), InputError("not opened"))
        if (still := is_still(source)) or in_series:
            frame = next(frames_of([source], 1, itertools.count()), frame)
            in_series = still or frame.seconds is None
        yield frame
