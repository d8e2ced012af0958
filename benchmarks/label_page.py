"""How soon the page of `crowdnet label` is ready, and whether 2,000 points stay smooth.

python -m benchmarks.label_page [CLIP]

The hour of 1080p is CLIP over and over, without encoding it again. It needs FFmpeg and Chromium.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.harness import hardware, table
from crowdnet.labels.labelme_file import with_heads

POINTS, SIZE = 2000, (1920, 1080)
# Counts the pictures. Reading a pixel back makes the canvas draw at once, on the page's own thread.
COUNTED_PAINTS = """
const request = requestAnimationFrame;
window.paints = 0;
window.requestAnimationFrame = (draw) => request(() => {
  draw();
  document.getElementById("label-canvas").getContext("2d").getImageData(0, 0, 1, 1);
  paints += 1;
});
"""


@contextmanager
def editor(source, scratch):
    """Yields the page's address, and a function that gives the command's CPU time so far."""
    arguments = [sys.executable, "-m", "crowdnet", "label", source, "--port", "0"]
    with subprocess.Popen(arguments, cwd=scratch, stdout=subprocess.PIPE, text=True) as process:

        def cpu_seconds():
            fields = Path(f"/proc/{process.pid}/stat").read_text().split()
            return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

        try:
            yield process.stdout.readline().split()[-1], cpu_seconds
        finally:
            process.terminate()


def start_up(page, clip, scratch):
    with av.open(str(clip)) as container:
        repeats = int(3600 * av.time_base / container.duration)
    loop = ["-loglevel", "error", "-stream_loop", str(repeats), "-i", clip, "-c", "copy"]
    subprocess.run(["ffmpeg", *loop, scratch / "hour.mp4"], check=True)
    began = time.perf_counter()
    with editor("hour.mp4", scratch) as (address, cpu_seconds):
        page.goto(address)
        for name, selector in [
            ("The page opens", "#label-cover h2"),
            ("The first frame can be labelled", "#confirm:enabled"),
            ("All twenty are there", "#strip-end button"),
        ]:
            page.wait_for_selector(selector, timeout=300_000)
            yield name, f"{time.perf_counter() - began:.1f} s, with {cpu_seconds():.1f} s of CPU"


def smoothness(page, scratch):
    image = min((scratch / "hour_labels").glob("*.jpg"))
    heads = (np.random.default_rng(0).random((POINTS, 2)) * SIZE).round(1).tolist()
    image.with_suffix(".json").write_bytes(with_heads(image, SIZE, heads))
    page.add_init_script(COUNTED_PAINTS)
    with editor("hour.mp4", scratch) as (address, cpu_seconds):
        page.goto(address)
        page.locator("#frames button").first.click()
        page.wait_for_selector(f"#people b:text('{POINTS:,}')")
        page.mouse.move(700, 400)
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def spent():
            metrics = {
                m["name"]: m["value"] for m in tools.send("Performance.getMetrics")["metrics"]
            }
            return np.array([metrics["TaskDuration"], page.evaluate("paints"), cpu_seconds()])

        for name, step in [
            ("Zooming", lambda n: page.mouse.wheel(0, 8 if n >= 30 else -8)),
            ("Clicking", lambda n: page.mouse.click(400 + 9 * n, 300)),
        ]:
            before = spent()
            for n in range(60):
                step(n)
            page.wait_for_selector("#saved:text-is('Saved')")
            seconds, paints, server = spent() - before
            yield f"{name}, {POINTS:,} points", f"{1000 * seconds / paints:.1f} ms of CPU a picture"
        yield "Saving such a click", f"{1000 * server / 60:.0f} ms of CPU"


def main():
    data = Path(os.environ.get("CROWDNET_DATA", "data"))
    clip = Path(sys.argv[1]) if sys.argv[1:] else data / "tracks/MOT16-09.mp4"
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        rows = [*start_up(page, clip, Path(folder)), *smoothness(page, Path(folder))]
    print(hardware(), table(["", "Time"], rows), sep="\n\n")


if __name__ == "__main__":
    main()
