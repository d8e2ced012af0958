"""The names by which checkpoints and configs store a class, and which of them may be imported."""

import pkgutil
from collections.abc import Collection, Iterable
from typing import Any

from crowdnet.errors import InputError


def stable_name(path: str) -> str:
    """Name a class of crowdnet's without its module, and a data set's `read` by its module."""
    return path.removesuffix(".read").rpartition(".")[2] if path.startswith("crowdnet.") else path


def find(path: str) -> Any:
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import {path} ({error}); is it on PYTHONPATH?") from None


def refuse_strangers(names: Iterable[object], allowed: Collection[str], file: object) -> None:
    """Importing a module runs it, so a stored file may name only what the user has allowed."""
    for name in names:
        if str(name) not in allowed:
            raise InputError(
                f"{file}: refusing to run {name}, which is not a part of crowdnet. "
                "If you trust it, allow it as docs/extending.md shows"
            )
