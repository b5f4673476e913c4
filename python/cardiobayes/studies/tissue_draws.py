"""Joint draws of tissue, fibrosis and shape, from arrays or from anything that can be sampled."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Bools
from ..anatomy.mesh import Mesh
from ..errors import InputError
from ..forward.cells import PARAMETERS
from ..forward.monodomain import MOST_MEMBER_NODES, nodal_parameter, scar_cells

DRAWS, MOST_DRAWS = 100, 100_000
PATCH_LENGTH, WAVES = 5.0, 64  # the fibrosis field's correlation length in mm, and its terms


class Draw(NamedTuple):
    number: int
    parameters: dict[str, Any]
    scar: Bools
    points: _checks.Floats | None  # if the shape is drawn too


class TissueDraws:
    """See `risk` for the arguments. Row k of every array belongs to draw k."""

    def __init__(
        self,
        mesh: Mesh,
        tissue: Any,
        count: int | None,
        seed: int,
        scar: ArrayLike | None,
        fibrosis: ArrayLike | None,
        shapes: Any,
    ) -> None:
        self._mesh, self._seed, nodes = mesh, seed, mesh.n_points
        most = min(MOST_DRAWS, MOST_MEMBER_NODES // nodes)
        count = None if count is None else _checks.whole("draws", count, 1, most)
        known_scar = getattr(tissue, "scar", None)
        if hasattr(tissue, "sample"):
            tissue = tissue.sample(count := count or min(DRAWS, most), seed=seed)
        if not isinstance(tissue, Mapping):
            raise InputError(
                f"tissue is a {type(tissue).__name__}; give a calibrated twin, or a dict of "
                f"arrays (draws, nodes) named from {', '.join(PARAMETERS)}"
            )
        for name in tissue.keys() - {*PARAMETERS, "scar", "shapes"}:
            raise InputError(
                f"tissue has {name!r}; its keys are {', '.join(PARAMETERS)}, scar, shapes"
            )
        if shapes is not None and "shapes" in tissue:
            raise InputError("the tissue has shapes of its own; leave out one or the other")
        self._fields = {
            name: np.atleast_2d(nodal_parameter(name, tissue[name], nodes))
            for name in PARAMETERS
            if name in tissue
        }
        self._scars = [
            np.atleast_2d(scar_cells(mesh, mask)) for mask in (scar, known_scar, tissue.get("scar"))
        ]
        rows = [len(array) for array in (*self._fields.values(), *self._scars)]
        shapes = tissue.get("shapes", shapes)
        if shapes is not None and not hasattr(shapes, "sample"):
            rows.append(len(shapes := _checks.finite("shapes", shapes, (None, nodes, 3))))
        given, random = set(rows) - {1}, fibrosis is not None or hasattr(shapes, "sample")
        if len(given) > 1 or 0 in given:
            raise InputError(f"the arrays hold {sorted(given)} draws; give each the same number")
        if count and given and count > min(given):
            raise InputError(f"draws is {count}, but the arrays hold {min(given)}; ask for fewer")
        # Repeating one tissue would narrow the interval and add nothing.
        self.count = (count or min(given, default=DRAWS)) if given or random else 1
        _checks.whole("draws", self.count, 1, most)
        if hasattr(shapes, "sample"):
            drawn = shapes.sample(self.count, seed=(seed + 1) % 2**63)
            shapes = _checks.finite("the drawn shapes", drawn, (self.count, nodes, 3))
        self._shapes = shapes
        self._fibrosis = (
            None if fibrosis is None else _checks.finite("fibrosis", fibrosis, (nodes,))
        )
        if self._fibrosis is not None and (bad := np.abs(self._fibrosis - 0.5) > 0.5).any():
            offender = _checks.first_offender("fibrosis", self._fibrosis, bad)
            raise InputError(f"{offender}; give probabilities from 0 to 1")

    def __getitem__(self, draw: int) -> Draw:
        points = None if self._shapes is None else self._shapes[draw % len(self._shapes)]
        return Draw(draw, self.parameters(draw), self.scar(draw), points)

    def parameters(self, draw: int) -> dict[str, Any]:
        """Keywords for `Monodomain`."""
        return {name: rows[draw % len(rows)] for name, rows in self._fields.items()}

    def scar(self, draw: int) -> Bools:
        """For each cell."""
        cells = np.any([rows[draw % len(rows)] for rows in self._scars], axis=0)
        nodes = np.broadcast_to(
            self.parameters(draw).get("diffusivity", 1) == 0, self._mesh.n_points
        )
        if self._fibrosis is not None:
            cells |= self._patches(draw) < self._mesh.cell_means(self._fibrosis)
        return cells | nodes[self._mesh.cells].any(axis=1)

    def certain_scar(self) -> Bools:
        """The cells that conduct in no draw."""
        cells = self.scar(0)
        for draw in range(1, self.count):
            if cells.any():
                cells &= self.scar(draw)
        return cells

    def _patches(self, draw: int) -> _checks.Floats:
        """A smooth random field that is uniform on (0, 1) at each cell.

        Waves with Gaussian amplitudes sum to an exactly standard normal value at every place.
        """
        from scipy.special import ndtr

        random = np.random.default_rng([self._seed, draw])
        waves = random.standard_normal((3, WAVES)) / PATCH_LENGTH
        phase = np.einsum("nx,xw->nw", self._mesh.cell_means(self._mesh.points), waves)
        phase += random.uniform(0, 2 * np.pi, WAVES)
        amplitude = np.sqrt(random.chisquare(2, WAVES) / WAVES)
        return ndtr(np.einsum("nw,w->n", np.cos(phase.astype(np.float32)), amplitude))
