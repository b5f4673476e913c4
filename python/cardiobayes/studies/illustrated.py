"""What the results share: a folder, figures, a page and a notebook view."""

import io
import json
import platform
import re
import warnings
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

import numpy as np

from .. import __version__
from .._native import instruction_set
from .._saving import SUMMARY, PathLike, check_output, named, replacing_files
from ..errors import InputError
from ..report.content import Report
from ..report.page import fragment, page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FigureFormat = Literal["png", "svg", "pdf"]


class Illustrated(ABC):
    FILES: ClassVar[tuple[str, ...]]  # all that its folder may hold, but for the figures
    summary: dict[str, Any]  # as in summary.json

    @abstractmethod
    def _write_numbers(self, folder: Path) -> None:
        """Its files, but for the summary and the page."""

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

    def save(
        self,
        folder: PathLike,
        *,
        overwrite: bool = False,
        report: bool = True,
        figures: FigureFormat | Literal[False] | None = None,
    ) -> list[Path]:
        """Write the result's files, all or none, and give their paths.

        Parameters
        ----------
        report : whether to write report.html. If it cannot be drawn, that is only a warning.
        figures : the format of figures for the subfolder ``figures``, in place of an earlier
            result's. False only removes those. By default the subfolder is left alone.
        """
        if figures:
            _check_format(figures)

        def earlier(target: Path) -> list[Path]:
            shown = (target / "figures").glob("*") if overwrite and figures is not None else ()
            return [*named(self.FILES)(target), *filter(self._is_own_figure, shown)]

        check_output(folder, self.FILES, overwrite)
        pictures, failure = {}, None
        try:
            if report:
                pictures["report.html"] = self._page().encode(errors="replace")
            if figures:
                pictures |= {f"figures/{k}": v for k, v in self._images(figures).items()}
        except Exception as error:  # no fault in a picture may cost the numbers
            failure = error
        with replacing_files(folder, SUMMARY, earlier, overwrite) as staged:
            self._write_numbers(staged)
            (staged / SUMMARY).write_text(json.dumps(self.summary, indent=1) + "\n", "utf-8")
            names = [*(name for name in self.FILES if (staged / name).exists()), *pictures]
            _write(staged, pictures)
        if failure:
            message = f"the result is saved in {folder}, but its report failed: {failure!r}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return [Path(folder, name) for name in names]

    def save_figures(
        self, folder: PathLike, format: FigureFormat = "png", *, overwrite: bool = False
    ) -> list[Path]:
        """Write every figure as NAME.png, NAME.svg or NAME.pdf, and give their paths."""
        _check_format(format)
        names = [f"{name}.{format}" for name in self.figure_names]
        with replacing_files(folder, names[0], named(names), overwrite) as staged:
            _write(staged, self._images(format))
        return [Path(folder, name) for name in names]

    def _images(self, format: FigureFormat) -> dict[str, bytes]:
        return {
            f"{name}.{format}": rendered(self.figure(name), format) for name in self.figure_names
        }

    def _is_own_figure(self, path: Path) -> bool:
        try:
            names = "|".join(self.figure_names)
        except Exception:  # `save` reports it
            return False
        return bool(re.fullmatch(rf"({names})(_\d+)?\.(png|svg|pdf)", path.name))

    def _page(self) -> str:
        return page(self._report)

    def _repr_html_(self) -> str:
        return fragment(self._report.verdict)


def made_with() -> dict[str, Any]:
    """The last keys of every summary."""
    versions = {"cardiobayes": __version__, "numpy": np.__version__}
    versions["python"] = platform.python_version()
    return {"versions": versions, "instruction_set": instruction_set}


def rendered(figure: "Figure", format: str) -> bytes:
    """In memory, since matplotlib's writers hide a full disk behind errors of their own."""
    image = io.BytesIO()
    figure.savefig(image, format=format)
    return image.getvalue()


def _write(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


def _check_format(format: str) -> None:
    if format not in get_args(FigureFormat):
        raise InputError(f"format is {format!r}; give 'png', 'svg' or 'pdf'")
