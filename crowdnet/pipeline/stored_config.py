"""A run's config.yaml: write it with stable names, and read it without trusting it."""

from collections.abc import Sequence
from copy import deepcopy

import yaml

from crowdnet.errors import InputError
from crowdnet.model.names import refuse_strangers, stable_name
from crowdnet.pipeline.config import CONF, Config, allowed, flattened, specs
from crowdnet.pipeline.folder import RunFolder

_MAY_CHANGE = ("trainer", "logger", "callbacks")
_RENAMED = {
    "CsvTracker": "lightning.pytorch.loggers.CSVLogger",
    "WandbTracker": "PrivateWandbLogger",
}


def as_stored(config: Config) -> Config:
    for spec in specs(stored := deepcopy(config)):
        name = stable_name(str(spec["_target_"]))
        spec["_target_"] = _RENAMED.get(name, name)
    return stored


def read_config(folder: RunFolder) -> Config:
    try:
        stored: Config = yaml.safe_load(folder.config.read_bytes())
        stored["solver"]
        return as_stored(stored)
    except OSError, yaml.YAMLError, TypeError, KeyError, RecursionError:
        raise InputError(f"{folder} is not a run's folder: it has no valid config.yaml") from None


def resumed_config(folder: RunFolder, given: Config, typed: Sequence[str]) -> Config:
    """The config that a run began with. `typed` are the keys given beside `resume=`."""
    if folder.metrics.is_file():
        raise InputError(f"{folder} has finished; to train on, use start={folder.checkpoint}")
    stored = read_config(folder)
    offered = specs([yaml.safe_load(file.read_bytes()) for file in CONF.glob("*/*.yaml")])
    paths = {stable_name(p): p for p in (*allowed(given), *(s["_target_"] for s in offered))}
    refuse_strangers([spec["_target_"] for spec in specs(stored)], paths, folder.config)
    _migrate(stored, folder)
    for spec in specs(stored):
        spec["_target_"] = paths[spec["_target_"]]
    if "mode" in stored["logger"]:  # a stored file must not be able to turn uploads on
        stored["logger"] |= {"mode": "offline", "upload_frames": False}
    stored["allow"] = given.get("allow", [])
    for key in set(typed) - {"resume", "run_dir"}:
        if (group := key.split(".")[0]) in _MAY_CHANGE:
            stored[group] = given[group]
        elif flattened(given).get(key) != flattened(stored).get(key):
            raise InputError(f"{key} differs from {folder.config}, whose settings a run keeps")
    return stored


def _migrate(stored: Config, folder: RunFolder) -> None:
    """Give a run that an earlier release began the settings that it ran under."""
    stored.setdefault("area", 0)
    if "callbacks" in stored:
        return
    backbone, dataset = stored["backbone"], stored["dataset"]
    stored["callbacks"], stored["logger"]["save_dir"] = {}, None
    if "mode" not in stored["logger"]:
        stored["logger"]["name"] = "logs"
    if dataset["_target_"] in ("folder", "general"):
        dataset["scratch"] = None
    if repeats := dataset.pop("street_repeats", None):  # its mix was ShanghaiTech alone
        del dataset["room_step"], dataset["room_empty"]
        shares = {"A": 3 / (3 + 4 * repeats), "B": 4 * repeats / (3 + 4 * repeats)}
        sets = {part: {"part": part, "people": n, "zoom": 1} for part, n in shares.items()}
        scenes = ["Mall, training frames", "UCSD, clips 4 and 5"]
        dataset.update(sets=sets, mined_by=None, scene_frames=100, judged_on=scenes)
    if "keep_codebook" in stored:
        return
    stored.update(keep_codebook=True, int8=stored.get("int8", False))
    if "colour" in backbone:
        backbone["deep"] = False
    # The ready model that it started from is gone, but the run has a copy of its weights.
    was_ready = backbone["_target_"] == "MobileNet" and not backbone["colour"]
    if was_ready and stored["start"] == "ready" and folder.start.is_file():
        stored["start"] = str(folder.start)
