"""The page of `crowdnet summary`, in a browser."""

from pathlib import Path

import pytest
from test_summary import a_day, rows, save, summaries

from crowdnet.report.summary.hourly import hourly_csv
from crowdnet.report.summary.page import render

MARKUP = '<img src=x onerror="alert(1)">'


def shown(chromium, *files, **settings):
    Path("page.html").write_text(render(summaries(*files)), encoding="utf-8")
    page, requests = chromium.new_page(**settings), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := Path("page.html").absolute().as_uri())
    assert requests == [address]
    return page


def test_it_gives_the_figures_draws_a_gap_as_a_gap_and_holds_its_table(chromium):
    page = shown(chromium, file := save("rows.csv", a_day()))
    assert [" ".join(card.split()) for card in page.locator(".cards div").all_inner_texts()] == [
        "Came in: door 180 180 out",
        "Most at once 7 Mon 16 Mar, 12:00",
        "On average 4.1 people in view",
        "Busiest hour 12:00 Mon 16 Mar, 7.2 on average",
        "Counted 43% 1 h 30 min of 3 h 30 min",
    ]
    plot = page.locator(".plot").first
    assert plot.locator("path.mean").get_attribute("d").count("M") == 2
    gap, whole = plot.locator(".gap").bounding_box(), plot.bounding_box()
    assert gap["width"] / whole["width"] == pytest.approx(2 / 3.5, abs=0.01)
    assert page.locator(".week").first.locator("td:not(:empty)").count() == 2
    with page.expect_download() as download:
        page.get_by_role("link", name="hourly table").click()
    assert download.value.path().read_text("utf-8-sig") == hourly_csv(summaries(file))


def test_any_rows_fit_a_dark_phone_and_names_stay_text(chromium):
    week = rows(range(0, 7 * 86_400, 900), source=MARKUP + "x" * 200, **{f"{MARKUP}_in": 1})
    clip = rows([n / 25 for n in range(50)], 0.0, None, "clip.mp4")
    blind = rows([0], None, None, "blind.mp4", "blind")
    still = [clip[0] | {"source": "a.jpg", "frame": None, "time": None}]
    files = save("week.csv", week), save("others.csv", clip + blind + still)
    page = shown(chromium, *files, viewport={"width": 340, "height": 700}, color_scheme="dark")
    assert page.locator("article").count() == 4
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 19, 25)"
    assert page.locator("img").count() == 0
    assert f"Came in: {MARKUP}" in page.inner_text("body")
    assert "nan" not in page.inner_html("main").split()
