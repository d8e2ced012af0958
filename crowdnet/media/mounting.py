"""What the user knows of a camera and its frames do not say: which way is up, and their shape."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from crowdnet.errors import InputError
from crowdnet.media.geometry import MAX_ASPECT, Picture, Size, turned


@dataclass(frozen=True)
class Mounting:
    turns: int = 0
    """Quarter turns, clockwise, that make a frame upright."""
    aspect: Size | None = None
    """The true shape of the upright view, if the frames are squeezed."""

    @classmethod
    def of(cls, rotate: int, aspect: str | None) -> Mounting:
        if rotate % 90:
            raise InputError(f"cannot rotate by {rotate} degrees; use 90, 180 or 270")
        if aspect is None:
            return cls(rotate // 90 % 4)
        sides = re.fullmatch(r"([1-9]\d{0,4})[:x/]([1-9]\d{0,4})", aspect.strip().lower())
        if not sides or not 1 / MAX_ASPECT <= int(sides[1]) / int(sides[2]) <= MAX_ASPECT:
            raise InputError(f'"{aspect}" is not the shape of a view; write it like 16:9')
        return cls(rotate // 90 % 4, (int(sides[1]), int(sides[2])))

    def upright_size(self, size: Size) -> Size:
        return turned(size, self.turns)

    def upright(self, picture: Picture) -> Picture:
        if not self.turns:
            return picture
        pixels = np.ascontiguousarray(np.rot90(picture.pixels, -self.turns))
        return replace(picture, pixels=pixels, size=self.upright_size(picture.size))

    def unsqueezed(self, picture: Picture) -> Picture:
        return replace(picture, size=self.true_size(picture.size)) if self.aspect else picture

    def true_size(self, upright: Size) -> Size:
        if self.aspect is None:
            return upright
        return round(upright[1] * self.aspect[0] / self.aspect[1]), upright[1]


def squeeze_advice(view: Size) -> str:
    """For a frame of another shape than `view`, as many cameras' second streams are."""
    shape = Fraction(*view).limit_denominator(10)
    return (
        f"if it is that view, squeezed, count with --aspect {shape.numerator}:{shape.denominator}"
    )
