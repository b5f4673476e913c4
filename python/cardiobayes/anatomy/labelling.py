"""The base, epicardium and endocardia of an unlabelled ventricular mesh.

Stand the heart with its base up. Cut off at a level below the base, its boundary falls into an
outer cup and one inner cup per cavity. Raising the level lets the cups grow until they meet
along ridges, and the base is what faces upwards there.
"""

import numpy as np

from .._checks import Bools, Floats, Ints
from ..errors import InputError
from . import topology
from .mesh import Mesh
from .projection import Projector
from .simplices import connected, unit
from .surface import area_vectors, areas, boundary

# A cavity is at least this share of the heart's height deep, and of the wall's volume large.
LEAST_DEPTH, LEAST_VOLUME = 0.15, 0.02
LEAST_OUTLINE = 0.06  # of the heart's cross-section; papillary muscles take up less
BASE_SLOPE = np.radians(45)  # the steepest part of a base that is not flat
FLAT_SLOPE, FLAT_THICKNESS = np.radians(15), 0.005  # the latter as a share of the height

_REMEDY = "label the surfaces in the mesh file instead"


def label_ventricles(mesh: Mesh) -> dict[str, Ints]:
    """Outward triangles of ``base``, ``epicardium``, ``endocardium`` (the left ventricle's) and,
    if there is a second cavity, ``right_endocardium``.

    The mesh must be of tetrahedra, with its cavities open at the base. Its orientation and size
    do not matter.
    """
    if mesh.cells.shape[1] != 4:
        raise InputError(f"only a wall of tetrahedra can be labelled, not {mesh!r}; {_REMEDY}")
    shell = _Shell(mesh.points, _main_boundary(mesh))
    outside, cavities = shell.cups()
    basin = shell.flood([outside, *cavities])
    base = shell.base(basin)
    walls = [shell.triangles[(basin == number) & ~base] for number in range(len(cavities) + 1)]
    labels = {"base": shell.triangles[base], "epicardium": walls[0], "endocardium": walls[1]}
    if len(cavities) == 2:
        # The left ventricle has the rounder cavity and the thicker free wall.
        to_epicardium = Projector(mesh.points, walls[0])
        scores = [
            shell.roundness(cup) * np.quantile(to_epicardium(shell.centres[cup]).distance, 0.3)
            for cup in cavities
        ]
        right, left = np.argsort(scores) + 1
        labels.update(endocardium=walls[left], right_endocardium=walls[right])
    return labels


def _main_boundary(mesh: Mesh) -> Ints:
    """The boundary without specks and voids."""
    triangles = boundary(mesh)
    piece = topology.pieces(topology.twins(triangles))
    area = np.bincount(piece, areas(mesh.points, triangles))
    if not area.max(initial=0) > 0.9 * area.sum():
        raise InputError(
            f"the mesh's boundary is in {len(area)} pieces, so a cavity is closed or the wall is "
            f"not connected; cut the ventricles open at the base, or {_REMEDY}"
        )
    return triangles[piece == area.argmax()]


def _opening(points: Floats, triangles: Ints) -> Floats:
    """The direction in which the cavities open: that of the lid which the convex hull puts on
    them. A facet of the hull counts by its area and its squared distance from the wall."""
    from scipy.spatial import ConvexHull, QhullError

    try:
        hull = ConvexHull(points[np.unique(triangles)])
    except QhullError:
        raise InputError("the mesh is flat, so it is not a ventricle; check its points") from None
    samples = (np.eye(3) / 2 + 1 / 6) @ hull.points[hull.simplices]
    gaps = Projector(points, triangles)(samples.reshape(-1, 3)).distance.reshape(-1, 3)
    weights = areas(hull.points, hull.simplices) * (gaps**2).sum(1)
    heaviest = np.argsort(weights)[-500:]
    normals, weights = hull.equations[heaviest, :3], weights[heaviest] + 1e-300
    votes = (normals @ normals.T > np.cos(np.radians(20))) * weights
    return unit(votes[votes.sum(axis=1).argmax()] @ normals)


class _Shell:
    """A closed boundary, stood with its openings up. Masks and labels are per triangle."""

    def __init__(self, points: Floats, triangles: Ints) -> None:
        self.points, self.triangles = points, triangles
        self.centres = points[triangles].mean(axis=1)
        self.vectors = area_vectors(points, triangles)
        self.areas = np.linalg.norm(self.vectors, axis=1)
        self.up = _opening(points, triangles)
        self.height = self.centres @ self.up
        self.shadow = self.vectors @ self.up  # the area seen from above, negative if hidden
        twin = topology.twins(triangles)
        side = np.flatnonzero(twin > np.arange(len(twin)))
        self.neighbours = np.stack([side // 3, twin[side] // 3])

    def parts(self, mask: Bools) -> Ints:
        """Connected parts of the mask; each other triangle is a part by itself."""
        first, second = self.neighbours[:, mask[self.neighbours].all(axis=0)]
        return connected(len(mask), first, second)

    def cups(self) -> tuple[Bools, list[Bools]]:
        """The outer cup and the inner ones, at the highest level that shows most cavities."""
        span, wall = np.ptp(self.height), self.height @ self.shadow
        best: list[Bools] = []
        for level in self.height.min() + span * np.linspace(0.9, 0.4, 11):
            below = self.height < level
            part = self.parts(below)
            # By the divergence theorem, what a cup holds; negative for the outside of a solid.
            volume = np.bincount(part, (level - self.height) * self.shadow * below)
            cavities = [
                cup
                for number in np.flatnonzero(volume > LEAST_VOLUME * wall)
                if np.ptp(self.height[cup := part == number]) > LEAST_DEPTH * span
            ]
            if len(cavities) > len(best):
                best, outside = cavities, part == volume.argmin()
        if len(best) not in (1, 2):
            raise InputError(
                f"the mesh has {len(best) or 'no'} cup-shaped cavities, and ventricles have one or "
                f"two; if it is a heart, keep only the ventricles, or {_REMEDY}"
            )
        # Through a hole in its wall, a cavity's cup would have merged with its neighbour. It
        # still shows as a large outline halfway up.
        lower = self.triangles[self.height < self.height.min() + 0.6 * span]
        outlines = np.abs(topology.openings(self.points, lower)[0] @ self.up)
        if (outlines > LEAST_OUTLINE * outlines.max()).sum() > len(best) + 1:
            raise InputError(
                "a cavity's wall has holes in it, as when voxels are coarser than the right "
                f"ventricle's wall; close them, or {_REMEDY}"
            )
        return outside, best

    def roundness(self, cup: Bools) -> float:
        volume = (self.height[cup].max() - self.height[cup]) @ self.shadow[cup]
        return float(volume / self.areas[cup].sum() ** 1.5)

    def flood(self, cups: list[Bools]) -> Ints:
        """Which cup reaches each triangle first as the level rises.

        This watershed is the minimum spanning forest that is rooted in the cups.
        """
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import minimum_spanning_tree

        root = len(self.triangles)
        seeds = np.array([np.flatnonzero(cup)[self.height[cup].argmin()] for cup in cups])
        first, second = np.hstack([self.neighbours, [seeds, np.full_like(seeds, root)]])
        level = self.height[self.neighbours] - self.height.min()
        # Of the links that flood together, the one to the lowest neighbour goes first.
        cost = np.r_[1 + level.max(axis=0) + 1e-6 * level.min(axis=0), np.full(len(seeds), 0.5)]
        graph = csr_array((cost, (first, second)), shape=(root + 1, root + 1))
        tree = connected(root, *minimum_spanning_tree(graph)[:root, :root].nonzero())
        return (tree[:, None] == tree[seeds]).argmax(axis=1)

    def base(self, basin: Ints) -> Bools:
        """The triangles that face up and adjoin a ridge between basins."""
        pairs = self.neighbours[:, basin[self.neighbours[0]] != basin[self.neighbours[1]]]
        ridge = np.isin(np.arange(len(basin)), pairs)

        def adjoining(mask: Bools) -> Bools:
            part = self.parts(mask)
            return mask & np.isin(part, part[ridge & mask])

        # A base that was cut with a plane is exactly the triangles in that plane.
        normals = unit(self.vectors)
        top = adjoining(normals @ self.up > np.cos(BASE_SLOPE))
        if top.any():
            normal = unit(np.median(normals[top], axis=0))
            offset = np.abs(self.points @ normal - np.median(self.centres[top] @ normal))
            flat = (offset[self.triangles] < FLAT_THICKNESS * np.ptp(self.height)).all(axis=1)
            flat &= normals @ normal > np.cos(FLAT_SLOPE)
            if flat[pairs].any(axis=0).all():
                return flat

        # Otherwise normals are averaged over the triangles that touch, which evens out voxels.
        corners = self.triangles.ravel()
        at_nodes = np.column_stack([np.bincount(corners, v.repeat(3)) for v in self.vectors.T])
        normals = unit(at_nodes[self.triangles].sum(axis=1))
        return adjoining(ridge | (normals @ self.up > np.cos(BASE_SLOPE)))
