"""Bayesian personalisation of cardiac activation models.

Lengths are millimetres and times milliseconds throughout, so speeds are m/s.
"""

from .anatomy.grid import Grid
from .anatomy.mesh import Mesh
from .errors import ConvergenceError, InputError
from .mapping.lat_map import LatMap

__all__ = ["ConvergenceError", "Grid", "InputError", "LatMap", "Mesh"]
