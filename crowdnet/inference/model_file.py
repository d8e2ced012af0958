"""The exported model: an ONNX graph with a description and a checksum in its metadata."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import openvino as ov

from crowdnet.errors import InputError, reachable
from crowdnet.media.geometry import Picture, Pixels, Size, resize, working_size

FORMAT = 3
READY = Path(__file__).parents[1] / "ready"
UNSEALED = "0" * 64


@dataclass(frozen=True)
class Description:
    """What a program must know to feed the graph and to read its count."""

    short_side: int
    spread: float
    view: Size | None = None
    """The working size of the one camera view that a model is tied to, by a region, say."""
    region: list[list[float]] | None = None
    """The share of each cell that is counted. The graph applies it; overlays show it."""
    exact: bool = False
    """Whether the graph needs 32-bit floats throughout, as thresholds on grey levels do."""
    trained_on: str = ""
    """Short digests of the training frames, by which `crowdnet eval` recognises them."""
    landmarks: str = ""
    """The signature of the one view that it was trained on. A model of many views has none."""
    drift: float = 0.0
    """The standard deviation that a new scene adds, as a share of the count."""
    area: int = 0
    """The fewest pixels at the working size. It lets a 4:3 frame take a 16:9 one's time."""

    def fit(self, picture: Picture) -> Pixels:
        """A frame at the working size."""
        return resize(picture.pixels, self.working_size(picture.size))

    def working_size(self, size: Size) -> Size:
        if self.view is None:
            return working_size(size, self.short_side, self.area)
        return self.view[0], self.view[1]

    def metadata(self) -> dict[str, str]:
        fields = json.dumps({"format": FORMAT, **asdict(self)}, separators=(",", ":"))
        return {"crowdnet": fields, "sha256": UNSEALED}


def seal(content: bytes) -> bytes:
    """Fill in the checksum, which is that of the file with zeros in its place."""
    head, _, tail = content.rpartition(UNSEALED.encode())
    return head + hashlib.sha256(content).hexdigest().encode() + tail


def check_format(version: object, supported: int, name: object) -> None:
    if version not in range(1, supported + 1):
        raise InputError(f"{name}: format {version} is from a newer crowdnet; upgrade crowdnet")


@dataclass(frozen=True)
class ModelFile:
    content: bytes
    description: Description
    has_density: bool

    @classmethod
    def read(cls, path: Path) -> ModelFile:
        if not reachable(path).is_file():
            raise InputError(f"{path}: no such model file; give a run's model.onnx")
        with path.open("rb") as file:
            start = file.read(2)
        if start == b"PK":
            raise InputError(f"{path}: not an exported model; for a checkpoint, `crowdnet export`")
        wrong = InputError(f"{path}: not a crowdnet model, or a damaged one; export it again")
        if not start.startswith(b"\x08"):  # every ONNX file opens with its version field
            raise wrong
        content = path.read_bytes()
        try:
            graph = ov.Core().read_model(content)
            fields = json.loads(graph.get_rt_info(["framework", "crowdnet"]).astype(str))
            checksum = graph.get_rt_info(["framework", "sha256"]).astype(str).encode()
            version = fields.pop("format")
        except Exception:  # OpenVINO's parsers raise many unrelated types
            raise wrong from None
        check_format(version, FORMAT, path)
        if seal(content.replace(checksum, UNSEALED.encode())) != content:
            raise wrong
        return cls(content, Description(**fields), has_density=len(graph.outputs) > 1)
