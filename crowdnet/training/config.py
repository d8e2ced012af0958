"""Turn the plain values of a config into objects, without trusting stored ones."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, cast

import hydra
import yaml
from hydra.utils import get_object
from omegaconf import DictConfig, OmegaConf

from crowdnet.errors import InputError

Config = dict[str, Any]

_PACKAGE = Path(__file__).parents[1]
# The wheel carries conf/ inside the package; a checkout has it alongside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def compose(overrides: Sequence[str]) -> Config:
    """The config that `train.py` would run with these overrides."""
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        return plain(hydra.compose("config", list(overrides)))


def plain(composed: DictConfig) -> Config:
    return cast(Config, OmegaConf.to_container(composed, resolve=True))


def build(spec: Mapping[str, Any], **extra: Any) -> Any:
    """Call a spec's `_target_`. Unlike Hydra's `instantiate`, it resolves and nests nothing."""
    arguments = {key: value for key, value in spec.items() if key != "_target_"}
    return get_object(spec["_target_"])(**arguments, **extra)


def check_targets(stored: Any, name: Path, groups: tuple[str, ...] = ("*",)) -> None:
    """Refuse a stored config that names any code but what those groups of conf/ offer."""
    allowed = set().union(*map(_offered, groups))
    for target in _targets(stored):
        if target not in allowed:
            raise InputError(f"{name}: refusing to run {target}, which is not a part of crowdnet")


@cache
def _offered(group: str) -> set[str]:
    files = CONF.glob(f"{group}/*.yaml")
    return {target for file in files for target in _targets(yaml.safe_load(file.read_bytes()))}


def _targets(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        for key, value in node.items():
            yield from [str(value)] if key == "_target_" else _targets(value)
