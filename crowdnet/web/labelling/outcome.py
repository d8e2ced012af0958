"""What a run has gained over the ready model, for the page to show."""

import csv
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from crowdnet.errors import InputError
from crowdnet.inference.counter import Counter, Result
from crowdnet.labels.records import inside
from crowdnet.media.geometry import Picture
from crowdnet.media.images import read_image
from crowdnet.report.run_files import RunFiles
from crowdnet.web.labelling.frames import Frames


def outcome(model: Path, frames: Frames) -> dict[str, Any]:
    """After is what the run's trial fits counted on the frames that each had not seen.

    Before is what `crowdnet count` gives with the ready model, inside the run's region.
    """
    ready, trained = Counter(), Counter(model)
    region = np.array(trained.model.description.region or [[1]], np.float32)
    by_name = {frame.image.name: frame for frame in frames.all()}
    rows: list[dict[str, Any]] = []
    with RunFiles(model.parent).predictions.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if frame := by_name.get(Path(row["source"]).name):
                before = _within(ready(read_image(frame.image)), region)
                scores = {"truth": round(float(row["truth"])), "after": float(row["count"])}
                shown = {"id": frame.id, "title": frame.draft.title, "size": frame.draft.size}
                if before:
                    rows.append(shown | scores | {"before": before["count"], "points": frame.label})
    if not rows:
        raise InputError(f"The frames that {model} was trained on are gone; train again.")
    errors = {
        key: float(np.mean([abs(row[key] - row["truth"]) for row in rows]))
        for key in ("before", "after")
    }
    spares = [
        {"id": number, **pair}
        for number, spare in enumerate(frames.folder.spares)
        if spare.is_file() and (pair := _pair(read_image(spare), ready, trained, region))
    ]
    return {**errors, "frames": rows, "spares": spares}


def _pair(picture: Picture, ready: Counter, trained: Counter, region: Any) -> dict[str, Any] | None:
    try:
        before = _within(ready(picture), region)
        after = _within(trained(picture), np.ones((1, 1), np.float32))
    except InputError:  # it has another shape than the view
        return None
    return {"size": picture.size, "before": before, "after": after} if before and after else None


def _within(result: Result, region: Any) -> dict[str, Any] | None:
    """A result's count and points in a region. None if it has no count."""
    if np.isnan(result.count):
        return None
    if result.heads is None or result.density is None:
        return {"count": result.count, "points": []}
    shares = cv2.resize(region, result.density.shape[::-1], interpolation=cv2.INTER_AREA)
    points = result.heads.upright(result.people).astype(np.float32)
    points = points[inside(region, points)] * result.heads.size
    return {"count": float((result.density * shares).sum()), "points": points.round(1).tolist()}
