"""Footage in which every person's track is labelled, for the benchmarks of lines and of dwell.

`mot/` under $CROWDNET_DATA holds sequences of the MOTChallenge (Leal-Taixé, Milan, Reid, Roth and
Schindler; CC BY-NC-SA 3.0) as they are published: `NAME/img1`, `NAME/gt` and `NAME/seqinfo.ini`.
`tracks/` holds others of them as `NAME.mp4` and `NAME.txt`.

| Folder in `mot/` | Filmed by | Our copy is from the GitHub repository |
|---|---|---|
| PETS09-S2L1 | Ferryman and Shahrokni, 2009 | st235/HSE.DeepLearning at 81a620f, `data/sequences` |
| KITTI-17 | Geiger, Lenz and Urtasun, 2012 | the same |
| MOT16-11 | the MOTChallenge, with a moving camera | the same |

ADL-Rundle-6 is the same footage as MOT16-09, so it must not be added to the half that chooses.
"""

import json
import tempfile
from collections.abc import Callable
from configparser import ConfigParser
from fractions import Fraction
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.harness import DATA, save_video
from crowdnet import Counter
from crowdnet.datasets.matlab import read_variable
from crowdnet.media.geometry import head_in_body
from crowdnet.media.images import read_image
from crowdnet.media.video import read_video


class Sequence(NamedTuple):
    name: str
    readers: Callable
    rate: int
    mask: np.ndarray
    """The part of the frame that is labelled."""
    tracks: list
    """Each person's rows of frame, x and y."""
    point_in_box: Callable
    video: Path | None = None

    def watch(self, model, zones, thinning=1, **options):
        """The results as a user would get them: from a video and a zone file."""
        with tempfile.TemporaryDirectory() as scratch:
            (zone_file := Path(scratch, "zones.json")).write_text(json.dumps(zones))
            video = self.video
            if thinning > 1 or not video:
                frames = (read(None).pixels for read in islice(self.readers(), 0, None, thinning))
                rate, video = Fraction(self.rate, thinning), Path(scratch, "thinned.mp4")
                save_video(video, frames, rate, preset="ultrafast", qp="0")
            yield from Counter(model, zone_file).watch(video, **options)


def ucsd(clip):
    """Its labels are at the bodies' centres, and only the walkway is counted."""
    name, labels = f"vidf1_33_{clip:03d}", DATA / "ucsd/vidf-cvpr"
    files = sorted((DATA / f"ucsd/ucsdpeds/vidf/{name}.y").glob("*.png"))
    people = read_variable(labels / f"{name}_people_full.mat", "people").ravel()
    return Sequence(
        f"UCSD, clip {clip}",
        lambda: (partial(read_image, file) for file in files),
        10,
        read_variable(labels / "vidf1_33_roi_mainwalkway.mat", "roi")[0, 0]["mask"],
        [person["loc"][0, 0][:, [2, 0, 1]] - (1, 0.5, 0.5) for person in people],
        lambda left, top, width, height: (left + width / 2, top + height / 2),
    )


def mot_folder(name):
    folder, info = DATA / "mot" / name, ConfigParser()
    info.read_string((folder / "seqinfo.ini").read_text())
    files, rate = sorted(folder.glob("img1/*.jpg")), info.getint("Sequence", "frameRate")
    return _mot(name, lambda: (partial(read_image, f) for f in files), rate, folder / "gt/gt.txt")


def mot_video(name, rate):
    video = DATA / f"tracks/{name}.mp4"
    labels = video.with_suffix(".txt")
    return _mot(name, lambda: (frame.picture for frame in read_video(video)), rate, labels, video)


def _mot(name, readers, rate, labels, video=None):
    rows = np.loadtxt(labels, delimiter=",")
    if rows.shape[1] == 9:  # MOT16 has other classes than pedestrians
        rows = rows[rows[:, 7] == 1]
    heads = np.stack([rows[:, 0] - 1, *head_in_body(*rows[:, 2:6].T)], axis=1)
    mask = np.ones(next(readers())(None).size[::-1], bool)
    tracks = [heads[rows[:, 1] == person] for person in np.unique(rows[:, 1])]
    return Sequence(name, readers, rate, mask, tracks, head_in_body, video)


HALVES = {
    "choose": [
        partial(mot_video, "TUD-Campus", 25),
        *(partial(mot_folder, name) for name in ("KITTI-17", "MOT16-11")),
    ],
    "report": [
        partial(mot_video, "TUD-Stadtmitte", 25),
        partial(mot_video, "MOT16-09", 30),
        partial(mot_folder, "PETS09-S2L1"),
    ],
}
CLIPS = {"choose": (4, 5), "report": (2, 8)}


def add_options(parser):
    parser.add_argument("model", nargs="?", help="for the MOTChallenge; the ready one by default")
    parser.add_argument("--ucsd", type=Path, help="a model trained on UCSD's clips 4 and 5")
    parser.add_argument("--half", choices=list(HALVES), default="report")


def chosen(options):
    """Each sequence with its model."""
    clips = [(ucsd(clip), options.ucsd) for clip in CLIPS[options.half] if options.ucsd]
    return clips + [(read(), options.model) for read in HALVES[options.half]]
