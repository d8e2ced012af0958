"""Zones: named polygons, each with its own count."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import shapely
import yaml
from numpy.typing import NDArray

from crowdnet.errors import FrameError, InputError
from crowdnet.media.files import read_json, read_text
from crowdnet.media.geometry import Size, same_shape
from crowdnet.media.mounting import squeeze_advice
from crowdnet.scene.columns import COLUMNS
from crowdnet.scene.labelme import read_shapes

MAX_ZONES, MAX_CORNERS = 1000, 10_000
_FRAME = shapely.box(0, 0, 1, 1)
_PLACING = threading.Lock()


@dataclass
class Zones:
    path: Path
    polygons: dict[str, shapely.Polygon]
    size: Size | None
    """The frame that they were drawn on, if the file says."""
    aspect: Size | None = None
    """The true shape of the view, if its frames are squeezed."""
    _placed: dict[Size, dict[str, shapely.Polygon]] = field(default_factory=dict)
    _shares: dict[tuple[Size, tuple[int, ...]], NDArray[np.float32]] = field(default_factory=dict)

    @property
    def in_shares(self) -> bool:
        return bool(shapely.total_bounds(list(self.polygons.values())).max() <= 1.5)

    @property
    def in_frame_pixels(self) -> bool:
        """Whether nothing says how they scale to a frame of another size."""
        return not self.size and not self.in_shares

    def check_sizes(self, sizes: Iterable[Size]) -> None:
        one, *others = list(dict.fromkeys(sizes)) or [(0, 0)]
        if others and self.in_frame_pixels:
            raise FrameError(
                f"{self.path} is in pixels, and there are frames of {one[0]}x{one[1]} and of "
                f"{others[0][0]}x{others[0][1]}; add `size: [width, height]` of the frame that it "
                "was drawn on"
            )

    def on(self, size: Size) -> dict[str, shapely.Polygon]:
        """The polygons on a frame of `size`, in shares of its width and height."""
        if size not in self._placed:
            with _PLACING:
                self.check_sizes([*self._placed, size])
                self._placed[size] = self._place(size)
        return self._placed[size]

    def count(self, density: NDArray[np.float32], size: Size) -> dict[str, float]:
        """A cell on a border is split by area, so zones that tile the frame sum to its count."""
        key = size, density.shape
        if key not in self._shares:
            shares = [cell_shares(polygon, *density.shape) for polygon in self.on(size).values()]
            self._shares[key] = np.stack(shares)
        counts = np.einsum("zrc,rc->z", self._shares[key], density)
        return dict(zip(self.polygons, counts.tolist(), strict=True))

    def _place(self, size: Size) -> dict[str, shapely.Polygon]:
        if self.size and not any(same_shape(self.size, s) for s in (size, self.aspect or size)):
            raise FrameError(
                f"this {size[0]}x{size[1]} frame has another shape than the {self.size[0]}x"
                f"{self.size[1]} one that {self.path} was drawn on; draw the zones on this view, "
                f"or, {squeeze_advice(self.size)}"
            )
        unit = (1, 1) if self.in_shares else self.size or size
        placed = {
            name: shapely.transform(polygon, lambda corners: corners / unit)
            for name, polygon in self.polygons.items()
        }
        for name, polygon in placed.items():
            left, top, right, bottom = polygon.bounds
            # Without a size, corners far outside were most likely drawn on a larger stream.
            strays = not self.size and (min(left, top) < -0.25 or max(right, bottom) > 1.25)
            if strays or not polygon.intersection(_FRAME).area:
                raise FrameError(
                    f'zone "{name}" of {self.path} runs outside this {size[0]}x{size[1]} frame; '
                    "mend it, or add `size: [width, height]` of the frame that it was drawn on"
                )
        return placed


def cell_shares(polygon: shapely.Geometry, rows: int, columns: int) -> NDArray[np.float32]:
    """How much of each cell of an even grid over the unit square a polygon covers."""
    row, column = np.mgrid[:rows, :columns]
    cells = shapely.box(column / columns, row / rows, (column + 1) / columns, (row + 1) / rows)
    shapely.prepare(polygon)
    shares: NDArray[np.float32] = shapely.contains(polygon, cells).astype(np.float32)
    cut = shapely.intersects(polygon, cells) & (shares == 0)
    shares[cut] = shapely.area(shapely.intersection(cells[cut], polygon)) * rows * columns
    return shares


def read_zones(path: Path) -> Zones:
    """Read a YAML file of `name: [[x, y], ...]`, or a LabelMe file."""
    if not path.is_file():
        raise InputError(f"{path}: no such zone file")
    document = read_json(path) if path.suffix.lower() == ".json" else _read_yaml(path)
    try:
        drawn = isinstance(document, dict) and "shapes" in document
        named, size = _labelme(document, path) if drawn else _plain(document)
        if size is not None:
            width, height = map(int, size)
            size = (width, height) if min(width, height) > 0 else None
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError):
        named = []
    if not 0 < len(named) <= MAX_ZONES:
        raise InputError(
            f"{path}: expected 1 to {MAX_ZONES} zones, such as `door: [[0, 0], [90, 0], [0, 90]]`, "
            "and at most a `size: [width, height]` beside them"
        )
    polygons: dict[str, shapely.Polygon] = {}
    for name, corners in named:
        if not name or name in polygons or name.lower() in COLUMNS:
            raise InputError(f'{path}: the name "{name}" is taken by a zone or a column; rename it')
        polygons[name] = _polygon(corners, f'{path}: zone "{name}"')
    return Zones(path, polygons, size)


class _Loader(yaml.BaseLoader):
    """Keeps names such as `no` and `007` as typed, and refuses one that is typed twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f'"{key.value}" twice', key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _read_yaml(path: Path) -> Any:
    try:
        return yaml.load(read_text(path).expandtabs(2), _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML ({error.problem})") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: not a YAML or LabelMe file") from None


def _plain(document: Any) -> tuple[list[tuple[str, Any]], Any]:
    size = None
    if isinstance(document, dict):
        keys = {key.strip().lower(): key for key in document}
        size = document.pop(keys["size"]) if "size" in keys else None
        if keys.keys() - {"size"} == {"zones"}:
            document = document[keys["zones"]]
    if isinstance(document, list):
        return [(str(z["name"]).strip(), z.get("points", z.get("polygon"))) for z in document], size
    return [(name.strip(), corners) for name, corners in document.items()], size


def _labelme(document: dict[str, Any], path: Path) -> tuple[list[tuple[str, Any]], Any]:
    named, (shapes, size) = [], read_shapes(document)
    for name, kind, corners, _ in shapes:
        if kind == "rectangle":
            corners = shapely.multipoints(corners).envelope.exterior.coords
        elif kind == "circle":
            centre, rim = shapely.points(corners)
            corners = centre.buffer(centre.distance(rim)).exterior.coords
        elif kind not in ("polygon", "oriented_rectangle"):
            raise InputError(f'{path}: "{name}" is a {kind}; a zone is a polygon, box or circle')
        named.append((name.strip(), corners))
    return named, size


def _polygon(corners: Any, name: str) -> shapely.Polygon:
    try:
        points = np.array([(float(x), float(y)) for x, y in corners])
        listed = not any(isinstance(corner, str) for corner in corners)
    except (TypeError, ValueError):
        points, listed = np.zeros(0), False
    if not listed or not 3 <= len(points) <= MAX_CORNERS or not np.isfinite(points).all():
        raise InputError(f"{name} needs 3 to {MAX_CORNERS} corners, each two numbers: [x, y]")
    polygon = shapely.Polygon(points)
    if not polygon.is_valid or not polygon.area:
        raise InputError(f"{name} crosses itself or has no area; list its corners in order")
    return polygon
