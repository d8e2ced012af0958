"""A model with all that is needed to rebuild it, stored as tensors and plain values."""

import io
import zipfile
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypedDict

import torch

from crowdnet.errors import InputError, reachable
from crowdnet.inference.model_file import Description, check_format
from crowdnet.media.files import write_atomically
from crowdnet.model.names import refuse_strangers, stable_name
from crowdnet.model.network import CrowdNet
from crowdnet.model.stages import STAGES, Architecture, build_network

FORMAT = 4
_PREFIX = "network."  # as the LightningModule names it, so that its checkpoints load too


class RoundedLayer(TypedDict):
    levels: torch.Tensor
    """int8 (outputs, inputs * height * width)"""
    steps: torch.Tensor
    """(outputs,): the weight that one level stands for."""
    inputs: tuple[float, float]
    """The range that 256 levels of input span."""


class Int8(TypedDict):
    layers: dict[str, RoundedLayer]
    gain: float
    """Undoes the shift in the mean count that quantisation leaves."""


@dataclass
class Model:
    network: CrowdNet
    architecture: Architecture
    description: Description
    int8: Int8 | None = None
    """How it is quantised on export. The network itself stays in floating point."""

    def header(self) -> dict[str, Any]:
        plain = {"architecture": self.architecture, "description": asdict(self.description)}
        return {"format": FORMAT, **plain, "int8": self.int8}

    def save(self, path: Path) -> None:
        stored = {"crowdnet": self.header(), "state_dict": self.network.state_dict(prefix=_PREFIX)}
        write_checkpoint({**stored, "pytorch-lightning_version": "2.6.0"}, path)

    @classmethod
    def load(cls, path: Path, allow: Collection[str] = ()) -> Model:
        """`allow` lists the user's own stages that the file may name, as `module.Class`."""
        stored = read_checkpoint(path)
        header = stored["crowdnet"]
        try:
            names = [stage["class"] for stage in header["architecture"].values()]
            refuse_strangers(names, {*STAGES, *allow}, path)
            network = build_network(header["architecture"])
            weights = stored["state_dict"].items()
            network.load_state_dict({name.removeprefix(_PREFIX): w for name, w in weights})
            description = Description(**header["description"])
            return cls(network, header["architecture"], description, header["int8"])
        except AttributeError, KeyError, TypeError, RuntimeError:
            raise InputError(f"{path}: its weights do not fit its own description") from None


def write_checkpoint(checkpoint: dict[str, Any], path: Path) -> None:
    # In memory first, since torch reports a full disk as an error of its own that names no cause.
    torch.save(checkpoint, content := io.BytesIO())
    write_atomically(path, content.getvalue())


def read_checkpoint(path: Path) -> dict[str, Any]:
    if not reachable(path).is_file():
        raise InputError(f"{path}: no such checkpoint; give a run's model.ckpt")
    try:
        with zipfile.ZipFile(path) as archive:  # torch skips the checksums
            if archive.testzip():
                raise zipfile.BadZipFile
        stored: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        check_format(version := stored["crowdnet"]["format"], FORMAT, path)
        for migrate in (_from_format_1, _from_format_2, _from_format_3)[version - 1 :]:
            migrate(stored)
    except InputError:
        raise
    except Exception:  # torch raises a different type for each kind of damage
        raise InputError(f"{path}: not a crowdnet checkpoint, or a damaged one") from None
    return stored


def _from_format_1(stored: dict[str, Any]) -> None:
    """It had no int8, and kept strided depthwise weights one level deeper.

    An unfinished run's momenta are AdamW's, so they start again from zero.
    """
    weights = {n.replace(".conv.layer.", ".conv."): w for n, w in stored["state_dict"].items()}
    stored.update(state_dict=weights, optimizer_states=[])
    stored["crowdnet"]["int8"] = None


def _from_format_2(stored: dict[str, Any]) -> None:
    """Its learned backbones had no `deep` setting, and were not deep."""
    if "colour" in (backbone := stored["crowdnet"]["architecture"]["backbone"]):
        backbone["deep"] = False


def _from_format_3(stored: dict[str, Any]) -> None:
    """It named each stage by its module's path."""
    for stage in stored["crowdnet"]["architecture"].values():
        stage["class"] = stable_name(stage.pop("_target_"))
