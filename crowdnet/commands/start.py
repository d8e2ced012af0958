"""Start quickly. These settings hold for a whole process, so a library must not make them."""

import gc
import sys
from importlib import import_module


def load_counter() -> None:
    # OpenVINO does without its model converter if that fails to import, which saves half its time.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    # Modules last until the end, so searching them for garbage is wasted, now and at the exit.
    gc.disable()
    import_module("crowdnet.inference.counter")
    gc.freeze()
    gc.enable()
    # Every core has a frame of its own, and OpenCV's threads would only spin and take turns.
    import_module("cv2").setNumThreads(1)
