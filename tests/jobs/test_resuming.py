"""Risk draws and tables that are interrupted, and then go on."""

import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from benches.cohorts import contents, running, until
from benches.sheets import annulus

import cardiobayes as cb
from cardiobayes.cli import main
from cardiobayes.jobs.checkpoint import read_pieces
from cardiobayes.jobs.digest import digest
from cardiobayes.mapping.tissue_table import Drive
from cardiobayes.studies import twin_preparation
from cardiobayes.studies.trials import Trials
from job_samples import ripples, stop_after

RING = annulus(19, 28, 2.0)
TISSUE = {"diffusivity": [[0.08], [3.0], [2.0]], "tau_close": [[35], [70], [70]]}
PARAMETERS = cb.Parameters({"a": (0, 1), "b": (0, 1)})


def counting(monkeypatch, owner, name):
    calls, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or method(*given))
    return calls


def test_risk_goes_on_from_its_finished_draws_and_from_no_others(tmp_path, monkeypatch):
    def run(tissue=TISSUE, plan=(), mesh=RING, **options):
        options = {"watch": 1000, "checkpoint": tmp_path, "threads": 1} | options
        return cb.risk(mesh, tissue, {"plan": list(plan)}, **options)

    calm = run(checkpoint=None)
    with pytest.raises(KeyboardInterrupt):
        run(progress=stop_after(2))
    calls = counting(monkeypatch, Trials, "_induce")
    resumed = run()
    assert [call[1].number for call in calls] == [2, 0]  # the last draw, and the report's episode
    assert resumed.summary == calm.summary and calm["plan"].probability == 1 / 3
    assert (resumed["plan"].pathways == calm["plan"].pathways).all()

    quiet = {"diffusivity": 3.0, "tau_close": 70}
    changes = [
        {},
        {"tissue": quiet | {"tau_in": 0.11}},
        {"plan": [cb.Lesion([[0, 19, 0], [0, 28, 0]])]},
        {"mesh": cb.Mesh(1.01 * RING.points, RING.cells)},
        {"scar": RING.points[:, 0] > 26},
        {"watch": 900},
        {"protocol": "burst"},
        {"sites": [3]},
        {"v_gate": 0.12},
    ]
    run(quiet)
    for change in changes:
        calls.clear()
        run(**{"tissue": quiet} | change)
        assert bool(calls) == bool(change), change
    calls.clear()
    plans = {"old": [], "new": [cb.Lesion([[19, 0, 0], [28, 0, 0]])]}
    cb.risk(RING, quiet, plans, watch=1000, checkpoint=tmp_path)
    assert len(calls) == 1


def test_the_risk_command_resumes_after_a_kill(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = {"diffusivity": np.linspace(0.07, 0.1, 12), "tau_in": 0.1, "tau_out": 9}
    values |= {"tau_open": 120, "tau_close": 35}
    arrays = {name: np.ones((RING.n_points, 12)) * own for name, own in values.items()}
    cb.write_mesh("ring.vtu", cb.Mesh(RING.points, RING.cells, arrays))
    Path("plans.toml").write_text("[plan.nothing]")
    command = ["risk", "ring.vtu", "plans.toml", "--threads", "1", "--quiet", "--no-report", "-o"]
    with running("cardiobayes", *command, "rough", stdout=subprocess.DEVNULL):
        until(lambda: list(Path("rough/.checkpoint").glob("checkpoint-*")))
    calls = counting(monkeypatch, Trials, "_induce")
    assert main([*command, "rough"]) == 0
    resumed = len(calls)
    assert main([*command, "calm"]) == 0
    assert resumed < len(calls) - resumed
    assert contents(Path("rough")) == contents(Path("calm"))
    assert not Path("rough/.checkpoint").exists()


def test_a_table_resumes_only_for_the_same_simulator_and_design(tmp_path):
    calls = []

    def build(scale=1, **options):
        calls.clear()
        simulator = lambda values: calls.append(1) or scale * ripples(values)  # noqa: E731
        options = {"batch": 16, "checkpoint": tmp_path} | options
        return cb.LookupTable.build(simulator, PARAMETERS, 100, **options).outputs

    calm = build(checkpoint=None)
    with pytest.raises(KeyboardInterrupt):
        build(progress=stop_after(64))
    assert (build() == calm).all() and len(calls) == 1 + 3
    assert (build(scale=2) == 2 * calm).all()
    for change in ({"seed": 1}, {"protocol": {"version": 2}}, {"batch": 15}):
        build(**change)
        assert len(calls) == 7
    for file in tmp_path.iterdir():
        file.write_bytes(file.read_bytes()[:100])
    assert (build() == calm).all() and len(calls) == 7


def test_the_twins_table_resumes_in_its_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(twin_preparation, "LATENT_RUNS", 2048 + 8)
    prepare = partial(cb.prepare_twin, RING, tmp_path, modes=8, beats=1)
    with pytest.raises(KeyboardInterrupt):
        prepare(progress=stop_after(2048))
    calls = counting(monkeypatch, Drive, "__call__")
    prepare()
    assert [len(values) for _, values in calls] == [1024, 8]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["basis.npz", "table-2056.npz"]


def test_a_digest_follows_values_and_not_their_types():
    assert digest([1, 2], 0.0) == digest(np.array([1, 2], np.int32), np.float32(-0.0))
    different = [[1, 2], [2, 1], [[1, 2]], [[1], [2]], "12", ["1", "2"], {"1": 2}, None, "None", []]
    assert len(set(map(digest, different))) == len(different)
    with pytest.raises(TypeError, match="no digest"):
        digest(object())


def test_a_checkpoint_of_format_1_opens():
    pieces = read_pieces(Path(__file__).with_name("checkpoint-format-1.npz"))
    values = PARAMETERS.values(PARAMETERS.design(32, 0))
    np.testing.assert_allclose(pieces["1"]["outputs"], ripples(values[16:]))
