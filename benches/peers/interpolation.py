"""The eigenbasis and the maps that use it, beside SciPy's shift-invert Lanczos."""

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import eigsh
from threadpoolctl import threadpool_limits

import cardiobayes as cb
from cardiobayes.mapping.laplacian import laplacian
from cardiobayes.mapping.shell import Shell

from ..atria import paced_atrium
from .table import Row, duration, timed

MODES = 256


def rows():
    with threadpool_limits(1):
        for nodes in (10_000, 25_000):
            yield from _on(paced_atrium(nodes, 1))


def _on(truth):
    mesh = truth.mesh
    stiffness, mass = laplacian(Shell(mesh), 0)
    # The symmetric form with a loose tolerance is eigsh's quickest. Only ours includes assembly.
    scale = diags_array(mass**-0.5)
    matrix = (scale @ stiffness @ scale).tocsc()
    theirs, (values, _) = timed(lambda: eigsh(matrix, MODES, sigma=-1e-4, tol=1e-8))
    ours, basis = timed(lambda: cb.Eigenbasis(mesh, MODES, collar=0, threads=1), 2.0)
    gap = np.abs(basis.values - np.sort(values)).max() / values.max()
    size, beside = f"{mesh.n_points:,} nodes", f"eigsh {duration(theirs)}"
    accuracy = f"all eigenvalues agree to {gap:.0e}"
    yield Row(f"{MODES} eigenpairs", size, duration(ours), beside, theirs / ours, 3, None, accuracy)

    basis = cb.Eigenbasis(mesh, MODES)
    nodes, lat = truth.measure(1000, 0)
    for method in ("gp", "auto"):

        def job(method=method):
            field = cb.interpolate(
                mesh, mesh.points[nodes], lat, 1.0, method=method, basis=basis, threads=1
            )
            return field.mean, field.sd, field.speed_quantiles([0.05, 0.5, 0.95])

        ours, (mean, _, speeds) = timed(job)
        accuracy = (
            f"{np.sqrt(np.mean((mean - truth.lat) ** 2)):.2f} ms, "
            f"{np.nanmedian(np.abs(speeds[1] / truth.speed - 1)):.1%} in speed"
        )
        name, problem = f"Fit, sd and speed quantiles ({method})", f"{size}, 1,000 points"
        yield Row(name, problem, duration(ours), beside, ours / theirs, None, 0.1, accuracy)
