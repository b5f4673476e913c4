"""Markov chain Monte Carlo on a surrogate, or on a simulator itself."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._blas import serial_blas
from .._checks import Floats
from .._native import core, thread_count
from ..errors import InputError
from . import diagnostics
from .density import Likelihood
from .likelihoods import Gaussian
from .priors import Prior
from .simulator import Simulator
from .surrogate import Surrogate

Sampler = Literal["nuts", "langevin"]
WORST_RHAT, LEAST_ESS = 1.01, 400
STUCK_RHAT = 1.03
MAX_VALUES = 500_000_000  # chains times draws times dimensions: 4 GB


def has_converged(rhat: ArrayLike, ess: ArrayLike) -> bool:
    return bool(np.all(np.less_equal(rhat, WORST_RHAT) & np.greater_equal(ess, LEAST_ESS)))


@dataclass(frozen=True)
class Posterior:
    """Draws, with what is needed to judge them."""

    draws: Floats  # (chains, draws, dim), in [-1, 1]
    nuisance: dict[str, Floats]  # (chains, draws) for what the likelihood infers, such as "scale"
    stats: dict[str, Floats]  # (chains, draws) for lp, acceptance_rate, n_steps and diverging

    @cached_property
    def rhat(self) -> Floats:
        """For each variable, then each nuisance variable."""
        return diagnostics.rhat(np.dstack([self.draws, *self.nuisance.values()]))

    @cached_property
    def ess(self) -> Floats:
        return diagnostics.ess(np.dstack([self.draws, *self.nuisance.values()]))

    @property
    def converged(self) -> bool:
        """Whether every R-hat is at most 1.01 and every effective sample size at least 400."""
        return has_converged(self.rhat, self.ess)

    def __repr__(self) -> str:
        return (
            f"Posterior({' × '.join(map(str, self.draws.shape))}, R-hat ≤ {self.rhat.max():.3f}, "
            f"ESS ≥ {self.ess.min():.0f}{'' if self.converged else ', NOT CONVERGED'})"
        )


def sample(
    surrogate: Surrogate,
    observed: ArrayLike,
    noise_sd: ArrayLike,
    chains: int = 4,
    draws: int | None = None,
    seed: int = 0,
    *,
    sampler: Sampler = "nuts",
    warmup: int = 300,
    max_draws: int = 20_000,
    threads: int | None = None,
) -> Posterior:
    """`run_chains` with independent Gaussian noise and the uniform prior."""
    return run_chains(
        surrogate,
        Gaussian(observed, noise_sd),
        Prior(),
        chains=chains,
        draws=draws,
        seed=seed,
        sampler=sampler,
        warmup=warmup,
        max_draws=max_draws,
        threads=threads,
    )


def check_options(sampler: str, chains: int, draws: int | None, max_draws: int, dim: int) -> int:
    """Refuse bad options, and give the most draws that a chain may take."""
    if sampler not in ("nuts", "langevin"):
        raise InputError(f"sampler is {sampler!r}; give 'nuts' or 'langevin'")
    _checks.whole("chains", chains, 1, 4096)
    name, wanted = ("max_draws", max_draws) if draws is None else ("draws", draws)
    return _checks.whole(name, wanted, 4, MAX_VALUES // (chains * (dim + 4)))


@serial_blas()
def run_chains(
    model: Surrogate | Simulator,
    likelihood: Likelihood,
    prior: Prior,
    *,
    chains: int = 4,
    draws: int | None = None,
    seed: int = 0,
    sampler: Sampler = "nuts",
    warmup: int = 300,
    max_draws: int = 20_000,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Posterior:
    """Sample the posterior that three parts make.

    Parameters
    ----------
    draws : exactly this many per chain. By default chains take 1,000 and then extend themselves
        until they have converged or reached `max_draws`; see `Posterior.converged`. NUTS
        chains that disagree start again, with Langevin moves between their own.
    sampler : "nuts", or "langevin" for the Riemann-manifold Langevin sampler
    warmup : tuning steps per chain, which are discarded
    progress : called with the steps taken and the steps planned so far
    """
    if not isinstance(model, Surrogate | Simulator):
        raise InputError(f"the model is a {type(model).__name__}; give a cb.Surrogate")
    if not isinstance(likelihood, Likelihood):
        raise InputError(f"the likelihood is a {type(likelihood).__name__}; give a cb.Gaussian")
    if not isinstance(prior, Prior):
        raise InputError(f"the prior is a {type(prior).__name__}; give a cb.Prior")
    _checks.progress(progress)
    cap = check_options(sampler, chains, draws, max_draws, model.dim)
    warmup = _checks.whole("warmup", warmup, 0)
    threads, rng = thread_count(threads), np.random.default_rng(_checks.seed(seed))

    density = likelihood.compose(model, prior, seed, threads)
    running = core.Chains(density.target, density.guide, sampler == "nuts", chains, seed, threads)

    points, reports = np.empty((chains, 0, model.dim)), np.empty((chains, 0, 4))
    nuisance: dict[str, Floats] = {}
    length, taken, tuning = min(cap, 1000) if draws is None else cap, 0, warmup
    can_reinforce = sampler == "nuts"

    def report(steps: int) -> None:
        if progress:
            progress(taken + steps, taken + chains * (tuning + length - points.shape[1]))

    while True:
        more = running.run(tuning, length - points.shape[1], threads, report)
        taken, tuning = taken + chains * (tuning + more[0].shape[1]), 0
        points = np.hstack([points, more[0][..., : model.dim]])
        reports = np.hstack([reports, more[1]])
        for key, values in density.nuisance(more[0].reshape(-1, more[0].shape[2]), rng).items():
            earlier = nuisance.get(key, np.empty((chains, 0)))
            nuisance[key] = np.hstack([earlier, values.reshape(chains, -1)])
        names = ("lp", "acceptance_rate", "n_steps", "diverging")
        posterior = Posterior(
            points, nuisance, dict(zip(names, np.moveaxis(reports, 2, 0), strict=True))
        )
        if length == cap or posterior.converged:
            report(0)
            return posterior
        if can_reinforce and not np.all(posterior.rhat < STUCK_RHAT):
            # One metric does not suit a curved ridge. The draws so far count as warm-up.
            running.add_langevin()
            points, reports, nuisance = points[:, :0], reports[:, :0], {}
            can_reinforce, tuning = False, warmup
        else:
            length = min(cap, 2 * length)
