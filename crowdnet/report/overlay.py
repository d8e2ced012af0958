"""Draw a result on its frame: the map of people, the zones and the count."""

from functools import cache
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from crowdnet.inference.counter import Result
from crowdnet.media.geometry import Picture, Pixels, Size, resize, size_of

if TYPE_CHECKING:
    from crowdnet.inference.zones import Zones

LARGEST = 1080
FULL_COLOUR = 0.7
"""People in a cell at which the map is brightest. Fixed, so that frames can be compared."""
_ZONE_COLOUR = (80, 220, 255)


def overlay_size(size: Size, short_side: int | None = None) -> Size:
    """Large enough to read and small enough to share, with the even sides that H.264 needs."""
    scale = (short_side or min(max(min(size), 480), LARGEST)) / min(size)
    scale = min(scale, 4096 / max(size))
    return max(2, round(size[0] * scale / 2) * 2), max(2, round(size[1] * scale / 2) * 2)


def draw(
    picture: Picture,
    result: Result,
    size: Size,
    zones: "Zones | None" = None,
    region: list[list[float]] | None = None,
) -> Image.Image:
    pixels = resize(picture.pixels, size)
    if region is not None:
        outside = 0.6 * (1 - cv2.resize(np.array(region, np.float32), size))
        pixels = _blend(pixels, np.zeros_like(pixels), outside)
    if result.density is not None:
        heat = cv2.resize(np.sqrt((result.density / FULL_COLOUR).clip(0, 1)), size)
        colours = cv2.applyColorMap(cv2.convertScaleAbs(heat, None, 170, 85), cv2.COLORMAP_INFERNO)
        pixels = _blend(
            pixels, cv2.cvtColor(colours, cv2.COLOR_BGR2RGB), (1.5 * (heat - 0.12)).clip(0, 0.6)
        )

    image = Image.fromarray(pixels)
    pen, unit = ImageDraw.Draw(image), max(12, min(size) // 26)
    for name, polygon in zones.on(picture.size).items() if zones else ():
        corners = (np.array(polygon.exterior.coords) * size_of(pixels)).ravel().tolist()
        pen.line(corners, fill=_ZONE_COLOUR, width=max(2, unit // 8), joint="curve")
        middle = polygon.representative_point()
        place = np.clip(middle.x, 0.1, 0.9) * size[0], np.clip(middle.y, 0.1, 0.9) * size[1]
        _label(pen, place, f"{name}: {result.zones[name]:.1f}", unit, "mm", _ZONE_COLOUR)
    caption = f"{result.count:.1f} people ({result.low:.0f} to {result.high:.0f})"
    _label(pen, (unit / 2, size[1] - unit / 2), caption, round(1.2 * unit), "lb", (255, 255, 255))
    return image


def _blend(under: Pixels, over: np.ndarray, share: np.ndarray) -> Pixels:
    return np.asarray(cv2.blendLinear(under, over, 1 - share, share))


def _label(
    pen: ImageDraw.ImageDraw,
    place: tuple[float, float],
    text: str,
    size: int,
    anchor: str,
    colour: tuple[int, int, int],
) -> None:
    text, font, margin = " ".join(text.split()), _font(size), size / 4
    left, top, right, bottom = pen.textbbox(place, text, font, anchor)
    pen.rectangle((left - margin, top - margin, right + margin, bottom + margin), fill=(20, 20, 20))
    pen.text(place, text, colour, font, anchor)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's own font, for the accents and alphabets that Pillow's lacks."""
    from matplotlib import get_data_path

    return ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", size)
