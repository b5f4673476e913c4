import numpy as np
import pytest

from anatomy_samples import labelled, public_mesh, turned, ventricle, voxel_heart
from cardiobayes import InputError
from cardiobayes.anatomy.aha import NAMES, aha_segments
from cardiobayes.anatomy.labelling import label_ventricles
from cardiobayes.anatomy.surface import areas, boundary

# With the base towards the head (+z) and the septum to the patient's right (-x), the chest is
# towards -y. Degrees anticlockwise from +x:
WALLS = {
    "lateral": 0,
    "inferolateral": 30,
    "inferior": 90,
    "inferoseptal": 150,
    "septal": 180,
    "anteroseptal": 210,
    "anterior": 270,
    "anterolateral": 330,
}


def assert_centres_match_names(centres, length, degrees):
    for name, (x, y, z) in zip(NAMES[:16], centres, strict=False):
        ring, wall = name.split()
        assert (
            abs(np.angle(complex(x, y) / np.exp(1j * np.radians(WALLS[wall])), deg=True)) < degrees
        )
        assert ("basal", "mid", "apical")[int(-3 * z / length)] == ring
    assert np.linalg.norm(centres[16] - (0, 0, -length)) < 5


def test_segments_lie_where_their_names_say_in_any_pose():
    mesh = ventricle()
    moved, rotation = turned(mesh, 2)
    cup = labelled(mesh, 3)
    found = aha_segments(moved.points, cup, septum=rotation.apply([-1, 0, 0.4]))
    assert_centres_match_names(mesh.points[found.centres], 65, 8)
    for number, centre in enumerate(found.centres, 1):
        assert (found.segment[(cup == centre).any(axis=1)] == number).all()
    assert [NAMES[n - 1] for n in (1, 9, 16)] == [
        "basal anterior",
        "mid inferoseptal",
        "apical lateral",
    ]


def test_right_ventricle_shows_the_septum():
    mesh = voxel_heart()
    labels = label_ventricles(mesh)
    found = aha_segments(mesh.points, labels["endocardium"], labels["right_endocardium"])
    assert_centres_match_names(mesh.points[found.centres], 60, 10)


def test_segments_of_a_real_heart_are_of_like_size(shared):
    mesh = public_mesh(shared / "cases/biventricular/heart.vtu")
    left = labelled(mesh, 3)
    found = aha_segments(mesh.points, left, labelled(mesh, 4))
    share = np.bincount(found.segment, areas(mesh.points, left))[1:]
    assert share.min() > 0.5 * share.mean() and share.max() < 1.5 * share.mean()


def test_unoriented_or_incomplete_ventricles_are_refused():
    mesh = ventricle()
    cup = labelled(mesh, 3)
    with pytest.raises(InputError, match="give septum"):
        aha_segments(mesh.points, cup)
    with pytest.raises(InputError, match="along the long axis"):
        aha_segments(mesh.points, cup, septum=(0, 0, 1))
    with pytest.raises(InputError, match="not to one side"):
        aha_segments(mesh.points, cup, labelled(mesh, 2))
    for surface in (boundary(mesh), labelled(mesh, 1)):
        with pytest.raises(InputError, match="not a cup"):
            aha_segments(mesh.points, surface, septum=(-1, 0, 0))
    coarse = ventricle(30.0)
    with pytest.raises(InputError, match="lies in segment"):
        aha_segments(coarse.points, labelled(coarse, 3), septum=(-1, 0, 0))
