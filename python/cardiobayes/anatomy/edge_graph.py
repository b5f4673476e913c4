"""Distances and connections along the edges of a surface."""

import numpy as np

from .._checks import Floats, Ints
from .simplices import connected
from .surface import edges
from .topology import side_ends


class EdgeGraph:
    """Paths follow edges, so they are a few per cent longer than true geodesics."""

    def __init__(self, points: Floats, triangles: Ints) -> None:
        from scipy.sparse import csr_array

        low, high = edges(triangles)[0].T
        self.lengths = np.linalg.norm(points[low] - points[high], axis=1) + 1e-9
        ends = np.r_[low, high].astype(np.int32), np.r_[high, low].astype(np.int32)
        self.matrix = csr_array((np.tile(self.lengths, 2), ends), shape=(len(points),) * 2)

    def distance(self, sources: Ints | list[int], limit: float = np.inf) -> Floats:
        """From the nearest source to each node; inf beyond `limit`."""
        from scipy.sparse.csgraph import dijkstra

        return dijkstra(self.matrix, indices=np.asarray(sources), limit=limit, min_only=True)

    def route(self, start: int, end: int) -> list[int]:
        """The nodes of the shortest path; empty if there is none."""
        from scipy.sparse.csgraph import dijkstra

        towards = dijkstra(self.matrix, indices=[end], return_predecessors=True, min_only=True)[1]
        nodes = walk_back(towards, start)
        return nodes if nodes[-1] == end else []


def walk_back(predecessors: Ints, node: int) -> list[int]:
    """From a node to the root of a tree of shortest paths."""
    nodes = [node]
    while predecessors[nodes[-1]] >= 0:
        nodes.append(int(predecessors[nodes[-1]]))
    return nodes


def node_pieces(nodes: int, triangles: Ints) -> Ints:
    """A label for each node, shared by those that the triangles join, even at one corner only.

    Nodes of no triangle get -1.
    """
    labels = connected(nodes, *side_ends(triangles))
    return np.where(np.bincount(triangles.ravel(), minlength=nodes) > 0, labels, -1)
