"""The command that calibrates an atrial twin."""

import warnings
from pathlib import Path
from typing import Annotated, Literal

import cardiobayes as cb

from .._saving import check_output
from ..errors import InputError
from .console import (
    OUTPUT,
    SIGNED,
    Figures,
    NoReport,
    Overwrite,
    Quiet,
    Scheduler,
    Seed,
    Threads,
    deliver,
    numbers,
    position,
    progress_bars,
)


def calibrate(
    mesh: Path,
    times: Path | None = None,
    *,
    output: Annotated[Path | None, OUTPUT] = None,
    prepared: Path | None = None,
    pacing: Annotated[str | None, SIGNED] = None,
    s1: float = 600.0,
    beats: int = 3,
    method: Literal["latent", "abc", "history", "network"] = "latent",
    fibrosis: str | None = None,
    fibres: str | None = None,
    ratio: float = 0.25,
    scar: str | None = None,
    range: list[str] | None = None,
    modes: int | None = None,
    position_sd: float = 0.0,
    max_distance: float = 10.0,
    unit: str | None = None,
    map_unit: str | None = None,
    time_unit: str | None = None,
    decimal: Literal[".", ","] | None = None,
    seed: Seed = 0,
    no_report: NoReport = False,
    figures: Figures = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Infer an atrium's tissue parameters, with their uncertainty, from an S1-S2 study.

    Parameters
    ----------
    mesh
        The surface.
    times
        A table of x, y, z, s2 and lat. Without it, only the folder --prepared is filled.
    output
        The folder for the twin, which `cardiobayes risk` reads.
    prepared
        A folder for the work that needs no times. It is read if it is there, and written if not.
    pacing
        The pacing site X,Y,Z in mm, if the table has no columns for it.
    s1
        The drive train's cycle length in ms.
    beats
        Its number of beats.
    method
        Latent fields, or site by site with ABC, history matching or a neural network.
    fibrosis
        The mesh's array that holds the probability of fibrosis.
    fibres
        The mesh's array of fibres. By default the tissue is isotropic.
    ratio
        Diffusivity across the fibres over that along them.
    scar
        The mesh's array that is 1 where nothing conducts.
    range
        A range of the prior, as speed=0.3,1.2. Repeat it for tau_in, tau_out, tau_open, duration.
    modes
        The size of the eigenbasis. By default 128.
    position_sd
        The error of the catheter's position in mm.
    max_distance
        Drop sites farther than this from the surface, in mm.
    unit
        The mesh's unit: um, mm, cm or m.
    map_unit
        The unit of the table's positions, if it states none.
    time_unit
        The unit of the table's times, if it states none: ms, s or us.
    decimal
        The decimal mark of a table in which 1,234 could mean either.
    """
    if (times is None) != (output is None) or not (times or prepared):
        raise InputError("give the table of times and -o FOLDER; or neither, and --prepared FOLDER")
    ranges = dict(_range(text) for text in range or ())
    surface, maps = cb.read_mesh(mesh, unit), []
    if not isinstance(surface, cb.Mesh):
        raise InputError(f"{mesh.name} holds voxels; give a surface of triangles")
    if times and output:
        site = position("--pacing", pacing) if pacing else None
        maps = cb.read_paced_maps(times, site, unit=map_unit, time_unit=time_unit, decimal=decimal)
        check_output(output, cb.Twin.FILES, overwrite)
    with progress_bars(quiet) as progress, warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # they are printed with the result
        preparation = cb.prepare_twin(
            surface,
            prepared,
            method=method,
            s1=s1,
            beats=beats,
            ranges=ranges,
            modes=modes,
            threads=threads,
            cluster=scheduler,
            progress=progress,
        )
        if not output:
            print(f"The preparation is in {prepared}")
            return
        twin = cb.calibrate(
            surface,
            maps,
            preparation,
            fibrosis=fibrosis,
            fibres=fibres,
            ratio=ratio,
            scar=scar,
            position_sd=position_sd,
            max_distance=max_distance,
            seed=seed,
            progress=progress,
        )
    print(twin)
    deliver(twin, output, overwrite, not no_report, figures)


def _range(text: str) -> tuple[str, list[float]]:
    name, _, ends = text.partition("=")
    if len(found := numbers(ends)) != 2:
        raise InputError(f"--range is {text!r}; write it like speed=0.3,1.2")
    return name.strip(), found
