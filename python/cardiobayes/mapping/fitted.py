"""What every model of an activation map gives, on a shell's nodes and triangles."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Bools, Floats
from .gradients import Gradients
from .shell import Shell
from .sites import HeldOut


class Fitted(ABC):
    shell: Shell
    mean: Floats
    held_out: HeldOut
    unresolved: float  # the variance of detail too fine for the model, ms²
    parameters: dict[str, Any]

    @property
    @abstractmethod
    def variance(self) -> Floats:
        """Of the resolved field."""

    @abstractmethod
    def sample(self, count: int, random: np.random.Generator) -> Floats:
        """(nodes, count) draws of the resolved field."""


class SmoothFitted(Fitted):
    """A field whose draws have gradients."""

    threads: int | None

    @abstractmethod
    def speed_quantiles(self, probabilities: Floats) -> Floats:
        """(triangles, probabilities)"""

    @property
    def has_speed(self) -> Bools:
        """Where those mean something."""
        return self.gradients.has_direction

    @abstractmethod
    def _find_moments(self) -> tuple[Floats, Gradients]: ...

    def _moments_of(self, root: NDArray[np.float32]) -> tuple[Floats, Gradients]:
        """For the field `mean + root @ z`, with z white."""
        variance = np.einsum("nk,nk->n", root, root).astype(np.float64)
        return variance, Gradients.of(self.shell, self.mean, root, self.threads)

    @cached_property
    def _moments(self) -> tuple[Floats, Gradients]:
        return self._find_moments()

    @property
    def variance(self) -> Floats:
        return self._moments[0]

    @property
    def gradients(self) -> Gradients:
        return self._moments[1]
