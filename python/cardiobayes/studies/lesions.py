"""Ablation plans as the cells that they stop from conducting, and whether their lines block."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Bools, Ints
from ..anatomy.edge_graph import EdgeGraph, node_pieces
from ..anatomy.mesh import Mesh
from ..anatomy.projection import Projector
from ..anatomy.simplices import edge_keys
from ..anatomy.surface import areas
from ..anatomy.topology import side_ends
from ..errors import InputError, naming
from ..forward.monodomain import scar_cells
from .block import FARTHEST

MOST_POINTS, MOST_LINES, WIDEST = 1000, 200, 30.0
LEAST_FLANK = 0.15  # of the largest; smaller scraps of tissue beside a line are not its sides


@dataclass(frozen=True, eq=False)
class Lesion:
    """A line of ablation along the shortest way over the surface from each point to the next.

    Parameters
    ----------
    path : (n, 3) positions in mm, or (n,) node numbers. Repeat the first at the end for a ring.
    width : mm. A line is never narrower than the cells on both sides of its nodes.
    """

    path: ArrayLike
    width: float = 2.0
    name: str | None = None


Plan = Lesion | ArrayLike | Sequence[Lesion | ArrayLike] | None


@dataclass(frozen=True)
class Line:
    """`blocks` is true if no conducting tissue joins the line's two sides at the line: it is a
    ring, or each end meets an opening, scar or another lesion."""

    name: str
    blocks: bool


@dataclass(frozen=True)
class Ablation:
    cells: Bools
    lines: list[Line]
    area: float  # mm²


def nearest_nodes(mesh: Mesh, name: str, places: ArrayLike) -> Ints:
    """The nodes that stand for (n, 3) positions, or (n,) node numbers themselves."""
    given = _checks.finite(name, places)
    if not 0 < given.size <= 3 * MOST_POINTS or given.ndim not in (1, 2):
        raise InputError(f"{name} must hold from 1 to {MOST_POINTS} positions or node numbers")
    if given.ndim == 1:
        return _checks.indices(name, given, mesh.n_points)
    landed = Projector(mesh.points, mesh.cells)(
        _checks.coordinates(name, given, (None, 3)), threads=1
    )
    if landed.distance.max() > FARTHEST:
        raise InputError(
            f"{name}[{landed.distance.argmax()}] is {landed.distance.max():.0f} mm from the "
            "surface; give positions on it, in mm"
        )
    return landed.nodes[np.arange(len(given)), landed.weights.argmax(axis=1)]


def ablate(mesh: Mesh, plan: Plan, scar: Bools | None = None) -> Ablation:
    """Lay a plan on a surface that may have `scar` cells already.

    A plan is a list of `Lesion`s and of masks per cell or node, or one of those. Each connected
    piece of a mask counts as a line.
    """
    triangles, graph = mesh.cells, EdgeGraph(mesh.points, mesh.cells)
    whole_mask = isinstance(plan, list | tuple) and len(plan) > 0 and np.isscalar(plan[0])
    items: Sequence[Any] = plan if isinstance(plan, list | tuple) and not whole_mask else [plan]
    lines: list[tuple[str, Bools, list[int] | None]] = []
    for number, item in enumerate([] if plan is None else items, 1):
        if isinstance(item, Lesion):
            with naming(name := item.name or f"line {number}"):
                lines.append((name, *_drawn(mesh, graph, item)))
            continue
        if _checks.floats(f"lesion {number}", item).ndim != 1:
            raise InputError(f"lesion {number} is not a mask; give a path as cb.Lesion(path)")
        mask = scar_cells(mesh, item, f"lesion {number}")
        piece = node_pieces(mesh.n_points, triangles[mask])[triangles[:, 0]]
        for count, label in enumerate(np.unique(piece[mask])[: MOST_LINES + 1], 1):
            lines.append((f"lesion {number}, piece {count}", mask & (piece == label), None))
        if len(lines) > MOST_LINES:
            raise InputError(f"there are over {MOST_LINES} lines; give scattered patches as scar")
    cells = np.any([np.zeros(len(triangles), bool), *(mask for _, mask, _ in lines)], axis=0)
    dead = cells if scar is None else cells | scar
    tested = [Line(name, _blocks(mesh, graph, mask, ends, dead)) for name, mask, ends in lines]
    return Ablation(cells, tested, float(areas(mesh.points, triangles[cells]).sum()))


def _drawn(mesh: Mesh, graph: EdgeGraph, lesion: Lesion) -> tuple[Bools, list[int]]:
    """The line's cells, and its two end nodes."""
    width = float(_checks.finite("width", lesion.width, ()))
    if not 0 <= width <= WIDEST:
        raise InputError(f"width is {width:g}; give from 0 to {WIDEST:g} mm")
    stops = nearest_nodes(mesh, "path", lesion.path).tolist()
    nodes = stops[:1]
    for number, (start, end) in enumerate(pairwise(stops)):
        if not (route := graph.route(start, end)):
            raise InputError(
                f"points {number} and {number + 1} lie on separate pieces of the mesh; move one"
            )
        nodes += route
    distance = graph.distance(nodes, width + graph.lengths.max())[mesh.cells]
    cells = (distance.min(axis=1) == 0) | (distance.mean(axis=1) <= width / 2)
    return cells, [stops[0], stops[-1]]


def _blocks(
    mesh: Mesh, graph: EdgeGraph, cells: Bools, ends: list[int] | None, dead: Bools
) -> bool:
    """Look at the band of cells that touch the line. Without its parts round the two ends, the
    band falls into flanks. The line blocks if the band's conducting cells do not join those."""
    triangles, count = mesh.cells, mesh.n_points
    own = np.unique(triangles[cells])
    band = np.isin(triangles, own).any(axis=1) & ~cells
    if not band.any():
        return bool(len(own))
    flanks = _flanks(count, triangles[band])
    edges = len(np.unique(edge_keys(*side_ends(triangles[cells]))))
    is_ring = len(own) - edges + cells.sum() < 1 and len(flanks) > 1  # Euler's characteristic
    if not is_ring:
        if ends is None:  # the two nodes that are farthest apart
            ends = [own[graph.distance(own[:1])[own].argmax()]]
            ends.append(own[graph.distance(ends)[own].argmax()])
        half_width = graph.distance(np.intersect1d(own, triangles[band]))[own].max()
        reach = 2 * half_width + 2 * np.median(graph.lengths)
        away = (graph.distance(ends, reach) > reach)[triangles].all(axis=1)
        flanks = max(_flanks(count, triangles[band & away]), flanks, key=len)
    live = node_pieces(count, triangles[band & ~dead])
    reached = np.concatenate([np.setdiff1d(live[flank], [-1]) for flank in flanks])
    return len(flanks) > 1 and len(np.unique(reached)) == len(reached)


def _flanks(nodes: int, triangles: Ints) -> list[Bools]:
    labels = node_pieces(nodes, triangles)
    found, sizes = np.unique(labels[labels >= 0], return_counts=True)
    return [labels == label for label in found[sizes >= LEAST_FLANK * sizes.max(initial=0)]]
