"""Read the data set that a config names, with the labels that its network can learn from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from crowdnet.errors import InputError
from crowdnet.labels.as_counted import without_bars, without_unusable
from crowdnet.labels.records import DataSet
from crowdnet.labels.splits import evenly_spaced, subset
from crowdnet.pipeline.config import Config, build, compose

MIN_FRAMES = 4


def open_dataset(config: Config, scratch: Path) -> DataSet:
    """A reader that extracts frames has a `scratch` setting, which is filled in here."""
    spec = {key: value for key, value in config["dataset"].items() if key != "supervision"}
    if spec["root"] is None:
        raise InputError("say where the frames are: crowdnet train FOLDER, or set dataset.root")
    spec["root"] = Path(spec["root"] or scratch).expanduser()
    data: DataSet = build(spec | {"scratch": scratch} if "scratch" in spec else spec)
    return data


def read_dataset(config: Config, scratch: Path) -> DataSet:
    data = open_dataset(config, scratch)
    if not data.test and not data.validation:  # a user's own frames
        data = replace(data, train=without_unusable(data.train))
    data = replace(data, train=subset(data.train, config["seed"], **config["subset"]))
    if len(data.train) < MIN_FRAMES:
        raise InputError(
            f"{config['dataset']['root']} gives {len(data.train)} labelled frames to train on; "
            f"label at least {MIN_FRAMES}, and better 20"
        )
    return _as_counted(data)


def _as_counted(data: DataSet) -> DataSet:
    """Cut off one camera's black bars as counting does, unless a map lies over the whole frame."""
    if data.region is not None or data.perspective is not None or data.validation:
        return data
    if all(without_bars(frame) is frame for frame in evenly_spaced(data.train, 16)):
        return data
    return replace(data, train=list(map(without_bars, data.train)))


def supervised(data: DataSet, supervision: str | None, takes_points: bool) -> DataSet:
    """Drop the points where only counts are to be used."""
    if supervision not in (None, "points", "counts"):
        raise InputError(f"dataset.supervision is points or counts, not {supervision}")
    if supervision == "points" and not takes_points:
        raise InputError(
            "dataset.supervision=points needs cells of a fixed size that add up to the count, "
            "as the default encoder and head have; use dataset.supervision=counts"
        )
    if supervision == "points" and all(frame.points is None for frame in data.train):
        raise InputError("dataset.supervision=points, but the labels hold only counts")
    if takes_points and supervision != "counts":
        return data
    return replace(data, train=[replace(frame, points=None) for frame in data.train])


def frames_to_test(overrides: Sequence[str], scratch: Path) -> DataSet:
    """A data set's test frames for `crowdnet eval`, which scores a DataSet's `train`."""
    data = open_dataset(compose(overrides), scratch)
    return DataSet(data.test or data.validation or data.train, region=data.region)
