"""Time `crowdnet count --every 10s` on a long recording, beside FFmpeg decoding all of it.

python -m benchmarks.long_recording [--minutes 60] [--keyint 250] [--check]

The recording is a clip in a loop. An hour of the default clip takes 3.3 GB of temporary space.
"""

import argparse
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import av

from benchmarks.harness import DATA, hardware
from benchmarks.timing import CROWDNET, ffmpeg, in_turns, looped, side_by_side
from crowdnet.inference.sources import frames_of
from crowdnet.inference.thinning import Every, mark_due


def key_frame_interval(clip):
    with av.open(clip) as file:
        keys = [number for number, packet in enumerate(file.demux(video=0)) if packet.is_keyframe]
    return keys[1] if len(keys) > 1 else "one key frame"


def has_the_same_frames(video, every):
    """Whether skimming gives the numbers, times, statuses and pixels that decoding all does."""

    def due(stretch_of):
        frames = mark_due(frames_of([video], every.frames, count(), None, stretch_of), every)
        for frame in (frame for frame in frames if frame.due):
            picture = frame.read(None)
            yield frame.number, frame.time, picture.status, hash(picture.pixels.tobytes())

    return list(due(every.stretch_of)) == list(due(None))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clip", type=Path, default=DATA / "tracks/MOT16-09.mp4")
    parser.add_argument("--minutes", type=float, default=6)
    parser.add_argument("--every", default="10s")
    parser.add_argument("--keyint", type=int, help="encode the clip again with this GOP length")
    parser.add_argument("--check", action="store_true", help="compare with decoding everything")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        clip = options.clip
        if options.keyint:
            x264 = "-c:v", "libx264", "-preset", "veryfast", "-g", options.keyint
            subprocess.run(ffmpeg("-i", clip, *x264, clip := Path(scratch, "clip.mp4")), check=True)
        video = looped(clip, Path(scratch, "long.mp4"), "-t", 60 * options.minutes)
        programs = {
            f"`count --every {options.every}`": [
                CROWDNET,
                "count",
                video,
                "--every",
                options.every,
            ],
            "FFmpeg": ffmpeg("-i", video, "-f", "null", "-"),
        }
        ours, _ = runs = in_turns(*programs.values())
        print(f"{hardware()}; {options.minutes:g} minutes of {options.clip.name},", end=" ")
        print(f"GOP {key_frame_interval(clip)}, {len(ours.lines) - 1} rows\n")
        print(side_by_side(programs, runs))
        if options.check:
            print("\nThe same frames:", has_the_same_frames(video, Every.of(options.every)))


if __name__ == "__main__":
    main()
