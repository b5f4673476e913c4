"""Narrows a surrogate of the prior down to one of the posterior.

The prior's surrogate errs by a millisecond or two, which a thousand points turn into a bias of
several posterior sd. So each round solves at draws from the present posterior, fits a surrogate on
the box that holds those draws, and samples again. Every round's likelihood carries its surrogate's
held-out errors, which keeps the early posteriors wide enough to contain the later ones.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import Floats
from ..inference.legendre import Legendre
from ..inference.likelihoods import Gaussian
from ..inference.sampling import Posterior, run_chains
from ..inference.surrogate import Surrogate
from .model import ActivationModel
from .observations import Observations
from .prepared import PreparedSurrogate, finite_times, fit
from .progress import Progress, stage

FEWEST_ROUNDS, MOST_ROUNDS = 2, 10
MARGIN = 0.15  # the box extends past the draws by this share of their range
INFLATION = 1.2  # training points spread this much wider than the posterior
MOST_ZOOM = 25.0  # the last box's half-width over the sd of the next training points

SETTLED_SHIFT = 0.3  # posterior sd


@dataclass(frozen=True)
class Approximation:
    """A surrogate of the observed times over a box within the prior's, and the noise it implies."""

    surrogate: Surrogate
    centre: Floats
    half_width: Floats
    noise_sd: float

    def outward(self, local: Floats) -> Floats:
        return np.clip(self.centre + self.half_width * local, -1, 1)

    def inward(self, xi: Floats) -> Floats:
        return (xi - self.centre) / self.half_width

    def pressure(self, posterior: Posterior) -> Floats:
        """For each variable, the share of draws against a side of the box that is not a bound."""
        return sum(
            np.mean(side * posterior.draws > 0.9, axis=(0, 1))
            * (side * self.centre + self.half_width < 1 - 1e-9)
            for side in (-1, 1)
        )

    def confines(self, posterior: Posterior) -> bool:
        return bool(self.pressure(posterior).max() > 0.01)


class Refinement:
    def __init__(
        self,
        model: ActivationModel,
        observations: Observations,
        seed: int,
        threads: int | None,
        progress: Progress | None,
    ) -> None:
        self._model, self._observations = model, observations
        self._threads, self._progress = threads, progress
        self._rng = np.random.default_rng([seed, 1])
        self._infers_noise = model.recording.noise_sd is None
        self._xi, self._times = np.empty((0, model.dim)), np.empty((0, len(observations.lat)))
        self.rounds = 0

    @property
    def solves(self) -> int:
        return len(self._xi)

    def start(self, prepared: PreparedSurrogate) -> Approximation:
        """The prepared surrogate, read off at the map's points."""
        whole, observations = prepared.surrogate, self._observations
        assert whole.modes is not None and whole.errors is not None
        surrogate = Surrogate(
            whole.indices,
            whole.weights,
            modes=observations.interpolate(whole.modes, prepared.nodes),
            errors=observations.interpolate(whole.errors, prepared.nodes),
        )
        noise_sd = self._model.recording.noise_sd or max(0.2 * observations.lat.std(), 1.0)
        dim = self._model.dim
        approximation = Approximation(surrogate, np.zeros(dim), np.ones(dim), noise_sd)
        for _ in range(2 * self._infers_noise):
            noise_sd = self._noise_sd(approximation, self._explore(approximation))
            approximation = Approximation(surrogate, np.zeros(dim), np.ones(dim), noise_sd)
        return approximation

    def refine(self, approximation: Approximation) -> Approximation:
        """Rounds, until the posterior stays where the last one left it."""
        posterior = self._explore(approximation)
        while self.rounds < MOST_ROUNDS:
            self.rounds += 1
            before = approximation.outward(posterior.draws).reshape(-1, self._model.dim)
            mean, sd = before.mean(axis=0), before.std(axis=0)
            jammed = approximation.pressure(posterior) > 0.5
            # A posterior far narrower than its box is finer than that surrogate can be trusted.
            zoom = np.min(approximation.half_width / (sd + 1e-12))
            cloud = mean + max(INFLATION, zoom / MOST_ZOOM) * (before - mean)
            if jammed.any():  # it is on its way elsewhere, and its own width means nothing
                reach = approximation.half_width * np.where(jammed, 1.5, 0.7)
                cloud += reach * self._rng.uniform(-1, 1, cloud.shape)
            approximation = self._refit(cloud, self._noise_sd(approximation, posterior))
            posterior = self._explore(approximation)

            shift = approximation.outward(posterior.draws).mean(axis=(0, 1)) - mean
            settled = zoom < MOST_ZOOM * INFLATION and np.all(np.abs(shift) < SETTLED_SHIFT * sd)
            if self.rounds >= FEWEST_ROUNDS and settled and not approximation.confines(posterior):
                break
        return approximation

    def sample(self, approximation: Approximation, name: str, **options: Any) -> Posterior:
        likelihood = Gaussian(
            self._observations.lat,
            self._observations.total_sd(approximation.noise_sd, self._infers_noise),
            errors=approximation.surrogate.errors,
            infer_offset=True,
            infer_scale=self._infers_noise,
        )
        return run_chains(
            approximation.surrogate,
            likelihood,
            self._model.prior.within(approximation.centre, approximation.half_width),
            seed=self._next_seed(),
            threads=self._threads,
            progress=stage(self._progress, name),
            **options,
        )

    def _explore(self, approximation: Approximation) -> Posterior:
        return self.sample(approximation, "Locating the posterior", draws=300, warmup=100)

    def _noise_sd(self, approximation: Approximation, posterior: Posterior) -> float:
        scale = np.median(posterior.nuisance["scale"]) if self._infers_noise else 1.0
        return max(float(approximation.noise_sd * scale), 1e-3)

    def _refit(self, draws: Floats, noise_sd: float) -> Approximation:
        low, high = draws.min(axis=0), draws.max(axis=0)
        margin = MARGIN * (high - low) + 1e-6
        low, high = np.maximum(low - margin, -1), np.minimum(high + margin, 1)

        # The first round only has to find the region.
        count = min(max(100, 10 * self._model.dim) * min(self.rounds, 2), len(draws))
        fresh = self._rng.choice(draws, count, replace=False)

        fresh = np.clip(2 * np.clip(fresh, low, high) - fresh, low, high)  # reflected at the sides
        nodes = np.unique(self._observations.nodes)
        progress = stage(self._progress, f"Refining, round {self.rounds}")
        times = finite_times(self._model, fresh, nodes, self._threads, progress)
        self._xi = np.vstack([self._xi, fresh])
        self._times = np.vstack([self._times, self._observations.interpolate(times, nodes)])

        inside = np.flatnonzero(np.all((self._xi >= low) & (self._xi <= high), axis=1))[
            -3 * count :
        ]
        centre, half_width = (high + low) / 2, (high - low) / 2
        local = np.clip((self._xi[inside] - centre) / half_width, -1, 1)
        surrogate = fit(local, self._times[inside], count // 4, self._threads)
        recent = slice(-count * (2 if self.rounds > 2 else 1), None)
        surrogate = _without_trend(surrogate, local[recent], self._times[inside][recent])
        return Approximation(surrogate, centre, half_width, noise_sd)

    def _next_seed(self) -> int:
        return int(self._rng.integers(2**63))


def _without_trend(surrogate: Surrogate, xi: Floats, times: Floats) -> Surrogate:
    """Add the least-squares fit of the errors by each variable and its square.

    Sparsity and truncation leave small trends in many outputs, which add up in the likelihood. An
    error that is uncorrelated with a variable over the posterior does not move that variable's mean.
    """
    assert surrogate.modes is not None
    each = np.eye(surrogate.dim, dtype=np.int32)
    trends = Legendre.from_indices(np.vstack([0 * each[:1], each, 2 * each]))
    patterns = np.linalg.lstsq(trends(xi, 1), times - surrogate(xi, 1), rcond=1e-6)[0]
    terms, rank = surrogate.weights.shape
    weights = np.zeros((terms + len(trends), rank + len(trends)))
    weights[:terms, :rank], weights[terms:, rank:] = surrogate.weights, np.eye(len(trends))
    return Surrogate(
        np.vstack([surrogate.indices, trends.indices]),
        weights,
        modes=np.vstack([surrogate.modes, patterns]),
        errors=surrogate.errors,
    )
