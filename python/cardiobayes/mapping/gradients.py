"""The gradient of a Gaussian field on each triangle, and the velocity that it implies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from .._checks import Bools, Floats
from .._native import core, thread_count
from .shell import Shell

ZERO_EXCLUDED = 5.991  # the 95% point of chi-squared with two degrees of freedom
FLATTEST = 0.25  # of the median gradient


@dataclass(frozen=True)
class Gradients:
    """A normal law in the plane of each of a shell's triangles, in ms/mm."""

    axes: Floats  # (2, triangles, 3) of the planes
    in_plane: Floats  # (2, triangles): the mean
    covariance: Floats  # (3, triangles): xx, xy and yy

    @classmethod
    def of(
        cls, shell: Shell, mean: Floats, root: NDArray[np.float32], threads: int | None
    ) -> "Gradients":
        """For the field `mean + root @ z` at the nodes, with z white."""
        axes, (p, q, r) = shell.planes
        to_b, to_c = mean[shell.triangles.T[1:]] - mean[shell.triangles[:, 0]]
        bb, bc, cc = core.edge_covariances(root, shell.triangles, thread_count(threads)).T
        covariance = [p * p * bb, p * (q * bb + r * bc), q * q * bb + 2 * q * r * bc + r * r * cc]
        return cls(axes, np.array([p * to_b, q * to_b + r * to_c]), np.array(covariance))

    def mixed(self, other: "Gradients", share: float) -> "Gradients":
        """The moments of a mixture that has this much of the other."""
        x, y = step = other.in_plane - self.in_plane
        change = other.covariance - self.covariance + (1 - share) * np.array([x * x, x * y, y * y])
        return Gradients(self.axes, self.in_plane + share * step, self.covariance + share * change)

    @property
    def mean(self) -> Floats:
        """(triangles, 3)"""
        return np.einsum("kn,knx->nx", self.in_plane, self.axes)

    @cached_property
    def _principal(self) -> tuple[Floats, Floats]:
        """The means and variances along the covariance's axes, the wider first."""
        (x, y), (xx, xy, yy) = self.in_plane, self.covariance
        angle, radius = np.arctan2(2 * xy, xx - yy) / 2, np.hypot(xy, (xx - yy) / 2)
        cos, sin, middle = np.cos(angle), np.sin(angle), (xx + yy) / 2
        variances = np.maximum([middle + radius, middle - radius], 1e-30)
        return np.array([cos * x + sin * y, cos * y - sin * x]), variances

    def speed_quantiles(self, probabilities: Floats, threads: int | None = None) -> Floats:
        """(triangles, probabilities). Speed is 1 / |gradient|, which has no finite variance."""
        laws = np.vstack(self._principal).T
        lengths = core.length_quantiles(laws, -ndtri(probabilities), thread_count(threads))
        return 1 / np.maximum(lengths, 1e-12)

    @cached_property
    def has_direction(self) -> Bools:
        """False where the gradient may vanish: at sources, at collisions and far from data."""
        (means, variances), length = self._principal, np.hypot(*self.in_plane)
        distinct = (means**2 / variances).sum(axis=0) > ZERO_EXCLUDED
        return distinct & (length > FLATTEST * np.median(length))

    @property
    def direction_sd(self) -> Floats:
        """The angle that one sd across the mean gradient subtends, in degrees."""
        means, variances = self._principal
        across = (means**2 * variances[::-1]).sum(axis=0)
        return np.degrees(np.arctan2(np.sqrt(across), (means**2).sum(axis=0)))
