"""Take frames from all through a video, while reading as little of it as possible.

They do not know their numbers or their statuses. `skimming` gives frames that do.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import dropwhile, pairwise
from pathlib import Path

import av
import numpy as np

from crowdnet.media.losses import Packet
from crowdnet.media.video import Decoder, VideoFrame, open_decoder

_LONG_BYTES, _LONG_PIXELS = 20_000_000, 1e9
"""A video that has more than this takes over five seconds to decode."""


def spread_through(
    path: Path, number: int, phase: float, quick: bool = False
) -> Iterator[VideoFrame]:
    """About `number` frames, one from each equal stretch of time. `time` counts from the start.

    `phase`, from 0 to 1, moves them within their stretches. To be `quick`, a long video gives only
    key frames, and so may give fewer.
    """
    with ExitStack() as stack:
        decoder, probe = open_decoder(path, stack), open_decoder(path, stack)
        stream = decoder.stream
        origin = float((stream.start_time or 0) * (stream.time_base or 0))
        seconds = (decoder.container.duration or 0) / av.time_base
        if stream.duration and stream.time_base:  # the sound may go on for longer
            seconds = float(stream.duration * stream.time_base)
        if seconds and _key_time(probe, origin + seconds / 2) is not None:
            ends = np.linspace(origin, origin + seconds, number + 1).tolist()
            area = stream.codec_context.width * stream.codec_context.height
            pixels = seconds * float(stream.guessed_rate or 25) * area
            frames = _by_seeking(decoder, probe, ends, phase, quick and pixels > _LONG_PIXELS)
        else:
            frames = _in_one_pass(decoder, number, quick and path.stat().st_size > _LONG_BYTES)
        for frame in frames:
            yield frame if frame.time is None else replace(frame, time=max(0, frame.time - origin))


def thinned[T](items: Iterable[T], number: int) -> list[T]:
    """From `number` to twice as many items, evenly spaced, of a sequence of unknown length."""
    kept: list[T] = []
    stride = 1
    for place, item in enumerate(items):
        if place % stride == 0:
            kept.append(item)
        if len(kept) >= 2 * max(number, 1):
            kept, stride = kept[::2], 2 * stride
    return kept


def _by_seeking(
    decoder: Decoder, probe: Decoder, ends: list[float], phase: float, keys_only: bool
) -> Iterator[VideoFrame]:
    """A key frame in the stretch costs one decode. Without one, decoding goes on to the target."""
    frames, reached = decoder.decode(decoder.container.demux(decoder.stream)), -np.inf
    for start, end in pairwise(ends):
        if reached >= end:  # the recording has a gap here
            continue
        target = start + phase * (end - start)
        for time in (target, end, start) if keys_only else (target,):
            key = _key_time(probe, time)
            if key is not None and max(start, reached + 1e-6) <= key < end:
                frames, target = decoder.decode(_packets_from(decoder, time)), key
                break
        else:
            if keys_only:
                continue
            if key is not None and reached < key < start:
                frames = decoder.decode(_packets_from(decoder, target))
        frame = next((f for f in frames if f.time is not None and f.time >= target), None)
        if frame is not None and frame.time is not None:
            reached = frame.time
            yield frame


def _packets_from(decoder: Decoder, time: float) -> Iterator[Packet]:
    """From the key frame before `time` or, in a format with no index, the one after it."""
    stream = decoder.stream
    decoder.container.seek(int(time / (stream.time_base or 1)), stream=stream)
    return dropwhile(lambda packet: not packet.is_keyframe, decoder.container.demux(stream))


def _key_time(probe: Decoder, time: float) -> float | None:
    with suppress(av.FFmpegError, StopIteration):
        packet = next(_packets_from(probe, time))
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None and packet.time_base:
            return float(stamp * packet.time_base)
    return None


def _in_one_pass(decoder: Decoder, number: int, keys_only: bool) -> Iterator[VideoFrame]:
    """For a file with no duration or no timestamps, such as raw H.264."""
    packets = decoder.container.demux(decoder.stream)
    if not keys_only:
        return iter(thinned(decoder.decode(packets), number))
    keys = thinned(((n, p) for n, p in enumerate(packets) if p.is_keyframe), number)
    frames = decoder.decode(packet for _, packet in keys)
    return (replace(frame, index=index) for (index, _), frame in zip(keys, frames, strict=False))
