"""Find the files in a folder, and read the ones that hold text."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from natsort import natsorted, ns

from crowdnet.errors import InputError, reachable
from crowdnet.media.receipts import ENDING, Receipt

log = logging.getLogger(__name__)

IMAGES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .bmp .tif .tiff .webp .gif .ppm .pgm .pnm .pbm .avif "
    ".jp2 .j2k .heic .heif .hif".split()
)
VIDEOS = frozenset(
    ".mp4 .m4v .mov .mkv .webm .avi .mpg .mpeg .ts .mts .m2ts .wmv .asf .flv .3gp .ogv .dav "
    ".h264 .h265 .264 .265 .hevc .mjpeg .mjpg .mxf .vob .m2v .dv .y4m".split()
)
OVERLAY_ENDING = ".overlay.jpg"
_UNREADABLE = frozenset(
    ".dng .cr2 .cr3 .nef .arw .orf .raf .rw2 .jxl .svg .pdf .seq .g64 "
    ".zip .7z .rar .tar .tgz".split()
)
"""They may hold pictures, which have to be exported or unpacked first."""
_TEXT = frozenset(".txt .csv .tsv .json .jsonl .xml .yaml .yml .md .html .log .srt .ini".split())
MAX_TEXT_BYTES = 1_000_000_000


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGES


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEOS


def walk(folder: Path) -> Iterator[Path]:
    """Yield the files under a folder in natural order: 2.jpg before 10.jpg.

    Hidden files and crowdnet's own overlays are left out, with a message if they hold pictures.
    """
    left_out: dict[str, list[Path]] = defaultdict(list)
    yield from _walk(folder, (), left_out)
    for reason, paths in left_out.items():
        _say_left_out(paths, reason)


def footage_in(folder: Path) -> list[Path]:
    """The images and videos under a folder. A file with an unknown ending is looked into."""
    files = list(walk(folder))
    _say_left_out(
        [file for file in files if file.suffix.lower() in _UNREADABLE],
        "any pictures in such a file must be unpacked, or exported as JPEG or MP4",
    )
    return [file for file in files if is_image(file) or is_video(file) or _is_other_footage(file)]


def _walk(folder: Path, above: tuple[str, ...], left_out: dict[str, list[Path]]) -> Iterator[Path]:
    real = os.path.realpath(folder)
    if real in above:  # a link back up
        return
    with os.scandir(folder) as listing:
        entries = {entry.name: entry for entry in listing}
    for name in natsorted(entries, alg=ns.PATH | ns.IGNORECASE):
        path = folder / name
        if name.startswith(("._", "__MACOSX")):  # macOS keeps a file's attributes in these
            continue
        if name.startswith("."):
            inside = path.rglob("*") if entries[name].is_dir() else [path]
            if any(is_image(file) or is_video(file) for file in inside):
                left_out["hidden"].append(path)
        elif entries[name].is_dir():
            yield from _walk(path, (*above, real), left_out)
        elif name.endswith(OVERLAY_ENDING) or (f".{name}{ENDING}" in entries and _is_overlay(path)):
            left_out["drawn by crowdnet"].append(path)
        else:
            yield path


def _is_overlay(path: Path) -> bool:
    return (is_image(path) or is_video(path)) and Receipt.beside(path).lists(path)


def _is_other_footage(path: Path) -> bool:
    if path.suffix.lower() in _TEXT | _UNREADABLE or not reachable(path).is_file():
        return False
    from crowdnet.media.video import holds_video

    return holds_video(path)


def _say_left_out(paths: list[Path], reason: str) -> None:
    if paths:
        more = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
        log.warning("Leaving out %s%s: %s", paths[0], more, reason)


def refuse_to_replace(output: Path, inputs: Iterable[Path]) -> None:
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is an input; write the output somewhere else")


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_TEXT_BYTES // 10**9} GB; split it")
    return path.read_bytes()


def read_text(path: Path) -> str:
    from charset_normalizer import from_bytes

    content = read_bytes(path)
    # Valid UTF-8 is never a guess: on a short file, the library may prefer Windows-1252.
    if b"\0" not in content and content.decode(errors="ignore").encode() == content:
        return content.decode("utf-8-sig")
    text = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise InputError(f"{path}: not a text file; save it as UTF-8")
    return str(text)


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from None


def stamp_of(file: Path) -> tuple[int, int] | None:
    """It changes when the file is written. None for a file that is missing or out of reach."""
    try:
        state = file.stat()
    except OSError:
        return None
    return state.st_mtime_ns, state.st_size


def write_atomically(path: Path, content: bytes) -> None:
    """Write beside `path`, then rename, so that a kill leaves the old file or the new one."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
