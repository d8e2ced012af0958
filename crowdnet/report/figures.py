"""The report's figures."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

TRUTH, MODEL = "#222222", "#0072b2"


def canvas(x: str, y: str, width: float = 4.8) -> tuple[Figure, Axes]:
    figure = Figure((width, 3.3), dpi=130, layout="constrained")
    axes = figure.add_subplot(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#ececec")
    axes.set_axisbelow(True)
    return figure, axes


def as_image(figure: Figure) -> Image.Image:
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return Image.open(file)


def over_time(truth: np.ndarray, count: np.ndarray, low: np.ndarray, high: np.ndarray) -> Figure:
    figure, axes = canvas("labelled frame, in order", "people", width=9.8)
    order, marker = np.arange(len(truth)), "." if len(truth) < 100 else ""
    axes.fill_between(order, low, high, color=MODEL, alpha=0.2, lw=0, label="90% interval")
    axes.plot(order, truth, color=TRUTH, lw=0.8, marker=marker, label="true")
    axes.plot(order, count, color=MODEL, lw=0.8, marker=marker, label="predicted")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.margins(x=0.005)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    return figure


def scatter(truth: np.ndarray, count: np.ndarray) -> Figure:
    figure, axes = canvas("true count", "predicted count")
    axes.axline((truth.mean(), truth.mean()), slope=1, color=TRUTH, lw=0.8)
    axes.scatter(truth, count, s=12, color=MODEL, alpha=0.8 if len(truth) < 100 else 0.3, lw=0)
    return figure


def error_by_count(truth: np.ndarray, count: np.ndarray) -> Figure:
    figure, axes = canvas("true count", "people")
    width = np.ceil((np.ptp(truth) + 1) / 10)
    bins = (truth - truth.min()) // width
    groups = [bins == number for number in np.unique(bins)]
    centres, errors = [truth[group].mean() for group in groups], count - truth
    axes.axhline(0, color=TRUTH, lw=0.8)
    axes.plot(centres, [np.abs(errors[g]).mean() for g in groups], "o-", color=MODEL, label="MAE")
    axes.plot(centres, [errors[g].mean() for g in groups], "s--", color="#d55e00", label="bias")
    axes.legend(frameon=False)
    return figure


def curve(history: Sequence[Mapping[str, float]], key: str, label: str) -> Figure:
    figure, axes = canvas("step", label)
    axes.plot([row["step"] for row in history], [row[key] for row in history], "o-", color=MODEL)
    return figure
