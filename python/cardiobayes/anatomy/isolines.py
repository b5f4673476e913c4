"""Level lines of a field that is linear on each triangle."""

import numpy as np

from .._checks import Floats, Ints


def isolines(points: Floats, triangles: Ints, values: Floats, step: float) -> tuple[Floats, Ints]:
    """Segments (n, 2, 3) where `values` is a multiple of `step`, and the triangle of each.

    Triangles with a corner that is not finite have none.
    """
    rows = np.flatnonzero(np.isfinite(values)[triangles].all(axis=1))
    nodes = np.take_along_axis(triangles[rows], values[triangles[rows]].argsort(axis=1), axis=1)
    heights = values[nodes] / step
    # A triangle owns the levels in (lowest, highest], so one along an edge is drawn once.
    first = np.floor(heights[:, 0]) + 1
    counts = (np.floor(heights[:, 2]) + 1 - first).astype(int)
    owner = np.repeat(np.arange(len(rows)), counts)
    level = first[owner] + np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    heights, corners, each = heights[owner], points[nodes[owner]], np.arange(len(owner))

    def crossing(a: Ints | int, b: Ints | int) -> Floats:
        share = (level - heights[each, a]) / (heights[each, b] - heights[each, a])
        return corners[each, a] + share[:, None] * (corners[each, b] - corners[each, a])

    upper = (level > heights[:, 1]).astype(int)
    return np.stack([crossing(0, 2), crossing(upper, upper + 1)], axis=1), rows[owner]
