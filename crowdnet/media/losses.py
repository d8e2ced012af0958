"""Mark packets of video that follow a loss which the decoder would not notice."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

import av

type Packet = av.Packet[Any]


def after_rtp_losses(packets: Iterator[Packet]) -> Iterator[Packet]:
    """FFmpeg tells of a gap in RTP's sequence numbers only in its log, and H.265 decodes on."""
    logging.getLogger("libav").setLevel(logging.CRITICAL + 1)
    av.logging.set_skip_repeated(False)
    av.logging.set_level(av.logging.WARNING)
    suspects = 0
    while True:
        with av.logging.Capture() as entries:
            packet = next(packets, None)
        if packet is None:
            return
        if any(message.startswith("RTP: missed") for _, _, message in entries):
            suspects = 2  # a frame is handed over only once the next one has begun
        if suspects and packet.size:
            packet.is_corrupt, suspects = True, suspects - 1
        yield packet


def after_lost_key_frames(packets: Iterable[Packet]) -> Iterator[Packet]:
    """A relay drops a frame that has lost a part, and H.264 decodes on without it.

    The sign is a hole in the timestamps just where a regular key frame was due.
    """
    since_key, period, step, before = 0, 0, 0, None
    for packet in packets:
        if packet.size and packet.dts is not None:
            gap = 0 if before is None else packet.dts - before
            if packet.is_keyframe:
                since_key, period = 0, since_key
            elif since_key == period > 1 and gap > 1.75 * step > 0:
                packet.is_corrupt, since_key = True, 0
            since_key, step, before = since_key + 1, gap, packet.dts
        yield packet
