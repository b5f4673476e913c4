"""A case's anatomy, checked, and flat whether it is a mesh or a grid."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks
from .._checks import Bools, Floats, Ints
from ..anatomy.fibres import cell_fibres
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..anatomy.surface import boundary
from ..anatomy.voxel_surface import voxel_boundary
from ..errors import InputError, naming
from ..mapping.lat_map import name_key
from .case import Case, Tissue


class Heart:
    """Nodes, surfaces, and each cell's tissue and fibre. A grid's voxels are nodes and cells."""

    def __init__(self, case: Case) -> None:
        self.domain = checked_domain(case.mesh)
        _check_names("surface", case.surfaces)
        _check_names("tissue", case.tissues)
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
        return spelling(name, self.surfaces, asked_by)

    def surface_names(
        self, given: NDArray[np.str_], default: str | None, asked_by: str
    ) -> NDArray[np.str_]:
        """The same for each point of a map, with "" where there is neither a name nor a default."""
        distinct, which = np.unique(given, return_inverse=True)
        named = [str(name) or default for name in distinct]
        return np.array([self.surface_name(n, asked_by) if n else "" for n in named])[which]

    def nodes_of(self, tissue: int) -> Ints:
        chosen = self.tissue_of_cell == tissue
        return (
            np.flatnonzero(chosen)
            if isinstance(self.domain, Grid)
            else self.domain.nodes_of(chosen)
        )

    def spread(self, values: NDArray[Any], fill: float) -> NDArray[Any]:
        return spread(self.domain, values, fill)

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
        for name, tissue in tissues.items():
            if not isinstance(tissue, Tissue):
                raise InputError(f"tissue {name!r} is a {type(tissue).__name__}; give a cb.Tissue")
        unselected = [name for name, tissue in tissues.items() if tissue.cells is None]
        if len(unselected) > 1:
            raise InputError(
                f"tissues {unselected[0]!r} and {unselected[1]!r} both lack cells, but only one "
                "can take what is left; give the others theirs"
            )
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
                f"{np.sum(owner < 0):,} cells, such as cell {np.argmax(owner < 0)}, are in no "
                "tissue; add a tissue for them, with speed 0 if they do not conduct"
            )
        return owner

    def _fibres(self, case: Case) -> Floats:
        assert case.fibres is not None
        silent = [_is_zero(tissue.speed) for tissue in case.tissues.values()]
        with naming("fibres"):
            return flat_fibres(self.domain, case.fibres, np.array(silent)[self.tissue_of_cell])


def _is_zero(speed: object) -> bool:
    return isinstance(speed, int | float | np.number) and bool(speed == 0)


def checked_domain(domain: object) -> Mesh | Grid:
    if not isinstance(domain, Mesh | Grid):
        raise InputError(f"mesh is a {type(domain).__name__}; give a cb.Mesh or a cb.Grid")
    return domain


def spread(domain: Mesh | Grid, values: NDArray[Any], fill: float) -> NDArray[Any]:
    """Values per node or cell in the domain's own shape, with `fill` outside a grid's mask."""
    if isinstance(domain, Mesh):
        return values
    image = np.full((*domain.shape, *values.shape[1:]), fill, values.dtype)
    image[domain.mask] = values
    return image


def flat_fibres(domain: Mesh | Grid, fibres: str | ArrayLike, bath: Bools) -> Floats:
    """A direction for each cell or tissue voxel. Those of the `bath` need none."""
    if isinstance(domain, Mesh):
        return cell_fibres(domain, fibres, bath)
    shape = (*domain.shape, 3)
    given = _checks.floats(
        "fibres", domain.data.get(fibres, ()) if isinstance(fibres, str) else fibres
    )
    if given.shape not in ((3,), shape):
        raise InputError(f"give one direction, or an array of shape {shape} or its name")
    vectors = np.where(bath[:, None], (1.0, 0.0, 0.0), np.broadcast_to(given, shape)[domain.mask])
    missing = ~(np.isfinite(vectors).all(axis=1) & vectors.any(axis=1))
    if missing.any():
        row = missing.argmax()
        raise InputError(
            f"voxel {np.argwhere(domain.mask)[row].tolist()} has {vectors[row].tolist()}; give it "
            "a direction"
        )
    return vectors


def spelling(
    name: str, surfaces: Collection[str], asked_by: str, these: str = "the case's surfaces"
) -> str:
    """The name among `surfaces` that a reader would call the same."""
    for known in surfaces:
        if name_key(known) == name_key(name):
            return known
    raise InputError(
        f"{asked_by} names the surface {name!r}, but {these} are "
        f"{', '.join(surfaces) or 'none'}; define it, or correct the name"
    )


def _check_names(kind: str, names: Collection[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        # A tissue's name goes into a netCDF variable's, in which / would open a group.
        if not (isinstance(name, str) and name.strip() and name.isprintable()) or (
            kind == "tissue" and "/" in name
        ):
            raise InputError(f"a {kind} is named {name!r}; use letters, digits, spaces, _ and -")
        if (twin := seen.setdefault(name_key(name), name)) != name:
            raise InputError(f"the {kind}s {twin!r} and {name!r} read the same; rename one")


def whole_surface(domain: Mesh | Grid) -> NDArray[np.int32]:
    return voxel_boundary(domain) if isinstance(domain, Grid) else boundary(domain)
