"""Every instruction-set level that was built gives the same answers, each in its own process."""

import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

import cardiobayes as cb
from cardiobayes._native import LEVELS
from cardiobayes.anatomy.fibres import anisotropy_tensors
from cardiobayes.anatomy.idealised import left_ventricle
from cardiobayes.anatomy.projection import Projector
from cardiobayes.anatomy.surface import boundary

LOWER = [
    level
    for level in LEVELS[: LEVELS.index(cb.instruction_set)]
    if find_spec(f"cardiobayes._core_{level}")
]
# The marches and the sparse fit round to single precision, and the diffusion term is iterated.
TOLERANCES = {
    "tetrahedra": 1e-3,
    "triangles": 1e-3,
    "voxels": 1e-3,
    "diffusion": 1e-2,
    "derivative": 1e-2,
    "distances": 1e-10,
    "basis": 1e-12,
    "gradient": 1e-11,
    "surrogate": 1e-3,
}


def answers():
    rng = np.random.default_rng(0)
    mesh = left_ventricle(6.0)
    tensors = anisotropy_tensors(mesh.cell_data["fibre"], 0.15)
    speed = rng.uniform(0.4, 0.8, mesh.n_cells)
    solver, faces = cb.Eikonal(mesh, tensors), boundary(mesh)
    onset = [cb.Onset(mesh.points[mesh.cells[100]].mean(axis=0))]
    mask = rng.random((21, 18, 13)) < 0.9
    mask[0, 0, 0] = True

    xi, basis = rng.uniform(-1, 1, (200, 5)), cb.Legendre(5, 4)
    y = np.exp(xi @ rng.uniform(-0.3, 0.3, (5, 7)))
    surrogate = cb.Surrogate.fit(xi, y, order=5)
    found = {
        "tetrahedra": solver.solve(speed, onset),
        "triangles": cb.Eikonal(cb.Mesh(mesh.points, faces)).solve(0.7, faces[0]),
        "voxels": cb.Eikonal(cb.Grid(mask)).solve(rng.uniform(0.4, 0.8, mask.shape), [(0, 0, 0)]),
        "diffusion": cb.Eikonal(mesh, tensors, cb.Diffusion(2.5, 1.0)).solve(speed, onset),
        "derivative": solver.linearise(speed, onset).jvp(speed),
        "distances": Projector(mesh.points, faces)(rng.normal(0, 30, (100, 3))).distance,
        "basis": basis(xi),
        "gradient": basis.gradient(xi),
        "surrogate": surrogate(xi),
    }
    for sampler in ("nuts", "langevin"):
        posterior = cb.sample(surrogate, y[0], 0.1, draws=2000, sampler=sampler)
        found[f"{sampler} mean"] = posterior.draws.mean(axis=(0, 1))
        found[f"{sampler} variance of mean"] = posterior.draws.var(axis=(0, 1)) / posterior.ess
    return found


def run_at(level, *arguments):
    return subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | {"CARDIOBAYES_SIMD": level},
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def ours():
    return answers()


@pytest.mark.parametrize("level", LOWER)
def test_a_lower_level_gives_the_same_answers(level, ours, tmp_path):
    finished = run_at(level, __file__, tmp_path / "answers.npz")
    assert finished.returncode == 0, finished.stderr
    theirs = dict(np.load(tmp_path / "answers.npz"))
    assert theirs["level"] == level
    for name, tolerance in TOLERANCES.items():
        np.testing.assert_allclose(theirs[name], ours[name], rtol=0, atol=tolerance, err_msg=name)
    for sampler in ("nuts", "langevin"):  # chains that round differently soon part ways
        mean, variance = f"{sampler} mean", f"{sampler} variance of mean"
        error = np.sqrt(ours[variance] + theirs[variance])
        assert np.all(np.abs(ours[mean] - theirs[mean]) < 4.5 * error), sampler


def test_an_unknown_level_is_refused():
    finished = run_at("avx9", "-c", "import cardiobayes")
    assert "CARDIOBAYES_SIMD is 'avx9'; set it to one of baseline, v3, v4" in finished.stderr


if __name__ == "__main__":
    np.savez(sys.argv[1], level=cb.instruction_set, **answers())
