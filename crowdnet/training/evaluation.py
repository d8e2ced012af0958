"""Score results against labels, and write what a run or `crowdnet eval` leaves behind."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from crowdnet.data.records import LabelledFrame
from crowdnet.inference.counter import Counter, Result
from crowdnet.report.page import Report, Scored, write_page
from crowdnet.report.rows import CsvRows
from crowdnet.training.metrics import score

WORST_FRAMES = 6


def count_frames(counter: Counter, frames: Sequence[LabelledFrame]) -> Iterable[Result]:
    results = counter.map_readers(frame.read for frame in frames)
    return tqdm(results, "Counting", len(frames), leave=False, disable=None, unit="frame")


def evaluate(title: str, frames: Sequence[LabelledFrame], results: Iterable[Result]) -> Report:
    rows: list[Scored] = []
    worst: list[tuple[Scored, Result]] = []
    for frame, result in zip(frames, results, strict=True):
        rows.append(Scored(frame, result.count, result.low, result.high))
        worst = sorted([*worst, (rows[-1], result)], key=lambda pair: -abs(pair[0].error))
        del worst[WORST_FRAMES:]
    metrics = score([row.predicted for row in rows], [frame.count for frame in frames])
    metrics["coverage"] = float(np.mean([row.low <= row.frame.count <= row.high for row in rows]))
    metrics["interval_width"] = float(np.mean([row.high - row.low for row in rows]))
    metrics["frames"] = len(rows)
    return Report(title, rows, worst, metrics)


def write_results(folder: Path, report: Report, extra: dict[str, Any]) -> None:
    """Write predictions.csv, report.html and, last, metrics.json."""
    with (folder / "predictions.csv").open("w", newline="", encoding="utf-8") as file:
        table = CsvRows(file)
        for frame, count, low, high in report.rows:
            labelled = {"source": frame.source, "frame": frame.frame, "truth": float(frame.count)}
            table.write({**labelled, "count": count, "low": low, "high": high})
    write_page(folder / "report.html", report)
    metrics = json.dumps({"test": report.metrics, **extra}, indent=2)
    (folder / "metrics.json").write_text(metrics + "\n", encoding="utf-8")


def summary(report: Report) -> str:
    values = report.metrics
    guess = "" if report.guess is None else f" (always guessing the mean: {report.guess:.2f})"
    return (
        f"{report.title}, {values['frames']} frames: MAE {values['mae']:.2f}{guess}, "
        f"MSE {values['mse']:.2f}, RMSE {values['rmse']:.2f}, bias {values['bias']:+.2f}\n"
        f"The 90% interval covers {values['coverage']:.0%} of them, "
        f"at a mean width of {values['interval_width']:.1f}"
    )
