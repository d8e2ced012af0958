"""Generated walkers with known paths: as a network's maps, and as a video for a real network."""

from pathlib import Path

import numpy as np
from helpers import with_noise

from crowdnet.datasets import demo
from crowdnet.inference.counter import Result
from crowdnet.inference.footfall import Footfall
from crowdnet.inference.motion import thumbnail_of
from crowdnet.inference.points import Heads
from crowdnet.media.bars import WHOLE
from crowdnet.scene.zone_files import read_zones

SIZE, GRID = (demo.WIDTH, demo.HEIGHT), (34, 48)
SQUARE = demo._square(np.random.default_rng(0))
CLOTHES = np.random.default_rng(1).integers(20, 200, (50, 2, 3)).tolist()
_CENTRES = np.mgrid[: GRID[0], : GRID[1]][::-1] + 0.5


def path(*stops):
    """From stops of (seconds, x, y) to a head's place at a time, or None outside those times."""
    times, xs, ys = np.transpose(stops)
    return lambda t: (
        (np.interp(t, times, xs), np.interp(t, times, ys)) if times[0] <= t <= times[-1] else None
    )


def picture(heads, post=None):
    """`post` is the left and right of something that stands in front of everyone."""
    pixels = SQUARE.copy()
    for (x, y), n in sorted(((h, n) for n, h in enumerate(heads) if h), key=lambda h: h[0][1]):
        near = (y - demo.HORIZON + 21.5) / (demo.HEIGHT - demo.HORIZON - 50)
        demo._person(pixels, (x - 8) / (demo.WIDTH - 16), near, *CLOTHES[n])
    if post:
        pixels[:, slice(*post)] = 110
    return pixels


def film(paths, seconds, rate, post=None):
    frames = (picture([at(n / rate) for at in paths], post) for n in range(round(seconds * rate)))
    return [with_noise(pixels, 2, n) for n, pixels in enumerate(frames)]


def seen(heads, rng, post=None):
    """What a good network makes of a frame: each head a little out of place, and of about 1."""
    shown = [head for head in heads if head and not (post and post[0] <= head[0] <= post[1])]
    cells = np.reshape(shown, (-1, 2)) / SIZE * GRID[::-1] + rng.normal(0, 0.1, (len(shown), 2))
    density, offsets = map_of(cells, rng.uniform(0.85, 1.15, len(shown)), _CENTRES)
    thumbnail = thumbnail_of(picture(heads, post), GRID[::-1])
    found = Heads(density, offsets, WHOLE, SIZE, 0, thumbnail)
    return Result(float(density.sum()), 0, 0, np.empty(0), density, heads=found)


def map_of(cells, people, centres):
    """A perfect network's density and offsets."""
    to_heads = np.reshape(cells, (-1, 2, 1, 1)) - centres
    shares = np.exp(np.maximum(-2 * (to_heads**2).sum(axis=1), -60))
    shares *= np.reshape(people, (-1, 1, 1)) / shares.sum(axis=(1, 2), keepdims=True)
    offsets = (shares[:, None] * to_heads).sum(axis=0) / shares.sum(axis=0).clip(1e-30)
    return shares.sum(axis=0).astype(np.float32), offsets


def follow(zones, paths, seconds, rate, post=None, seed=0):
    """Every frame's result, with crossings and dwell."""
    Path("zones.yaml").write_text(zones)
    drawn, rng = read_zones(Path("zones.yaml")), np.random.default_rng(seed)
    footfall, results = Footfall(drawn, dwell=bool(drawn.polygons)), []
    for number in range(round(seconds * rate)):
        footfall.see(result := seen([at(number / rate) for at in paths], rng, post), 1 / rate)
        results.append(footfall.report(result))
    footfall.end()
    return [*results, footfall.report(result)]


def totals(results, line="door"):
    return tuple(np.sum([result.crossings[line] for result in results], axis=0).tolist())
