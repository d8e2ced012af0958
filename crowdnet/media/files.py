"""Find the files in a folder, and read the ones that hold text."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from natsort import natsorted, ns

from crowdnet.errors import InputError

IMAGES = frozenset(
    ".jpg .jpeg .jfif .png .bmp .tif .tiff .webp .gif .ppm .pgm .avif .jp2 .heic .heif".split()
)
VIDEOS = frozenset(
    ".mp4 .m4v .mov .mkv .webm .avi .mpg .mpeg .ts .mts .m2ts .wmv .asf .flv .3gp .ogv .dav "
    ".h264 .h265 .mjpeg .mjpg".split()
)
MAX_TEXT_BYTES = 1_000_000_000


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGES


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEOS


def walk(folder: Path, skip: Path | None = None, above: tuple[str, ...] = ()) -> Iterator[Path]:
    """Yield the visible files under a folder in natural order: 2.jpg before 10.jpg.

    The subfolder `skip` is left out, and so is a link to a folder `above`.
    """
    real = os.path.realpath(folder)
    if real in above or (above and skip and real == os.path.realpath(skip)):
        return
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith((".", "__MACOSX"))]
    for entry in natsorted(visible, key=lambda entry: entry.name, alg=ns.PATH | ns.IGNORECASE):
        if entry.is_dir():
            yield from walk(folder / entry.name, skip, (*above, real))
        else:
            yield folder / entry.name


def refuse_to_replace(output: Path, inputs: Iterable[Path]) -> None:
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is an input; write the output somewhere else")


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_TEXT_BYTES // 10**9} GB; split it")
    return path.read_bytes()


def read_text(path: Path) -> str:
    from charset_normalizer import from_bytes

    text = from_bytes(read_bytes(path), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise InputError(f"{path}: not a text file; save it as UTF-8")
    return str(text)


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from None
