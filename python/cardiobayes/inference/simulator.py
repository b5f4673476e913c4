"""What a simulator provides to be sampled directly, with no surrogate."""

from typing import Protocol, runtime_checkable

from .._checks import Floats


class Linearised(Protocol):
    """One run, and its derivatives."""

    outputs: Floats

    def pull_back(self, weights: Floats) -> Floats:
        """The gradient of ``weights @ outputs``, (dim,)."""

    def slopes(self) -> Floats:
        """(dim, outputs)"""


@runtime_checkable
class Simulator(Protocol):
    """A function on [-1, 1]^dim. Chains on several threads call `linearise` at once."""

    dim: int
    outputs: int

    def __call__(self, xi: Floats, threads: int | None = None) -> Floats:
        """(samples, outputs) at (samples, dim)."""

    def linearise(self, xi: Floats) -> Linearised: ...
