"""Draw a result on its frame: the map, the people and their tracks, zones, lines, the count."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from crowdnet.inference.counter import Result
from crowdnet.media.geometry import Picture, Pixels, Size, resize, size_of
from crowdnet.media.status import Status
from crowdnet.report.overlay_history import History

if TYPE_CHECKING:
    from crowdnet.scene.lines import Line
    from crowdnet.scene.zones import Zones

LARGEST = 1080
FULL_COLOUR = 0.7
"""People in a cell at which the map is brightest. Fixed, so that frames can be compared."""
_ZONE_COLOUR, _LINE_COLOUR, _TRACK_COLOUR = (80, 220, 255), (255, 230, 60), (90, 255, 130)
_WHITE, _DARK = (255, 255, 255), (20, 20, 20)


def overlay_size(size: Size, short_side: int | None = None) -> Size:
    """Large enough to read and small enough to share, with the even sides that H.264 needs."""
    scale = (short_side or min(max(min(size), 480), LARGEST)) / min(size)
    scale = min(scale, 4096 / max(size))
    return max(2, round(size[0] * scale / 2) * 2), max(2, round(size[1] * scale / 2) * 2)


def draw(
    picture: Picture,
    result: Result,
    size: Size,
    zones: Zones | None = None,
    region: list[list[float]] | None = None,
    history: History | None = None,
) -> Pixels:
    # A model without a map may still have a region to show.
    density = (
        np.zeros(np.shape(region or [[0]]), np.float32)
        if result.density is None
        else np.nan_to_num(result.density)
    )
    pixels = _tinted(resize(picture.pixels, size), density, region)
    unit, counted = max(12, min(size) // 26), not np.isnan(result.count)
    history, stroke = history or History(), max(2, unit // 10)
    trails = [_in_pixels(trail, size) for trail in history.trails()]
    cv2.polylines(pixels, trails, False, _TRACK_COLOUR, stroke, cv2.LINE_AA)
    for x, y in _in_pixels(result.heads.upright(result.people), size) if result.heads else ():
        cv2.circle(pixels, (x, y), stroke + 2, _DARK, -1, cv2.LINE_AA)
        cv2.circle(pixels, (x, y), stroke, _WHITE, -1, cv2.LINE_AA)
    for name, line in zones.lines_on(picture.size).items() if zones else ():
        totals = history.totals.get(name)
        _draw_line(
            pixels, line, f"{name}: {totals[0]} in, {totals[1]} out" if totals else name, unit
        )
    for name, polygon in zones.on(picture.size).items() if zones else ():
        corners = _in_pixels(polygon.exterior.coords, size)
        cv2.polylines(pixels, [corners], True, _ZONE_COLOUR, stroke, cv2.LINE_AA)
        text = f"{name}: {result.zones[name]:.1f}" if counted else name
        if not np.isnan(stay := result.dwell.get(name, np.nan)):
            text += f", for {stay:.0f} s"
        label = _label(text, unit, _ZONE_COLOUR)
        middle = np.array(polygon.representative_point().coords[0]) * size
        _paste(label, pixels, *(middle - np.array(size_of(label)) / 2))
    caption = f"{result.count:.1f} people ({result.low:.0f} to {result.high:.0f})"
    if result.status is not Status.OK:
        caption = f"{caption if counted else 'no count'}: {result.status}"
    label = _label(caption, round(1.2 * unit), _WHITE)
    _paste(label, pixels, unit / 4, size[1] - len(label) - unit / 4)
    return pixels


def _draw_line(pixels: Pixels, line: Line, text: str, unit: int) -> None:
    """Its arrow points in, and its label stands beyond the arrow's tip."""
    line, stroke = replace(line, points=line.points * size_of(pixels)), max(2, unit // 8)
    cv2.polylines(pixels, [_in_pixels(line.points)], False, _LINE_COLOUR, stroke, cv2.LINE_AA)
    tail, tip = _in_pixels(line.arrow(3 * unit))
    cv2.arrowedLine(pixels, tuple(tail), tuple(tip), _LINE_COLOUR, stroke, cv2.LINE_AA, 0, 0.3)
    label = _label(text, unit, _LINE_COLOUR)
    half, way = np.array(size_of(label)) / 2, (tip - tail) / (3 * unit)
    _paste(label, pixels, *(tip + way * (np.abs(way) @ half + unit / 4) - half))


def _in_pixels(points: Any, size: Size = (1, 1)) -> NDArray[np.int32]:
    return np.asarray((np.asarray(points) * size).round().clip(-(2**20), 2**20), np.int32)


def _tinted(pixels: Pixels, density: np.ndarray, region: list[list[float]] | None) -> Pixels:
    """Lay the map over a frame, and dim what is outside the region.

    Both layers are worked out small, and only the parts of the frame that they change are touched.
    """
    heat = cv2.resize(np.sqrt((density / FULL_COLOUR).clip(0, 1)), None, fx=3, fy=3)
    share = (1.5 * (heat - 0.12)).clip(0, 0.6)
    colours = cv2.applyColorMap(cv2.convertScaleAbs(heat, None, 170, 85), cv2.COLORMAP_INFERNO)
    added = (colours[..., ::-1] * share[..., None]).astype(np.uint8)
    kept = 1 - share
    if region is not None:
        kept *= 0.4 + 0.6 * cv2.resize(np.array(region, np.float32), size_of(heat))
    levels, tinted = cv2.convertScaleAbs(kept, None, 255), pixels.copy()
    scale = np.divide(pixels.shape[:2], levels.shape).repeat(2)
    for top, bottom, left, right in _boxes(np.asarray(levels < 255, np.uint8)):
        y, y_end, x, x_end = map(round, scale * (top, bottom, left, right))
        small, part = np.s_[top:bottom, left:right], tinted[y:y_end, x:x_end]
        if part.size:
            dimming = cv2.cvtColor(cv2.resize(levels[small], size_of(part)), cv2.COLOR_GRAY2RGB)
            cv2.multiply(part, dimming, part, 1 / 255)
            cv2.add(part, cv2.resize(added[small], size_of(part)), part)
    return tinted


def _boxes(mask: NDArray[np.uint8]) -> Iterator[tuple[int, int, int, int]]:
    """Top, bottom, left and right of boxes that cover a mask with a margin, and do not overlap."""
    grown = np.asarray(cv2.dilate(mask, np.ones((3, 3), np.uint8)), bool)
    for top, bottom in _runs(grown.any(axis=1)):
        for left, right in _runs(grown[top:bottom].any(axis=0)):
            yield top, bottom, left, right


def _runs(flags: Any) -> list[list[int]]:
    """Where each run of true flags begins and ends."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return list(edges.reshape(-1, 2).tolist())


@lru_cache(maxsize=1024)
def _label(text: str, size: int, colour: tuple[int, int, int]) -> Pixels:
    text, font, margin = " ".join(text.split()), _font(size), size // 4
    left, top, right, bottom = map(round, font.getbbox(text))
    image = Image.new("RGB", (right - left + 2 * margin, bottom - top + 2 * margin), _DARK)
    ImageDraw.Draw(image).text((margin - left, margin - top), text, colour, font)
    return np.asarray(image)


def _paste(label: Pixels, pixels: Pixels, left: float, top: float) -> None:
    """A label that would stick out of the frame moves inside it."""
    label = label[: pixels.shape[0], : pixels.shape[1]]
    x, y = np.clip((left, top), 0, np.subtract(size_of(pixels), size_of(label))).astype(int)
    pixels[y : y + label.shape[0], x : x + label.shape[1]] = label


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's own font, for the accents and alphabets that Pillow's lacks."""
    from matplotlib import get_data_path

    return ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", size)
