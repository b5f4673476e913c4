"""The command that hands a model to a simulator."""

from pathlib import Path
from typing import Annotated

from .console import OUTPUT, Overwrite, Quiet, progress_bars


def export(
    case: Path,
    result: Path,
    *,
    output: Annotated[Path, OUTPUT],
    draws: int | None = None,
    map: int = 1,
    tolerance: float | None = None,
    bins: int | None = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Write an openCARP eikonal model of the posterior mean, or of posterior draws.

    Parameters
    ----------
    case
        The case file.
    result
        The folder that `cardiobayes personalise` wrote for it.
    output
        The folder for the models.
    draws
        Write this many draws in place of the mean.
    map
        The number of the map whose beat is stimulated.
    tolerance
        The largest relative error from binning speeds into regions. By default 0.01.
    bins
        In place of a tolerance, the most speeds for the tissue, and for the fast layer.
    """
    from ..studies.export import INDEX, export_opencarp

    with progress_bars(quiet) as progress:
        models = export_opencarp(
            result,
            output,
            case=case,
            draws=draws,
            map=map,
            tolerance=tolerance,
            bins=bins,
            overwrite=overwrite,
            progress=progress,
        )
    for model in models:
        print(
            f"{output / model.parameter_file}: {model.regions} regions, {model.stimuli} stimuli. "
            f"Binning changes speeds by up to {model.speed_error:.2%} and times by at most "
            f"{model.error_bound_ms:.3f} ms; read back and solved, by "
            f"{model.measured_error_ms:.3f} ms."
        )
    print(f"Times count from the onset. {output / INDEX} gives each model's time on the map.")
