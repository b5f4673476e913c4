"""Voltage frames as a series that ParaView plays."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._saving import PathLike, replacing_files
from ..anatomy.mesh import Mesh
from ..errors import InputError
from .vtk import write_mesh


def write_frames(
    path: PathLike, mesh: Mesh, frames: ArrayLike, times: ArrayLike, *, overwrite: bool = False
) -> None:
    """Write NAME.pvd, which lists one file for each of (frames, nodes) in the folder NAME."""
    from xml.sax.saxutils import quoteattr

    index = Path(path)
    if index.suffix != ".pvd":
        raise InputError(f"{index.name} must end in .pvd")
    moments = _checks.finite("times", times, (None,))
    if not len(moments):
        raise InputError("there are no frames; pass frame_every to the run")
    voltage = _checks.finite("frames", frames, (len(moments), mesh.n_points))
    names = [f"{index.stem}/{number:05}.vtu" for number in range(len(moments))]
    entries = "".join(
        f'<DataSet timestep="{time:.9g}" file={quoteattr(name)}/>\n'
        for time, name in zip(moments, names, strict=True)
    )

    def earlier(folder: Path) -> list[Path]:
        return [folder / index.name, *(folder / index.stem).glob("[0-9]" * 5 + ".vtu")]

    with replacing_files(index.parent, index.name, earlier, overwrite) as staged:
        (staged / index.stem).mkdir()
        for name, values in zip(names, voltage.astype(np.float32), strict=True):
            write_mesh(staged / name, Mesh(mesh.points, mesh.blocks, {"voltage": values}))
        (staged / index.name).write_text(
            '<?xml version="1.0"?>\n<VTKFile type="Collection" version="0.1">\n'
            f"<Collection>\n{entries}</Collection>\n</VTKFile>\n",
            encoding="utf-8",
        )
