"""Trains the network by Adam on noisy, incomplete copies of a table's runs. This needs JAX."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._checks import Ints
from ..errors import ConvergenceError, InputError
from .lookup_table import LookupTable
from .network import Weights, log_density
from .network_inputs import Encoder

BATCH, ROUND, RATE, DECAY = 256, 100, 4e-3, 0.02
HELD_OUT, CHECKS = 0.1, 4096


def _examples(
    table: LookupTable, encoder: Encoder, rows: Ints, count: int, random: np.random.Generator
) -> list[Any]:
    """Inputs, targets, whether each counts, and what turns its log density into information.

    What is missing must say nothing of the parameters, so it is chosen first: at random, and as in
    another run. An example that lacks an output which was chosen then does not count.
    """
    own, other = rows[random.integers(len(rows), size=(2, count))]
    shape = count, table.outputs.shape[1]
    lost = np.maximum(random.uniform(-0.5, 1, (count, 1)), 0)
    measured = (random.random(shape) >= lost) & ~np.isnan(table.outputs[other])
    common, apart = random.uniform(-1, 1, (count, 1)), random.random((count, 1))
    noise = np.clip(common + apart * random.uniform(-1.5, 1.5, shape), -1, 1)
    noisy = table.outputs[own] + encoder.sd(noise) * random.standard_normal(shape)
    counts = ~(measured & np.isnan(noisy)).any(axis=1)
    inputs, mean, root = encoder(np.where(measured, noisy, np.nan), noise)
    scores = table.scores[own]
    offset = np.sum(np.log(root.diagonal(0, 1, 2)) + scores**2 / 2, axis=1)
    targets = np.einsum("nij,nj->ni", root, scores - mean)
    return [inputs.astype(np.float32), targets.astype(np.float32), counts, offset]


def trained(
    weights: Weights,
    table: LookupTable,
    encoder: Encoder,
    steps: int,
    random: np.random.Generator,
    progress: Callable[[int, int], None] | None,
) -> tuple[Weights, float]:
    """The weights that did best on held-out runs, and the information that they gained there."""
    try:
        import jax
        import jax.numpy as jnp
    except ImportError:
        raise InputError(
            "training a neural posterior needs JAX; pip install 'cardiobayes[neural]', or use ABC"
        ) from None
    rounds, each = -(-steps // ROUND), jax.tree.map

    def loss(weights: Weights, inputs: Any, targets: Any, counts: Any) -> Any:
        return -(log_density(jnp, weights, inputs, targets) * counts).sum() / (counts.sum() + 1e-9)

    def step(state: Any, batch: Any) -> tuple[Any, None]:
        weights, mean, square, taken = state
        slope, taken = jax.grad(loss)(weights, *batch), taken + 1
        length = jnp.sqrt(sum((part**2).sum() for part in slope.values()))
        slope = each(lambda g: g / jnp.maximum(1, length / 5), slope)
        mean = each(lambda m, g: 0.9 * m + 0.1 * g, mean, slope)
        square = each(lambda s, g: 0.99 * s + 0.01 * g**2, square, slope)
        # The rate rises while the moments fill, and then falls to nothing.
        rate = RATE * jnp.minimum(taken / ROUND, 1) * (1 - taken / (rounds * ROUND))
        weights = each(
            lambda w, m, s: w - rate * (m / (jnp.sqrt(s) + 1e-8) + DECAY * w), weights, mean, square
        )
        return (weights, mean, square, taken), None

    advance = jax.jit(lambda state, batches: jax.lax.scan(step, state, batches)[0])
    order = random.permutation(len(table))
    held_out, fitted = np.split(order, [int(HELD_OUT * len(order))])
    *checks, counts, offset = _examples(table, encoder, held_out, CHECKS, random)
    zeros = each(np.zeros_like, weights)
    state, best, most = (weights, zeros, zeros, np.float32(0)), weights, -np.inf
    for done in range(1, rounds + 1):
        batches = _examples(table, encoder, fitted, ROUND * BATCH, random)[:3]
        state = advance(state, [part.reshape(ROUND, BATCH, *part.shape[1:]) for part in batches])
        weights = each(np.asarray, state[0])
        if (gained := float((log_density(np, weights, *checks) + offset)[counts].mean())) > most:
            best, most = weights, gained
        if progress:
            progress(done * ROUND, rounds * ROUND)
    if not np.isfinite(most):
        raise ConvergenceError("training diverged; check the table's outputs and noise_sd")
    return best, most
