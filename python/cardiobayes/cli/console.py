"""What the commands share: exit statuses, options and progress bars."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from ..errors import InputError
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
