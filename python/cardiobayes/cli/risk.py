"""The command that compares ablation plans."""

from pathlib import Path
from typing import Annotated, Literal

import cardiobayes as cb

from .._saving import check_output
from ..errors import InputError
from ..forward.cells import PARAMETERS
from .console import (
    OUTPUT,
    Figures,
    NoReport,
    Overwrite,
    Quiet,
    Scheduler,
    Seed,
    Threads,
    deliver,
    progress_bars,
)

CHECKPOINT = ".checkpoint"


def risk(
    twin: Path,
    plans: Path,
    *,
    output: Annotated[Path, OUTPUT],
    draws: int | None = None,
    protocol: Literal["cross-field", "burst"] = "cross-field",
    site: list[int] | None = None,
    watch: float = 2000.0,
    unit: str | None = None,
    seed: Seed = 0,
    no_report: NoReport = False,
    figures: Figures = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Give the probability of tachycardia after each ablation plan, and rank the plans.

    Parameters
    ----------
    twin
        The folder that calibrate wrote. Or a surface with the point arrays diffusivity, tau_in,
        tau_out, tau_open and tau_close, each with a column for every draw.
    plans
        A TOML file of lesions and costs.
    output
        The folder for the result. After a kill, repeat the command to resume.
    draws
        How many draws of the atrium every plan meets. By default 100, or all that a surface holds.
    protocol
        How to try to induce.
    site
        A node to pace from. Repeat it for each. By default an end of each principal axis.
    watch
        Activity is sustained if it lasts this many ms after the last stimulus.
    unit
        A surface's unit: um, mm, cm or m.
    """
    from ..jobs.checkpoint import discard_checkpoint
    from ..studies.plan_file import read_plans

    given = read_plans(plans)
    mesh, tissue = _tissue(twin, unit)
    if (output / "twin.npz").exists() or any(
        (output / name).resolve() == twin.resolve() for name in cb.Risk.FILES
    ):
        raise InputError(f"{output} is the twin's own folder; choose another for the result")
    check_output(output, cb.Risk.FILES, overwrite)
    with progress_bars(quiet) as progress:
        result = cb.risk(
            mesh,
            tissue,
            **given,
            draws=draws,
            protocol=protocol,
            sites=site,
            watch=watch,
            seed=seed,
            threads=threads,
            cluster=scheduler,
            checkpoint=output / CHECKPOINT,
            progress=progress,
        )
    print(result)
    deliver(result, output, overwrite, not no_report, figures)
    discard_checkpoint(output / CHECKPOINT)


def _tissue(path: Path, unit: str | None) -> tuple[cb.Mesh, object]:
    if path.is_dir() or path.suffix == ".npz":
        from ..studies.twin import Twin

        twin = Twin.load(path)
        return twin.surface, twin
    mesh = cb.read_mesh(path, unit)
    arrays = mesh.point_data if isinstance(mesh, cb.Mesh) else {}
    missing = [name for name in PARAMETERS if name not in arrays]
    if missing or not isinstance(mesh, cb.Mesh):
        raise InputError(
            f"{path.name} lacks the point arrays {', '.join(missing)}; add them, or give the "
            "folder that calibrate wrote"
        )
    return mesh, {name: arrays[name].T for name in PARAMETERS}
