import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from anatomy_samples import SURFACE_VALUES, labelled, public_mesh, ventricle
from cardiobayes import InputError
from cardiobayes.anatomy.labelling import label_ventricles
from cardiobayes.anatomy.registration import fit_landmarks, register, rigid_matrix


def motion(seed, degrees, centre=(0, 0, 0)):
    """A turn about a random axis through `centre`, and a shift of 15 mm."""
    axis, shift = Rotation.random(2, random_state=seed).apply([0, 0, 1])
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(degrees * axis, degrees=True).as_matrix()
    matrix[:3, 3] = centre - matrix[:3, :3] @ centre + 15 * shift
    return matrix


def apply(matrix, positions):
    return positions @ matrix[:3, :3].T + matrix[:3, 3]


def rms(first, second):
    return np.sqrt(((first - second) ** 2).sum(axis=1).mean())


def heart(axes=(40, 40, 75), bend=0.0):
    """Nodes, surfaces and endocardial sites. Bending takes away every symmetry."""
    mesh = ventricle(axes=axes)
    x, y, z = mesh.points.T
    points = mesh.points + bend * np.column_stack([y * y / 80 + z * z / 400, x * z / 200, 0 * z])
    surfaces = {"epicardium": labelled(mesh, 2), "endocardium": labelled(mesh, 3)}
    return points, surfaces, points[surfaces["endocardium"][::3]].mean(axis=1)


@pytest.mark.parametrize("degrees", [30, 140])
def test_partial_noisy_shell_with_outliers_comes_back(degrees):
    points, surfaces, sites = heart((36, 44, 75), bend=1.0)
    sites = sites[sites[:, 0] + sites[:, 1] < 25]
    rng = np.random.default_rng(degrees)
    scatter = np.where(rng.random((len(sites), 1)) < 0.15, 15.0, 0.7)
    pose = motion(degrees, degrees)
    found = register(apply(pose, rng.normal(sites, scatter)), "endocardium", points, surfaces)
    error = rms(apply(found.matrix @ pose, sites), sites)
    assert error < 1.5 and error < 3 * found.uncertainty
    assert found.determined and not found.warnings
    assert np.median(found.distance_after) < 0.8 < 3 < np.median(found.distance_before)


def test_distances_are_to_the_named_surface_only():
    points, surfaces, _ = heart()
    names = ["endocardium", "epicardium", ""]
    found = register([[0, 0, -74]] * 3, names, points, surfaces, matrix=np.eye(4))
    assert np.allclose(found.distance_after, [9, 1, 1], atol=0.1)


def test_endocardial_points_that_start_on_the_epicardium_leave_it():
    points, surfaces, sites = heart((36, 44, 75), bend=1.0)
    wall = sites[sites[:, 0] > 0]
    found = register(wall + np.array([10, 0, 0]), "endocardium", points, surfaces)
    assert rms(found.positions, wall) < 0.2


@pytest.mark.parametrize(
    ("axes", "doubt"), [((40, 40, 75), "turn"), ((35, 45, 75), "another pose")]
)
def test_symmetry_is_flagged_and_the_nearest_pose_kept(axes, doubt):
    points, surfaces, sites = heart(axes)
    found = register(sites + np.array([5, -4, 3]), "endocardium", points, surfaces)
    assert not found.determined and doubt in found.warnings[0]
    assert rms(found.positions, sites) < 2


def test_wrong_unit_is_flagged():
    points, surfaces, sites = heart(bend=1.0)
    assert "unit" in register(sites[::8] * 10, None, points, surfaces).warnings[-1]


def test_landmarks_are_least_squares_and_can_start_the_search():
    points, surfaces, sites = heart((35, 45, 75))
    pose = motion(0, 170)
    source = np.random.default_rng(0).normal(apply(pose, sites[::100]), 2.0)
    target = sites[::100]
    oracle = Rotation.align_vectors(target - target.mean(0), source - source.mean(0))[0]
    assert np.allclose(fit_landmarks(source, target)[:3, :3], oracle.as_matrix())
    arguments = apply(pose, sites), "endocardium", points, surfaces
    rough = register(*arguments, landmarks=(source, target))
    gaps = np.linalg.norm(apply(rough.matrix, source) - target, axis=1)
    assert np.allclose(rough.landmark_distance, gaps)
    fine = register(*arguments, landmarks=(source, target), icp=True)
    assert fine.determined and rms(fine.positions, sites) < 0.1 < rms(rough.positions, sites)
    assert np.allclose(fit_landmarks(target[:3], apply(pose, target[:3])), pose)


def test_a_rounded_matrix_becomes_exactly_rigid():
    matrix = rigid_matrix(motion(1, 50).round(3))
    assert np.allclose(matrix, motion(1, 50), atol=1e-3)
    assert np.allclose(matrix[:3, :3] @ matrix[:3, :3].T, np.eye(3), atol=1e-14)


@pytest.mark.parametrize("automatic", [False, True])
def test_map_of_a_real_heart_comes_back(shared, automatic):
    case = shared / "cases/biventricular"
    mesh = public_mesh(case / "heart.vtu")
    surfaces = {name: labelled(mesh, value) for name, value in SURFACE_VALUES.items()}
    table = np.loadtxt(case / "map.csv", str, delimiter=",", skiprows=1)
    sites = table[:, :3].astype(float)
    moved = apply(motion(int(automatic), 20), sites)
    found = register(
        moved, table[:, 4], mesh.points, label_ventricles(mesh) if automatic else surfaces
    )
    assert found.determined and np.linalg.norm(found.positions - sites, axis=1).max() < 0.2


TRIANGLE = 10 * np.eye(3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"matrix": np.eye(3)}, "shape"),
        ({"matrix": motion(0, 20).T}, "transposing"),
        ({"matrix": np.diag([10, 10, 10, 1])}, "not rigid"),
        ({"matrix": np.diag([-1, 1, 1, 1])}, "reflection"),
        ({"matrix": np.eye(4), "landmarks": (TRIANGLE, TRIANGLE)}, "not both"),
        ({"landmarks": TRIANGLE}, "a pair"),
        ({"landmarks": (TRIANGLE[:2], TRIANGLE[:2])}, "at least three"),
        ({"landmarks": (np.outer([0, 1, 2], [5, 5, 5]), TRIANGLE)}, "on a line"),
        ({"landmarks": (TRIANGLE * 1000, TRIANGLE)}, "far apart"),
        ({"names": "septum"}, "'septum'.*wall"),
        ({"names": ["wall"] * 2}, "one per point"),
        ({"surfaces": {}}, "one surface"),
        ({"surfaces": {"wall": []}}, "no triangles"),
        ({"positions": TRIANGLE * np.nan}, "nan"),
        ({}, "at least 12"),
    ],
)
def test_bad_registrations_are_refused(options, message):
    valid = {"positions": TRIANGLE, "names": None, "surfaces": {"wall": [[0, 1, 2]]}}
    with pytest.raises(InputError, match=message):
        register(points=TRIANGLE, **(valid | options))
