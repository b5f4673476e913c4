"""A piece of surface cut out and laid flat on the unit disc."""

import numpy as np

from .._checks import Bools, Floats, Ints
from ..errors import InputError
from . import topology
from .mesh import Mesh
from .projection import Projector
from .refine import refine
from .simplices import edge_ends, edge_keys
from .surface import areas

# Coarser patches are subdivided, so that their rims follow the sphere and the circle closely.
FEWEST_TRIANGLES = 1000
# Holes below both limits are bridged; from larger ones the surface is slit to the rim.
PINHOLE_AREA, PINHOLE_SHARE = 12.0, 0.02
# The share of a whole surface that may lie in stray islands, which are left out.
ISLAND_SHARE = 0.05


class Disc:
    """A one-to-one map from the unit disc onto triangles that have one rim and no handle."""

    def __init__(self, points: Floats, triangles: Ints, rim: Ints) -> None:
        flat = _embed(points, triangles, rim)
        self.area = float(areas(points, triangles).sum())
        self._points, self._locate = points, Projector(flat, triangles)
        angles = np.sort(np.arctan2(flat[rim, 1], flat[rim, 0]))
        self._rim_angles = np.r_[angles[-1] - 2 * np.pi, angles, angles[0] + 2 * np.pi]

    def __call__(self, flat: Floats) -> Floats:
        """The positions (n, 3) of points (n, 2) of the disc."""
        # The flattened rim is a polygon just inside the circle. Draw the outermost points in.
        angle = np.arctan2(flat[:, 1], flat[:, 0])
        side = np.searchsorted(self._rim_angles, angle).clip(1)
        start, end = self._rim_angles[side - 1], self._rim_angles[side]
        gap = 1 - np.cos((end - start) / 2) / np.cos(angle - (start + end) / 2)
        drawn_in = flat * (1 - gap * (flat * flat).sum(axis=1) ** 8)[:, None]
        found = self._locate(np.pad(drawn_in, ((0, 0), (0, 1))), threads=1)
        return np.einsum("nk,nkx->nx", found.weights, self._points[found.nodes])


def flatten(points: Floats, triangles: Ints, ball: tuple[Floats, float] | None) -> Disc:
    """The piece of the surface in the ball that is nearest its centre, or the whole surface."""
    a, b, c = triangles.T
    triangles = triangles[(a != b) & (b != c) & (c != a)]
    if not areas(points, triangles).sum() > 0:
        raise InputError("the surface has no area; check the labels that select it")
    if ball is not None:
        triangles = triangles[_may_touch(points, triangles, *ball)]
    distinct = np.unique(np.sort(triangles, axis=1), axis=0, return_index=True)[1]
    triangles = triangles[np.sort(distinct)]
    while 0 < len(triangles) < FEWEST_TRIANGLES:
        finer = refine(Mesh(points, triangles))
        points, triangles = finer.points, finer.cells
        if ball is not None:
            triangles = triangles[_may_touch(points, triangles, *ball)]
    if ball is not None:
        points, triangles = _clip(points, triangles, *ball)
        if not len(triangles):
            raise InputError(
                f"the ball of radius {ball[1]:g} mm only grazes the surface; enlarge the radius"
            )

    triangles = topology.oriented(triangles)
    twin = topology.twins(triangles)
    twin[triangles.ravel() == triangles.flat[twin]] = -1  # the seam of a one-sided surface
    kept = np.repeat(_main_piece(points, triangles, topology.pieces(twin), ball), 3)
    twin = np.where(twin >= 0, np.cumsum(kept)[twin] - 1, -1)[kept]
    points, triangles = topology.separate_fans(points, triangles[kept[::3]], twin)

    pinhole = min(PINHOLE_AREA, PINHOLE_SHARE * areas(points, triangles).sum())
    points, triangles, twin = topology.fill_holes(points, triangles, twin, pinhole)
    if (twin >= 0).all():
        raise InputError(
            "the patch is a closed surface, which two coordinates cannot cover; "
            "give a centre and a radius that take in only part of it"
        )
    twin = topology.cut_to_disc(points, triangles, twin)
    points, triangles = topology.separate_fans(points, triangles, twin)
    return Disc(points, triangles, _rim(triangles, twin))


def _may_touch(points: Floats, triangles: Ints, centre: Floats, radius: float) -> Ints:
    """The triangles whose bounding spheres meet the ball."""
    corners = points[triangles]
    middle = corners.mean(axis=1)
    reach = np.linalg.norm(corners - middle[:, None], axis=2).max(axis=1)
    return np.flatnonzero(np.linalg.norm(middle - centre, axis=1) <= radius + reach)


def _clip(points: Floats, triangles: Ints, centre: Floats, radius: float) -> tuple[Floats, Ints]:
    """Cut the triangles where their edges cross the sphere, and keep what is inside."""
    inside = np.linalg.norm(points - centre, axis=1) < radius
    count = inside[triangles].sum(axis=1)
    crossed, tip_inside = triangles[count % 3 > 0], count[count % 3 > 0] == 1
    # The tip is the corner that is alone on its side of the sphere.
    first = (inside[crossed] == tip_inside[:, None]).argmax(axis=1)
    tip, left, right = np.take_along_axis(crossed, (first[:, None] + np.arange(3)) % 3, axis=1).T
    edges, number = np.unique(edge_keys(np.r_[tip, tip], np.r_[left, right]), return_inverse=True)
    on_left, on_right = len(points) + number.reshape(2, -1)

    low, high = edge_ends(edges)
    start = points[np.where(inside[low], low, high)] - centre
    step = points[np.where(inside[low], high, low)] - centre - start
    a, b, c = (step * step).sum(1), (start * step).sum(1), (start * start).sum(1) - radius**2
    fraction = np.clip((np.sqrt(b * b - a * c) - b) / a, 1e-4, 1 - 1e-4)  # no sliver is empty
    return np.vstack([points, centre + start + fraction[:, None] * step]), np.vstack(
        [
            triangles[count == 3],
            np.column_stack([tip, on_left, on_right])[tip_inside],
            np.column_stack([on_left, left, right])[~tip_inside],
            np.column_stack([on_left, right, on_right])[~tip_inside],
        ]
    )


def _main_piece(
    points: Floats, triangles: Ints, piece: Ints, ball: tuple[Floats, float] | None
) -> Bools:
    if ball is not None:
        return piece == piece[Projector(points, triangles)(ball[0][None], threads=1).cell[0]]
    area = np.bincount(piece, areas(points, triangles))
    if area.max() < (1 - ISLAND_SHARE) * area.sum():
        raise InputError(
            f"the surface is in {len(area)} pieces, the largest with {area.max() / area.sum():.0%} "
            "of the area; give a centre and a radius to choose one"
        )
    return piece == area.argmax()


def _rim(triangles: Ints, twin: Ints) -> Ints:
    """The nodes round a disc, in order."""
    sides, after = topology.rim_sides(triangles, twin)
    order = [0]
    for _ in sides[1:]:
        order.append(after[order[-1]])
    return triangles.flat[sides[order]]


def _embed(points: Floats, triangles: Ints, rim: Ints) -> Floats:
    """Floater's mean-value map: the rim goes on the circle by arc length, and every other node
    to a mean of its neighbours. The weights are positive, so no triangle turns over."""
    from scipy.sparse import csr_array, diags_array
    from scipy.sparse.linalg import spsolve

    arc = np.linalg.norm(points[rim] - points[np.roll(rim, 1)], axis=1)
    angle = 2 * np.pi * arc.cumsum() / arc.sum()
    # Turn the four directions in which the rim reaches furthest to the diagonals, where the
    # corners of a square will go.
    reach = ((points[rim] - np.average(points[rim], axis=0, weights=arc)) ** 2).sum(axis=1)
    reach -= np.average(reach, weights=arc)
    angle += (np.pi - np.angle((arc * reach * np.exp(4j * angle)).sum())) / 4
    flat = np.zeros((len(points), 2))
    flat[rim] = np.column_stack([np.cos(angle), np.sin(angle)])

    # A corner of angle α adds tan(α/2) / length to both its edges. The floors keep the weights
    # positive and finite on triangles without area.
    node, after = topology.side_ends(triangles)
    before = triangles[:, [2, 0, 1]].ravel()
    spokes = points[np.stack([after, before])] - points[node]
    length = np.maximum(np.linalg.norm(spokes, axis=2), 1e-9 * arc.sum())
    one, other = spokes / length[..., None]
    half_tangent = (np.linalg.norm(one - other, axis=1) + 1e-6) / (
        np.linalg.norm(one + other, axis=1) + 1e-6
    )
    weights = csr_array(
        ((half_tangent / length).ravel(), (np.r_[node, node], np.r_[after, before])),
        shape=(len(points),) * 2,
    )
    laplacian = (diags_array(weights.sum(axis=1)) - weights).tocsr()
    free = np.setdiff1d(np.arange(len(points)), rim)
    flat[free] = spsolve(laplacian[free][:, free], weights[free] @ flat)
    return flat
