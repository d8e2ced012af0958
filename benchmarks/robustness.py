"""How far a count moves when one of Mall's test frames is saved in another way.

python -m benchmarks.robustness [MODEL.onnx]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import MALL, dataset, table
from crowdnet import Counter


def sixteen_bits(image):
    return Image.fromarray(np.asarray(image.convert("L")).astype(np.uint16) * 257)


WAYS = {
    "grey": ("tiff", lambda image: image.convert("L")),
    "16-bit grey": ("tiff", sixteen_bits),
    "256 colours": ("tiff", lambda image: image.convert("P", palette=Image.Palette.ADAPTIVE)),
    "CMYK JPEG": ("jpg", lambda image: image.convert("CMYK")),
    "twice the size": ("jpg", lambda image: image.resize((1280, 960))),
    "three times the size": ("jpg", lambda image: image.resize((1920, 1440))),
    "half the size": ("jpg", lambda image: image.resize((320, 240))),
}


def main():
    counter = Counter(*sys.argv[1:])
    images = [Image.fromarray(frame.read(None).pixels) for frame in dataset(MALL).test[::24]]
    counts, rows = np.array([counter(image).count for image in images]), []
    with tempfile.TemporaryDirectory() as scratch:
        for name, (ending, change) in WAYS.items():
            path, again = Path(scratch, f"saved.{ending}"), []
            for image in images:
                change(image).save(path, **({"quality": 95} if ending == "jpg" else {}))
                again.append(counter(path).count)
            moves = np.array(again) / counts - 1
            shown = (moves.mean(), np.median(np.abs(moves)), np.abs(moves).max())
            rows.append((name, *(f"{value:.1%}" for value in shown)))
    print(table(["Saved as", "Mean shift", "Median change", "Largest change"], rows))


if __name__ == "__main__":
    main()
