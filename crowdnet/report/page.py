"""report.html: one page that needs no other file and no network."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image

from crowdnet.inference.counter import Result
from crowdnet.labels.records import LabelledFrame
from crowdnet.media.status import Status
from crowdnet.report import figures, overlay
from crowdnet.report.metrics import Progress, usual_error, verdict

_PICTURE_SIDE = 420


class Scored(NamedTuple):
    frame: LabelledFrame
    predicted: float
    low: float
    high: float

    @property
    def error(self) -> float:
        return self.predicted - self.frame.count


@dataclass(frozen=True)
class Report:
    title: str
    rows: Sequence[Scored]
    worst: Sequence[tuple[Scored, Result]]
    metrics: Mapping[str, float]
    history: Sequence[Mapping[str, float]] = ()
    guess: float | None = None
    """The MAE of always guessing the training frames' mean count."""
    left_out: Mapping[Status, Sequence[LabelledFrame]] = field(default_factory=dict)
    """The frames that got no count, by the reason."""
    progress: Progress | None = None

    @property
    def verdict(self) -> str:
        return verdict(usual_error([row.error for row in self.rows]), self.progress)

    @property
    def people(self) -> float:
        """In a frame, on average."""
        return float(np.mean([row.frame.count for row in self.rows]))

    @property
    def notes(self) -> list[str]:
        """What a reader must know to trust the figures."""
        notes = [
            f"Left out {len(frames)} {status} frame(s) with no count, such as {frames[0].name}: "
            f"{status.meaning}"
            for status, frames in self.left_out.items()
        ]
        if trained_on := self.metrics.get("trained_on"):
            notes.append(
                f"The model was trained on {trained_on} of these {len(self.rows)} frames, "
                "so its error on new frames will be larger"
            )
        return notes

    @cached_property
    def figures(self) -> dict[str, Image.Image]:
        truth, count, low, high = np.array([(r.frame.count, *r[1:]) for r in self.rows]).T
        drawn = {
            "Counts over time": figures.over_time(truth, count, low, high),
            "Predicted against true": figures.scatter(truth, count),
            "Error by count": figures.error_by_count(truth, count),
        }
        for key, name in (("train/loss", "Training loss"), ("val/mae", "Validation MAE")):
            if rounds := [each for each in self.history if key in each]:
                drawn[name] = figures.curve(rounds, key, name)
        return {name: figures.as_image(figure) for name, figure in drawn.items()}

    @cached_property
    def worst_pictures(self) -> list[Image.Image]:
        pictures = [(row.frame.read(_PICTURE_SIDE), result) for row, result in self.worst]
        drawn = (
            overlay.draw(picture, result, overlay.overlay_size(picture.size, _PICTURE_SIDE))
            for picture, result in pictures
        )
        return list(map(Image.fromarray, drawn))


def write_page(path: Path, report: Report) -> None:
    templates = Environment(loader=PackageLoader("crowdnet.report", "."), autoescape=True)
    templates.filters["data_url"] = _data_url
    page = templates.get_template("page.html").render(report=report)
    path.write_text(page, encoding="utf-8", errors="replace")


def _data_url(image: Image.Image, kind: str) -> str:
    file = io.BytesIO()
    image.save(file, kind)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
