"""The VTK family: legacy and XML files in, XML files out."""

import base64
import re
import zlib
from collections.abc import Iterator, Mapping
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from .._saving import PathLike, replacing
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..errors import InputError
from . import _vtk_process, isolated
from .raw_mesh import Arrays, Cells, RawMesh, gather_cells
from .vtk_counts import check_cell_counts

_SHAPES = {
    0: "vertices",
    1: "vertex",
    2: "vertices",
    3: "line",
    4: "polyline",
    5: "triangle",
    6: "strip",
    7: "polygon",
    8: "pixel",
    9: "quadrilateral",
    10: "tetrahedron",
    11: "voxel",
    12: "hexahedron",
    13: "wedge",
    14: "pyramid",
    21: "quadratic line",
    22: "quadratic triangle",
    23: "quadratic quadrilateral",
    24: "quadratic tetrahedron",
    25: "quadratic hexahedron",
    26: "quadratic wedge",
    27: "quadratic pyramid",
    28: "biquadratic quadrilateral",
    29: "triquadratic hexahedron",
}
_TYPES = {shape: code for code, shape in _SHAPES.items()}
_POLYDATA = {"Verts": "vertices", "Lines": "polyline", "Polys": "polygon", "Strips": "strip"}
# Pixels and voxels count their corners along the axes, not round a face.
_ROUND_A_FACE = [0, 1, 3, 2, 4, 5, 7, 6]
_BOXES = {("pixel", 4): "quadrilateral", ("voxel", 8): "hexahedron"}
_GENERATOR_ARRAYS = {"gmsh:physical", "gmsh:geometrical", "CellEntityIds", "medit:ref"}
_FACES_CONDUCT = "faces_conduct"


def read(path: Path) -> RawMesh | Grid:
    """A legacy or XML file, told apart by its first bytes."""
    with path.open("rb") as file:
        head = file.read(4096)
    if head.startswith(b"# vtk DataFile"):
        if b"\r" in head and b"\n" not in head:
            raise InputError("its lines end in CR alone; save it with LF or CRLF line ends")
        return _read_with("legacy", path)
    found = re.search(rb"<VTKFile[^>]*?\stype\s*=\s*[\"'](\w+)", head)
    if found is None:
        raise InputError(
            f"it begins with {head[:24]!r}, but a VTK file begins with '# vtk DataFile' or "
            "'<VTKFile'; export it again, or save it as plain ASCII"
        )
    kind = found[1].decode()
    if kind not in _vtk_process.READERS:
        raise InputError(f"it is a VTK {kind} file; merge its pieces and save them as one .vtu")
    check_cell_counts(path)
    return _read_with(kind, path)


def _read_with(reader: str, path: Path) -> RawMesh | Grid:
    """Read with one of VTK's readers, in a process whose crash does no harm."""
    header, arrays = _run(reader, path)
    if "image" in header:
        return _grid(header["image"], arrays["Point"], arrays["Cell"])
    cells: list[Cells] = []
    first_row = 0
    for name, offsets in arrays["offsets"].items():
        sizes = np.diff(offsets)
        kinds = (
            arrays["types"][name]
            if name == "Cells"
            else np.full(len(sizes), _TYPES[_POLYDATA[name]])
        )
        if len(kinds) != len(sizes):
            raise InputError(
                f"it has {len(kinds):,} types for {len(sizes):,} cells; export it again"
            )
        for shape, nodes, rows in gather_cells(
            _SHAPES, kinds, offsets[:-1], sizes, arrays["nodes"][name]
        ):
            if box := _BOXES.get((shape, nodes.shape[1])):
                shape, nodes = box, nodes[:, _ROUND_A_FACE[: nodes.shape[1]]]
            elif shape in ("pixel", "voxel"):
                raise InputError(f"cell {rows[0]} has the wrong number of nodes; export it again")
            cells.append(Cells(shape, nodes, rows + first_row))
        first_row += len(sizes)
    return RawMesh(
        arrays["geometry"].get("points", np.empty((0, 3))),
        cells,
        arrays["Point"],
        arrays["Cell"],
        edges_are_labels=not _GENERATOR_ARRAYS.isdisjoint(arrays["Cell"]),
        faces_conduct=_FACES_CONDUCT in arrays["Field"],
    )


def _run(reader: str, path: Path) -> tuple[dict[str, Any], dict[str, Arrays]]:
    """What the reading process reports, and its arrays by role and name."""
    header, arrays = isolated.read(
        "_vtk_process", path, reader, library="VTK", may_be_packed=reader != "legacy"
    )
    if "complaints" in header:
        # Leave out VTK's source line, its object's address and the file's folder.
        text = re.sub(r".*: In .*, line \d+\n|\w+ \(0x\w+\): ", "", header["complaints"][:2000])
        first = text.replace(str(path.absolute()), path.name).strip().partition("\n")[0]
        raise InputError(f"VTK reports {first[:200].strip()!r}; {isolated.DAMAGED}")
    return header, arrays


def _grid(image: dict[str, Any], point_data: Arrays, cell_data: Arrays) -> Grid:
    for name in ("origin", "spacing", "axes"):
        _checks.coordinates(f"its {name}", image[name])
    first, last = np.reshape(image["extent"], (3, 2)).T
    shape, centre = last - first + 1, first.astype(float)
    if cell_data:
        shape, centre = np.maximum(shape - 1, 1), centre + (shape > 1) / 2
    dimension = 2 if shape[2] == 1 else 3
    data = {}
    for name, array in (cell_data or point_data).items():
        if len(array) != shape.prod():
            raise InputError(f"array {name!r} does not fill the image; export it again")
        volume = array.reshape(*shape[::-1], *array.shape[1:]).swapaxes(0, 2)
        data[name] = np.ascontiguousarray(volume[:, :, 0] if dimension == 2 else volume)
    scalars = [name for name, array in data.items() if array.ndim == dimension]
    if "mask" in scalars:
        mask = data.pop("mask")
    elif "labels" in scalars or len(scalars) == 1:
        mask = data.setdefault("labels", data[scalars[0]])
    else:
        raise InputError(
            f"none of its arrays {list(data)} is known to mark the tissue; name that one 'labels'"
        )
    axes, spacing = np.reshape(image["axes"], (3, 3)), np.array(image["spacing"])
    origin = image["origin"] + axes @ (spacing * centre)
    return Grid(mask, np.abs(spacing[:dimension]), origin, axes * np.copysign(1, spacing), data)


def write_mesh(path: PathLike, mesh: Mesh | Grid, *, overwrite: bool = True) -> None:
    """Write the conducting cells and all named arrays, in millimetres.

    A mesh goes to a ``.vtu`` file. A grid goes to a ``.vti`` image, or to a ``.vtu`` file that
    has one cell for each tissue voxel; its arrays become cell data.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix == ".vtu":
        parts = _voxels(mesh) if isinstance(mesh, Grid) else _simplices(mesh)
    elif suffix == ".vti" and isinstance(mesh, Grid):
        parts = _image(mesh)
    else:
        allowed = ".vtu or .vti" if isinstance(mesh, Grid) else ".vtu"
        raise InputError(f"cannot write {path.name}; end its name in {allowed}")
    with replacing(path, overwrite) as new, new.open("wb") as file:
        file.writelines(f"{line}\n".encode() for line in parts)


def _simplices(mesh: Mesh) -> Iterator[str]:
    codes = {2: _TYPES["line"], 3: _TYPES["triangle"], 4: _TYPES["tetrahedron"]}
    blocks = [(codes[block.shape[1]], block) for block in mesh.blocks]
    return _unstructured(mesh.points, blocks, mesh.point_data, mesh.cell_data)


def _voxels(grid: Grid) -> Iterator[str]:
    dimension = grid.mask.ndim
    steps = np.array(list(np.ndindex((2,) * dimension)))[_ROUND_A_FACE[: 2**dimension], ::-1]
    if dimension == 3 and np.linalg.det(grid.axes) < 0:
        steps = np.roll(steps, 4, axis=0)  # keeps the hexahedra right way out
    lattice = np.add(grid.shape, 1)
    first = np.ravel_multi_index(np.nonzero(grid.mask), lattice)
    corners = first[:, None] + np.ravel_multi_index(steps.T, lattice)
    used = np.zeros(lattice.prod(), bool)
    used[corners] = True
    cells = (np.cumsum(used, dtype=np.int32) - 1)[corners]
    points = grid.position(np.argwhere(used.reshape(lattice)) - 0.5)
    code = _TYPES["hexahedron" if dimension == 3 else "quadrilateral"]
    return _unstructured(
        points, [(code, cells)], {}, {k: v[grid.mask] for k, v in grid.data.items()}
    )


def _unstructured(
    points: NDArray[Any],
    blocks: list[tuple[int, NDArray[Any]]],
    point_data: Arrays,
    cell_data: Arrays,
) -> Iterator[str]:
    codes, counts = [code for code, _ in blocks], [len(block) for _, block in blocks]
    cells = {
        "connectivity": np.concatenate([block.ravel() for _, block in blocks]),
        "offsets": np.repeat([block.shape[1] for _, block in blocks], counts).cumsum(),
        "types": np.repeat(codes, counts).astype(np.uint8),
    }
    if cells["offsets"][-1] < 2**31:
        cells["offsets"] = cells["offsets"].astype(np.int32)
    yield _opening("UnstructuredGrid") + "<UnstructuredGrid>"
    if _TYPES["tetrahedron"] in codes and _TYPES["triangle"] in codes:
        yield from _section("FieldData", {_FACES_CONDUCT: np.ones(1, np.uint8)})
    yield f'<Piece NumberOfPoints="{len(points)}" NumberOfCells="{sum(counts)}">'
    yield from _section("Points", {"Points": points})
    yield from _section("Cells", cells)
    yield from _section("PointData", point_data)
    yield from _section("CellData", cell_data)
    yield "</Piece></UnstructuredGrid></VTKFile>"


def _image(grid: Grid) -> Iterator[str]:
    def spelt(values: Any) -> str:
        return " ".join(map(repr, np.ravel(values).tolist()))

    dimension = grid.mask.ndim
    extent = spelt([(0, length) for length in (*grid.shape, 0)[:3]])
    arrays = {
        name: array.swapaxes(0, dimension - 1).reshape(grid.mask.size, -1)
        for name, array in (grid.data | {"mask": grid.mask}).items()
    }
    yield _opening("ImageData")
    yield (
        f'<ImageData WholeExtent="{extent}" Origin="{spelt(grid.position([-0.5] * dimension))}" '
        f'Spacing="{spelt([*grid.spacing, 1.0][:3])}" Direction="{spelt(grid.axes)}">'
    )
    yield f'<Piece Extent="{extent}">'
    yield from _section("CellData", arrays, compression=1)  # an image is mostly background
    yield "</Piece></ImageData></VTKFile>"


def _opening(kind: str) -> str:
    return (
        f'<?xml version="1.0"?>\n<VTKFile type="{kind}" version="1.0" byte_order="LittleEndian" '
        'header_type="UInt64" compressor="vtkZLibDataCompressor">\n'
    )


def _section(tag: str, arrays: Mapping[str, NDArray[Any]], compression: int = 0) -> Iterator[str]:
    """Arrays as one zlib block each. Packing coordinates saves little and takes long."""
    yield f"<{tag}>"
    for name, array in arrays.items():
        kind = {"b": "UInt", "u": "UInt", "i": "Int", "f": "Float"}.get(array.dtype.kind)
        if kind is None or not array.size or not str(name).isprintable():
            raise InputError(
                f"array {name!r} ({array.dtype}) cannot be written; give it real numbers and a "
                "printable name, or remove it"
            )
        size = 4 if kind == "Float" and array.itemsize <= 4 else min(array.itemsize, 8)
        values = np.ascontiguousarray(array, f"<{kind[0].lower()}{size}")
        packed = zlib.compress(values.data, compression)
        sizes = np.array([1, values.nbytes, values.nbytes, len(packed)], "<u8")
        components = values.size // len(values)
        yield (
            f'<DataArray type="{kind}{8 * size}" Name="{escape(str(name))}" format="binary" '
            + (f'NumberOfComponents="{components}" ' if components > 1 else "")
            + f'NumberOfTuples="{len(values)}">'
        )
        yield (base64.b64encode(sizes.data) + base64.b64encode(packed)).decode()
        yield "</DataArray>"
    yield f"</{tag}>"
