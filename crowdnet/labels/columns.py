"""Decide which of a table's columns name the frames, and which one holds the counts."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from crowdnet.errors import InputError
from crowdnet.media.files import is_image, is_video

Rows = list[tuple[int, list[str]]]
"""Each row's line number and cells."""

# Headers are compared without case, spaces or punctuation. Lists are in order of preference.
_NAMES = (
    "image imagename imagefile imagepath filename file filepath path source img picture photo "
    "video videoname videofile videopath videoid clip recording name imageid id"
).split()
_FRAMES = "frame framenumber frameno frameindex frameid".split()
_CAMERAS = "camera cam cameraid cameraname folder directory".split()
_PEOPLE = "(people|persons|heads|pedestrians|visitors)"
_COUNT = re.compile(
    rf"(total)?((n|no|nr|num|number|count)(of)?)?{_PEOPLE}(count|total)?"
    r"|(total|person|head|crowd|pedestrian|visitor)?counts?"
)
_MAYBE_COUNT = ("total", "number", "n")
_NO_COUNT = re.compile(r".*(id|index|time|date|width|height)|timestamp|year|month|day|hour|minute")


class Columns(NamedTuple):
    people: int
    width: int
    name: int | None = None
    frame: int | None = None
    camera: int | None = None
    interval: tuple[int, int] | None = None
    """`low` and `high`, in a table that crowdnet wrote."""


def is_header(cells: Sequence[str]) -> bool:
    keys = _keys(cells)
    has_count = any(_COUNT.fullmatch(key) or key in _MAYBE_COUNT for key in keys)
    return has_count and _first(keys, [*_NAMES, *_FRAMES]) is not None


def choose_columns(header: Sequence[str], body: Rows, origin: str) -> Columns:
    keys = _keys(header)
    values = [[cell(cells, n) for _, cells in body] for n in range(len(header))]
    name, frame, camera = (_first(keys, known) for known in (_NAMES, _FRAMES, _CAMERAS))
    if {"count", "low", "high"} <= set(keys):  # the other columns are zones, of any name
        interval = keys.index("low"), keys.index("high")
        return Columns(keys.index("count"), len(header), name, frame, interval=interval)
    if name is not None and frame is not None and keys[name] == "id":  # then it numbers the rows
        name = None
    if name is None or keys[name] in ("name", "id"):  # a column of file names says more
        is_file = is_image if frame is None else is_video
        name = next((n for n, texts in enumerate(values) if _mostly(is_file, texts)), name)
    if camera == name or (camera is not None and len(set(values[camera]) - {""}) < 2):
        camera = None
    others = {n: texts for n, texts in enumerate(values) if n not in (name, frame, camera)}
    people = _count_column(header, others, name if frame is None else frame, origin)
    for column in (name, frame, people):
        if column is not None and keys[column] and keys.count(keys[column]) > 1:
            raise InputError(f'{origin}: two columns are called "{header[column]}"; keep one')
    return Columns(people, len(header), name, frame, camera)


def _count_column(
    header: Sequence[str], values: dict[int, list[str]], name: int | None, origin: str
) -> int:
    """A column is the count only if nothing else could be."""
    keys = _keys(header)
    numbers = {n: list(map(whole, texts)) for n, texts in values.items()}
    filled = [n for n in numbers if any(number is not None for number in numbers[n])]
    if plain := [n for n in numbers if _COUNT.fullmatch(keys[n])]:
        rivals = [n for n in plain if n in filled] or plain[:1]
    else:
        vague = [n for n in numbers if keys[n] in _MAYBE_COUNT]
        row_numbers = {n for n in filled if n < (name or 0) and _counts_up(numbers[n])}
        rivals = [n for n in filled if n not in row_numbers and not _NO_COUNT.fullmatch(keys[n])]
        totals = [n for n in vague if n in rivals and _is_sum(n, rivals, numbers)]
        rivals = totals or sorted({*rivals, *vague} - row_numbers)
        if not set(rivals) & set(vague):
            others = " or ".join(f'"{header[n]}"' for n in rivals) or "the column of counts"
            raise InputError(
                f'{origin}: "{header[vague[0]]}" seems to number the rows; call {others} "count"'
            )
    if any(numbers[n] != numbers[rivals[0]] for n in rivals):
        listed = " or ".join(f'"{header[n]}"' for n in rivals)
        raise InputError(
            f'{origin}: the count could be {listed}; call the right one "count", '
            "and rename or delete the rest"
        )
    return rivals[0]


def _counts_up(numbers: Sequence[int | None]) -> bool:
    """Row numbers rise all the way, with gaps where rows were deleted."""
    return all(a < b for a, b in pairwise(number for number in numbers if number is not None))


def _is_sum(total: int, columns: Sequence[int], numbers: dict[int, list[int | None]]) -> bool:
    """Whether a column adds up the others, as in `adults,children,total`."""
    parts = [numbers[n] for n in columns if n != total]
    rows = zip(numbers[total], *parts, strict=True)
    return len(parts) > 1 and all((first or 0) == sum(filter(None, rest)) for first, *rest in rows)


def _mostly(is_file: Callable[[Path], bool], texts: Sequence[str]) -> bool:
    sample = texts[:100]
    return 2 * sum(is_file(Path(text)) for text in sample) > len(sample)


def _keys(header: Sequence[str]) -> list[str]:
    return [re.sub(r"\(.*\)|[\W_º]", "", text.lower().replace("# of", "")) for text in header]


def _first(keys: list[str], known: Sequence[str]) -> int | None:
    return next((keys.index(key) for key in known if key in keys), None)


def cell(cells: Sequence[str], column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""


def whole(text: str) -> int | None:
    """12, 12.0, 12,00 and 1.2E+01 are twelve. 12.000 could be twelve thousand, so it is refused."""
    digits = re.sub(r"^'|\s(?=\d{3}\b)", "", text).replace(",", ".")
    if not re.fullmatch(r"\+?\d{1,9}(\.\d*)?([eE]\+?0?\d)?", digits) or re.search(
        r"\.\d{3}$", digits
    ):
        return None
    return int(float(digits)) if float(digits).is_integer() else None
