"""What is drawn on a view: zones, each with its own count, and counting lines."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from crowdnet.errors import FrameError, InputError
from crowdnet.media.geometry import Size, same_shape
from crowdnet.media.mounting import squeeze_advice
from crowdnet.scene.lines import Line

_FRAME = shapely.box(0, 0, 1, 1)
_PLACING = threading.Lock()


class _Placed(NamedTuple):
    polygons: dict[str, shapely.Polygon]
    lines: dict[str, Line]


@dataclass
class Zones:
    path: Path
    polygons: dict[str, shapely.Polygon]
    size: Size | None
    """The frame that they were drawn on, if the file says."""
    lines: dict[str, Line] = field(default_factory=dict)
    aspect: Size | None = None
    """The true shape of the view, if its frames are squeezed."""
    _placed: dict[Size, _Placed] = field(default_factory=dict)
    _shares: dict[tuple[Size, tuple[int, ...]], NDArray[np.float32]] = field(default_factory=dict)

    @property
    def in_shares(self) -> bool:
        lines = (shapely.LineString(line.points) for line in self.lines.values())
        return bool(shapely.total_bounds([*self.polygons.values(), *lines]).max() <= 1.5)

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
        return self._on(size).polygons

    def lines_on(self, size: Size) -> dict[str, Line]:
        """The lines, in the same way."""
        return self._on(size).lines

    def region_on(self, size: Size) -> shapely.Geometry:
        """All that the polygons cover."""
        if not self.polygons:
            raise InputError(f"{self.path} has only lines, and a region needs a polygon; draw one")
        return shapely.union_all(list(self.on(size).values()))

    def _on(self, size: Size) -> _Placed:
        if size not in self._placed:
            with _PLACING:
                self.check_sizes([*self._placed, size])
                self._placed[size] = self._place(size)
        return self._placed[size]

    def count(self, density: NDArray[np.float32], size: Size) -> dict[str, float]:
        """A cell on a border is split by area, so zones that tile the frame sum to its count."""
        if not self.polygons:
            return {}
        key = size, density.shape
        if key not in self._shares:
            shares = [cell_shares(polygon, *density.shape) for polygon in self.on(size).values()]
            self._shares[key] = np.stack(shares)
        counts = np.einsum("zrc,rc->z", self._shares[key], density)
        return dict(zip(self.polygons, counts.tolist(), strict=True))

    def _place(self, size: Size) -> _Placed:
        if self.size and not any(same_shape(self.size, s) for s in (size, self.aspect or size)):
            raise FrameError(
                f"this {size[0]}x{size[1]} frame has another shape than the {self.size[0]}x"
                f"{self.size[1]} one that {self.path} was drawn on; draw the zones on this view, "
                f"or, {squeeze_advice(self.size)}"
            )
        unit = (1, 1) if self.in_shares else self.size or size
        polygons = {
            name: shapely.transform(polygon, lambda corners: corners / unit)
            for name, polygon in self.polygons.items()
        }
        lines = {name: Line(line.points / unit) for name, line in self.lines.items()}
        shapes = {f'zone "{name}"': polygon for name, polygon in polygons.items()}
        shapes |= {f'line "{n}"': shapely.LineString(line.points) for n, line in lines.items()}
        for name, shape in shapes.items():
            left, top, right, bottom = shape.bounds
            # Without a size, corners far outside were most likely drawn on a larger stream.
            strays = not self.size and (min(left, top) < -0.25 or max(right, bottom) > 1.25)
            if strays or not shape.relate_pattern(_FRAME, "T********"):
                raise FrameError(
                    f"{name} of {self.path} runs outside this {size[0]}x{size[1]} frame; "
                    "mend it, or add `size: [width, height]` of the frame that it was drawn on"
                )
        return _Placed(polygons, lines)


def cell_shares(polygon: shapely.Geometry, rows: int, columns: int) -> NDArray[np.float32]:
    """How much of each cell of an even grid over the unit square a polygon covers."""
    row, column = np.mgrid[:rows, :columns]
    cells = shapely.box(column / columns, row / rows, (column + 1) / columns, (row + 1) / rows)
    shapely.prepare(polygon)
    shares: NDArray[np.float32] = shapely.contains(polygon, cells).astype(np.float32)
    cut = shapely.intersects(polygon, cells) & (shares == 0)
    shares[cut] = shapely.area(shapely.intersection(cells[cut], polygon)) * rows * columns
    return shares
