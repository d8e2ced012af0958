"""Write zones and lines as YAML that `crowdnet count` reads, and mend a tangled polygon."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
import yaml

from crowdnet.errors import InputError
from crowdnet.media.geometry import Size
from crowdnet.scene.columns import COLUMNS
from crowdnet.scene.lines import Line
from crowdnet.scene.zone_files import parse_yaml, read_zones, zones_of

Corners = list[tuple[float, float]]
_RESERVED = (*COLUMNS, "size", "shapes")
_MOST_SWAPS = 200


class Outline(NamedTuple):
    """A zone or a line, in pixels. A line that runs down the frame has its inside to the right."""

    name: str
    points: Corners
    is_line: bool = False


def read_outlines(path: Path, size: Size) -> list[Outline]:
    """The zones and then the lines of any zone file, on a frame of `size`."""
    zones = read_zones(path)
    rings = {name: polygon.exterior.coords[:-1] for name, polygon in zones.on(size).items()}
    lines = {name: line.points for name, line in zones.lines_on(size).items()}
    return [
        *(Outline(name, _rounded(np.multiply(ring, size))) for name, ring in rings.items()),
        *(Outline(name, _rounded(ends * size), is_line=True) for name, ends in lines.items()),
    ]


def zone_file(outlines: Sequence[Outline], size: Size) -> bytes:
    """A file's content. It is read back first, so that no file is written that `count` refuses."""
    outlines = sorted(outlines, key=lambda outline: outline.is_line)
    document: dict[str, Any] = {"size": list(size)}
    for name, points, is_line in outlines:
        if name in document or name.lower() in _RESERVED:
            raise InputError(f'The name "{name}" is taken; choose another.')
        listed = [[_plain(x), _plain(y)] for x, y in points]
        document[name] = {"line": listed, "inside": _inside(points, size)} if is_line else listed
    text, title = "".join(_entry(*each) for each in document.items()), Path("The zone file")
    zones = zones_of(parse_yaml(text, title), title)
    if [*zones.on(size), *zones.lines_on(size)] != [outline.name for outline in outlines]:
        raise InputError("A zone file cannot hold that name; choose another.")
    return text.encode()


def untangled(corners: Corners) -> Corners:
    """A valid polygon. It has the same corners if some order of them will do.

    Reversing the corners between two edges that cross shortens the outline, so this ends (2-opt).
    """
    ring = list(dict.fromkeys(corners))
    if len(ring) < 3 or shapely.multipoints(ring).convex_hull.area < 4:
        raise InputError("That shape has no area; draw it larger.")
    for _ in range(_MOST_SWAPS):
        if shapely.Polygon(ring).is_valid:
            return ring
        edges = shapely.linestrings(np.stack([ring, np.roll(ring, -1, axis=0)], axis=1))
        crossings = shapely.STRtree(edges).query(edges, "crosses")
        if not crossings.size:
            break
        first, second = sorted(crossings[:, 0])
        ring[first + 1 : second + 1] = ring[second:first:-1]
    return _rounded(shapely.multipoints(ring).convex_hull.exterior.coords[:-1])


def _entry(name: str, value: Any) -> str:
    """One line for each shape, as a person would type it."""
    dump: Callable[..., Any] = partial(
        yaml.safe_dump, width=math.inf, sort_keys=False, allow_unicode=True
    )
    is_plain = re.fullmatch(r"[a-z][\w -]*", name, re.I | re.A) and yaml.safe_load(name) == name
    key = name if is_plain else dump(name, default_style='"').strip()
    return f"{key}: {dump(value, default_flow_style=True)}"


def _inside(points: Corners, size: Size) -> list[float]:
    """A point that is plainly on the inner side, and near enough that no bend changes that."""
    line = Line.of(points, None, "The line")
    tips = (line.arrow(min(size) / part)[1].round(1) for part in (10, 100))
    tip = next((tip for tip in tips if line.depth(tip) > 0), None)
    if tip is None:
        raise InputError("The line bends back on itself; straighten it.")
    return [_plain(value) for value in tip]


def _rounded(points: Any) -> Corners:
    return [(round(float(x), 2), round(float(y), 2)) for x, y in points]


def _plain(value: float) -> float:
    return int(value) if float(value).is_integer() else float(value)
