"""Priors on the box [-1, 1]^dim."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._native import core
from ..errors import InputError


class Prior:
    """Independent variables with density ``exp(tilt * xi - precision * xi**2 / 2)`` on the box.

    The default is uniform. Each argument is one number, or one per variable.
    """

    def __init__(self, tilt: ArrayLike = 0.0, precision: ArrayLike = 0.0) -> None:
        self.tilt = _checks.finite("tilt", tilt)
        self.precision = _checks.finite("precision", precision)
        if (self.precision < 0).any():
            raise InputError("precision is negative; give 0 for a flat prior")

    @classmethod
    def normal(cls, mean: ArrayLike, sd: ArrayLike) -> Self:
        """Normal laws, truncated to the box."""
        precision = _checks.positive("sd", sd) ** -2
        return cls(_checks.finite("mean", mean) * precision, precision)

    def within(self, centre: ArrayLike, half_width: ArrayLike) -> Self:
        """The same law on a smaller box, in that box's own coordinates."""
        half = np.asarray(half_width)
        return type(self)((self.tilt - self.precision * centre) * half, self.precision * half**2)

    def compile(self, dim: int) -> Any:
        return core.box_prior(
            _checks.one_each("tilt", self.tilt, dim, "variable"),
            _checks.one_each("precision", self.precision, dim, "variable"),
        )
