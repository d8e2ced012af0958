"""Give training random access to a video's labelled frames."""

import tempfile
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path

from PIL import Image

from crowdnet.media.files import is_image
from crowdnet.media.geometry import Picture, Size, resize
from crowdnet.media.images import read_frames, read_image
from crowdnet.media.status import Status
from crowdnet.media.video import read_video

LARGEST_SHORT_SIDE = 1088


def extract(
    video: Path, indices: Collection[int], scratch: Path
) -> dict[int, Callable[[int | None], Picture]]:
    """Save frames under `scratch`, and return a reader for each that the video has."""
    folder, wanted = Path(tempfile.mkdtemp(dir=scratch)), set(indices)
    readers: dict[int, Callable[[int | None], Picture]] = {}
    for index, picture in _pictures(video, wanted):
        scale = min(1, LARGEST_SHORT_SIDE / min(picture.size))
        width, height = (round(side * scale) for side in picture.size)
        path = folder / f"{index}.jpg"
        Image.fromarray(resize(picture.pixels, (width, height))).save(path, quality=97)
        readers[index] = partial(_read, path, picture.size, picture.status, picture.still)
        if len(readers) == len(wanted):
            break
    return readers


def _pictures(video: Path, wanted: set[int]) -> Iterator[tuple[int, Picture]]:
    if is_image(video):  # an animation, or a TIFF of several pages
        return ((index, picture) for index, _, picture in read_frames(video) if index in wanted)
    return (
        (f.index, f.picture(LARGEST_SHORT_SIDE)) for f in read_video(video) if f.index in wanted
    )


def _read(path: Path, size: Size, status: Status, still: bool, short_side: int | None) -> Picture:
    return Picture(read_image(path, short_side).pixels, size, status, still)
