"""What the headers in a packet of H.264 tell without decoding it (ITU-T H.264, section 7.3.1)."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from crowdnet.media.losses import Packet

_SLICE, _IDR_SLICE, _SEQUENCE_SET, _PICTURE_SET = 1, 5, 7, 8
_START_CODE = re.compile(b"\0\0\1")
_LENGTHS = 1
"""The first byte of a codec's extra data if units begin with their length, as in MP4 and MKV."""


class Contents(NamedTuple):
    pictures: int
    """How many begin in it. A sound packet has one."""
    is_idr: bool
    """Whether no later frame is predicted from an earlier one. An open GOP's key frame is not."""
    is_reference: bool
    """Whether any other frame may be predicted from it."""
    parameter_sets: int
    """Which of the two kinds it brings: 0 for none, and 2 for both."""


def contents_of(packet: Packet, extra_data: bytes | None) -> Contents:
    data = memoryview(packet)
    if extra_data and extra_data[0] == _LENGTHS and len(extra_data) > 4:
        starts = _after_lengths(data, (extra_data[4] & 3) + 1)
    else:
        starts = (code.end() for code in _START_CODE.finditer(data))
    pictures, is_reference, kinds = 0, False, set()
    for start in starts:
        if start + 1 < len(data):
            kinds.add(kind := data[start] & 31)
            if kind in (_SLICE, _IDR_SLICE):
                pictures += data[start + 1] >> 7  # the slice begins at macroblock 0
                is_reference |= bool(data[start] & 0x60)
    sets = len(kinds & {_SEQUENCE_SET, _PICTURE_SET})
    return Contents(pictures, _IDR_SLICE in kinds, is_reference, sets)


def _after_lengths(data: memoryview, digits: int) -> Iterator[int]:
    start = digits
    while start < len(data) and (length := int.from_bytes(data[start - digits : start])):
        yield start
        start += length + digits
