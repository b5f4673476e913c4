"""Each guard of the solver, tripped."""

import re

import numpy as np
import pytest

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block

MESH = block((3, 3, 3))
GRID = cb.Grid(np.arange(24).reshape(2, 3, 4) > 0)
CELLS = MESH.n_cells


def refused(words):
    return pytest.raises(cb.InputError, match=re.escape(words))


def _with(values, where, value):
    values = np.array(values, float)
    values[where] = value
    return values


TENSORS = np.tile(np.eye(3), (CELLS, 1, 1))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"domain": MESH.points}, "the domain is a ndarray; give a cb.Mesh"),
        ({"domain": cb.Grid(np.ones((3, 3)), 1e30)}, "give them in millimetres"),
        ({"domain": cb.Mesh(MESH.points * 1e10, MESH.cells)}, "give them in millimetres"),
        ({"diffusion": True}, "diffusion is True; give cb.Diffusion()"),
        ({"anisotropy": np.ones((CELLS, 3))}, "anisotropy has shape (48, 3); give (3, 3) or"),
        ({"anisotropy": np.eye(2)}, "anisotropy has shape (2, 2), but the domain is not flat"),
        ({"domain": GRID, "anisotropy": np.eye(2)}, "the domain is not flat"),
        ({"anisotropy": "fibres"}, "anisotropy must be an array of real numbers"),
        ({"anisotropy": _with(TENSORS, (5, 0, 0), np.nan)}, "the anisotropy of cell 5 is"),
        ({"anisotropy": _with(TENSORS, (6, 0, 1), 0.5)}, "the anisotropy of cell 6 is"),
        ({"anisotropy": _with(TENSORS, (7, 2, 2), -1)}, "the anisotropy of cell 7 is"),
        ({"anisotropy": np.diag([1, 1, 1e-9])}, "with a ratio of speeds under 1000"),
        (
            {
                "domain": GRID,
                "anisotropy": _with(np.tile(np.eye(3), (2, 3, 4, 1, 1)), (1, 2, 0), 0),
            },
            "the anisotropy of voxel (1, 2, 0) is",
        ),
        ({"zones": [0, 1]}, "zones has shape (2,); it needs (48,)"),
        ({"zones": [[0, 1], [2]]}, "zones must be an array"),
        ({"zones": _with(np.zeros(CELLS), 3, -1)}, "zones[3] is -1"),
        ({"zones": np.full(CELLS, 0.5)}, "indices are whole"),
    ],
)
def test_preparing(arguments, words):
    with refused(words):
        cb.Eikonal(**{"domain": MESH} | arguments)


def test_a_mesh_that_was_spoilt_after_it_was_made():
    mesh = block((3, 3))
    mesh.blocks[0][2, 1] = 99
    with refused("is 99; indices run from 0 to 8"):
        cb.Eikonal(mesh)


def test_a_grid_too_large_to_number():
    mask = np.zeros((1, 1, 40_000_000), bool)
    mask[0, 0, 0] = True
    with refused("crop or resample it"):
        cb.Eikonal(cb.Grid(mask))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"c0": 0}, "c0 is 0.0; it must be above zero"),
        ({"tau": np.nan}, "tau is nan"),
        ({"tolerance": -1}, "tolerance is -1.0"),
        ({"max_iterations": 0}, "max_iterations is 0"),
        ({"max_iterations": 2.5}, "must be a whole number"),
    ],
)
def test_the_constants_of_diffusion(arguments, words):
    with refused(words):
        cb.Diffusion(**arguments)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"speed": -1}, "speed is -1.0; give 0 to block conduction"),
        ({"speed": _with(np.ones(CELLS), 4, np.nan)}, "speed[4] is nan"),
        ({"speed": _with(np.ones((2, CELLS)), (1, 4), np.inf)}, "speed[1, 4] is inf"),
        ({"speed": 1e-20}, "from 1e-09 to 1e+09"),
        ({"speed": np.ones(27)}, "speed has shape (27,); give one number, one per cell (48,)"),
        ({"speed": 1j}, "it is complex"),
        ({"sources": []}, "sources is empty"),
        ({"sources": [27]}, "sources[0] is 27; indices run from 0 to 26"),
        ({"sources": [-1]}, "sources[0] is -1"),
        ({"sources": [True]}, "sources holds booleans"),
        ({"sources": [[0, 1, 2]]}, "or cb.Onset(position) for a source off the nodes"),
        ({"sources": [cb.Onset((1, 1, 1)), [0, 1]]}, "sources has shape (1, 2)"),
        ({"sources": [0, cb.Onset((50, 0, 0))]}, "sources[1] lies more than two edge lengths"),
        ({"sources": cb.Onset((1e300, 0, 0))}, "sources[0].position[0] is 1e+300, and coord"),
        ({"sources": cb.Onset((0, np.nan, 0))}, "sources[0].position[1] is nan"),
        ({"sources": cb.Onset((1,))}, "sources[0].position has shape (1,)"),
        ({"sources": cb.Onset(np.ones((2, 3)), [0, 1, 2])}, "sources[0].time has shape (3,)"),
        ({"sources": cb.Onset((1, 1, 1), radius=0)}, "sources[0].radius is 0.0"),
        ({"source_times": np.inf}, "source_times is inf"),
        ({"source_times": [0, 1]}, "source_times has shape (2,)"),
        ({"sources": [0, 1], "source_times": [-1e308, 1e308]}, "give times in ms"),
        (
            {"sources": cb.Onset(np.ones((2, 3))), "source_times": np.ones((3, 1))},
            "different sizes",
        ),
        ({"speed": np.ones((2, CELLS)), "source_times": np.ones((3, 1))}, "speed is a batch of 2"),
        ({"at": [40]}, "at[0] is 40"),
        ({"threads": 0}, "threads is 0"),
        ({"progress": 3}, "progress is 3; give a function"),
    ],
)
def test_solving_on_a_mesh(arguments, words):
    with refused(words):
        cb.Eikonal(MESH).solve(**{"speed": 1.0, "sources": [0]} | arguments)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"sources": [(0, 0, 0)]}, "sources[0] is (0, 0, 0), which is not a voxel of the mask"),
        ({"sources": [(1, 1, 1), (2, 0, 0)]}, "sources[1] is (2, 0, 0)"),
        ({"sources": [(1, 1)]}, "give rows of 3 voxel indices"),
        ({"sources": [cb.Onset((1, 1, 1)), 1, 1, 1]}, "give each voxel as one row"),
        ({"sources": cb.Onset((9, 9, 9))}, "outside the tissue"),
        ({"speed": _with(np.ones(GRID.shape), (1, 0, 2), -2)}, "speed[1, 0, 2] is -2.0"),
        ({"speed": np.ones(23)}, "one per cell (2, 3, 4)"),
    ],
)
def test_solving_on_a_grid(arguments, words):
    with refused(words):
        cb.Eikonal(GRID).solve(**{"speed": 1.0, "sources": [(1, 1, 1)]} | arguments)


def test_differentiating():
    solver = cb.Eikonal(MESH)
    with refused("linearise takes one solve"):
        solver.linearise(np.ones((2, CELLS)), [0])
    solution = solver.linearise(1.0, [0, 1])
    with refused("speed has shape (3,)"):
        solution.jvp(np.ones(3))
    with refused("is nan"):
        solution.jvp(np.nan)
    with refused("source_times has shape (3,)"):
        solution.jvp(source_times=np.ones(3))
    with refused("positions has shape (2, 2)"):
        solution.jvp(positions=np.ones((2, 2)))
    with refused("different numbers of directions: [2, 3]"):
        solution.jvp(np.ones((2, CELLS)), np.ones((3, 2)))
    with refused("weights has shape (3,)"):
        solution.vjp(np.ones(3))
    with refused("weights has shape (3,); it must have shape (2)"):
        solution.vjp(np.ones(3), at=[0, 1])
