"""A generated scene: people who cross a paved square, seen from above at an angle."""

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from crowdnet.labels.records import DataSet, LabelledFrame, as_shares
from crowdnet.media.geometry import Pixels

WIDTH, HEIGHT, HORIZON = 448, 320, 70
_WALKERS = 44


def read(root: Path, train_frames: int, test_frames: int) -> DataSet:
    """Draw the frames, always the same ones, into `root`."""
    rng = np.random.default_rng(0)
    square = _square(rng)
    start, pace = rng.random((_WALKERS, 2)), rng.normal(0, (0.035, 0.012), (_WALKERS, 2))
    clothes = rng.integers(20, 235, (_WALKERS, 2, 3)).tolist()
    frames = []
    for index in range(train_frames + test_frames):
        present = round(_WALKERS * (0.45 + 0.3 * np.sin(index / 7) + 0.15 * np.sin(index / 2.9)))
        places = np.abs((start + index * pace)[:present] % 2 - 1)  # they turn at the edges
        pixels = square.copy()
        heads = [_person(pixels, *places[n], *clothes[n]) for n in np.argsort(places[:, 1])]
        noisy = (
            pixels * (1 + 0.08 * np.sin(index / 11)) + rng.normal(0, 3, pixels.shape[:2])[..., None]
        )
        path = root / ("train" if index < train_frames else "test") / f"{index:04d}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(path, quality=92)
        points = as_shares(np.array(heads), (WIDTH, HEIGHT))
        frames.append(LabelledFrame.of_image(path, present, points))
    return DataSet(frames[:train_frames], frames[train_frames:])


def _square(rng: Generator) -> Pixels:
    pixels = np.full((HEIGHT, WIDTH, 3), (186, 180, 168), np.uint8)
    joint = (165, 159, 148)
    for x in range(-WIDTH, 2 * WIDTH, 64):
        cv2.line(pixels, (WIDTH // 4 + x // 2, HORIZON), (x, HEIGHT), joint, 1, cv2.LINE_AA)
    for y in np.geomspace(HORIZON, HEIGHT, 10).astype(int).tolist():
        cv2.line(pixels, (0, y), (WIDTH, y), joint)
    for x in range(0, WIDTH, 64):
        cv2.rectangle(pixels, (x, 0), (x + 64, HORIZON), rng.integers(120, 200, 3).tolist(), -1)
        for left in (x + 8, x + 36):
            cv2.rectangle(pixels, (left, 12), (left + 20, 44), (70, 90, 110), -1)
    return pixels


def _person(
    pixels: Pixels, across: float, near: float, top: list[int], legs: list[int]
) -> tuple[int, int]:
    """Draw one person, and return where the head is."""
    unit = 3.5 + 4 * near  # a head's radius
    x, feet = round(8 + across * (WIDTH - 16)), HORIZON + 10 + near * (HEIGHT - HORIZON - 14)

    def blob(right: float, up: float, width: float, height: float, colour: list[int]) -> None:
        centre = round(x + right * unit), round(feet - up * unit)
        axes = round(width * unit), round(height * unit)
        cv2.ellipse(pixels, centre, axes, 0, 0, 360, colour, -1, cv2.LINE_AA)

    blob(0.5, 0, 2, 0.5, [140, 135, 126])
    for side in (-0.6, 0.6):
        blob(side, 2.3, 0.6, 2.4, [value // 2 for value in legs])
    blob(0, 6, 1.6, 2.4, top)
    blob(0, 9.2, 1, 1, [45, 32, 26])
    blob(0, 8.8, 0.75, 0.8, [205, 160, 130])
    return x, round(feet - 9 * unit)
