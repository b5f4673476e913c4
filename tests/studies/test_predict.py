import numpy as np
import pytest
from benches.validation import next_points

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block, left_ventricle
from cardiobayes.studies.block import blocked_cells
from cardiobayes.studies.model import ActivationModel
from study_samples import (
    ONSET,
    SPEED,
    TIME_ZERO,
    measured,
    radial,
    region,
    scattered,
    sheet,
    sheet_case,
    sheet_result,
)

SITES = scattered(1000, 9)


def within(values, band):
    return np.mean((band[0] <= values) & (values <= band[1]))


def test_bands_nest_and_hold_new_times_and_measurements():
    truth = radial(SITES) + TIME_ZERO
    lat_map = measured(SITES, truth, seed=9)
    prediction = cb.predict(sheet_result(), lat_map)
    assert within(truth, prediction.band()) > 0.8
    assert 0.86 < within(lat_map.lat, prediction.noise_band()) < 0.96
    assert 0.42 < within(lat_map.lat, prediction.noise_band(0.5)) < 0.62
    assert np.all(np.ptp(prediction.band(), axis=0) < np.ptp(prediction.noise_band(), axis=0))
    np.testing.assert_array_equal(prediction.columns()["measured"], lat_map.lat)


def test_every_node_gives_the_results_own_fields():
    prediction = cb.predict(sheet_result())
    np.testing.assert_allclose(prediction.mean, sheet_result().lat_mean, atol=1e-6)
    np.testing.assert_allclose(prediction.sd, sheet_result().lat_sd, atol=1e-6)


def test_pacing_elsewhere_counts_from_the_stimulus():
    onsets = [cb.Onset((55, 5, 0)), cb.Onset((5, 55, 0), 20)]
    truth = np.minimum(*(radial(SITES, onset.position) + onset.time for onset in onsets))
    prediction = cb.predict(sheet_result(), SITES, onset=onsets)
    assert np.sqrt(np.mean((prediction.mean - truth) ** 2)) < 2
    assert within(truth, prediction.band()) > 0.8
    compared = cb.predict(sheet_result(), measured(SITES, truth + 500), onset=onsets)
    assert compared.clock_shift == pytest.approx(500, abs=1)
    assert within(compared.measured, compared.noise_band()) > 0.85


def test_a_wave_goes_round_the_end_of_a_line_of_block():
    end, behind, before = np.array([40, 15, 0]), np.array([50, 55, 0]), np.array([10, 30, 0])
    line = cb.Block([end, (40, 60, 0)])
    free, blocked = (cb.predict(sheet_result(), [behind, before], block=b) for b in (None, line))
    detour = np.linalg.norm(end - ONSET) + np.linalg.norm(behind - end)
    assert 0 < blocked.mean[0] - TIME_ZERO - detour / SPEED < 12  # the line is whole cells wide
    assert blocked.mean[1] == pytest.approx(free.mean[1], abs=0.05)
    across = cb.predict(sheet_result(), [behind, before], block=cb.Block([(40, 0, 0), (40, 60, 0)]))
    assert np.isinf(across.mean).tolist() == [True, False]


def test_a_block_changes_nothing_that_it_cannot_affect():
    corner = (sheet().cell_means(sheet().points)[:, :2] > 58.5).all(axis=1)
    places = SITES[(SITES[:, :2] < 45).all(axis=1)]
    free, blocked = (cb.predict(sheet_result(), places, block=b) for b in (None, corner))
    assert corner.any()
    np.testing.assert_allclose(blocked.mean, free.mean, atol=1e-3)
    np.testing.assert_allclose(blocked.sd, free.sd, atol=1e-3)


def test_a_block_cuts_through_a_wall_and_its_fast_layer():
    from report_samples import result_of

    with pytest.warns(UserWarning, match="did not converge"):
        result = result_of("ventricle")
        points, angle = result.model.heart.points, np.linspace(0, 2 * np.pi, 25)
        ring = np.column_stack([33 * np.cos(angle), 33 * np.sin(angle), np.full(25, -20)])
        times = cb.predict(result, onset=points[points[:, 2].argmin()], block=cb.Block(ring)).mean
    assert np.isinf(times[points[:, 2] > -5]).all() and np.isfinite(times[points[:, 2] < -50]).all()


def cut_off(domain, start, line):
    """Whether each node is out of reach, and the nodes."""
    model = ActivationModel(cb.Case(domain, {"all": cb.Tissue(1)}, [cb.Recording(None, start)]))
    medium, points = model.medium.blocked(blocked_cells(model, line)), model.heart.points
    times = model.times(np.empty((1, 0)), np.arange(len(points)), medium=medium)[0]
    return np.isinf(times), points


@pytest.mark.parametrize("spacing", [4.0, 2.5])
@pytest.mark.parametrize("axes", [(40, 75), (29, 64)], ids=["outside", "inside"])
def test_a_line_anchored_at_the_base_does_not_leak(spacing, axes):
    turn = np.linspace(0, np.pi, 15)
    line = cb.Block(np.column_stack([0 * turn, axes[0] * np.cos(turn), -axes[1] * np.sin(turn)]))
    beyond, points = cut_off(left_ventricle(spacing), (-35, 0, -20), line)
    assert beyond[points[:, 0] > 10].all() and not beyond[points[:, 0] < -15].any()


@pytest.mark.parametrize("domain", [block((21, 16, 7), 2.0, 0.1), cb.Grid(np.ones((21, 16, 7)), 2)])
def test_a_slab_is_cut_from_edge_to_edge_and_no_further_than_asked(domain):
    for ends in ([(20, 0, 12), (20, 30, 12)], [(12, 0, 12), (28, 30, 12)]):
        beyond, points = cut_off(domain, (2, 15, 6), cb.Block(ends))
        assert beyond[points[:, 0] > 36].all() and not beyond[points[:, 0] < 4].any()
    beyond, points = cut_off(domain, (2, 15, 6), cb.Block([(20, 0, 12), (20, 20, 12)]))
    assert not beyond[points[:, 1] > 27].any()


def test_a_depth_carries_a_block_to_a_second_layer():
    lower, count = sheet(21), 21 * 21
    joints = np.column_stack([np.arange(count), np.arange(count) + count])[::7]
    points = np.vstack([lower.points, np.add(lower.points, (0, 0, 6))])
    mesh = cb.Mesh(points, [np.vstack([lower.cells, lower.cells + count]), joints])
    for depth in (None, 8):
        beyond, _ = cut_off(mesh, (5, 30, 0), cb.Block([(30, 0, 0), (30, 60, 0)], depth=depth))
        assert beyond[points[:, 0] > 40].all() == bool(depth)


def test_a_wave_that_seldom_fails_still_has_a_time():
    draws = np.array([[1, 1], [3, np.inf], [np.inf, np.inf], [2, np.inf]])
    found = cb.Prediction(np.zeros((2, 3)), draws, draws, np.ones(2), 0.0, None)
    np.testing.assert_equal([found.mean, found.sd], [[2, np.inf], [1, np.nan]])
    assert found.reached.tolist() == [0.75, 0.25]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"points": 1000 * SITES}, "unit and frame"),
        ({"points": [[0, np.nan, 0]]}, "points"),
        ({"points": np.empty((0, 3))}, "empty"),
        ({"onset": (0, 0, 90)}, "onset"),
        ({"block": cb.Block([(0, 0, 90)])}, "from the surface"),
        ({"block": [1, 2]}, "cb.Block"),
        ({"block": [cb.Block([(0, 0, 0)]), [True, False]]}, "cb.Block"),
        ({"map": 2}, "map"),
    ],
)
def test_a_bad_question_is_named(options, message):
    with pytest.raises(cb.InputError, match=message):
        cb.predict(sheet_result(), **options)


def test_advice_goes_where_the_unknown_speed_shows():
    middle, sites = sheet().cell_means(sheet().points[:, 0]), scattered(80) * (0.5, 1, 1)
    case = cb.Case(
        sheet(),
        {"near": cb.Tissue((0.3, 1.2)), "far": cb.Tissue((0.3, 0.9), middle > 40)},
        [cb.Recording(measured(sites, radial(sites)), ONSET)],
        {"mapped": sheet().cells[middle < 30], "unmapped": sheet().cells[middle > 40]},
    )
    case.surfaces["Base"] = sheet().cells[middle > 55]  # which is left out unless asked for
    advice = cb.advise(cb.personalise(case), 5)
    assert list(advice.surfaces) == ["unmapped", "mapped"] and advice.points[0, 0] > 55
    ratios = [worth["sd_ratio"]["speed.far"] for worth in advice.surfaces.values()]
    assert ratios[0] < 0.3 and ratios[1] > 0.9


def test_chosen_points_gain_what_was_foreseen_and_more_than_random_ones():
    lat_map = measured(SITES, radial(SITES), 3)
    lat_map = cb.LatMap(SITES, lat_map.lat, ["sheet"] * len(SITES))
    case = sheet_case(cb.Recording(lat_map, region(), 3), mesh=sheet(21))
    foreseen, gained, *at_random = next_points.gains(case, 20, 0)
    assert gained > max(at_random)
    assert gained == pytest.approx(foreseen, rel=0.35)
