"""Read zones and lines from YAML or LabelMe files."""

import logging
import re
from pathlib import Path
from typing import Any, NamedTuple

import shapely
import yaml

from crowdnet.errors import InputError, reachable
from crowdnet.media.files import read_json, read_text
from crowdnet.scene.columns import COLUMNS
from crowdnet.scene.labelme import Shape, read_shapes
from crowdnet.scene.lines import Line, read_points
from crowdnet.scene.zones import Zones

log = logging.getLogger(__name__)

MAX_ZONES, MAX_CORNERS = 1000, 10_000
_LINE_KINDS = ("line", "linestrip")


class _Drawn(NamedTuple):
    """A shape as the file has it, not yet checked."""

    name: str
    points: Any
    is_line: bool = False
    inside: Any = None


def read_zones(path: Path) -> Zones:
    """Read a YAML file of `name: [[x, y], ...]` and `name: {line: ...}`, or a LabelMe file."""
    if not reachable(path).is_file():
        raise InputError(f"{path}: no such zone file")
    is_json = path.suffix.lower() == ".json"
    return zones_of(read_json(path) if is_json else parse_yaml(read_text(path), path), path)


def zones_of(document: Any, path: Path) -> Zones:
    try:
        is_labelme = isinstance(document, dict) and "shapes" in document
        drawn, size = _labelme(document, path) if is_labelme else _plain(document, path)
        if size is not None:
            width, height = map(int, size)
            size = (width, height) if min(width, height) > 0 else None
    except InputError:
        raise
    except AttributeError, KeyError, TypeError, ValueError:
        drawn = []
    if not 0 < len(drawn) <= MAX_ZONES:
        raise InputError(
            f"{path}: expected 1 to {MAX_ZONES} zones, such as `hall: [[0, 0], [90, 0], [0, 90]]`, "
            "or lines, and at most a `size: [width, height]` beside them"
        )
    zones = Zones(path, {}, size)
    for name, points, is_line, inside in drawn:
        if (
            not name
            or name in (zones.lines if is_line else zones.polygons)
            or name.lower() in COLUMNS
        ):
            raise InputError(f'{path}: the name "{name}" is taken by a zone or a column; rename it')
        if not is_line:
            zones.polygons[name] = _polygon(points, f'{path}: zone "{name}"')
            continue
        zones.lines[name] = line = Line.of(points, inside, f'{path}: line "{name}"')
        if inside is None:
            log.warning(
                '%s: line "%s" has no inside point, so "in" is %s', path, name, line.heading
            )
    return zones


class _Loader(yaml.BaseLoader):
    """Keeps names such as `no` and `007` as typed, and refuses one that is typed twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f'"{key.value}" twice', key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, path: Path) -> Any:
    try:
        return yaml.load(text.expandtabs(2), _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML ({error.problem})") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: not a YAML or LabelMe file") from None


def _plain(document: Any, path: Path) -> tuple[list[_Drawn], Any]:
    size, sections = None, [document]
    if isinstance(document, dict):
        keys = {key.strip().lower(): key for key in document}
        size = document.pop(keys.pop("size")) if "size" in keys else None
        if keys.keys() <= {"zones", "lines"} and not any(map(_is_shape, document.values())):
            sections = list(document.values())
    drawn = []
    for section in sections:
        if isinstance(section, list):
            section = [(str(shape.pop("name")), shape) for shape in map(_lower_keys, section)]
        named = section if isinstance(section, list) else section.items()
        drawn += [_shape(name.strip(), shape, path) for name, shape in named]
    return drawn, size


def _is_shape(value: Any) -> bool:
    """Tell a shape from a section of shapes, since a shape may be called `zones` or `lines`."""
    if isinstance(value, dict):
        return len(read_points(_lower_keys(value).get("line"))) == 2
    return len(read_points(value)) > 0


def _lower_keys(shape: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in shape.items()}


def _shape(name: str, shape: Any, path: Path) -> _Drawn:
    if not isinstance(shape, dict):
        return _Drawn(name, shape)
    shape = _lower_keys(shape)
    if "line" not in shape:
        return _Drawn(name, shape.get("points", shape.get("polygon")))
    if unknown := shape.keys() - {"line", "inside"}:  # a misspelt `inside` could swap in and out
        raise InputError(
            f'{path}: line "{name}" has `{min(unknown)}`; it takes `line` and `inside`'
        )
    return _Drawn(name, shape["line"], True, shape.get("inside"))


def _labelme(document: dict[str, Any], path: Path) -> tuple[list[_Drawn], Any]:
    drawn, (shapes, size) = [], read_shapes(document)
    insides = _insides(shapes, path)
    for name, kind, corners, _ in shapes:
        if kind == "rectangle":
            corners = shapely.multipoints(corners).envelope.exterior.coords
        elif kind == "circle":
            centre, rim = shapely.points(corners)
            corners = centre.buffer(centre.distance(rim)).exterior.coords
        elif kind not in ("polygon", "oriented_rectangle", "point", *_LINE_KINDS):
            raise InputError(f'{path}: "{name}" is a {kind}; draw a polygon, box, circle or line')
        if kind != "point":
            drawn.append(_Drawn(name.strip(), corners, kind in _LINE_KINDS, insides.get(name)))
    return drawn, size


def _insides(shapes: list[Shape], path: Path) -> dict[str, Any]:
    """Find each line's inside: a point in its group, or labelled `NAME` or `NAME inside`."""
    lines = [shape for shape in shapes if shape.kind in _LINE_KINDS]
    insides: dict[str, Any] = {}
    for point in (shape for shape in shapes if shape.kind == "point"):
        label = point.label.strip().casefold()
        stem = re.sub(r"(^|[\W_]+)in(side)?\W*$|^inside[\W_]+", "", label)
        owners = (
            [line for line in lines if line.label.strip().casefold() in (label, stem)]
            or [line for line in lines if line.group is not None and line.group == point.group]
            or (lines if not stem and len(lines) == 1 else [])
        )
        if not owners or any(line.label in insides for line in owners):
            raise InputError(
                f'{path}: "{point.label}" is a point; a zone is a polygon, box or circle, and a '
                "line takes one point with its own label, on its inner side"
            )
        insides |= {line.label: point.points[0] for line in owners}
    return insides


def _polygon(corners: Any, name: str) -> shapely.Polygon:
    points = read_points(corners)
    if not 3 <= len(points) <= MAX_CORNERS:
        raise InputError(
            f"{name} needs 3 to {MAX_CORNERS} corners, each two numbers: [x, y]; "
            "a line is written `{line: [[x, y], [x, y]], inside: [x, y]}`"
        )
    polygon = shapely.Polygon(points)
    if not polygon.is_valid or not polygon.area:
        raise InputError(f"{name} crosses itself or has no area; list its corners in order")
    return polygon
