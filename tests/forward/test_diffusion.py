"""The eikonal-diffusion equation against closed forms, and its iteration under stress."""

import numpy as np
import pytest
from scipy.ndimage import binary_dilation

import cardiobayes as cb
from cardiobayes.anatomy.fibres import anisotropy_tensors
from cardiobayes.anatomy.helix import helical_fibres
from cardiobayes.anatomy.idealised import block
from forward_samples import (
    addresses,
    atrium,
    box,
    centres,
    distance,
    flat,
    layered_ventricle,
    smooth_field,
    tensor,
)

both = pytest.mark.parametrize("kind", ["mesh", "grid"])


def _length(speed, diffusion):
    """sqrt(D) / c0, over which diffusion acts."""
    return speed * diffusion.tau / diffusion.c0**2


@both
@pytest.mark.parametrize("ratio", [1, 0.3])
@pytest.mark.parametrize("dim", [2, 3])
def test_the_curvature_delay_of_a_radial_wave(kind, dim, ratio):
    speed, diffusion = 0.8, cb.Diffusion(tau=2.0, tolerance=1e-3)
    a, count = _length(speed, diffusion), 161 if dim == 2 else 45
    domain = box(kind, (count,) * dim, 16 / (count - 1))
    anisotropy = None if ratio == 1 else tensor([1, 0.6, 0.4 * (dim == 3)], ratio)
    centre = np.array([8, 8, 8 * (dim == 3)])
    if ratio == 1:  # the walls are planes of symmetry, so a corner will do
        centre = np.zeros(3)
    r = distance(domain.points, centre, anisotropy)
    delay = (
        a * np.log(r + 1e-9) if dim == 2 else 2 * a * np.log(r + 1e-9) - 2 * a**2 / (r + 1e-9)
    ) / speed
    start, stop = (4, 14) if ratio == 1 else (3, 7)
    seeded = r < start
    sources, outer = addresses(domain, seeded), (r > stop - 1) & (r < stop)
    inner = (r > start + 0.5) & (r < start + 1)
    plain, curved = (
        flat(domain, cb.Eikonal(domain, anisotropy, model).solve(speed, sources, r[seeded] / speed))
        for model in (None, diffusion)
    )

    def gain(values):
        return values[outer].mean() - values[inner].mean()

    assert gain(curved - plain) == pytest.approx(gain(delay), rel=0.05)


@both
@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("spacing", [10, 1, 0.1, 0.01, 0.001])
def test_a_plane_wave_meets_a_wall_at_any_spacing(kind, dim, spacing):
    speed, diffusion = 0.7, cb.Diffusion(tolerance=1e-4 * min(spacing, 1) ** 0.5)
    domain = box(kind, (61, 6, 5)[:dim], spacing)
    x, a = domain.points[:, 0], _length(speed, diffusion)
    wall = x.max() + (kind == "grid") * spacing / 2
    # speed T' = 1 + a speed T'', with no flux at the wall.
    exact = (x - a * (np.exp((x - wall) / a) - np.exp(-wall / a))) / speed
    times = cb.Eikonal(domain, None, diffusion).solve(speed, addresses(domain, x == 0))
    # Coarse cells do not resolve the layer at the wall, but their error stays of its size.
    assert np.abs(flat(domain, times) - exact).max() < min(0.02 * exact.max(), 4 * a / speed)


@pytest.mark.parametrize("kind", ["lines", "mesh", "grid"])
@pytest.mark.parametrize(("before", "after"), [(0.5, 1.5), (1.5, 0.5), (1.7, 0.6)])
def test_the_delay_where_the_speed_changes(kind, before, after):
    diffusion, count = cb.Diffusion(tolerance=1e-4), 3001
    if kind == "lines":
        nodes = np.arange(count)
        domain = cb.Mesh(np.outer(nodes, [0.002, 0]), np.column_stack([nodes[:-1], nodes[1:]]))
    else:
        domain = box(kind, (count, 3), 0.002, jitter=0)
    speed, x = np.where(centres(domain)[..., 0] < 3, before, after), domain.points[:, 0]
    times = cb.Eikonal(domain, None, diffusion).solve(speed, addresses(domain, x == 0))
    # D T' is continuous, so T' reaches after / before^2 and relaxes upstream over a.
    delay = _length(before, diffusion) * (after / before**2 - 1 / before)
    measured = flat(domain, times)[np.isclose(x, 4)] - (3 / before + 1 / after)
    np.testing.assert_allclose(measured, delay, rtol=0.08)


@both
@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("spacing", [10, 1, 0.1, 0.01, 0.001])
@pytest.mark.parametrize("ratio", [0.15, 0.01])
def test_the_residual_bounds_the_error_under_anisotropy(kind, dim, spacing, ratio):
    domain = box(kind, (30, 30) if dim == 2 else (10, 10, 10), spacing)
    anisotropy = tensor([1, 0.7, 0.4 * (dim == 3)], ratio)
    usual, close = (
        cb.Eikonal(domain, anisotropy, cb.Diffusion(tolerance=tolerance)).linearise(
            0.7, addresses(domain, [0])
        )
        for tolerance in (0.01, 1e-4)
    )
    assert usual.residual <= 0.01
    assert close.residual <= 1e-4
    assert np.abs(usual.times - close.times).max() < 0.03
    assert close.times.min() == 0


def test_vanishing_diffusion_gives_the_plain_times():
    mesh, tensors = layered_ventricle(6.0)
    speed = np.repeat([0.6, 2.0], [len(block) for block in mesh.blocks])
    faint = cb.Eikonal(mesh, tensors, cb.Diffusion(tau=1e-6, tolerance=1e-4)).solve(speed, [5])
    np.testing.assert_allclose(faint, cb.Eikonal(mesh, tensors).solve(speed, [5]), atol=1e-3)


def test_a_fast_layer_adds_a_path_and_no_diffusion():
    sheet = block((41, 9), 0.5)
    floor = np.flatnonzero(sheet.points[:, 1] == 0)
    mesh = cb.Mesh(sheet.points, [sheet.cells, np.column_stack([floor[:-1], floor[1:]])])
    speed = np.repeat([0.3, 3.0], [sheet.n_cells, 40])
    times = cb.Eikonal(mesh, None, cb.Diffusion(tolerance=1e-4)).solve(speed, [0], at=floor)
    np.testing.assert_allclose(times, sheet.points[floor, 0] / 3, atol=1e-3)


def _assert_robust(domain, tensors, speeds, positions, zones=None, at=None):
    """Every solve converges, to its tolerance, and is a modest correction of the plain one."""
    usual, close, plain = (
        cb.Eikonal(domain, tensors, diffusion, zones=zones).solve(
            speeds, cb.Onset(positions), at=at
        )
        for diffusion in (cb.Diffusion(), cb.Diffusion(tolerance=1e-3), None)
    )
    assert np.abs(usual - close).max() < 0.05
    assert (np.abs(close - plain).max(axis=1) < 0.2 * plain.max(axis=1)).all()
    assert (np.abs(close - plain).max(axis=1) > 0.1).all()


def test_random_speeds_and_onsets_with_a_fast_layer():
    mesh, tensors = layered_ventricle(4.0)
    rng, x = np.random.default_rng(0), centres(mesh)
    solid = len(mesh.cells)
    speeds = [
        np.concatenate(
            [
                rng.uniform(0.1, 1.0, 3)[np.digitize(x[:solid, 0], [15, 25])],
                smooth_field(x[solid:], rng, 0.08, 4.0, 50),
            ]
        )
        for _ in range(100)
    ]
    _assert_robust(mesh, tensors, speeds, x[rng.integers(solid, len(x), 100)])


def test_random_speeds_and_onsets_on_a_real_atrium(shared):
    mesh, tensors = atrium(shared)
    rng, x = np.random.default_rng(0), centres(mesh)
    speeds = [smooth_field(x, rng, 0.1, 2.5, 30) for _ in range(60)]
    _assert_robust(mesh, tensors, speeds, x[rng.integers(len(x), size=60)])


def test_random_speeds_and_onsets_on_real_bilayer_atria(shared):
    mesh = cb.read_mesh(shared / "data/carp-atrialmtk/Bilayer_Combined_all_Lines_IAC.pts")
    rng, x = np.random.default_rng(0), centres(mesh)
    speeds = [smooth_field(x, rng, 0.2, 1.5, 30) for _ in range(6)]
    at = np.flatnonzero(np.isfinite(cb.Eikonal(mesh).solve(1.0, [100])))
    _assert_robust(mesh, None, speeds, mesh.points[rng.choice(at, 6)], at=at)


@pytest.mark.parametrize(("fibres", "solves"), [(False, 4), (True, 1)])
def test_random_speeds_and_onsets_on_the_voxel_ventricle_of_the_paper(fibres, solves):
    offset = np.moveaxis(np.indices((150, 150, 100), np.float32), 0, -1) - np.float32([75, 75, 0])
    radius = np.linalg.norm(offset / np.float32([63, 63, 96]), axis=-1)
    grid = cb.Grid((radius < 1) & (radius > 0.79))
    inner = grid.mask & binary_dilation(radius <= 0.79)
    zones = np.where(inner, np.cumsum(inner).reshape(grid.shape), 0)
    tensors = None
    if fibres:
        degrees = 60 - 120 * (radius[grid.mask] - 0.79) / 0.21
        tensors = np.zeros((*grid.shape, 3, 3))
        helix = helical_fibres(offset[grid.mask].astype(float), np.array([0, 0, 1.0]), degrees)
        tensors[grid.mask], tensors[inner] = anisotropy_tensors(helix, 0.15), np.eye(3)
    rng, x = np.random.default_rng(0), np.argwhere(inner).astype(float)
    speeds = [
        [rng.uniform(0.25, 0.75), *smooth_field(x, rng, 0.08, 2.4, 80)] for _ in range(solves)
    ]
    at = np.argwhere(grid.mask)[::7]
    _assert_robust(grid, tensors, speeds, rng.choice(x, solves) + 0.2, zones, at)


def test_failure_to_converge_is_an_error_and_the_solver_survives_it():
    mesh = block((30, 30), 0.2, 0.15)
    solver = cb.Eikonal(mesh, None, cb.Diffusion(tolerance=1e-4, max_iterations=1))
    for threads in (1, 2):
        with pytest.raises(cb.ConvergenceError, match=r"the residual is \d.*max_iterations"):
            solver.solve(np.full((4, mesh.n_cells), 0.7), [0], threads=threads)
    assert np.isinf(solver.solve(0.0, [0])[1:]).all()
