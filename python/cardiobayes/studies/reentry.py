"""Whether activity outlasts the pacing, what kind it is, and where its circuit runs."""

from dataclasses import dataclass, field

import numpy as np

from .._checks import Bools, Floats, Ints
from ..anatomy.edge_graph import EdgeGraph, walk_back
from ..anatomy.mesh import Mesh
from ..anatomy.simplices import connected
from ..anatomy.topology import oriented, side_ends, twins

NONE, MACRO, FUNCTIONAL, FIBRILLATION = OUTCOMES = ("none", "macro", "functional", "fibrillation")
STILL_ACTIVE = 50.0  # ms; during re-entry some node activates in any such time
SETTLING = 0.4  # the share of the watch that is left out of the cycle length
IRREGULAR = 0.1  # the cycle length's sd over its mean, at the median node
LONGEST_DELAY = 25.0  # ms; neighbours further apart than this have a line of block between them
MOST_CROSSINGS = 48  # places on the front from which the circuit is sought
BESIDE = 3.0  # mm; this near a circuit counts as on it
ANCHORED = 1 / 3  # the share of a macro-re-entry's circuit that runs beside obstacles


@dataclass(frozen=True)
class Rhythm:
    """`pathway` holds the nodes beside the circuit, and `around` names what it goes round."""

    outcome: str = NONE
    cycle: float = np.nan
    around: str = ""
    pathway: Ints = field(default_factory=lambda: np.empty(0, np.int32))


class Obstacles:
    """Names the holes in a surface's conducting tissue. Its own openings are numbered from the
    longest rim to the shortest."""

    def __init__(self, mesh: Mesh, sound: Bools | None = None) -> None:
        """`sound` is false for repeated and stray cells, whose sides would pass for rims."""
        sound = np.ones(mesh.n_cells, bool) if sound is None else sound
        self._points, self._triangles, self._sound = mesh.points, mesh.cells.copy(), sound
        self._triangles[sound] = oriented(mesh.cells[sound])
        start, end, loop = self._rims(sound)
        length = np.bincount(loop, np.linalg.norm(mesh.points[start] - mesh.points[end], axis=1))
        rims = [start[loop == label] for label in np.argsort(-length, kind="stable")]
        self.openings = {f"opening {number}": nodes for number, nodes in enumerate(rims, 1)}

    def _rims(self, live: Bools) -> tuple[Ints, Ints, Ints]:
        """The two ends of each side on a rim, all running the same way round, and its rim."""
        triangles = self._triangles[live]
        start, end = (ends[twins(triangles) < 0] for ends in side_ends(triangles))
        loop = np.unique(connected(len(self._points), start, end)[start], return_inverse=True)[1]
        return start, end, loop

    def rhythm(
        self, activations: Floats, watch: tuple[float, float], scar: Bools, lesions: Bools
    ) -> Rhythm:
        """Classify upstrokes (beats, nodes) over the `watch` that follows the last stimulus."""
        begin, finish = watch
        times = np.where(np.isfinite(activations), activations, np.nan)
        latest = np.fmax.reduce(times, axis=0)
        if not (latest > finish - STILL_ACTIVE).any():
            return Rhythm()
        gaps = np.where(
            times[1:] > begin + SETTLING * (finish - begin), np.diff(times, axis=0), np.nan
        )
        gaps = gaps[:, np.isfinite(gaps).any(axis=0)]
        if not gaps.size:  # one slow wave that has yet to finish
            return Rhythm()
        cycle = float(np.median(np.nanmean(gaps, axis=0)))
        live = self._sound & ~(scar | lesions)
        graph = EdgeGraph(self._points, self._triangles[live])
        circuit = _circuit(graph, finish - latest, cycle)
        beside = np.isfinite(graph.distance(circuit, BESIDE))
        pathway = np.flatnonzero(beside).astype(np.int32)
        if np.median(np.nanstd(gaps, axis=0) / np.nanmean(gaps, axis=0)) >= IRREGULAR:
            return Rhythm(FIBRILLATION, cycle, "", pathway)

        # The phase of activation gains a whole turn round an obstacle that the wave goes round.
        start, end, loop = self._rims(live)
        turns = np.nan_to_num((latest[end] - latest[start]) / cycle)
        wound = np.abs(np.bincount(loop, turns - np.round(turns))) > 0.5
        anchors = start[(wound & (np.bincount(loop, beside[start]) > 0))[loop]]
        if (
            not len(anchors)
            or np.isfinite(graph.distance(start, BESIDE)[circuit]).mean() < ANCHORED
        ):
            return Rhythm(FUNCTIONAL, cycle, "", pathway)
        names = [name for name, rim in self.openings.items() if np.isin(rim, anchors).any()]
        for name, cells in (("lesion", lesions), ("scar", scar)):
            names += [name] * bool(np.isin(anchors, self._triangles[cells]).any())
        return Rhythm(MACRO, cycle, " + ".join(names), pathway)


def _circuit(graph: EdgeGraph, age: Floats, cycle: float) -> Ints:
    """The shortest closed walk that goes with the wave all the way; empty if there is none.

    `age` is the time since each node's last upstroke. The wave has passed from a node to a
    slightly younger neighbour, and is about to pass from a young node to an old one: those edges
    are its front. Every circuit crosses the front, so the search starts there.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components, dijkstra

    edges = graph.matrix.tocoo()
    delay = age[edges.row] - age[edges.col]
    for longest in (LONGEST_DELAY, cycle / 2):
        front = (age[edges.row] <= longest) & (delay < -cycle / 2)
        kept = front | ((delay > 0) & (delay <= longest))
        ways = csr_array((edges.data[kept], (edges.row[kept], edges.col[kept])), shape=edges.shape)
        loops = connected_components(ways, connection="strong")[1]
        crossings = np.flatnonzero(front & (loops[edges.row] == loops[edges.col]))
        if len(crossings):
            crossings = crossings[:: -(-len(crossings) // MOST_CROSSINGS)]
            tails, heads = edges.row[crossings], edges.col[crossings]
            length, before = dijkstra(ways, indices=heads, return_predecessors=True)
            best = length[np.arange(len(tails)), tails].argmin()
            return np.array(walk_back(before[best], int(tails[best])))
    return np.empty(0, int)
