"""A joint law of the monodomain model's five parameter fields on a surface."""

from dataclasses import dataclass

import numpy as np

from .. import _checks
from .._blas import serial_blas
from .._checks import Bools, Floats, Ints
from ..anatomy.mesh import Mesh
from ..forward.cells import PARAMETERS, from_design
from ..forward.monodomain import MOST_MEMBER_NODES, Monodomain
from ..inference.parameters import Parameters
from ..mapping.tissue_fields import fields


@dataclass(frozen=True, repr=False, eq=False)
class TissueLaw:
    """Each parameter's score is a mixture of patterns, with normal weights. Nodes and cells are in
    the user's order, and `fibres`, `ratio` and `scar` are as `Monodomain` takes them."""

    surface: Mesh
    fibres: Floats | None
    ratio: float
    scar: Bools
    parameters: Parameters
    patterns: Floats  # (nodes, columns)
    widths: Ints  # how many of those each parameter has weights for
    mean: Floats  # of the weights
    root: Floats  # of their covariance

    @serial_blas()
    def scores(self, count: int, seed: int = 0) -> Floats:
        """(count, nodes, 5) draws of `parameters`' scores. The first do not depend on `count`."""
        count = _checks.whole("count", count, 1, MOST_MEMBER_NODES // len(self.patterns))
        white = np.random.default_rng(_checks.seed(seed)).standard_normal((count, len(self.mean)))
        weights = self.mean + white @ self.root.T
        return np.stack(fields(self.patterns, self.widths, weights), axis=-1)

    def design(self, count: int, seed: int = 0) -> Floats:
        """(count, nodes, 5) draws of speed, tau_in, tau_out, tau_open and duration."""
        return self.parameters.values(self.scores(count, seed))

    def sample(self, count: int, seed: int = 0) -> dict[str, Floats]:
        """The same draws, (count, nodes), as each of `Monodomain`'s five parameters."""
        draws = self.design(count, seed)
        values = np.empty((len(PARAMETERS), *draws.shape[:2]))
        for number, draw in enumerate(draws):
            values[:, number] = from_design(draw).T
        return dict(zip(PARAMETERS, values, strict=True))

    def tissue(self, count: int, seed: int = 0) -> Monodomain:
        """An ensemble of those draws, ready to run any protocol."""
        values = self.sample(count, seed).values()
        return Monodomain(
            self.surface, *values, fibres=self.fibres, ratio=self.ratio, scar=self.scar
        )
