"""Cut H.264 into groups of pictures that decode on their own, without decoding them."""

from collections.abc import Iterator
from typing import NamedTuple

import av
from av.bitstream import BitStreamFilterContext

from crowdnet.media.h264 import contents_of
from crowdnet.media.losses import Packet
from crowdnet.media.video import Decoder

LONGEST = 2000
"""Frames in a group, which is held in memory."""


class Irregular(Exception):
    """Only decoding the whole video can tell which frames it has, and whether they are sound."""


class Gop(NamedTuple):
    """A key frame, and all frames up to the next one."""

    first: int
    """The number of its first frame."""
    packets: list[Packet]
    """In the order of decoding."""
    is_reference: list[bool]
    shown: list[Packet]
    """In the order of showing, and without those that were trimmed off."""
    is_last: bool

    def needed_for(self, wanted: list[Packet]) -> list[Packet]:
        """The wanted packets, and all that they may be predicted from or take damage from."""
        stamps = {ticks(packet) for packet in wanted}
        latest = max(stamps)
        last = max(n for n, packet in enumerate(self.packets) if ticks(packet) <= latest)
        pairs = zip(self.packets[: last + 1], self.is_reference, strict=False)
        return [packet for packet, is_reference in pairs if is_reference or ticks(packet) in stamps]


def ticks(packet: Packet) -> int:
    """When it is shown."""
    if packet.pts is None:
        raise Irregular("a frame has no time")
    return packet.pts


def gops_of(decoder: Decoder) -> Iterator[Gop]:
    """Raises Irregular unless each packet is one frame with sound headers, and time goes on."""
    first, latest = 0, None
    for packets, is_reference, is_last in _cut(decoder):
        shown = sorted((packet for packet in packets if not packet.is_discard), key=ticks)
        for packet in shown:
            if latest is not None and ticks(packet) <= latest:
                raise Irregular("time stands still or goes back")
            latest = ticks(packet)
        yield Gop(first, packets, is_reference, shown, is_last)
        first += len(shown)
    decoder.frames = first


def _cut(decoder: Decoder) -> Iterator[tuple[list[Packet], list[bool], bool]]:
    codec = decoder.stream.codec_context
    if codec.name != "h264":
        raise Irregular("it is not H.264")
    extra_data, sets = codec.extradata, None
    packets: list[Packet] = []
    is_reference: list[bool] = []
    for packet in _with_sound_headers(decoder):
        contents = contents_of(packet, extra_data)
        if contents.pictures != 1 or packet.is_corrupt or len(packets) == LONGEST:
            raise Irregular("a packet is not one whole frame, or no key frame comes")
        if packet.is_keyframe != contents.is_idr or not (packets or contents.is_idr):
            raise Irregular("a frame may be predicted from before its key frame")
        # Either every key frame brings all parameters, or the file's header has them.
        sets = contents.parameter_sets if sets is None else sets
        if contents.parameter_sets != sets * contents.is_idr or sets == 1:
            raise Irregular("a group may need the parameters of another")
        if contents.is_idr and packets:
            yield packets, is_reference, False
            packets, is_reference = [], []
        packets.append(packet)
        is_reference.append(contents.is_reference)
    yield packets, is_reference, True


def _with_sound_headers(decoder: Decoder) -> Iterator[Packet]:
    """This filter parses every header and changes nothing, in a few microseconds."""
    try:
        parser = BitStreamFilterContext("trace_headers", decoder.stream)
        for packet in decoder.video_in(decoder.container.demux()):
            if packet.size:
                if packet.has_sidedata("new_extradata"):
                    raise Irregular("the codec's parameters change")
                (parsed,) = parser.filter(packet)
                parsed.stream = decoder.stream
                yield parsed
    except av.FFmpegError:
        raise Irregular("a header is damaged") from None
