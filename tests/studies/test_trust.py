"""Whether intervals cover and checks speak up. The long versions are in benches/validation."""

from dataclasses import replace

import numpy as np
import pytest
from benches.validation import against_exact, calibration, wrong_model

import cardiobayes as cb
from cardiobayes.anatomy.idealised import left_ventricle
from cardiobayes.studies.case import PLAIN
from cardiobayes.studies.demo import simulated_case
from study_samples import (
    SPEED,
    in_sd,
    measured,
    radial,
    region,
    scattered,
    sheet,
    sheet_case,
    sheet_result,
)

SITES = scattered(200)


def fitted(lat_map, noise_sd=None, **more):
    return cb.personalise(sheet_case(cb.Recording(lat_map, region(), noise_sd), **more))


def test_the_surrogate_agrees_with_sampling_the_solver():
    case = sheet_case(mesh=sheet(13))
    exact = cb.personalise(case, exact=True, draws=400, chains=2, threads=1)
    shift, narrowest, widest = against_exact.differences(cb.personalise(case).draws, exact.draws)
    assert exact.summary["surrogate"] is None
    assert shift < 0.3 and 0.8 < narrowest < widest < 1.3


def test_exact_gradients_with_several_onsets_and_unknown_anisotropy():
    from cardiobayes.studies.exact import SolverTimes
    from cardiobayes.studies.fitting import Fitting
    from cardiobayes.studies.model import ActivationModel

    lat_map, fibres = measured(SITES, radial(SITES)), np.tile([1.0, 1, 0], (sheet().n_cells, 1))
    maps = [cb.Recording(lat_map, o) for o in ((5, 5, 0), [region(), region((45, 45, 0), 10)])]
    for anisotropy in (0.3, (0.1, 1)):
        model = ActivationModel(sheet_case(*maps, fibres=fibres, anisotropy=anisotropy))
        solver, rng = SolverTimes(Fitting(model, 0, 1, None)), np.random.default_rng(0)
        xi, steps = rng.uniform(-0.3, 0.3, model.dim), 1e-3 * np.eye(model.dim)
        run, slopes = solver.linearise(xi), (solver(xi + steps) - solver(xi - steps)) / 2e-3
        misfit = np.abs(run.slopes() - slopes).mean(axis=1) / np.abs(slopes).mean(axis=1)
        assert misfit.max() < 0.03
        weights = rng.normal(size=solver.outputs)
        np.testing.assert_allclose(run.pull_back(weights), run.slopes() @ weights, rtol=1e-3)


def test_ranks_of_patients_drawn_from_the_model_are_uniform():
    from scipy.stats import kstest

    population = calibration.Population(sheet_case(mesh=sheet(13)))
    found = [population.ranks(seed)[0] for seed in range(15)]
    ranks = np.array([list(own.values()) for own in found])
    assert 0.78 <= np.mean(np.abs(ranks - 0.5) < 0.45) <= 0.99
    assert kstest(ranks.ravel(), "uniform").pvalue > 0.005


def test_a_ventricle_that_the_model_gets_wrong_is_still_covered():
    case, truth = wrong_model.patient(0, spacing=6.0, points=500)
    error, covered, sd, relative, sds = wrong_model.figures(cb.personalise(case), truth)
    assert error < 2.5 and covered > 0.8 and sd < 3
    assert relative < 0.08 or sds < 3


def test_times_that_curve_between_nodes_do_not_bias_a_narrow_zone():
    case, truth = simulated_case(0, left_ventricle(6.0), points=400, noise_sd=1e-3)
    quiet = replace(case, maps=[replace(case.maps[0], noise_sd=3.0)])
    result = cb.personalise(quiet, draws=200)
    assert all(in_sd(result, f"speed.{name}", speed) < 1 for name, speed in truth.speeds.items())


def test_mis_annotated_points_are_found_and_do_no_harm():
    wrong = np.arange(len(SITES)) < 20
    lat_map = measured(SITES, radial(SITES) + 25 * wrong)
    result = fitted(lat_map)
    np.testing.assert_array_equal(result.points()["outlier_probability"] > 0.5, wrong)
    assert in_sd(result, "noise_sd", 1) < 3 and in_sd(result, "speed.muscle", SPEED) < 3
    assert fitted(lat_map, errors=PLAIN).parameters["noise_sd"]["mean"] > 5


def test_points_count_by_their_own_sd():
    sd = np.where(np.arange(len(SITES)) % 2, 0.5, 8.0)
    lat = measured(SITES, radial(SITES), sd).lat
    weighted = fitted(cb.LatMap(SITES, lat, sd=sd))
    np.testing.assert_allclose(weighted.points()["noise_sd"], sd, rtol=0.2)
    again = cb.LatMap(SITES, measured(SITES, radial(SITES), sd, seed=1).lat, sd=sd)
    low, high = cb.predict(weighted, again).noise_band()
    inside = (low < again.lat) & (again.lat < high)
    assert all(0.8 < inside[k::2].mean() < 0.99 for k in (0, 1))
    equal = fitted(cb.LatMap(SITES, lat), errors=cb.ErrorModel(outliers=False))
    assert weighted.lat_sd.mean() < 0.5 * equal.lat_sd.mean()


def test_thousands_of_points_do_not_make_a_wrong_model_sure():
    sites = scattered(5000)
    lat_map = measured(sites, radial(sites) + 3 * np.sin(sites[:, 0] / 9 + sites[:, 1] / 13))
    ours, plain = fitted(lat_map), fitted(lat_map, errors=PLAIN)
    assert in_sd(ours, "speed.muscle", SPEED) < 3 < in_sd(plain, "speed.muscle", SPEED)
    assert ours.parameters["noise_sd"]["mean"] == pytest.approx(1, abs=0.05)


def test_the_held_out_check_is_close_to_refitting():
    held_out = sheet_result().summary["checks"]["held_out"]
    assert 1.0 < held_out["rms_error_ms"] < 1.4  # the noise is 1 ms
    assert 0.8 < held_out["coverage_90"] < 0.98

    far = sheet().cell_means(sheet().points[:, 0]) > 30
    times = cb.Eikonal(sheet()).solve(np.where(far, 0.3, 0.9), cb.Onset((22, 35, 0)))
    case = sheet_case(cb.Recording(measured(sheet().points[::9], times[::9]), region()))
    tissues = {"near": cb.Tissue((0.2, 1.2)), "far": cb.Tissue((0.2, 1.2), far)}
    held_out = cb.personalise(replace(case, tissues=tissues)).summary["checks"]["held_out"]
    assert held_out["rms_error_ms"] < 1.5 < 8 < held_out["constant_speed"]["rms_error_ms"]


def test_what_the_data_left_alone_or_pushed_to_a_bound_is_named():
    corner = (sheet().cell_means(sheet().points)[:, :2] > 54).all(axis=1)
    sites = SITES[SITES[:, 0] < 45]
    case = sheet_case(cb.Recording(measured(sites, radial(sites)), region()))
    tissues = {"muscle": cb.Tissue((0.3, 0.66)), "corner": cb.Tissue((0.3, 0.6), corner)}
    result = cb.personalise(replace(case, tissues=tissues))
    assert result.summary["checks"]["unconstrained"] == ["speed.corner"]
    assert result.summary["checks"]["at_bound"] == ["speed.muscle"]
    assert "speed.muscle presses on the upper bound" in repr(result)
    assert result.parameters["speed.corner"]["sd_over_prior_sd"] == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("noise_sd", [None, 2.0])
def test_a_circuit_is_not_passed_off_as_focal(noise_sd):
    angle = np.arctan2(SITES[:, 1] - 30, SITES[:, 0] - 30)
    result = fitted(measured(SITES, 35 * angle, 2), noise_sd)
    assert sheet_result().summary["checks"]["explained"]
    assert not result.summary["checks"]["explained"]
    assert "a focal model cannot explain this map" in repr(result)
    with pytest.warns(UserWarning, match="does not explain its map"):
        cb.predict(result, SITES[:2])


def test_a_map_pasted_twice_says_no_more_than_once():
    once = measured(SITES[:60], radial(SITES[:60]))
    twice = fitted(cb.LatMap(np.tile(once.positions, (2, 1)), np.tile(once.lat, 2)))
    assert twice.parameters == fitted(once).parameters
    assert twice.summary["maps"][0]["dropped"] == {"same position and time as another": 60}
