"""Priors on the box [-1, 1]^dim."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats
from .._native import core
from ..errors import InputError


class Prior:
    """Independent variables with density ``exp(tilt * xi - precision * xi**2 / 2)`` on the box.

    The default is uniform. Each argument is one number, or one per variable. The other three
    multiply that by ``exp(-(size * exp(rate * xi) - mean)**2 / 2)``, which is the normal law of a
    quantity whose logarithm is linear in xi.
    """

    def __init__(
        self,
        tilt: ArrayLike = 0.0,
        precision: ArrayLike = 0.0,
        size: ArrayLike = 0.0,
        rate: ArrayLike = 0.0,
        mean: ArrayLike = 0.0,
    ) -> None:
        self.tilt = _checks.finite("tilt", tilt)
        self.precision = _checks.finite("precision", precision)
        self.size = _checks.finite("size", size)
        self.rate = _checks.finite("rate", rate)
        self.mean = _checks.finite("mean", mean)
        if (self.precision < 0).any():
            raise InputError("precision is negative; give 0 for a flat prior")

    @classmethod
    def normal(cls, mean: ArrayLike, sd: ArrayLike) -> Self:
        """Normal laws, truncated to the box."""
        middle, precision = _checks.finite("mean", mean), _checks.positive("sd", sd) ** -2
        if middle.size > 1:
            precision = _checks.one_each("sd", precision, middle.size, "mean")
        return cls(middle.reshape(middle.size if middle.ndim else ()) * precision, precision)

    @classmethod
    def joined(cls, priors: Sequence[Self]) -> Self:
        """One variable from each."""
        return cls(*np.reshape([prior._table(1) for prior in priors], (-1, 5)).T)

    def within(self, centre: ArrayLike, half_width: ArrayLike) -> Self:
        """The same law on a smaller box, in that box's own coordinates."""
        middle, half = _checks.finite("centre", centre), _checks.finite("half_width", half_width)
        return type(self)(
            (self.tilt - self.precision * middle) * half,
            self.precision * half**2,
            self.size * np.exp(self.rate * middle),
            self.rate * half,
            self.mean,
        )

    def log_density(self, xi: Floats) -> Floats:
        """Of each variable at (..., dim) points, up to a constant."""
        tilt, precision, size, rate, mean = self._table(xi.shape[-1])
        return xi * (tilt - precision * xi / 2) - (size * np.exp(rate * xi) - mean) ** 2 / 2

    def quantiles(self, levels: ArrayLike, dim: int) -> Floats:
        """(..., dim) points of the box, for levels that broadcast to that shape."""
        edges = np.linspace(-1, 1, 2001)
        xi = (edges[1:, None] + edges[:-1, None]) / 2
        log = self.log_density(xi * np.ones(dim))
        below = np.pad(np.exp(log - log.max(axis=0)).cumsum(axis=0), ((1, 0), (0, 0)))
        found = _checks.floats("levels", levels) * np.ones(dim)
        for k in range(dim):
            found[..., k] = np.interp(found[..., k], below[:, k] / below[-1, k], edges)
        return found

    def compile(self, dim: int) -> core.Prior:
        return core.box_prior(self._table(dim))

    def _table(self, dim: int) -> Floats:
        return np.array([_checks.one_each(k, v, dim, "variable") for k, v in vars(self).items()])
