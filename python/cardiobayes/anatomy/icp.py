"""Robust point-to-plane iterative closest points, from many poses at once.

A pose is a rigid 4 × 4 matrix, and arrays of poses have shape (poses, 4, 4).
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats, Ints
from .projection import Projector
from .simplices import unit
from .surface import area_vectors

# A point this many noise sd from its surface has a quarter of full weight.
OUTLIER_SCALE = 3.0
DAMPING = 1e-3  # keeps a pose still in directions that the shape does not fix
SETTLED = 0.005  # mm RMS in one step


class Targets:
    """The surface to which each point of a map belongs; the name "" stands for all of them."""

    def __init__(
        self,
        names: NDArray[np.str_],
        points: Floats,
        surfaces: Mapping[str, Ints],
        threads: int | None,
    ) -> None:
        used, self._surface_of = np.unique(names, return_inverse=True)
        chosen = [surfaces[name] if name else np.vstack(list(surfaces.values())) for name in used]
        self._projectors = [Projector(points, triangles) for triangles in chosen]
        vectors = [area_vectors(points, triangles) for triangles in chosen]
        self._normals = [unit(vector) for vector in vectors]
        self._threads = threads
        centres = [
            np.average(points[t].mean(axis=1), axis=0, weights=np.linalg.norm(v, axis=1) + 1e-300)
            for t, v in zip(chosen, vectors, strict=True)
        ]
        # Where the map's centroid would be if it covered its surfaces evenly.
        self.centre: Floats = np.array(centres)[self._surface_of].mean(axis=0)

    def offsets(self, positions: Floats, rows: Ints) -> tuple[Floats, Floats]:
        """From the surface to each position, and the surface's normal there.

        `positions` is (poses, len(rows), 3) and holds those rows of the map.
        """
        offsets, normals = np.empty_like(positions), np.empty_like(positions)
        for number, project in enumerate(self._projectors):
            own = self._surface_of[rows] == number
            queries = positions[:, own]
            found = project(queries.reshape(-1, 3), self._threads)
            offsets[:, own] = queries - found.position.reshape(queries.shape)
            normals[:, own] = self._normals[number][found.cell].reshape(queries.shape)
        return offsets, normals

    def distances(self, positions: Floats, rows: Ints) -> Floats:
        return np.linalg.norm(self.offsets(positions, rows)[0], axis=2)


def move(poses: Floats, positions: Floats) -> Floats:
    """The positions under one pose (n, 3) or several (poses, n, 3)."""
    return positions @ poses[..., :3, :3].swapaxes(-1, -2) + poses[..., None, :3, 3]


def poses_about(rotations: Floats, centre: Floats, destination: Floats) -> Floats:
    """Poses that turn about `centre` and then carry it to `destination`."""
    poses = np.tile(np.eye(4), (len(rotations), 1, 1))
    poses[:, :3, :3] = rotations
    poses[:, :3, 3] = destination - (rotations @ centre[..., None])[..., 0]
    return poses


def noise_sd(distances: Floats, floor: float) -> Floats:
    """The sd of Gaussian noise with the same median distance, along the last axis."""
    return np.maximum(1.4826 * np.median(distances, axis=-1, keepdims=True), floor)


def misfit(distances: Floats, sd: Floats) -> Floats:
    """Geman and McClure's loss: quadratic near the surface, and never more than one."""
    return distances**2 / (distances**2 + (OUTLIER_SCALE * sd) ** 2)


def normal_equations(
    positions: Floats, normals: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """The linearised problem of each pose, for a small turn ω about the centre and a shift t.

    A point with arm r moves by ω × r + t, of which (r × n)·ω + n·t is along its normal n.
    Returns these rows (poses, n, 6); the (poses, 6, 6) forms that give the mean square of the
    normal motion and of the whole motion; and the centres. Each pose's weights must sum to one.
    """
    centres = (weights[:, None] @ positions)[:, 0]
    arms = positions - centres[:, None]
    rows = np.concatenate([np.cross(arms, normals), normals], axis=2)
    seen = (rows * weights[..., None]).swapaxes(1, 2) @ rows
    spread = (arms * weights[..., None]).swapaxes(1, 2) @ arms
    whole = np.tile(np.eye(6), (len(positions), 1, 1))
    size = np.trace(spread, axis1=1, axis2=2) + 1e-6  # positive even for points on a line
    whole[:, :3, :3] = size[:, None, None] * np.eye(3) - spread
    return rows, seen, whole, centres


def descend(targets: Targets, positions: Floats, rows: Ints, poses: Floats, steps: int) -> Floats:
    """Improve each pose by reweighted Gauss-Newton steps on those rows of the map."""
    from scipy.spatial.transform import Rotation

    poses, active = poses.copy(), np.arange(len(poses))
    for _ in range(steps):
        moved = move(poses[active], positions[rows])
        offsets, normals = targets.offsets(moved, rows)
        distance = np.linalg.norm(offsets, axis=2)
        # The distance's gradient is the normal over a face, and also pulls in points past a rim.
        normals = np.where(distance[..., None] > 1e-9, unit(offsets), normals)
        weights = (1 - misfit(distance, noise_sd(distance, 0.05))) ** 2
        weights /= weights.sum(axis=1, keepdims=True)
        jacobian, seen, whole, centres = normal_equations(moved, normals, weights)
        gradient = jacobian.swapaxes(1, 2) @ (weights * distance)[..., None]
        # Far from the surface the linearisation is poor, so the damping grows with the distance.
        damping = DAMPING * (1 + np.median(distance, axis=1))[:, None, None]
        step = -np.linalg.solve(seen + damping * whole, gradient)[..., 0]
        turns = Rotation.from_rotvec(step[:, :3]).as_matrix()
        poses[active] = poses_about(turns, centres, centres + step[:, 3:]) @ poses[active]
        active = active[np.einsum("pi,pij,pj->p", step, whole, step) > SETTLED**2]
        if not len(active):
            break
    return poses
