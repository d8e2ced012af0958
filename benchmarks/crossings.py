"""The error of line crossings, beside that of YOLO11n with ByteTrack.

python -m benchmarks.crossings [MODEL.onnx] [--ucsd MODEL.onnx] [--yolo FOLDER] [--half choose]

Choose on `--half choose`; the other half is for reporting. `sequences.py` lists the footage.
ByteTrack is that of the `trackers` package, which asks for a second OpenCV, so:

    pip install --no-deps trackers supervision pydeprecate defusedxml
"""

import argparse
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import sequences
from benchmarks.harness import hardware, table
from benchmarks.yolo import Yolo

MARGIN = 6
"""Pixels on each side of a line."""
LINES, SIX = 27, slice(3, None, 4)
"""Evenly spaced upright lines. Six cross so few people that luck decides, so both are scored."""
SLOW = 6
"""The frames a second, roughly, to which each sequence is also thinned."""


def lines_of(sequence):
    """Each one's x, top and bottom."""
    across = (np.arange(1, LINES + 1) / (LINES + 1) * sequence.mask.shape[1]).tolist()
    return [(x, *np.flatnonzero(sequence.mask[:, int(x)])[[0, -1]] + (0, 1)) for x in across]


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


def zone_file(sequence):
    return {
        f"at{n}": {"line": [[x, int(top)], [x, int(bottom)]], "inside": [x + 1, 0]}
        for n, (x, top, bottom) in enumerate(lines_of(sequence))
    }


def crowdnet_totals(sequence, model, thinning):
    results = sequence.watch(model, zone_file(sequence), thinning, every="10s")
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
    return crossed(tracks.values(), lines_of(sequence))


def row(sequence, method, totals):
    """`totals(every)` are a method's crossings on every so many frames."""
    frames, every = sum(1 for _ in sequence.readers()), round(sequence.rate / SLOW)
    shown = [track[track[:, 0] <= (frames - 1) // every * every] for track in sequence.tracks]
    truth, found = crossed(sequence.tracks, lines_of(sequence)), totals(1)

    def error(found, truth):
        return f"{np.abs(found - truth).sum() / truth.sum():.0%}"

    six = truth[SIX].sum(), error(found[SIX], truth[SIX])
    thinned = error(totals(every) if every > 1 else found, crossed(shown, lines_of(sequence)))
    return sequence.name, method, *six, truth.sum(), error(found, truth), found.sum(), thinned


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    sequences.add_options(parser)
    parser.add_argument("--yolo", type=Path)
    options = parser.parse_args()
    yolo, rows = options.yolo and Yolo(options.yolo), []
    for sequence, model in sequences.chosen(options):
        rows.append(row(sequence, "crowdnet", partial(crowdnet_totals, sequence, model)))
        if yolo:
            detections = [yolo.boxes(read(None).pixels, 0.1) for read in sequence.readers()]
            totals = partial(bytetrack_totals, sequence, detections)
            rows.append(row(sequence, "YOLO11n, ByteTrack", totals))
    header = ["Sequence", "Method", "True, 6 lines", "Error", f"True, {LINES} lines", "Error"]
    print(hardware(), table([*header, "Counted", "Error, thinned"], rows), sep="\n\n")


if __name__ == "__main__":
    main()
