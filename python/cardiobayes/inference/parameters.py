"""Named parameters with ranges and a prior."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from .. import _checks
from .._checks import Floats
from ..errors import InputError
from .priors import Prior

MOST_PARAMETERS = 200
_SCORES = np.linspace(-5.5, 5.5, 2201)


class Parameters:
    """A simulator's inputs. Each has a *score*: its prior quantile, as a standard normal number.

    Scores are unbounded and independent under the prior, so the methods work on those.

    Parameters
    ----------
    ranges : (low, high) for each name
    log : the names whose ranges are spanned on a logarithmic scale
    prior : a law on [-1, 1] for each, where -1 is low and 1 is high; uniform by default
    """

    def __init__(
        self,
        ranges: Mapping[str, ArrayLike],
        *,
        log: Collection[str] = (),
        prior: Prior | None = None,
    ) -> None:
        if not isinstance(ranges, Mapping) or not 0 < len(ranges) <= MOST_PARAMETERS:
            raise InputError(
                f"ranges must map from 1 to {MOST_PARAMETERS} names to (low, high), as "
                "{'speed': (0.2, 1.5)}"
            )
        if prior is not None and not isinstance(prior, Prior):
            raise InputError(f"the prior is a {type(prior).__name__}; give a cb.Prior, or None")
        log = [log] if isinstance(log, str) else log
        if unknown := set(log) - set(ranges):
            raise InputError(f"log names {sorted(unknown)}; choose from {list(ranges)}")
        self.names, self.prior = tuple(map(str, ranges)), prior or Prior()
        self.ranges = np.array([_range(name, pair, name in log) for name, pair in ranges.items()])
        self._log = np.array([name in log for name in ranges])
        self._low, high = self._stretched(self.ranges.T)
        self._half = (high - self._low) / 2
        self._knots = self.prior.quantiles(ndtr(_SCORES)[:, None], len(self)).T.copy()

    def box(self, scores: Floats) -> Floats:
        """(..., parameters) places within the ranges, from -1 to 1."""
        return _by_blocks(self._box, scores)

    def values(self, scores: Floats) -> Floats:
        """(..., parameters) in their own units."""
        return _by_blocks(self._values, scores)

    def _box(self, scores: Floats) -> Floats:
        """The knots are evenly spaced, so their place needs no search."""
        place = (np.clip(scores, *_SCORES[[0, -1]]) - _SCORES[0]) / (_SCORES[1] - _SCORES[0])
        below = np.clip(place.astype(np.intp), 0, len(_SCORES) - 2)
        at = below + len(_SCORES) * np.arange(len(self))
        left = self._knots.take(at)
        return left + (place - below) * (self._knots.take(at + 1) - left)

    def _values(self, scores: Floats) -> Floats:
        values = self._low + self._half * (self._box(scores) + 1)
        values[:, self._log] = np.exp(values[:, self._log])
        return values

    def scores(self, values: ArrayLike) -> Floats:
        """The inverse of `values`, for (runs, parameters)."""
        given = _checks.finite("values", values, (None, len(self)))
        slack = 1e-9 * np.abs(self.ranges).max(axis=1)
        outside = (given < self.ranges[:, 0] - slack) | (given > self.ranges[:, 1] + slack)
        if outside.any():
            raise InputError(
                f"{_checks.first_offender('values', given, outside)}, outside its range; the "
                f"columns must be {', '.join(self.names)}"
            )
        box = (self._stretched(given) - self._low) / self._half - 1
        return np.column_stack(
            [np.interp(xi, row, _SCORES) for xi, row in zip(box.T, self._knots, strict=True)]
        )

    def design(self, count: int, seed: int) -> Floats:
        """Scores that fill the prior evenly, as does any leading part of them: Sobol's points."""
        from scipy.stats import qmc

        sequence = qmc.Sobol(len(self), seed=_checks.seed(seed))
        levels = sequence.random_base2((count - 1).bit_length())[:count]
        return np.clip(ndtri(levels), _SCORES[0], _SCORES[-1])

    def description(self) -> dict[str, Any]:
        """Plain values, from which `described` rebuilds these parameters."""
        return {
            "names": list(self.names),
            "ranges": self.ranges.tolist(),
            "log": [name for name, log in zip(self.names, self._log, strict=True) if log],
            "prior": {
                name: np.broadcast_to(term, len(self)).tolist()
                for name, term in vars(self.prior).items()
            },
        }

    @classmethod
    def described(cls, description: Mapping[str, Any]) -> Self:
        ranges = dict(zip(description["names"], description["ranges"], strict=True))
        return cls(ranges, log=description["log"], prior=Prior(**description["prior"]))

    def _stretched(self, values: Floats) -> Floats:
        return np.log(values, out=values.copy(), where=self._log)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        spans = (f"{n} {a:g} to {b:g}" for n, (a, b) in zip(self.names, self.ranges, strict=True))
        return f"Parameters({', '.join(spans)})"


def _by_blocks(convert: Callable[[Floats], Floats], scores: Floats) -> Floats:
    """Few rows at a time stay in the cache."""
    rows = np.reshape(scores, (-1, np.shape(scores)[-1]))
    found = np.empty(rows.shape)
    for first in range(0, len(rows), 2048):
        found[first : first + 2048] = convert(rows[first : first + 2048])
    return found.reshape(np.shape(scores))


def _range(name: str, pair: ArrayLike, log: bool) -> Floats:
    ends = (_checks.positive if log else _checks.finite)(f"the range of {name}", pair, (2,))
    if ends[0] >= ends[1]:
        raise InputError(f"the range of {name} is {ends.tolist()}; give (low, high), low first")
    return ends
