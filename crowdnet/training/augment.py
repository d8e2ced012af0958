"""Random changes of a training sample's look. They leave its labels as they are."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from crowdnet.media.geometry import LUMA, Pixels, resize, size_of

Channels = NDArray[np.float64]
"""(channels, 3): what a backbone sees of red, green and blue. Grey is a third of the work."""
RGB: Channels = np.eye(3)
GREY: Channels = np.array([LUMA])
_CAPTION_LETTERS = "0123456789" * 3 + "::--//    ABCDEFGHILMNOPRSTUWaeimnorst"


@dataclass(frozen=True)
class Augmentation:
    """How far samples may differ from their frames. conf/augment/ explains each field."""

    zoom: tuple[float, float] = (1.0, 1.0)
    unscaled: float = 0.5
    aspect: float = 0.0
    flip: float = 0.5
    colour: float = 0.0
    grey: float = 0.0
    banding: float = 0.0
    degrade: float = 0.0
    coarsest: float = 2.0
    empty: float = 0.0
    whole: float = 1.0
    mosaic: float = 0.0
    turn: float = 0.0
    text: float = 0.0
    heap: float = 0.0

    def scales(self, rng: Generator) -> tuple[float, float]:
        """Draw a horizontal and a vertical zoom."""
        # Resampling softens a picture, and sharpness shifts the count: leave some as they are.
        if rng.random() < self.unscaled:
            return 1.0, 1.0
        zoom = _log_uniform(rng, *self.zoom)
        stretch = np.exp(rng.uniform(-self.aspect, self.aspect))
        return zoom * stretch, zoom / stretch

    def recolour(self, pixels: Pixels, rng: Generator, channels: Channels) -> Pixels:
        """Change light and colour, and keep `channels`."""
        grey, strength = rng.random() < self.grey, self.colour
        saturation = 0.0 if grey else np.exp(rng.uniform(-1.2, 0.9) * strength)
        mix = saturation * RGB + (1 - saturation) * GREY
        if not grey:
            mix *= np.exp(rng.uniform(-0.3, 0.3, (3, 1)) * strength)
        gamma, contrast, light = np.exp(rng.uniform([-1, -1, -0.8], [1, 0.7, 0.5]) * strength)
        curve = light * (0.45 + contrast * (np.linspace(0, 1, 256) ** gamma - 0.45))
        if self.banding and rng.random() < self.banding:
            levels = _log_uniform(rng, 10, 40)
            curve = (curve * levels).round() / levels
        table = (curve.clip(0, 1) * 255).round().astype(np.uint8)
        return np.asarray(cv2.LUT(cv2.transform(pixels, channels @ mix), table))

    def recapture(self, pixels: Pixels, rng: Generator, zoom: float = 1.0) -> Pixels:
        """Imitate another lens, sensor and codec."""
        if rng.random() >= self.degrade:
            return pixels
        size = size_of(pixels)
        # A sample that is already enlarged has little detail left to lose.
        shrink = _log_uniform(rng, 1, max(1, self.coarsest / max(zoom, 1)))
        pixels = resize(pixels, (round(size[0] / shrink), round(size[1] / shrink)))
        if rng.random() < 0.6:
            soft = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.5, 1.2))
            amount = rng.uniform(-1.0, 1.2)  # below 0 blurs, above 0 sharpens
            pixels = np.asarray(cv2.addWeighted(pixels, 1 + amount, soft, -amount, 0))
        if rng.random() < 0.3:
            noise = rng.integers(0, 256, pixels.shape, np.uint8)
            amount = rng.uniform(0.02, 0.1)
            pixels = np.asarray(cv2.addWeighted(pixels, 1, noise, amount, -128 * amount))
        if rng.random() < 0.6:
            quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 90))]
            _, encoded = cv2.imencode(".jpg", pixels, quality)
            pixels = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))
        return resize(pixels, size)


def with_text(pixels: Pixels, rng: Generator) -> Pixels:
    """Burn in a line of text, as a camera does its name and clock."""
    text = "".join(rng.choice(list(_CAPTION_LETTERS), rng.integers(6, 24)))
    corner = rng.integers(-40, size_of(pixels)).tolist()
    scale, font = _log_uniform(rng, 0.4, 1.6), int(rng.integers(5))
    level = (int(rng.choice([0, 255, 255])),) * 3
    return np.asarray(cv2.putText(pixels.copy(), text, corner, font, scale, level, 1 + int(scale)))


def with_heap(pixels: Pixels, rng: Generator) -> Pixels:
    """Pile up small things that are cut from a square picture of nobody.

    Flowers, fruit, pebbles and full shelves look like a far crowd, and few photographs show them.
    """
    side, size, saturation = len(pixels), _log_uniform(rng, 7, 44), rng.random() ** 2
    sizes = (size * rng.uniform(0.7, 1.4, rng.integers(3, 25))).astype(int).tolist()
    things = [_thing(pixels, each, saturation, rng) for each in sizes]
    extent = side * rng.uniform(0.3, 1.3, 2)
    number = min(round(rng.uniform(0.4, 2.5) * extent.prod() / size**2), 2000)
    corners = rng.uniform(0, side, 2) + extent * rng.uniform(-0.5, 0.5, (number, 2))
    pixels = pixels.copy()
    for x, y in corners[(corners >= 0).all(axis=1)].astype(int).tolist():
        thing = np.rot90(things[rng.integers(len(things))], int(rng.integers(4)))
        place = pixels[y : y + len(thing), x : x + len(thing)]
        thing = thing[: place.shape[0], : place.shape[1]]
        np.copyto(place, thing[..., :3], where=thing[..., 3:] > 0)
    return pixels


def _thing(pixels: Pixels, size: int, saturation: float, rng: Generator) -> Pixels:
    """A shrunk and tinted part of the picture, shaded like a solid. A fourth channel masks it."""
    cut = round(_log_uniform(rng, 0.03, 0.8) * len(pixels)) + 1
    x, y = rng.integers(len(pixels) - cut + 1, size=2)
    colours = resize(pixels[y : y + cut, x : x + cut], (size, size)).astype(float)
    tint = rng.uniform(20, 235) + saturation * rng.uniform(-128, 128, 3)
    colours += rng.random() * (tint - colours.mean(axis=(0, 1)))
    down, across = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    lobes = np.cos(rng.integers(2, 7) * np.arctan2(down, across) + rng.uniform(0, 7))
    radius = np.hypot(down, across) * (1 + rng.uniform(0, 0.3) * (1 + lobes))
    light = 1.2 - rng.uniform(0.2, 1) * radius**3 + rng.uniform(0, 0.4) * down
    return np.dstack([(colours * light[..., None]).clip(0, 255), radius < 1]).astype(np.uint8)


def empty_scene(side: int, rng: Generator) -> Pixels:
    """Draw a picture with nobody in it: a flat colour, noise, or a clutter of shapes."""
    kind = rng.random()
    if kind < 0.2:
        level = rng.choice([0, 255, int(rng.integers(256))])
        return np.full(
            (side, side, 3), level if kind < 0.12 else rng.integers(256, size=3), np.uint8
        )
    grain = round(_log_uniform(rng, 2, side if kind < 0.4 else 6))
    pixels = resize(rng.integers(0, 256, (grain, grain, 3), np.uint8), (side, side))
    for _ in range(0 if kind < 0.4 else rng.integers(5, 120)):
        x, y = rng.integers(side, size=2).tolist()
        width, height = (round(_log_uniform(rng, 2, side / 4)) for _ in range(2))
        colour = (rng.integers(256) + rng.normal(0, 30, 3)).tolist()
        if rng.random() < 0.5:
            cv2.ellipse(pixels, (x, y), (width, height), rng.uniform(0, 180), 0, 360, colour, -1)
        else:
            cv2.rectangle(pixels, (x, y), (x + width, y + height), colour, int(rng.choice([-1, 2])))
    return pixels


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
