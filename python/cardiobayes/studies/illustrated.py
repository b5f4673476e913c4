"""What a result gains by describing itself as a report: figures, a page and a notebook view."""

import warnings
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from .._archive import PathLike, replacing
from ..errors import InputError
from ..report.content import Report
from ..report.page import fragment, page
from .folders import claim_folder, explaining

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FigureFormat = Literal["png", "svg", "pdf"]


class Illustrated(ABC):
    @abstractmethod
    def _describe(self) -> Report: ...

    @cached_property
    def _report(self) -> Report:
        return self._describe()

    @property
    def figure_names(self) -> list[str]:
        return list(self._report.sections)

    def figure(self, name: str) -> "Figure":
        """One of the report's figures, from `figure_names`. It needs no display."""
        from ..report.figures import figure

        if name not in self.figure_names:
            names = ", ".join(self.figure_names)
            raise InputError(f"there is no figure {name!r}; choose from {names}")
        return figure(self._report.sections[name], self._report.shape)

    def save_figures(
        self, folder: PathLike, format: FigureFormat = "png", *, overwrite: bool = False
    ) -> list[Path]:
        """Write every figure as NAME.png, NAME.svg or NAME.pdf, and give their paths."""
        if format not in get_args(FigureFormat):
            raise InputError(f"format is {format!r}; give 'png', 'svg' or 'pdf'")
        names = self.figure_names
        target = claim_folder(folder, overwrite, [f"{name}.{format}" for name in names])
        paths = [target / f"{name}.{format}" for name in names]
        for name, path in zip(names, paths, strict=True):
            with explaining(target), replacing(path) as temporary:
                self.figure(name).savefig(temporary)
        return paths

    def _write_report(self, folder: Path) -> None:
        """The numbers are saved already, so a failure here is only a warning."""
        try:
            with replacing(folder / "report.html") as path:
                path.write_text(page(self._report), encoding="utf-8", errors="replace")
        except Exception as error:
            message = f"the result is saved in {folder}, but its report failed: {error!r}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)

    def _repr_html_(self) -> str:
        return fragment(self._report.verdict)
