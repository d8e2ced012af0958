"""Count a task's files on a node, with the loop of a local run."""

import gzip
import io
import json
import logging
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import ray

from crowdnet.inference.counter import Counter
from crowdnet.inference.runtimes import OpenVino
from crowdnet.inference.watch import Plan, Watch
from crowdnet.media.picture_check import PictureCheck
from crowdnet.report.entries import Counted, Entry, Fault, Remark, entry_of

_KINDS: dict[str, Callable[..., Entry]] = {kind.__name__: kind for kind in (Counted, Fault, Remark)}


class Job(NamedTuple):
    """All that a file's rows depend on, besides the file and crowdnet's code."""

    counter: bytes
    """Pickled before it has seen a frame. Its model is the graph's bytes, and holds no code."""
    plan: Plan
    columns: Sequence[str]
    folder: str
    """Where relative paths start."""


class Look(NamedTuple):
    """How a file appears on one machine. Copies keep their times to the second, at least."""

    size: int
    modified: int

    @classmethod
    def at(cls, file: Path) -> Look | None:
        with suppress(OSError):
            state = file.stat()
            return cls(state.st_size, int(state.st_mtime)) if os.access(file, os.R_OK) else None
        return None


class Report(NamedTuple):
    look: Look | None
    entries: bytes
    """Compressed, since a day of video has millions of rows."""
    sound: bool
    """Whether none of the entries is a fault."""


def entries_in(packed: bytes) -> Iterator[Entry]:
    with gzip.open(io.BytesIO(packed), "rt", encoding="ascii") as lines:
        for kind, *fields in map(json.loads, lines):
            yield _KINDS[kind](*fields)


def count_files(sent: Any, files: Sequence[Path]) -> list[Report]:
    """`sent` is Ray's reference to the job."""
    job, counter = _opened(sent)
    # What this worker happened to count before must not matter.
    counter.check = PictureCheck(counter.check.view)
    with suppress(OSError):  # absolute paths do not need it, and others will not be found
        os.chdir(job.folder)
    return [_count(file, counter, job) for file in files]


@lru_cache(maxsize=1)
def _opened(sent: Any) -> tuple[Job, Counter]:
    job: Job = pickle.loads(ray.get(sent))
    counter: Counter = pickle.loads(job.counter)
    # Ray gives a task one core, but hides none of the others, and OpenVINO would take them all.
    exact = counter.model.description.exact
    counter.runtime = OpenVino(counter.model.content, exact, one_core=True)
    cv2.setNumThreads(1)
    return job, counter


def _count(file: Path, counter: Counter, job: Job) -> Report:
    look, watch, sound = Look.at(file), Watch(counter, [file], job.plan), True
    packed = io.BytesIO()
    with gzip.open(packed, "wt", compresslevel=1, encoding="ascii") as lines:

        def add(entry: Entry) -> None:
            lines.write(json.dumps([type(entry).__name__, *entry]) + "\n")

        with _remarks_to(add), closing(iter(watch)) as outcomes:
            for outcome in outcomes:
                add(entry := entry_of(outcome, job.columns))
                sound = sound and not isinstance(entry, Fault)
    return Report(look, packed.getvalue(), sound)


@contextmanager
def _remarks_to(add: Callable[[Entry], None]) -> Iterator[None]:
    log, handler = logging.getLogger("crowdnet"), _Remarks(add)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


class _Remarks(logging.Handler):
    def __init__(self, add: Callable[[Entry], None]) -> None:
        super().__init__()
        self.add = add

    def emit(self, record: logging.LogRecord) -> None:
        self.add(Remark(record.getMessage()))
