"""Batches, threads, and chosen outputs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cardiobayes as cb
from forward_samples import KINDS, addresses, box, flat, sample, tensor

models = pytest.mark.parametrize("diffusion", [None, cb.Diffusion()])


@models
@pytest.mark.parametrize("kind", KINDS)
def test_a_batch_is_its_members_at_any_thread_count(kind, diffusion):
    domain, anisotropy, speed, (onset, node) = sample(kind)
    rng = np.random.default_rng(0)
    speeds = speed * rng.uniform(0.5, 2, (7, *speed.shape)) * (rng.random((7, *speed.shape)) > 0.02)
    positions, starts = onset.position + rng.normal(0, 0.2, (7, 3)), rng.normal(size=(7, 2))
    fresh = [
        cb.Eikonal(domain, anisotropy, diffusion).solve(s, [cb.Onset(p), node], t)
        for s, p, t in zip(speeds, positions, starts, strict=True)
    ]
    solver = cb.Eikonal(domain, anisotropy, diffusion)
    for threads in (1, 2, 5):
        batch = solver.solve(speeds, [cb.Onset(positions), node], starts, threads=threads)
        np.testing.assert_array_equal(batch, fresh)
    chosen = solver.solve(
        speeds, [cb.Onset(positions), node], starts, at=addresses(domain, [9, 2, 9])
    )
    np.testing.assert_array_equal(chosen, flat(domain, batch)[:, [9, 2, 9]])
    assert solver.solve(speeds[:0], [node]).shape == (0, *batch.shape[1:])


@models
def test_python_threads_can_share_a_solver(diffusion):
    domain, anisotropy, speed, sources = sample("mixed")
    solver, scales = cb.Eikonal(domain, anisotropy, diffusion), np.linspace(0.5, 2, 24)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda s: solver.linearise(s * speed, sources).times, scales))
    np.testing.assert_array_equal(together, solver.solve(np.outer(scales, speed), sources))


@models
@pytest.mark.parametrize("kind", ["mixed", "voxels"])
def test_new_anisotropy_is_as_good_as_a_new_solver(kind, diffusion):
    domain, anisotropy, speed, sources = sample(kind)
    solver = cb.Eikonal(domain, tensor([0, 1, 1], 0.5), diffusion)
    for tensors in (None, anisotropy):
        solver.solve(speed, sources)
        solver.set_anisotropy(tensors)
        fresh = cb.Eikonal(domain, tensors, diffusion)
        np.testing.assert_array_equal(solver.solve(speed, sources), fresh.solve(speed, sources))


@pytest.mark.parametrize("kind", ["mesh", "grid"])
def test_a_flat_domain_takes_tensors_of_two_dimensions(kind):
    domain, anisotropy = box(kind, (9, 8), 1.0), tensor([2, 1, 0], 0.2)
    times = [
        cb.Eikonal(domain, m).solve(1, cb.Onset((3, 4))) for m in (anisotropy, anisotropy[:2, :2])
    ]
    np.testing.assert_allclose(*times, atol=1e-5)


def test_values_outside_a_mask_are_ignored():
    grid, anisotropy, speed, sources = sample("voxels")
    expected = cb.Eikonal(grid, anisotropy).solve(speed, sources)
    anisotropy[~grid.mask], speed[~grid.mask] = np.nan, np.nan
    np.testing.assert_array_equal(cb.Eikonal(grid, anisotropy).solve(speed, sources), expected)
