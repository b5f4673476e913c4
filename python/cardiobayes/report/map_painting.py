"""One view of a map, as flat polygons painted from back to front.

Matplotlib's 3D axes order whole collections, so points behind the heart would show through it.
Here triangles, strokes and dots are ordered together.
"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import TriMesh
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.tri import Triangulation

from .._checks import Floats, Ints
from .colours import GREY, INK, WHITE
from .content import Map, Scale, Shape, View

CORNERS = 12  # of a dot
PIXELS = 340  # across a view, which gives overlays the sizes that they have on the page
LINE_WIDTH = 3.0


def colouring(scale: Scale) -> ScalarMappable:
    colours = LinearSegmentedColormap.from_list("scale", list(scale.colours))
    return ScalarMappable(Normalize(scale.low, scale.high), colours.with_extremes(bad=GREY))


def paint(axes: Axes, drawn: Map, shape: Shape, view: View) -> None:
    right = np.cross(shape.up, view.towards_eye)
    right /= np.linalg.norm(right)
    frame = np.column_stack([right, np.cross(view.towards_eye, right), view.towards_eye])
    points = shape.points @ frame  # across, up, and towards the eye
    pixel = 2 * view.radius / PIXELS

    count = len(shape.triangles)
    faces, lines = view.cells[view.cells < count], view.cells[view.cells >= count]
    triangles, ends = shape.triangles[faces], shape.lines[lines - count]
    corners = points[triangles]
    sides = corners[:, 1:] - corners[:, :1]
    normals = np.cross(sides[:, 0], sides[:, 1])
    facing = np.abs(normals[:, 2]) / (np.linalg.norm(normals, axis=1) + 1e-30)
    shaded = _cell_colours(drawn, faces, triangles)
    shaded[:, :3] *= 0.68 + 0.32 * facing[:, None]
    layers = [
        (corners, shaded),
        (_strokes(points[ends], LINE_WIDTH * pixel), _cell_colours(drawn, lines, ends)),
    ]

    # What lies on the surface must be painted after the triangles around it.
    lift = np.array([0, 0, np.median(np.linalg.norm(sides, axis=2))])
    for number, overlay in enumerate(drawn.overlays):
        rows = np.isin(overlay.cells, view.cells)
        positions = overlay.positions[rows] @ frame + lift * (1 + number / 4)
        colour = overlay.colour
        colours = _colours(drawn, colour if isinstance(colour, str) else colour[rows], rows.sum())
        if positions.ndim == 3:
            layers.append((_strokes(positions, overlay.size * pixel), colours))
            continue
        if overlay.size > 4:
            rims = _discs(positions, (overlay.size + 2) * pixel)
            layers.append((rims, _colours(drawn, INK, len(rims))))
        layers.append((_discs(positions, overlay.size * pixel), colours))

    # Each polygon is a fan of triangles at its own mean depth.
    fans = [
        (p[:, [0, k, k + 1], :2], p[..., 2].mean(axis=1), c)
        for p, c in layers
        for k in range(1, p.shape[1] - 1)
    ]
    outlines, depths, colours = map(np.concatenate, zip(*fans, strict=True))
    order, vertices = np.argsort(depths, kind="stable"), outlines.reshape(-1, 2)
    flat = Triangulation(vertices[:, 0], vertices[:, 1], 3 * order[:, None] + np.arange(3))
    # Other collections make an object of each polygon. Vector files would hold every hidden one.
    painted = TriMesh(flat, facecolors=colours.repeat(3, axis=0), rasterized=True)
    axes.add_collection(painted, autolim=False)
    low, high = outlines.min(axis=(0, 1)), outlines.max(axis=(0, 1))
    (x, y), half = (low + high) / 2, 0.52 * (high - low).max()
    axes.set(xlim=(x - half, x + half), ylim=(y - half, y + half))
    axes.set_aspect("equal")
    axes.set_axis_off()


def legend_handles(drawn: Map) -> list[Line2D]:
    handles = []
    for overlay in drawn.overlays:
        colour = overlay.colour if isinstance(overlay.colour, str) else WHITE
        handle = Line2D([], [], color=colour, label=overlay.name)
        if overlay.positions.ndim == 2:
            handle.set(linestyle="", marker="o", markeredgecolor=INK, markersize=overlay.size / 1.5)
        handles.append(handle)
    return handles


def _cell_colours(drawn: Map, cells: Ints, nodes: Ints) -> Floats:
    if drawn.values is None:
        return _colours(drawn, GREY, len(cells))
    values = drawn.values[cells] if drawn.per == "cell" else drawn.values[nodes].mean(axis=1)
    return _colours(drawn, values, len(cells))


def _colours(drawn: Map, colour: str | Floats, count: int) -> Floats:
    if isinstance(colour, str):
        return to_rgba_array(colour).repeat(count, axis=0)
    assert drawn.scale
    return np.asarray(colouring(drawn.scale).to_rgba(np.ma.masked_invalid(colour)))


def _strokes(ends: Floats, width: float) -> Floats:
    across = np.cross(ends[:, 1] - ends[:, 0], (0, 0, 1))
    across *= width / 2 / (np.linalg.norm(across, axis=1, keepdims=True) + 1e-30)
    return ends[:, [0, 1, 1, 0]] + across[:, None] * np.array([1, 1, -1, -1])[:, None]


def _discs(centres: Floats, diameter: float) -> Floats:
    angle = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)
    circle = np.column_stack([np.cos(angle), np.sin(angle), np.zeros(CORNERS)])
    return centres[:, None] + circle * diameter / 2
