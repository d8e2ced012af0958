"""The entry point of `python train.py` and `crowdnet train`, which start or resume a run."""

import logging
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from crowdnet.errors import exit_on_error
from crowdnet.media.heap import keep_free_memory
from crowdnet.messages import show_messages
from crowdnet.model.names import stable_name
from crowdnet.pipeline.comparison import compare
from crowdnet.pipeline.config import CONF, Config, allowed, plain
from crowdnet.pipeline.folder import RunFolder, is_first_rank
from crowdnet.pipeline.stored_config import resumed_config

log = logging.getLogger(__name__)

_NAMED_STARTS = ("ready", "pretrained", "random")


def main(arguments: Sequence[str] | None = None, literal: Mapping[str, Any] | None = None) -> None:
    """`literal` holds settings that bypass Hydra's grammar, which garbles many file names."""
    if arguments is not None:
        sys.argv[1:] = arguments
    keep_free_memory()

    @hydra.main(str(CONF), "config")
    def job(composed: DictConfig) -> float | None:
        if is_first_rank():
            show_messages()
        launch = HydraConfig.get()
        keys = {text: text.lstrip("+~").partition("=")[0] for text in launch.overrides.task}
        config = plain(composed)
        for key, value in (literal or {}).items():
            group, _, name = key.rpartition(".")
            (config[group] if group else config)[name] = value
        if launch.mode is RunMode.MULTIRUN:
            # A swept override was typed as `a=1,2`, so the job's own `a=1` is not in argv.
            start_alike(config, [key for text, key in keys.items() if text not in sys.argv])
            if config["run_dir"]:
                config["run_dir"] = f"{config['run_dir']}/{launch.job.num}"
        with exit_on_error():
            metrics = train(config, list(keys.values()))
        if metrics and launch.mode is RunMode.MULTIRUN:
            swept.append(Path(config["run_dir"]))
        return metrics and metrics["validation"]["mae"]  # type: ignore[return-value]

    swept: list[Path] = []
    job()
    if swept:
        print(compare(swept))


def train(config: Config, typed: Sequence[str] = ()) -> dict[str, Any] | None:
    """Start or resume the run that a plain config describes. `typed` are the keys overridden."""
    # Imported here, so that `--help` and `--cfg job` do not wait for torch.
    from crowdnet.pipeline.run import run

    with tempfile.TemporaryDirectory() as other_ranks:
        is_new = not config["resume"]
        if is_new:
            folder = RunFolder.claim(config["run_dir"] if is_first_rank() else other_ranks)
        else:
            folder = RunFolder(config["resume"])
            config = resumed_config(folder, config, typed)
        _locate(config, folder)
        try:
            if is_new and config["start"] not in _NAMED_STARTS:
                _take_size_of_start(config, typed)
            return run(config, folder)
        except KeyboardInterrupt, SystemExit:
            log.warning("Stopped. To go on: resume=%s", folder)
            raise SystemExit(130) from None
        except Exception:
            if is_new:
                folder.clear_if_untrained()
            raise


def _locate(config: Config, folder: RunFolder) -> None:
    """Make paths absolute, so that the run can resume from anywhere."""
    dataset = config["dataset"]
    if dataset["root"] == "":
        dataset["root"] = folder.frames
    paths = [(dataset, key) for key in ("root", "labels", "region")]
    paths.append((config["backbone"], "weights"))
    if config["start"] not in _NAMED_STARTS:
        paths.append((config, "start"))
    for section, key in paths:
        if section.get(key):
            section[key] = str(Path(str(section[key])).expanduser().absolute())
    config["run_dir"] = str(folder)


def start_alike(config: Config, swept: Collection[str]) -> None:
    """Give a sweep's jobs only those first weights that all of them can have.

    Otherwise the one job whose network is the starting model's would win by its head start.
    """
    stages = {key.partition(".")[0] for key in swept if key != "backbone.frozen"}
    if "backbone" in stages and config["start"] == "ready":
        config["start"] = "pretrained"
    if stages & {"encoder", "head", "grid"} or "solver" in swept:
        config["keep_codebook"] = False


def _take_size_of_start(config: Config, typed: Collection[str]) -> None:
    """A checkpoint's weights fit only a network of its own size, unless the user names another."""
    from crowdnet.model.checkpoint import Model

    stored: Config = dict(Model.load(Path(config["start"]), allowed(config)).architecture)
    sizes = {"backbone": list(stored["backbone"])}
    if not {"encoder", "experiment"} & set(typed) and not stored["encoder"].get("normalise"):
        sizes["encoder"] = ["words", "kappa"]
    for stage, keys in sizes.items():
        if stored[stage]["class"] == stable_name(config[stage]["_target_"]):
            wanted = (key for key in keys if key in config[stage] and f"{stage}.{key}" not in typed)
            config[stage].update({key: stored[stage][key] for key in wanted})
