"""The folder of a map that was interpolated over a surface."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from numpy.typing import NDArray

from .._checks import Floats, Ints
from ..anatomy.mesh import Mesh
from ..io.columns import write_columns
from ..io.vtk import write_mesh
from ..mapping.shell import Shell
from ..mapping.sites import HeldOut, Sites
from ..report.content import Verdict
from .illustrated import Illustrated, made_with

FORMAT_VERSION = 1


def full_summary(findings: dict[str, Any], shell: Shell) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        **findings,
        "repairs": shell.repairs,
        **made_with(),
    }


def point_columns(sites: Sites, site: Ints, lat: Floats, held_out: HeldOut) -> dict[str, Any]:
    """For measurements at the given sites."""
    return {
        "row": sites.rows[site],
        **dict(zip(("x_mm", "y_mm", "z_mm"), sites.position[site].T, strict=True)),
        "lat_ms": lat,
        "distance_mm": sites.distance[site],
        "held_out_residual_ms": held_out.residual,
        "held_out_sd_ms": held_out.sd,
    }


class SurfaceResult(Illustrated):
    FILES: ClassVar[tuple[str, ...]] = ("summary.json", "fields.vtu", "points.csv", "report.html")

    @abstractmethod
    def mesh(self) -> Mesh:
        """The surface with the results as its arrays."""

    @abstractmethod
    def _points(self) -> dict[str, NDArray[Any]]:
        """The columns of points.csv."""

    @abstractmethod
    def _verdict(self) -> Verdict: ...

    def __repr__(self) -> str:
        return str(self._verdict())

    def _write_numbers(self, folder: Path) -> None:
        write_mesh(folder / "fields.vtu", self.mesh())
        write_columns(folder / "points.csv", [self._points()])
