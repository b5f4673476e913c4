"""A mixture-density network, written once for NumPy (to use) and JAX (to train).

From measurements it gives a mixture of normal laws. Each has a mean m and a
triangular U with a positive diagonal, such that U (z - m) is standard normal.
"""

from itertools import pairwise
from typing import Any

import numpy as np

Weights = dict[str, Any]


def initial_weights(
    outputs: int, dim: int, components: int, width: int, random: np.random.Generator
) -> Weights:
    """They start near the standard normal law."""
    sizes = [3 * outputs + dim, width, width, width, components * (1 + dim + dim * (dim + 1) // 2)]
    weights = {"direct": np.zeros((sizes[0], dim))}  # straight from the inputs to the means
    for k, (before, after) in enumerate(pairwise(sizes)):
        size = (0.05 if k == 3 else 1.4) / np.sqrt(before)
        weights |= {f"w{k}": random.normal(0, size, (before, after)), f"b{k}": np.zeros(after)}
    # Components that start alike would stay alike, so their means are set apart.
    apart = np.arange(components) - (components - 1) / 2
    means = np.outer(apart, random.choice([-2, 2], dim)) / (components * np.sqrt(dim))
    weights["b3"].reshape(components, -1)[:, 1 : 1 + dim] = means
    return {name: array.astype(np.float32) for name, array in weights.items()}


def mixture(xp: Any, weights: Weights, inputs: Any) -> tuple[Any, Any, Any]:
    """Log shares (n, components), means (n, components, dim) and U (n, components, dim, dim)."""
    hidden, dim = inputs, weights["direct"].shape[1]
    for k in range(3):
        summed = hidden @ weights[f"w{k}"] + weights[f"b{k}"]
        hidden = summed * (1 + xp.tanh(summed / 2)) / 2 + (hidden if k else 0)
    rows, columns = np.triu_indices(dim)
    raw = (hidden @ weights["w3"] + weights["b3"]).reshape(len(inputs), -1, 1 + dim + len(rows))
    logits = raw[..., 0] - raw[..., 0].max(axis=1, keepdims=True)
    means = raw[..., 1 : 1 + dim] + (inputs @ weights["direct"])[:, None]
    entry = np.zeros((dim, dim), int)
    entry[rows, columns] = 1 + dim + np.arange(len(rows))
    scales = xp.exp(xp.clip(raw[..., entry.diagonal()], -5, 12))
    roots = scales[..., None] * (np.eye(dim) + np.triu(np.ones((dim, dim)), 1) * raw[..., entry])
    return logits - xp.log(xp.exp(logits).sum(axis=1, keepdims=True)), means, roots


def log_density(xp: Any, weights: Weights, inputs: Any, points: Any) -> Any:
    """Of each row of `points`, but for the factor (2π)^(-dim / 2)."""
    shares, means, roots = mixture(xp, weights, inputs)
    white = (roots * (points[:, None] - means)[:, :, None]).sum(axis=-1)
    terms = shares + (xp.log(xp.diagonal(roots, 0, -2, -1)) - white**2 / 2).sum(axis=-1)
    top = terms.max(axis=1)
    return top + xp.log(xp.exp(terms - top[:, None]).sum(axis=1))
