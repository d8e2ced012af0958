"""Where the frames come from: recordings, which can be sampled at once, or a live camera."""

import logging
import os
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np

from crowdnet.errors import InputError
from crowdnet.media.files import is_image
from crowdnet.media.geometry import Picture
from crowdnet.media.images import has_frames, read_frames, read_image
from crowdnet.media.mounting import Mounting
from crowdnet.media.seeking import spread_through, thinned
from crowdnet.media.video import VideoFrame

log = logging.getLogger(__name__)

_VIDEO_BYTES_PER_IMAGE = 200_000
"""In a folder of both, this much video gets as many of the samples as one image does."""


@dataclass(frozen=True)
class Shot:
    """A frame that could be labelled."""

    name: str
    """For its file. Names sort in the order of filming, which training splits them by."""
    title: str
    read: Callable[[], Picture]
    file: Path | None = None
    """The image that it is, which is then copied and not encoded again."""

    def mounted(self, mounting: Mounting) -> Shot:
        if mounting == Mounting():
            return self
        return replace(
            self, read=lambda: mounting.unsqueezed(mounting.upright(self.read())), file=None
        )


@dataclass(frozen=True)
class Recordings:
    """Images and videos, in the order of filming."""

    root: Path
    """The file or folder that the user named."""
    files: Sequence[Path]
    mounting: Mounting = field(default_factory=Mounting)

    @property
    def name(self) -> str:
        return os.path.normpath(self.root.absolute())

    def sample(
        self, number: int, phase: float, taken: Collection[str] = (), quick: bool = False
    ) -> Iterator[Shot]:
        """About `number` evenly spaced frames, `phase` of the way through their stretches.

        Images whose names are `taken` are passed over, and so are files that cannot be read.
        To be `quick`, long videos give only their key frames.
        """
        files = [f for f in self.files if not is_image(f) or self.name_of(f) not in taken]
        if not files:
            return
        weights = [1 if is_image(f) else 1 + _bytes(f) // _VIDEO_BYTES_PER_IMAGE for f in files]
        marks = (np.arange(number) + phase) / number * sum(weights)
        places = np.searchsorted(np.cumsum(weights), marks, side="right")
        for place, share in zip(*np.unique(places, return_counts=True), strict=True):
            try:
                for shot in self._shots(files[place], int(share), phase, quick):
                    yield shot.mounted(self.mounting)
            except InputError as error:
                if len(self.files) == 1:
                    raise
                log.warning("Leaving out %s", error)

    def name_of(self, file: Path) -> str:
        """One name for each file, though two folders or two endings may share a stem."""
        parts = file.relative_to(self.root).parts if file != self.root else (file.name,)
        *folders, name = parts
        plain = file.suffix.lower() == ".jpg" or file == self.root
        return "_".join([*folders, file.stem if plain else name.replace(".", "_")])

    def numbered(self, file: Path, index: int, read: Callable[[], Picture]) -> Shot:
        return Shot(f"{self.name_of(file)}_{index:06d}", self._title(file, f"frame {index}"), read)

    def image(self, file: Path) -> Shot:
        return Shot(self.name_of(file), file.name, partial(read_image, file), file)

    def _shots(self, file: Path, number: int, phase: float, quick: bool) -> Iterator[Shot]:
        if not is_image(file):
            frames = spread_through(file, number, phase, quick)
            yield from (self._of_video(file, frame) for frame in frames)
        elif has_frames(file):
            for index, _, picture in thinned(read_frames(file), number):
                yield self.numbered(file, index, partial(_given, picture))
        else:
            yield self.image(file)

    def _of_video(self, file: Path, frame: VideoFrame) -> Shot:
        if frame.time is None:
            return self.numbered(file, frame.index, frame.picture)
        minutes, seconds = divmod(round(frame.time, 3), 60)
        hours, minutes = divmod(int(minutes), 60)
        name = f"{self.name_of(file)}_{hours:02d}h{minutes:02d}m{seconds:06.3f}s".replace(".", "_")
        clock = f"{hours}:{minutes:02d}:{int(seconds):02d}"
        return Shot(name, self._title(file, clock), frame.picture)

    def _title(self, file: Path, moment: str) -> str:
        return moment if len(self.files) == 1 else f"{file.name}, {moment}"


@dataclass(frozen=True)
class Camera:
    """A live source, whoever holds its connection."""

    name: str
    """It is stored and shown, so it must hold no password."""
    watch: Callable[[], Generator[Picture]]
    """Yields the newest frame whenever it is asked, and is closed once enough were picked."""
    pause: float = 15.0
    """The seconds from one picked frame to the next."""
    mounting: Mounting = field(default_factory=Mounting)
    has_login: bool = False
    """Whether its true address has more in it than `name`."""

    def shot(self, picture: Picture) -> Shot:
        now = datetime.now()
        name = f"{now:%Y-%m-%d_%Hh%Mm%Ss}{now.microsecond // 1000:03d}"
        return Shot(name, f"{now:%a %H:%M:%S}", partial(_given, picture)).mounted(self.mounting)


Footage = Recordings | Camera


def _given(picture: Picture) -> Picture:
    return picture


def _bytes(file: Path) -> int:
    return file.stat().st_size if file.is_file() else 0
