"""Tiny data sets in the layouts that their authors publish."""

import io
import struct

import numpy as np
from helpers import save_noise
from PIL import Image
from scipy.io import savemat

SIZE = (64, 48)


def cells(items):
    array = np.empty((1, len(items)), object)
    array[0, :] = None
    for place, item in enumerate(items):
        array[0, place] = item
    return array


def heads(count):
    return np.random.default_rng(count).uniform((1, 1), (30, 47), (count, 2))


def mall(root, counts=(3, 200, 5, 6, 7, 8, 9, 10, 11, 12)):
    folder = root / "mall_dataset"
    for number in range(len(counts)):
        save_noise(folder / f"frames/seq_{number + 1:06d}.jpg")
    frames = cells([{"loc": heads(count)} for count in counts])
    savemat(folder / "mall_gt.mat", {"count": np.uint8(counts)[:, None], "frame": frames})
    savemat(folder / "perspective_roi.mat", {"pMapN": np.ones(SIZE[::-1])})


def ucsd(root, clips=range(10), video="ucsdpeds/vidf", frames=3):
    """Clip n has n + 1 people on the walkway (the left half), one beside it, one out of view."""
    labels = root / "vidf-cvpr"
    labels.mkdir(parents=True)
    mask = np.zeros(SIZE[::-1], np.uint8)
    mask[:, :32] = 1
    savemat(labels / "vidf1_33_roi_mainwalkway.mat", {"roi": {"mask": mask}})
    savemat(labels / "vidf1_33_dmap3.mat", {"dmap": {"pmapxy": np.ones(mask.shape)}})
    for clip in range(10):
        name = f"vidf1_33_{clip:03d}"
        directions = cells([np.full((1, frames), n, np.uint8) for n in (clip, 1)])
        savemat(labels / f"{name}_count_roi_mainwalkway.mat", {"count": directions})
        people = np.pad([*heads(clip + 1), (50, 20), (-4, 20)], ((0, 0), (0, 1)))
        savemat(labels / f"{name}_frame_full.mat", {"frame": cells([{"loc": people}] * frames)})
        for number in range(frames if clip in clips else 0):
            save_noise(root / video / f"{name}.y/{name}_f{number + 1:03d}.png")


def shanghaitech(root, part, truth):
    for split in ("train_data", "test_data"):
        (root / part / split / truth).mkdir(parents=True)
        for number in (1, 2, 10):
            save_noise(root / part / split / f"images/IMG_{number}.jpg")
            info = cells([{"location": heads(number), "number": number}])
            savemat(root / part / split / truth / f"GT_IMG_{number}.mat", {"image_info": info})


def caltech(root, people, padding=8):
    """Frame n is a flat grey of 20 n, with `people[n]` persons and one group."""
    video = root / "Train/set00/set00/V000.seq"
    video.parent.mkdir(parents=True)
    content = bytearray(b"\xed\xfe".ljust(1024, b"\0"))
    struct.pack_into("<7I", content, 548, *SIZE, 24, 8, 0, 102, 999)
    for number in range(len(people)):
        image = io.BytesIO()
        Image.new("RGB", SIZE, (20 * number,) * 3).save(image, "JPEG")
        content += struct.pack("<I", image.tell() + 4) + image.getvalue() + bytes(padding)
    video.write_bytes(content)

    def objects(count):
        boxes = [(1, np.array([[11.0, 5, 10, 30]]))] * count + [(2, np.array([[1.0, 1, 9, 9]]))]
        return (
            np.array([boxes], dtype=[("id", object), ("pos", object)])
            if count
            else np.zeros((0, 0))
        )

    labels = root / "annotations/annotations/set00/V000.vbb"
    labels.parent.mkdir(parents=True)
    record = {"objLists": cells(list(map(objects, people))), "objLbl": cells(["person", "people"])}
    savemat(str(labels), {"A": record}, appendmat=False)
