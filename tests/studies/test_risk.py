"""Lesions, induction, outcomes and the comparison of plans, mostly on an annulus."""

import csv
import json
import runpy
import shutil
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from benches.sheets import annulus, sheet
from scipy.stats import binomtest

import cardiobayes as cb
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.cli import main
from cardiobayes.studies.induction import Induction
from cardiobayes.studies.lesions import ablate
from cardiobayes.studies.reentry import Obstacles
from cardiobayes.studies.risk_result import _paired, wilson
from cardiobayes.studies.tissue_draws import TissueDraws
from chromium_driver import chromium

RING = annulus(19, 28, 1.5)
X, Y = RING.points[:, :2].T
# A wave in the last draw is longer than the way round.
TISSUE = {"diffusivity": [[0.06], [0.08], [0.1], [3.0]], "tau_close": [[35], [40], [35], [70]]}
PLANS = {
    "nothing": [],
    "gap": [cb.Lesion([[0, 19, 0], [0, 22, 0]])],
    "line": [cb.Lesion([[0, 19, 0], [0, 28, 0]], name="isthmus")],
}
COSTS = {"macro": 8000, "functional": 8000, "fibrillation": 9000}


@cache
def compared(threads=1):
    own = {"gap": 100, "line": 300}
    return cb.risk(RING, TISSUE, PLANS, costs=COSTS, plan_costs=own, watch=1500, threads=threads)


def test_a_complete_line_prevents_re_entry_and_a_gap_restores_it():
    result = compared()
    assert result["line"].probability == 0
    for name in ("nothing", "gap"):
        assert result[name].outcomes.tolist() == ["macro", "macro", "macro", "none"]
    assert [line.blocks for n in ("gap", "line") for line in result[n].ablation.lines] == [
        False,
        True,
    ]
    assert result["nothing"].around[:3] == ["opening 2"] * 3
    assert result["gap"].around[0] == "opening 2 + lesion"
    # No lap is quicker than the inner rim at the speed of resting tissue.
    quickest = 2 * np.pi * 19 / (0.8 * np.sqrt(np.ravel(TISSUE["diffusivity"])[:3] / 0.2))
    assert (np.abs(result["nothing"].cycles[:3] / quickest - 1.25) < 0.25).all()
    radius = np.hypot(X, Y)
    assert result["nothing"].pathways[radius < 20] == pytest.approx(0.75)
    assert not result["nothing"].pathways[radius > 26].any()


def test_plans_are_ranked_by_cost_on_the_same_draws_at_any_thread_count():
    result = compared()
    assert result.ranking == ["line", "nothing", "gap"]
    assert [result[name].expected_cost for name in result.ranking] == [300, 6000, 6100]
    against = result.compare("line", "nothing")
    assert (against.probability, against.cost, against.cheaper, against.dearer) == (
        -0.75,
        -5700,
        3,
        1,
    )
    assert compared(threads=2).summary == result.summary


def test_no_stimulus_no_activity():
    result = cb.risk(RING, TISSUE, {"nothing": []}, protocol=[])
    assert (result["nothing"].probability, result["nothing"].uncaptured) == (0, 4)
    assert "started no wave" in repr(result)


def test_a_spiral_in_a_plain_sheet_is_functional():
    mesh = sheet(70, 70, 1.5)
    plan = cb.risk(mesh, {"diffusivity": 0.03, "tau_close": 30}, {"nothing": None}, watch=1000)[
        "nothing"
    ]
    assert plan.outcomes.tolist() == ["functional"]
    assert 0 < plan.pathways.mean() < 0.1


def test_rapid_pacing_breaks_on_a_patch_that_recovers_late():
    mesh = sheet(60, 60, 1.5)
    patch = (mesh.points[:, 0] > 20) & (mesh.points[:, 1] > 30)
    tissue = {"diffusivity": 0.03, "tau_close": np.where(patch, [[42], [45], [48]], 30)}
    result = cb.risk(mesh, tissue, {"a": []}, protocol="burst", sites=[[12, 30, 0]], watch=1000)
    assert result["a"].probability > 0


def test_rapid_pacing_of_even_tissue_starts_nothing():
    tissue = {"diffusivity": 0.2, "tau_close": 40}
    plan = cb.risk(RING, tissue, {"nothing": []}, protocol="burst", sites=[[23, 0, 0]])["nothing"]
    assert (plan.outcomes.tolist(), plan.uncaptured) == (["none"], 0)


@pytest.mark.parametrize(
    ("cycles", "outcome"),
    [
        ([200] * 10, "macro"),
        ([130, 140, 280, 250] * 2 + [130, 270], "fibrillation"),
        ([200] * 5, "none"),
    ],
)
def test_made_up_rhythms_are_classified(cycles, outcome):
    phase = np.arctan2(Y, X) / (2 * np.pi) % 1 + np.arange(len(cycles))[:, None]
    times = np.interp(phase, np.arange(len(cycles) + 1), np.r_[0, np.cumsum(cycles)])
    nothing = np.zeros(RING.n_cells, bool)
    assert Obstacles(RING).rhythm(times, (0, 2000), nothing, nothing).outcome == outcome


def line(*points):
    return cb.Lesion([[x, y, 0] for x, y in points])


@pytest.mark.parametrize(
    ("plan", "blocks"),
    [
        ([line((20, 0), (20, 40))], [True]),
        ([line((20, 0), (20, 35))], [False]),
        ([line((5, 10), (20, 0), (35, 10))], [False]),  # it touches the rim, but at no end
        ([line((10, 10), (30, 10), (30, 30), (10, 30), (10, 10))], [True]),
        ([line((10, 10), (30, 10), (30, 30), (10, 30), (10, 17))], [False]),
        ([line((20, 0), (20, 40)), line((0, 20), (20, 20))], [True, True]),
        ([line((20, 5), (20, 35)), line((5, 20), (35, 20))], [False, False]),  # a cross
        ([line((20, 20))], [False]),
    ],
)
def test_lines_are_tested_for_block(plan, blocks):
    mesh = sheet(40, 40)
    assert [each.blocks for each in ablate(mesh, plan).lines] == blocks
    if len(plan) == 1:
        assert [each.blocks for each in ablate(mesh, ablate(mesh, plan).cells).lines] == blocks


def test_the_test_for_block_agrees_with_the_simulator():
    mesh, verdicts = sheet(20, 20), []
    for top in (16, 17, 18, 19, 20):
        ablation = ablate(mesh, line((10, 0), (10, top)))
        paced = cb.Stimulus(np.flatnonzero(mesh.points[:, 0] < 2))
        times = cb.Monodomain(mesh, scar=ablation.cells).run(paced, 200).activation
        verdicts.append(ablation.lines[0].blocks)
        assert verdicts[-1] == np.isinf(times[mesh.points[:, 0] > 15]).all()
    assert set(verdicts) == {True, False}


def test_a_line_between_two_veins_blocks():
    mesh = left_atrium(3000)
    ends = [np.flatnonzero(mesh.point_data["rim"] == vein) for vein in (2, 4)]
    nearest = [rim[np.abs(mesh.points[rim, 0]).argmin()] for rim in ends]
    assert ablate(mesh, cb.Lesion(nearest)).lines[0].blocks


def test_intervals_are_wilsons_and_paired_ones_cover():
    for count in (0, 3, 59):
        exact = binomtest(count, 59).proportion_ci(method="wilson")
        assert wilson(count, 59) == pytest.approx(tuple(exact), abs=1e-6)
    studies = np.random.default_rng(0).choice([-1.0, 0, 1], (2000, 60), p=[0.02, 0.88, 0.1])
    low, high = np.transpose([_paired(differences, 0, 1) for differences in studies])
    assert 0.93 < np.mean((low < 0.08) & (high > 0.08)) < 0.99


def test_fibrosis_is_drawn_in_patches_with_the_given_probability():
    drawn = TissueDraws(RING, {}, 400, 0, None, np.where(X > 0, 0.3, 0.0), None)
    scars, x = np.array([drawn.scar(k) for k in range(400)]), RING.cell_means(X)
    assert scars[:, x > 2].mean() == pytest.approx(0.3, abs=0.02)
    assert not scars[:, x < -2].any()
    assert scars[:, x > 2].mean(axis=1).std() > 0.05  # independent cells would give 0.02


def test_a_sampler_brings_its_scar_and_shapes_change_the_circuit():
    tissue = {"diffusivity": 0.1, "tau_close": 35}
    twin = SimpleNamespace(sample=lambda count, seed: tissue, scar=(np.abs(X) < 1.5) & (Y > 0))
    assert cb.risk(RING, twin, {"nothing": []})["nothing"].probability == 0
    shapes = SimpleNamespace(sample=lambda count, seed: RING.points * [[[1.0]], [[1.5]], [[0.15]]])
    plan = cb.risk(RING, tissue, {"nothing": []}, shapes=shapes, draws=3, watch=1500)["nothing"]
    assert plan.cycles[1] > 1.2 * plan.cycles[0]
    assert plan.outcomes[2] != "macro"


PLAN_FILE = """
[plan.short]
line = [{ path = [[0, 19, 0], [0, 22, 0]] }]

[plan."touched up"]
extends = "short"
cost = 0.1
patch = [{ file = "ring.vtu", array = "rest" }]
"""


@pytest.fixture
def command(tmp_path):
    values = {
        "diffusivity": [0.1, 0.08],
        "tau_in": 0.1,
        "tau_out": 9,
        "tau_open": 120,
        "tau_close": 35,
    }
    arrays = {name: np.ones((len(X), 2)) * value for name, value in values.items()}
    arrays["rest"] = ((np.abs(X) < 1.5) & (Y > 21)).astype(np.uint8)
    cb.write_mesh(tmp_path / "ring.vtu", cb.Mesh(RING.points, RING.cells, arrays))

    def run(text, *options):
        (tmp_path / "plans.toml").write_text(text)
        files = [tmp_path / "ring.vtu", tmp_path / "plans.toml", "-o", tmp_path / "out"]
        return main(["risk", *map(str, files), "--watch", "1000", "--quiet", *options])

    return run


def test_the_command(command, tmp_path, capsys):
    assert command(PLAN_FILE) == 0
    assert "touched up has the least expected cost" in capsys.readouterr().out
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert [plan["probability"] for plan in summary["plans"].values()] == [1, 0]
    rows = csv.DictReader((tmp_path / "out/draws.csv").read_text().splitlines())
    assert [row["outcome"] for row in rows] == ["macro", "macro", "none", "none"]
    assert cb.read_mesh(tmp_path / "out/fields.vtu").point_data["pathways.short"].max() == 1
    assert str(tmp_path) not in (tmp_path / "out/report.html").read_text()
    assert command(PLAN_FILE) == 2
    assert "overwrite" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "plan is missing"),
        ("[plan.a", "not valid TOML"),
        ("[plan.a]\nlines = []", "did you mean line?"),
        ("[plan.a]\ncost = '5'", "without quotes"),
        ("[plan.a.line]\npath = [1, 2]", "double brackets"),
        ("[plan.a]\nextends = 'b'", "a plan above it"),
        ("[[plan.a.line]]\npath = [[0, 0, 90]]", "plan 'a': line 1: path[0] is 92 mm"),
        ("[[plan.a.patch]]\nfile = 'ring.vtu'\narray = 'x'", "choose from"),
        ("[plan.a]\n[costs]\nmacro = 8000", "lacks functional, fibrillation"),
        ("format_version = 2\n[plan.a]", "upgrade"),
    ],
)
def test_wrong_plan_files(command, capsys, text, message):
    assert command(text) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mesh": cb.Mesh(RING.points, [RING.cells, [[0, 1]]])}, "has lines"),
        ({"tissue": {"tau": 1}}, "its keys are"),
        ({"tissue": np.ones(3)}, "calibrated twin"),
        ({"draws": 5}, "hold 4"),
        ({"draws": 10**9}, "between 1 and"),
        ({"scar": np.zeros((3, len(X)))}, "same number"),
        ({"fibrosis": 100 * np.ones(len(X))}, "from 0 to 1"),
        ({"plans": [[]]}, "dict"),
        ({"plans": {"a": [[[0, 19, 0], [0, 28, 0]]]}}, "cb.Lesion"),
        ({"protocol": "shock"}, "'burst'"),
        ({"watch": 2}, "ms"),
        ({"plan_costs": {"other": 1}}, "keys from"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(cb.InputError, match=message):
        cb.risk(**{"mesh": RING, "tissue": TISSUE, "plans": PLANS} | options)


def test_an_interruption_stops_the_other_threads():
    def progress(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):  # unstopped, these would take most of an hour
        cb.risk(
            RING, {"diffusivity": np.full((10_000, 1), 0.1)}, PLANS, threads=2, progress=progress
        )


def test_the_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = runpy.run_path(Path(__file__).parents[2] / "examples/ablation_risk.py")["result"]
    assert result.ranking[0] == "veins and lines"
    assert result["veins"].probability > result["veins and lines"].probability


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_report_plays_an_episode(tmp_path):
    compared().save(tmp_path)
    with chromium(tmp_path / "profile") as browser:
        browser.open(tmp_path / "report.html", 780, 300)
        shown = browser.evaluate("""drawers.at(-1)().then(async () => {
            const slider = document.querySelector(".film input");
            slider.value = 12;
            await slider.oninput();
            return [...document.querySelector("#episode .map").data[0].intensity];
        })""")
        assert browser.errors() == []
    frame = compared()["nothing"].episode.frames[12]
    np.testing.assert_allclose(np.sort(shown), np.sort(frame.clip(0, 1)), atol=0.003)


def test_repeated_triangles_and_a_stray_one_change_nothing():
    points = np.vstack([RING.points, [[60, 0, 9], [61, 0, 9], [60, 1, 9]]])
    cells = np.vstack([RING.cells, RING.cells[::40], RING.n_points + np.arange(3)])
    tissue = {"diffusivity": 0.08, "tau_close": 40}
    clean, dirty = (
        cb.risk(mesh, tissue, {"nothing": []}, draws=1, watch=1500)
        for mesh in (RING, cb.Mesh(points, cells))
    )
    assert dirty["nothing"].around == clean["nothing"].around == ["opening 2"]
    assert all(dirty.summary[key] == clean.summary[key] for key in ("sites", "openings"))


def test_a_seam_or_another_twins_nodes_are_refused():
    cells = RING.cells + RING.n_points * (RING.cell_means(X) > 0)[:, None]
    seamed = cb.Mesh(np.tile(RING.points, (2, 1)), cells)
    with pytest.raises(cb.InputError, match="merge coincident nodes"):
        cb.risk(seamed, TISSUE, PLANS)
    twin = SimpleNamespace(surface=cb.Mesh(RING.points[::-1], RING.cells))
    with pytest.raises(cb.InputError, match="calibrated on other nodes"):
        cb.risk(RING, twin, PLANS)


@pytest.mark.parametrize("protocol", ["cross-field", "burst"])
def test_an_attempt_that_branches_from_its_first_beat_is_the_whole_run(protocol):
    tissue, dead = cb.Monodomain(RING, 0.06, tau_close=45), np.zeros(RING.n_cells, bool)
    induction = Induction(RING, ~dead, protocol, [0])
    [(stimuli, _)] = induction._timed(dead, tissue.run)
    [(branched, end)] = induction.runs(tissue, dead, 500)
    whole = tissue.run(stimuli, end + 500)
    assert stimuli[1].start > 100 and len(whole.activations) > 1
    assert branched.activations[: len(whole.activations)] == pytest.approx(whole.activations)
    assert np.isinf(branched.activations[len(whole.activations) :]).all()
