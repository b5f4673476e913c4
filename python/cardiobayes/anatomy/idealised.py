"""Meshes that need no file: a left ventricle with a scar, and rectangular blocks."""

import math
from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats, Ints
from ..errors import InputError
from .helix import ENDOCARDIAL_ANGLE, EPICARDIAL_ANGLE, helical_fibres
from .mesh import MAX_CELLS, Mesh
from .simplices import signed_volumes

INTERIOR, BASE, EPICARDIUM, ENDOCARDIUM = range(4)  # values of the point array `surface`
MYOCARDIUM, BORDER_ZONE, SCAR = range(3)  # values of the cell array `region`

# Moving each node of a unit lattice by less than 1/6 along each axis inverts no cell.
MAX_JITTER = 1 / 6


def left_ventricle(
    spacing: float = 4.0,
    *,
    axes: ArrayLike = (40.0, 40.0, 75.0),
    wall: float = 10.0,
    base: float = 0.0,
    scar_radius: float = 18.0,
    border_width: float = 9.0,
) -> Mesh:
    """The wall between two ellipsoids centred on the origin, cut off above ``z = base``.

    The apex points along -z, the septum lies on the -x side and the scar on the +x side. The
    mesh has the point array ``surface`` (0 interior, 1 base, 2 epicardium, 3 endocardium; the
    rims belong to the last two) and the cell arrays ``fibre`` and ``region`` (0 myocardium,
    1 border zone, 2 scar).

    Parameters
    ----------
    spacing : the distance between rows of nodes, mm
    axes : the outer semi-axes; the inner ones are shorter by `wall`
    scar_radius, border_width : measured at mid-wall; the scar is transmural
    """
    spacing = float(_checks.positive("spacing", spacing, ()))
    wall = float(_checks.positive("wall", wall, ()))
    outer = _checks.positive("axes", axes, (3,))
    base = float(_checks.finite("base", base, ()))
    scar = _checks.finite("scar_radius and border_width", (scar_radius, border_width), (2,))
    inner, middle = outer - wall, outer - wall / 2
    if inner.min() <= 0:
        raise InputError(f"a wall of {wall} mm leaves no cavity in axes {outer}; make it thinner")
    if abs(base) > 0.8 * inner[2]:
        raise InputError(f"base is {base}; it must lie within {0.8 * inner[2]:g} mm of zero")
    if scar.min() < 0:
        raise InputError(f"scar_radius and border_width are {scar}; neither may be negative")
    if spacing > inner.min():
        raise InputError(f"spacing is {spacing}; the cavity needs at most {inner.min():g} mm")
    layers = max(2, math.ceil(wall / spacing))
    # The wall's area is below that of its cylinder, and a triangle covers spacing² / √3.
    cylinder = math.pi * middle[:2].sum() * (middle[2] + base)
    _check_size(3 * layers * cylinder * math.sqrt(3) / spacing / spacing)

    height, azimuth, triangles = _cup(middle, base, spacing)
    depths = np.linspace(0.0, 1.0, layers + 1)
    points = np.concatenate([_ellipsoid(inner + d * wall, base, height, azimuth) for d in depths])
    cells = _extrude(triangles, len(height), layers)
    _make_positive(points, cells)

    surface = np.full((layers + 1, len(height)), INTERIOR, np.int32)
    surface[:, height == 1] = BASE
    surface[0], surface[-1] = ENDOCARDIUM, EPICARDIUM
    mesh = Mesh(points, cells, {"surface": surface.ravel()})

    depth = mesh.cell_means(np.repeat(depths, len(height)))
    normal = mesh.cell_means(points) / (inner + wall * depth[:, None]) ** 2
    angle = ENDOCARDIAL_ANGLE + depth * (EPICARDIAL_ANGLE - ENDOCARDIAL_ANGLE)
    mesh.cell_data["fibre"] = helical_fibres(normal, np.array([0.0, 0.0, 1.0]), angle)

    # One label per column of cells makes the scar transmural.
    columns = _ellipsoid(middle, base, height, azimuth)[triangles].mean(axis=1)
    centre = _ellipsoid(middle, base, np.array([0.7]), np.zeros(1))
    region = SCAR - np.digitize(np.linalg.norm(columns - centre, axis=1), scar.cumsum())
    mesh.cell_data["region"] = np.tile(np.repeat(region, 3), layers).astype(np.int32)
    return mesh


def block(shape: ArrayLike, spacing: ArrayLike = 1.0, jitter: float = 0.0, seed: int = 0) -> Mesh:
    """A box from the origin: tetrahedra for three axes, triangles in the plane z = 0 for two.

    Parameters
    ----------
    shape : the number of nodes along each axis. They are numbered in C order, so that
        ``times.reshape(shape)`` is an image.
    spacing : between nodes, mm; one number, or one per axis
    jitter : moves nodes at random by up to this fraction of the spacing along each axis, at
        most 1/6. Nodes on the box's faces slide within them.
    """
    if np.shape(shape) not in ((2,), (3,)):
        raise InputError(f"shape is {shape!r}; give the number of nodes along two or three axes")
    counts = tuple(_checks.whole(f"shape[{k}]", n, 2) for k, n in enumerate(np.asarray(shape)))
    dim = len(counts)
    step = _checks.one_each("spacing", _checks.positive("spacing", spacing), dim, "axis")
    if not 0 <= float(_checks.finite("jitter", jitter, ())) <= MAX_JITTER:
        raise InputError(f"jitter is {jitter}; keep it between 0 and 1/6, or cells may invert")
    _check_size(math.factorial(dim) * math.prod(n - 1 for n in counts))

    index = np.indices(counts).reshape(dim, -1).T
    free = (index > 0) & (index < np.array(counts) - 1)
    shift = np.random.default_rng(seed).uniform(-jitter, jitter, index.shape)
    points = np.pad((index + free * shift) * step, ((0, 0), (0, 3 - dim)))

    # Kuhn's division: one simplex for each order in which the axes lead across the cube.
    # Odd orders are left-handed, which exchanging two corners mends.
    strides = np.array([math.prod(counts[k + 1 :]) for k in range(dim)])
    paths = np.array([[0, *strides[list(order)].cumsum()] for order in permutations(range(dim))])
    odd = [np.linalg.det(np.eye(dim)[list(order)]) < 0 for order in permutations(range(dim))]
    paths[odd, :2] = paths[odd, 1::-1]
    corners = np.arange(len(points), dtype=np.int32).reshape(counts)[(slice(-1),) * dim]
    return Mesh(points, (corners.reshape(-1, 1, 1) + paths.astype(np.int32)).reshape(-1, dim + 1))


def _check_size(cells: float) -> None:
    if cells > MAX_CELLS:
        raise InputError(
            f"the mesh would have about {cells:.2g} cells, and the limit is {MAX_CELLS:,}; "
            "make it coarser or smaller"
        )


def _ellipsoid(axes: Floats, base: float, height: Floats, azimuth: Floats) -> Floats:
    """Points at a fraction `height` of the polar angle from the apex to the plane of the base."""
    polar = height * np.arccos(-base / axes[2])
    ring = np.sin(polar)
    return axes * np.column_stack([ring * np.cos(azimuth), ring * np.sin(azimuth), -np.cos(polar)])


def _cup(axes: Floats, base: float, spacing: float) -> tuple[Floats, Floats, Ints]:
    """Nearly equilateral triangles on a truncated ellipsoid, as height, azimuth and nodes.

    The rings are equally far apart and hold nodes in proportion to their length, so the
    triangles at the apex are like those elsewhere.
    """
    mean_axes = np.array([axes[:2].mean(), 0.0, axes[2]])
    samples = np.linspace(0.0, 1.0, 2001)
    meridian = _ellipsoid(mean_axes, base, samples, np.zeros_like(samples))
    arc = np.r_[0.0, np.linalg.norm(np.diff(meridian, axis=0), axis=1).cumsum()]
    rows = np.linspace(0.0, arc[-1], max(2, round(arc[-1] / spacing)) + 1)
    girth = 2 * np.pi * np.interp(rows, arc, meridian[:, 0])
    counts = np.maximum(np.rint(girth * math.sqrt(3) / 2 / spacing).astype(int), 6)
    counts[0] = 1
    first = np.r_[0, counts.cumsum()]
    turns = [(np.arange(n) + ring % 2 / 2) / n for ring, n in enumerate(counts)]

    fan = np.arange(counts[1])
    strips = [np.column_stack([0 * fan, 1 + fan, 1 + np.roll(fan, -1)])]
    for ring in range(1, len(rows) - 1):
        # Each edge of either ring makes a triangle with the other ring's current node, taken
        # in the order of the edges' midpoints.
        below, above = counts[ring : ring + 2]
        midpoints = np.r_[turns[ring] + 0.5 / below, turns[ring + 1] + 0.5 / above]
        upper = np.argsort(midpoints, kind="stable") >= below
        i, j = np.cumsum(~upper), np.cumsum(upper)
        lower_node, upper_node = first[ring] + i % below, first[ring + 1] + j % above
        left_behind = np.where(upper, np.roll(upper_node, 1), np.roll(lower_node, 1))
        strips.append(np.column_stack([lower_node, upper_node, left_behind]))
    height = np.repeat(np.interp(rows, arc, samples), counts)
    return height, 2 * np.pi * np.concatenate(turns), np.concatenate(strips)


def _extrude(triangles: Ints, nodes: int, layers: int) -> Ints:
    """Three tetrahedra per prism, layer by layer.

    Every side is cut from its lower-numbered node upwards, so neighbours agree on it.
    """
    a, b, c = np.sort(triangles, axis=1).astype(np.int32).T
    top_a, top_b, top_c = a + nodes, b + nodes, c + nodes
    prisms = np.column_stack([a, b, c, top_c, a, b, top_c, top_b, a, top_a, top_b, top_c])
    return (prisms + nodes * np.arange(layers, dtype=np.int32)[:, None, None]).reshape(-1, 4)


def _make_positive(points: Floats, cells: Ints) -> None:
    inverted = signed_volumes(points, cells) < 0
    cells[inverted, :2] = cells[inverted, 1::-1]
