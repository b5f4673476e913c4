"""What the commands share: exit statuses, options and progress bars."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from .._saving import check_output
from ..errors import InputError
from ..mapping.lat_map import LatMap
from ..studies.progress import Progress

if TYPE_CHECKING:
    from ..studies.illustrated import FigureFormat, Illustrated

NOT_CONVERGED, BAD_INPUT, SOME_FAILED, INTERRUPTED = 1, 2, 3, 130

OUTPUT = Parameter(name=["--output", "-o"])
SIGNED = Parameter(allow_leading_hyphen=True)  # a position may begin with a minus sign
Seed = Annotated[int, Parameter(help="The same seed gives the same result at any thread count.")]
Threads = Annotated[int | None, Parameter(help="By default, all cores.")]
Scheduler = Annotated[
    str | None, Parameter(help="Use the workers of this Dask scheduler: its address, or its file.")
]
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

    @property
    def options(self) -> dict[str, Any]:
        """As the keywords of `read_map`."""
        return {key.removeprefix("map_"): value for key, value in vars(self).items()}

    def read(self, path: Path) -> LatMap:
        from ..io.maps import read_map

        try:
            return read_map(path, **self.options)
        except InputError as error:
            # The reader's remedy names its own keyword, but --unit is the mesh's.
            raise InputError(re.sub(r"\bunit=", "--map-unit=", str(error))) from None


DEFAULT_READING = MapReading()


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


def check_file(path: Path, overwrite: bool) -> None:
    """Before any work is done."""
    check_output(path.parent, [path.name], overwrite)


def deliver(
    result: "Illustrated",
    folder: Path,
    overwrite: bool,
    report: bool = True,
    figures: "FigureFormat | None" = None,
) -> None:
    """Save a result with its pictures, and say where it is."""
    written = result.save(folder, overwrite=overwrite, report=report, figures=figures or False)
    print(f"The result is in {folder}")
    if folder / "report.html" in written:
        print(f"Open {folder / 'report.html'} in a browser to see it")


def numbers(text: str, kind: type = float) -> list[Any]:
    """Those between the commas, or none if it is other text."""
    try:
        return [kind(part) for part in text.strip("[]() ").split(",")]
    except ValueError:
        return []


def position(option: str, text: str) -> list[float]:
    if len(found := numbers(text)) != 3:
        raise InputError(f"{option} is {text!r}; give X,Y,Z in mm, as 10,-2.5,30")
    return found
