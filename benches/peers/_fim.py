"""fim-python, the unit in which several targets are set."""

import contextlib
import io
from functools import partial

import numpy as np


def fim_solve(mesh, tensors, speed, precision, active_list):
    """A prepared solve from node 0, to be called."""
    with contextlib.redirect_stdout(io.StringIO()):  # it remarks that there is no GPU
        from fimpy.solver import create_fim_solver

    metrics = tensors * speed[:, None, None] ** 2
    peer = create_fim_solver(
        mesh.points, mesh.cells, metrics, precision, device="cpu", use_active_list=active_list
    )
    return partial(peer.comp_fim, np.array([0]), np.zeros(1))
