"""Builds a `Case` from a TOML file and the files that it names."""

import warnings
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .._archive import PathLike
from .._checks import Bools, Ints
from ..anatomy.aha import aha_segments
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..anatomy.registration import fit_landmarks, rigid_matrix
from ..errors import InputError, naming
from ..forward.diffusion import Diffusion
from ..io.carp_data import read_vtx
from ..io.maps import read_map
from ..io.meshes import read_mesh
from . import case_schema as schema
from . import selections, toml_file
from .case import (
    Alignment,
    Case,
    ErrorModel,
    FastLayer,
    LogNormal,
    Normal,
    OnsetRegion,
    PacingSite,
    Quantity,
    Recording,
    Tissue,
)
from .fibre_choice import RULE_BASED, choose_fibres
from .heart import spelling, whole_surface
from .population import Population


def read_case(path: PathLike, *, maps: bool = True) -> Case:
    """Read a case file, whose paths are relative to it. Without `maps`, no map need exist."""
    file = Path(path)
    with naming(file.name):
        return parse_case(toml_file.read_text(file), file.parent, maps=maps)


def as_case(case: Case | PathLike, *, maps: bool) -> Case:
    return case if isinstance(case, Case) else read_case(case, maps=maps)


def parse_case(
    text: str, folder: Path, *, maps: bool = True, domain: Mesh | Grid | None = None
) -> Case:
    """The case in a file's text. `domain` is its mesh, if that has been read already."""
    tables = toml_file.parse(text, schema.CaseFile)
    if domain is None:
        with naming("mesh.file"):
            domain = read_mesh(folder / tables.mesh.file, tables.mesh.unit)
    case = _Builder(tables, folder, domain).case(maps)
    if tables.prior.population is None:
        return case
    with naming("prior.population"):
        return Population.load(folder / tables.prior.population).apply(case)


class _Builder:
    def __init__(self, tables: schema.CaseFile, folder: Path, domain: Mesh | Grid) -> None:
        self._tables, self._folder, self._domain = tables, folder, domain

    def case(self, maps: bool) -> Case:
        tables, tissues = self._tables, {}
        for name, tissue in tables.tissue.items():
            with naming(f"tissue.{name}.cells"):
                cells = self._cells(tissue.cells) if tissue.cells else None
            tissues[name] = Tissue(_quantity(tissue.speed), cells)
        domain, chosen = self._domain, [tissue.cells for tissue in tissues.values()]
        if isinstance(domain, Grid) and all(cells is not None for cells in chosen):
            # A label image also marks cavities and other organs.
            with naming("tissue"):
                mask = domain.mask & np.any(np.array(chosen), axis=0)
                self._domain = Grid(mask, domain.spacing, domain.origin, domain.axes, domain.data)
        recordings = [self._recording(table, maps) for table in tables.map]
        surfaces = self._surfaces(recordings)
        with naming("mesh.fibres"):
            fibres = self._fibres(surfaces)
        layer = self._layer(tables.fast_layer, surfaces) if tables.fast_layer else None
        return Case(
            self._domain,
            tissues,
            recordings,
            surfaces,
            fibres,
            _quantity(tables.mesh.anisotropy),
            layer,
            tables.prior.uniform_in,
            Diffusion(**vars(tables.diffusion)) if tables.diffusion else None,
            ErrorModel(**vars(tables.errors)),
        )

    def _cells(self, selection: schema.Selection) -> Bools:
        labels = selections.cell_values(self._domain, selection.array)
        return selections.labelled(selection.array, labels, selection.values)

    def _surfaces(self, recordings: list[Recording]) -> dict[str, Ints]:
        wanted, surfaces = self._wanted_surfaces(recordings), {}
        if self._tables.surfaces is None and wanted:
            key, name = wanted[0]
            with naming(f"{key} names {name!r}, which without [surfaces] must be found"):
                surfaces = self._labelled
        elif self._tables.surfaces is None:
            # A surrogate that is prepared before there is a map must see the same surfaces.
            with suppress(InputError):
                surfaces = self._labelled
        for name, source in (self._tables.surfaces or {}).items():
            with naming(f"surfaces.{name}"):
                surfaces[name] = self._surface(name, source)
                if not len(surfaces[name]):
                    raise InputError(
                        "no boundary face has all of its nodes in that selection; widen it"
                    )
        for key, name in wanted:
            spelling(name, surfaces, key)
        return surfaces

    def _wanted_surfaces(self, recordings: list[Recording]) -> list[tuple[str, str]]:
        """Each use of a surface's name, with the key that makes it."""
        layer = self._tables.fast_layer
        uses = [("fast_layer.surface", layer.surface if layer else None)]
        for table, recording in zip(self._tables.map, recordings, strict=True):
            uses += [("map.onset.surface", onset.surface) for onset in table.onsets]
            uses.append(("map.surface", table.surface))
            if recording.lat_map is not None:
                uses += [("map.file", n) for n in np.unique(recording.lat_map.surface).tolist()]
        return [(key, name) for key, name in uses if name]

    def _surface(self, name: str, source: schema.Selection | str) -> Ints:
        domain = self._domain
        if isinstance(source, schema.Selection):
            return selections.labelled_surface(domain, self._boundary, source.array, source.values)
        if source == "all":
            return self._boundary
        if source == "auto" or source in selections.VENTRICULAR_SURFACES:
            name = name if source == "auto" else source
            return self._labelled[spelling(name, self._labelled, "it", "those found")]
        if not source.lower().endswith(".vtx"):
            raise InputError(
                f'it is {source!r}; give {{ array = ..., values = [...] }}, "auto", "all", a .vtx '
                f"file, or one of {', '.join(selections.VENTRICULAR_SURFACES)}"
            )
        if isinstance(domain, Grid):
            raise InputError("an image has no node numbers; select the label beside the surface")
        nodes = read_vtx(self._folder / source, domain.n_points)
        return selections.faces_within(self._boundary, nodes)

    def _fibres(self, surfaces: dict[str, Ints]) -> Any:
        given = self._tables.mesh.fibres
        if isinstance(given, schema.RuleBasedFibres):
            return choose_fibres(self._domain, RULE_BASED, surfaces, **vars(given))
        if given is None and "anisotropy" in self._tables.mesh.model_fields_set:
            warnings.warn("mesh.anisotropy has no effect without mesh.fibres.", stacklevel=2)
        return None if given is None else choose_fibres(self._domain, given, surfaces)

    def _layer(self, table: schema.LayerTable, surfaces: dict[str, Ints]) -> FastLayer:
        centres: Any = table.centres
        if centres == "aha":
            points, right = self._domain.points, None
            left = surfaces[spelling(table.surface, surfaces, "fast_layer.surface")]
            with suppress(InputError):
                right = surfaces[spelling("right_endocardium", surfaces, "fast_layer")]
            with naming("fast_layer.centres"):
                centres = points[aha_segments(points, left, right, septum=table.septum).centres]
        return FastLayer(table.surface, _quantity(table.speed), centres, table.width, table.exclude)

    def _recording(self, table: schema.MapTable, read: bool) -> Recording:
        lat_map = None
        if read:
            if table.file is None:
                raise InputError("map.file is missing; give the activation map's file")
            options = table.model_dump(
                include={"name", "unit", "time_unit", "decimal", "negative_times"}
            )
            with naming("map.file"):
                lat_map = read_map(self._folder / table.file, **options)
        with naming("map.registration"):
            alignment = _alignment(table.registration)
        onsets = [_onset(site) for site in table.onsets]
        onset = onsets if isinstance(table.onset, list) else onsets[0]
        return Recording(lat_map, onset, table.noise_sd, table.surface, alignment)

    @cached_property
    def _boundary(self) -> Ints:
        return whole_surface(self._domain)

    @cached_property
    def _labelled(self) -> dict[str, Ints]:
        return selections.ventricular_surfaces(self._domain)


def _quantity(given: schema.Quantity) -> Quantity:
    if not isinstance(given, schema.PriorLaw):
        return given
    return (Normal if given.sd else LogNormal)(**given.model_dump(exclude_none=True))


def _onset(site: schema.OnsetTable) -> OnsetRegion | PacingSite:
    delay = None if site.delay is None else _quantity(site.delay)
    if site.position:
        return PacingSite(site.position, delay)
    return OnsetRegion(str(site.surface), site.centre, site.radius, delay)


def _alignment(given: schema.RegistrationTable | str | None) -> Alignment | None:
    if not isinstance(given, schema.RegistrationTable):
        return None if given is None else Alignment(icp=True)
    landmarks = (given.landmarks.map, given.landmarks.mesh) if given.landmarks else None
    # Tried now, so that a mistake is found when the case is read.
    if landmarks:
        fit_landmarks(*landmarks)
    if given.matrix:
        rigid_matrix(given.matrix)
    return Alignment(given.matrix, landmarks, given.icp)
