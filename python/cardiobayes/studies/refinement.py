"""Narrows a surrogate of the prior down to one of the posterior.

The prior's surrogate errs by a millisecond or two, which a thousand points turn into a bias of
several posterior sd. So each round solves at draws from the present posterior, fits a surrogate on
the box that holds those draws, and samples again. Every round's likelihood carries its surrogate's
held-out errors, which keeps the early posteriors wide enough to contain the later ones.
"""

from typing import Any

import numpy as np

from .._checks import Floats, Ints
from ..inference.legendre import Legendre
from ..inference.surrogate import Surrogate
from .checks import rms, shape_error
from .ensemble import Ensemble
from .fitting import Fit, Fitting
from .onsets import joint_modes
from .prepared import MOST_HELD_OUT, fit
from .progress import stage
from .stand_in import StandIn, with_terms

FEWEST_ROUNDS, MOST_ROUNDS = 2, 10
MARGIN = 0.15  # the box extends past the draws by this share of their range
INFLATION = 1.2  # training points spread this much wider than the posterior
MOST_ZOOM = 25.0  # the last box's half-width over the sd of the next training points
SETTLED_SHIFT = 0.3  # posterior sd


class Refinement:
    def __init__(self, fitting: Fitting, of_prior: Surrogate) -> None:
        self._fitting, self._model, self._rng = fitting, fitting.model, fitting.rng
        self._xi, self._times = np.empty((0, of_prior.dim)), np.empty((0, of_prior.outputs))
        self.first, self.rounds = StandIn(of_prior), 0
        if fitting.learns_noise:
            self._explore(self.first, draws=100)

    def unrefined(self) -> StandIn:
        if self._fitting.learns_noise or self._model.case.errors.mesh:
            self._fitting.measure_mesh_error(self._explore(self.first))
            self._explore(self.first)  # learns the factor of that error
        return self.first

    def refined(self, present: Fit | None = None) -> StandIn:
        """Rounds, until the posterior stays where the last one left it."""
        present = present or self._explore(self.first)
        while self.rounds < MOST_ROUNDS:
            self.rounds += 1
            before = present.xi
            cloud, modes, zoom = self._next_cloud(present)
            stand_in = self._refit(cloud, modes)
            if self.rounds >= FEWEST_ROUNDS:
                self._fitting.measure_mesh_error(present)
            present = self._explore(stand_in)

            shift = np.abs(present.xi.mean(axis=0) - before.mean(axis=0))
            settled = zoom < MOST_ZOOM * INFLATION and all(
                shift < SETTLED_SHIFT * before.std(axis=0)
            )
            if self.rounds >= FEWEST_ROUNDS and settled and not present.confined:
                break
        return present.stand_in

    def fidelity(self, last: Fit, ensemble: Ensemble) -> dict[str, Any]:
        """The summary's account of the surrogate, which the ensemble's solves put to the test."""
        box, pairs = last.stand_in, zip(ensemble.beats, self._fitting.mesh_laws, strict=True)
        solved = np.hstack([b.solved - law.within_cells(b.mesh_weights) for b, law in pairs])
        return {
            "prior_rms_error_ms": rms(self.first.errors),
            "held_out_rms_error_ms": rms(box.errors),
            "posterior_rms_error_ms": shape_error(solved - box.times(box.inward(ensemble.xi), 1)),
            "rounds": self.rounds,
            "refinement_solves": len(self._xi) * len(self._fitting.maps),
            "contains_posterior": not last.confined,
        }

    def _explore(self, stand_in: StandIn, draws: int = 300) -> Fit:
        found = self._fitting.sample(stand_in, "Locating the posterior", draws=draws, warmup=100)
        self._fitting.learn(found)
        return found

    def _next_cloud(self, present: Fit) -> tuple[Floats, Ints, float]:
        """Points to train on, the mode of each, and how much narrower they are than their box."""
        xi, half_width = present.xi, present.stand_in.half_width
        modes = joint_modes(self._model.onsets(xi))
        # A posterior far narrower than its box is finer than that surrogate can be trusted.
        zoom = float(np.min(half_width / (xi.std(axis=0) + 1e-12)))
        centres = np.array([xi[modes == k].mean(axis=0) for k in range(modes.max() + 1)])[modes]
        cloud = centres + max(INFLATION, zoom / MOST_ZOOM) * (xi - centres)
        jammed = present.pressure() > 0.5
        if jammed.any():  # it is on its way elsewhere, and its own width means nothing
            cloud += half_width * np.where(jammed, 1.5, 0.7) * self._rng.uniform(-1, 1, xi.shape)
        return cloud, modes, zoom

    def _refit(self, cloud: Floats, modes: Ints) -> StandIn:
        low, high = cloud.min(axis=0), cloud.max(axis=0)
        margin = MARGIN * (high - low) + 1e-6
        low, high = np.maximum(low - margin, -1), np.minimum(high + margin, 1)

        # The first round only has to find the region. A light mode gets more than its share.
        count = min(max(100, 10 * self._model.dim) * min(self.rounds, 2), len(cloud))
        chance = np.bincount(modes)[modes] ** -0.5
        fresh = self._rng.permutation(self._rng.choice(cloud, count, False, chance / chance.sum()))
        fresh = np.clip(2 * np.clip(fresh, low, high) - fresh, low, high)  # reflected at the sides
        progress = stage(self._fitting.progress, f"Refining, round {self.rounds}")
        self._xi = np.vstack([self._xi, fresh])
        self._times = np.vstack([self._times, self._fitting.times(fresh, progress)])

        within = np.all((self._xi >= low) & (self._xi <= high), axis=1)
        inside = np.flatnonzero(within)[-3 * count :]
        centre, half_width = (high + low) / 2, (high - low) / 2
        local, times = np.clip((self._xi[inside] - centre) / half_width, -1, 1), self._times[inside]
        surrogate = fit(local, times, min(count // 4, MOST_HELD_OUT), self._fitting.threads)
        recent = slice(-count * (2 if self.rounds > 2 else 1), None)
        return StandIn(_without_trend(surrogate, local[recent], times[recent]), centre, half_width)


def _without_trend(surrogate: Surrogate, xi: Floats, times: Floats) -> Surrogate:
    """Add the least-squares fit of the errors by each variable and its square.

    Sparsity and truncation leave small trends in many outputs, which add up in the likelihood. An
    error that is uncorrelated with a variable over the posterior does not move its mean.
    """
    each = np.eye(surrogate.dim, dtype=np.int32)
    trends = Legendre.from_indices(np.vstack([0 * each[:1], each, 2 * each]))
    patterns: Any = np.linalg.lstsq(trends(xi, 1), times - surrogate(xi, 1), rcond=1e-6)[0]
    return with_terms(surrogate, trends, patterns)
