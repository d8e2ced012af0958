"""The error of line crossings, beside that of YOLO11n with ByteTrack.

python -m benchmarks.crossings [MODEL.onnx] [--ucsd MODEL.onnx] [--yolo FOLDER] [--half choose]

MODEL is for the MOTChallenge sequences, and is the ready one by default. `--ucsd` takes a model
that was trained on UCSD's clips 4 and 5. Choose on `--half choose`; the other half is for
reporting. ByteTrack is that of the `trackers` package, which asks for a second OpenCV, so:

    pip install --no-deps trackers supervision pydeprecate defusedxml
"""

import argparse
import json
import tempfile
from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.harness import DATA, hardware, save_video, table
from benchmarks.yolo import Yolo
from crowdnet import Counter
from crowdnet.datasets.matlab import read_variable
from crowdnet.media.geometry import head_in_body
from crowdnet.media.images import read_image
from crowdnet.media.video import read_video

MARGIN = 6
"""Pixels on each side of a line."""
LINES, SIX = 27, slice(3, None, 4)
"""Evenly spaced upright lines. Six cross so few people that luck decides, so both are scored."""
SLOW = 6
"""The frames a second, roughly, to which each sequence is also thinned."""
HALVES = {
    "choose": ((4, 5), {"TUD-Campus": 25}),
    "report": ((2, 8), {"TUD-Stadtmitte": 25, "MOT16-09": 30}),
}


class Sequence(NamedTuple):
    name: str
    readers: Callable
    rate: int
    mask: np.ndarray
    """Where the lines may run."""
    tracks: list
    """Each person's rows of frame, x and y."""
    point_in_box: Callable
    video: Path | None = None

    @property
    def lines(self):
        """Each one's x, top and bottom."""
        across = (np.arange(1, LINES + 1) / (LINES + 1) * self.mask.shape[1]).tolist()
        return [(x, *np.flatnonzero(self.mask[:, int(x)])[[0, -1]] + (0, 1)) for x in across]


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


def mot(name, rate):
    video, rows = (
        DATA / f"tracks/{name}.mp4",
        np.loadtxt(DATA / f"tracks/{name}.txt", delimiter=","),
    )
    if rows.shape[1] == 9:  # MOT16 has other classes than pedestrians
        rows = rows[rows[:, 7] == 1]
    heads = np.stack([rows[:, 0] - 1, *head_in_body(*rows[:, 2:6].T)], axis=1)
    return Sequence(
        name,
        lambda: (frame.picture for frame in read_video(video)),
        rate,
        np.ones(next(read_video(video)).picture().size[::-1], bool),
        [heads[rows[:, 1] == person] for person in np.unique(rows[:, 1])],
        head_in_body,
        video,
    )


def crossed(tracks, lines):
    """(lines, 2): the passes from `MARGIN` left of a line to as far right, and those back."""
    totals = np.zeros((len(lines), 2), int)
    for _, xs, ys in (np.transpose(track) for track in tracks if len(track)):
        for total, (x, top, bottom) in zip(totals, lines, strict=True):
            clear = np.flatnonzero(np.abs(xs - x) >= MARGIN)
            for change in np.flatnonzero(np.diff(xs[clear] > x)):
                first, last = clear[change : change + 2]
                at_line = first + np.abs(xs[first : last + 1] - x).argmin()
                total[int(xs[first] > x)] += top <= ys[at_line] <= bottom
    return totals


def crowdnet_totals(sequence, model, every):
    """As a user would get them: from a video and a zone file."""
    lines = {
        f"at{n}": {"line": [[x, int(top)], [x, int(bottom)]], "inside": [x + 1, 0]}
        for n, (x, top, bottom) in enumerate(sequence.lines)
    }
    with tempfile.TemporaryDirectory() as scratch:
        (zones := Path(scratch, "zones.json")).write_text(json.dumps(lines))
        video = sequence.video
        if every > 1 or not video:
            frames = (read(None).pixels for read in islice(sequence.readers(), 0, None, every))
            rate, video = Fraction(sequence.rate, every), Path(scratch, "thinned.mp4")
            save_video(video, frames, rate, preset="ultrafast", qp="0")
        results = Counter(model, zones).watch(video, every="10s")
        return np.sum([list(result.crossings.values()) for result in results], axis=0)


def bytetrack_totals(sequence, detections, every):
    """With the thresholds that Ultralytics gives ByteTrack, and the rule that judges the labels."""
    import supervision
    from trackers import ByteTrackTracker

    tracker = ByteTrackTracker(
        frame_rate=sequence.rate / every,
        track_activation_threshold=0.25,
        high_conf_det_threshold=0.25,
        minimum_iou_threshold=0.2,
    )
    tracks = defaultdict(list)
    for frame, (boxes, scores) in enumerate(detections[::every]):
        corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
        found = tracker.update(supervision.Detections(corners, confidence=scores))
        for person, (left, top, right, bottom) in zip(found.tracker_id, found.xyxy, strict=True):
            point = sequence.point_in_box(left, top, right - left, bottom - top)
            tracks[person].append((frame, *point))
    tracks.pop(-1, None)
    return crossed(tracks.values(), sequence.lines)


def row(sequence, method, totals):
    """`totals(every)` are a method's crossings on every so many frames."""
    frames, every = sum(1 for _ in sequence.readers()), round(sequence.rate / SLOW)
    shown = [track[track[:, 0] <= (frames - 1) // every * every] for track in sequence.tracks]
    truth, found = crossed(sequence.tracks, sequence.lines), totals(1)

    def error(found, truth):
        return f"{np.abs(found - truth).sum() / truth.sum():.0%}"

    six = truth[SIX].sum(), error(found[SIX], truth[SIX])
    thinned = error(totals(every), crossed(shown, sequence.lines))
    return sequence.name, method, *six, truth.sum(), error(found, truth), found.sum(), thinned


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?")
    parser.add_argument("--ucsd", type=Path)
    parser.add_argument("--yolo", type=Path)
    parser.add_argument("--half", choices=list(HALVES), default="report")
    options = parser.parse_args()
    (clips, videos), rows = HALVES[options.half], []
    sequences = [(ucsd(clip), options.ucsd) for clip in clips if options.ucsd]
    sequences += [(mot(name, rate), options.model) for name, rate in videos.items()]
    yolo = options.yolo and Yolo(options.yolo)
    for sequence, model in sequences:
        rows.append(row(sequence, "crowdnet", partial(crowdnet_totals, sequence, model)))
        if yolo:
            detections = [yolo.boxes(read(None).pixels, 0.1) for read in sequence.readers()]
            totals = partial(bytetrack_totals, sequence, detections)
            rows.append(row(sequence, "YOLO11n, ByteTrack", totals))
    header = ["Sequence", "Method", "True, 6 lines", "Error", f"True, {LINES} lines", "Error"]
    print(hardware(), table([*header, "Counted", "Error, thinned"], rows), sep="\n\n")


if __name__ == "__main__":
    main()
