"""Laws that the times obey on any domain, with any speeds, tensors and sources."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import cardiobayes as cb
from cardiobayes.anatomy.fibres import anisotropy_tensors
from cardiobayes.anatomy.idealised import block
from forward_samples import addresses, distance, flat

MESHES, GRIDS = ["tetrahedra", "triangles"], ["voxels", "pixels"]
TOLERANCE = 1e-4  # ms, of the diffusion term
every_kind = pytest.mark.parametrize("kind", MESHES + GRIDS)
every_model = pytest.mark.parametrize("diffuses", [False, True], ids=["plain", "diffusion"])
every_medium = pytest.mark.parametrize("fibres", [False, True], ids=["isotropic", "fibres"])
generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@dataclass(frozen=True)
class Problem:
    domain: cb.Mesh | cb.Grid
    tensors: np.ndarray | None
    speed: np.ndarray
    nodes: np.ndarray  # of the sources, as rows of `domain.points`
    starts: np.ndarray
    diffusion: cb.Diffusion | None

    def solver(self):
        return cb.Eikonal(self.domain, self.tensors, self.diffusion)

    def solve(self):
        sources = addresses(self.domain, self.nodes)
        return flat(self.domain, self.solver().solve(self.speed, sources, self.starts))


def random_problem(rng, kind, fibres, diffuses=False):
    """Each cell has a speed and a fibre of its own, and a few cells block."""
    shape = rng.integers(2, 7, 3) if kind in ("tetrahedra", "voxels") else rng.integers(2, 12, 2)
    spacing = rng.uniform(0.5, 3) * rng.uniform(0.7, 1.3, len(shape))
    if kind in MESHES:
        domain = block(shape, spacing, 0.16, rng.integers(1000))
        if kind == "triangles":
            domain.points[:, 2] = np.sin(domain.points[:, 0] / 4)
        cells = (domain.n_cells,)
    else:
        mask = rng.random(shape) < 0.9
        mask.flat[0] = True
        domain, cells = cb.Grid(mask, spacing), mask.shape
    speed = rng.uniform(0.2, 1.2, cells) * (rng.random(cells) < 0.95)
    directions = rng.normal(size=3) + rng.normal(0, 0.3, (speed.size, 3))
    tensors = anisotropy_tensors(directions, rng.uniform(0.1, 1)).reshape(*cells, 3, 3)
    return Problem(
        domain,
        tensors if fibres else None,
        speed,
        rng.integers(len(domain.points), size=2),
        rng.uniform(0, 3, 2),
        cb.Diffusion(tolerance=TOLERANCE) if diffuses else None,
    )


def assert_same(found, expected, problem):
    # Two iterations that each stop within the tolerance can lie a few tolerances apart.
    slack = 1e-5 if problem.diffusion is None else 10 * TOLERANCE
    np.testing.assert_allclose(found, expected, rtol=2e-5, atol=slack)


def moved(domain, turn, shift, scale=1.0):
    if isinstance(domain, cb.Mesh):
        return cb.Mesh(scale * (domain.points @ turn.T + shift), domain.cells)
    return cb.Grid(domain.mask, scale * domain.spacing, scale * shift, turn @ domain.axes)


@every_kind
@every_medium
@every_model
@given(generators)
def test_units_of_length_and_time_do_not_matter(kind, fibres, diffuses, rng):
    problem = random_problem(rng, kind, fibres, diffuses)
    length, time = 10 ** rng.uniform(-3, 3), 10 ** rng.uniform(-2, 2)
    scaled = replace(
        problem,
        domain=moved(problem.domain, np.eye(3), np.zeros(3), length),
        speed=problem.speed * length / time,
        starts=problem.starts * time,
        diffusion=problem.diffusion and cb.Diffusion(tau=time, tolerance=TOLERANCE * time),
    )
    assert_same(scaled.solve() / time, problem.solve(), problem)


@every_kind
@every_model
@given(generators)
def test_a_factor_may_move_from_the_tensors_to_the_speeds(kind, diffuses, rng):
    problem, factor = random_problem(rng, kind, True, diffuses), 10 ** rng.uniform(-2, 2)
    scaled = replace(problem, speed=problem.speed * factor, tensors=problem.tensors / factor**2)
    assert_same(scaled.solve(), problem.solve(), problem)


@every_kind
@every_medium
@every_model
@given(generators)
def test_the_frame_and_the_zero_of_time_do_not_matter(kind, fibres, diffuses, rng):
    problem = random_problem(rng, kind, fibres, diffuses)
    turn = Rotation.from_rotvec(rng.normal(size=3)).as_matrix() * rng.choice([-1, 1])  # or mirror
    delay = rng.uniform(-1e6, 1e6)
    turned = replace(
        problem,
        domain=moved(problem.domain, turn, rng.uniform(-1e3, 1e3, 3)),
        tensors=turn @ problem.tensors @ turn.T if fibres else None,
        starts=problem.starts + delay,
    )
    assert_same(turned.solve() - delay, problem.solve(), problem)


@pytest.mark.parametrize("kind", MESHES)
@every_medium
@every_model
@given(generators)
def test_the_order_of_nodes_cells_and_corners_does_not_matter(kind, fibres, diffuses, rng):
    problem = random_problem(rng, kind, fibres, diffuses)
    mesh = problem.domain
    nodes, cells = rng.permutation(mesh.n_points), rng.permutation(mesh.n_cells)
    number = np.argsort(nodes)
    shuffled = replace(
        problem,
        domain=cb.Mesh(mesh.points[nodes], rng.permuted(number[mesh.cells[cells]], axis=1)),
        tensors=problem.tensors[cells] if fibres else None,
        speed=problem.speed[cells],
        nodes=number[problem.nodes],
    )
    assert_same(shuffled.solve()[number], problem.solve(), problem)


@pytest.mark.parametrize("kind", GRIDS)
@every_medium
@every_model
@given(generators)
def test_the_order_and_sense_of_a_grids_axes_do_not_matter(kind, fibres, diffuses, rng):
    problem = random_problem(rng, kind, fibres, diffuses)
    grid = problem.domain
    order = rng.permutation(grid.mask.ndim)

    def stored(image):
        return np.moveaxis(image, order, range(len(order)))[::-1]

    axes = np.eye(3)[:, [*order, 2][:3]] * [-1, 1, 1]
    numbers = np.cumsum(grid.mask).reshape(grid.shape)
    number = np.argsort(stored(numbers)[stored(grid.mask)])
    other = replace(
        problem,
        domain=cb.Grid(stored(grid.mask), grid.spacing[order], axes=axes),
        tensors=stored(problem.tensors) if fibres else None,
        speed=stored(problem.speed),
        nodes=number[problem.nodes],
    )
    assert_same(other.solve()[number], problem.solve(), problem)


@every_kind
@given(generators)
def test_an_onset_between_nodes_follows_the_frame_the_unit_and_the_numbering(kind, rng):
    problem = random_problem(rng, kind, True)
    domain, tensors, speed = problem.domain, problem.tensors, problem.speed
    if kind in MESHES:
        corners = domain.points[rng.choice(domain.cells)]
        position = rng.dirichlet(np.ones(len(corners))) @ corners
    else:
        voxel = rng.choice(np.argwhere(domain.mask))
        position = domain.position(voxel + rng.uniform(-0.4, 0.4, len(voxel)))
    expected = problem.solver().solve(speed, cb.Onset(position))
    turn, shift = Rotation.from_rotvec(rng.normal(size=3)).as_matrix(), rng.uniform(-99, 99, 3)
    scale = 10 ** rng.uniform(-2, 2)
    other = moved(domain, turn, shift, scale)
    if kind in MESHES:
        cells = rng.permutation(domain.n_cells)
        other = cb.Mesh(other.points, rng.permuted(other.cells[cells], axis=1))
        tensors, speed = tensors[cells], speed[cells]
    onset = cb.Onset(scale * (turn @ position + shift))
    found = cb.Eikonal(other, turn @ tensors @ turn.T).solve(scale * speed, onset)
    assert_same(found, expected, problem)


@every_kind
@every_medium
@given(generators)
def test_faster_tissue_and_earlier_or_further_sources_delay_no_node(kind, fibres, rng):
    problem = random_problem(rng, kind, fibres)
    latest = problem.solve() * (1 + 1e-5)
    gain = rng.uniform(0, 0.5, problem.speed.shape) * (rng.random(problem.speed.shape) < 0.5)
    along = rng.normal(0, 0.5, (*gain.shape, 3, 1))
    wider = (problem.tensors if fibres else np.eye(3)) + along @ along.swapaxes(-1, -2)
    assert (replace(problem, speed=problem.speed + gain).solve() <= latest).all()
    assert (replace(problem, tensors=wider).solve() <= latest).all()
    assert (replace(problem, starts=problem.starts * rng.random(2)).solve() <= latest).all()
    alone = replace(problem, nodes=problem.nodes[:1], starts=problem.starts[:1])
    assert (problem.solve() <= alone.solve() * (1 + 1e-5)).all()


@every_kind
@every_medium
@every_model
@given(generators)
def test_times_rise_with_the_sources_times_by_weights_that_sum_to_one(kind, fibres, diffuses, rng):
    problem = random_problem(rng, kind, fibres, diffuses)
    domain, sources = problem.domain, addresses(problem.domain, problem.nodes)
    solution = problem.solver().linearise(problem.speed, sources, problem.starts)
    times, weights = flat(domain, solution.times), flat(domain, solution.jvp(None, np.eye(2)))
    assert (times >= problem.starts.min()).all()
    assert (times[problem.nodes] <= problem.starts + solution.residual + 1e-12).all()
    np.testing.assert_allclose(weights.sum(axis=0), np.isfinite(times), atol=1e-4)
    # The diffusion operator has couplings of either sign, under fibres and on obtuse cells.
    if not diffuses or (kind in GRIDS and not fibres):
        assert (weights >= -1e-4).all()


@every_kind
@every_medium
@given(generators)
def test_no_wave_beats_the_straight_line_in_the_fastest_tissue(kind, fibres, rng):
    problem = random_problem(rng, kind, fibres)
    points, tensor = (
        problem.domain.points,
        problem.tensors[(0,) * problem.speed.ndim] if fibres else None,
    )
    times = replace(problem, tensors=tensor, nodes=problem.nodes[:1], starts=0.0).solve()
    straight = distance(points, points[problem.nodes[0]], tensor) / 1.2
    assert (times >= straight * (1 - 1e-5)).all()


@pytest.mark.parametrize("kind", MESHES)
@given(generators)
def test_no_edge_offers_a_short_cut(kind, rng):
    problem = random_problem(rng, kind, True)
    times, mesh = problem.solve(), problem.domain
    live = problem.speed > 0
    metrics, corners = np.linalg.inv(problem.tensors[live]), mesh.cells[live].T
    for a in corners:
        for b in corners:
            edge = mesh.points[a] - mesh.points[b]
            along = np.sqrt(np.einsum("ni,nij,nj->n", edge, metrics, edge)) / problem.speed[live]
            assert (times[a] <= times[b] + along * (1 + 1e-5)).all()


@given(generators)
def test_diffusion_converges_on_cells_of_unrelated_speeds(rng):
    mesh = block(rng.integers(2, 8, rng.integers(2, 4)), rng.uniform(0.3, 4), 0.16)
    tensor = anisotropy_tensors(rng.normal(size=(1, 3)), 10 ** rng.uniform(-2, 0))[0]
    speed, sources = 10 ** rng.uniform(-1, 0.5, mesh.n_cells), rng.integers(mesh.n_points, size=2)
    solution = cb.Eikonal(mesh, tensor, cb.Diffusion()).linearise(speed, sources, [0, 1])
    assert solution.residual <= 0.01
    np.testing.assert_allclose(solution.jvp(source_times=1.0), 1, atol=2e-3)
