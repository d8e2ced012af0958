"""Let a model recognise the frames that it was trained on, without keeping any of them.

A digest is five bytes of a hash of the frame's file and, in a video, of its number. So a renamed
file is recognised and a re-encoded one is not, and no frame has to be decoded.
"""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

from crowdnet.labels.records import LabelledFrame

MAX_DIGESTS = 50_000
_DIGEST_BYTES = 5  # 20,000 new frames and as many trained ones share a digest once in 2,700 times
_BLOCK_BYTES, _BLOCKS = 16_384, 16


def pack_digests(frames: Sequence[LabelledFrame], earlier: str = "") -> str:
    """The digests of `frames`, and those of the `earlier` model that training began from."""
    digests = dict.fromkeys([*filter(None, _digests(frames)), *_unpack(earlier)])
    return base64.b64encode(b"".join(sorted(islice(digests, MAX_DIGESTS)))).decode()


def count_trained_on(frames: Sequence[LabelledFrame], packed: str) -> int:
    known = set(_unpack(packed))
    return sum(digest in known for digest in _digests(frames))


def _unpack(packed: str) -> list[bytes]:
    joined = base64.b64decode(packed)
    return [joined[n : n + _DIGEST_BYTES] for n in range(0, len(joined), _DIGEST_BYTES)]


def _digests(frames: Sequence[LabelledFrame]) -> Iterator[bytes | None]:
    """None stands for a frame that comes from no file."""
    hash_of = cache(_file_hash)
    for frame in frames:
        content = hash_of(Path(frame.source))
        yield (
            content and hashlib.sha256(content + f"{frame.frame}".encode()).digest()[:_DIGEST_BYTES]
        )


def _file_hash(path: Path) -> bytes | None:
    """Hash all of a small file, and evenly spaced blocks of a large one, such as a video."""
    if not path.is_file():
        return None
    size = path.stat().st_size
    content = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for start in range(0, size, max(_BLOCK_BYTES, size // _BLOCKS)):
            file.seek(start)
            content.update(file.read(_BLOCK_BYTES))
    return content.digest()
