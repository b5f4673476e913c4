"""Diffusion between the nodes of a mesh, by linear elements with a lumped mass."""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

from .._checks import Bools, Floats, Ints
from ..anatomy.fem import shape_gradients

SORTED_TOGETHER = 128  # nodes


class Elements(NamedTuple):
    """Of one block's cells."""

    slopes: Floats  # (cells, corners, 3), the gradients of the hat functions
    size: Floats
    products: Floats  # (cells, pairs), of the gradients at each ordered pair of corners


class Conduction:
    """The pattern that all tissues on one mesh share. It has an entry for each ordered pair of
    neighbours, and its nodes are renumbered so that neighbours are close in memory.

    Attributes
    ----------
    order : the user's number for each of the solver's nodes
    row_start, rows, columns : the pattern, in the solver's numbers
    """

    def __init__(self, nodes: int, blocks: list[Ints], *, by_degree: bool) -> None:
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        self._blocks = blocks
        self._pairs = [np.array(list(permutations(range(b.shape[1]), 2))).T for b in blocks]
        first, second = (
            np.concatenate([b[:, p[k]].ravel() for b, p in zip(blocks, self._pairs, strict=True)])
            for k in (0, 1)
        )
        graph = csr_array((np.ones(len(first), bool), (first, second)), shape=(nodes, nodes))
        self.order = reverse_cuthill_mckee(graph, symmetric_mode=True)
        if by_degree:  # runs of rows of one length spare the processor mispredicted branches
            pairs = (np.diff(graph.indptr)[self.order] + 1) // 2
            self.order = self.order[np.lexsort((pairs, np.arange(nodes) // SORTED_TOGETHER))]
        self.place = np.empty(nodes, np.int64)
        self.place[self.order] = np.arange(nodes)
        keys, self._entry = np.unique(
            self.place[first] * nodes + self.place[second], return_inverse=True
        )
        self.rows, self.columns = np.divmod(keys, nodes)
        self.row_start = self.rows.searchsorted(np.arange(nodes + 1))

    def elements(self, points: Floats) -> list[Elements]:
        found = []
        for block, (i, j) in zip(self._blocks, self._pairs, strict=True):
            slopes, size = shape_gradients(points, block)
            products = np.einsum("npx,npx->np", slopes[:, i], slopes[:, j])
            # What rounding leaves of a right angle would cost as much as a true neighbour.
            products[np.abs(products) < 1e-10 * np.abs(products).max(axis=1, keepdims=True)] = 0
            found.append(Elements(slopes, size, products))
        return found

    def spacing_squared(self, points: Floats, elements: list[Elements]) -> Floats:
        """At each of the user's nodes, the squared spacing of the cable that slows a front as much.

        The leading error is the fourth moment of the stencil over its second. On a surface the
        mean over directions brings a factor ⟨cos⁴⟩ / ⟨cos²⟩ = 3 / 4.
        """
        spacings = []
        for block, (i, j), cells in zip(self._blocks, self._pairs, elements, strict=True):
            edges = points[block[:, i]] - points[block[:, j]]
            squares = np.einsum("npx,npx->np", edges, edges)
            moment = np.abs(cells.products) * squares
            mean = (moment * squares).sum(axis=1) / np.maximum(moment.sum(axis=1), 1e-300)
            spacings.append(mean * 3 / (block.shape[1] + 1))
        return self.node_means(elements, np.concatenate(spacings))

    def node_means(self, elements: list[Elements], per_cell: Floats) -> Floats:
        """The mean by size over the cells at each of the user's nodes; 1 where there are none."""
        sizes = [cells.size for cells in elements]
        parts = np.split(per_cell * np.concatenate(sizes), np.cumsum([*map(len, sizes)])[:-1])
        total = self._at_nodes(sizes)
        return np.divide(self._at_nodes(parts), total, out=np.ones_like(total), where=total > 0)

    def fibre_spacings(
        self, points: Floats, elements: list[Elements], fibres: Floats, ratio: Floats
    ) -> Floats:
        """(2, nodes): the same for fronts that move along the fibres, and across them.

        Across oblique fibres it is smaller, and can be negative: the mesh hastens such a front.
        """
        spacings = []
        stencils = self._stencils(elements, fibres, ratio)
        for block, (i, j), (cells, stencil) in zip(
            self._blocks, self._pairs, stencils, strict=True
        ):
            edges = points[block[:, i]] - points[block[:, j]]
            along = np.einsum("npx,nx->np", edges, fibres[cells]) ** 2
            across = np.einsum("npx,npx->np", edges, edges) - along
            # The stencil's second moments are 2 along the fibres and 2 ratio across them.
            moments = [(stencil * squares**2).sum(axis=1) / 2 for squares in (along, across)]
            spacings.append([moments[0], moments[1] / ratio[cells]])
        return np.array([self.node_means(elements, row) for row in np.hstack(spacings)])

    def weights(
        self,
        elements: list[Elements],
        diffusivity: Floats,
        fibres: Floats | None,
        ratio: Floats,
    ) -> tuple[Floats, Bools]:
        """The rate per ms of each entry, and which of the user's nodes have a conducting cell.

        `diffusivity` is per cell and along the unit `fibres`; across them it is `ratio` of that.
        """
        local, masses = [], []
        stencils = self._stencils(elements, fibres, ratio)
        for (slopes, size, _), (cells, stencil) in zip(elements, stencils, strict=True):
            local.append(((size * diffusivity[cells])[:, None] * stencil).ravel())
            masses.append(size * (diffusivity[cells] > 0) / slopes.shape[1])
        mass = self._at_nodes(masses)
        stiffness = np.bincount(self._entry, np.concatenate(local)) * (self.rows != self.columns)
        return stiffness / np.where(mass > 0, mass, 1.0)[self.order][self.rows], mass > 0

    def _stencils(
        self, elements: list[Elements], fibres: Floats | None, ratio: Floats
    ) -> Iterator[tuple[slice, Floats]]:
        """Each block's cells, and -∇φᵢ · M ∇φⱼ for their pairs of corners, with M = 1 along."""
        start = 0
        for (i, j), (slopes, size, products) in zip(self._pairs, elements, strict=True):
            cells = slice(start, start := start + len(size))
            if fibres is not None:
                along = np.einsum("nkx,nx->nk", slopes, fibres[cells])
                share = ratio[cells, None]
                products = share * products + (1 - share) * along[:, i] * along[:, j]
            yield cells, -products

    def fastest_rates(self, weights: Floats) -> Floats:
        """Gershgorin's bound on the eigenvalues, for each of the solver's nodes."""
        total, size = (np.bincount(self.rows, w, len(self.order)) for w in (weights, abs(weights)))
        return np.abs(total) + size

    def _at_nodes(self, per_cell: list[Floats]) -> Floats:
        sums = [
            np.bincount(block.ravel(), values.repeat(block.shape[1]), len(self.order))
            for block, values in zip(self._blocks, per_cell, strict=True)
        ]
        return np.sum(sums, axis=0)
