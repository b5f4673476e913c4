"""Drives every compiled kernel on tiny inputs, whose sizes leave vector lanes spare.

As a script it saves the answers in the file that it is given, for another build to compare with.
"""

import pickle
import sys
from copy import deepcopy
from types import SimpleNamespace

import numpy as np
from scipy.sparse import eye_array

import cardiobayes as cb
from cardiobayes.anatomy.fem import stiffness
from cardiobayes.anatomy.idealised import block
from cardiobayes.anatomy.projection import Projector
from cardiobayes.anatomy.surface import boundary
from cardiobayes.forward.restitution import restitution
from cardiobayes.inference.hierarchical import Group, Hierarchical, Size
from cardiobayes.io.mesh_bytes import scan
from cardiobayes.mapping import sparse_factor
from cardiobayes.mapping.gradients import Gradients
from cardiobayes.mapping.simulated_electrograms import simulated_beats
from forward_samples import KINDS, sample

# Each kernel gives (name, answer, by how much another instruction set's may differ).


def eikonal(rng):
    for kind in KINDS:
        domain, tensors, speed, sources = sample(kind)
        for diffusion, slack in ((None, 1e-3), (cb.Diffusion(tolerance=1e-3), 1e-2)):
            solver, name = cb.Eikonal(domain, tensors, diffusion), f"{kind}, {diffusion}"
            solver = pickle.loads(pickle.dumps(solver))  # which reads the mesh back
            solution = solver.linearise(speed, sources)
            yield f"times: {name}", solver.solve([speed, 2 * speed], sources), slack
            yield f"copied: {name}", deepcopy(solver).solve(speed, sources), slack
            # Sums, which do not depend on which of two tied paths is taken.
            yield f"jvp: {name}", solution.jvp([speed] * 9).mean() / 100, slack
            gradient = solution.vjp(np.ones(solution.times.shape))
            yield f"vjp: {name}", gradient.source_times.sum() / solution.times.size, slack


def geometry(rng):
    mesh = block((4, 5, 3), 1.0, 0.15)
    faces = boundary(mesh)
    yield "faces", faces, 0
    yield "distances", Projector(mesh.points, faces)(rng.normal(0, 5, (19, 3))).distance, 1e-12


def monodomain(rng):
    mesh, row = block((9, 3), 0.7, 0.15), [0.1, 0.1, 5, 50, 10]
    paced = cb.Stimulus(np.flatnonzero(mesh.points[:, 0] < 1.5))
    for name, varied in {
        "one": {"correct": False},
        "shared weights": {"tau_open": rng.uniform(40, 60, (19, 1))},
        "own weights": {"diffusivity": rng.uniform(0.1, 0.2, (3, 1))},
    }.items():
        run = cb.Monodomain(mesh, tau_out=5, tau_close=10, **varied).run(paced, 150)
        yield f"sheet: {name}", [run.activation, run.repolarisation], 0.1
    curves = restitution([row] * 3, [90, 120], s1=150, beats=2, length=8, probes=(3, 6))
    yield "velocities", curves.velocity, 1e-3
    yield "refractory periods", curves.refractory, 1


def surrogates(rng):
    xi, basis = rng.uniform(-1, 1, (201, 5)), cb.Legendre(5, 4)
    yield "basis", basis(xi), 1e-12
    yield "gradient", basis.gradient(xi), 1e-11
    y = np.exp(xi @ rng.uniform(-0.3, 0.3, (5, 7)))
    yield "surrogate", cb.Surrogate.fit(xi, y, order=5)(xi), 1e-3


class Line:
    """A simulator in Python."""

    dim, outputs, slopes = 1, 7, np.linspace(-1, 2, 7)[None]

    def __call__(self, xi, threads=None):
        return xi @ self.slopes

    def linearise(self, xi):
        slopes = self.slopes
        return SimpleNamespace(outputs=self(xi), slopes=lambda: slopes, pull_back=slopes.dot)


def chains(rng):
    """Chains that round differently soon part ways, so these are only their first steps."""
    curve = cb.Surrogate(cb.Legendre(2, 2).indices, rng.normal(0, 0.3, (6, 7)))
    observed, errors, patterns = np.split(rng.normal(size=(4, 7)), [1, 2])
    layered = Hierarchical([Group(observed[0], 1, errors, patterns, Size(1, 0.5), Size(1, 0.5))])
    for name, (model, likelihood) in {
        "gaussian": (curve, cb.Gaussian(observed[0], 1)),
        "student": (curve, cb.StudentT(observed[0], 1)),
        "hierarchical": (curve, layered),
        "simulator": (Line(), layered),
    }.items():
        for sampler in ("nuts", "langevin"):
            run = cb.run_chains(
                model, likelihood, cb.Prior(), chains=2, draws=4, warmup=30, sampler=sampler
            )
            yield f"{sampler}: {name}", run.draws, 1e-2


def sparse(rng):
    mesh = block((27, 23), 1.0, 0.15)
    matrix, nodes = stiffness(mesh.points, mesh.cells), mesh.n_points
    assert nodes > sparse_factor.SMALL
    yield "eigenvalues", sparse_factor.lowest_eigenpairs(matrix, np.ones(nodes), 11)[0], 1e-9
    pattern = sparse_factor.Pattern(matrix, eye_array(nodes, format="csr"))
    factor, columns = sparse_factor.Factor(pattern, np.ones(2)), rng.normal(size=(nodes, 11))
    yield "factor", [factor.solve(columns), factor.colour(columns)], 1e-12
    yield "inverse", [*factor.inverse_diagonal(), factor.log_determinant], 1e-9
    shell = SimpleNamespace(triangles=mesh.cells[:5], planes=(None, np.ones((3, 5))))
    law = Gradients.of(shell, mesh.points[:, 0], columns.astype(np.float32), None)
    yield "speeds", law.speed_quantiles(np.array([0.05, 0.5, 0.95])), 1e-6


def electrograms(rng):
    signals = simulated_beats([80, 100, 120], clip=0.7).signals
    signals[0, 81] = np.nan
    for kind in ("bipolar", "unipolar"):
        marks = cb.annotate(signals, 1000, kind=kind)
        yield kind, [marks.lat, marks.sd], 1e-6
        yield f"{kind} trace", marks.smoothed(1), 1e-6
    yield "beats", cb.annotate(signals.ravel(), 1000, continuous=True).lat, 1e-6


def text(rng):
    yield "reals", scan(b"1 -2.5 +3e2 # so\r\n0.12345678901234567 4e-320 .5 inf").values, 0
    yield (
        "integers",
        scan(b"f 1 22 333\nv 123456789 1e1", integers=True, keywords=["v", "f"]).values,
        0,
    )


KERNELS = (eikonal, geometry, monodomain, surrogates, chains, sparse, electrograms, text)


def answers():
    for kernel in KERNELS:
        yield from kernel(np.random.default_rng(0))


if __name__ == "__main__":
    found = {name: answer for name, answer, _ in answers()}
    # Valgrind objects to a value that was never set only when a branch depends on it.
    assert not any(np.isnan(answer).any() for answer in found.values())
    np.savez(sys.argv[1], level=cb.instruction_set, **found)
