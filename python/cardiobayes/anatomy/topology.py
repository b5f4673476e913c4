"""How triangles join, and how to cut a surface open until it is a disc.

Side ``3 t + k`` of triangle t runs from its corner k to its corner k + 1, and that number also
names the corner. ``twin[side]`` is the side of the neighbour that it is glued to, or -1 on a rim.
"""

import numpy as np

from .._checks import Floats, Ints
from .simplices import connected, edge_keys
from .surface import areas


def following(sides: Ints) -> Ints:
    """The next side of the same triangle."""
    return sides - sides % 3 + (sides + 1) % 3


def side_ends(triangles: Ints) -> tuple[Ints, Ints]:
    """The node at which each side starts, and the one at which it ends."""
    return triangles.ravel(), triangles[:, [1, 2, 0]].ravel()


def twins(triangles: Ints) -> Ints:
    """Glue sides in pairs. An edge of three or more triangles is left unglued."""
    keys = edge_keys(*side_ends(triangles))
    order = np.argsort(keys)
    _, first, counts = np.unique(keys[order], return_index=True, return_counts=True)
    one, other = order[first[counts == 2]], order[first[counts == 2] + 1]
    twin = np.full(len(keys), -1)
    twin[one], twin[other] = other, one
    return twin


def pieces(twin: Ints) -> Ints:
    """A label for each triangle, shared by those that are glued together."""
    glued = np.flatnonzero(twin >= 0)
    return connected(len(twin) // 3, glued // 3, twin[glued] // 3)


def oriented(triangles: Ints) -> Ints:
    """The triangles, turned over where that makes neighbours agree."""
    twin, count = twins(triangles), len(triangles)
    side = np.flatnonzero(twin >= 0)
    disagree = triangles.flat[side] == triangles.flat[twin[side]]
    # Link the fronts (t) and backs (t + count) that continue each other.
    here, there = side // 3, twin[side] // 3
    sheet = connected(
        2 * count,
        np.r_[here, here + count],
        np.r_[there + count * disagree, there + count * ~disagree],
    )
    return np.where((sheet[:count] > sheet[count:])[:, None], triangles[:, ::-1], triangles)


def separate_fans(points: Floats, triangles: Ints, twin: Ints) -> tuple[Floats, Ints]:
    """New nodes, one for each fan of glued triangles. Triangles must be oriented alike."""
    side = np.flatnonzero(twin >= 0)
    node = connected(len(twin), side, following(twin[side]))
    copies = np.empty((node.max() + 1, 3))
    copies[node] = points[triangles.ravel()]
    return copies, node.reshape(-1, 3)


def rim_sides(triangles: Ints, twin: Ints) -> tuple[Ints, Ints]:
    """The unglued sides, and for each the place in that list of the next along its rim."""
    start, end = side_ends(triangles)
    sides = np.flatnonzero(twin < 0)
    leaving = np.empty(triangles.max() + 1, np.int64)
    leaving[start[sides]] = np.arange(len(sides))
    return sides, leaving[end[sides]]


def openings(points: Floats, triangles: Ints) -> tuple[Floats, Floats]:
    """The vector area and the centre of each rim. Triangles must be oriented alike."""
    twin = twins(triangles)
    points, triangles = separate_fans(points, triangles, twin)
    sides, after = rim_sides(triangles, twin)
    loop = connected(len(sides), np.arange(len(sides)), after)
    a, b = (points[ends[sides]] for ends in side_ends(triangles))
    length = np.linalg.norm(b - a, axis=1, keepdims=True) + 1e-300
    terms = np.hstack([np.cross(a, b) / 2, length * (a + b) / 2, length])
    sums = np.column_stack([np.bincount(loop, term) for term in terms.T]).astype(float)
    return sums[:, :3], sums[:, 3:6] / sums[:, 6:]


def fill_holes(
    points: Floats, triangles: Ints, twin: Ints, largest: float
) -> tuple[Floats, Ints, Ints]:
    """Close each hole of at most `largest` area with a fan of triangles about its centre."""
    sides, after = rim_sides(triangles, twin)
    if not len(sides):
        return points, triangles, twin
    start, end = (ends[sides] for ends in side_ends(triangles))
    hole = connected(len(sides), np.arange(len(sides)), after)
    centres = np.column_stack([np.bincount(hole, x) for x in points[start].T])
    fans = np.column_stack([end, start, len(points) + hole])
    points = np.vstack([points, centres / np.bincount(hole)[:, None]])
    small = (np.bincount(hole, areas(points, fans)) <= largest)[hole]
    first_side = len(twin) + 3 * (np.cumsum(small) - 1)
    twin = np.r_[twin, np.full(3 * small.sum(), -1)]
    for one, other in ((sides, first_side), (first_side + 2, first_side[after] + 1)):
        twin[one[small]], twin[other[small]] = other[small], one[small]
    return points, np.vstack([triangles, fans[small]]), twin


def cut_to_disc(points: Floats, triangles: Ints, twin: Ints) -> Ints:
    """Unglue short paths that join all rims and open all handles. The surface needs a rim.

    Grow shortest paths from the rims. Of the other edges keep glued a tree that spans the
    triangles, preferring those far from any rim. Each edge left over, with the paths from its
    two ends, is one cut: the tree-cotree decomposition.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree

    start, end = side_ends(triangles)
    side = np.flatnonzero(twin > np.arange(len(twin)))
    rim = np.flatnonzero(twin < 0)
    if len(np.unique(triangles)) - len(side) - len(rim) + len(triangles) == 1:
        return twin  # Euler's characteristic says that it is a disc already
    a, b = start[side], end[side]
    length = np.linalg.norm(points[a] - points[b], axis=1) + 1e-9
    graph = csr_array((length, (a, b)), shape=(len(points),) * 2)
    distance, parent, _ = dijkstra(
        graph, directed=False, indices=start[rim], return_predecessors=True, min_only=True
    )
    path_edge = np.full(len(points), -1)
    for child, other in ((a, b), (b, a)):
        towards_rim = np.flatnonzero(parent[child] == other)
        path_edge[child[towards_rim]] = towards_rim

    # Ranks serve as weights, so that the tree's weights say which edges it took.
    free = np.setdiff1d(np.arange(len(side)), path_edge)
    free = free[np.argsort(-(distance[a] + length + distance[b])[free])]
    left, right = side[free] // 3, twin[side[free]] // 3
    once = np.unique(edge_keys(left, right), return_index=True)[1]
    dual = csr_array((once + 1.0, (left[once], right[once])), shape=(len(triangles),) * 2)
    cuts = [np.delete(free, minimum_spanning_tree(dual).data.astype(int) - 1)]
    tips = np.r_[a[cuts[0]], b[cuts[0]]]
    while len(tips := tips[parent[tips] >= 0]):
        cuts.append(path_edge[tips])
        tips = np.unique(parent[tips])
    cut = side[np.concatenate(cuts)]
    opened = twin.copy()
    opened[cut] = opened[twin[cut]] = -1
    return opened
