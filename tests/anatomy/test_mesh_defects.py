import numpy as np
import pytest

from cardiobayes import Mesh
from cardiobayes.anatomy.defects import mesh_defects

CORNERS = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1)]
PAIR = [(0, 1, 2, 3), (1, 2, 3, 4)]


@pytest.mark.parametrize(
    ("more_points", "cells", "expected"),
    [
        ([], PAIR, {}),
        ([], [(1, 0, 2, 3), (2, 1, 3, 4)], {}),
        ([(5, 5, 5)], PAIR, {"unused_nodes": 1}),
        ([(0, -0.0, 1)], [(0, 1, 2, 5), PAIR[1]], {"duplicate_nodes": 1}),
        ([(0, 0, -1)], [*PAIR, (0, 1, 2, 5)], {"inverted_cells": 1}),
        ([(2, 2, 0)], [*PAIR, (0, 1, 2, 5)], {"zero_size_cells": 1}),
        ([(0.3, 0.3, -0.01)], [*PAIR, (1, 0, 2, 5)], {"slivers": 1}),
        ([(2, 2, 2)], [*PAIR, (1, 2, 3, 5)], {"non_manifold_facets": 1}),
        ([], [(0, 1, 2), (0, 1, 3), (0, 1, 4)], {"non_manifold_facets": 1}),
        ([], [(0, 1, 2), (2, 1, 0), (2, 3, 4)], {"duplicate_cells": 1}),
        ([], [[(0, 1, 2)], [(3, 4)]], {"islands": 1}),
        ([], [[(0, 1, 2)], [(3, 4), (2, 3)]], {}),
    ],
)
def test_each_defect_is_counted_alone(more_points, cells, expected):
    defects = mesh_defects(Mesh(np.array(CORNERS + more_points), cells))
    assert {name: count for name, count in defects.items() if count} == expected
