"""A Gaussian process on activation time, in a Laplacian eigenbasis (Coveney et al. 2020)."""

from functools import cached_property

import numpy as np

from .._checks import Floats
from . import noise
from .eigenbasis import Eigenbasis
from .fitted import SmoothFitted
from .gradients import Gradients
from .sites import Sites
from .spectrum import Spectrum
from .weight_space import Prior, Regression, Weights


class BasisGp(SmoothFitted):
    """T = constant + Σ w φ, with the spectrum's σ and ℓ and the noise scale learnt.

    A first fit gives the slowness that turns errors of position into errors of time, and the
    scatter that all points share. A second uses them.

    Attributes
    ----------
    site_variance : the noise of each site, with that of its position
    shared : the variance that was added to all of those
    """

    def __init__(
        self, basis: Eigenbasis, sites: Sites, smoothness: float, threads: int | None
    ) -> None:
        self.shell, self.threads, self._modes = basis.shell, threads, basis.on_shell
        self._level, spread = float(sites.lat.mean()), max(float(sites.lat.std()), 1.0)
        spectrum, stated = Spectrum(basis.values, smoothness), sites.sd is not None
        prior = Prior(spectrum, (spread, np.sqrt(basis.area) / 2), 1.5, stated)
        design = np.column_stack([np.ones(len(sites)), sites.matrix @ self._modes])
        y, wide = sites.lat - self._level, np.array([3 * spread])

        variance = self.site_variance = sites.variance()
        regression, shared = Regression(design, y, variance, wide, prior), 0.0
        weights = regression.learn(prior.start)
        if np.ptp(variance) > 1e-3 * variance.min() or sites.position_sd:
            self.site_variance = sites.variance_given(self.shell, self._field(weights.mean))
            shared = noise.excess(variance, weights.noise_scale)
            variance = self.site_variance + shared
            regression = Regression(design, y, variance, wide, prior)
            weights = regression.learn(np.minimum(weights.logs, [np.inf, np.inf, 0]))

        self._regression, self._best, self.shared = regression, weights, shared
        self.mean, self.held_out = self._field(weights.mean), regression.leave_one_out(weights)
        sd, length, scale = np.exp(weights.logs).tolist()
        excess = shared + noise.excess(variance, scale) if stated else 0.0
        self.unresolved = max(spectrum.tail(sd, length), excess)
        self.parameters = {
            "sd_ms": sd,
            "length_mm": length,
            "noise_ms": noise.typical(variance, scale),
        }

    @cached_property
    def _weights(self) -> Weights:
        return self._regression.averaged(self._best)

    def sample(self, count: int, random: np.random.Generator) -> Floats:
        weights = self._weights
        white = random.standard_normal((count, len(weights.mean))).T
        return self._field(weights.mean[:, None] + weights.root @ white)

    def speed_quantiles(self, probabilities: Floats) -> Floats:
        return self.gradients.speed_quantiles(probabilities, self.threads)

    def _field(self, weights: Floats) -> Floats:
        return self._level + weights[0] + self._modes @ weights[1:]

    def _find_moments(self) -> tuple[Floats, Gradients]:
        design = np.ones((len(self._modes), len(self._weights.mean)), np.float32)
        design[:, 1:] = self._modes
        return self._moments_of(self._weights.spread(design))
