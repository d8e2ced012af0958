"""The `crowdnet` command. Each subcommand imports what it needs, so that the others stay quick."""

import re
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperGroup

from crowdnet import __version__
from crowdnet.addresses import has_scheme
from crowdnet.commands.start import load_counter
from crowdnet.errors import InputError, exit_on_error
from crowdnet.messages import hide_secrets, show_messages


class _Commands(TyperGroup):
    def main(self, *arguments: Any, **options: Any) -> Any:
        hide_secrets(sys.argv[1:])  # before parsing, whose errors quote the arguments too
        return super().main(*arguments, **options)


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they would print variables, passwords among them
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_Path = Path | None
Model = Annotated[
    _Path, Option(metavar="FILE", help="A run's model.onnx. Default: the ready model.")
]
Labels = Annotated[
    _Path, Option(metavar="FILE", help="A label file or folder. Default: in FOLDER.")
]
Region = Annotated[_Path, Option(metavar="FILE", help="A zone file: count only inside it.")]
Classes = Annotated[str | None, Option(metavar="A,B", help="The label classes that are people.")]
OutFolder = Annotated[_Path, Option(metavar="DIR", help="A new folder. Default: one under runs/.")]
Device = Annotated[str, Option(metavar="NAME", help="cpu, cuda or cuda:N.")]
Aspect = Annotated[
    str | None, Option(metavar="W:H", help="The view's true shape, if frames are squeezed.")
]
Rotate = Annotated[
    int, Option(metavar="DEGREES", help="Turn the frames upright: 90, 180 or 270, clockwise.")
]
Afresh = Annotated[bool, Option("--afresh", help="Count a frame even if nothing has changed.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a file that is in the way.")]


def _version(asked: bool) -> None:
    if asked:
        print(f"crowdnet {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, Option("--version", callback=_version, help="Show the version.")
    ] = False,
) -> None:
    """Count the people in a camera's frames."""
    show_messages()


@app.command()
def count(
    inputs: Annotated[list[str], Argument(help="Images, folders, videos, streams or a webcam.")],
    model: Model = None,
    zones: Annotated[
        _Path, Option(metavar="FILE", help="Zones and lines: YAML or LabelMe.")
    ] = None,
    every: Annotated[
        str, Option(metavar="N|TIME", help="A row for every Nth frame, or every 10s, 5m or 1h.")
    ] = "1",
    start: Annotated[
        str | None, Option(metavar="TIME", help="When the recording began: 2026-03-01T09:30.")
    ] = None,
    dwell: Annotated[
        bool, Option("--dwell", help="Add how long each zone's people have been in it.")
    ] = False,
    afresh: Afresh = False,
    out: Annotated[
        _Path, Option(metavar="FILE", help="A .csv or .jsonl file for the rows.")
    ] = None,
    overlay: Annotated[
        _Path, Option(metavar="PATH", help="Draw the results: a folder, .mp4, .jpg or .png.")
    ] = None,
    overwrite: Overwrite = False,
    rotate: Rotate = 0,
    aspect: Aspect = None,
    device: Device = "cpu",
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Spread the files over a Ray cluster.")
    ] = None,
) -> None:
    """Count people, and print a CSV row for each frame."""
    load_counter()
    from crowdnet.commands import count
    from crowdnet.inference.counter import Counter
    from crowdnet.inference.watch import Plan
    from crowdnet.media.files import refuse_to_replace

    with exit_on_error():
        plan = Plan.of(every, start, dwell, afresh)
        for output in filter(None, (out, overlay)):
            refuse_to_replace(output, list(filter(None, (model, zones))))
        if ray is not None:
            from crowdnet.archive.cluster import check_request

            check_request(ray, inputs, overlay, device)
        counter = Counter(model, zones, device, rotate, aspect)
        if not count.count(counter, inputs, plan, count.Outputs(out, overlay, overwrite), ray):
            raise typer.Exit(1)


@app.command()
def summary(
    rows: Annotated[list[Path], Argument(help="CSV or JSONL files that `count` wrote.")],
    out: Annotated[
        Path, Option(metavar="FILE", help="The page, or a .csv file for its hourly table.")
    ] = Path("summary.html"),
    timezone: Annotated[
        str | None, Option(metavar="NAME", help="Such as Europe/Paris. Default: as the rows say.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn rows into one page: people over time, peaks, in and out, weekday and hour."""
    with exit_on_error():
        from crowdnet.commands.summary import write_summary

        write_summary(rows, out, timezone, overwrite)


@app.command()
def label(
    source: Annotated[str, Argument(help="A video, a folder, a stream or a webcam.")],
    overrides: Annotated[
        list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Settings for training.")
    ] = None,
    frames: Annotated[int, Option(min=1, max=200, metavar="N", help="How many to pick.")] = 20,
    out: Annotated[_Path, Option(metavar="DIR", help="Default: SOURCE_labels.")] = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, metavar="N", help="Default: 8765, or any free one.")
    ] = None,
    minutes: Annotated[
        float, Option(min=0, max=20_000, metavar="N", help="How long to pick from a live source.")
    ] = 5,
    rotate: Rotate = 0,
    aspect: Aspect = None,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
) -> None:
    """Label frames of your camera, draw its zones and train its counter, on one local page."""
    with exit_on_error():
        if not all("=" in text and not _is_path(text) for text in overrides or ()):
            raise InputError("give one SOURCE; to label several videos, give their folder")
        from crowdnet.commands import label
        from crowdnet.media.mounting import Mounting

        chosen = label.choose(source, out, Mounting.of(rotate, aspect), 60 * minutes / frames)
        label.label(*chosen, frames, port, browser, overrides or ())


@app.command()
def serve(
    site: Annotated[Path, Argument(metavar="SITE.yaml", help="The cameras, and where to report.")],
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs CROWDNET_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8780,
    device: Device = "cpu",
) -> None:
    """Count many cameras all day, with a page, a history, alerts, MQTT and Prometheus."""
    with exit_on_error():
        from crowdnet.commands.serve import serve

        serve(site, host, port, device)


def _is_path(argument: str) -> bool:
    return Path(argument).exists() or not re.match(r"-|[^/]*=|~\w", argument)


@app.command(context_settings={"ignore_unknown_options": True})
def train(
    arguments: Annotated[
        list[str] | None,
        Argument(metavar="[FOLDER] [KEY=VALUE]...", help="Frames or a video; Hydra overrides."),
    ] = None,
    labels: Labels = None,
    region: Region = None,
    classes: Classes = None,
    out: OutFolder = None,
) -> None:
    """Train on your own labelled frames, or on a data set (dataset=mall).

    `crowdnet train --cfg job` prints every setting.
    """
    overrides, folder = list(arguments or []), None
    if overrides and _is_path(overrides[0]):
        folder = Path(overrides.pop(0))
        # Hydra takes its overrides in one run, which none of its options may split.
        first = (n for n, text in enumerate(overrides) if "=" in text and text[0] != "-")
        overrides.insert(next(first, 0), "dataset=folder")
    with exit_on_error():
        if not overrides:
            raise InputError("say what to train on: a FOLDER of labelled frames, or dataset=demo")
        if folder and has_scheme(str(folder)):  # a run would store it, password and all
            raise InputError(f"{folder}: training needs files; record the stream first")
        if (labels or region or classes) and "dataset=folder" not in overrides:
            raise InputError("--labels, --region and --classes go with a FOLDER of frames")
        from crowdnet.pipeline.entry import main

    paths = {
        "dataset.root": folder,
        "dataset.labels": labels,
        "dataset.region": region,
        "run_dir": out,
    }
    literal = {key: str(path) for key, path in paths.items() if path}
    main(overrides, {**literal, "dataset.classes": classes.split(",")} if classes else literal)


@app.command("eval")
def evaluate(
    arguments: Annotated[
        list[str],
        Argument(metavar="FOLDER | dataset=NAME...", help="Frames or a video; or a data set."),
    ],
    labels: Labels = None,
    region: Region = None,
    classes: Classes = None,
    model: Model = None,
    out: OutFolder = None,
    aspect: Aspect = None,
    device: Device = "cpu",
) -> None:
    """Measure a model's error on labelled frames, and write a report."""
    load_counter()
    from crowdnet.commands.evaluate import evaluate_frames
    from crowdnet.inference.counter import Counter
    from crowdnet.labels import folder

    with exit_on_error():
        if len(arguments) == 1 and _is_path(arguments[0]):
            names = classes.split(",") if classes else None
            read = partial(
                folder.read, Path(arguments[0]), labels=labels, region=region, classes=names
            )
        elif labels or region or classes or not any(a.startswith("dataset=") for a in arguments):
            raise InputError("give one FOLDER, with its options; or dataset=NAME and its settings")
        else:
            from crowdnet.pipeline.data import frames_to_test

            read = partial(frames_to_test, arguments)
        evaluate_frames(arguments[0], read, Counter(model, device=device, aspect=aspect), out)


@app.command()
def compare(runs: Annotated[list[Path], Argument(help="Runs, or a sweep's folder.")]) -> None:
    """Print a table of runs: the settings in which they differ, and their errors."""
    with exit_on_error():
        from crowdnet.pipeline.comparison import compare

        print(compare(runs))


@app.command()
def export(
    checkpoint: Annotated[Path, Argument(help="A run's model.ckpt.")],
    out: Annotated[_Path, Option(metavar="FILE", help="Default: beside the checkpoint.")] = None,
    int8: Annotated[
        bool, Option("--int8/--float", help="int8, where training found it safe, is faster.")
    ] = True,
    overwrite: Overwrite = False,
    allow: Annotated[
        list[str] | None, Option(metavar="MODULE.CLASS", help="A stage of your own to import.")
    ] = None,
) -> None:
    """Turn a checkpoint into a self-contained ONNX model."""
    with exit_on_error():
        from crowdnet.commands.export import export_checkpoint

        export_checkpoint(checkpoint, out, int8, overwrite, allow or ())
