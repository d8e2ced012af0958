"""Settings that follow from where a run starts."""

from collections.abc import Collection
from pathlib import Path

from crowdnet.model.checkpoint import Model
from crowdnet.model.names import stable_name
from crowdnet.pipeline.config import Config, allowed

NAMED_STARTS = ("ready", "pretrained", "random")


def start_alike(config: Config, swept: Collection[str]) -> None:
    """Give a sweep's jobs only those first weights that all of them can have.

    Otherwise the one job whose network is the starting model's would win by its head start.
    """
    stages = {key.partition(".")[0] for key in swept if key != "backbone.frozen"}
    if "backbone" in stages and config["start"] == "ready":
        config["start"] = "pretrained"
    if stages & {"encoder", "head", "grid"} or "solver" in swept:
        config["keep_codebook"] = False


def take_size_of_start(config: Config, typed: Collection[str]) -> None:
    """A checkpoint's weights fit only a network of its own size, unless the user names another."""
    if config["start"] in NAMED_STARTS:
        return
    stored: Config = dict(Model.load(Path(config["start"]), allowed(config)).architecture)
    sizes = {"backbone": list(stored["backbone"])}
    if not {"encoder", "experiment"} & set(typed) and not stored["encoder"].get("normalise"):
        sizes["encoder"] = ["words", "kappa"]
    for stage, keys in sizes.items():
        if stored[stage]["class"] == stable_name(config[stage]["_target_"]):
            wanted = (key for key in keys if key in config[stage] and f"{stage}.{key}" not in typed)
            config[stage].update({key: stored[stage][key] for key in wanted})
