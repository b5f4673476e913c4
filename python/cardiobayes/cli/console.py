"""What the commands share: exit statuses, options and progress bars."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from ..errors import InputError
from ..mapping.lat_map import LatMap
from ..studies.progress import Progress

NOT_CONVERGED, BAD_INPUT, INTERRUPTED = 1, 2, 130

OUTPUT = Parameter(name=["--output", "-o"])
Seed = Annotated[int, Parameter(help="The same seed gives the same result at any thread count.")]
Threads = Annotated[int | None, Parameter(help="By default, all cores.")]
Overwrite = Annotated[bool, Parameter(help="Replace an earlier output.")]
NoReport = Annotated[bool, Parameter(help="Do not write report.html.")]
Figures = Annotated[
    Literal["png", "svg", "pdf"] | None,
    Parameter(help="Also write the report's figures in this format, in a subfolder named figures."),
]
Quiet = Annotated[bool, Parameter(help="Show no progress bars.")]


@Parameter(name="*", group="Reading the map")
@dataclass(frozen=True)
class MapReading:
    """
    Parameters
    ----------
    map_name
        The map, sheet, column or array to read, where there are several.
    map_unit
        The unit of the map's positions, if it states none.
    time_unit
        The unit of the map's times, if it states none: ms, s or us.
    decimal
        The decimal mark of a table in which 1,234 could mean either.
    negative_times
        Take values between -100 and 0 for times, although pace-match maps hold such.
    """

    map_name: str | None = None
    map_unit: str | None = None
    time_unit: str | None = None
    decimal: str | None = None
    negative_times: bool = False

    def read(self, path: Path) -> LatMap:
        from ..io.maps import read_map

        options = vars(self).items()
        return read_map(path, **{key.removeprefix("map_"): value for key, value in options})


@contextmanager
def progress_bars(quiet: bool) -> Iterator[Progress | None]:
    """One bar for each stage, on standard error."""
    if quiet:
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = ("{task.description}", progress.BarColumn(), progress.MofNCompleteColumn())
    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, console=Console(stderr=True), refresh_per_second=5) as bars:

        def report(name: str, done: int, total: int) -> None:
            if name not in tasks:
                tasks[name] = bars.add_task(name)
            bars.update(tasks[name], completed=done, total=total)

        yield report


@contextmanager
def writing(path: Path, overwrite: bool) -> Iterator[None]:
    """Refuse to replace a file unasked, before any work is done, and explain a failed write."""
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; choose another name, or pass --overwrite")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def point_to_report(folder: Path) -> None:
    if (folder / "report.html").exists():
        print(f"Open {folder / 'report.html'} in a browser to see it")


def deliver(result: Any, folder: Path, overwrite: bool, report: bool, figures: str | None) -> None:
    """Save a result with its pictures, and say where it is."""
    result.save(folder, overwrite=overwrite, report=report)
    print(f"The result is in {folder}")
    point_to_report(folder)
    for earlier in (folder / "figures").glob("*") if overwrite else ():
        if re.fullmatch(rf"({'|'.join(result.figure_names)})(_\d+)?\.(png|svg|pdf)", earlier.name):
            earlier.unlink()  # it shows the result that was replaced
    if figures:
        result.save_figures(folder / "figures", figures, overwrite=overwrite)
