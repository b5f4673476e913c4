"""Where a smooth activation map suggests that waves start, or that they go round."""

import numpy as np

from .._checks import Floats, Ints
from ..anatomy.edge_graph import EdgeGraph
from ..anatomy.simplices import connected
from ..anatomy.surface import areas
from ..anatomy.topology import side_ends
from .shell import Shell

MOST_TRIED = 24
ENDS = 0.05  # the share of the nodes that count as earliest, and as latest
BLOCKED, NEAR = 0.15, 0.2  # a speed in m/s, and a distance over the root of the area


def foci(shell: Shell, times: Floats, depth: Floats) -> Ints:
    """Nodes, earliest first, from which every path to an earlier node climbs by over `depth`."""
    start, end = side_ends(shell.triangles)
    lowest = np.ones(len(times), bool)
    lowest[np.where(times[start] > times[end], start, end)] = False
    minima = np.flatnonzero(lowest)
    minima = minima[np.argsort(times[minima], kind="stable")]
    ridge = np.maximum(times[start], times[end])
    found = [np.argmin(times)]
    for rank, node in enumerate(minima[:MOST_TRIED]):
        if node != found[0]:
            flooded = ridge <= times[node] + depth[node]
            basin = connected(len(times), start[flooded], end[flooded])
            if basin[node] not in basin[[found[0], *minima[:rank]]]:
                found.append(node)
    return np.array(found)


def early_meets_late(shell: Shell, times: Floats) -> bool:
    """Whether the map's two ends lie side by side, too close for a wave to join them."""
    early, late = np.quantile(times, [ENDS, 1 - ENDS])
    points, triangles = shell.points, shell.triangles
    reach = min(BLOCKED * (late - early), NEAR * areas(points, triangles).sum() ** 0.5)
    distance = EdgeGraph(points, triangles).distance(np.flatnonzero(times <= early), reach)
    return bool((distance[times >= late] < reach).any())
