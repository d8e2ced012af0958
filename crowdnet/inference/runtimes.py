"""Run an exported graph: with OpenVINO on a CPU, with ONNX Runtime on CUDA."""

import sys
import threading
from contextlib import redirect_stdout
from typing import Any, NamedTuple, Protocol

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from crowdnet.errors import DeviceError, InputError
from crowdnet.media.cores import cores
from crowdnet.media.geometry import CELL, Pixels

Outputs = list[NDArray[np.float32]]
_Shape = tuple[int, ...]

# OpenVINO's bindings set themselves up in a process's first inference, and can deadlock with the
# interpreter's lock if a second thread starts one meanwhile.
_SETTING_UP = threading.Lock()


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
        # TF32, which is on by default, keeps only 10 of a float's 23 bits.
        options = {"device_id": number or "0", "use_tf32": "0" if exact else "1"}
        return OnnxRuntime(content, "CUDAExecutionProvider", options)
    raise InputError(f"unknown device {device!r}; use cpu, cuda or cuda:N")


def openvino_core() -> Any:
    """A new Core, whose CPU plugin is loaded by a thread that then ends.

    The plugin gives that thread a stack for signals, and may free it while it is still installed.
    A later signal, such as that of Ctrl-C, would crash the process. One shared Core is no cure,
    since it hangs in a forked process.
    """
    core = ov.Core()
    loader = threading.Thread(target=core.get_versions, args=["CPU"])
    loader.start()
    loader.join()
    return core


class _Requests(NamedTuple):
    model: Any
    idle: list[Any]


class OpenVino:
    """Uses bf16 where the CPU has it, unless `exact`."""

    batch = 1

    def __init__(self, content: bytes, exact: bool = False, one_core: bool = False) -> None:
        self.content, self.exact, self.one_core = content, exact, one_core
        self.streams = 1 if one_core else min(cores(), 8)
        self.threads = 1 if one_core else self.streams + 1  # one decodes ahead of the streams
        self.compiled: dict[tuple[bool, _Shape | None], _Requests] = {}

    def run(self, frames: Pixels, many: bool) -> Outputs:
        key = many, frames.shape if _has_camera_shape(frames) else None
        if requests := self.compiled.get(key):
            return self._infer(requests, frames)
        with _SETTING_UP:
            requests = self.compiled.get(key) or self._compile(*key)
            outputs = self._infer(requests, frames)
            self.compiled[key] = requests
        return outputs

    def _infer(self, requests: _Requests, frames: Pixels) -> Outputs:
        try:
            request = requests.idle.pop()
        except IndexError:
            request = requests.model.create_infer_request()
        outputs = list(request.infer([frames], share_inputs=True).to_tuple())
        requests.idle.append(request)
        return outputs

    def _compile(self, many: bool, shape: _Shape | None) -> _Requests:
        core = openvino_core()
        native = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if native and not self.exact else "f32",
            "NUM_STREAMS": str(self.streams if many else 1),
            "ENABLE_CPU_PINNING": "NO",  # decoders and other counters share these cores
            "INFERENCE_NUM_THREADS": "1" if self.one_core else "0",  # 0 takes them all
        }
        graph = core.read_model(self.content)
        _fold_reshaped_constants(graph)
        if shape:
            graph.reshape(list(shape))
        return _Requests(core.compile_model(graph, "CPU", settings), [])


def _has_camera_shape(frames: Pixels) -> bool:
    """Whether they are 16:9 or 4:3, and get a graph of their own, which is a tenth faster.

    Such a graph rounds differently, so the choice must not depend on which frames came before.
    """
    short, long = sorted(frames.shape[1:3])
    return any(abs(long / aspect - short) <= CELL / 2 for aspect in (16 / 9, 4 / 3))


def _fold_reshaped_constants(graph: Any) -> None:
    """OpenVINO reads each bias with a dozen operations that find its shape.

    Its compiler would carry them through many passes, which takes a third of its time.
    """
    for node in graph.get_ops():
        if node.get_type_name() == "Reshape" and node.get_output_partial_shape(0).is_static:
            source = node.input_value(0).get_node()
            if source.get_type_name() == "Constant":
                folded = ov.op.Constant(source.data.reshape(node.get_output_shape(0)).copy())
                node.output(0).replace(folded.output(0))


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
        # Left alone, it answers a failure by moving to the CPU, and says so among the rows.
        try:
            with redirect_stdout(sys.stderr):
                if provider == "CUDAExecutionProvider":
                    onnxruntime.preload_dlls()  # the CUDA libraries that pip installed
                self.session = onnxruntime.InferenceSession(
                    content, providers=[(provider, options)], enable_fallback=False
                )
        except Exception as error:  # its exceptions have no common base
            raise InputError(_failure(error)) from None
        if provider not in self.session.get_providers():
            raise missing
        self.session.disable_fallback()

    def run(self, frames: Pixels, many: bool) -> Outputs:
        try:
            return list(self.session.run(None, {"frames": frames}))
        except Exception as error:
            raise DeviceError(_failure(error)) from error


def _failure(error: Exception) -> str:
    return f"the GPU failed ({' '.join(str(error).split())}); check nvidia-smi, or use the CPU"
