"""What the benchmarks share: quick fits, and writing a table into the docs."""

import os
import platform
import statistics
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from crowdnet.media.cores import cores
from crowdnet.report.rows import markdown_table as table  # noqa: F401

DOCS = Path(__file__).parents[1] / "docs"
DATA = Path(os.environ.get("CROWDNET_DATA", "data"))
MALL = ("dataset=mall",)
UCSD = ("dataset=ucsd", "dataset.train_clips=[4,5]", "dataset.test_clips=[2,8]")


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((n.split(": ")[1] for n in lines if n.startswith("model name")), platform.machine())
    return f"{name}, {os.environ.get('OMP_NUM_THREADS', cores())} core(s)"


def publish(name: str, title: str, *parts: str) -> None:
    """Write docs/studies/NAME.md."""
    source = f"Written by `python -m benchmarks.studies.{name}` on {hardware()}."
    page = "\n\n".join([f"# {title}", source, *parts]) + "\n"
    (DOCS / f"studies/{name}.md").write_text(page, encoding="utf-8")
    print(page)


def mean_and_spread(values, sign="") -> str:
    return f"{statistics.mean(values):{sign}.2f} ± {statistics.stdev(values):.2f}"


def picture(figure, name: str, caption: str) -> str:
    figure.savefig(DOCS / f"studies/{name}.png")
    return f"![{caption}]({name}.png)"


def save_video(path, frames, rate, **settings):
    """RGB frames as H.264, with x264's `settings`."""
    import av

    with av.open(path, "w") as file:
        stream = file.add_stream("h264", rate, settings)
        for number, pixels in enumerate(frames):
            if not number:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        file.mux(stream.encode())


@cache
def dataset(overrides: tuple[str, ...]):
    from crowdnet.pipeline.config import compose
    from crowdnet.pipeline.data import read_dataset

    return read_dataset(compose(overrides), Path())


def prepared(config, data, scratch):
    from crowdnet.pipeline.folder import RunFolder
    from crowdnet.pipeline.preparation import prepare

    folder = RunFolder(scratch)
    folder.progress.mkdir()
    return prepare(config, data, folder)


def quick_fit(source, overrides, test_every=1, vectors=None) -> dict[str, float]:
    """Test metrics of a fit to all training frames, without calibration, export or report.

    `vectors` is a dictionary in which fits with the same fixed encoder share their work.
    """
    from crowdnet.labels.splits import subset
    from crowdnet.pipeline.config import compose
    from crowdnet.report.metrics import score

    config, data = compose([*source, *overrides]), dataset(source)
    chosen = subset(data.train, config["seed"], **config["subset"])
    if vectors is None:
        data = replace(data, train=chosen)
        config["solver"]["cross_fit_below"] = float("inf")
    with tempfile.TemporaryDirectory() as progress:
        ready = prepared(config, data, progress)
        split = ready.split
        if vectors is not None:
            ready.solver.vectors, split = vectors, split._replace(train=chosen)
        ready.solver.fit(ready.model, split, ready.task)
    frames = data.test[::test_every]
    counts = [each.count for each in ready.solver.predict(ready.model, frames, ready.task)]
    metrics = score(counts, [frame.count for frame in frames])
    print(*overrides, metrics, flush=True)
    return metrics
