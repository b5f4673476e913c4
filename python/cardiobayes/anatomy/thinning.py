"""Coarsening a surface for display, by merging nearby nodes."""

import numpy as np

from .._checks import Floats, Ints
from .simplices import connected


def thin(points: Floats, blocks: list[Ints], most: int) -> list[tuple[Ints, Ints]]:
    """For each block of triangles or lines, the rows that survive and their new corners.

    At most `most` cells are left in all. Nodes that are joined within one cube of a lattice merge
    into the most central of them. So no holes open, the two sides of a thin wall stay apart, and
    every corner is an original node, whose values need no interpolation.
    """
    total = sum(map(len, blocks))
    if total <= most:
        return [(np.arange(len(block)), block) for block in blocks]
    pairs = np.vstack(
        [block[:, k - 1 : k + 1] for block in blocks for k in range(1, block.shape[1])]
    )
    sample = points[pairs[:: 1 + len(pairs) // 10_000]]
    size = np.linalg.norm(sample[:, 0] - sample[:, 1], axis=1).mean() + 1e-9
    while True:
        size *= 1.1 * np.sqrt(total / most)
        leader = _leaders(points, pairs, size)
        kept: list[tuple[Ints, Ints]] = []
        for block in blocks:
            merged = leader[block]
            rows = np.flatnonzero((merged != np.roll(merged, 1, axis=1)).all(axis=1))
            kept.append((rows, merged[rows]))
        total = sum(len(rows) for rows, _ in kept)
        if total <= most:
            return kept


def _leaders(points: Floats, pairs: Ints, size: float) -> Ints:
    """The node that each one merges into."""
    index = ((points - points.min(axis=0)) / size).astype(np.int64)
    cube = np.ravel_multi_index(tuple(index.T), index.max(axis=0) + 1)
    a, b = pairs[cube[pairs[:, 0]] == cube[pairs[:, 1]]].T
    group = connected(len(points), a, b)
    count = group.max() + 1
    sums = np.column_stack([np.bincount(group, axis) for axis in points.T])
    offset = np.sum((points - (sums / np.bincount(group)[:, None])[group]) ** 2, axis=1)
    least = np.full(count, np.inf)
    np.minimum.at(least, group, offset)
    central = np.flatnonzero(offset == least[group])
    leader = np.empty(count, np.intp)
    leader[group[central]] = central
    return leader[group]
