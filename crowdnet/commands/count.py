"""`crowdnet count`: from inputs to rows and overlays."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

from crowdnet.commands.signals import Interrupts
from crowdnet.errors import FrameError, InputError
from crowdnet.inference.counter import Counter, Result
from crowdnet.inference.sources import (
    Frame,
    Source,
    expand,
    expected_frames,
    is_live,
    marks_of,
)
from crowdnet.inference.watch import Outcome, Plan, Watch
from crowdnet.media.files import is_image, refuse_to_replace
from crowdnet.media.geometry import Size
from crowdnet.media.images import image_size
from crowdnet.media.status import Status
from crowdnet.report.row_files import Rows, open_log, open_rows
from crowdnet.report.rows import CsvRows, row_of
from crowdnet.scene.columns import columns_with

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outputs:
    rows: Path | None
    overlay: Path | None
    overwrite: bool


def count(counter: Counter, inputs: Sequence[str], plan: Plan, outputs: Outputs) -> bool:
    """Returns whether every input could be read."""
    interrupts = Interrupts()
    sources = expand(inputs)
    files = [source for source in sources if isinstance(source, Path)]
    for output in filter(None, (outputs.rows, outputs.overlay)):
        refuse_to_replace(output, files)
    if counter.zones and counter.zones.in_frame_pixels:
        counter.zones.check_sizes(map(counter.mounting.upright_size, _sizes(files)))
    watch, zones, notices = Watch(counter, sources, plan), counter.zones, _Notices()
    columns = columns_with(zones.polygons, zones.lines, plan.dwell) if zones else columns_with(())
    with ExitStack() as stack:
        draw = _overlay_writer(outputs, sources, counter, stack)
        rows = _rows(outputs, sources, columns, stack)

        def write(outcomes: Iterable[Outcome]) -> None:
            for frame, result in outcomes:
                if isinstance(result, InputError):
                    notices.fault(frame, result)
                    continue
                with interrupts.held():
                    notices.status(frame, result.status)
                    rows.write(row_of(frame.source, result, columns))
                    if draw:
                        draw(frame, result)

        outcomes: Iterable[Outcome] = stack.enter_context(closing(iter(watch)))
        if sys.stderr.isatty() and (outputs.rows or not sys.stdout.isatty()):  # rows break it up
            total = None if plan.every.seconds else expected_frames(sources, plan.every.frames)
            outcomes = _with_progress(outcomes, total, stack)
        try:
            write(outcomes)
        except KeyboardInterrupt:
            write(watch.unreported())  # or those who crossed since the last row would be lost
            raise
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
    from crowdnet.report.overlay_history import History

    files = stack.enter_context(closing(open_overlays(outputs.overlay, sources, outputs.overwrite)))
    history = History()

    def write(frame: Frame, result: Result) -> None:
        history.add(frame, result)
        picture = counter.mounting.upright(frame.read(LARGEST))
        size, region = overlay_size(picture.size), counter.model.description.region
        files.add(frame, draw(picture, result, size, counter.zones, region, history))

    return write


def _with_progress(
    outcomes: Iterable[Outcome], total: int | None, stack: ExitStack
) -> Iterable[Outcome]:
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    stack.enter_context(logging_redirect_tqdm([logging.getLogger("crowdnet")]))
    return stack.enter_context(tqdm(outcomes, total=total, unit="frame"))
