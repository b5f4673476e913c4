"""The commands for many patients."""

import sys
from pathlib import Path
from typing import Annotated

import cardiobayes as cb

from ..errors import InputError
from ..studies.cohort_table import FAILED, UNCONVERGED, Row
from .console import (
    NOT_CONVERGED,
    OUTPUT,
    SOME_FAILED,
    NoReport,
    Overwrite,
    Quiet,
    Scheduler,
    Seed,
    Threads,
    check_file,
    progress_bars,
)
from .personalise import DEFAULT_SAMPLING, Sampling


def cohort(
    cases: list[Path],
    /,
    *,
    output: Annotated[Path, OUTPUT],
    key: Path | None = None,
    scheduler: Scheduler = None,
    jobs: int | None = None,
    sampling: Sampling = DEFAULT_SAMPLING,
    no_report: NoReport = False,
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: bool = False,
    quiet: Quiet = False,
) -> int:
    """Personalise many cases into one table, failures included. Repeat the command to resume.

    Parameters
    ----------
    cases
        Case files, folders of them, or a CSV file with the columns id and case.
    output
        The folder for the table and the results. It gets no path or name of an input.
    key
        Also write which file each row came from to this CSV file, outside that folder.
    jobs
        The most cases at once, which share the cores. By default one for each core.
    overwrite
        Replace results whose inputs, options, release or instruction set have changed.
    """
    from ..studies.cohort_key import KeyFile

    if key and key.resolve().is_relative_to(output.resolve()):
        raise InputError("the key holds paths, which may name patients; put it outside the output")
    if key and key.resolve() in map(Path.resolve, cases):
        raise InputError(f"the key would replace the input {key}; give it another name")
    key_file = KeyFile(key, output, overwrite) if key else None
    with progress_bars(quiet) as progress:
        result = cb.cohort(
            cases,
            output,
            cluster=scheduler,
            jobs=jobs,
            **sampling.options,
            plain=sampling.plain,
            seed=seed,
            report=not no_report,
            overwrite=overwrite,
            threads=threads,
            progress=progress,
            on_row=None if quiet else _tell_of_failure,
        )
    if key_file:
        key_file.save(result)
    for row in result.rows:
        print(_line(row))
    print(f"{result}\nThe table is {output / 'cohort.csv'}")
    statuses = {row.status for row in result.rows}
    return SOME_FAILED if FAILED in statuses else NOT_CONVERGED if UNCONVERGED in statuses else 0


def pool(
    cohorts: list[Path], /, *, output: Annotated[Path, OUTPUT], overwrite: Overwrite = False
) -> None:
    """Pool a cohort's posteriors into priors for the next patient.

    Parameters
    ----------
    cohorts
        One or more folders that cohort wrote.
    output
        The JSON file for the priors, which a case file names as population under its prior table.
    """
    check_file(output, overwrite)
    population = cb.pool(cohorts)
    population.save(output, overwrite=overwrite)
    print(f"{population}\nThe priors are in {output}")


def _line(row: Row) -> str:
    source = row.source
    if source and source.is_relative_to(Path.cwd()):
        source = source.relative_to(Path.cwd())
    line = f"{row.number:>5}  {row.id:<17}  {row.status:<13}  {source}"
    return f"{line}\n{'':7}{row.error}" if row.error else line


def _tell_of_failure(row: Row) -> None:
    """At once, since the rest may take hours."""
    if row.error:
        print(f"case {row.number} failed: {row.error}", file=sys.stderr)
