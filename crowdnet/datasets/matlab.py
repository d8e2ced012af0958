"""Read the MATLAB files that the public data sets keep their labels in."""

from pathlib import Path
from typing import Any

from scipy.io import loadmat

from crowdnet.errors import InputError
from crowdnet.labels.records import require


def read_variable(path: Path, name: str) -> Any:
    require(path)
    try:
        return loadmat(str(path), appendmat=False)[name]
    except Exception:  # scipy raises a different type for each kind of damage
        raise InputError(
            f"{path}: damaged, or has no `{name}`; unpack the data set again"
        ) from None
