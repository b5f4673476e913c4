"""The part of a heart that a report draws: its outside, its named surfaces and a cut through it."""

from dataclasses import replace

import numpy as np

from .._checks import Bools, Floats, Ints
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..anatomy.projection import Projection, Projector
from ..anatomy.simplices import unit
from ..anatomy.surface import area_vectors, areas, edges
from ..anatomy.thinning import thin
from ..report.content import Shape, View
from .heart import Heart, whole_surface

MOST_CELLS = 100_000  # bounds the page's size, and keeps rotation smooth
THINNED = " The maps are drawn on a coarser surface; fields.vtu has every node."
WHOLE, CUT = "Whole heart", "Cut open"
TILT = 0.45  # of the eye towards the base, to see into the cavities


class DrawnHeart:
    """A heart's `shape` for the report, which faces `focus` and is cut through it.

    Attributes
    ----------
    nodes : the heart's node at each of the shape's
    cells : the heart's cell or voxel under each of the shape's triangles and lines
    thinned : whether the shape is coarser than the heart
    """

    def __init__(self, heart: Heart, reached: Bools, focus: Floats, onset: Floats) -> None:
        points, domain = heart.points, heart.domain
        blocks = domain.blocks if isinstance(domain, Mesh) else []
        solid = domain.mask.ndim == 3 if isinstance(domain, Grid) else domain.cells.shape[1] == 4
        outside: Ints = heart.boundary
        inside = np.ones(len(points), bool)
        if solid and reached[outside].mean() < 0.5:  # a bath would hide the heart
            outside, inside = _skin(heart, reached), reached
        sheets = [block for block in blocks if solid and block.shape[1] == 3]
        self._centre = points[outside[:: 1 + len(outside) // 20_000]].mean(axis=(0, 1))
        up, front, self._flat = _orientation(heart, self._centre, focus)
        self._up, self._front = up, front

        parts = {WHOLE: np.vstack([outside, *sheets])}
        parts |= {surface_view(name): triangles for name, triangles in heart.surfaces.items()}
        # The half with the onset stays.
        side = np.cross(up, front)
        side *= -1 if (onset - self._centre) @ side > 0 else 1
        behind = (points - self._centre) @ side <= 0
        if not self._flat:
            halved = [t[behind[t].all(axis=1)] for t in (sheets if solid else [outside])]
            parts[CUT] = np.vstack([_skin(heart, behind & inside), *halved] if solid else halved)

        everything = np.vstack(list(parts.values()))
        first, row_of = _distinct(everything)
        lines = np.vstack([np.empty((0, 2), int), *(b for b in blocks if b.shape[1] == 2)])
        used, (triangles, local_lines) = renumber([everything[first], lines])
        (faces, triangles), (wires, local_lines) = thin(
            points[used], [triangles, local_lines], MOST_CELLS
        )
        kept, (triangles, local_lines) = renumber([triangles, local_lines])
        self.nodes, self.thinned = used[kept], len(faces) < len(first)
        self.cells = np.concatenate(
            [_owners(heart, everything[first[faces]]), _owners(heart, lines[wires])]
        )

        views: dict[str, View] = {}
        self.shape = Shape(points[self.nodes], triangles, local_lines, up, views)
        ends = np.cumsum([len(part) for part in parts.values()])
        for name, rows in zip(parts, np.split(row_of, ends[:-1]), strict=True):
            shown = np.isin(faces, rows, kind="table")
            wired = (
                behind[lines[wires]].all(axis=1) if name == CUT else [name == WHOLE] * len(wires)
            )
            cells = np.flatnonzero(np.concatenate([shown, wired]))
            if shown.any() or name == WHOLE:
                views[name] = self._view(cells, self._eye(side if name == CUT else front))
        self._projector = Projector(self.shape.points, triangles)

    def land(self, positions: Floats) -> Projection:
        """Where positions lie on the shape, whose triangles may be coarser than the heart's."""
        return self._projector(positions, threads=1)

    def views(self, name: str = WHOLE) -> list[tuple[str, View]]:
        """A part from the front and from behind, and the heart cut open."""
        known = self.shape.views
        name = name if name in known else WHOLE
        views = [(name, known[name])]
        if not self._flat:
            behind = replace(known[name], towards_eye=self._eye(-self._front))
            views.append((f"{name}, from behind", behind))
        return views + ([(CUT, known[CUT])] if CUT in known else [])

    def views_of(self, sites: Projection, radius: float) -> list[tuple[str, View]]:
        """The smallest part that holds the sites, from where they show best; and a close-up."""
        known, shape = self.shape.views, self.shape
        name = min(
            known, key=lambda n: (-np.isin(sites.cell, known[n].cells).sum(), n == CUT, n == WHOLE)
        )
        faces = known[name].cells[known[name].cells < len(shape.triangles)]
        corners = shape.points[shape.triangles[faces]]
        gap = np.linalg.norm(corners - sites.position.mean(axis=0), axis=2).min(axis=1)
        near = faces[gap <= max(radius, gap.min())]
        eye = known[name].towards_eye if self._flat else self._clearest(sites, faces)
        return [(name, replace(known[name], towards_eye=eye)), ("Close up", self._view(near, eye))]

    def _clearest(self, sites: Projection, faces: Ints) -> Floats:
        """The direction from which the sites are seen most squarely, with no face in the way."""
        points, triangles = self.shape.points, self.shape.triangles
        turn, rise = np.meshgrid(np.arange(16) * np.pi / 8, np.radians([0, 30, -30, 60, -60]))
        level = np.stack([np.cos(turn), np.sin(turn), np.tan(rise)], axis=2).reshape(-1, 3)
        eyes = unit(level @ [self._front, np.cross(self._up, self._front), self._up])
        sample = triangles[faces[:: 1 + len(faces) // 3000]]
        reach = np.sqrt(areas(points, triangles[faces]).sum() / len(sample))
        middles, score = points[sample].mean(axis=1), np.zeros(len(eyes))
        for row in range(0, len(sites.cell), 1 + len(sites.cell) // 10):
            offsets = middles - sites.position[row]
            ahead = offsets @ eyes.T
            aside = np.sum(offsets**2, axis=1)[:, None] - ahead**2
            hidden = np.any((ahead > 2 * reach) & (aside < reach**2), axis=0)
            score += ~hidden * np.abs(eyes @ area_vectors(points, sites.nodes[[row]])[0])
        return eyes[score.argmax()]

    def _view(self, cells: Ints, towards_eye: Floats) -> View:
        shape, count = self.shape, len(self.shape.triangles)
        blocks = [shape.triangles[cells[cells < count]], shape.lines[cells[cells >= count] - count]]
        points = shape.points[renumber(blocks)[0]]
        centre = (points.min(axis=0) + points.max(axis=0)) / 2
        return View(
            cells, towards_eye, centre, np.linalg.norm(points - centre, axis=1).max().item()
        )

    def _eye(self, direction: Floats) -> Floats:
        eye = direction + (0 if self._flat else TILT) * self._up
        return eye / np.linalg.norm(eye)


def surface_view(name: str) -> str:
    """The view of a case's surface. Its wording keeps it apart from the other views' names."""
    return f"{name} only"


def _orientation(heart: Heart, centre: Floats, focus: Floats) -> tuple[Floats, Floats, bool]:
    """Up, which is towards the rim of a cup if there is one; the front; and whether all is flat."""
    sample = heart.points[:: 1 + len(heart.points) // 20_000]
    spreads, axes = np.linalg.eigh(np.cov(sample.T))
    if spreads[0] < 1e-6 * spreads[2]:
        normal = axes[:, 0] * np.sign(axes[np.abs(axes[:, 0]).argmax(), 0])
        return across(np.array([0.0, 1.0, 0.0]), normal), normal, True
    up = axes[:, 2]
    if heart.surfaces:
        cup = max(heart.surfaces.values(), key=len)
        pairs, counts = edges(cup)
        if (counts == 1).any():
            rise = heart.points[pairs[counts == 1]].mean(axis=(0, 1)) - centre
            if np.linalg.norm(rise) > 0.3 * np.sqrt(spreads[2]):
                up = rise / np.linalg.norm(rise)
    return up, across(focus - centre, up), False


def across(direction: Floats, axis: Floats) -> Floats:
    """The unit vector normal to `axis` that is nearest to `direction`."""
    normal = direction - (direction @ axis) * axis
    if np.linalg.norm(normal) < 1e-6:
        normal = np.cross(axis, np.eye(3)[np.abs(axis).argmin()])
    return normal / np.linalg.norm(normal)


def _skin(heart: Heart, chosen: Bools) -> Ints:
    """The boundary of the solid between the chosen nodes."""
    domain, nothing = heart.domain, np.empty((0, 3), np.int32)
    if isinstance(domain, Grid):
        if not chosen.any():
            return nothing
        return np.flatnonzero(chosen)[whole_surface(Grid(heart.spread(chosen, False)))]
    cells = domain.cells[_corners_in(chosen, domain.cells) == 4]
    return whole_surface(Mesh(domain.points, cells)) if len(cells) else nothing


def _corners_in(chosen: Bools, cells: Ints) -> Ints:
    return np.einsum("ij->i", chosen.view(np.uint8)[cells])


def _distinct(triangles: Ints) -> tuple[Ints, Ints]:
    """One row for each distinct triangle, and which of those each row is."""
    a, b, c = np.sort(triangles, axis=1).astype(np.int64).T
    edge = np.unique(a << 32 | b, return_inverse=True)[1]
    return np.unique(edge << 32 | c, return_index=True, return_inverse=True)[1:]


def renumber(blocks: list[Ints]) -> tuple[Ints, list[Ints]]:
    """The nodes in use, and the blocks as rows of those."""
    used = np.bincount(np.concatenate([block.ravel() for block in blocks])) > 0
    row = np.cumsum(used) - 1
    return np.flatnonzero(used), [row[block] for block in blocks]


def _owners(heart: Heart, pieces: Ints) -> Ints:
    """The cell that each triangle or line is, or else is a face of."""
    if isinstance(heart.domain, Grid) or not len(pieces):
        return pieces[:, 0]
    touched = np.zeros(len(heart.points), bool)
    touched[pieces] = True
    middles, corners = heart.points[pieces].mean(axis=1), pieces.shape[1]
    owner, nearest, start = np.zeros(len(pieces), int), np.full(len(pieces), np.inf), 0
    for block in heart.domain.blocks:
        rows = np.flatnonzero(_corners_in(touched, block) >= corners)
        if len(rows):
            found = Projector(heart.points, block[rows])(middles, threads=1)
            # A sheet on a wall, or a line on a sheet, is what one sees there.
            distance = found.distance + 1e-6 * block.shape[1]
            owner = np.where(distance < nearest, start + rows[found.cell], owner)
            nearest = np.minimum(nearest, distance)
        start += len(block)
    return owner
