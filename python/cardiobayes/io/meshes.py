"""Opens a mesh or a label image in any supported format."""

import os
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from .. import _checks
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..errors import InputError
from . import mesh_units
from .files import checked_size, reading
from .raw_mesh import RawMesh, assemble


class _Format(NamedTuple):
    name: str
    reader: str  # module.function within this package, imported when first needed
    suffixes: tuple[str, ...]
    unit: str = "mm"


_CARTO = _Format("CARTO", "carto_mesh.read", (".mesh",))
_FORMATS = (
    _Format("VTK", "vtk.read", (".vtk", ".vtu", ".vtp", ".vts", ".vtr", ".vti")),
    _Format("Gmsh", "gmsh.read", (".msh",)),
    _Format("Medit", "medit.read", (".mesh", ".meshb")),
    _Format("TetGen", "tetgen.read", (".node", ".ele", ".face")),
    _Format("PLY", "ply.read", (".ply",)),
    _Format("STL", "stl.read", (".stl",)),
    _Format("OBJ", "obj.read", (".obj",)),
    _Format("openCARP", "carp.read", (".pts", ".elem", ".lon", ".bpts", ".belem", ".blon"), "um"),
    _CARTO,
    _Format("NIfTI", "nifti.read", (".nii", ".nii.gz")),
    _Format("OpenEP", "openep.read_surface", (".mat",)),
    _Format("EnSite", "ensite.read_surface", (".xml",)),
)
#: The endings of the files that `read_mesh` opens.
SUFFIXES = tuple(dict.fromkeys(suffix for format in _FORMATS for suffix in format.suffixes))


class MeshFile(NamedTuple):
    """What a file holds, with lengths as they are stored."""

    anatomy: Mesh | Grid
    format: str
    conventional_unit: str
    size: float  #: the longest side of the bounding box
    likely_unit: str | None  #: None if no unit gives a heart's size

    def scaled(self, stated: str | None) -> tuple[str, str | None]:
        """Convert the anatomy from the `stated` unit, or else from the likeliest one.

        Gives that unit, and what `read_mesh` would object to in it.
        """
        unit, problem = self.conventional_unit, None
        millimetres = self.size * mesh_units.MILLIMETRES[unit]
        if stated is not None:
            unit = mesh_units.unit_name(stated)
        elif not mesh_units.SMALLEST_HEART <= millimetres <= mesh_units.LARGEST_HEART:
            unit = self.likely_unit or unit
        try:
            mesh_units.check_size(self.size, unit, stated=True)
        except InputError as error:
            problem = str(error)
        mesh_units.to_millimetres(self.anatomy, unit)
        return unit, problem


def read_mesh(path: str | os.PathLike[str], unit: str | None = None) -> Mesh | Grid:
    """Read a mesh, or a label image as a grid, and convert it to millimetres.

    Parameters
    ----------
    path : a VTK, Gmsh, Medit, TetGen, PLY, STL, OBJ, openCARP, CARTO, NIfTI, OpenEP or EnSite
        file. Of a mesh in several files, name any one.
    unit : "um", "mm", "cm" or "m". By default µm for openCARP, the header's unit for NIfTI, and
        otherwise mm. A size that no heart has in that unit is refused.

    Nodes keep the file's order. Other cells are split into tetrahedra, triangles and lines.
    """
    stated = None if unit is None else mesh_units.unit_name(unit)
    file = open_mesh(path)
    unit = stated or file.conventional_unit
    with reading(Path(path)):
        mesh_units.check_size(file.size, unit, stated is not None)
    mesh_units.to_millimetres(file.anatomy, unit)
    return file.anatomy


def open_mesh(path: str | os.PathLike[str]) -> MeshFile:
    """Read a file without converting its lengths or judging its size."""
    with reading(Path(path)):
        path = _with_carp_suffix(Path(path))
    with reading(path):
        checked_size(path)
        format = _format(path)
        module, function = format.reader.split(".")
        content = getattr(import_module(f"{__package__}.{module}"), function)(path)
        # A reader adds the unit where the file states one.
        content, unit = content if isinstance(content, tuple) else (content, format.unit)
        anatomy = assemble(content) if isinstance(content, RawMesh) else content
        if isinstance(anatomy, Grid):
            _checks.coordinates("its origin", anatomy.origin)
            _checks.coordinates("its spacing", anatomy.spacing)
        else:
            _checks.coordinates("points", anatomy.points)
    size = mesh_units.longest_side(anatomy)
    return MeshFile(anatomy, format.name, unit, size, mesh_units.likely_unit(size))


def is_mesh_path(path: Path) -> bool:
    """Whether `read_mesh` would try it."""
    with reading(path):
        return _with_carp_suffix(path).name.lower().endswith(SUFFIXES) and not path.is_dir()


def _with_carp_suffix(path: Path) -> Path:
    """openCARP's users name a mesh by what its files' names share."""
    if path.is_file():
        return path
    return next(filter(Path.is_file, (Path(f"{path}{s}") for s in (".pts", ".bpts"))), path)


def _format(path: Path) -> _Format:
    name = path.name.lower()
    if name.endswith(".mesh"):
        with path.open("rb") as file:
            head = file.read(2**16).lower()
        if b"triangulatedmesh" in head or b"[generalattributes]" in head:
            return _CARTO
    for format in _FORMATS:
        if name.endswith(format.suffixes):
            return format
    raise InputError(f"its ending is not that of a mesh; convert it to one of {' '.join(SUFFIXES)}")
