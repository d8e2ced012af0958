"""`crowdnet count`: from inputs to rows and overlays."""

import logging
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cache
from itertools import groupby
from pathlib import Path

from crowdnet.errors import FrameError, InputError
from crowdnet.inference.counter import Counter, Reader, Result
from crowdnet.inference.sources import Frame, Source, expand, expected_frames, frames_of
from crowdnet.media.files import refuse_to_replace
from crowdnet.report.rows import CsvRows, JsonRows, Row

log = logging.getLogger(__name__)

Outcome = tuple[Frame, Result | InputError]
_FORMATS: dict[str, type[CsvRows | JsonRows]] = {
    **dict.fromkeys(("", ".csv", ".txt"), CsvRows),
    **dict.fromkeys((".jsonl", ".ndjson"), JsonRows),
}


def count(
    inputs: Sequence[str],
    model: Path | None,
    zones: Path | None,
    every: int,
    out: Path | None,
    overlay: Path | None,
    device: str,
) -> bool:
    """Returns whether every input was counted."""
    sources = expand(inputs, every, skip=overlay)
    # Also the images that --every passes over.
    files = [
        s for s in (sources if every == 1 else expand(inputs, 1, overlay)) if isinstance(s, Path)
    ]
    for output in filter(None, (out, overlay)):
        refuse_to_replace(output, [*files, *filter(None, (model, zones))])
    counter = Counter(model, zones, device)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # close the files, as on Ctrl-C
    faults: set[str] = set()
    with ExitStack() as stack:
        write = _row_writer(out, stack)
        draw = _overlay_writer(overlay, sources, counter, stack) if overlay else None
        outcomes: Iterable[Outcome] = _outcomes(counter, sources, every)
        if sys.stderr.isatty() and (out or not sys.stdout.isatty()):  # rows would break it up
            outcomes = _with_progress(outcomes, expected_frames(sources, every), stack)
        for frame, result in outcomes:
            if isinstance(result, InputError):
                fault = (
                    f"{frame.source}: {result}" if isinstance(result, FrameError) else str(result)
                )
                if fault not in faults:
                    log.error("error: %s", fault)
                    faults.add(fault)
                continue
            place = {"source": frame.source, "frame": frame.number, "time": frame.time}
            people = {"count": result.count, "low": result.low, "high": result.high}
            write({**place, **people, **result.zones})
            if draw:
                draw(frame, result)
    return not faults


def _outcomes(counter: Counter, sources: Sequence[Source], every: int) -> Iterator[Outcome]:
    for live, group in groupby(sources, key=lambda source: isinstance(source, str)):
        frames = frames_of(group, every, last=sources[-1])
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


def _row_writer(out: Path | None, stack: ExitStack) -> Callable[[Row], None]:
    if out is None:
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        return CsvRows(sys.stdout).write
    if out.suffix.lower() not in _FORMATS or out.is_dir():
        raise InputError(f"{out}: --out takes a .csv or .jsonl file")

    @cache
    def rows() -> CsvRows | JsonRows:
        """Opened at the first row, so that a run with none leaves an earlier file as it is."""
        out.parent.mkdir(parents=True, exist_ok=True)
        file = out.open("w", newline="", encoding="utf-8", errors="backslashreplace")
        return _FORMATS[out.suffix.lower()](stack.enter_context(file))

    return lambda row: rows().write(row)


def _overlay_writer(
    path: Path, sources: Sequence[Source], counter: Counter, stack: ExitStack
) -> Callable[[Frame, Result], None]:
    from crowdnet.report.overlay import LARGEST, draw, overlay_size
    from crowdnet.report.overlay_files import open_overlays

    files = stack.enter_context(closing(open_overlays(path, sources)))

    def write(frame: Frame, result: Result) -> None:
        picture, region = frame.read(LARGEST), counter.model.description.region
        files.add(frame, draw(picture, result, overlay_size(picture.size), counter.zones, region))

    return write


def _with_progress(
    outcomes: Iterable[Outcome], total: int | None, stack: ExitStack
) -> Iterable[Outcome]:
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    stack.enter_context(logging_redirect_tqdm([logging.getLogger("crowdnet")]))
    return stack.enter_context(tqdm(outcomes, total=total, unit="frame"))
