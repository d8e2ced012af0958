"""The frames of a label folder: the model's proposals, the user's drafts, and confirmed labels."""

import hashlib
import itertools
import re
import secrets
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Literal

from natsort import natsorted

from crowdnet.errors import InputError
from crowdnet.labels.labelme_file import read_heads, with_heads
from crowdnet.media.files import is_image, stamp_of
from crowdnet.media.geometry import Size
from crowdnet.media.images import image_size
from crowdnet.media.receipts import mark
from crowdnet.web.labelling.folder import LabelFolder, load_record, save, save_record
from crowdnet.web.labelling.picking import Traits
from crowdnet.web.labelling.spotting import Peak

Point = tuple[float, float]
Decision = Literal["confirm", "skip", "reopen"]


def as_points(points: Iterable[Sequence[float]]) -> list[Point]:
    """To a tenth of a pixel. A point is known by its place, so twins move slightly apart."""
    placed: dict[Point, None] = {}
    for x, y in points:
        spots = ((round(float(x) + step / 10, 1), round(float(y), 1)) for step in itertools.count())
        placed[next(spot for spot in spots if spot not in placed)] = None
    return list(placed)


class State(StrEnum):
    NEW = "new"
    DRAFT = "draft"
    CONFIRMED = "confirmed"
    CHANGED = "changed"
    """It has a label, and edits that were not confirmed."""
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Draft:
    """All that is stored of a frame, but for its image and its label."""

    title: str = ""
    size: Size = (0, 0)
    source: str = ""
    shot: str = ""
    """Its name within that source."""
    traits: Traits | None = None
    peaks: list[Peak] = field(default_factory=list)
    seen_by: str = ""
    """The run whose model found the peaks. Empty for the ready model."""
    points: list[Point] | None = None
    """The user's edits since the last confirmation, if there are any."""
    skipped: bool = False
    counted: int | None = None
    """Its count in a table of the user's."""
    written: str = ""
    """The digest of the label that crowdnet wrote. Any other is copied before it is replaced."""


@dataclass(frozen=True)
class Frame:
    image: Path
    draft: Draft
    label: list[Point] | None = None
    label_mark: str = ""
    """It is the same for the same heads, however their file is written."""
    problem: str = ""
    """Why its label file cannot be read."""
    stamp: tuple[int, int] | None = None
    """The label file's time and size when it was read."""
    revision: str = ""
    """It changes whenever the frame's draft or label does."""

    @property
    def id(self) -> str:
        return mark(self.image.name)

    @property
    def label_file(self) -> Path:
        return self.image.with_suffix(".json")

    @property
    def points(self) -> list[Point] | None:
        """The user's own, confirmed or not."""
        return self.label if self.draft.points is None else self.draft.points

    @property
    def state(self) -> State:
        if self.label is not None:
            return State.CONFIRMED if self.draft.points is None else State.CHANGED
        if self.draft.skipped:
            return State.SKIPPED
        return State.NEW if self.draft.points is None else State.DRAFT


class Frames:
    """Every change is on disk before its method returns. Threads may share it."""

    def __init__(self, folder: LabelFolder) -> None:
        self.folder, self.lock = folder, threading.RLock()
        self._frames: dict[str, Frame] = {}
        for image in filter(is_image, folder.path.glob("[!.]*")):
            if self._draft_file(image).exists():
                self._hold(Frame(image, load_record(self._draft_file(image), Draft)))
            elif image.with_suffix(".json").is_file():
                self._hold(Frame(image, Draft(image.name, image_size(image))))

    def all(self) -> list[Frame]:
        """In the order of filming, with the labels as they are on disk now."""
        with self.lock:
            frames = [self[key] for key in list(self._frames)]
        return natsorted(frames, key=lambda frame: frame.image.name)

    def __getitem__(self, key: str) -> Frame:
        with self.lock:
            frame = self._frames[key]
            return frame if frame.stamp == stamp_of(frame.label_file) else self._hold(frame)

    def add(self, draft: Draft, picture: Path | bytes) -> Frame:
        """Keep an image file or a JPEG. It replaces no file: a name that is taken gets a number."""
        if isinstance(picture, Path):
            ending, content = picture.suffix.lower(), picture.read_bytes()
        else:
            ending, content = ".jpg", picture
        # Any file system and any label tool can take such a name.
        stem = re.sub(r"[^\w-]+", "_", draft.shot).encode()[-150:].decode(errors="ignore")
        stems = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        with self.lock:
            if isinstance(picture, Path) and picture.parent.samefile(self.folder.path):
                image = self.folder.path / picture.name
            else:
                images = (self.folder.path / f"{each}{ending}" for each in stems)
                image = next(each for each in images if _is_free_for(content, each))
                if not image.exists():
                    save(image, content)
            return self._frames.get(mark(image.name)) or self._store(Frame(image, draft))

    def set_peaks(self, key: str, peaks: list[Peak], seen_by: str) -> None:
        with self.lock:
            frame = self[key]
            self._store(replace(frame, draft=replace(frame.draft, peaks=peaks, seen_by=seen_by)))

    def edit(
        self,
        key: str,
        shown: list[Point] | None,
        removed: Sequence[Point] = (),
        added: Sequence[Point] = (),
        decision: Decision | None = None,
    ) -> bool:
        """Apply one edit to the points as they are now, so that no tab undoes another's work.

        `shown` are the points that the user saw before the edit. Returns False if the frame was
        not confirmed, because it has points that the user has not seen.
        """

        def edited(points: Iterable[Point]) -> list[Point]:
            gone = set(removed)
            return list(dict.fromkeys([*(p for p in points if p not in gone), *added]))

        with self.lock:
            frame = self[key]
            before = shown if frame.points is None else frame.points
            points = edited(before or ())
            as_seen = shown is not None and set(points) == set(edited(shown))
            if decision == "confirm" and as_seen:
                self._confirm(frame, points)
                return True
            withdrawn = decision in ("skip", "reopen")
            untouched = frame.points is None and not added and not removed
            as_labelled = frame.label is not None and set(points) == set(frame.label)
            kept = None if untouched or (as_labelled and not withdrawn) else points
            draft = replace(frame.draft, points=kept, skipped=decision == "skip")
            self._store(replace(frame, draft=draft))  # first, so that a kill loses no point
            if withdrawn and frame.stamp:
                self._back_up(frame)
                frame.label_file.unlink()
            return decision != "confirm"

    def _confirm(self, frame: Frame, points: list[Point]) -> None:
        written = frame.draft.written
        if frame.label is None or set(points) != set(frame.label):
            earlier = None if frame.label is None else frame.label_file
            content = with_heads(frame.image, frame.draft.size, points, earlier)
            self._back_up(frame)
            save(frame.label_file, content)
            written = hashlib.sha256(content).hexdigest()
        draft = replace(frame.draft, points=None, skipped=False, written=written)
        self._store(replace(frame, draft=draft))

    def _back_up(self, frame: Frame) -> None:
        file = frame.label_file
        if frame.stamp and hashlib.sha256(file.read_bytes()).hexdigest() != frame.draft.written:
            self.folder.back_up(file)

    def _store(self, frame: Frame) -> Frame:
        save_record(self._draft_file(frame.image), frame.draft)
        return self._hold(frame)

    def _hold(self, frame: Frame) -> Frame:
        if (stamp := stamp_of(frame.label_file)) != frame.stamp:
            frame = Frame(frame.image, frame.draft, stamp=stamp)
            try:
                if stamp:
                    heads = as_points(read_heads(frame.label_file, frame.draft.size))
                    frame = replace(frame, label=heads, label_mark=mark(sorted(heads)))
            except InputError as error:
                frame = replace(frame, problem=str(error))
        self._frames[frame.id] = frame = replace(frame, revision=secrets.token_hex(4))
        return frame

    def _draft_file(self, image: Path) -> Path:
        return self.folder.frames / f"{image.name}.json"


def _is_free_for(content: bytes, image: Path) -> bool:
    """Images that differ only in their ending would share a label file."""
    if image.is_file():
        return image.read_bytes() == content
    return not any(image.parent.glob(f"{image.stem}.*"))
