"""A Gaussian likelihood with an unknown offset, noise level and correlated error in each group.

    observed = outputs + offset + scale * (noise + errors' u) + amplitude * patterns' w

with u and w standard normal. The offset, u and w are integrated out. They span few directions, in
which one rotation makes the covariance diagonal for every scale and amplitude at once.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats
from .._native import core
from .density import Density
from .likelihoods import check_outputs, checked_observations, triangular
from .priors import Prior
from .simulator import Simulator
from .surrogate import Surrogate


class Size(NamedTuple):
    """A log-normal prior. A `log_sd` of zero makes the size known."""

    median: float = 1.0
    log_sd: float = 0.0


class Latents(NamedTuple):
    """Draws of what was integrated out: the offset, u times the scale, w times the amplitude."""

    offset: Floats  # (draws,)
    errors: Floats  # (draws, rows of errors)
    patterns: Floats  # (draws, patterns)


class Group:
    """Observations that share an offset, a scale and an amplitude.

    Parameters
    ----------
    errors, patterns : (rows, observations), as in the module's equation
    trust : the power, from 0 to 1, to which each observation's likelihood is raised
    """

    def __init__(
        self,
        observed: ArrayLike,
        noise_sd: ArrayLike,
        errors: ArrayLike,
        patterns: ArrayLike,
        scale: Size,
        amplitude: Size,
        trust: ArrayLike = 1.0,
    ) -> None:
        self.observed, sd = checked_observations(observed, noise_sd)
        count = len(self.observed)
        self.errors = _checks.finite("errors", errors, (None, count))
        self.patterns = _checks.finite("patterns", patterns, (None, count))
        self.scale, self.amplitude = scale, amplitude if len(self.patterns) else Size()
        power = _checks.one_each("trust", _checks.finite("trust", trust), count, "observation")
        self.weight, self.count = np.sqrt(power) / sd, power.sum() - 1

        rows = np.vstack([np.ones(count), self.errors, self.patterns]) * self.weight
        span, within = np.linalg.qr(rows.T)
        self.span = span.T  # orthonormal rows; `within` holds the rows' coordinates in them
        self._fixed, self._free = np.hsplit(within, [1 + len(self.errors)])
        # The offset lies along the first coordinate alone, so leaving that out integrates it out.
        spread = self._fixed[1:, 1:]
        white = np.linalg.inv(np.linalg.cholesky(np.eye(len(spread)) + spread @ spread.T))
        axes, self._roots, self._directions = np.linalg.svd(white @ self._free[1:])
        self.rotation = np.pad(axes.T @ white, ((0, 0), (1, 0)))
        self.strength = self._roots**2  # of the first rows of `rotation`; the others have none

    def coordinates(self, rows: Floats) -> Floats:
        return rows * self.weight @ self.span.T

    def latents(
        self, residuals: Floats, scale: Floats, amplitude: Floats, rng: np.random.Generator
    ) -> Latents:
        """One draw for each row of `residuals`, the `coordinates` of observed minus outputs."""
        s, a, roots = scale[:, None], amplitude[:, None], self._roots
        seen, variance = slice(len(roots)), s**2 + (a * roots) ** 2
        w = rng.standard_normal((len(residuals), len(self.patterns)))
        w[:, seen] *= s / np.sqrt(variance)
        w[:, seen] += a * roots * (residuals @ self.rotation[seen].T) / variance
        w = a * w @ self._directions

        precision = self._fixed.T @ self._fixed + np.diag(np.arange(self._fixed.shape[1]) > 0)
        root = np.linalg.inv(np.linalg.cholesky(precision))
        centred = (residuals - w @ self._free.T) @ (self._fixed @ root.T)
        fixed = (centred + s * rng.standard_normal(centred.shape)) @ root
        return Latents(fixed[:, 0], fixed[:, 1:], w)

    def added(self, latents: Latents) -> Floats:
        """What such draws add to the outputs, (draws, observations)."""
        correlated = latents.errors @ self.errors + latents.patterns @ self.patterns
        return latents.offset[:, None] + correlated


class Hierarchical:
    """Independent groups, which take the model's outputs in order.

    The posterior's nuisance variables are "offset.k", and where unknown "scale.k" and
    "amplitude.k", for group k.
    """

    def __init__(self, groups: Sequence[Group]) -> None:
        self.groups = list(groups)
        ends = np.cumsum([0] + [len(group.observed) for group in groups])
        self.parts = [slice(*pair) for pair in pairwise(ends)]

    def compose(
        self, model: Surrogate | Simulator, prior: Prior, seed: int, threads: int
    ) -> Density:
        check_outputs(model.outputs, self.parts[-1].stop)
        if isinstance(model, Surrogate):
            model = _with_modes(model)
            forward, likelihood = self._on_surrogate(model)
        else:
            forward, likelihood = self._on_simulator(model)

        def nuisance(variables: Floats, rng: np.random.Generator) -> dict[str, Floats]:
            xi, own, found = variables[:, : model.dim], iter(variables[:, model.dim :].T), {}
            for k, residuals in enumerate(self._residuals(model, xi, threads)):
                group, sizes = self.groups[k], []
                for name, size in (("scale", group.scale), ("amplitude", group.amplitude)):
                    z = next(own) if size.log_sd else np.zeros(len(xi))
                    sizes.append(size.median * np.exp(size.log_sd * z))
                    if size.log_sd:
                        found[f"{name}.{k}"] = sizes[-1]
                found[f"offset.{k}"] = group.latents(residuals, sizes[0], sizes[1], rng).offset
            return found

        return Density(core.Parts(forward, likelihood, prior.compile(model.dim)), None, nuisance)

    def _residuals(self, model: Surrogate | Simulator, xi: Floats, threads: int) -> list[Floats]:
        if isinstance(model, Surrogate):
            assert model.modes is not None
            scores, modes = Surrogate(model.indices, model.weights)(xi, threads), model.modes
            predicted = [scores @ g.coordinates(modes[:, part]) for g, part in self.each()]
        else:
            outputs = model(xi, threads)
            predicted = [group.coordinates(outputs[:, part]) for group, part in self.each()]
        return [g.coordinates(g.observed) - p for g, p in zip(self.groups, predicted, strict=True)]

    def _on_surrogate(self, surrogate: Surrogate) -> tuple[core.ForwardModel, core.Likelihood]:
        """Of the white directions, only those that the modes or the data span matter."""
        assert surrogate.modes is not None
        blocks, compiled, first = [], [], 0
        for group, part in self.each():
            rows = np.vstack([surrogate.modes[:, part], group.observed])
            within = group.coordinates(rows)
            along, white = np.hsplit(within @ group.rotation.T, [len(group.strength)])
            white = np.hstack([white, rows * group.weight - within @ group.span])
            white = triangular(white.T).T
            compiled.append(_compiled(group, first, first + along.shape[1], white.shape[1]))
            blocks += [along, white]
            first += along.shape[1] + white.shape[1]
        table = np.hstack(blocks)
        scores = core.sparse_polynomial(surrogate.basis.compiled, surrogate.weights)
        forward = core.mixed_model(scores, table[:-1].T, np.empty(0), np.empty((0, 0)))
        return forward, core.hierarchical_likelihood(table[-1], compiled)

    def _on_simulator(self, simulator: Simulator) -> tuple[core.ForwardModel, core.Likelihood]:
        """Directions within the groups' spans come first, then all that is beyond them."""
        from scipy.linalg import block_diag

        groups = self.groups
        mixing = block_diag(*(g.rotation @ g.span * g.weight for g in groups))
        span, weight = block_diag(*(g.span for g in groups)), np.hstack([g.weight for g in groups])
        observed = np.hstack([group.observed for group in groups])
        beyond = weight * observed - span @ (weight * observed) @ span
        compiled, first = [], 0
        for group, part in self.each():
            white = len(mixing) + part.start
            compiled.append(_compiled(group, first, white, len(group.observed), padded=True))
            first += len(group.rotation)
        forward = core.mixed_model(core.python_model(simulator), mixing, weight, span)
        return forward, core.hierarchical_likelihood(np.r_[mixing @ observed, beyond], compiled)

    def each(self) -> list[tuple[Group, slice]]:
        return list(zip(self.groups, self.parts, strict=True))


def _compiled(
    group: Group, first: int, first_white: int, white: int, padded: bool = False
) -> core.OutputGroup:
    strength = np.pad(group.strength, (0, padded * (len(group.rotation) - len(group.strength))))
    laws = np.array([(np.log(size.median), size.log_sd) for size in (group.scale, group.amplitude)])
    return core.OutputGroup(first, strength, first_white, white, group.count, laws)


def _with_modes(surrogate: Surrogate) -> Surrogate:
    if surrogate.modes is not None:
        return surrogate
    return Surrogate(surrogate.indices, surrogate.weights, modes=np.eye(surrogate.outputs))
