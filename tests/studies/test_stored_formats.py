"""Files that format 1 wrote. They are never written again: every release must open them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block
from cardiobayes.forward.tissue_run import TissueState
from cardiobayes.mapping.tissue_table import Drive, tissue_parameters
from cardiobayes.studies.plan_file import read_plans

STORED = Path(__file__).with_name("format-1")
CASE, RESULT = STORED / "case.toml", STORED / "result"
SPEED = json.loads((RESULT / "summary.json").read_text())["parameters"]["speed.muscle"]


def test_a_stored_result_predicts_its_own_fields():
    fields = cb.read_mesh(RESULT / "fields.vtu").point_data
    prediction = cb.predict(RESULT, case=CASE)
    np.testing.assert_allclose(prediction.mean, fields["lat_mean"], atol=0.01)
    np.testing.assert_allclose(prediction.sd, fields["lat_sd"], atol=0.01)


def test_a_stored_surrogate_gives_the_posterior_of_a_new_one():
    stored, new = (
        cb.personalise(CASE, surrogate=given).parameters["speed.muscle"]
        for given in (STORED / "prepared.npz", None)
    )
    assert stored["mean"] == pytest.approx(new["mean"], abs=0.3 * new["sd"])
    # The likelihood may improve between releases, which shows on cells of 15 mm.
    assert SPEED["q05"] < stored["mean"] < SPEED["q95"]


@pytest.mark.parametrize("name", ["summary.json", "ensemble.npz"])
def test_a_damaged_or_missing_file_is_named(tmp_path, name):
    copy = shutil.copytree(RESULT, tmp_path / "result")
    (copy / name).write_bytes((copy / name).read_bytes()[:200])
    with pytest.raises(cb.InputError, match=name):
        cb.predict(copy, case=CASE)
    (copy / name).unlink()
    with pytest.raises(cb.InputError, match=name):
        cb.predict(copy, case=CASE)


def test_a_newer_result_asks_for_an_upgrade(tmp_path):
    (tmp_path / "summary.json").write_text('{"format_version": 99}')
    with pytest.raises(cb.InputError, match="upgrade cardiobayes"):
        cb.predict(tmp_path, case=CASE)


def test_a_stored_basis_holds_the_modes_of_its_square_and_fits_no_other():
    sheet = cb.read_mesh(STORED / "sheet.vtu")
    basis = cb.Eigenbasis.load(STORED / "basis.npz", sheet)
    np.testing.assert_allclose(basis.values[1:3], (np.pi / 60) ** 2, rtol=0.1)
    np.testing.assert_allclose(basis.values, cb.Eigenbasis(sheet, 6, collar=0).values, atol=1e-9)
    sheet.points[12, 0] += 1e-3
    with pytest.raises(cb.InputError, match="another mesh"):
        cb.Eigenbasis.load(STORED / "basis.npz", sheet)


def test_a_stored_shape_model_holds_the_stretches_of_its_cohort():
    model, square = cb.ShapeModel.load(STORED / "shapes.npz"), block((4, 4), 10.0)
    np.testing.assert_array_equal(model.mesh().cells, square.cells)
    np.testing.assert_allclose(np.ptp(model.mean, axis=0), (30, 30, 0), atol=1e-6)
    stretches = np.var([0.8, 0.9, 1, 1.1, 1.2], ddof=1)
    assert model.variances == pytest.approx([stretches * 16 * square.points[:, 0].var()])


def test_a_stored_state_goes_on_as_an_unbroken_run():
    tissue, state = cb.Monodomain(block((40, 3), 0.25)), TissueState.load(STORED / "state.npz")
    unbroken = tissue.run([cb.Stimulus(np.arange(12))], duration=30).activation
    later = unbroken > 6.5
    assert later.sum() > 30 and np.isfinite(unbroken).all()
    resumed = tissue.run([], duration=24, state=state).activation
    np.testing.assert_allclose(resumed[later], unbroken[later], atol=0.05)


def test_a_stored_table_of_cables_still_holds():
    """If the cable's answers change, `CABLE_RELEASE` must, and such tables need a migration."""
    drive = Drive()
    table = cb.LookupTable.load(STORED / "cable-table.npz", tissue_parameters(), drive.protocol)
    np.testing.assert_allclose(drive(table.values[:8]), table.outputs[:8], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("ranges", "drive"), [({"speed": (0.25, 1.4)}, {}), ({}, {"s1": 601}), ({}, {"beats": 4})]
)
def test_a_stored_table_serves_no_other_prior_or_drive(ranges, drive):
    wanted = tissue_parameters(ranges), Drive(**drive).protocol
    with pytest.raises(cb.InputError, match="built for another"):
        cb.LookupTable.load(STORED / "cable-table.npz", *wanted)


def test_stored_plans_are_read_whole():
    given = read_plans(STORED / "plans.toml")
    assert given["plan_costs"] == {"nothing": 0, "roof": 500}
    assert given["costs"] == {"macro": 8000, "functional": 8000, "fibrillation": 12000}
    assert [(line.name, line.width) for line in given["plans"]["roof"]] == [("roof", 3)]


def onset(case, **changes):
    return {"maps": [replace(case.maps[0], onset=replace(case.maps[0].onset, **changes))]}


def moved(mesh):
    return cb.Mesh(mesh.points + 0.01 * (np.arange(mesh.n_points) == 12)[:, None], mesh.cells)


CHANGES = {
    "a node": lambda c: {"mesh": moved(c.mesh)},
    "the cells": lambda c: {"mesh": cb.Mesh(c.mesh.points, [c.mesh.cells, [[0, 24]]])},
    "a range": lambda c: {"tissues": {"muscle": cb.Tissue((0.3, 1.21))}},
    "a scar": lambda c: {"tissues": {**c.tissues, "scar": cb.Tissue(0.2, np.arange(32) == 31)}},
    "fibres": lambda c: {"fibres": np.tile([1.0, 0, 0], (32, 1))},
    "diffusion": lambda c: {"diffusion": cb.Diffusion()},
    "a layer": lambda c: {"fast_layer": cb.FastLayer("sheet", centres=1)},
    "a surface": lambda c: {"surfaces": {"sheet": c.mesh.cells[:-1]}},
    "the onset's centre": lambda c: onset(c, centre=(26, 30, 0)),
    "the onset's radius": lambda c: onset(c, radius=21),
    "a second map": lambda c: {"maps": [*c.maps, *c.maps]},
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_stored_surrogate_and_result_serve_no_other_model(change):
    case = cb.read_case(CASE)
    other = replace(case, **CHANGES[change](case))
    with pytest.raises(cb.InputError, match="built for another"):
        cb.personalise(other, surrogate=STORED / "prepared.npz")
    with pytest.raises(cb.InputError, match="inferred with another"):
        cb.predict(RESULT, case=other)


def test_a_stored_result_serves_no_other_prior_on_the_same_ranges():
    with pytest.raises(cb.InputError, match="another name or prior"):
        cb.predict(RESULT, case=replace(cb.read_case(CASE), prior="D"))
