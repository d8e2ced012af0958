"""The clicks that it takes to correct `crowdnet label`'s proposals, against labelling from nothing.

python -m benchmarks.label_clicks [NAME...]

A simulated user goes through the twenty picked frames in order, and turns each one's proposals
into its true points. A proposal within 1/48 of the short side of a head is left alone, one within
three times that is dragged, and any other is removed. A drag, a removal and an addition are one
click each, and labelling from nothing is one click a head.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.harness import MALL, dataset, hardware, table
from crowdnet import Counter
from crowdnet.web.labelling.footage import Recordings
from crowdnet.web.labelling.frames import as_points
from crowdnet.web.labelling.workspace import Workspace

FRAMES, NEAR = 20, 1 / 48


def scene(half, name):
    from crowdnet.datasets.scenes import Scenes

    root = Path(dataset(MALL).train[0].source).parents[3]
    return Scenes(root, Path(), "", "").half(half, 400, [name])[name]


SCENES = {
    "mall-train": lambda: dataset(MALL).train,
    "mall-test": lambda: dataset(MALL).test,
    "bus-station": lambda: scene("choose", "A bus station from above"),
    "cafe": lambda: scene("choose", "A cafe from above"),
    "classroom": lambda: scene("report", "A classroom"),
}


def correct(shown, truth, near):
    """The points that the user ends with, and how many they added, removed and dragged."""
    gaps = cdist(np.reshape(shown, (-1, 2)), truth)
    cost = (gaps > near).astype(int) + (gaps > 3 * near)
    rows, columns = linear_sum_assignment(cost + 1e-6 * gaps)
    kept, dragged = (cost[rows, columns] == n for n in (0, 1))
    points = truth.copy()
    points[columns[kept]] = np.reshape(shown, (-1, 2))[rows[kept]]
    found = kept.sum() + dragged.sum()
    return points, np.array([len(truth) - found, len(shown) - found, dragged.sum()])


def picked(frames, folder, number=FRAMES):
    """An open workspace with its picks made, and the true label of each of its frames."""
    files = [Path(frame.source) for frame in frames]
    footage = Recordings(Path(files[0].anchor), files)
    workspace = Workspace(folder, footage)
    workspace.collector.pick_from(footage, number)
    by_name = {footage.name_of(Path(frame.source)): frame for frame in frames}
    return workspace, [(frame, by_name[frame.draft.shot]) for frame in workspace.frames.all()]


def measure(name, scratch):
    workspace, frames = picked(SCENES[name](), scratch)
    counter, heads, plain, clicks = Counter(), 0, 0, 0
    with workspace:
        for frame, label in frames:
            truth, near = label.points * frame.draft.size, NEAR * min(frame.draft.size)
            points, needed = correct(workspace.frame(frame.id)["points"], truth, near)
            workspace.frames.edit(frame.id, as_points(points), decision="confirm")
            plain += correct(counter(frame.image).points, truth, near)[1].sum()
            heads, clicks = heads + len(truth), clicks + needed
    return name, heads, *clicks.tolist(), f"{clicks.sum() / heads:.0%}", f"{plain / heads:.0%}"


def main():
    rows = []
    for name in sys.argv[1:] or SCENES:
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(measure(name, Path(scratch)))
    header = ["Scene", "Heads", "Added", "Removed", "Dragged", "Clicks", "From `result.points`"]
    print(hardware(), table(header, rows), sep="\n\n")


if __name__ == "__main__":
    main()
