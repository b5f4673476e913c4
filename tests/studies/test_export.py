import json
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest

import cardiobayes as cb
from cardiobayes.cli import main
from cardiobayes.io.carp_model import read_model
from cardiobayes.studies.export import export_opencarp
from cardiobayes.studies.simulate import simulate_case
from case_samples import save_case, save_map


@pytest.fixture(scope="module")
def personalised(tmp_path_factory):
    """The case's file, and its result, which is also saved beside it."""
    file = save_case(tmp_path_factory.mktemp("patient_name"))
    beat = simulate_case(file, {"healthy": 0.7, "fast_layer.1": 3.0}, source_times=30.0)
    rows = np.flatnonzero(beat.mesh.point_data["surface"] > 1)
    noise = np.random.default_rng(0).normal(0, 1, len(rows))
    save_map(file.with_name("map.csv"), beat.mesh.points[rows], beat.times[rows] + noise)
    result = cb.personalise(file, threads=1)
    result.save(file.with_name("result"))
    return file, result


def solve(parameter_file):
    model = read_model(parameter_file)
    solver = cb.Eikonal(model.mesh, model.anisotropy)
    return solver.solve(model.speed, model.sources, model.source_times)


@pytest.mark.parametrize("binning", [{}, {"bins": 2}, {"tolerance": 1e-4}])
def test_the_files_give_our_times_within_the_stated_error(personalised, tmp_path, binning):
    _, result = personalised
    (model,) = export_opencarp(result, tmp_path, **binning)
    ours = simulate_case(result.model.case, model.speeds, cb.Onset(model.onsets[0])).times
    error = np.abs(solve(tmp_path / model.parameter_file) - ours).max()
    assert error == pytest.approx(model.measured_error_ms, abs=1e-4)
    assert error <= model.error_bound_ms < 0.05 + 1.01 * model.speed_error * ours.max()
    assert model.speed_error <= binning.get("tolerance", 0.5 if binning else 0.01)
    assert model.stimuli < 0.2 * len(ours)


def test_the_mean_lies_on_the_posterior_map(personalised, tmp_path):
    _, result = personalised
    (model,) = export_opencarp(result, tmp_path)
    assert model.speeds["speed.healthy"] == pytest.approx(0.7, abs=0.02)
    assert model.speeds["speed.scar"] == pytest.approx(0.25)
    times = solve(tmp_path / model.parameter_file) + model.time_zero_ms
    assert np.sqrt(np.mean((times - result.lat_mean) ** 2)) < 0.5


def test_a_saved_result_exports_as_the_one_in_memory(personalised, tmp_path, capsys):
    file, result = personalised
    command = ["export", str(file), str(file.with_name("result")), "-o", str(tmp_path / "a")]
    assert main([*command, "--draws", "3", "--quiet"]) == 0
    assert capsys.readouterr().out.count("read back and solved") == 3
    models = export_opencarp(result, tmp_path / "b", draws=3)
    assert len({model.speeds["speed.healthy"] for model in models}) == 3
    assert all(model.speeds["speed.healthy"] in result.draws["speed.healthy"] for model in models)
    for written in (tmp_path / "a").rglob("*.*"):
        text = written.read_text()
        assert text == (tmp_path / "b" / written.relative_to(tmp_path / "a")).read_text()
        assert "patient_name" not in text


def test_only_an_earlier_export_is_replaced_and_only_if_asked(personalised, tmp_path):
    _, result = personalised
    export_opencarp(result, tmp_path, draws=3)
    (tmp_path / "draw_0003" / "notes.txt").write_text("mine")
    with pytest.raises(cb.InputError, match="already exists"):
        export_opencarp(result, tmp_path)
    export_opencarp(result, tmp_path, draws=1, overwrite=True)
    assert [par.parent.name for par in tmp_path.rglob("*.par")] == ["draw_0001"]
    assert (tmp_path / "draw_0003" / "notes.txt").read_text() == "mine"


def test_what_cannot_be_exported_is_refused(personalised, tmp_path):
    file, result = personalised
    case, saved = result.model.case, file.with_name("result")
    image = cb.Case(
        cb.Grid(np.ones((4, 4, 4))), {"a": cb.Tissue((0.3, 1))}, [cb.Recording(None, (1, 1, 1))]
    )
    for options, message in [
        ({"case": replace(case, anisotropy=0.2)}, "inferred with another"),
        ({"case": replace(case, diffusion=cb.Diffusion())}, "diffusion term"),
        ({"case": image}, "openCARP needs a mesh"),
        ({"case": case, "draws": 0}, "draws is 0"),
        ({}, "together with its case"),
    ]:
        with pytest.raises(cb.InputError, match=message):
            export_opencarp(saved, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_doubtful_or_damaged_result(personalised, tmp_path):
    file, result = personalised
    copy, case = shutil.copytree(file.with_name("result"), tmp_path / "copy"), result.model.case
    (copy / "summary.json").write_text(json.dumps(result.summary | {"converged": False}))
    with pytest.warns(UserWarning, match="did not converge"):
        export_opencarp(copy, tmp_path / "a", case=case)
    with h5py.File(copy / "posterior.nc", "r+") as draws:
        draws["posterior/speed.healthy"][1, 2] = np.nan
    with pytest.raises(cb.InputError, match=r"speed.healthy\[1, 2\] is nan"):
        export_opencarp(copy, tmp_path / "b", case=case)
    (copy / "summary.json").write_text("[]")
    with pytest.raises(cb.InputError, match="not a result's summary"):
        export_opencarp(copy, tmp_path / "b", case=case)
