"""Opens a mesh or label image in any supported format."""

import os
from pathlib import Path

from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..errors import InputError
from . import mesh_units, vtk
from .raw_mesh import RawMesh, assemble


def read_mesh(path: str | os.PathLike[str], unit: str | None = None) -> Mesh | Grid:
    """Read a mesh or a label image, and convert it to millimetres."""
    path = Path(path)
    name = "mm" if unit is None else mesh_units.unit_name(unit)
    try:
        raw = vtk.read(path)
        anatomy = assemble(raw) if isinstance(raw, RawMesh) else raw
        mesh_units.check_size(mesh_units.longest_side(anatomy), name, unit is not None)
    except (InputError, OSError) as error:
        raise InputError(f"{path.name}: {error}") from None
    mesh_units.to_millimetres(anatomy, name)
    return anatomy
