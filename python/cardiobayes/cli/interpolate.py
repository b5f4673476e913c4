"""The command that interpolates an activation map over a surface."""

import re
import warnings
from pathlib import Path
from typing import Annotated, Literal

import cardiobayes as cb

from ..errors import InputError
from .console import OUTPUT, Figures, NoReport, Overwrite, Threads, deliver
from .simulate import Signed


def interpolate(
    mesh: Path,
    map: Path | None = None,
    *,
    output: Annotated[Path, OUTPUT],
    sd: float | None = None,
    method: Literal["auto", "eikonal", "gp", "spde"] = "auto",
    source: Annotated[list[str] | None, Signed] = None,
    position_sd: float = 0.0,
    max_distance: float = 10.0,
    drop_outliers: bool = False,
    smoothness: float = 1.5,
    modes: int | None = None,
    basis: Path | None = None,
    name: str | None = None,
    unit: str | None = None,
    map_unit: str | None = None,
    time_unit: str | None = None,
    decimal: Literal[".", ","] | None = None,
    negative_times: bool = False,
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
        The map to read, where the file has several.
    unit
        The mesh's unit: um, mm, cm or m.
    map_unit
        The unit of the map's positions, if it states none.
    time_unit
        The unit of the map's times, if it states none: ms, s or us.
    decimal
        The decimal mark of a table in which 1,234 could mean either.
    negative_times
        Take values between -100 and 0 for times, and not for pace-match scores.
    """
    from ..studies.folders import claim_folder
    from ..studies.surface_result import FILES

    if method == "spde" and (basis or modes is not None):
        raise InputError("method spde has no eigenbasis; leave out --basis and --modes")
    sources = [_position(text) for text in source] if source else None
    surface = cb.read_mesh(mesh, unit)
    if not isinstance(surface, cb.Mesh):
        raise InputError(f"{mesh.name} is an image; give a mesh of its surface")
    if map and all((map / file).is_file() for file in ("annotations.csv", "map.csv")):
        map /= "map.csv"
    try:
        lat_map = cb.read_map(
            map or mesh,
            name=name,
            unit=map_unit or (None if map else unit),
            time_unit=time_unit,
            decimal=decimal,
            negative_times=negative_times,
        )
    except InputError as error:
        # The reader's remedy names its own keyword, but here --unit is the mesh's.
        raise InputError(re.sub(r"\bunit=", "--map-unit=", str(error))) from None
    claim_folder(output, overwrite, FILES)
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


def _position(text: str) -> tuple[float, float, float]:
    try:
        x, y, z = (float(part) for part in text.split(","))
    except ValueError:
        raise InputError(f"--source is {text!r}; give X,Y,Z in mm, as 10,-2.5,30") from None
    return x, y, z
