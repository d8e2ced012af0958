"""The page of `crowdnet label`, in a real browser."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from editing import POSTER, SIZE, fill, heads_in, served, walker
from helpers import command, free_port, pixels_of, rows_of, running, save_video

from crowdnet.datasets import demo
from crowdnet.scene.zone_files import read_zones

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=120_000)


@pytest.fixture
def new_tab(chromium):
    """Tabs of one window. No script may fail, and no request may go anywhere but to loopback."""
    context, faults = chromium.new_context(has_touch=True), []
    context.set_default_timeout(120_000)
    context.on("weberror", lambda failure: faults.append(failure.error.stack))
    context.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))

    def open_tab(address):
        page = context.new_page()
        page.goto(address)
        return page

    yield open_tab
    context.close()
    assert not faults


def on_screen(page, point, size=SIZE):
    """Where a pixel of the frame is, while all of it is in view."""
    box = page.locator("canvas:visible").bounding_box()
    room = np.array([box["width"], box["height"]])
    scale = ((room - 28) / size).min()
    return (
        (box["x"], box["y"]) + room / 2 + (np.subtract(point, np.divide(size, 2))) * scale
    ).tolist()


def click(page, *points, size=SIZE):
    for point in points:
        page.mouse.click(*on_screen(page, point, size))


def drag(page, start, end):
    page.mouse.move(*on_screen(page, start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, end), steps=2)
    page.mouse.up()


def shows(page, title, people):
    expect(page.locator("#frame-title")).to_have_text(title)
    expect(page.locator("#people b")).to_have_text(str(people))


def saved(page):
    expect(page.locator("#saved")).to_have_text("Saved")


def near(points, wanted):
    return len(points) == len(wanted) and np.allclose(sorted(points), sorted(wanted), atol=1)


def test_points_are_corrected_by_mouse_keys_and_touch(new_tab):
    with served() as (workspace, address):
        keys = fill(workspace)
        page = new_tab(address)
        shows(page, "Frame 0", 2)
        click(page, POSTER)
        expect(page.locator(".toast")).to_contain_text("3 other frames")
        page.touchscreen.tap(*on_screen(page, (200, 60)))
        drag(page, walker(0), (110, 120))
        click(page, (300, 200))
        page.keyboard.press("Control+z")
        saved(page)
        assert not list(Path("labels").glob("*.json"))
        page.keyboard.press("Enter")
        shows(page, "Frame 1", 3)  # its walker, and the two who have not moved
        assert near(heads_in("labels/f0.json"), [(200, 60), (110, 120)])

        page.keyboard.press("n")
        expect(page.locator("#frame-title")).to_have_text("Frame 2")
        saved(page)
        assert heads_in("labels/f1.json") == set()
        page.keyboard.press("Control+z")
        shows(page, "Frame 1", 3)
        page.keyboard.press("s")
        expect(page.locator("#frame-title")).to_have_text("Frame 2")
        saved(page)
        assert not Path("labels/f1.json").exists()

        page.keyboard.press("ArrowLeft")
        page.keyboard.press("ArrowLeft")
        shows(page, "Frame 0", 2)
        # Zooming keeps the spot under the pointer, and spreads those round it.
        x, y = on_screen(page, (250, 200))
        beside = on_screen(page, (280, 200))
        page.mouse.move(x, y)
        page.mouse.wheel(0, -150)
        page.mouse.click(x, y)
        page.mouse.click(*beside)
        expect(page.get_by_role("button", name="Replace label")).to_be_visible()
        saved(page)
        added = workspace.frames[keys[0]].points[2:]
        assert near(added, [(250, 200), (250 + 30 / np.exp(150 / 400), 200)])
        assert len(heads_in("labels/f0.json")) == 2


def test_a_second_tab_a_stopped_server_and_a_closed_tab_lose_nothing(new_tab):
    port = free_port()
    with served(port=port) as (workspace, address):
        key = fill(workspace, 1)[0]
        first, second = new_tab(address), new_tab(address)
        for page in (first, second):
            shows(page, "Frame 0", 2)
        click(first, (200, 60))
        click(second, (250, 60))
        for page in (first, second):
            shows(page, "Frame 0", 4)
        second.close()
    click(first, (300, 60))
    expect(first.get_by_role("alert")).to_contain_text("not running")
    expect(first.locator("#saved")).to_have_text("Not saved yet")
    first.close()
    with served(port=port) as (workspace, address):
        shows(new_tab(address), "Frame 0", 5)
        wanted = [POSTER, walker(0), (200, 60), (250, 60), (300, 60)]
        assert near(workspace.frames[key].points, wanted)


def test_shapes_are_drawn_named_and_mended(new_tab):
    name = "<img src=x onerror=alert(1)>"
    with served() as (workspace, address):
        fill(workspace, 1)
        page = new_tab(f"{address}#zones")
        page.click("[data-kind=zone]")
        click(page, (20, 20), (120, 120))
        page.reload()  # an outline that is half drawn is kept too
        expect(page.locator("[data-kind=zone]")).to_be_enabled()
        click(page, (120, 20), (20, 120), (20, 20))
        expect(page.locator(".toast")).to_contain_text("untangled")
        page.keyboard.type("count\n")
        expect(page.locator(".toast")).to_contain_text("is taken")
        expect(page.get_by_label("Name of the zone")).to_have_value("zone_1")
        page.get_by_label("Name of the zone").fill(name)
        page.keyboard.press("Enter")
        drag(page, (120, 120), (120, 220))

        page.click("[data-kind=line]")
        click(page, (200, 20), (200, 200))
        page.keyboard.type("door\n")
        page.get_by_label("Swap in and out").click()
        page.click("[data-kind=region]")
        click(page, (0, 0), (300, 0), (300, 230))
        page.keyboard.press("Enter")
        saved(page)
        zones = read_zones(Path("labels/zones.yaml"))
        assert zones.polygons[name].area == pytest.approx(15_000, rel=0.03)
        assert zones.lines["door"].heading == "to the left"
        assert not page.locator("#shapes img").count()
        assert Path("labels/region.yaml").exists()
        page.keyboard.press("Delete")
        saved(page)
        assert not Path("labels/region.yaml").exists()


def test_from_a_video_to_its_counts_with_a_kill_and_a_stop_on_the_way(new_tab):
    frames = demo.read(Path("scene"), 16, 0).train
    save_video("my square.mp4", [pixels_of(frame.source) for frame in frames])
    size = (demo.WIDTH, demo.HEIGHT)
    quick = ["steps=2", "short_side=160", "solver.crop_size=64", "solver.rounds=2", "int8=false"]
    arguments = "label", "my square.mp4", "--frames", 4, "--port", free_port(), *quick
    with running(*arguments) as process:
        page = new_tab(process.stdout.readline().split()[-1])
        expect(page.get_by_role("button", name="Label ten more")).to_be_visible()
        page.get_by_role("button", name="Confirm", exact=True).click()
        expect(page.locator("#label-tally")).to_have_text("1/4")
        saved(page)
    with running(*arguments) as process:
        process.stdout.readline()
        for number in (2, 3, 4):
            page.get_by_role("button", name="Confirm", exact=True).click()
            expect(page.locator("#label-tally")).to_have_text(f"{number}/4")
        page.get_by_role("link", name="Draw zones").click()
        page.click("[data-kind=zone]")
        click(page, (0, 0), (224, 0), (224, 319), (0, 319), (0, 0), size=size)
        page.keyboard.type("west\n")
        page.get_by_role("link", name="Go on to training").click()
        page.get_by_role("button", name="Train", exact=True).click()
        page.get_by_role("button", name="Stop").click()
        page.get_by_role("button", name="Train", exact=True).click()
        line = page.locator("#command").or_(page.locator("pre[role=alert]"))
        expect(line).to_contain_text("crowdnet count", timeout=240_000)
        run = Path("my square_labels/models/1")
        error = json.loads((run / "metrics.json").read_text())["test"]["mae"]
        shown = float(page.locator(".errors b").last.inner_text().split()[0])
        assert shown == pytest.approx(error, abs=0.06)
        rows = rows_of(command(*shlex.split(line.inner_text())[1:]).stdout)
        assert len(rows) == 16
        assert all(0 <= float(row["west"]) <= float(row["count"]) for row in rows)

        page.get_by_role("button", name="Label ten more").click()
        expect(page.locator("#label-tally")).to_have_text("4/14")
        expect(page.locator("#frame-state")).to_have_text("Proposed by the model")
