"""The command that interpolates an activation map over a surface."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import cardiobayes as cb

from .._saving import check_output, recover
from ..errors import InputError
from .console import (
    DEFAULT_READING,
    OUTPUT,
    SIGNED,
    Figures,
    MapReading,
    NoReport,
    Overwrite,
    Threads,
    deliver,
    position,
)


def interpolate(
    mesh: Path,
    map: Path | None = None,
    *,
    output: Annotated[Path, OUTPUT],
    sd: float | None = None,
    method: Literal["auto", "eikonal", "gp", "spde"] = "auto",
    source: Annotated[list[str] | None, SIGNED] = None,
    position_sd: float = 0.0,
    max_distance: float = 10.0,
    drop_outliers: bool = False,
    smoothness: float = 1.5,
    modes: int | None = None,
    basis: Path | None = None,
    name: str | None = None,
    unit: str | None = None,
    reading: MapReading = DEFAULT_READING,
    no_report: NoReport = False,
    figures: Figures = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Map activation time and conduction velocity over a surface, with their uncertainty.

    Parameters
    ----------
    mesh
        The surface.
    map
        The measured times: a table, a mapping system's export, or the folder that annotate wrote.
        By default the mesh's own.
    output
        The folder for the result.
    sd
        The noise of the times in ms. By default the map's own, or else it is learnt.
    method
        A Gaussian process on time (gp) or on log slowness (eikonal), a choice between those by
        cross-validation (auto), or a Markov random field (spde).
    source
        A known pacing site X,Y,Z in mm. Repeat it for each. By default sources are found.
    position_sd
        The error of the catheter's position in mm.
    max_distance
        Drop points farther than this from the surface, in mm.
    drop_outliers
        Leave out points that the others contradict. By default they are only listed.
    smoothness
        The Matérn smoothness, above 1, or inf for the squared exponential.
    modes
        The size of the eigenbasis. By default 256 to 512; more resolve finer detail.
    basis
        A file for this mesh's eigenbasis. It is read if it exists, and written if not.
    name
        The same as --map-name.
    unit
        The mesh's unit: um, mm, cm or m.
    """
    from ..studies.surface_result import SurfaceResult

    if method == "spde" and (basis or modes is not None):
        raise InputError("method spde has no eigenbasis; leave out --basis and --modes")
    sources = [position("--source", text) for text in source] if source else None
    surface = cb.read_mesh(mesh, unit)
    if not isinstance(surface, cb.Mesh):
        raise InputError(f"{mesh.name} is an image; give a mesh of its surface")
    if map:
        recover(map)
    if map and all((map / file).is_file() for file in ("annotations.csv", "map.csv")):
        map /= "map.csv"
    map_unit = reading.map_unit or (None if map else unit)
    lat_map = replace(reading, map_name=name or reading.map_name, map_unit=map_unit).read(
        map or mesh
    )
    check_output(output, SurfaceResult.FILES, overwrite)
    prepared = None
    if basis and basis.exists():
        prepared = cb.Eigenbasis.load(basis, surface)
        if modes not in (None, len(prepared)):
            raise InputError(
                f"{basis.name} has {len(prepared)} modes; name another file for {modes}"
            )
    elif basis or modes is not None:
        prepared = cb.Eigenbasis(surface, modes, threads=threads)
        if basis:
            prepared.save(basis)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # they are printed with the result
        field = cb.interpolate(
            surface,
            lat_map,
            sd=sd,
            method=method,
            basis=prepared,
            smoothness=smoothness,
            sources=sources,
            position_sd=position_sd,
            max_distance=max_distance,
            drop_outliers=drop_outliers,
            threads=threads,
        )
    print(field)
    deliver(field, output, overwrite, not no_report, figures)
