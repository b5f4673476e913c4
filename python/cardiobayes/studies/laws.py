"""A physical quantity as a variable of the box [-1, 1], with its prior there."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats
from ..errors import InputError
from ..inference.priors import Prior
from .case import LogNormal, Normal, Quantity

FASTEST = 20.0  # m/s; anything above was given in another unit


class Kind(NamedTuple):
    unit: str
    least: float  # of a range; a known speed may also be 0
    most: float


SPEED = Kind(" in m/s", 1e-6, FASTEST)
RATIO = Kind("", 1e-6, 1.0)
DELAY = Kind(" in ms", -1e4, 1e4)


@dataclass(frozen=True)
class Law:
    """The variable of a positive quantity is its logarithm, scaled: times go as 1 / speed, which
    is closer to a polynomial in that. `prior` is in the variable, so it includes that change."""

    low: float
    high: float
    prior: Prior = field(default_factory=Prior)

    @property
    def known(self) -> bool:
        return self.low == self.high

    @property
    def middle(self) -> float:
        """The prior's median."""
        return round(float(self.quantiles(0.5)[0]), 6)

    def value(self, xi: Floats) -> Floats:
        if self.low > 0:
            return self.low * (self.high / self.low) ** ((xi + 1) / 2)
        return self.low + (self.high - self.low) * (xi + 1) / 2

    def quantiles(self, levels: ArrayLike) -> Floats:
        return self.value(self.prior.quantiles(np.reshape(levels, (-1, 1)), 1)[:, 0])

    def moments(self) -> tuple[float, float]:
        """The prior's mean and sd."""
        values = self.quantiles((np.arange(1000) + 0.5) / 1000)
        return float(values.mean()), float(values.std())


def law_of(name: str, given: Quantity, kind: Kind, power: int = 1) -> Law:
    """A plain range is uniform in the quantity to that `power`."""
    if isinstance(given, Normal):
        mean = float(_checks.finite(f"the mean of {name}", given.mean, ()))
        sd = float(_checks.positive(f"the sd of {name}", given.sd, ()))
        low = max(mean - 4 * sd, mean / 5) if kind.least > 0 else mean - 4 * sd
        low, high = _spread(name, given, mean, (low, mean + 4 * sd), kind)
        if low <= 0:
            return Law(low, high, Prior.normal(mean, sd).within((low + high) / 2, (high - low) / 2))
        rate = np.log(high / low) / 2
        return Law(low, high, Prior(rate, 0, np.sqrt(low * high) / sd, rate, mean / sd))
    if isinstance(given, LogNormal):
        median = float(_checks.positive(f"the median of {name}", given.median, ()))
        sd = float(_checks.positive(f"the log_sd of {name}", given.log_sd, ()))
        reach = np.exp(min(3 * sd, 10))
        kind = kind._replace(least=max(kind.least, 1e-6))
        low, high = _spread(name, given, median, (median / reach, median * reach), kind)
        prior = Prior.normal(np.log(median), sd)
        return Law(low, high, prior.within(np.log(low * high) / 2, np.log(high / low) / 2))
    low, high = _range(name, given, kind)
    return Law(low, high, Prior(power * np.log(high / low) / 2 if low > 0 else 0))


def _spread(
    name: str, given: Normal | LogNormal, middle: float, usual: tuple[float, float], kind: Kind
) -> tuple[float, float]:
    _range(f"the middle of {name}", middle, kind)
    clipped = np.clip(usual, kind.least, kind.most)
    low, high = _range(
        f"the range of {name}", clipped if given.range is None else given.range, kind
    )
    if not low <= middle <= high or low == high:
        raise InputError(
            f"the prior of {name} is centred on {middle:g} and runs from {low:g} to {high:g}; "
            "give a range around its centre"
        )
    return low, high


def _range(name: str, given: ArrayLike, kind: Kind) -> tuple[float, float]:
    values = _checks.finite(name, given)
    if values.shape == () and values == 0 and kind == SPEED:
        return 0.0, 0.0
    if values.shape in ((), (2,)):
        low, high = np.broadcast_to(values, 2).tolist()
        if kind.least <= low <= high <= kind.most:
            return low, high
    least = "above 0" if kind.least > 0 else f"at least {kind.least:g}"
    raise InputError(
        f"{name} is {values.tolist()}; give [lowest, highest]{kind.unit}, {least} and at most "
        f"{kind.most:g}, or one known value"
    )
