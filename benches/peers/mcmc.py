"""The smallest effective sample size per second, beside NumPyro's NUTS on the same polynomial.

Every time includes warm-up. NumPyro has a dense mass matrix and single precision, and its
compilation is left out. It runs in a process that is held to one core, since XLA sizes its pool of
threads by the cores that it may use.
"""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from time import perf_counter

import numpy as np
from threadpoolctl import threadpool_limits

import cardiobayes as cb
from cardiobayes.inference.diagnostics import ess

from ..problems import dense_polynomial
from .table import Row, duration, timed

PROBLEMS = [(2000, 500), (500, 200), (4000, 1000)]  # terms, observations
NOISE_SD = 5.0
CHAINS, DRAWS = 4, 1000


def rows():
    with threadpool_limits(1):
        for terms, points in PROBLEMS:
            surrogate, observed = dense_polynomial(terms=terms, points=points)
            yield from _compared(f"{terms:,} terms × {points:,} outputs", surrogate, observed)


def _compared(problem, surrogate, observed):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        their_seconds, theirs = process.submit(_numpyro, surrogate, observed).result()
    their_rate = ess(theirs).min() / their_seconds

    def beside_numpyro(name, seconds, posterior, at_least=None):
        ours = posterior.draws
        # The smallest of noisier estimates is smaller, so ours too are taken one chain at a time.
        rate = min(posterior.ess.min(), sum(ess(chain[None]).min() for chain in ours)) / seconds
        gap = np.abs(ours.mean(axis=(0, 1)) - theirs.mean(axis=(0, 1)))
        error = np.sqrt(sum(draws.var(axis=(0, 1)) / ess(draws) for draws in (ours, theirs)))
        return Row(
            f"Smallest ESS per second, {name}",
            problem,
            f"{rate:,.0f}",
            f"NumPyro {their_rate:,.1f}",
            rate / their_rate,
            at_least=at_least,
            accuracy=f"means within {np.max(gap / error):.1f} standard errors; "
            f"R-hat ≤ {posterior.rhat.max():.3f}",
        )

    sample = partial(cb.sample, surrogate, observed, NOISE_SD, CHAINS, DRAWS)
    one, posterior = timed(partial(sample, threads=1), 3.0)
    yield beside_numpyro("NUTS", one, posterior, at_least=10)
    yield beside_numpyro("Langevin", *timed(partial(sample, sampler="langevin", threads=1)))
    two, again = timed(partial(sample, threads=2), 3.0)
    yield Row(
        "Two threads: chains",
        problem,
        duration(two),
        f"one thread {duration(one)}",
        one / two,
        at_least=1.8,
        accuracy="the same draws"
        if np.array_equal(again.draws, posterior.draws)
        else "other draws",
    )


def _numpyro(surrogate, observed):
    """The seconds that one chain takes once compiled, and its draws."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro import distributions
    from numpyro.infer import MCMC, NUTS

    # Each term is a product of at most `order` entries of the table of one-variable polynomials.
    dim, order = surrogate.dim, int(surrogate.indices.sum(axis=1).max())
    entries = np.where(surrogate.indices > 0, surrogate.indices * dim + np.arange(dim), 0)
    entries = np.sort(entries, axis=1)[:, -order:].T
    norms = np.sqrt(2 * surrogate.indices + 1).prod(axis=1, keepdims=True)
    coefficients = jnp.asarray(surrogate.coefficients * norms)

    def model():
        xi = numpyro.sample("xi", distributions.Uniform(-1, 1).expand([dim]))
        table = [jnp.ones(dim), xi]
        for n in range(1, order):
            table.append(((2 * n + 1) * xi * table[n] - n * table[n - 1]) / (n + 1))
        terms = jnp.concatenate(table)[entries].prod(axis=0)
        numpyro.sample("map", distributions.Normal(terms @ coefficients, NOISE_SD), obs=observed)

    def chain(key):
        mcmc = MCMC(
            NUTS(model, dense_mass=True), num_warmup=500, num_samples=DRAWS, progress_bar=False
        )
        mcmc.run(key)
        return mcmc.get_samples(group_by_chain=True)["xi"]

    key = jax.random.key(0)
    compiled = jax.jit(chain).lower(key).compile()
    start = perf_counter()
    draws = np.asarray(compiled(key), float)
    return perf_counter() - start, draws
