"""Each point's noise, and the probability that it was mis-annotated.

A point's time is the model's plus Gaussian noise or, with a probability that is inferred, uniform
over the map's span of times. The sampler sees each point's Gaussian raised to the probability that
it is sound, which is the variational form of that mixture; `Noise.learnt` is its other step. That
form takes those probabilities as known, so the draws of the level are then spread by Louis's (1982)
measure of the information that is missing.
"""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from .._checks import Floats
from ..inference.hierarchical import Size
from .observations import Observations

MS_PER_MM = 1.0  # the noise that projection adds (Konukoglu et al. 2011, section 6.2)
LEVEL = Size(
    5.0, 1.0
)  # the prior of an unknown level in ms, unless the map's own sd set its median
OUTLIERS = (1.0, 19.0)  # the beta prior of their share
MOST_OUTLIERS = 0.4
BEYOND = 0.05  # the outliers' density outside the span, over that within
MOST_MISSING = 0.9  # of the information on the level
QUIETEST = 1e-3  # ms


def outlier_span(lat: Floats) -> tuple[float, float]:
    """The middle and width of the times that a mis-annotated point may take."""
    low, high = np.quantile(lat, [0.05, 0.95])
    return float(low + high) / 2, max(1.4 * float(high - low), 1.0)


def band_in_sd(level: float, outlier_share: float) -> float:
    """The half-width, in a sound point's sd, that holds a share `level` of all measurements."""
    return NormalDist().inv_cdf((1 + min(level / (1 - outlier_share), 0.95 + level / 20)) / 2)


@dataclass(frozen=True)
class Noise:
    observations: Observations
    level: float  # ms
    inferred: bool  # if so the level scales the map's own sd; a given level adds to it
    outlier: Floats  # each point's probability
    outlier_share: float  # 0 if the case allows for none
    missing: float = 0.0  # the share of the information on the level that doubt of outliers takes

    @classmethod
    def first_guess(cls, observations: Observations, given: float | None, outliers: bool) -> Self:
        middle, span = outlier_span(observations.lat)
        wild = outliers & (np.abs(observations.lat - middle) > 1.5 * span)
        share = outliers * OUTLIERS[0] / sum(OUTLIERS)
        return cls(
            observations, given or max(span / 20, 1.0), given is None, wild.astype(float), share
        )

    @property
    def sd(self) -> Floats:
        return np.sqrt(self._scaled() + self._rest())

    @property
    def typical(self) -> float:
        """The sd of a point that needs no projection."""
        own = self.observations.own_sd
        return float(np.hypot(self.level, 0 if own is None or self.inferred else self._usual()))

    @property
    def with_own_sd(self) -> tuple[float, float]:
        """The a and b for which a further point that states its sd has ``hypot(a, b * sd)``."""
        if not self.inferred:
            return self.level, 1.0
        return 0.0, 1.0 if self.observations.own_sd is None else self.level / self._usual()

    @property
    def scale(self) -> Size:
        """The prior of a factor on `sd`, of which the level governs only a part."""
        if not self.inferred:
            return Size()
        grip = self._grip()
        return Size((self._usual() / self.level) ** grip, grip * LEVEL.log_sd)

    def levels(self, scale: Floats) -> Floats:
        """The levels that such factors stand for."""
        logs = np.log(scale) / self._grip()
        return self.level * np.exp(logs.mean() + (logs - logs.mean()) / np.sqrt(1 - self.missing))

    def learnt(self, fitted: Floats, doubt: Floats) -> Self:
        """The next estimate, from (draws, points) of the fit and a further variance at each point.

        Each point is judged by what the others predict, or it could pull the fit to itself.
        """
        spread, lat = fitted.var(axis=0, ddof=1), self.observations.lat
        free = 1 - np.minimum((1 - self.outlier) * spread / self.sd**2, 0.9)
        squares, others = ((lat - fitted.mean(axis=0)) / free) ** 2, spread / free + doubt
        noise, (middle, span) = self, outlier_span(lat)
        stray = np.where(np.abs(lat - middle) <= span / 2, 1, BEYOND) / span
        for _ in range(40):
            variance, share, level = noise.sd**2 + others, noise.outlier_share, noise.level
            outlier = noise.outlier
            if share:
                sound = np.exp(-squares / (2 * variance)) / np.sqrt(2 * np.pi * variance)
                outlier = share * stray / (share * stray + (1 - share) * sound)
                share = (outlier.sum() + OUTLIERS[0]) / (len(lat) + sum(OUTLIERS))
            if noise.inferred:
                # The two sides of the equation for the most probable level.
                weight = (1 - outlier) * noise._scaled() / variance
                pull = np.log(noise._usual() / level) / LEVEL.log_sd**2
                up, down = weight @ (squares / variance) + max(pull, 0), weight.sum() - min(pull, 0)
                level = max(level * np.sqrt((up + 1) / (down + 1)), QUIETEST)
            noise = replace(
                noise, level=level, outlier=outlier, outlier_share=min(share, MOST_OUTLIERS)
            )
        return replace(noise, missing=noise._missing(squares, others))

    def _missing(self, squares: Floats, others: Floats) -> float:
        """The variance of the log level's score, over which points are outliers, as a share of
        the information had that been known. The outliers' share is inferred along with it."""
        if not self.outlier_share:
            return 0.0
        variance, share = self.sd**2 + others, self.outlier_share
        grip, unsure = self._scaled() / variance, self.outlier * (1 - self.outlier)
        scores = grip * (squares / variance - 1)
        on_share = (len(scores) + sum(OUTLIERS)) * share * (1 - share) - unsure.sum()
        lost = unsure @ scores**2 + (unsure @ scores) ** 2 / max(on_share, OUTLIERS[0])
        whole = 2 * (1 - self.outlier) @ grip**2 + LEVEL.log_sd**-2
        return min(float(lost / whole), MOST_MISSING)

    def _scaled(self) -> Floats:
        own = self.observations.own_sd
        shape = own**2 / np.mean(own**2) if own is not None and self.inferred else 1.0
        return self.level**2 * shape * np.ones(len(self.outlier))

    def _rest(self) -> Floats:
        own, projection = self.observations.own_sd, (MS_PER_MM * self.observations.distance) ** 2
        return projection if own is None or self.inferred else projection + own**2

    def _grip(self) -> float:
        """The slope of log `sd` against log level."""
        return max(float(np.sqrt(np.mean((self._scaled() / self.sd**2) ** 2))), 0.1)

    def _usual(self) -> float:
        own = self.observations.own_sd
        return LEVEL.median if own is None else float(np.sqrt(np.mean(own**2)))
