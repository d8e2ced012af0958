"""Peak memory of `crowdnet train` on 20,000 labelled frames: Mall's 800, each linked 25 times."""

import tempfile
from itertools import cycle, islice
from pathlib import Path

from benchmarks.harness import MALL, dataset
from benchmarks.timing import command

FRAMES = 20_000
STEPS = 800  # enough to fill the cache of decoded frames


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder, lines = Path(scratch, "frames"), ["image,count"]
        folder.mkdir()
        for number, frame in enumerate(islice(cycle(dataset(MALL).train), FRAMES)):
            (folder / f"{number}.jpg").symlink_to(Path(frame.source).absolute())
            lines.append(f"{number}.jpg,{frame.count:.0f}")
        (folder / "counts.csv").write_text("\n".join(lines))
        settings = f"solver.steps={STEPS}", "solver.rounds=1"
        seconds, megabytes = command("train", folder, "--out", Path(scratch, "run"), *settings)
    print(f"{FRAMES} frames, {STEPS} steps: {seconds:.0f} s, {megabytes} MB")


if __name__ == "__main__":
    main()
