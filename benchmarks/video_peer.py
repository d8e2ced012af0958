"""Time `crowdnet count` on a video beside YOLO11n in int8, as whole programs with one decoder.

python -m benchmarks.video_peer YOLO_FOLDER [--video FILE] [--model FILE]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import DATA, hardware
from benchmarks.timing import CROWDNET, in_turns, looped, side_by_side
from crowdnet.inference.model_file import READY

_DECODE = (
    "import av, sys; file = av.open(sys.argv[1]); codec = file.streams.video[0].codec_context;"
    "codec.thread_type, codec.thread_count = 'AUTO', 2; all(file.decode(video=0))"
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yolo", type=Path, help="the folder of its OpenVINO export")
    parser.add_argument("--video", type=Path, default=DATA / "tracks/MOT16-09.mp4")
    parser.add_argument("--model", type=Path, default=READY / "model.onnx")
    parser.add_argument("--times", type=int, default=2, help="how often the video is played")
    parser.add_argument("--laps", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        video = looped(options.video, Path(scratch, "video.mp4"), times=options.times)
        programs = {
            "`crowdnet count --afresh`": [
                CROWDNET,
                "count",
                video,
                "--afresh",
                "--model",
                options.model,
            ],
            "YOLO11n": [sys.executable, "-m", "benchmarks.yolo", options.yolo, video],
            "decoding alone": [sys.executable, "-c", _DECODE, video],
        }
        ours, peer, _ = runs = in_turns(*programs.values(), laps=options.laps)
    frames = len(ours.lines) - 1
    assert len(peer.lines) == len(ours.lines)
    print(f"{hardware()}; {frames} frames of {options.video.name}\n")
    print(side_by_side(programs, runs))


if __name__ == "__main__":
    main()
