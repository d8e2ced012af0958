"""Run an exported graph: with OpenVINO on a CPU, with ONNX Runtime on CUDA."""

import os
import threading
from typing import Any, Protocol

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from crowdnet.errors import InputError
from crowdnet.media.geometry import Pixels

Outputs = list[NDArray[np.float32]]

# OpenVINO's bindings set themselves up in a process's first inference, and can deadlock with the
# interpreter's lock if a second thread starts one meanwhile.
_FIRST_RUN = threading.Lock()


class Runtime(Protocol):
    batch: int
    """Frames in one call, when there are many."""
    threads: int
    """Calls at once, when there are many."""

    def run(self, frames: Pixels, many: bool) -> Outputs:
        """Count (batch, height, width, 3). `many` asks for throughput in place of latency."""


def open_runtime(content: bytes, device: str, exact: bool) -> Runtime:
    kind, _, number = device.lower().partition(":")
    if kind == "cpu":
        return OpenVino(content, exact)
    if kind == "cuda" and (not number or number.isdecimal()):
        return OnnxRuntime(content, "CUDAExecutionProvider", {"device_id": number or "0"})
    raise InputError(f"unknown device {device!r}; use cpu, cuda or cuda:N")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class OpenVino:
    """Uses bf16 where the CPU has it, unless `exact`."""

    batch = 1

    def __init__(self, content: bytes, exact: bool = False) -> None:
        self.content, self.exact = content, exact
        self.threads = min(cores(), 8)
        self.compiled: dict[bool, Any] = {}
        self.idle: dict[bool, list[Any]] = {False: [], True: []}

    def run(self, frames: Pixels, many: bool) -> Outputs:
        if many not in self.compiled:
            with _FIRST_RUN:
                if many not in self.compiled:
                    compiled = self._compile(many)
                    outputs = self._infer(compiled, frames, many)
                    self.compiled[many] = compiled
                    return outputs
        return self._infer(self.compiled[many], frames, many)

    def _infer(self, compiled: Any, frames: Pixels, many: bool) -> Outputs:
        try:
            request = self.idle[many].pop()
        except IndexError:
            request = compiled.create_infer_request()
        outputs = list(request.infer([frames], share_inputs=True).to_tuple())
        self.idle[many].append(request)
        return outputs

    def _compile(self, many: bool) -> Any:
        core = ov.Core()
        native = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if native and not self.exact else "f32",
            "NUM_STREAMS": str(self.threads if many else 1),
            "ENABLE_CPU_PINNING": "NO",  # decoders and other counters share these cores
        }
        return core.compile_model(core.read_model(self.content), "CPU", settings)


class OnnxRuntime:
    batch, threads = 16, 4

    def __init__(self, content: bytes, provider: str, options: dict[str, str]) -> None:
        missing = InputError(
            'device cuda needs an NVIDIA GPU and an extra: pip install ".[cuda]" in the checkout'
        )
        try:
            import onnxruntime
        except ImportError:
            raise missing from None
        if provider not in onnxruntime.get_available_providers():
            raise missing
        if provider == "CUDAExecutionProvider":
            onnxruntime.preload_dlls()  # the CUDA libraries that pip installed
        self.session = onnxruntime.InferenceSession(content, providers=[(provider, options)])
        if provider not in self.session.get_providers():  # it has fallen back to the CPU
            raise missing

    def run(self, frames: Pixels, many: bool) -> Outputs:
        return list(self.session.run(None, {"frames": frames}))
