"""A Gaussian process on log slowness, passed through the eikonal solver.

|∇T| = exp(β + Σ w φ), from sources of unknown place and time. Gauss-Newton finds the mode: each
step is a linear regression on the solver's Jacobian, which also learns the hyperparameters. The
posterior is that of the last regression, which is Laplace's approximation.
"""

from functools import cached_property

import numpy as np
from scipy.special import ndtri

from .._checks import Bools, Floats
from ..errors import ConvergenceError
from . import noise
from .basis_gp import BasisGp
from .eigenbasis import Eigenbasis
from .fitted import SmoothFitted
from .foci import foci
from .gradients import Gradients
from .sites import Sites
from .spectrum import Spectrum
from .waves import Wave, Waves
from .weight_space import Prior, Regression, Weights

# Speed varies by about a quarter over about 15 mm, each within a factor of three.
MEDIANS, SPREAD = (0.25, 15.0), 0.6
# These priors are centred on the latest estimate, so they damp steps and do not pull.
TIME_SD, MOVE_SD, PINNED_SD, LEVEL_SD = 30.0, 5.0, 1e-4, 1.0
MOST_SOURCES, MOST_STEPS = 6, 15
DEPTH = 2.0  # of a further source's basin, in sds of the guide
LEAST_SERVED = 3.0  # the points that a further source must reach first
SETTLED = 0.5  # in twice the log density, for each 1,000 points or fewer
CORRECTIONS = 3


class WaveGp(SmoothFitted):
    """`guide` says where to start. `pacing` is (n, 3) known sources, or None.

    Attributes
    ----------
    wave : at the mode
    settled : whether the steps ended because they gained no more
    """

    def __init__(
        self,
        basis: Eigenbasis,
        sites: Sites,
        guide: BasisGp,
        pacing: Floats | None,
        smoothness: float,
        threads: int | None,
    ) -> None:
        self.shell, self.threads, self._sites = basis.shell, threads, sites
        self._waves, self._variance = Waves(basis), guide.site_variance + guide.shared
        spectrum, stated = Spectrum(basis.values, smoothness), sites.sd is not None
        self._prior = Prior(spectrum, MEDIANS, SPREAD, stated)
        self._begin(guide, pacing, len(basis))
        logs = self._prior.start
        for _ in range(MOST_STEPS):
            self._linearise()
            self._best = self._regression.learn(logs)
            logs = self._best.logs
            self.settled = self._descend() < SETTLED * max(1, len(sites) / 1000)
            if self.settled:
                break

        self.held_out = self._regression.leave_one_out(self._best)
        sd, length, scale = np.exp(logs).tolist()
        total = (scale**2 * self._variance / guide.site_variance).mean() ** 0.5
        self.unresolved = noise.excess(guide.site_variance, total) if stated else 0.0
        self._tail = spectrum.tail(sd, length)
        self.parameters = {
            "log_slowness_sd": sd,
            "length_mm": length,
            "noise_ms": noise.typical(self._variance, scale),
        }

    def _begin(self, guide: BasisGp, pacing: Floats | None, modes: int) -> None:
        shell, times = self.shell, guide.mean
        if pacing is None:
            depth = DEPTH * np.sqrt(guide.variance + guide.unresolved)
            nodes, positions = foci(shell, times, depth)[:MOST_SOURCES], None
        else:
            landed = shell.project(pacing, threads=1)
            nodes, positions = landed.nodes[:, 0], landed.position
        count = len(nodes)
        for piece in np.setdiff1d(shell.piece, shell.piece[nodes]):
            nodes = np.r_[nodes, np.where(shell.piece == piece, times, np.inf).argmin()]
        places = shell.points[nodes]
        self._known = (np.arange(len(nodes)) < count) & (positions is not None)
        if positions is not None:
            places[:count] = positions
        self._needed = self._known.copy()
        self._needed[np.unique(shell.piece[nodes], return_index=True)[1]] = True
        slowness = np.median(np.linalg.norm(guide.gradients.mean[self._sites.cell], axis=1))
        weights = np.r_[np.log(np.clip(slowness, 0.2, 20.0)), np.zeros(modes)]
        self.wave = self._waves.wave(times[nodes], places, weights)
        self.mean = self._waves.solve(self.wave)
        if not np.isfinite(self.mean).all():
            raise ConvergenceError("no wave reaches part of the surface; use method='gp'")

    def _linearise(self) -> None:
        """Drop the sources that explain next to nothing, and set up the next regression."""
        rows, count = self._sites.matrix, len(self.wave.times)
        self._jacobian = self._waves.jacobian(self.wave, rows)
        kept = self._needed | (self._jacobian[:, :count].sum(axis=0) >= LEAST_SERVED)
        if not kept.all():
            self.wave = self.wave.with_sources(kept)
            self._needed, self._known = self._needed[kept], self._known[kept]
            self.mean = self._waves.solve(self.wave)
            return self._linearise()
        moves = np.where(self._known, PINNED_SD, MOVE_SD).repeat(2)
        wide = np.r_[np.full(count, TIME_SD), moves, LEVEL_SD]
        self._here = np.r_[np.zeros(len(wide)), self.wave.weights[1:]]
        y = self._sites.lat - rows @ self.mean + self._jacobian @ self._here
        self._regression = Regression(self._jacobian, y, self._variance, wide, self._prior)

    def _descend(self) -> float:
        """Take as much of the regression's step as helps, and give the gain."""
        best, sites = self._best, self._sites

        def cost(wave: Wave, times: Floats) -> float:
            misfit = (sites.lat - sites.matrix @ times) ** 2 / self._variance
            whitened = wave.weights[1:] / best.prior_sd[1 - len(wave.weights) :]
            return float(misfit.sum() / best.noise_scale**2 + whitened @ whitened)

        before = cost(self.wave, self.mean)
        for share in (1, 0.5, 0.25, 0.1):
            wave = self._waves.moved(self.wave, share * (best.mean - self._here))
            times = self._waves.solve(wave)
            if (gain := before - cost(wave, times)) > 0:
                self.wave, self.mean = wave, times
                return gain
        return 0.0

    @cached_property
    def _weights(self) -> Weights:
        return self._regression.averaged(self._best)

    @property
    def sources(self) -> list[dict[str, object]]:
        wave, count = self.wave, len(self.wave.times)
        variances = (self._weights.root[: 3 * count] ** 2).sum(axis=1)
        spreads = np.sqrt(variances[count:].reshape(-1, 2).sum(axis=1)) * ~self._known
        return [
            {
                "position": wave.positions[k].tolist(),
                "spread_mm": float(spreads[k]),
                "time_ms": float(wave.times[k]),
                "time_sd_ms": float(np.sqrt(variances[k])),
                "known": bool(self._known[k]),
            }
            for k in np.argsort(wave.times)
        ]

    def sample(self, count: int, random: np.random.Generator) -> Floats:
        """Each draw is a solution of the eikonal equation.

        Waves outrun their linearisation, since they find the quickest path. So each draw is
        corrected until it fits the sites as its linearisation does.
        """
        root, rows, waves = self._weights.root, self._sites.matrix, self._waves
        precision = 1 / (self._variance * self._best.noise_scale**2)
        gain = self._best.root @ (self._best.spread(self._jacobian).T * precision)
        draws = np.empty((count, len(self.mean)))
        for draw in draws:
            step = root @ random.standard_normal(len(root))
            target, least = rows @ self.mean + self._jacobian @ step, np.inf
            for _ in range(1 + CORRECTIONS):
                times = waves.solve(waves.moved(self.wave, step))
                miss = target - rows @ times
                if (misfit := miss**2 @ precision) >= least:
                    break
                draw[:], least = times, misfit
                step += gain @ miss
        return draws.T

    @property
    def has_speed(self) -> Bools:
        """Speed is the tissue's own here, so it has a meaning at sources and collisions too."""
        return np.ones(len(self.shell.triangles), bool)

    def speed_quantiles(self, probabilities: Floats) -> Floats:
        middle, sd = self._log_speed
        return np.exp(middle[:, None] + sd[:, None] * ndtri(probabilities))

    @cached_property
    def _log_speed(self) -> tuple[Floats, Floats]:
        first, triangles = 3 * len(self.wave.times), self.shell.triangles
        of_slowness = self._weights.without_first(first)
        root = of_slowness.spread(self._waves.nodal)
        variance = np.full(len(triangles), self._tail)
        for start in range(0, len(triangles), 1024):
            a, b, c = root[triangles[start : start + 1024].T]
            variance[start : start + 1024] += np.einsum("nk,nk->n", *[a + b + c] * 2) / 9
        return -self._waves.log_slowness(self.wave), np.sqrt(variance)

    def _find_moments(self) -> tuple[Floats, Gradients]:
        return self._moments_of(self._weights.spread(self._waves.jacobian(self.wave)))
