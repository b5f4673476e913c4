"""A case's anatomy, checked, and flat whether it is a mesh or a grid."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks
from .._checks import Floats, Ints
from ..anatomy.fibres import cell_fibres
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..anatomy.surface import boundary
from ..anatomy.voxel_surface import voxel_boundary
from ..errors import InputError
from ..mapping.lat_map import name_key
from .case import Case, Tissue


class Heart:
    """Nodes, surfaces, and each cell's tissue and fibre. A grid's nodes and cells are its voxels."""

    def __init__(self, case: Case) -> None:
        if not isinstance(case.mesh, Mesh | Grid):
            raise InputError(f"mesh is a {type(case.mesh).__name__}; give a cb.Mesh or a cb.Grid")
        self.domain = case.mesh
        self.points = case.mesh.points
        self.n_cells = len(self.points) if isinstance(case.mesh, Grid) else case.mesh.n_cells
        self.boundary = whole_surface(case.mesh)
        self.surfaces = {name: self._triangles(name, t) for name, t in case.surfaces.items()}
        self.tissue_names = list(case.tissues)
        self.tissue_of_cell = self._assign(case.tissues)
        self.fibres = None if case.fibres is None else self._fibres(case)

    def surface(self, name: str, asked_by: str) -> NDArray[np.int32]:
        return self.surfaces[self.surface_name(name, asked_by)]

    def surface_name(self, name: str, asked_by: str) -> str:
        """The case's spelling of a surface's name."""
        for known in self.surfaces:
            if name_key(known) == name_key(name):
                return known
        raise InputError(
            f"{asked_by} names the surface {name!r}, but the case's surfaces are "
            f"{', '.join(self.surfaces) or 'none'}; define it, or correct the name"
        )

    def nodes_of(self, tissue: int) -> Ints:
        chosen = self.tissue_of_cell == tissue
        return (
            np.flatnonzero(chosen)
            if isinstance(self.domain, Grid)
            else self.domain.nodes_of(chosen)
        )

    def spread(self, values: NDArray[Any], fill: float) -> NDArray[Any]:
        """Values per node or cell in the domain's own shape, with `fill` outside a grid's mask."""
        if isinstance(self.domain, Mesh):
            return values
        image = np.full((*self.domain.shape, *values.shape[1:]), fill, values.dtype)
        image[self.domain.mask] = values
        return image

    def _triangles(self, name: str, triangles: ArrayLike) -> NDArray[np.int32]:
        nodes = _checks.indices(f"surfaces[{name!r}]", triangles, len(self.points))
        if nodes.ndim != 2 or nodes.shape[1] != 3 or not len(nodes):
            raise InputError(
                f"surfaces[{name!r}] has shape {nodes.shape}; give (n, 3) node numbers"
            )
        return nodes

    def _assign(self, tissues: Mapping[str, Tissue]) -> NDArray[np.int32]:
        domain = self.domain
        shape = domain.shape if isinstance(domain, Grid) else (self.n_cells,)
        owner = np.full(self.n_cells, -1, np.int32)
        # The tissue that takes whatever is left goes last.
        for number, (name, tissue) in sorted(
            enumerate(tissues.items()), key=lambda item: item[1][1].cells is None
        ):
            chosen = owner < 0 if tissue.cells is None else np.asarray(tissue.cells)
            if tissue.cells is not None:
                if chosen.dtype != bool or chosen.shape != shape:
                    raise InputError(
                        f"the cells of tissue {name!r} must be booleans of shape {shape}"
                    )
                chosen = chosen[domain.mask] if isinstance(domain, Grid) else chosen
            if not chosen.any():
                raise InputError(f"tissue {name!r} has no cells; correct its cells, or remove it")
            taken = chosen & (owner >= 0)
            if taken.any():
                raise InputError(
                    f"cell {np.argmax(taken)} is in both tissue {name!r} and tissue "
                    f"{self.tissue_names[owner[taken][0]]!r}; give each cell to one"
                )
            owner[chosen] = number
        if (owner < 0).any():
            raise InputError(
                f"{np.sum(owner < 0):,} cells, such as cell {np.argmax(owner < 0)}, are in no tissue; "
                "add a tissue for them, with speed 0 if they do not conduct"
            )
        return owner

    def _fibres(self, case: Case) -> Floats:
        assert case.fibres is not None
        silent = [not np.any(tissue.speed) for tissue in case.tissues.values()]
        bath = np.array(silent)[self.tissue_of_cell]
        if isinstance(self.domain, Mesh):
            return cell_fibres(self.domain, case.fibres, bath)
        given = self.domain.data.get(case.fibres) if isinstance(case.fibres, str) else case.fibres
        if np.shape(given) not in ((3,), (*self.domain.shape, 3)):  # type: ignore[arg-type]
            raise InputError(
                f"fibres must be, or name, an array of shape {(*self.domain.shape, 3)}"
            )
        vectors = np.broadcast_to(np.asarray(given), (*self.domain.shape, 3))[self.domain.mask]
        return np.where(bath[:, None], (1.0, 0.0, 0.0), vectors)


def whole_surface(domain: Mesh | Grid) -> NDArray[np.int32]:
    return voxel_boundary(domain) if isinstance(domain, Grid) else boundary(domain)
