"""The time and memory of `crowdnet summary` on a month of generated rows, at one a second.

python -m benchmarks.summary [--days 31] [--keep FOLDER]

The rows have three zones with dwell, two lines, an outage, a blind hour and a change of the clocks.
"""

import argparse
import resource
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import hardware, table
from benchmarks.timing import command

ZONES = {"queue": 0.2, "tables": 0.5, "counter": 0.1}
LINES = {"door": 1.0, "terrace": 0.3}


def rows(days, step=1):
    rng, frames = np.random.default_rng(0), np.arange(0, days * 86_400, step)
    frames = frames[(frames < 9.4 * 86_400) | (frames > 10.6 * 86_400)]
    time = pl.Series(datetime(2026, 2, 28, 23, tzinfo=UTC).timestamp() + frames + 0.25)
    clock = (1000 * time).cast(pl.Int64).cast(pl.Datetime("ms", "UTC"))
    clock = clock.dt.convert_time_zone("Europe/Paris")
    hour = (clock.dt.hour() + clock.dt.minute() / 60).to_numpy()
    busy = np.exp(-(((hour - 12.8) / 2) ** 2)) + 0.7 * np.exp(-(((hour - 18) / 1.6) ** 2))
    busy *= (1 + 0.5 * (clock.dt.weekday() == 6).to_numpy()) * (1 + 0.15 * np.sin(frames / 2100))
    count = 25 * busy * rng.normal(1, 0.08, len(frames)) + 0.011
    blind = pl.Series(frames // 3600 == 38)

    def cells(values):
        return pl.Series(values).round(3).set(blind, None)

    return pl.DataFrame(
        {
            "source": "rtsp://cafe.example/stream",
            "frame": 25 * frames,
            "time": time,
            "count": cells(count),
            "low": cells(np.floor(0.8 * count)),
            "high": cells(np.ceil(1.2 * count)),
            **{name: cells(part * count) for name, part in ZONES.items()},
            "status": blind.replace_strict({True: "blind", False: "ok"}),
            "clock": clock.dt.to_string("%Y-%m-%dT%H:%M:%S%.3f%:z"),
            **{
                f"{name}_{way}": cells(rng.poisson(0.03 * step * part * busy))
                for name, part in LINES.items()
                for way in ("in", "out")
            },
            **{f"{name}_dwell": cells(600 * part * busy) for name, part in ZONES.items()},
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=31)
    parser.add_argument("--keep", type=Path, help="a folder for the rows and the pages")
    options, results = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        folder, month = options.keep or Path(scratch), rows(options.days)
        month.write_csv(folder / "rows.csv")
        month.write_ndjson(folder / "rows.jsonl")
        month[: 2 * len(month) // 3].write_csv(folder / "early.csv")
        month[len(month) // 3 :].write_csv(folder / "late.csv")
        month[:3600].write_csv(folder / "hour.csv")
        del month
        for names in ("hour.csv", "rows.csv", "rows.jsonl", "early.csv late.csv"):
            files = [folder / name for name in names.split()]
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            seconds, megabytes = command("summary", *files, "--out", f"{files[0]}.html")
            processor = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            size = round(sum(file.stat().st_size for file in files) / 1e6)
            results.append((names, size, seconds, processor, megabytes))
    header = ["Rows", "MB", "Seconds", "Processor seconds", "Peak MB"]
    print(hardware(), table(header, results), sep="\n\n")


if __name__ == "__main__":
    main()
