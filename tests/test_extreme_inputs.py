"""Whatever passes Python's checks reaches a kernel, which must come back with a sound answer.

These find most under `.ci/sanitize`.
"""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import cardiobayes as cb
from cardiobayes.anatomy.projection import Projector
from cardiobayes.anatomy.surface import boundary

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, of overflow
refusals = suppress(cb.InputError, cb.ConvergenceError)
generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
sizes = st.one_of(st.just(0), st.integers(-9, 9), st.integers(-320, 308)).map(lambda k: 10.0**k)
diffusions = st.none() | st.builds(cb.Diffusion, sizes, sizes, sizes)


@st.composite
def meshes(draw, corners=(2, 3, 4)):
    """Any cells at all, on nodes that may coincide or lie in a row."""
    rng, nodes = draw(generators), draw(st.integers(1, 20))
    points = rng.integers(3, size=(nodes, 3)) + draw(sizes) * rng.random((nodes, 3)).round(1)
    kinds = draw(st.lists(st.sampled_from(corners), min_size=1, max_size=3))
    return cb.Mesh(points, [rng.integers(nodes, size=(rng.integers(1, 30), n)) for n in kinds])


def check_solves(domain, shape, source, diffusion, radius, rng):
    speed = 10 ** (rng.uniform(-9, 9, shape) * rng.random()) * (rng.random(shape) < 0.9)
    tensors = np.diag(10 ** rng.uniform(-3, 3, 3)) if rng.random() < 0.5 else None
    onset = cb.Onset(rng.choice(domain.points), rng.choice([0, 1, 1e12]), radius)
    with refusals:
        solution = cb.Eikonal(domain, tensors, diffusion).linearise(speed, [source, onset])
        assert (solution.times >= 0).all() and solution.times.min() == 0
        assert np.isfinite(solution.jvp(speed, 1.0, np.ones(3))).all()
        assert all(np.isfinite(part).all() for part in solution.vjp(np.ones(solution.times.shape)))


@given(meshes(), diffusions, st.none() | sizes, generators)
def test_the_eikonal_solver_on_a_mesh(mesh, diffusion, radius, rng):
    check_solves(mesh, mesh.n_cells, 0, diffusion, radius, rng)


@given(
    arrays(bool, array_shapes(min_dims=2, max_dims=3)),
    st.tuples(sizes, sizes, sizes),
    diffusions,
    st.none() | sizes,
    generators,
)
def test_the_eikonal_solver_on_a_grid(mask, spacing, diffusion, radius, rng):
    mask.flat[0] = True
    with refusals:
        grid = cb.Grid(mask, spacing[: mask.ndim])
        check_solves(grid, mask.shape, (0,) * mask.ndim, diffusion, radius, rng)


@given(meshes(corners=(2, 3)), st.integers(1, 18), sizes, generators)
def test_the_monodomain_solver(mesh, members, amplitude, rng):
    diffusivity = rng.choice([0, 1e-5, 0.1, 1], (members, mesh.n_points))
    with refusals:
        tissue = cb.Monodomain(mesh, diffusivity, 10 ** rng.uniform(-3, 1, (members, 1)))
        run = tissue.run(cb.Stimulus([0], 0, 1, amplitude), 300 * tissue.step)
        assert np.isfinite(run.state.voltage).all() and (run.activation >= 0).all()


@given(meshes(corners=(4,)), sizes, generators)
def test_boundaries_and_nearest_points(mesh, reach, rng):
    assert np.isin(boundary(mesh), mesh.cells).all()
    with refusals:
        found = Projector(mesh.points, mesh.cells)(reach * rng.random((5, 3)))
        assert (found.weights >= 0).all()
        np.testing.assert_allclose(found.weights.sum(axis=1), 1)


@given(
    arrays(float, st.integers(8, 300), elements=st.floats() | st.floats(-1, 1)),
    st.sampled_from([200.0, 1000.0, 20_000.0]),
    st.sampled_from(["bipolar", "unipolar"]),
    st.sampled_from([None, (-0.5, 0.5), (-np.inf, 0.0), (-1e308, 1e308)]),
    st.booleans(),
    sizes,
)
def test_annotation(signal, rate, kind, limits, continuous, least_snr):
    marks = cb.annotate(
        signal, rate, kind=kind, limits=limits, continuous=continuous, least_snr=least_snr
    )
    for beat in np.flatnonzero(np.isfinite(marks.lat)):
        assert 0 <= marks.lat[beat] <= marks.source.duration
        assert marks.sd[beat] >= 0
        assert len(marks.smoothed(beat)[0])


@given(st.integers(1, 3), st.integers(1, 70), sizes, sizes, generators)
def test_fitting_and_sampling(dim, runs, size, noise, rng):
    xi = rng.uniform(-1, 1, (runs, dim)).round(rng.integers(3))
    y = size * rng.random((runs, 2)).round(rng.integers(3))
    with refusals:
        surrogate = cb.Surrogate.fit(xi, y, order=rng.integers(5))
        assert np.isfinite(surrogate.coefficients).all()
        sampler = rng.choice(["nuts", "langevin"])
        draws = cb.sample(surrogate, rng.random(2), noise, 1, 4, sampler=sampler, warmup=2).draws
        assert (np.abs(draws) <= 1).all()
