"""Write label files as tools do, and read them as `train` and `eval` do."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import save_video

from crowdnet import InputError
from crowdnet.labels import folder


def read(root, **options):
    return folder.read(root, Path.cwd(), **options)


def counts(root, **options):
    return [frame.count for frame in read(root, **options).train]


def faults(root, **options):
    with pytest.raises(InputError) as error:
        read(root, **options)
    return str(error.value)


def labelme(path, *shapes, size=(200, 100)):
    shapes = [
        {"label": label, "shape_type": kind, "points": points} for label, kind, points in shapes
    ]
    image = {"imagePath": f"{path.stem}.jpg", "imageWidth": size[0], "imageHeight": size[1]}
    path.write_text(json.dumps({"shapes": shapes, **image}))


def labelled(root, **options):
    """Each frame's count, by its file's name and its number."""
    return {(Path(f.source).name, f.frame): f.count for f in read(root, **options).train}


def clip(path, frames=10):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    shade = sum(str(path).encode()) % 100
    return save_video(path, [np.full((48, 64, 3), shade + n, np.uint8) for n in range(frames)])
