"""Bayesian personalisation of cardiac activation models.

Lengths are millimetres and times milliseconds throughout, so speeds are m/s.
"""

from .anatomy.grid import Grid
from .anatomy.mesh import Mesh
from .errors import ConvergenceError, InputError
from .forward.eikonal import Eikonal
from .forward.sources import Onset
from .inference.legendre import Legendre
from .inference.likelihoods import Gaussian, StudentT
from .inference.priors import Prior
from .inference.sampling import Posterior, run_chains, sample
from .inference.surrogate import Surrogate
from .mapping.lat_map import LatMap

__all__ = [
    "ConvergenceError",
    "Eikonal",
    "Gaussian",
    "Grid",
    "InputError",
    "LatMap",
    "Legendre",
    "Mesh",
    "Onset",
    "Posterior",
    "Prior",
    "StudentT",
    "Surrogate",
    "run_chains",
    "sample",
]
