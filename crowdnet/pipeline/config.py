"""Compose a config, and turn its plain values into objects."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf

from crowdnet.errors import InputError
from crowdnet.model.names import find

Config = dict[str, Any]

_PACKAGE = Path(__file__).parents[1]
# The wheel carries conf/ inside the package; a checkout has it alongside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def compose(overrides: Sequence[str]) -> Config:
    """The config that `train.py` would run with these overrides."""
    try:
        with hydra.initialize_config_dir(str(CONF)):
            return plain(hydra.compose("config", list(overrides)))
    except HydraException as error:
        raise InputError(str(error).partition("\nConfig search path")[0]) from None


def plain(composed: DictConfig) -> Config:
    return cast(Config, OmegaConf.to_container(composed, resolve=True))


def build(node: Any) -> Any:
    """Call each `_target_`. Hydra's `instantiate` would also resolve a stored file's `${...}`."""
    if isinstance(node, list):
        return list(map(build, node))
    if not isinstance(node, dict):
        return node
    arguments = {key: build(value) for key, value in node.items() if key != "_target_"}
    return find(node["_target_"])(**arguments) if "_target_" in node else arguments


def specs(node: Any) -> Iterator[Config]:
    """Every part of a config that has a `_target_`."""
    if isinstance(node, dict):
        yield from [node] if "_target_" in node else ()
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from specs(child)


def allowed(config: Config) -> set[str]:
    """The user's own classes that stored files may name: those that it runs, and its `allow`."""
    return {*(spec["_target_"] for spec in specs(config)), *config.get("allow", ())}


def flattened(config: Config, prefix: str = "") -> Config:
    """Each setting under its dotted key. A group's key holds its `_target_`."""
    flat: Config = {}
    for key, value in config.items():
        nested = flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else None
        flat |= nested or {prefix[:-1] if key == "_target_" else prefix + key: value}
    return flat
