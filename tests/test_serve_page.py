"""The page of `crowdnet serve`, in a real browser."""

from pathlib import Path

import numpy as np
import pytest
from helpers import free_port, rows_of, save_video
from sites import DOOR, ZONES, counting, on_loopback, standing

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

TOKEN, ODD = "a-token-of-some-length", "<img src=x> 50% & ?"


def test_from_signing_in_to_the_summary_and_the_editor_on_a_phone(chromium):
    save_video("a.mp4", standing(3))
    save_video("dark.mp4", np.zeros((5, 240, 320, 3), np.uint8))
    Path("zones.yaml").write_text(ZONES.replace("left", "<b>left") + DOOR)
    cameras = f"  '{ODD}': {{url: a.mp4, zones: zones.yaml, capacity: 2}}\n  cellar: dark.mp4\n"
    cameras += f"  yard: rtsp://viewer:hunter2@127.0.0.1:{free_port()}/a"
    context, faults = chromium.new_context(viewport={"width": 360, "height": 1000}), []
    context.set_default_timeout(60_000)
    context.on("weberror", lambda failure: faults.append(failure.error.stack))
    context.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
    page, port = context.new_page(), free_port()
    card, cellar, yard = (page.locator(".camera").nth(n) for n in range(3))
    with context, counting(f"alert_after: 0\ncameras:\n{cameras}") as site:
        with on_loopback(site, TOKEN, port) as address:
            page.goto(address)
            for token in ("wrong", TOKEN):
                expect(page.get_by_role("alert")).to_have_count(int(token == TOKEN))
                page.get_by_label("Token").fill(token)
                page.get_by_role("button", name="Sign in").click()
            expect(card.locator("h2")).to_have_text(ODD)
            expect(card.locator(".count")).to_have_text("3")
            expect(card.locator(".zone")).to_have_text("<b>left3")
            expect(card.locator(".line")).to_contain_text("0 in, 0 out today")
            expect(card.locator("img")).to_be_visible()
            expect(card.locator("figcaption")).to_have_text("Today: 3 in the busiest minute")
            expect(cellar.locator(".status")).to_have_text("blind")
            expect(yard.locator(".status")).to_have_text("offline")
            expect(page.locator("#firing")).to_contain_text(
                f"{ODD} is over its capacity of 2, with 3"
            )
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            assert "hunter2" not in page.content()
            assert TOKEN not in str(context.cookies())

        expect(page.locator("#notices")).to_contain_text("does not answer")
        expect(card.locator(".count")).not_to_have_text("3")

        with on_loopback(site, TOKEN, port):
            expect(card.locator(".count")).to_have_text("3")
            card.get_by_role("button", name="Summary and CSV").click()
            page.get_by_role("button", name="7 days").click()
            with page.expect_download() as download:
                page.get_by_role("button", name="Download CSV").click()
            rows = rows_of(Path(download.value.path()).read_text())
            assert {
                (row["source"], round(float(row["count"]))) for row in rows if row["count"]
            } == {(ODD, 3)}
            with context.expect_page() as summary:
                page.get_by_role("button", name="Open summary").click()
            expect(summary.value.locator("body")).to_contain_text("Most at once")
            summary.value.close()
            page.get_by_role("button", name="Close").click()

            card.get_by_role("link", name="Zones and labels").click()
            expect(page.locator("#people b")).to_have_text("3")
            base = page.url.partition("#")[0]
            state = page.evaluate("fetch('api/state').then((answer) => answer.json())")
            new = {"kind": "zone", "name": "right", "points": [[160, 0], [320, 0], [320, 240]]}
            edit = {"id": "1", "folder": state["folder_id"], "new": new}
            assert context.request.post(f"{base}api/shapes", data=edit).ok
            page.goto(address)
            expect(card.locator(".zone")).to_have_text(["<b>left3", "right0"])
    assert not faults
