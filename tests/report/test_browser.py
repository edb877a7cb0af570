"""The report in headless Chromium, cut off from the network."""

import io
import json
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image

from wayfare.predict.destination import replay
from wayfare.report import write_report
from wayfare.simulate import town

NASTY = "<script>document.title='run'</script><img src=x> $a$"

# Where on the screen the first row of a map's source lies.
FIRST_SHAPE = """([name, source]) => {
    const frame = document.querySelector(`#map-${name}`);
    frame.scrollIntoView({ block: "center" });
    const { model } = [...Bokeh.index].find((view) => frame.contains(view.el));
    const { x, y, xs, ys } = model.document.get_model_by_name(source).data;
    const middle = (values) => values.reduce((sum, value) => sum + value) / values.length;
    const share = (value, { start, end }) => (value - start) / (end - start);
    const box = frame.getBoundingClientRect();
    return [
        box.left + box.width * share(xs ? middle(xs[0]) : x[0], model.x_range),
        box.bottom - box.height * share(ys ? middle(ys[0]) : y[0], model.y_range),
    ];
}"""


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def diary():
    truth = town(people=16, days=7, phones=["motion"]).diary
    return truth.replace(
        places=truth.places.with_columns(name=pl.when(pl.col("category") == "home").then(pl.lit(NASTY))),
        stops=truth.stops.with_columns(pl.col("activity").replace("work", NASTY)),
    )


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report. After the test, it must have logged no error, run no injected script and asked for nothing."""
    page = browser.new_page(offline=True)
    page.set_default_timeout(60_000)
    faults = []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on(
        "request",
        lambda asked: asked.url.startswith("data:") or asked.is_navigation_request() or faults.append(asked.url),
    )

    def open_report(diary, *, width=1200, **options):
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(write_report(diary, tmp_path / "report.html", **options).as_uri())
        page.wait_for_function("[...document.querySelectorAll('.scale')].every((bar) => bar.textContent)")
        page.wait_for_function("Bokeh.documents.every((drawn) => drawn.is_idle)")
        return page

    yield open_report
    assert page.title().endswith("Wayfare")
    page.close()
    assert faults == []


def share_of_pixels(page, name, chosen):
    pixels = np.asarray(Image.open(io.BytesIO(page.locator(f"#map-{name}").screenshot())).convert("RGB"), int)
    return chosen(*pixels.T).mean()


def test_a_shared_report_draws_and_answers_a_click(visit, diary, tmp_path):
    ring = [[22.40, 39.62], [22.44, 39.62], [22.44, 39.66], [22.40, 39.62]]
    feature = {"type": "Feature", "properties": {}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
    (tmp_path / "wards.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
    page = visit(diary, polygons=tmp_path / "wards.geojson")
    assert share_of_pixels(page, "places", lambda red, green, blue: red > blue + 60) > 0.003
    assert share_of_pixels(page, "flows", lambda red, green, blue: blue > red + 45) > 0.001
    assert page.evaluate("Bokeh.documents[0].get_model_by_name('borders').data.x.length") == len(ring)
    assert NASTY in page.inner_text("#travel")

    page.mouse.click(*page.evaluate(FIRST_SHAPE, ["places", "cells"]))
    assert "stops by" in page.wait_for_selector("#picked-places.made").inner_text()
    before = page.inner_text("#map-places .scale")
    page.click("#map-places [data-zoom='0.5']", click_count=2)
    assert page.inner_text("#map-places .scale") != before

    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    assert page.is_visible("#map-places img")
    assert share_of_pixels(page, "places", lambda red, green, blue: red > blue + 60) > 0.003


def test_a_persons_timeline_and_map_follow_each_other_on_a_phone(visit, diary):
    person = "person-02"
    page = visit(diary, width=380, person=person, replay=replay(diary, person))
    assert page.evaluate("document.documentElement.scrollWidth") == 380

    page.click(".day:has-text('Tue 6') > span:first-child")
    trips = diary.days.filter(pl.col("user_id") == person)["trips"][1]
    assert "6 May 2025" in page.inner_text("#itinerary-title")
    assert page.evaluate("Bokeh.documents[0].get_model_by_name('day').data.xs.length") == trips > 0
    assert NASTY in page.inner_text("#itinerary")

    home = page.evaluate(FIRST_SHAPE, ["days", "places"])
    page.mouse.move(*home)
    assert NASTY in page.wait_for_selector(".bk-tooltip-content").inner_text()
    page.mouse.click(*home)
    page.wait_for_selector(".strip .dim", state="attached")
    assert page.inner_text("#itinerary-title").startswith(NASTY)

    page.fill("#step", "0")
    early = page.inner_text("#guesses")
    page.fill("#step", page.get_attribute("#step", "max"))
    assert "%" in early and page.inner_text("#guesses") != early
