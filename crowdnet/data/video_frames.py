"""Give training random access to a video's labelled frames."""

import tempfile
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from PIL import Image

from crowdnet.media.geometry import Picture, Size, resize
from crowdnet.media.images import read_image
from crowdnet.media.video import read_video

LARGEST_SHORT_SIDE = 1088


def extract(
    video: Path, indices: Collection[int], scratch: Path
) -> dict[int, Callable[[int | None], Picture]]:
    """Save frames under `scratch`, and return a reader for each that the video has."""
    folder, wanted = Path(tempfile.mkdtemp(dir=scratch)), set(indices)
    readers: dict[int, Callable[[int | None], Picture]] = {}
    for frame in read_video(video):
        if frame.index in wanted:
            picture = frame.picture(LARGEST_SHORT_SIDE)
            scale = min(1, LARGEST_SHORT_SIDE / min(picture.size))
            width, height = (round(side * scale) for side in picture.size)
            path = folder / f"{frame.index}.jpg"
            Image.fromarray(resize(picture.pixels, (width, height))).save(path, quality=97)
            readers[frame.index] = partial(_read, path, picture.size)
            if len(readers) == len(wanted):
                break
    return readers


def _read(path: Path, size: Size, short_side: int | None) -> Picture:
    return Picture(read_image(path, short_side).pixels, size)
