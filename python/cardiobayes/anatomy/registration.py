"""Bringing a map's positions into a mesh's frame, by a rigid motion."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks
from .._checks import Floats, Ints
from ..errors import InputError
from .icp import Targets, descend, misfit, move, noise_sd, normal_equations, poses_about
from .procrustes import nearest_rotations
from .simplices import checked_triangles, unit

FEWEST_POINTS = 12  # twice the unknowns
NEARBY_STARTS, FINALISTS = 24, 8
SEARCH_POINTS, FINAL_POINTS, POLISH_POINTS = 80, 400, 5000
SAME_POSE = 5.0  # mm RMS between two poses that count as one
LEAST_NOISE = 0.5  # mm; no catheter or segmentation is better, so finer fits decide nothing
LEAST_VISIBLE = 0.05  # of a motion's RMS that must be normal to the surface; facets fake less
WORST_UNCERTAINTY = 2.0  # mm
WORST_MEDIAN = 4.0  # mm


@dataclass(frozen=True)
class Registration:
    """A rigid motion, and how well it fits. Distances are in mm, to each point's own surface."""

    matrix: Floats  # (4, 4), acting on columns (x, y, z, 1)
    positions: Floats  # (n, 3) moved
    distance_before: Floats  # (n,)
    distance_after: Floats  # (n,)
    landmark_distance: Floats | None  # between each pair of landmarks, afterwards
    uncertainty: float | None  # the RMS error of the search that the points' scatter causes
    determined: bool  # false if the search found that the shape does not fix the pose
    warnings: tuple[str, ...]  # sentences for the user


def register(
    positions: ArrayLike,
    names: ArrayLike | None,
    points: ArrayLike,
    surfaces: Mapping[str, ArrayLike],
    *,
    matrix: ArrayLike | None = None,
    landmarks: tuple[ArrayLike, ArrayLike] | None = None,
    icp: bool | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Registration:
    """Move a map onto a mesh by a given matrix, by landmarks, or by searching.

    Parameters
    ----------
    positions : (n, 3) in the map's frame
    names : the surface of all points or of each; "" or None lets a point match any surface
    points, surfaces : the mesh's nodes, and each named surface as (n, 3) node numbers
    matrix : a rigid (4, 4) motion from the map's frame to the mesh's
    landmarks : the same three or more places, in the map's frame and in the mesh's
    icp : whether to fit the points to their surfaces; by default only if neither `matrix` nor
        `landmarks` is given. With one of them, the search stays near the pose that it gives.
    """
    measured = _checks.finite("positions", positions, (None, 3))
    nodes = _checks.finite("points", points, (None, 3))
    if not len(measured) or not surfaces:
        raise InputError("registration needs at least one position and one surface")
    if matrix is not None and landmarks is not None:
        raise InputError("give either a matrix or landmarks, not both")
    if landmarks is not None and len(landmarks) != 2:
        raise InputError("landmarks must be a pair: places in the map's frame, then in the mesh's")
    labels = _names(names, len(measured), surfaces)
    used = {
        name: checked_triangles(f"surface {name!r}", triangles, len(nodes))
        for name, triangles in surfaces.items()
        if name in labels or "" in labels
    }
    targets = Targets(labels, nodes, used, threads)

    guided = matrix is not None or landmarks is not None
    pose = np.eye(4) if matrix is None else rigid_matrix(matrix)
    if landmarks is not None:
        pose = fit_landmarks(*landmarks)
    uncertainty = None
    doubts: list[str] = []
    if icp or (icp is None and not guided):
        rng = np.random.default_rng(_checks.whole("seed", seed, 0, 2**64 - 1))
        pose, uncertainty, doubts = _search(targets, measured, pose, not guided, rng)

    moved = move(pose, measured)
    before, after = targets.distances(np.stack([measured, moved]), np.arange(len(moved)))
    warnings = list(doubts)
    if np.median(after) > WORST_MEDIAN:
        warnings.append(
            f"half the points are still over {np.median(after):.1f} mm from their surface; check "
            "the map's unit, its surface names, and that its axes are not mirrored"
        )
    gaps = None
    if landmarks is not None:
        source, target = (np.asarray(places, dtype=float) for places in landmarks)
        gaps = np.linalg.norm(move(pose, source) - target, axis=1)
    return Registration(pose, moved, before, after, gaps, uncertainty, not doubts, tuple(warnings))


def rigid_matrix(matrix: ArrayLike) -> Floats:
    """Check a 4 × 4 rigid motion, and remove the rounding of its printed digits."""
    given = _checks.finite("matrix", matrix, (4, 4))
    if not np.allclose(given[3], (0, 0, 0, 1), atol=1e-6):
        raise InputError(
            f"the matrix's last row is {given[3].tolist()}; it must be [0, 0, 0, 1], with the "
            "shift in the last column, so it may need transposing"
        )
    stretch = np.linalg.svd(given[:3, :3], compute_uv=False)
    if np.abs(stretch - 1).max() > 0.01:
        raise InputError(
            f"the matrix scales lengths by {stretch[-1]:.4g} to {stretch[0]:.4g}, so it is not "
            "rigid; state the files' units and give only a rotation and a shift in mm"
        )
    if np.linalg.det(given[:3, :3]) < 0:
        raise InputError("the matrix is a reflection, which no motion gives; check its signs")
    return poses_about(nearest_rotations(given[:3, :3])[None], np.zeros(3), given[:3, 3])[0]


def fit_landmarks(source: ArrayLike, target: ArrayLike) -> Floats:
    """The rigid 4 × 4 motion that takes `source` nearest to `target`, in least squares."""
    start = _checks.finite("the map's landmarks", source, (None, 3))
    end = _checks.finite("the mesh's landmarks", target, (len(start), 3))
    if len(start) < 3:
        raise InputError(f"there are {len(start)} pairs of landmarks; give at least three")
    arms = start - start.mean(axis=0), end - end.mean(axis=0)
    for owner, arm in zip(("map", "mesh"), arms, strict=True):
        extent = np.linalg.svd(arm, compute_uv=False)
        if extent[1] <= 0.02 * extent[0]:
            raise InputError(f"the {owner}'s landmarks lie on a line; add one away from it")
    ratio = np.linalg.norm(arms[0]) / np.linalg.norm(arms[1])
    if not 0.5 < ratio < 2:
        raise InputError(
            f"the map's landmarks are {ratio:.3g} times as far apart as the mesh's; give both in mm"
        )
    rotation = nearest_rotations(arms[1].T @ arms[0])
    return poses_about(rotation[None], start.mean(axis=0), end.mean(axis=0))[0]


def _names(
    names: ArrayLike | None, count: int, surfaces: Mapping[str, ArrayLike]
) -> NDArray[np.str_]:
    labels = np.asarray("" if names is None else names, dtype=str)
    if labels.shape not in ((), (count,)):
        raise InputError(f"names has shape {labels.shape}; give one, or one per point ({count})")
    unknown = sorted(set(np.unique(labels).tolist()) - {"", *surfaces})
    if unknown:
        raise InputError(
            f"the map has points on {unknown[0]!r}, which is not among the surfaces "
            f"({', '.join(surfaces)}); define that surface or rename the points"
        )
    return np.broadcast_to(labels, (count,))


def _search(
    targets: Targets, positions: Floats, start: Floats, anywhere: bool, rng: np.random.Generator
) -> tuple[Floats, float, list[str]]:
    """The best pose, its uncertainty, and any reasons to doubt that the shape fixes it."""
    if len(positions) < FEWEST_POINTS:
        raise InputError(
            f"the map has {len(positions)} points, and fitting it to a surface needs at least "
            f"{FEWEST_POINTS}; give landmarks or a matrix"
        )
    order = rng.permutation(len(positions))
    few, more, most = (order[:count] for count in (SEARCH_POINTS, FINAL_POINTS, POLISH_POINTS))
    starts = _starts(targets, move(start, positions), anywhere, rng) @ start
    poses = descend(targets, positions, few, starts, steps=12)

    # The first pose began where the user left the map, and is always a finalist.
    placed = move(poses, positions[few])
    finalists = [0]
    for number in np.argsort(_misfits(targets, positions, few, poses).mean(axis=1)):
        if (
            len(finalists) < FINALISTS
            and _apart(placed[finalists], placed[number]).min() > SAME_POSE
        ):
            finalists.append(int(number))
    poses = descend(targets, positions, more, poses[finalists], steps=25)

    # Poses tie if their excess misfit is within three standard errors of a small allowance.
    misfits = _misfits(targets, positions, most, poses)
    excess = misfits - misfits[misfits.mean(axis=1).argmin()]
    ranked = np.argsort(excess.mean(axis=1))
    ties = excess.mean(axis=1) <= 0.01 + 3 * excess.std(axis=1) / np.sqrt(len(most))
    tied = poses[ranked[ties[ranked]]]
    placed = move(tied, positions[more])
    nearest = _apart(placed, move(start, positions[more])).argmin()
    best_of_its_kind = np.argmax(_apart(placed, placed[nearest]) <= SAME_POSE)
    pose = descend(targets, positions, most, tied[[best_of_its_kind]], steps=40)[0]

    visible, uncertainty = _sensitivity(targets, positions, most, pose)
    rival = _apart(placed, move(pose, positions[more])).max()
    doubts = []
    if visible < LEAST_VISIBLE:
        doubts.append("the map can turn or slide along its surface almost without leaving it")
    elif uncertainty > WORST_UNCERTAINTY:
        doubts.append(f"the scatter of the points leaves the pose {uncertainty:.1f} mm uncertain")
    if rival > SAME_POSE:
        doubts.append(f"another pose {rival:.0f} mm away fits as well, and the nearer was taken")
    remedy = "check the result, or give landmarks or a matrix without the surface fit"
    return pose, uncertainty, [f"{doubt}; {remedy}" for doubt in doubts]


def _starts(
    targets: Targets, positions: Floats, anywhere: bool, rng: np.random.Generator
) -> Floats:
    """No motion, then motions of 25° and 12 mm, then the 60 turns of an icosahedron."""
    from scipy.spatial.transform import Rotation

    centre = np.median(positions, axis=0)
    axes, shifts = unit(rng.normal(size=(2, NEARBY_STARTS, 3)))
    turns = Rotation.from_rotvec(np.radians(25) * axes).as_matrix()
    starts = [np.eye(4)[None], poses_about(turns, centre, centre + 12 * shifts)]
    if anywhere:
        starts.append(poses_about(Rotation.create_group("I").as_matrix(), centre, targets.centre))
    return np.concatenate(starts)


def _apart(placed: Floats, other: Floats) -> Floats:
    """The RMS distance between each placing of the points and another."""
    return np.sqrt(((placed - other) ** 2).sum(axis=2).mean(axis=1))


def _misfits(targets: Targets, positions: Floats, rows: Ints, poses: Floats) -> Floats:
    """Each point's loss under each pose, on the scale of the pose that fits most closely."""
    distances = targets.distances(move(poses, positions[rows]), rows)
    return misfit(distances, noise_sd(distances, LEAST_NOISE).min())


def _sensitivity(
    targets: Targets, positions: Floats, rows: Ints, pose: Floats
) -> tuple[float, float]:
    """The least fraction of any rigid motion that is normal to the surface, and the RMS
    displacement in mm that noise causes through all six motions."""
    from scipy.linalg import eigh

    moved = move(pose[None], positions[rows])
    offsets, normals = targets.offsets(moved, rows)
    distance = np.linalg.norm(offsets, axis=2)
    sd = noise_sd(distance, LEAST_NOISE)
    weights = (1 - misfit(distance, sd)) ** 2
    _, seen, whole, _ = normal_equations(moved, normals, weights / weights.sum())
    shares = eigh(seen[0], whole[0], eigvals_only=True).clip(1e-12)
    return float(np.sqrt(shares[0])), float(sd.item() * np.sqrt((1 / shares).sum() / weights.sum()))
