"""Markov random fields for the levels of an S1-S2 protocol, linked by an AR(1) process.

The joint precision is a Kronecker product, of the AR(1) process's and the field's. It is never
formed: the data are few, and their covariance is ρ^lag times that of their sites.
"""

import numpy as np

from .._checks import Floats
from . import noise
from .shell import USUAL_SLOWNESS, Shell
from .sites import HeldOut, Sites
from .spde import ByCovariance, MaternField
from .spde_fit import Learnt


class MarkovLevels:
    """`lat` and `sd` are (levels, sites), with NaN for a missing time.

    Attributes
    ----------
    mean, variance : (levels, nodes); NaN on a level without data
    held_out : for whole "sites" and whole "levels" left out, shaped as `lat`
    """

    def __init__(
        self,
        shell: Shell,
        sites: Sites,
        s2: Floats,
        lat: Floats,
        sd: Floats | None,
        rho: float | None,
        threads: int | None,
    ) -> None:
        self.shell, field = shell, MaternField(shell, sites.matrix, threads)
        row, site = np.nonzero(np.isfinite(lat))
        live, level = np.unique(row, return_inverse=True)
        lags = np.abs(s2[live, None] - s2[live]) / np.median(np.diff(np.sort(s2)))
        own = np.ones(len(site)) if sd is None else sd[row, site] ** 2
        # A catheter stays where it is, so its error of position is the same on every level.
        misplaced = USUAL_SLOWNESS**2 * (sites.position_sd**2 + sites.distance[site] ** 2)
        errors = np.diag(own) + misplaced * (site[:, None] == site)

        def link(*steps: float) -> float:
            """`steps`, if ρ is learnt, is how many it takes the correlation to fall by e."""
            return float(np.exp(-1 / steps[0]) if rho is None else rho)

        def condition(kappa2: float, signal: float, *steps: float) -> ByCovariance:
            return ByCovariance(field, kappa2, signal * link(*steps) ** lags, site, level, errors)

        offset, size = lat[row, site].mean(), float(np.sqrt(field.mass.sum()))
        learnt = Learnt(condition, lat[row, site] - offset, level, sd is not None)
        learnt.learn(learnt.start(size, further=int(rho is None)), size)

        self.mean, self.variance = np.full((2, len(s2), len(shell.points)), np.nan)
        mean, variance = (moment[:, : len(shell.points)] for moment in learnt.moments())
        self.mean[live], self.variance[live] = offset + mean, variance
        best, (*steps, scale) = learnt.kriging(learnt.points[0]), np.exp(learnt.points[0, 2:])
        self.held_out: dict[str, HeldOut] = {}
        for name, label in (("sites", site), ("levels", level)):
            found = best.hold_out([np.flatnonzero(label == k) for k in np.unique(label)], scale)
            self.held_out[name] = table = HeldOut(*np.full((2, *lat.shape), np.nan))
            table.residual[row, site], table.sd[row, site] = found.residual, found.sd
        self.unresolved = 0.0 if sd is None else noise.excess(own, scale)
        self.parameters = learnt.parameters() | {
            "rho": link(*steps),
            "noise_ms": noise.typical(own, scale),
        }
