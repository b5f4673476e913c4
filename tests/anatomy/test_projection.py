from itertools import combinations

import numpy as np
import pytest

from cardiobayes import InputError
from cardiobayes.anatomy.projection import Projector


def brute_distances(corners, queries):
    """The least distance to the affine hull of any face of a simplex, among feet inside it."""
    best = np.full(len(queries), np.inf)
    for size in range(1, len(corners) + 1):
        for origin, *others in combinations(corners, size):
            basis = np.reshape(others, (-1, 3)) - origin
            weights = (queries - origin) @ np.linalg.pinv(basis, rcond=1e-10)
            inside = (weights >= 0).all(axis=1) & (weights.sum(axis=1) <= 1)
            gaps = np.linalg.norm(origin + weights @ basis - queries, axis=1)
            best = np.where(inside, np.minimum(best, gaps), best)
    return best


@pytest.mark.parametrize("corners", [2, 3, 4])
@pytest.mark.parametrize("squash", [(1, 1, 1), (1, 1, 0), (1, 0, 0)])
def test_nearest_points_match_brute_force(corners, squash):
    rng = np.random.default_rng(corners)
    simplices = rng.normal(rng.uniform(-5, 5, (30, 1, 3)), 1.5, (30, corners, 3)) * squash
    simplices[0, 1] = simplices[0, 0]
    points, cells = simplices.reshape(-1, 3), np.arange(30 * corners).reshape(30, -1)
    queries = np.vstack([rng.uniform(-8, 8, (200, 3)), simplices.mean(axis=1), points])
    project = Projector(points, cells)
    found = project(queries, threads=1)
    expected = np.min([brute_distances(simplex, queries) for simplex in simplices], axis=0)
    assert np.allclose(found.distance, expected, atol=1e-7)
    assert (found.nodes == cells[found.cell]).all()
    assert found.weights.min() >= -1e-12 and np.allclose(found.weights.sum(axis=1), 1)
    assert (project(queries, threads=2).position == found.position).all()


def test_bad_queries_are_refused():
    project = Projector(np.eye(3), [[0, 1, 2]])
    assert project(np.empty((0, 3))).position.shape == (0, 3)
    with pytest.raises(InputError, match=r"positions\[0, 2\] is inf"):
        project([[0, 0, np.inf]])
    with pytest.raises(InputError, match="shape"):
        project([0, 0, 0])
    with pytest.raises(InputError, match="threads"):
        project([[0, 0, 0]], threads=0)
    with pytest.raises(InputError, match="from 0 to 2"):
        Projector(np.eye(3), [[0, 1, 3]])
