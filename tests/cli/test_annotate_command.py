import csv
import json
import shutil

import numpy as np
import pytest

import cardiobayes as cb
from cardiobayes.cli import main
from cardiobayes.mapping.electrograms import Electrograms
from cardiobayes.mapping.simulated_electrograms import simulated_beats
from cardiobayes.studies.annotation_output import MarksReport
from chromium_driver import chromium
from map_samples import LAT, POSITIONS, delimited

NAMES = ["=1+1", "</script><img src=x onerror=alert(1)>"]


def run(*arguments):
    return main(["annotate", *map(str, arguments)])


@pytest.fixture
def beats(tmp_path):
    signals = simulated_beats(80 + LAT, duration=250, clip=0.7).signals
    signals[0] = 0
    np.savez(tmp_path / "Jane Doe.npz", signals=signals, positions=POSITIONS, reference=80)
    return tmp_path / "Jane Doe.npz"


def test_the_map_opens_with_its_sd_and_nothing_is_replaced_unasked(beats, tmp_path, capsys):
    out, options = tmp_path / "out", ("--rate", 1000, "--limits", -0.7, 0.7, "--window", 10, 240)
    assert run(beats, "-o", out, *options) == 0
    lat_map = cb.read_map(out / "map.csv")
    np.testing.assert_allclose(lat_map.lat, LAT[1:], atol=1)
    with (out / "annotations.csv").open() as file:
        silent, *rows = csv.DictReader(file)
    assert (silent["lat_ms"], silent["no_signal"]) == ("", "1")
    np.testing.assert_allclose([float(row["sd_ms"]) for row in rows], lat_map.sd, atol=1e-3)
    assert json.loads((out / "summary.json").read_text())["map"]["dropped"] == {"no signal": 1}
    for file in out.iterdir():
        assert b"Jane" not in file.read_bytes() and bytes(tmp_path) not in file.read_bytes()

    assert run(beats, "-o", out, *options) == 2
    assert "overwrite" in capsys.readouterr().err
    assert run(beats, "-o", out, *options, "--least-snr", 1e9, "--overwrite", "--no-report") == 1
    assert sorted(file.name for file in out.iterdir()) == ["annotations.csv", "summary.json"]


def recording():
    return np.stack([simulated_beats([t] * 24, duration=250).signals.ravel() for t in (100, 120)])


def test_a_recording_with_positions_and_a_reference(tmp_path):
    (tmp_path / "a.csv").write_text(delimited([["CS12", "CS34"], *recording().T.round(4)]))
    (tmp_path / "p.csv").write_text("x,y,z\n0,0,0\n7,0,0\n")
    options = ("--rate", 1000, "--positions", tmp_path / "p.csv", "--reference", "CS12")
    assert run(tmp_path / "a.csv", "-o", tmp_path / "out", *options, "--no-report") == 0
    np.testing.assert_allclose(cb.read_map(tmp_path / "out/map.csv").lat, [0, 20], atol=0.1)
    channel = json.loads((tmp_path / "out/summary.json").read_text())["channels"][1]
    assert channel["beats"] == 24 and channel["cycle_length_ms"] == pytest.approx(250, abs=0.2)


def test_a_figure_shows_the_mark(beats):
    marks = cb.annotate(cb.read_electrograms(beats, rate=1000))
    (axes,) = MarksReport(marks).beat_figure(3).axes
    assert any(np.array_equal(line.get_xdata(), [marks.lat[3]] * 2) for line in axes.lines)
    assert len(MarksReport(marks).figure("beats").axes) == 3
    with pytest.raises(cb.InputError, match="choose from"):
        MarksReport(marks).figure("recording")


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_report_draws_offline_and_names_stay_text(tmp_path):
    signals = Electrograms(recording(), 1000, continuous=True, names=NAMES, positions=np.eye(2, 3))
    MarksReport(cb.annotate(signals, reference=NAMES[0])).save(tmp_path)
    assert "\n'=1+1," in (tmp_path / "annotations.csv").read_text()
    with chromium(tmp_path / "profile") as browser:
        browser.open(tmp_path / "report.html")
        browser.evaluate("drawAll().then(() => 0)")
        charts = "[...document.querySelectorAll('.chart')]"
        traces = browser.evaluate(f"{charts}.map((c) => c.querySelectorAll('.trace').length)")
        assert len(traces) >= 8 and all(traces)
        assert NAMES[1] in browser.evaluate("document.body.innerText")
        assert browser.errors() == []
        assert browser.requests() == [(tmp_path / "report.html").as_uri()]
