"""Builds a `Case` from a TOML file and the files that it names."""

import tomllib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._archive import PathLike
from .._checks import Bools, Ints
from ..anatomy.aha import aha_segments
from ..anatomy.fibres import is_placeholder
from ..anatomy.grid import Grid
from ..anatomy.labelling import label_ventricles
from ..anatomy.mesh import Mesh
from ..anatomy.rule_based import rule_based_fibres
from ..anatomy.voxel_surface import voxel_boundary
from ..errors import InputError, naming
from ..forward.diffusion import Diffusion
from ..io.carp_data import read_vtx
from ..io.maps import read_map
from ..io.meshes import read_mesh
from . import case_schema as schema
from .case import Alignment, Case, FastLayer, OnsetRegion, Recording, Tissue
from .heart import whole_surface

MAX_BYTES = 1_000_000


def read_case(path: PathLike, *, maps: bool = True) -> Case:
    """Read a case file. Paths in it are relative to it. Without `maps`, map files need not exist."""
    file = Path(path)
    with naming(file.name):
        try:
            if file.stat().st_size > MAX_BYTES:
                raise InputError("it is over 1 MB, so it is not a case file; give the .toml file")
            document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"cannot read it: {error.strerror}; give a case file's path") from None
        except UnicodeDecodeError:
            raise InputError("it is not UTF-8 text; save it as UTF-8") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"it is not valid TOML: {error}") from None
        return _Builder(schema.validate(document), file.parent).case(maps)


class _Builder:
    def __init__(self, tables: schema.CaseFile, folder: Path) -> None:
        self._tables, self._folder = tables, folder
        with naming("mesh.file"):
            self._domain = read_mesh(folder / tables.mesh.file, tables.mesh.unit)

    def case(self, maps: bool) -> Case:
        tables, tissues = self._tables, {}
        for name, tissue in tables.tissue.items():
            with naming(f"tissue.{name}.cells"):
                tissues[name] = Tissue(tissue.speed, tissue.cells and self._cells(tissue.cells))
        domain, chosen = self._domain, [tissue.cells for tissue in tissues.values()]
        if isinstance(domain, Grid) and all(cells is not None for cells in chosen):
            # A label image also marks cavities and other organs.
            mask = domain.mask & np.any(np.array(chosen), axis=0)
            self._domain = Grid(mask, domain.spacing, domain.origin, domain.axes, domain.data)
        surfaces = self._surfaces()
        with naming("mesh.fibres"):
            fibres = self._fibres(surfaces)
        with naming("fast_layer"):
            layer = tables.fast_layer and self._layer(tables.fast_layer, surfaces)
        return Case(
            self._domain,
            tissues,
            [self._recording(table, maps) for table in tables.map],
            surfaces,
            fibres,
            tables.mesh.anisotropy,
            layer,
            tables.prior.uniform_in,
            tables.diffusion and Diffusion(tables.diffusion.c0, tables.diffusion.tau),
        )

    def _surfaces(self) -> dict[str, Ints]:
        if self._tables.surfaces is None:
            return {}
        surfaces = {}
        for name, source in self._tables.surfaces.items():
            with naming(f"surfaces.{name}"):
                surfaces[name] = self._surface(name, source)
                if not len(surfaces[name]):
                    raise InputError("no boundary face has all of its nodes in that selection")
        return surfaces

    def _surface(self, name: str, source: schema.Selection | str) -> Ints:
        domain = self._domain
        if source == "all":
            return self._boundary
        if source == "auto":
            if name not in self._labelled:
                raise InputError(
                    f'"auto" finds {", ".join(self._labelled)}; use one of those names'
                )
            return self._labelled[name]
        if isinstance(source, str):
            if not source.lower().endswith(".vtx") or isinstance(domain, Grid):
                raise InputError(
                    'give { array = ..., values = [...] }, "auto", "all" or a .vtx file'
                )
            nodes = read_vtx(self._folder / source, domain.n_points)
            return self._boundary[np.isin(self._boundary, nodes).all(axis=1)]
        if isinstance(domain, Grid):
            return voxel_boundary(domain, _select(source, domain.data, domain.shape))
        if source.array in domain.facet_data:
            return domain.facets[_select(source, domain.facet_data)]
        if source.array not in domain.point_data and source.array in domain.cell_data:
            marked = np.zeros(domain.n_points, bool)
            marked[domain.nodes_of(_select(source, domain.cell_data))] = True
        else:
            marked = _select(source, domain.point_data, others=domain.facet_data | domain.cell_data)
        return self._boundary[marked[self._boundary].all(axis=1)]

    def _cells(self, selection: schema.Selection) -> Bools:
        domain = self._domain
        if isinstance(domain, Grid):
            return _select(selection, domain.data, domain.shape)
        if selection.array in domain.point_data and selection.array not in domain.cell_data:
            raise InputError(f"{selection.array!r} is a point array; tissues need a cell array")
        return _select(selection, domain.cell_data)

    def _fibres(self, surfaces: dict[str, Ints]) -> Any:
        given, domain = self._tables.mesh.fibres, self._domain
        if given is None or (isinstance(given, str) and isinstance(domain, Grid)):
            return given
        if isinstance(given, str) and given != "rule-based":
            assert isinstance(domain, Mesh)
            array = (domain.point_data | domain.cell_data).get(given)
            if (
                array is not None
                and is_placeholder(array)
                and not _is_flat_block(domain, self._boundary)
            ):
                raise InputError(
                    f"every vector of {given!r} is the same, as a converter's placeholder is; set "
                    'fibres = "rule-based", or leave fibres out for isotropic tissue'
                )
            return given
        angles = given if isinstance(given, schema.RuleBasedFibres) else schema.RuleBasedFibres()
        named = {"base", "epicardium", "endocardium"} <= surfaces.keys()
        return rule_based_fibres(
            self._ventricles, surfaces if named else self._labelled, **vars(angles)
        )

    def _layer(self, table: schema.LayerTable, surfaces: dict[str, Ints]) -> FastLayer:
        centres: Any = table.centres
        if centres == "aha":
            if table.surface not in surfaces:
                raise InputError(f"its surface, {table.surface!r}, is not among [surfaces]")
            points, right = self._domain.points, surfaces.get("right_endocardium")
            centres = points[
                aha_segments(points, surfaces[table.surface], right, septum=table.septum).centres
            ]
        return FastLayer(table.surface, table.speed, centres, table.width, table.exclude)

    def _recording(self, table: schema.MapTable, read: bool) -> Recording:
        lat_map, site = None, table.onset
        if (site.surface is None) == (site.position is None) or (
            site.position and (site.centre or site.radius)
        ):
            raise InputError(
                "map.onset needs a surface, with or without centre and radius, or only a position"
            )
        if read:
            if table.file is None:
                raise InputError("map.file is missing")
            options = table.model_dump(
                include={"name", "unit", "time_unit", "decimal", "negative_times"}
            )
            with naming("map.file"):
                lat_map = read_map(self._folder / table.file, **options)
        alignment, given = None, table.registration
        if isinstance(given, schema.RegistrationTable):
            landmarks = given.landmarks and (given.landmarks.map, given.landmarks.mesh)
            alignment = Alignment(given.matrix, landmarks, given.icp)
        elif given:
            alignment = Alignment(icp=True)
        onset = site.position or OnsetRegion(str(site.surface), site.centre, site.radius)
        return Recording(lat_map, onset, table.noise_sd, table.surface, alignment)

    @cached_property
    def _boundary(self) -> Ints:
        return whole_surface(self._domain)

    @cached_property
    def _labelled(self) -> dict[str, Any]:
        return label_ventricles(self._ventricles)

    @property
    def _ventricles(self) -> Mesh:
        if isinstance(self._domain, Grid):
            raise InputError("automatic surfaces and fibres need a tetrahedral mesh, not a grid")
        return self._domain


def _is_flat_block(mesh: Mesh, boundary: Ints) -> bool:
    """Whether the mesh is a slab or a sheet, in which uniform fibres are meant."""
    corners = mesh.points[boundary]
    return bool((np.ptp(corners, axis=1).min(axis=1) < 1e-6).all())


def _select(
    selection: schema.Selection,
    arrays: dict[str, NDArray[Any]],
    shape: tuple[int, ...] | None = None,
    others: dict[str, NDArray[Any]] | None = None,
) -> Bools:
    if selection.array not in arrays:
        known = ", ".join(arrays | (others or {})) or "none"
        raise InputError(
            f"the mesh has no array {selection.array!r}; those that would do are: {known}"
        )
    labels = arrays[selection.array]
    shape = shape or labels.shape[:1]
    if labels.size != np.prod(shape) or labels.dtype.kind not in "biuf":
        raise InputError(f"the array {selection.array!r} does not hold one number for each item")
    chosen = np.isin(labels.reshape(shape), selection.values)
    if not chosen.any():
        present = ", ".join(f"{value:g}" for value in np.unique(labels)[:20])
        raise InputError(
            f"{selection.array!r} is never {selection.values}; its values are {present}"
        )
    return chosen
