"""`crowdnet count`: from inputs to rows and overlays."""

import itertools
import logging
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

from crowdnet.commands.signals import Interrupts
from crowdnet.errors import FrameError, InputError
from crowdnet.inference.counter import Counter, Reader, Result
from crowdnet.inference.sources import (
    Frame,
    Source,
    expand,
    expected_frames,
    frames_of,
    is_live,
    marks_of,
)
from crowdnet.media.files import is_image, refuse_to_replace
from crowdnet.media.geometry import Size
from crowdnet.media.images import image_size
from crowdnet.media.status import Status
from crowdnet.report.row_files import Rows, open_log, open_rows
from crowdnet.report.rows import CsvRows, never_whole
from crowdnet.scene.columns import columns_with

log = logging.getLogger(__name__)

Outcome = tuple[Frame, Result | InputError]


@dataclass(frozen=True)
class Outputs:
    rows: Path | None
    overlay: Path | None
    overwrite: bool


def count(counter: Counter, inputs: Sequence[str], every: int, outputs: Outputs) -> bool:
    """Returns whether every input could be read."""
    interrupts = Interrupts()
    sources = expand(inputs)
    files = [source for source in sources if isinstance(source, Path)]
    for output in filter(None, (outputs.rows, outputs.overlay)):
        refuse_to_replace(output, files)
    if counter.zones and counter.zones.in_frame_pixels:
        counter.zones.check_sizes(map(counter.mounting.upright_size, _sizes(files)))
    columns = columns_with(counter.zones.polygons if counter.zones else ())
    notices = _Notices()
    with ExitStack() as stack:
        draw = _overlay_writer(outputs, sources, counter, stack)
        rows = _rows(outputs, sources, columns, stack)
        outcomes: Iterable[Outcome] = stack.enter_context(
            closing(_outcomes(counter, sources, every))
        )
        if sys.stderr.isatty() and (outputs.rows or not sys.stdout.isatty()):  # rows break it up
            outcomes = _with_progress(outcomes, expected_frames(sources, every), stack)
        for frame, result in outcomes:
            if isinstance(result, InputError):
                notices.fault(frame, result)
                continue
            if (frame.number or 0) % every and result.status is not Status.FROZEN:
                continue  # it came out of turn, as a possible freeze
            notices.status(frame, result.status)
            place = frame.source, frame.number, frame.time
            people = *never_whole(result.count, result.low, result.high), *result.zones.values()
            with interrupts.held():
                rows.write(dict(zip(columns, (*place, *people, result.status), strict=True)))
                if draw:
                    draw(frame, result)
    return not notices.faults


class _Notices:
    """Says each fault, and each change of status, once."""

    def __init__(self) -> None:
        self.faults: set[str] = set()
        self.last = Status.OK

    def fault(self, frame: Frame, error: InputError) -> None:
        fault = f"{frame.source}: {error}" if isinstance(error, FrameError) else str(error)
        if fault not in self.faults:
            log.error("error: %s", fault)
            self.faults.add(fault)

    def status(self, frame: Frame, status: Status) -> None:
        if status is not self.last:
            where = "" if frame.number is None else f", frame {frame.number}"
            log.warning("%s%s: %s from here on (%s)", frame.source, where, status, status.meaning)
            self.last = status


def _sizes(files: Iterable[Path]) -> Iterator[Size]:
    from crowdnet.media.video import read_video

    for file in filter(Path.is_file, files):
        with suppress(InputError):  # it is named when its turn comes
            yield image_size(file) if is_image(file) else next(read_video(file)).picture(1).size


def _outcomes(
    counter: Counter, sources: Sequence[Source], every: int
) -> Generator[Outcome, None, None]:
    stills = itertools.count()
    for live, group in itertools.groupby(sources, key=is_live):
        frames = frames_of(group, every, stills)
        if live:
            # Reading ahead of a camera would only add delay.
            yield from ((frame, counter.attempt([frame.read], many=False)[0]) for frame in frames)
        else:
            waiting: deque[Frame] = deque()
            for result in counter.attempt_all(_noting(frames, waiting)):
                yield waiting.popleft(), result


def _noting(frames: Iterable[Frame], waiting: deque[Frame]) -> Iterator[Reader]:
    # itertools.tee would keep dozens of decoded frames alive.
    for frame in frames:
        waiting.append(frame)
        yield frame.read


def _rows(
    outputs: Outputs, sources: Sequence[Source], columns: Sequence[str], stack: ExitStack
) -> Rows:
    if outputs.rows is None:
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        return CsvRows(sys.stdout)
    if is_live(sources[-1]):
        return open_log(outputs.rows, columns, outputs.overwrite, stack)
    return open_rows(outputs.rows, list(marks_of(sources)), outputs.overwrite, stack)


def _overlay_writer(
    outputs: Outputs, sources: Sequence[Source], counter: Counter, stack: ExitStack
) -> Callable[[Frame, Result], None] | None:
    if outputs.overlay is None:
        return None
    from crowdnet.report.overlay import LARGEST, draw, overlay_size
    from crowdnet.report.overlay_files import open_overlays

    files = stack.enter_context(closing(open_overlays(outputs.overlay, sources, outputs.overwrite)))

    def write(frame: Frame, result: Result) -> None:
        picture = counter.mounting.upright(frame.read(LARGEST))
        region = counter.model.description.region
        files.add(frame, draw(picture, result, overlay_size(picture.size), counter.zones, region))

    return write


def _with_progress(
    outcomes: Iterable[Outcome], total: int | None, stack: ExitStack
) -> Iterable[Outcome]:
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    stack.enter_context(logging_redirect_tqdm([logging.getLogger("crowdnet")]))
    return stack.enter_context(tqdm(outcomes, total=total, unit="frame"))
