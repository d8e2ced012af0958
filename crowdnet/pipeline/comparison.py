"""A table of runs: the settings in which they differ, and their errors."""

import json
from collections.abc import Sequence
from pathlib import Path

from crowdnet.errors import InputError
from crowdnet.pipeline.config import Config, flattened
from crowdnet.pipeline.folder import RunFolder
from crowdnet.pipeline.stored_config import read_config
from crowdnet.report.rows import markdown_table

_ERRORS = ("validation.mae", "test.mae", "test.rmse", "test.bias", "test.coverage", "seconds")


def compare(paths: Sequence[Path]) -> str:
    """Each path is a run or a folder of runs. The best on validation frames comes first."""
    runs = [RunFolder(file.parent) for path in paths for file in _configs(path)]
    settings = [flattened(read_config(run)) for run in runs]
    for run, own in zip(runs, settings, strict=True):  # a run may keep its frames inside it
        own["dataset.root"] = str(own.get("dataset.root")).removeprefix(str(run.path.absolute()))
    varied, rows = _varied(settings), []
    for run, own in zip(runs, settings, strict=True):
        try:
            metrics = flattened(json.loads(run.metrics.read_bytes()))
        except OSError, ValueError:
            metrics = {}
        errors = [metrics.get(key, "unfinished") for key in _ERRORS]
        row = [run, *(str(own.get(key, "")) for key in varied), *errors]
        rows.append((metrics.get(_ERRORS[0], float("inf")), row))
    rows.sort(key=lambda pair: pair[0])
    return markdown_table(["run", *varied, *_ERRORS], [row for _, row in rows])


def _varied(settings: Sequence[Config]) -> list[str]:
    """The keys whose values differ. A class's argument is compared among the runs that have it."""
    keys = dict.fromkeys(key for own in settings for key, value in own.items() if value != {})

    def differs(key: str) -> bool:
        is_argument = any(key.startswith(f"{group}.") for group in keys)
        return len({str(own.get(key)) for own in settings if key in own or not is_argument}) > 1

    return [key for key in keys if key != "run_dir" and differs(key)]


def _configs(path: Path) -> list[Path]:
    name = RunFolder(path).config.name
    if found := [*path.glob(name)] or sorted(path.glob(f"*/{name}")):
        return found
    raise InputError(f"{path} holds no runs; give the folders of runs, or a sweep's run_dir")
