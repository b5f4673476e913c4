"""Where a smooth activation map suggests that waves start."""

import numpy as np

from .._checks import Floats, Ints
from ..anatomy.topology import connected, side_ends
from .shell import Shell

MOST_TRIED = 24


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
