"""The main job, on patients whose truth did not come from the model that is fitted."""

from dataclasses import replace

import numpy as np
import pytest

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block
from cardiobayes.studies.case import PLAIN
from cardiobayes.studies.heart import whole_surface
from study_samples import (
    ONSET,
    SPEED,
    TIME_ZERO,
    in_sd,
    measured,
    radial,
    region,
    scattered,
    sheet,
    sheet_case,
    sheet_result,
)


def test_a_radial_wave_gives_its_speed_onset_clock_and_noise():
    result = sheet_result()
    assert result.converged and not result.summary["warnings"]
    for name, truth in {"speed.muscle": SPEED, "time_zero": TIME_ZERO, "noise_sd": 1}.items():
        assert in_sd(result, name, truth) < 3
    assert result.parameters["speed.muscle"]["sd"] < 0.02 * SPEED
    assert np.linalg.norm(result.onset - ONSET) < 1
    error = result.lat_mean - radial(sheet().points) - TIME_ZERO
    assert np.sqrt(np.mean(error**2)) < 0.5
    assert np.mean(np.abs(error) < 1.645 * result.lat_sd) > 0.8


def test_with_only_the_speed_unknown_the_posterior_is_that_of_quadrature():
    sites, source = sheet().points[::37], sheet().points[0]
    path = cb.Eikonal(sheet()).solve(1.0, cb.Onset(source))[::37]
    lat_map = measured(sites, path / SPEED, noise=12)
    for prior, power in (("speed", 0), ("D", 1)):
        case = sheet_case(cb.Recording(lat_map, source, 12), errors=PLAIN, prior=prior)
        found = cb.personalise(case, draws=4000).parameters["speed.muscle"]
        speeds = np.linspace(0.3, 1.2, 2000)
        misfit = len(path) * np.var(lat_map.lat - path / speeds[:, None], axis=1)
        weights = speeds**power * np.exp(-misfit / (2 * 12**2))
        mean, sd = np.average(speeds, weights=weights), np.sqrt(np.cov(speeds, aweights=weights))
        assert found["mean"] == pytest.approx(mean, abs=4 * sd / np.sqrt(found["ess"]))
        assert found["sd"] == pytest.approx(sd, rel=0.05)


def test_a_seed_gives_the_same_draws_at_any_thread_count():
    one, two, other = (
        cb.personalise(sheet_case(mesh=sheet(13)), draws=50, threads=threads, seed=seed)
        for threads, seed in ((1, 0), (2, 0), (2, 1))
    )
    np.testing.assert_array_equal(one.draws["speed.muscle"], two.draws["speed.muscle"])
    np.testing.assert_array_equal(one.lat_sd, two.lat_sd)
    assert not np.array_equal(one.draws["speed.muscle"], other.draws["speed.muscle"])


def test_maps_share_tissue_and_anisotropy_but_not_clocks_or_onsets():
    pacing, later, first, second = (50, 10, 0), (48, 50, 0), scattered(150), scattered(200, 1)
    fused = np.minimum(radial(second, ratio=0.4), radial(second, later, ratio=0.4) + 15)
    case = sheet_case(
        cb.Recording(measured(first, radial(first, pacing, ratio=0.4) + 5), pacing),
        cb.Recording(measured(second, fused - 30, 2, 1), [region(), region((45, 45, 0), 10)]),
        speed=cb.LogNormal(0.6, 0.4),
        fibres=np.tile([1.0, 0, 0], (sheet().n_cells, 1)),
        anisotropy=(0.1, 1.0),
    )
    result = cb.personalise(case)
    truth = {"speed.muscle": SPEED, "anisotropy": 0.4, "onset_3.delay": 15, "noise_sd_2": 2}
    for name, value in (truth | {"time_zero": 5, "time_zero_2": -30}).items():
        assert in_sd(result, name, value) < 3
        assert result.parameters[name]["sd"] < 0.15 * abs(value)
    found = [onset["position"] for onset in result.summary["onsets"]]
    np.testing.assert_allclose(found, [pacing, ONSET, later], atol=1.2)
    second_beat = result.mesh().point_data["lat_mean_2"]
    assert second_beat.min() == pytest.approx(-30, abs=2.5)


def test_voxels_with_a_slow_region():
    grid = cb.Grid(np.ones((40, 12, 4)), 1.5)
    x, nodes = grid.points[:, 0], np.unique(whole_surface(grid))[::3]
    wall = grid.points[x == 0][::5]  # paced all over one end, so that the wave is nearly plane
    times = np.minimum(x, 30) / 0.8 + np.maximum(x - 30, 0) / 0.3
    nodes = nodes[x[nodes] > 9]
    recording = cb.Recording(
        measured(grid.points[nodes], times[nodes]), [cb.PacingSite(p, 0) for p in wall]
    )
    tissues = {"fast": cb.Tissue((0.2, 1.2))}
    tissues["slow"] = cb.Tissue((0.2, 1.2), (x > 30).reshape(grid.shape))
    result = cb.personalise(cb.Case(grid, tissues, [recording]))
    assert result.parameters["speed.fast"]["mean"] == pytest.approx(0.8, rel=0.05)
    assert result.parameters["speed.slow"]["mean"] == pytest.approx(0.3, rel=0.03)
    assert result.lat_mean.shape == grid.shape


def test_diffusion_is_needed_to_fit_a_wave_that_has_it():
    mesh, diffusion, source = sheet(31), cb.Diffusion(c0=0.7, tau=1), (30, 30, 0)
    times = cb.Eikonal(mesh, None, diffusion).solve(SPEED, cb.Onset(source))
    recording = cb.Recording(measured(mesh.points[::5], times[::5], 0.2), source, 0.2)
    curved, flat = (
        cb.personalise(sheet_case(recording, mesh=mesh, errors=PLAIN, diffusion=term))
        for term in (diffusion, None)
    )
    assert in_sd(curved, "speed.muscle", SPEED) < 3
    misfit = [result.summary["maps"][0]["rms_error_ms"] for result in (curved, flat)]
    assert misfit[0] < 0.23 < 0.5 < misfit[1]


def test_sixty_speeds():
    mesh = block((121, 2), 1.0)
    strip, speeds = mesh.cell_means(mesh.points[:, 0]) // 2, np.linspace(0.4, 0.9, 60)
    times = np.r_[0, np.cumsum(np.repeat(1 / speeds, 2))][mesh.points[:, 0].astype(int)]
    tissues = {f"s{k}": cb.Tissue((0.3, 1.2), strip == k) for k in range(60)}
    sources = [cb.PacingSite(point, 0) for point in mesh.points[:2]]
    recording = cb.Recording(measured(mesh.points, times, 0.1), sources, 0.1)
    result = cb.personalise(cb.Case(mesh, tissues, [recording], errors=PLAIN))
    errors = np.array([in_sd(result, f"speed.s{k}", speeds[k]) for k in range(3, 60)])
    assert result.converged
    assert 0.6 < np.sqrt(np.mean(errors**2)) < 1.4
    assert result.parameters["speed.s30"]["sd_over_prior_sd"] < 0.2


def test_a_surrogate_prepared_without_the_map_gives_the_same_result(tmp_path):
    case, file = sheet_case(), tmp_path / "surrogate.npz"
    cb.prepare(replace(case, maps=[cb.Recording(None, region())])).save(file)
    result = cb.personalise(case, surrogate=file)
    assert result.parameters == sheet_result().parameters
    with pytest.raises(cb.InputError, match="prepare it again"):
        cb.personalise(sheet_case(speed=(0.3, 1.3)), surrogate=file)


def broken(**changes):
    return lambda case: replace(case, **changes)


def mapped(**changes):
    return lambda case: replace(case, maps=[replace(case.maps[0], **changes)])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (broken(tissues={}), "tissue"),
        (broken(tissues={"muscle": cb.Tissue((60, 90))}), r"muscle.*m/s"),
        (broken(tissues={"muscle": cb.Tissue(0)}), "no wave leaves"),
        (broken(tissues={"muscle": cb.Tissue((0.3, 1), [True])}), "muscle"),
        (broken(surfaces={"sheet": [[0, 1, 10**6]]}), "sheet"),
        (broken(fibres=np.full((3200, 3), np.nan)), "fibres"),
        (broken(maps=[]), "0 maps"),
        (broken(maps=cb.Recording(None, ONSET)), "list of cb.Recording"),
        (broken(tissues={"muscle": (0.3, 1.2)}), "cb.Tissue"),
        (broken(fast_layer="sheet"), "cb.FastLayer"),
        (mapped(alignment="icp"), "cb.Alignment"),
        (mapped(lat_map=None), "map"),
        (mapped(noise_sd=-1), "noise_sd"),
        (mapped(onset=(0, np.nan, 0)), "onset"),
        (mapped(onset=(500, 0, 0)), "onset"),
        (mapped(onset=cb.OnsetRegion("septum")), "septum"),
        (mapped(onset=region(delay=5)), "remove its delay"),
        (mapped(lat_map=cb.LatMap(1000 * scattered(9), np.arange(9.0))), "unit"),
    ],
)
def test_a_bad_case_is_named(spoil, message):
    with pytest.raises(cb.InputError, match=message):
        cb.personalise(spoil(sheet_case()))
