"""Derivatives against finite differences, identities and each other."""

import numpy as np
import pytest

import cardiobayes as cb
from forward_samples import KINDS, addresses, centres, flat, sample, smooth_field


@pytest.fixture(
    scope="module", params=[None, cb.Diffusion(tolerance=2e-5)], ids=["plain", "diffusion"]
)
def diffusion(request):
    return request.param


@pytest.fixture(scope="module", params=KINDS)
def solved(request, diffusion):
    problem = sample(request.param)
    solver = cb.Eikonal(problem.domain, problem.anisotropy, diffusion)
    return problem, solver, solver.linearise(problem.speed, problem.sources, [0, 2])


def _assert_slopes(domain, slopes, times_at, step):
    """Times are only piecewise smooth, so a difference may be spoilt on one side by a kink."""
    ahead, here, behind = (flat(domain, times_at(h)) for h in (step, 0, -step))
    differences = np.array([ahead - here, (ahead - behind) / 2, here - behind]) / step
    error = np.abs(flat(domain, slopes) - differences).min(axis=0) / differences[1].std()
    assert np.median(error) < 1e-3
    assert np.quantile(error, 0.95) < 1e-2


def test_linearising_leaves_the_times_as_they_are(solved):
    problem, solver, solution = solved
    np.testing.assert_array_equal(
        solution.times, solver.solve(problem.speed, problem.sources, [0, 2])
    )


@pytest.mark.parametrize("wavelength", [15, 0.1])
def test_for_the_speeds(solved, wavelength):
    (domain, _, speed, sources), solver, solution = solved
    change = smooth_field(centres(domain), np.random.default_rng(1), -1, 1, wavelength)
    _assert_slopes(
        domain,
        solution.jvp(change),
        lambda h: solver.solve(speed + h * change, sources, [0, 2]),
        3e-4,
    )


def test_for_the_source_times(solved):
    (domain, _, speed, sources), solver, solution = solved
    slopes = solution.jvp(source_times=[1, -1])
    assert flat(domain, slopes).min() < -0.99 < 0.99 < flat(domain, slopes).max()
    _assert_slopes(domain, slopes, lambda h: solver.solve(speed, sources, [h, 2 - h]), 5e-3)


def test_for_the_position_of_an_onset(solved):
    (domain, _, speed, (onset, node)), solver, solution = solved
    shift = np.array([0.6, -0.7, 0.4])

    def times_at(h):
        return solver.solve(speed, [cb.Onset(onset.position + h * shift), node], [0, 2])

    _assert_slopes(domain, solution.jvp(positions=[shift, [9, 9, 9]]), times_at, 1e-3)


@pytest.mark.parametrize("directions", [1, 3, 22])
def test_the_adjoint_is_the_transpose(solved, directions, diffusion):
    (domain, _, speed, _), _, solution = solved
    rng = np.random.default_rng(2)
    changes = [rng.normal(size=(directions, *shape)) for shape in (speed.shape, (2,), (2, 3))]
    at = addresses(domain, rng.integers(len(domain.points), size=50))
    for where, shape in ((None, solution.times.shape), (at, (50,))):
        weights = rng.normal(size=shape)
        forward = (solution.jvp(*changes, at=where) * weights).reshape(directions, -1)
        backward = sum(
            change.reshape(directions, -1) @ gradient.ravel()
            for change, gradient in zip(changes, solution.vjp(weights, at=where), strict=True)
        )
        tolerance = (1e-6 if diffusion else 1e-12) * np.abs(forward).sum(axis=1).max()
        np.testing.assert_allclose(forward.sum(axis=1), backward, 0, tolerance)


@pytest.mark.parametrize("kind", KINDS)
def test_times_go_as_one_over_the_speed_at_every_node(kind):
    domain, anisotropy, speed, sources = sample(kind)
    solution = cb.Eikonal(domain, anisotropy).linearise(speed, sources)
    np.testing.assert_allclose(
        flat(domain, solution.jvp(speed)), -flat(domain, solution.times), 0, 2e-3
    )


@pytest.mark.parametrize("kind", ["mixed", "voxels"])
def test_a_zone_acts_as_the_sum_of_its_cells(kind, diffusion):
    domain, anisotropy, speed, sources = sample(kind)
    zones, values = np.digitize(speed, [0.6, 0.8, 1.1]), np.array([0.4, 0.7, 0.9, 2.0, 5.0])
    by_cell = cb.Eikonal(domain, anisotropy, diffusion).linearise(values[zones], sources)
    values = values[: zones.max() + 1]
    by_zone = cb.Eikonal(domain, anisotropy, diffusion, zones=zones).linearise(values, sources)
    np.testing.assert_allclose(by_zone.times, by_cell.times, atol=1e-4)
    weights = np.random.default_rng(0).random(by_cell.times.shape)
    summed = np.bincount(zones.ravel(), by_cell.vjp(weights).speed.ravel())
    np.testing.assert_allclose(by_zone.vjp(weights).speed, summed, rtol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_chosen_nodes_may_repeat_or_be_unreached(kind, diffusion):
    domain, anisotropy, speed, sources = sample(kind)
    x = centres(domain)[..., 0]
    solution = cb.Eikonal(domain, anisotropy, diffusion).linearise(
        np.where(x > np.quantile(x, 0.8), 0, speed), sources
    )
    unreached = np.flatnonzero(np.isinf(flat(domain, solution.times)))
    nodes = np.array([*unreached[:2], *np.tile(np.arange(0, len(domain.points), 7), 2)])
    chosen = solution.jvp(speed, at=addresses(domain, nodes))
    np.testing.assert_array_equal(chosen, flat(domain, solution.jvp(speed))[nodes])
    assert chosen.any()
    assert len(unreached) > 1
    assert not chosen[:2].any()


def test_a_solution_outlives_its_solver_and_later_solves(diffusion):
    domain, anisotropy, speed, sources = sample("tetrahedra")
    solver = cb.Eikonal(domain, anisotropy, diffusion)
    solution = solver.linearise(speed, sources)
    before = solution.jvp(speed)
    solver.set_anisotropy(None)
    solver.linearise(0.3, [7])
    del solver
    np.testing.assert_array_equal(solution.jvp(speed), before)
