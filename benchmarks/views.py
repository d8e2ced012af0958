"""How often a view is called moved: on real scenes, on changed copies and on other cameras.

python -m benchmarks.views [ROOT]

ROOT holds the data sets, and is $CROWDNET_DATA by default. Those that it lacks are named and left
out. Each view is learnt twice, from its first 4 frames and from its first 20 (from 4 alone if it
has under 30), and both judge every later frame. Changes are made to 20 of those frames.
"""

import argparse
import os
import statistics
from collections import defaultdict
from functools import partial
from itertools import chain, islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import hardware, table
from benchmarks.timing import seconds
from crowdnet.media.geometry import resize, size_of
from crowdnet.media.images import read_image
from crowdnet.media.video import read_video
from crowdnet.media.view import View, learn_view

SHORT_SIDE = 480
SCENES = {
    "Mall": "mall/*/frames/*.jpg",
    "UCSD": "ucsd/ucsdpeds/vidf/*/*.png",
    "MOT16-09": "tracks/MOT16-09.mp4",
    "TUD-Stadtmitte": "tracks/TUD-Stadtmitte.mp4",
    "TUD-Campus": "tracks/TUD-Campus.mp4",
    "Room": "video/*.mp4",
    "Factory 1": "factory/*/images/video2_*.jpg",
    "Factory 2": "factory/*/images/video[35]_*.jpg",
    **{f"Clinic {n}": f"clinic/valid/images/{n}-*.jpg" for n in (1, 2, 3)},
}
# The bus stations' file names give the time but not the camera, of which there are about twenty.
# These spans of names, each from its first name up to its second, show one camera.
BUS_STATIONS = {
    "Bus 1": ["1-20170419103541 1-2017041911", "1-20170506152447 1-20170506163038"],
    "Bus 2": ["1-2016 1-20160620091411", "1-20170506104237 1-20170506122225"],
    "Bus 3": ["1-20170419135557 1-20170419135850", "1-20170506163038 1-20170506170149"],
    "Bus 4": ["2-20170419090201 2-20170419091210", "2-20170506124051 2-20170506145132"],
    "Bus 5": ["2-20170322 2-20170323", "2-20170505 2-20170506", "2-20170506192106 2-2017050621"],
    "Bus 6": ["2-20170506145749 2-20170506171012", "2-2017050621 2-20170507"],
}
MANY_VIEWS = [
    "shanghaitech/part_A*/train_data/images/*.jpg",
    "shanghaitech/part_B*/train_data/images/*.jpg",
    "houses/*.jpg",
    "campus/train2017/*.jpg",
    "coco/images/*.jpg",
    "lobbies/valid/images/*.jpg",
    "bus_station/*/frame/*.jpg",
]


def warped(pixels, right=0, down=0, zoom=1.0):
    """Shifts are in pixels of a 640x480 frame. What comes into view is a mirror image."""
    width, height = size_of(pixels)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), 0, zoom)
    matrix[:, 2] += right * width / 640, down * height / 480
    return cv2.warpAffine(pixels, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)


def compressed(pixels, quality):
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 1)


def dark(pixels):
    noise = 4 * np.random.default_rng(0).standard_normal((*pixels.shape[:2], 1), np.float32)
    dimmed = 40 * (pixels / np.float32(255)) ** 1.5 + noise
    return compressed(dimmed.clip(0, 255).astype(np.uint8), 60)


def infrared(pixels):
    """Grey, from the red channel, and lit from the middle."""
    down, across = (cv2.getGaussianKernel(side, side / 3) for side in pixels.shape[:2])
    lit = pixels[..., 0] * (down / down.max()) * (across / across.max()).T
    return cv2.cvtColor(lit.astype(np.uint8), cv2.COLOR_GRAY2RGB)


def hidden(pixels):
    """A dark figure close to the lens, over about 60% of the frame."""
    width, height = size_of(pixels)
    centre, axes = (width // 2, height * 2 // 3), (width * 3 // 8, height * 2 // 3)
    return cv2.ellipse(pixels.copy(), centre, axes, 0, 0, 360, (40, 35, 50), -1)


def lamps(pixels):
    """A night at full gain, in which only the brightest twentieth of the scene shows."""
    noise = 15 * np.random.default_rng(0).standard_normal((*pixels.shape[:2], 1), np.float32)
    lit = pixels[..., 1:2] > np.quantile(pixels[::4, ::4, 1], 0.95)
    return compressed((np.where(lit, pixels, 30) + noise).clip(0, 255).astype(np.uint8), 60)


def filled(pixels, crowd):
    """A dense crowd over all but the top 15% of the frame."""
    width, height = size_of(pixels)
    top = round(0.15 * height)
    return np.vstack([pixels[:top], resize(crowd[len(crowd) // 4 :], (width, height - top))])


def coarse(pixels):
    width, height = size_of(pixels)
    return resize(compressed(resize(pixels, (width // 2, height // 2)), 20), (width, height))


CHANGES = {
    "No move: dark and noisy": dark,
    "No move: lamps in the noise of a night": lamps,
    "No move: imitated infrared": infrared,
    "No move: 60% hidden": hidden,
    "No move: half the size, JPEG quality 20": coarse,
    "No move: shake of 8 by 6 pixels": partial(warped, right=8, down=6),
    **{f"Pan of {n} pixels": partial(warped, right=n) for n in (32, 130, 260)},
    "Tilt of 60 pixels": partial(warped, down=60),
    **{f"Zoom of {n}": partial(warped, zoom=n) for n in (0.8, 1.1, 1.25, 1.5, 2)},
}


def scenes(root):
    def named(pattern):
        return sorted(root.glob(pattern), key=lambda path: path.name)

    found = {name: named(pattern) for name, pattern in SCENES.items()}
    bus = named("bus_station/*/frame/*.jpg")
    for name, spans in BUS_STATIONS.items():
        found[name] = [p for a, b in map(str.split, spans) for p in bus if a <= p.name < b]
    if missing := [name for name, paths in found.items() if not paths]:
        print("Not found:", ", ".join(missing))
    return {name: paths for name, paths in found.items() if paths}


def frames(paths):
    for path in paths:
        if path.suffix == ".mp4":
            yield from (frame.picture(SHORT_SIDE).at(SHORT_SIDE) for frame in read_video(path))
        else:
            yield read_image(path, SHORT_SIDE).at(SHORT_SIDE)


def watch(paths):
    """A scene's views, their false alarms, the time of each check and a sample of its frames."""
    stream = frames(paths)
    first = list(islice(stream, 30))
    counts = (4, 20) if len(first) == 30 else (4,)
    views = [View(learn_view(first[:count])) for count in counts]
    rng, alarms, times, sample = np.random.default_rng(0), [], [], []
    for index, pixels in enumerate(chain(first[counts[-1] :], stream)):
        times.append(seconds(partial(views[-1].is_moved, pixels)))
        alarms.append(any(view.is_moved(pixels) for view in views))
        if index < 20:
            sample.append(pixels)
        elif (place := rng.integers(index + 1)) < 20:
            sample[place] = pixels
    return views, alarms, times, sample


def taken_for_one_view(root):
    """Draws from sets of many views. All get one size, so that their shapes give nothing away."""
    rng = np.random.default_rng(0)
    for pattern in MANY_VIEWS:
        if paths := sorted(root.glob(pattern)):
            pool = [resize(p, (640, 480)) for p in frames(rng.permutation(paths)[:60])]
            for count in (4, 20, 48) * 10:
                yield bool(learn_view([pool[n] for n in rng.permutation(len(pool))[:count]]))


def share(flags):
    return f"{sum(flags)} of {len(flags)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=os.getenv("CROWDNET_DATA", "data"))
    root = parser.parse_args().root
    cv2.setNumThreads(1)
    watched = {name: watch(paths) for name, paths in scenes(root).items()}

    crowds = {
        part: list(frames(sorted(root.glob(f"shanghaitech/part_{part}*/test_data/images/*"))[:30]))
        for part in "AB"
    }

    rows, moved, searches = [], defaultdict(list), []
    for name, (views, alarms, times, sample) in watched.items():
        for change, apply in CHANGES.items():
            moved[change] += [view.is_moved(p) for p in map(apply, sample) for view in views]
        for pixels in map(filled, sample, crowds["A"], strict=False):
            moved["No move: 85% filled by a crowd"] += [view.is_moved(pixels) for view in views]
        for part, pictures in crowds.items():
            for pixels in (resize(picture, size_of(sample[0])) for picture in pictures):
                moved[f"A crowd of ShanghaiTech {part}"] += [v.is_moved(pixels) for v in views]
        others = [p for other, (*_, theirs) in watched.items() if other != name for p in theirs[:5]]
        others = [resize(pixels, size_of(sample[0])) for pixels in others]
        elsewhere = [view.is_moved(pixels) for pixels in others for view in views]
        moved["Another camera, at the same size"] += elsewhere
        searches += [seconds(partial(views[-1].is_moved, pixels)) for pixels in others]
        known = share([view.size is not None for view in views])
        rows.append((name, known, share(alarms), share(elsewhere), 1e3 * statistics.median(times)))

    header = ["Scene", "Views learnt", "False alarms", "Other cameras moved", "ms a frame"]
    changes = [(change, share(flags)) for change, flags in moved.items()]
    print(hardware(), table(header, rows), table(["Change", "Moved"], changes), sep="\n\n")
    print(f"\nSets of many views taken for one: {share(list(taken_for_one_view(root)))}")
    if searches:
        print(f"A frame of another camera takes {1e3 * statistics.median(searches):.2f} ms.")


if __name__ == "__main__":
    main()
