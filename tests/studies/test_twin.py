"""Twins calibrated on studies that the monodomain model made, which the fit itself never runs."""

import json
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import truncnorm

import cardiobayes as cb
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.cli import main
from cardiobayes.forward.cells import from_design
from cardiobayes.mapping.local_evidence import capture_brackets
from cardiobayes.mapping.paced_waves import Paced, PacedWaves, paced_times
from cardiobayes.mapping.tissue_fields import Bounds, FieldPrior, FieldUpdate, Linear
from cardiobayes.studies.simulated_study import paced_nodes, s1s2_times
from cardiobayes.studies.twin_measurements import placed_study

MESH = left_atrium(1200, axes=(21, 17, 16))
PACING, S2 = np.array([0.0, -16, -5]), np.array([600.0, 340, 290, 260, 240, 225, 210, 195, 180])
SLOW = np.exp(-np.sum((MESH.points - [14, -8, 6]) ** 2, axis=1) / 150)
DESIGN = np.c_[0.7 - 0.3 * SLOW, np.tile([0.1, 9, 130, 160], (MESH.n_points, 1))]
SITES = np.random.default_rng(0).choice(MESH.n_points, 30, replace=False)
MODES = 32


def study_of(**options):
    tissue = cb.Monodomain(MESH, *from_design(DESIGN).T, **options)
    lat = s1s2_times(tissue, paced_nodes(MESH, PACING), S2[1:], threads=1)[:, SITES]
    return cb.PacedMap(PACING, MESH.points[SITES], S2, np.random.default_rng(1).normal(lat, 1), 1)


def changed(study, **changes):
    return cb.PacedMap(**vars(study) | changes)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("prepared")


@pytest.fixture(scope="module")
def prepared(folder):
    return cb.prepare_twin(MESH, folder, modes=MODES, threads=1)


@pytest.fixture(scope="module")
def study():
    return study_of()


@pytest.fixture(scope="module")
def twin(study, prepared):
    return cb.calibrate(MESH, study, prepared)


def designs(twin):
    return twin.design(100)


def assert_finds_speed_and_duration(twin, tolerance, width=0.6):
    found = designs(twin)[..., [0, 4]]
    error = found.mean(axis=0) / DESIGN[:, [0, 4]] - 1
    low, high = np.quantile(found, [0.025, 0.975], axis=0)
    assert np.sqrt(np.mean(error**2, axis=0)).max() < tolerance
    assert np.mean((low < DESIGN[:, [0, 4]]) & (DESIGN[:, [0, 4]] < high)) > 0.85
    before = designs(twin.prior)[:, 0, [0, 4]].std(axis=0)
    assert np.all(found.std(axis=0).mean(axis=0) < width * before)


def test_latent_fields_find_the_tissue(twin):
    assert_finds_speed_and_duration(twin, 0.1)
    speed = twin.maps["speed_mean"]
    assert speed[SLOW > 0.6].mean() < 0.85 * speed[SLOW < 0.05].mean()
    assert not twin.summary["warnings"]


def test_the_twin_predicts_another_protocol(twin):
    stimuli = [cb.Stimulus(paced_nodes(MESH, [0, 0, 16]), start) for start in (0, 280)]
    truth = cb.Monodomain(MESH, *from_design(DESIGN).T).run(stimuli, 450).activations[1]
    drawn, before = (
        each.tissue(24).run(stimuli, 600, threads=1).activations[:, 1].clip(0, 600)
        for each in (twin, twin.prior)
    )
    assert np.abs(drawn - truth).mean() < 0.25 * np.abs(before - truth).mean()
    assert np.mean((drawn.min(axis=0) <= truth) & (truth <= drawn.max(axis=0))) > 0.85


def test_site_by_site_finds_it_more_roughly(study, prepared, folder):
    parameters, protocol = prepared.emulator.parameters, prepared.drive.protocol
    table = cb.LookupTable.load(folder / "table-1024.npz", parameters, protocol)
    by_sites = replace(prepared, method="abc", calibrator=cb.Abc(table))
    assert_finds_speed_and_duration(cb.calibrate(MESH, study, by_sites), 0.15, 0.8)
    with pytest.raises(cb.InputError, match="none at 600 ms"):
        cb.calibrate(MESH, changed(study, s2=S2[1:], lat=study.lat[1:], sd=1), by_sites)


def test_fibres_scar_and_wrong_annotations_are_allowed_for(prepared):
    centres = MESH.cell_means(MESH.points)
    scar = (np.abs(centres[:, 0] + 8) < 2) & (centres[:, 1] < -5) & (np.abs(centres[:, 2]) < 9)
    options = {"fibres": np.cross(centres, [0.1, 0.2, 1]), "ratio": 0.5, "scar": scar}
    study = study_of(**options)
    study.lat[[1, 2, 3, 1, 2], [4, 9, 20, 25, 14]] += 60
    with pytest.warns(RuntimeWarning, match="contradict the rest"):
        twin = cb.calibrate(MESH, study, prepared, **options)
    assert_finds_speed_and_duration(twin, 0.12)
    np.testing.assert_array_equal(twin.tissue(1).conducting[0], twin.maps["speed_mean"] > 0)


def test_local_measurements_and_a_scan_inform_the_fields(study, prepared, twin):
    long = MESH.points[SITES, 1] > 5
    refractory = np.where(long[:, None], [230, 240], np.nan)
    found = cb.calibrate(MESH, changed(study, refractory=refractory), prepared, fibrosis=SLOW)
    assert found.maps["refractory_mean"][SITES[long]].mean() == pytest.approx(235, abs=6)
    assert (found.maps["refractory_sd"] < twin.maps["refractory_sd"])[SITES[long]].all()
    speed = designs(found.prior)[..., 0].mean(axis=0)
    assert speed[SLOW > 0.8].mean() < 0.8 * speed[SLOW < 0.05].mean()


def test_the_slopes_of_the_times_are_their_derivatives(study, prepared):
    shell, emulator, prior = (
        prepared.basis.shell,
        prepared.emulator,
        FieldPrior(prepared.basis, None),
    )
    waves = PacedWaves(shell, None, np.ones(len(shell.triangles), bool))
    [paced] = placed_study(shell, waves, [study], 0, 10).maps

    def times(weights):
        paths = waves.paths(emulator(scores := prior.scores(weights)).speed, paced)
        found, by_scores = paced_times(emulator, paths, scores, S2[:5])
        return found, prior.slopes(by_scores, paths.places)

    step = 0.01 * np.random.default_rng(0).normal(0, prior.sd(np.zeros(3)))
    change = (times(step)[0] - times(-step)[0]) / 2
    assert np.linalg.norm(times(0 * step)[1] @ step - change) < 0.1 * np.linalg.norm(change)


def test_a_bound_truncates_the_posterior(prepared):
    prior = FieldPrior(prepared.basis, None)
    row, variance = np.eye(1, len(prior.mean)), prior.sd(np.zeros(3))[0] ** 2
    update = FieldUpdate(prior, Linear(row, np.ones(1), variance * np.eye(1), []))
    mean, covariance = update.posterior(update.start, Bounds(row, np.array([0.5]), 0.0))
    exact = truncnorm(0, np.inf, 0.5, np.sqrt(variance / 2))
    assert (mean[0], covariance[0, 0]) == pytest.approx((exact.mean(), exact.var()))


def test_lost_capture_brackets_the_refractory_period():
    lat = np.array([[20, 50], [25, 62], [31, np.inf], [np.nan, np.nan], [np.inf, np.nan]])
    bracket, bounds = capture_brackets(Paced(None, None, np.r_[600.0, 260:229:-10], lat, None))
    assert bracket.tolist() == [230, 250]
    np.testing.assert_array_equal(bounds[:2, 0], [np.nan, 250])
    np.testing.assert_array_equal(bounds[2:, 1], [261, 272])


def test_triangles_in_two_blocks_are_one_surface(study, prepared, twin):
    parted = cb.Mesh(MESH.points, np.array_split(MESH.cells, 2))
    np.testing.assert_array_equal(cb.calibrate(parted, study, prepared).mean, twin.mean)


def test_a_wrong_pacing_site_is_noticed(study, prepared):
    with pytest.warns(RuntimeWarning, match="pacing site"):
        cb.calibrate(MESH, changed(study, pacing=[0, 16, 5]), prepared)


def test_a_saved_twin_gives_the_same_draws(twin, tmp_path):
    twin.save(tmp_path, report=False)
    for name, draws in cb.Twin.load(tmp_path).sample(3, seed=5).items():
        np.testing.assert_allclose(draws, twin.sample(7, seed=5)[name][:3])
    with pytest.raises(cb.InputError, match="already"):
        twin.save(tmp_path)
    (tmp_path / "twin.npz").write_bytes((tmp_path / "twin.npz").read_bytes()[:5000])
    with pytest.raises(cb.InputError, match="cannot be read as a calibrated twin"):
        cb.Twin.load(tmp_path)


def test_the_first_format_still_opens():
    twin = cb.Twin.load(Path(__file__).parent / "twin-format-1.npz")
    duration = twin.design(400)[..., 4].mean()
    assert duration == pytest.approx(twin.summary["parameters"]["duration"]["mean"], rel=0.03)
    assert "latent fields" in repr(twin) and "refractory" in twin.figure_names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"s1": 500}, "another protocol"),
        ({"beats": 8}, "another protocol"),
        ({"ranges": {"speed": (0.3, 1.2)}}, "another prior"),
        ({"mesh": left_atrium(1200)}, "another mesh"),
        ({"modes": 64}, "has 32 modes"),
        ({"ranges": {"speed": (30, 120)}}, "keep it within"),
        ({"ranges": {"cv": (0.3, 1.2)}}, "no parameter 'cv'"),
        ({"method": "mcmc"}, "choose from"),
    ],
)
def test_a_preparation_serves_only_what_it_was_made_for(prepared, folder, options, message):
    with pytest.raises(cb.InputError, match=message):
        cb.prepare_twin(**{"mesh": MESH, "folder": folder, "modes": MODES} | options)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"s2": S2 / 1000}, {}, "give ms from"),
        ({"s2": S2 + 100}, {}, "longer than s1"),
        ({"lat": np.full((9, 30), 1250.0)}, {}, "own stimulus"),
        ({"lat": np.ones((30, 9))}, {}, "levels, sites"),
        ({"lat": np.full((9, 30), np.inf)}, {}, "0 usable points"),
        ({"pacing": [0, 0, 90]}, {}, "pacing site is"),
        ({"refractory": np.tile([240, 230], (30, 1))}, {}, "failed first"),
        ({}, {"fibrosis": 1.3 + SLOW}, "probabilities"),
        ({}, {"fibrosis": "lge"}, "no array 'lge'"),
        ({}, {"scar": MESH.points[:, 1] < -12}, "reaches only 0 sites"),
    ],
)
def test_bad_input_is_explained(study, prepared, changes, options, message):
    with pytest.raises(cb.InputError, match=message):
        cb.calibrate(MESH, changed(study, **changes), prepared, **options)


def test_the_command_goes_from_files_to_a_report(study, twin, folder, tmp_path, capsys):
    cb.write_mesh(tmp_path / "Doe.vtu", MESH)
    rows = [
        ",".join(map(str, [*study.positions[site], S2[level], lat, 1]))
        for (level, site), lat in np.ndenumerate(study.lat)
    ]
    (tmp_path / "Doe.csv").write_text("\n".join(["x,y,z,s2,lat,sd", *rows]))
    shared = ["calibrate", str(tmp_path / "Doe.vtu"), "--prepared", str(folder), "--modes", "32"]
    command = [*shared, str(tmp_path / "Doe.csv"), "-o", str(out := tmp_path / "out")]
    assert main([*shared, "--quiet"]) == 0 and main(command) == 2
    assert "--pacing X,Y,Z" in capsys.readouterr().err
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert main([*command, "--pacing", "-0,-16,-5"]) == 0
    assert "calibration" in capsys.readouterr().err
    found = cb.read_mesh(out / "fields.vtu").point_data["refractory_mean"]
    np.testing.assert_allclose(found, twin.maps["refractory_mean"], rtol=1e-3)
    assert json.loads((out / "summary.json").read_text())["points"] == np.isfinite(study.lat).sum()
    assert "Refractory period" in (out / "report.html").read_text(encoding="utf-8")
    assert b"Doe" not in (out / "twin.npz").read_bytes()
    assert main([*command, "--pacing", "0,-16,-5"]) == 2
