import numpy as np
import pytest

from cardiobayes import Grid, InputError, Mesh

POINTS = np.eye(4, 3)
CELL = [[0, 1, 2, 3]]


def test_per_cell_arrays_run_through_the_blocks():
    mesh = Mesh(POINTS, [[[0, 1]], CELL, np.empty((0, 3), int), [[1.0, 2.0, 3.0]]])
    assert mesh.cells.tolist() == CELL and mesh.n_cells == 3
    assert mesh.cell_means([0, 4, 8, 12]).tolist() == [2, 6, 8]
    assert Mesh([[0, 1], [2, 3]], [[0, 1]]).points.tolist() == [[0, 1, 0], [2, 3, 0]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"points": np.where(POINTS, np.nan, 0)}, r"points\[0, 0\] is nan"),
        ({"points": np.eye(4)}, r"shape \(4, 4\)"),
        ({"points": POINTS * 1j}, "real numbers"),
        ({"cells": [[0, 1, 2, 4]]}, r"cells\[0, 3\] is 4"),
        ({"cells": [[0, 1, 2, -1]]}, "is -1"),
        ({"cells": [[0, 1, 2, 2**32]]}, "from 0 to 3"),
        ({"cells": [[0, 1, 2, 2.5]]}, "whole"),
        ({"cells": [[True, False]]}, "booleans"),
        ({"cells": [[0, 1, 2], [0, 1]]}, "array of indices"),
        ({"cells": [[0, 1, 2, 3, 0]]}, "tetrahedra"),
        ({"cells": np.empty((0, 4), int)}, "0 cells"),
        ({"point_data": {"lat": [1, 2]}}, "'lat'.*4 rows"),
        ({"cell_data": {"tag": 1}}, "'tag'.*1 rows"),
        ({"facets": CELL}, "facets has shape"),
    ],
)
def test_bad_meshes_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        Mesh(**({"points": POINTS, "cells": CELL} | change))


def test_voxel_centres_follow_origin_spacing_and_axes():
    mask = np.zeros((2, 3, 4))
    mask[0, 0, 0] = mask[1, 2, 3] = 7
    axes = [[0, -1, 0], [1, 0, 0], [0, 0, 1]]
    grid = Grid(mask, (1.0, 2.0, 3.0), (10, 20, 30), axes)
    assert grid.points.tolist() == [[10, 20, 30], [6, 21, 39]]
    assert Grid(np.ones((2, 2)), 2.0).position([1, 0.5]).tolist() == [2, 1, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mask": np.ones(3)}, "two or three axes"),
        ({"mask": np.zeros((2, 2))}, "false everywhere"),
        ({"mask": np.full((2, 2), np.nan)}, "nan"),
        ({"spacing": 0}, "above zero"),
        ({"spacing": (1, 1, 1)}, "one per axis"),
        ({"axes": np.ones((3, 3))}, "orthonormal"),
        ({"data": {"tag": np.ones((3, 2))}}, "'tag'"),
    ],
)
def test_bad_grids_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        Grid(**({"mask": np.ones((2, 2))} | change))
