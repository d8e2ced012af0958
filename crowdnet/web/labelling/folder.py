"""The folder that `crowdnet label` works in, and the names of its files.

`crowdnet train` takes the folder as it is. It reads the LabelMe files and `region.yaml`, leaves
out the images that have no label, and never looks into the hidden folder of drafts.
"""

import json
import shutil
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter, ValidationError

from crowdnet.errors import InputError, naming
from crowdnet.media.files import is_image, write_atomically

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

DRAFTS = ".drafts"


class LabelFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.zones, self.region = path / "zones.yaml", path / "region.yaml"
        self.models, self.drafts = path / "models", path / DRAFTS
        self.frames, self.replaced = self.drafts / "frames", self.drafts / "replaced"
        self.picks, self.training = self.drafts / "picks.json", self.drafts / "training.json"
        self.lock, self.address = self.drafts / "lock", self.drafts / "address"
        self.spares = [self.drafts / f"spare-{number}" for number in (1, 2)]
        """Frames that were not picked, on which the trained model is shown."""

    def check(self) -> None:
        """Refuse a folder with other things in it, since training would read those too."""
        if self.drafts.is_dir() or not self.path.exists():
            return
        if not self.path.is_dir():
            raise InputError(f"{self.path} is a file; give --out a folder")
        stems = {file.stem for file in self.path.iterdir() if is_image(file)}
        for entry in self.path.iterdir():
            is_label = entry.suffix == ".json" and entry.stem in stems
            known = entry in (self.zones, self.region, self.models) or entry.name.startswith(".")
            if not (known or is_label or is_image(entry)):
                raise InputError(
                    f"{self.path} holds other things than frames and their labels, such as "
                    f"{entry.name}; give --out a new folder"
                )

    def back_up(self, file: Path) -> None:
        """Keep a copy of a file that the user is about to have replaced."""
        self.replaced.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, self.replaced / f"{datetime.now():%Y-%m-%d_%H-%M-%S_%f}_{file.name}")


def save(path: Path, content: bytes) -> None:
    with naming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)


def save_record(path: Path, record: DataclassInstance) -> None:
    save(path, json.dumps(record, default=vars, separators=(",", ":")).encode())


def load_record[Record: DataclassInstance](path: Path, kind: type[Record]) -> Record:
    try:
        return TypeAdapter(kind).validate_python(json.loads(path.read_bytes()))
    except ValidationError, ValueError:
        raise InputError(f"{path}: damaged; delete it, which loses no confirmed label") from None
