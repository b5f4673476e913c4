"""The commands that infer a model."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from cyclopts import Parameter

import cardiobayes as cb

from .._saving import check_output
from ..inference.sampling import Sampler
from ..studies.case import PLAIN
from .console import (
    NOT_CONVERGED,
    OUTPUT,
    Figures,
    NoReport,
    Overwrite,
    Quiet,
    Scheduler,
    Seed,
    Threads,
    check_file,
    deliver,
    progress_bars,
)


@Parameter(name="*", group="Sampling")
@dataclass(frozen=True)
class Sampling:
    """
    Parameters
    ----------
    sampler
        The No-U-Turn sampler, or the Riemann-manifold Langevin sampler.
    chains
        The number of Markov chains.
    draws
        Exactly this many draws per chain. By default chains run until they have converged.
    max_draws
        The most draws per chain that they may extend to.
    no_refine
        Sample on the surrogate of the whole prior. Quicker, with wider intervals.
    exact
        Sample the solver itself, with no surrogate: the reference, at about 100 times the solves.
    plain
        Take the errors for independent Gaussian noise: no outliers, model error or mesh error.
    """

    sampler: Sampler = "nuts"
    chains: int = 4
    draws: int | None = None
    max_draws: int = 20_000
    no_refine: bool = False
    exact: bool = False
    plain: bool = False

    @property
    def options(self) -> dict[str, Any]:
        """As the keywords of `personalise`."""
        same = "sampler", "chains", "draws", "max_draws", "exact"
        return {name: getattr(self, name) for name in same} | {"refine": not self.no_refine}


DEFAULT_SAMPLING = Sampling()


def personalise(
    case: Path,
    *,
    output: Annotated[Path, OUTPUT],
    surrogate: Path | None = None,
    sampling: Sampling = DEFAULT_SAMPLING,
    no_report: NoReport = False,
    figures: Figures = None,
    seed: Seed = 0,
    threads: Threads = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> int:
    """Infer conduction speeds and the onset from a heart and an activation map.

    Parameters
    ----------
    case
        The case file.
    output
        The folder for the result.
    surrogate
        A file from `cardiobayes prepare`.
    """
    loaded = cb.read_case(case)
    loaded = replace(loaded, errors=PLAIN) if sampling.plain else loaded
    check_output(output, cb.Result.FILES, overwrite)
    with progress_bars(quiet) as progress:
        result = cb.personalise(
            loaded,
            surrogate=surrogate,
            **sampling.options,
            seed=seed,
            threads=threads,
            cluster=scheduler,
            progress=progress,
        )
    print(result)
    deliver(result, output, overwrite, not no_report, figures)
    return 0 if result.converged else NOT_CONVERGED


def prepare(
    case: Path,
    *,
    output: Annotated[Path, OUTPUT],
    seed: Seed = 0,
    threads: Threads = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Build a case's surrogate before there is a map, for `personalise --surrogate`.

    Parameters
    ----------
    case
        The case file. Its map's file need not exist yet.
    output
        The file for the surrogate.
    """
    check_file(output, overwrite)
    with progress_bars(quiet) as progress:
        prepared = cb.prepare(
            case, seed=seed, threads=threads, cluster=scheduler, progress=progress
        )
    prepared.save(output, overwrite=overwrite)
    print(f"{prepared.surrogate} is in {output}")


def demo(
    chamber: Literal["ventricle", "atrium"] = "ventricle",
    /,
    *,
    output: Annotated[Path | None, OUTPUT] = None,
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> int:
    """Run a whole study on a simulated patient, and print estimate beside truth.

    Parameters
    ----------
    chamber
        Personalise a left ventricle with scar, or calibrate an atrium and compare two plans.
    output
        A folder for the result. By default nothing is written.
    """
    if chamber == "atrium":
        from . import demo_atrium

        demo_atrium.run(output, seed, threads, overwrite, quiet)
        return 0

    from ..studies.demo import simulated_case

    if output:
        check_output(output, cb.Result.FILES, overwrite)
    case, truth = simulated_case(seed)
    print(f"A simulated patient: {case.mesh}, {case.maps[0].lat_map}")
    with progress_bars(quiet) as progress:
        result = cb.personalise(case, seed=seed, threads=threads, progress=progress)

    print(f"\n{'':<26}{'truth':>8}{'estimate':>10}{'90% interval':>20}")
    rows = {f"speed.{name}": (speed, "m/s") for name, speed in truth.speeds.items()}
    for name, (true, unit) in (rows | {"time_zero": (truth.time_zero, "ms")}).items():
        p = result.parameters[name]
        interval = f"{p['q05']:.3f} to {p['q95']:.3f}"
        print(f"{f'{name} ({unit})':<26}{true:8.3f}{p['mean']:10.3f}{interval:>20}")
    for k, axis in enumerate("xyz"):
        low, high = np.quantile(result.onset_draws[..., k], [0.05, 0.95])
        interval = f"{low:.1f} to {high:.1f}"
        print(
            f"{f'onset {axis} (mm)':<26}{truth.onset[k]:8.1f}{result.onset[k]:10.1f}{interval:>20}"
        )
    error = np.sqrt(np.mean((result.lat_mean - truth.lat) ** 2))
    print(f"\nThe onset is {np.linalg.norm(result.onset - truth.onset):.1f} mm from the truth.")
    print(f"Activation times are {error:.1f} ms RMS from the truth, over the whole heart.")
    for problem in result.summary["problems"]:
        print(f"NOT CONVERGED: {problem}")
    if output:
        deliver(result, output, overwrite)
    return 0 if result.converged else NOT_CONVERGED
