"""Errors that are alike at nearby nodes, with Matérn's correlation of smoothness 3/2."""

import numpy as np

from .._checks import Floats, Ints

HALF_AT = 0.969  # lengths, where the correlation is one half
_PROBES, _NEAREST = 500, 32


def correlation(distance: Floats, length: float) -> Floats:
    scaled = distance * (3**0.5 / length)
    return (1 + scaled) * np.exp(-scaled)


def distances(a: Floats, b: Floats) -> Floats:
    a, b = a - b[0], b - b[0]
    return np.sqrt(np.maximum((a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T, 0))


def spread_out(points: Floats, most: int) -> Ints:
    """All rows, or `most` of them that are each the farthest from those before."""
    if len(points) <= most:
        return np.arange(len(points))
    pool = np.random.default_rng(0).permutation(len(points))[: 20 * most]
    axes, gap = points[pool].T.copy(), np.full(len(pool), np.inf)
    chosen = [0]
    for _ in range(most - 1):
        np.minimum(gap, ((axes - axes[:, chosen[-1], None]) ** 2).sum(axis=0), out=gap)
        gap[chosen[-1]] = -1
        chosen.append(int(gap.argmax()))
    return np.sort(pool[chosen])


def smooth_factor(points: Floats, length: float, rank: int) -> Floats:
    """F (nodes, rank) such that F Fᵀ is the part of the correlation that `rank` nodes explain."""
    centres = points[spread_out(points, rank)]
    values, vectors = np.linalg.eigh(correlation(distances(centres, centres), length))
    kept = values > 1e-9 * values[-1]
    return correlation(distances(points, centres), length) @ (
        vectors[:, kept] / values[kept] ** 0.5
    )


def estimate(points: Floats, errors: Floats) -> tuple[float, float]:
    """The length, and the share of variance that is independent, of (samples, nodes, 3) errors."""
    from scipy.spatial import KDTree

    probes = spread_out(points, _PROBES)
    apart = distances(points[probes], points[probes])
    same = 1e-6 * apart.max()  # a node itself, and its duplicates
    found = KDTree(points).query(points[probes], min(_NEAREST, len(points)))
    gaps, near = map(np.asarray, found)
    first = np.arange(len(probes)), (gaps > same).argmax(axis=1)
    neighbours, step = near[first], np.median(gaps[first])

    def standard(nodes: Ints) -> Floats:
        rows = errors[:, nodes].swapaxes(0, 1).reshape(len(nodes), -1)
        return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300)

    own = standard(probes)
    nearest = float(np.mean(np.sum(own * standard(neighbours), axis=1)))
    pairs = apart > same
    order = np.argsort(apart[pairs])
    groups = np.array_split(order, np.clip(len(order) // 500, 1, 400))
    apart, alike = apart[pairs], (own @ own.T)[pairs]
    halved = next((rows for rows in groups if alike[rows].mean() < nearest / 2), groups[-1])
    length = float(apart[halved].mean()) / HALF_AT
    return length, float(np.clip(1 - nearest / correlation(step, length), 0, 1))
