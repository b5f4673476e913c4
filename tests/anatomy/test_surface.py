from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from anatomy_samples import face_set, volumes
from cardiobayes import InputError, Mesh
from cardiobayes.anatomy.idealised import block
from cardiobayes.anatomy.surface import area_vectors, areas, boundary, components, edges


def tally(cells, corners):
    return Counter(part for cell in cells.tolist() for part in combinations(sorted(cell), corners))


def test_boundary_of_a_ragged_mesh_matches_counting_and_faces_outwards():
    rng = np.random.default_rng(0)
    box = block((5, 4, 4), jitter=0.15)
    mesh = Mesh(box.points, rng.permuted(box.cells[rng.random(box.n_cells) < 0.6], axis=1))
    faces = boundary(mesh)
    once = {face for face, count in tally(mesh.cells, 3).items() if count == 1}
    assert face_set(faces) == once and len(faces) == len(once)
    flux = (area_vectors(mesh.points, faces) * mesh.points[faces[:, 0]]).sum()
    assert flux / 3 == pytest.approx(np.abs(volumes(mesh)).sum())
    sides, sharing = edges(faces)
    assert dict(zip(map(tuple, sides.tolist()), sharing, strict=True)) == tally(faces, 2)


def test_areas_components_and_other_dimensions():
    assert areas(np.diag([2.0, 2, 2]), np.array([[0, 1, 2]])) == pytest.approx(2 * np.sqrt(3))
    label = components(np.array([[0, 1, 2], [9, 8, 7], [2, 3, 4], [7, 11, 12], [20, 21, 22]]))
    assert label.tolist() == [0, 1, 0, 1, 2]
    sheet = block((3, 3))
    assert (boundary(sheet) == sheet.cells).all()
    with pytest.raises(InputError, match="only lines"):
        boundary(Mesh(np.eye(3), [[0, 1]]))
