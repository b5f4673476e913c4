"""Diffusion between the nodes of a mesh, by linear elements with a lumped mass."""

from itertools import permutations

import numpy as np

from .._checks import Bools, Floats, Ints
from ..anatomy.fem import shape_gradients

SORTED_TOGETHER = 128  # nodes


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

    def elements(self, points: Floats) -> list[tuple[Floats, Floats]]:
        """The gradients and sizes of each block's cells."""
        return [shape_gradients(points, block) for block in self._blocks]

    def spacing_squared(self, points: Floats, elements: list[tuple[Floats, Floats]]) -> Floats:
        """At each of the user's nodes, the squared spacing of the cable that slows a front as much.

        The leading error is the fourth moment of the stencil over its second. On a surface the
        mean over directions brings a factor ⟨cos⁴⟩ / ⟨cos²⟩ = 3 / 4.
        """
        spacings = []
        for block, (i, j), (slopes, _) in zip(self._blocks, self._pairs, elements, strict=True):
            edges = points[block[:, i]] - points[block[:, j]]
            squares = np.einsum("npx,npx->np", edges, edges)
            moment = np.abs(np.einsum("npx,npx->np", slopes[:, i], slopes[:, j])) * squares
            mean = (moment * squares).sum(axis=1) / np.maximum(moment.sum(axis=1), 1e-300)
            spacings.append(mean * 3 / (block.shape[1] + 1))
        return self.node_means(elements, np.concatenate(spacings))

    def node_means(self, elements: list[tuple[Floats, Floats]], per_cell: Floats) -> Floats:
        """The mean by size over the cells at each of the user's nodes; 1 where there are none."""
        sizes = [size for _, size in elements]
        parts = np.split(per_cell * np.concatenate(sizes), np.cumsum([*map(len, sizes)])[:-1])
        total = self._at_nodes(sizes)
        return np.divide(self._at_nodes(parts), total, out=np.ones_like(total), where=total > 0)

    def weights(
        self,
        elements: list[tuple[Floats, Floats]],
        diffusivity: Floats,
        fibres: Floats | None,
        ratio: Floats,
    ) -> tuple[Floats, Bools]:
        """The rate per ms of each entry, and which of the user's nodes have a conducting cell.

        `diffusivity` is per cell and along the unit `fibres`; across them it is `ratio` of that.
        """
        local, masses, start = [], [], 0
        for (i, j), (slopes, size) in zip(self._pairs, elements, strict=True):
            cells = slice(start, start := start + len(size))
            products = np.einsum("npx,npx->np", slopes[:, i], slopes[:, j])
            if fibres is not None:
                along = np.einsum("nkx,nx->nk", slopes, fibres[cells])
                share = ratio[cells, None]
                products = share * products + (1 - share) * along[:, i] * along[:, j]
            local.append((-(size * diffusivity[cells])[:, None] * products).ravel())
            masses.append(size * (diffusivity[cells] > 0) / slopes.shape[1])
        mass = self._at_nodes(masses)
        stiffness = np.bincount(self._entry, np.concatenate(local)) * (self.rows != self.columns)
        return stiffness / np.where(mass > 0, mass, 1.0)[self.order][self.rows], mass > 0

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
