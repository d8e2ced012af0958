"""Hand an archive's files to a cluster, and give back their entries in the archive's order."""

import hashlib
import logging
import pickle
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray import cloudpickle
from ray.exceptions import RayError, RayTaskError

from crowdnet.archive import node
from crowdnet.archive.release import release
from crowdnet.archive.series import due_sources
from crowdnet.archive.store import Store
from crowdnet.archive.worker import Job, Look, Report, entries_in
from crowdnet.errors import InputError
from crowdnet.inference.sources import Source
from crowdnet.inference.watch import Watch
from crowdnet.media.files import is_image
from crowdnet.report.entries import Entry, Fault

log = logging.getLogger(__name__)

BATCH = 32
"""Images in one task. Counting them takes about a second, and sending a task a few milliseconds."""
TRIES = 3
"""How often a file may fail in a task of its own, before it is given up."""
_TENDING = 0.1
"""The most seconds for which writing rows may keep a finished task waiting."""
_CENSUS = 5.0
"""Seconds after which the cluster's cores are counted again, since nodes come and go."""

cloudpickle.register_pickle_by_value(node)
# Ray's own retries would not tell which file of a batch kills the worker.
_run = ray.remote(num_cpus=1, max_retries=0)(node.run)


@dataclass(slots=True)
class _File:
    path: Path
    key: str
    look: Look | None
    stored: bool
    failures: int = 0
    fault: Fault | None = None


def spread(watch: Watch, columns: Sequence[str], store: Path, overwrite: bool) -> Generator[Entry]:
    """The entries that `watch` would give. `store` is the file that keeps the finished ones."""
    job = pickle.dumps(Job(pickle.dumps(watch.counter), watch.plan, columns, str(Path.cwd())))
    name = hashlib.sha256(release().encode() + job).hexdigest()[:16]
    with closing(Store(store, name, overwrite)) as opened:
        run = _Run(due_sources(watch.sources, watch.plan.every), ray.put(job), opened)
        try:
            yield from run.entries()
        finally:
            with suppress(InputError):  # a stop has its own reason, which this must not hide
                run.collect(0)
        opened.drop_other_jobs()
    if run.reused:
        log.info("%d file(s) had been counted before, and were read from %s", run.reused, store)


class _Run:
    """Finished files wait for their turn on the disk, so one long video holds up no node."""

    def __init__(self, sources: Iterator[Source], job: Any, store: Store) -> None:
        self.sources, self.job, self.store = sources, job, store
        self.order: deque[_File | Fault] = deque()
        self.queued: deque[list[_File]] = deque()
        self.batch: list[_File] = []
        self.running: dict[Any, list[_File]] = {}
        self.listed = False
        self.reused = 0
        self.cores: int | None = None
        self.next_tending = self.next_census = 0.0

    def entries(self) -> Iterator[Entry]:
        while self.order or not self.listed:
            if not (self.order and (entries := self._entries_of(self.order[0]))):
                self._tend(wait=True)
                continue
            self.order.popleft()
            for entry in entries:
                yield entry
                if time.monotonic() > self.next_tending:
                    self._tend(wait=False)

    def collect(self, seconds: float) -> None:
        """Store what has finished, after waiting at most `seconds` for anything to."""
        tasks = list(self.running)
        if tasks and ray.wait(tasks, timeout=seconds)[0]:
            for task in ray.wait(tasks, num_returns=len(tasks), timeout=0)[0]:
                try:
                    self._take(self.running[task], *ray.get(task))
                except RayError as error:
                    self._try_again(self.running[task], error)
                del self.running[task]

    def _entries_of(self, file: _File | Fault) -> Iterator[Entry] | None:
        if isinstance(file, Fault):
            return iter([file])
        if file.fault:
            return iter([file.fault])
        return entries_in(self.store.entries(file.key)) if file.stored else None

    def _tend(self, wait: bool) -> None:
        """Keep two tasks out for each core, so that none waits for its next."""
        self.next_tending, wanted = time.monotonic() + _TENDING, 2 * max(self._cores(), 1)
        while len(self.running) < wanted and (self.queued or not self.listed):
            if self.queued:
                self._send(self.queued.popleft())
            elif time.monotonic() < self.next_tending:
                self._list_next()
            else:  # a long stretch of stored files should be written, and not pile up
                wait = False
                break
        self.collect(1 if wait else 0)
        self.next_tending = time.monotonic() + _TENDING

    def _send(self, files: list[_File]) -> None:
        # In a list, the job stays a reference, which a worker fetches only once.
        task = _run.remote(release(), [self.job], [file.path for file in files])
        self.running[task] = files

    def _cores(self) -> int:
        if self.cores is None or time.monotonic() > self.next_census:
            before, self.cores = self.cores, int(ray.cluster_resources().get("CPU", 0))
            self.next_census = time.monotonic() + _CENSUS
            if not self.cores and before != 0:
                log.warning("The cluster has no cores to count on; waiting for a node to join")
        return self.cores

    def _list_next(self) -> None:
        source = next(self.sources, None)
        if source is None:
            self.listed = True
            self._end_batch()
        elif not isinstance(source, Path):
            self.order.append(Fault(str(source)))
        else:
            key = self.store.key(source)
            self.order.append(file := _File(source, key, Look.at(source), self.store.has(key)))
            if is_video := not is_image(source):  # stored or not, as in the run before
                self._end_batch()
            if file.stored:
                self.reused += 1
            elif is_video:
                self.queued.append([file])
            else:
                self.batch.append(file)
                if len(self.batch) == BATCH:
                    self._end_batch()

    def _end_batch(self) -> None:
        if self.batch:
            self.queued.append(self.batch)
            self.batch = []

    def _take(self, files: list[_File], address: str, reports: list[Report] | str) -> None:
        if isinstance(reports, str):
            raise InputError(f"node {address} {reports}")
        pairs = list(zip(files, reports, strict=True))
        for file, report in pairs:
            # A file that has changed here too is still being written, and no node is to blame.
            if report.look != file.look and Look.at(file.path) == file.look:
                problem = "has another copy of" if report.look else "cannot read"
                raise InputError(
                    f"node {address} {problem} {file.path.absolute()}; mount the archive at the "
                    "same path on every node, or copy it there with `rsync -a`"
                )
        self.store.add((file.key, report.sound, report.entries) for file, report in pairs)
        for file in files:
            file.stored = True

    def _try_again(self, files: list[_File], error: RayError) -> None:
        """A batch is split, so that only the file that is to blame is given up."""
        first, reason = files[0], _reason(error)
        first.failures += len(files) == 1
        if first.failures == TRIES:
            fix = "count it without --ray to see why"
            first.fault = Fault(f"{first.path}: given up after {TRIES} tries ({reason}); {fix}")
            return
        more = f" and {len(files) - 1} more" if len(files) > 1 else ""
        log.warning("%s%s: %s; trying again", first.path, more, reason)
        self.queued.extendleft([file] for file in reversed(files))


def _reason(error: RayError) -> str:
    if isinstance(error, RayTaskError):
        return " ".join(repr(error.cause).split())[:200]
    if isinstance(error, ray.exceptions.OutOfMemoryError):
        return "the node ran out of memory"
    return "the worker died"
