"""Go the whole way through `crowdnet label` on Mall, in Chromium, and score the model.

python -m benchmarks.label_whole [FOLDER]

The footage is Mall's training frames, without their labels. A script clicks each picked frame's
proposals into its true points, trains with the defaults, and runs the command that the page shows.
The model then counts every fourth test frame. FOLDER keeps the labels and the screenshots.
"""

import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.harness import MALL, dataset, hardware, table
from benchmarks.label_clicks import FRAMES, NEAR, correct
from benchmarks.label_page import editor
from crowdnet import Counter

MARGIN = 14
"""The pixels that the page leaves round a picture."""


def label_frames(page, address, truths):
    page.wait_for_selector("#strip-end button")
    box = page.locator("#label-canvas").bounding_box()
    room = np.array([box["width"], box["height"]])
    for number, listed in enumerate(page.request.get(f"{address}api/state").json()["frames"]):
        page.wait_for_selector(f"#frame-title:text-is('{listed['title']}')")
        page.wait_for_selector("#confirm:enabled")
        frame = page.request.get(f"{address}api/frames/{listed['id']}").json()
        size, shown = np.array(frame["size"]), set(map(tuple, frame["points"]))
        truth = truths[listed["title"]] * size
        wanted = set(map(tuple, correct(frame["points"], truth, NEAR * size.min())[0].tolist()))
        scale = ((room - 2 * MARGIN) / size).min()
        origin = (box["x"], box["y"]) + (room - size * scale) / 2
        for point in shown - wanted:
            page.mouse.click(*origin + scale * np.array(point))
        page.keyboard.down("Shift")
        for point in wanted - shown:
            page.mouse.click(*origin + scale * np.array(point))
        page.keyboard.up("Shift")
        assert page.inner_text("#people b") == str(len(truth))
        page.keyboard.press("Enter")
        page.wait_for_selector(f"#label-tally:text-is('{number + 1}/{FRAMES}')")


def train(page, folder):
    """Returns the seconds that it took."""
    page.click("nav [href='#train']")
    page.get_by_role("button", name="Train", exact=True).click()
    began, stages = time.monotonic(), set()
    while not page.locator("#command, pre[role=alert]").count():
        for stage in set(page.locator(".stages .now").all_inner_texts()) - stages:
            stages.add(stage)
            print(f"{time.monotonic() - began:.0f} s: {stage}", file=sys.stderr)
            page.screenshot(path=folder / f"stage-{len(stages)}.png")
        page.wait_for_timeout(1000)
    seconds = time.monotonic() - began
    page.set_viewport_size({"width": 1280, "height": 2600})
    page.wait_for_timeout(2000)
    page.screenshot(path=folder / "outcome.png")
    return seconds


def score(model, frames):
    results = list(Counter(model).map(frame.source for frame in frames))
    count, low, high = np.array([(each.count, each.low, each.high) for each in results]).T
    truth = np.array([frame.count for frame in frames])
    covered = np.mean((low <= truth) & (truth <= high))
    return f"MAE {np.abs(count - truth).mean():.2f}, coverage {covered:.0%}"


def measure(page, folder):
    data = dataset(MALL)
    (footage := folder / "mall").mkdir(parents=True)
    for frame in data.train:
        shutil.copy(frame.source, footage)
    with editor("mall", folder) as (address, _):
        page.goto(address)
        label_frames(page, address, {Path(f.source).name: f.points for f in data.train})
        yield "Training", f"{train(page, folder):.0f} s"
        yield "The page says", page.inner_text("#outcome h1")
        words = shlex.split(page.inner_text("#command"))
    command = [sys.executable, "-m", *words]
    rows = subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout
    yield f"`{shlex.join(words)}`", f"{len(rows.splitlines()) - 1} rows"
    yield "The ready model on the test frames", score(None, data.test[::4])
    yield "The trained model", score(folder / words[words.index("--model") + 1], data.test[::4])


def main():
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(300_000)
        rows = list(measure(page, Path(sys.argv[1] if sys.argv[1:] else scratch)))
    print(hardware(), table(["", ""], rows), sep="\n\n")


if __name__ == "__main__":
    main()
