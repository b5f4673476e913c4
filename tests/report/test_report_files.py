import json
import subprocess
import sys
from dataclasses import replace
from html import escape
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_rgb

import cardiobayes as cb
from cardiobayes.cli import main
from cardiobayes.report import colours
from cardiobayes.studies import reporting
from report_samples import FORMULA, KINDS, MARKUP, result_of

NUMBERS = {"summary.json", "fields.vtu", "posterior.nc", "points.csv", "ensemble.npz"}


def saved_page(result, folder):
    result.save(folder)
    return (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("kind", "headline"),
    [
        ("ventricle", "Not converged"),
        ("image", "Converged, with warnings"),
        ("volume", "Converged, with no warnings"),
    ],
)
def test_the_verdict_comes_first_and_no_path_is_given(kind, headline, tmp_path):
    page = saved_page(result_of(kind), tmp_path)
    assert page.index(headline) < page.index("research use only") < page.index("<section")
    assert str(tmp_path) not in page
    assert str(Path(cb.__file__).parent) not in page


def test_the_report_can_be_left_out_and_never_outlives_its_result(tmp_path):
    saved_page(result_of("image"), tmp_path)
    result_of("volume").save(tmp_path, overwrite=True, report=False)
    assert {p.name for p in tmp_path.iterdir()} == NUMBERS


def test_a_page_is_not_replaced_unasked(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(cb.InputError, match=r"report\.html already"):
        result_of("image").save(tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_failing_report_loses_no_draws(tmp_path, monkeypatch):
    monkeypatch.setattr(reporting, "describe", lambda result: 1 / 0)
    with pytest.warns(RuntimeWarning, match="is saved .* report failed: ZeroDivisionError"):
        replace(result_of("image")).save(tmp_path)
    assert {p.name for p in tmp_path.iterdir()} == NUMBERS
    assert json.loads((tmp_path / "summary.json").read_text())["converged"]


def test_a_notebook_gets_words_and_a_table_with_names_as_text():
    html = result_of("sheet")._repr_html_()
    tree = ElementTree.fromstring(html)
    assert f"speed.{MARKUP}" in [cell.text for cell in tree.iter("td")]
    assert escape(f"Tissue “{FORMULA}” has a given speed of 2 m/s") in html
    assert "Tissue “block” does not conduct" in html
    assert "inferred noise" in html


@pytest.mark.parametrize("kind", KINDS)
def test_static_maps_show_the_colours_of_their_scale(kind):
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    figure = result_of(kind).figure("activation")
    figure.set_dpi(50)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    left, bottom, right, top = figure.axes[0].get_window_extent().extents.astype(int)
    pixels = np.asarray(canvas.buffer_rgba())[::-1][bottom:top, left:right, :3].astype(int)
    assert np.mean(np.ptp(pixels, axis=2) > 30) > 0.15


def test_names_stay_text_in_static_figures(tmp_path):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        paths = result_of("sheet").save_figures(tmp_path, "svg")
    assert [path.stem for path in paths] == result_of("sheet").figure_names
    texts = {text for path in paths for text in ElementTree.parse(path).getroot().itertext()}
    assert {MARKUP, FORMULA, f"speed.{MARKUP}"} <= texts
    with pytest.raises(cb.InputError, match="already"):
        result_of("sheet").save_figures(tmp_path, "svg")


def test_unknown_figures_and_formats_are_refused(tmp_path):
    with pytest.raises(cb.InputError, match="no figure 'fast_layer'; choose from activation"):
        result_of("image").figure("fast_layer")
    with pytest.raises(cb.InputError, match="format is 'gif'"):
        result_of("image").save_figures(tmp_path, "gif")


def test_the_page_loads_no_plotting_library_and_figures_no_pyplot(tmp_path):
    script = """
import sys
from report_samples import result_of
result_of("image").save(sys.argv[1])
assert not {"plotly", "matplotlib.figure"} & set(sys.modules)
import matplotlib
before = list(dict.items(matplotlib.rcParams))  # without resolving the backend
result_of("image").figure("points").savefig(sys.argv[1] + "/points.png")
assert "matplotlib.pyplot" not in sys.modules and before == list(dict.items(matplotlib.rcParams))
"""
    subprocess.run(
        [sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parents[1], check=True
    )
    assert (tmp_path / "points.png").read_bytes().startswith(b"\x89PNG")


def test_the_command_writes_figures_without_the_page(tmp_path, monkeypatch):
    result = result_of("image")
    monkeypatch.setattr(cb, "read_case", lambda path: result.model.case)
    options = ["-o", str(tmp_path), "--quiet", "--no-refine", "--no-report", "--figures", "pdf"]
    assert main(["personalise", "case.toml", *options]) == 0
    assert not (tmp_path / "report.html").exists()
    for name in result.figure_names:
        assert (tmp_path / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("scale", ["TIME", "SPEED", "SPREAD", "PROBABILITY"])
def test_scales_can_be_read_by_lightness_alone(scale):
    rgb = np.array([to_rgb(colour) for colour in getattr(colours, scale).split()])
    steps = np.diff(rgb**2.2 @ (0.2126, 0.7152, 0.0722))
    assert (steps > 0).all() or (steps < 0).all()
