"""The monodomain solver against closed forms, published figures and resolved runs."""

import numpy as np
import pytest
from benches.sheets import cable, circulating, plane_speed, ring, sheet
from benches.validation import monodomain as validation

import cardiobayes as cb
from cardiobayes.forward import pacing
from cardiobayes.forward.cells import Cell, from_design
from cardiobayes.forward.measured_restitution import measured_restitution
from cardiobayes.forward.restitution import restitution
from cardiobayes.forward.tissue_run import TissueState

FROZEN = {"tau_open": 1e9, "tau_close": 1e9}
USUAL = {"tau_in": 0.3, "tau_out": 6, "tau_close": 150}
# D, tau_in, tau_out, tau_open and tau_close; then APD90 and ERP from Corrado and Niederer's table.
PUBLISHED = np.array(
    [
        [0.1710, 0.05, 9.536, 120, 41.15, 188.6, 196],
        [0.0993, 0.05, 11.043, 120, 46.51, 220.1, 226],
        [0.1101, 0.05, 26.102, 120, 44.70, 288.2, 293],
    ]
)


def frozen_speed(spacing, gate=1.0, **tissue):
    mesh = cable(20, spacing)
    x = mesh.points[:, 0]
    start = TissueState(1.0 * (x < 2), gate)
    run = cb.Monodomain(mesh, **FROZEN, **tissue).run([], 60, state=start)
    middle = (x > 8) & (x < 16)
    return 1 / np.polyfit(x[middle], run.activation[middle], 1)[0]


@pytest.mark.parametrize(
    ("tissue", "gate", "exact"),
    [
        ({}, 1.0, 0.56569),
        ({}, 0.5, 0.38122),
        ({"cell": "original", "tau_in": 0.3, "tau_out": 6}, 1.0, 0.34360),
    ],
)
def test_fronts_at_a_frozen_gate(tissue, gate, exact):
    cell = Cell.named(tissue.get("cell", "modified"))
    taus = tissue.get("tau_in", 0.1), tissue.get("tau_out", 9)
    assert cell.front_speed(0.1, *taus, gate) == pytest.approx(exact, abs=1e-5)
    assert frozen_speed(0.025, gate, correct=False, **tissue) == pytest.approx(exact, rel=3e-3)
    assert frozen_speed(1.0, gate, **tissue) == pytest.approx(exact, rel=0.03)


def test_the_plain_equations_converge_at_second_order():
    spacings = np.array([0.2, 0.1, 0.05])
    speeds = [frozen_speed(dx, correct=False, step=dx**2 / 4) for dx in spacings]
    order = np.polyfit(np.log(spacings), np.log(0.8 * 0.5**0.5 - np.array(speeds)), 1)[0]
    assert order == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize(("cell", "exact"), [("original", 284.69), ("modified", 287.02)])
def test_the_duration_of_a_single_cell(cell, exact):
    tissue = cb.Monodomain(cable(2, 1), cell=cell, correct=False, **USUAL)
    assert tissue.run([], 400, state=TissueState(0.5, 1.0)).repolarisation == pytest.approx(
        exact, abs=0.1
    )


def test_a_ring_sustains_a_wave_only_if_it_is_long_enough():
    resolved = {"tau_close": 40, "correct": False, "step": 0.01}
    assert np.diff(circulating(ring(120, 0.1), 3000, **resolved))[-2:] == pytest.approx(
        270.9, abs=1
    )
    assert len(circulating(ring(70, 0.1), 800, **resolved)) == 1
    assert np.diff(circulating(ring(120, 1), 3000, tau_close=40))[-1] == pytest.approx(
        270.9, rel=0.02
    )


@pytest.mark.parametrize("name", validation.TISSUES)
def test_the_default_is_right_on_an_irregular_millimetre_mesh(name):
    row = validation.TISSUES[name]
    assert np.abs(validation.speed_errors(row)).max() < 0.05
    velocity, duration = validation.restitution_errors(row, beyond=(10, 200), spacing=0.05)
    assert np.abs(velocity).max() < 0.1
    assert np.abs(duration).max() < 0.02


def test_without_the_correction_that_mesh_is_far_too_slow():
    assert plane_speed(sheet(40, 40), correct=False) < 0.8 * 0.5657


def test_fronts_along_and_across_oblique_fibres():
    assert np.abs(validation.speed_errors(validation.TISSUES["default"], 0.25)).max() < 0.05


def test_re_entry_and_gaps_agree_with_a_finer_mesh():
    default, resolved = validation.periods(halvings=2, duration=1100)
    assert default == pytest.approx(resolved, rel=0.1)
    default, resolved = validation.gaps_crossed((1.0, 0.2), halvings=2)
    assert default.tolist() == resolved.tolist() == [[False] * 2, *[[True] * 2] * 3]


@pytest.mark.parametrize("mesh", [{}, {"spacing": 0.05, "correct": False}])
def test_published_durations_and_refractory_periods(mesh):
    found = restitution(PUBLISHED[:, :5], [], **mesh)
    assert found.s1_duration == pytest.approx(PUBLISHED[:, 5], abs=0.6)
    assert found.refractory[:, 1] == pytest.approx(PUBLISHED[:, 6], abs=1)
    assert np.diff(found.refractory).ravel().tolist() == [1, 1, 1]
    assert found.s1_velocity == pytest.approx([1.016, 0.770, 0.797], rel=0.02)


def test_the_cable_with_long_steps_agrees_with_the_mesh_solver_and_its_measured_times():
    row, s2, mesh = PUBLISHED[1, :5], np.array([400.0, 220, 230, 300]), cable(24, 0.5)
    fast = restitution(row, s2, resolution=10)
    tissue, probes = cb.Monodomain(mesh, *row), [20, 32]
    runs = [tissue.run(pacing.s1s2([0, 1, 2], interval), 2000) for interval in s2]
    lat = [run.activation_after(1200 + gap)[probes] for run, gap in zip(runs, s2, strict=True)]
    ends = [[run.repolarisations[-1, probes[0]], np.nan] for run in runs]
    found = measured_restitution(s2, lat, [10, 16], repolarisation=ends)
    assert np.isnan(fast.velocity).tolist() == [False, True, False, False]
    np.testing.assert_allclose(found.velocity, fast.velocity, rtol=0.02)
    np.testing.assert_allclose(found.duration, fast.duration, rtol=0.02)
    assert found.refractory.tolist() == fast.refractory.tolist() == [220, 230]


def test_a_row_does_not_depend_on_its_companions_or_on_threads():
    design = np.random.default_rng(0).uniform(
        [0.2, 0.02, 2, 70, 120], [1.4, 0.3, 30, 200, 270], (19, 5)
    )
    rows = np.vstack([from_design(design), [0.1, 0.1, 9, 120, 400]])
    table = restitution(rows, [250, 400], threads=2)
    assert table.s1_velocity[:-1] == pytest.approx(design[:, 0], rel=0.2)
    assert np.isnan([*table.velocity[-1], *table.refractory[-1]]).all()  # it misses an S1
    for k in (0, 11):
        alone = restitution(rows[k], [250, 400], threads=1)
        np.testing.assert_array_equal(alone.velocity, table.velocity[k])
        np.testing.assert_array_equal(alone.refractory, table.refractory[k])


def test_measured_velocity_has_the_stated_scatter_and_brackets_may_be_open():
    distance = np.array([4.0, 8, 12, 20])
    lat = 30 + distance / 0.5 + np.random.default_rng(0).normal(0, 0.5, (4000, 3, 4))
    lat[0], lat[1, 1], lat[2, 0] = np.nan, np.inf, np.nan
    found = measured_restitution([200, 300, 400], lat, distance, sd=0.5)
    assert found.velocity[3:].mean() == pytest.approx(0.5, rel=2e-3)
    assert found.velocity[3:].std() == pytest.approx(found.velocity_sd[3:].mean(), rel=0.03)
    assert found.refractory[:3].tolist() == [[400, np.inf], [0, 200], [200, 300]]


def test_a_beat_that_takes_off_between_the_probes_has_no_velocity():
    row = [0.6526, 0.285, 18.456, 168.0, 78.532]
    found = restitution(row, np.arange(298, 304, 0.1), spacing=1)
    assert np.any(np.isnan(found.velocity) & np.isfinite(found.duration))
    assert 0 < np.nanmin(found.velocity) < np.nanmax(found.velocity) < 1.2 * found.s1_velocity
