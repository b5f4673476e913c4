import shutil
from io import BytesIO

import numpy as np
import pytest
from matplotlib.image import imread

from chromium_driver import chromium
from report_samples import CLOSING, FORMULA, MARKUP, result_of

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")

PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as running:
        yield running


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's page, and afterwards checks that it kept quiet and offline."""
    path = tmp_path / "report.html"

    def open_report(kind, height):
        result_of(kind).save(tmp_path)
        browser.open(path, 780, height)
        return browser

    yield open_report
    assert browser.errors() == []
    assert browser.requests() == [path.as_uri()]


def boxes(browser, selector):
    return browser.evaluate(
        f"[...document.querySelectorAll('{selector}')].map((e) => e.getBoundingClientRect())"
        ".map((box) => [box.left, box.top, box.right, box.bottom].map(Math.round))"
    )


@pytest.mark.parametrize("kind", ["ventricle", "sheet"])
def test_every_plot_is_drawn_and_names_stay_text(opened, kind):
    browser = opened(kind, height=3500)
    browser.evaluate(f"drawAll().then(() => {PAINTED})")
    pixels = imread(BytesIO(browser.screenshot()))[..., :3]
    maps = boxes(browser, ".map")
    assert 6 <= len(maps) <= 9
    for left, top, right, bottom in maps:
        scene = pixels[top + 100 : bottom - 120, left + 40 : right - 130]  # without its colour bar
        assert np.mean(scene.min(axis=2) < 0.95) > 0.15
    marks = (
        "[...document.querySelectorAll('.chart')].map((e) => e.querySelectorAll('.trace').length)"
    )
    assert min(browser.evaluate(marks)) >= 1

    if kind == "sheet":
        ticks = (
            "[...document.querySelectorAll('#slow_conduction .ytick')].map((e) => e.textContent)"
        )
        assert browser.evaluate(ticks) == [MARKUP, FORMULA, "block"]
        text = browser.evaluate("document.body.innerText")
        for shown in (f"Tissue “{MARKUP}”", f"Dropped: {CLOSING}", f"{CLOSING}{FORMULA} only"):
            assert shown in text
        assert browser.evaluate("[document.images.length, 'hacked' in window]") == [0, False]


def test_maps_turn_together_and_open_to_the_endocardium(opened):
    browser = opened("ventricle", height=1100)
    maps = "[...document.querySelectorAll('#activation .map')]"
    eyes = f"{maps}.map((map) => Object.values(map.layout.scene.camera.eye))"
    browser.evaluate(f"drawers[0]().then(() => {PAINTED})")
    assert browser.evaluate("document.querySelector('#convergence svg')") is None  # not yet seen
    before = browser.evaluate(eyes)

    left, top, _, _ = boxes(browser, ".map")[0]
    for step, action in enumerate(["Pressed", "Moved", "Moved", "Released"]):
        where = {"x": left + 100 + 30 * step, "y": top + 200, "button": "left", "clickCount": 1}
        browser.call("Input.dispatchMouseEvent", type=f"mouse{action}", **where)
        browser.evaluate(PAINTED)
    after = browser.evaluate(eyes)
    assert not np.allclose(after[0], before[0], atol=0.05)
    assert np.allclose(after[0], after[1])

    buttons = "[...document.querySelectorAll('#activation .views button')]"
    browser.evaluate(
        f"{buttons}.find((b) => b.textContent === 'endocardium only').onclick().then(() => 0)"
    )
    result = result_of("ventricle")
    faces = len(result.model.heart.surfaces["endocardium"])
    assert browser.evaluate(f"{maps}.map((map) => map.data[0].i.length)") == [faces, faces]
    dots = browser.evaluate(f"{maps}[0].data.find((trace) => trace.name === 'measured').x.length")
    assert dots == 2 * np.sum(result.maps[0].surface == "endocardium")  # one on each side


def test_pointing_at_a_map_reads_its_value(opened):
    browser = opened("sheet", height=1500)
    browser.evaluate(f"drawers[1]().then(() => {PAINTED})")
    for number, expected in ((1, "sd (ms): 0."), (2, "speed (m/s): 0.")):
        left, top, _, _ = boxes(browser, ".map")[number]
        for step in range(3):
            browser.call(
                "Input.dispatchMouseEvent", type="mouseMoved", x=left + 120 + step, y=top + 160
            )
            browser.evaluate(PAINTED)
        label = f"document.querySelectorAll('.map')[{number}].querySelector('.hovertext')"
        shown = browser.evaluate(f"{label}.textContent")
        assert shown.startswith(expected)
    speed = result_of("sheet").parameters[f"speed.{MARKUP}"]["mean"]
    assert float(shown.split()[-1]) == pytest.approx(speed, abs=0.001)
