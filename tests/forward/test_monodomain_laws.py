"""Laws that a beat obeys in any tissue."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block
from cardiobayes.forward.restitution import restitution

TAUS = ("tau_in", "tau_out", "tau_open", "tau_close")
STEP, DURATION = 0.004, 150.0  # ms; the step is stable in every tissue here
every_medium = pytest.mark.parametrize("fibres", [False, True], ids=["isotropic", "fibres"])
every_model = pytest.mark.parametrize("correct", [False, True], ids=["plain", "corrected"])
generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def random_tissue(rng, fibres, correct):
    """A curved strip, and arguments that vary from node to node."""
    mesh = block((rng.integers(8, 14), rng.integers(2, 6)), 0.5, 0.16, rng.integers(1000))
    mesh.points[:, 2] = 0.5 * np.sin(mesh.points[:, 0])
    given = zip(("diffusivity", *TAUS), (0.2, 0.15, 4, 100, 20), strict=True)
    tissue = {name: value * rng.uniform(0.8, 1.25, mesh.n_points) for name, value in given}
    if fibres:
        tissue |= {"fibres": rng.normal([1, 1, 0], 0.2, (mesh.n_cells, 3)), "ratio": 0.5}
    cell = str(rng.choice(["modified", "original"]))
    return (
        mesh,
        np.flatnonzero(mesh.points[:, 0] < 1.3),
        tissue | {"cell": cell, "correct": correct},
    )


def beat(mesh, paced, tissue, time=1.0, start=0.0):
    """The times of upstroke and repolarisation after `start`, in units of `time`."""
    stimulus = cb.Stimulus(paced, start, time, 2 / time)
    run = cb.Monodomain(mesh, **tissue, step=STEP * time).run(stimulus, start + DURATION * time)
    times = (np.array([run.activation, run.repolarisation]) - start) / time
    assert np.isfinite(times).all()
    return times


def assert_same(found, expected):
    # The gate switches on a whole step, so rounding can move repolarisation by one.
    np.testing.assert_allclose(found, expected, rtol=0, atol=2 * STEP)


@every_medium
@every_model
@given(generators)
def test_units_of_length_and_time_do_not_matter(fibres, correct, rng):
    mesh, paced, tissue = random_tissue(rng, fibres, correct)
    length, time = rng.uniform(0.3, 5, 2)
    scaled = tissue | {name: tissue[name] * time for name in TAUS}
    scaled["diffusivity"] = tissue["diffusivity"] * length**2 / time
    larger = cb.Mesh(length * mesh.points, mesh.cells)
    assert_same(beat(larger, paced, scaled, time), beat(mesh, paced, tissue))


@every_medium
@every_model
@given(generators)
def test_the_frame_and_a_wait_at_rest_do_not_matter(fibres, correct, rng):
    mesh, paced, tissue = random_tissue(rng, fibres, correct)
    turn = Rotation.from_rotvec(rng.normal(size=3)).as_matrix() * rng.choice([-1, 1])  # or mirror
    moved = cb.Mesh(mesh.points @ turn.T + rng.uniform(-1e3, 1e3, 3), mesh.cells)
    turned = tissue | ({"fibres": tissue["fibres"] @ turn.T} if fibres else {})
    assert_same(beat(moved, paced, turned, start=rng.integers(500)), beat(mesh, paced, tissue))


@every_medium
@every_model
@given(generators)
def test_the_order_of_nodes_cells_and_corners_does_not_matter(fibres, correct, rng):
    mesh, paced, tissue = random_tissue(rng, fibres, correct)
    nodes, cells = rng.permutation(mesh.n_points), rng.permutation(mesh.n_cells)
    number = np.argsort(nodes)
    other = cb.Mesh(mesh.points[nodes], rng.permuted(number[mesh.cells[cells]], axis=1))
    shuffled = tissue | {name: tissue[name][nodes] for name in ("diffusivity", *TAUS)}
    shuffled |= {"fibres": tissue["fibres"][cells]} if fibres else {}
    assert_same(beat(other, number[paced], shuffled)[:, number], beat(mesh, paced, tissue))


@every_medium
@every_model
@given(generators)
def test_each_parameter_moves_a_beat_the_way_that_it_should(fibres, correct, rng):
    mesh, paced, tissue = random_tissue(rng, fibres, correct)
    far, (up, down) = mesh.points[:, 0] > 3, beat(mesh, paced, tissue)

    def raised(name):
        return beat(mesh, paced, tissue | {name: tissue[name] * rng.uniform(1.1, 1.3)})

    assert (raised("diffusivity")[0] < up)[far].all()
    assert (raised("tau_in")[0] > up)[far].all()
    assert (raised("tau_out")[1] > down).all()
    assert (raised("tau_close")[1] > down).all()


@given(generators)
def test_a_longer_rest_gives_a_faster_and_longer_beat(rng):
    row = np.array([0.15, 0.12, 6, 100, 40]) * rng.uniform(0.8, 1.25, 5)
    curves = restitution(row, [250, 300, 400], s1=400, beats=1, length=12, probes=(5, 9))
    assert (np.diff(curves.velocity) > 0).all() and (np.diff(curves.duration) > 0).all()
    assert curves.refractory[0] < curves.refractory[1] <= 250
