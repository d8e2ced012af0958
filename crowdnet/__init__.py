"""Count the people in a camera's frames."""

import os
from typing import TYPE_CHECKING, Any

from crowdnet.errors import InputError
from crowdnet.media.status import Status

# These libraries report usage unless told otherwise before they are imported.
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("WANDB_ERROR_REPORTING", "false")

if TYPE_CHECKING:
    from crowdnet.inference.counter import Counter, Result
    from crowdnet.training.module import CrowdModule as CrowdModule

__all__ = ["Counter", "InputError", "Result", "Status"]
__version__ = "0.5.0"


def __getattr__(name: str) -> Any:
    # Importing on first use keeps `crowdnet --help` instant.
    if name == "CrowdModule":  # not in __all__, since `import *` must work without torch
        from crowdnet.training.module import CrowdModule

        return CrowdModule
    if name in __all__:
        from crowdnet.inference import counter

        return getattr(counter, name)
    raise AttributeError(f"module 'crowdnet' has no attribute {name!r}")
