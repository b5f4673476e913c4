"""The constants of the eikonal-diffusion equation."""

from dataclasses import dataclass

from .. import _checks


@dataclass(frozen=True)
class Diffusion:
    """Adds the curvature term: ``c0 sqrt(grad T . D M grad T) - div(D M grad T) = tau``.

    D follows from the plane-wave speed, as ``(speed * tau / c0) ** 2``. A convex front is slowed.

    Parameters
    ----------
    c0 : the membrane's dimensionless constant
    tau : the membrane's time constant, in ms
    tolerance : the residual, in ms, at which the iteration stops
    max_iterations : after this many, a solve raises `ConvergenceError`
    """

    c0: float = 2.5
    tau: float = 1.0
    tolerance: float = 0.01
    max_iterations: int = 100

    def __post_init__(self) -> None:
        for name in ("c0", "tau", "tolerance"):
            _checks.positive(name, getattr(self, name), ())
        _checks.whole("max_iterations", self.max_iterations, 1, 100_000)
