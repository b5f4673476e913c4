"""openCARP meshes: .pts, .elem and .lon, and their binary twins .bpts, .belem and .blon."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats, Ints
from ..errors import InputError
from .cell_shapes import NODES
from .files import reading
from .mesh_bytes import CUT_SHORT, ByteStream, load, load_text, scan
from .raw_mesh import Cells, RawMesh, gather_cells

_CODES = {
    "Tt": "tetrahedron",
    "Hx": "hexahedron",
    "Py": "pyramid",
    "Pr": "wedge",
    "Qd": "quadrilateral",
    "Tr": "triangle",
    "Ln": "line",
    "Cx": "line",
}
_BINARY_CODES = {0: "Tt", 1: "Hx", 3: "Py", 4: "Pr", 5: "Qd", 6: "Tr", 7: "Ln"}
_HEADER_BYTES = 1024


def read(path: Path) -> RawMesh:
    """The mesh to which any one of its files belongs, with its fibres if they lie beside it."""
    points_file, cells_file, fibre_file = (_part(path, kind) for kind in ("pts", "elem", "lon"))
    with reading(points_file):
        points = _points(points_file)
    with reading(cells_file):
        cells, tags = (
            _binary_cells(cells_file) if _is_binary(cells_file) else _text_cells(cells_file)
        )
    cell_data: dict[str, NDArray[Any]] = {"elemTag": tags}
    if fibre_file.exists() or fibre_file == path:
        directions = read_lon(fibre_file)
        if len(directions) != len(tags):
            raise InputError(
                f"{fibre_file.name} has {len(directions):,} rows for the {len(tags):,} elements of "
                f"{cells_file.name}; replace it, or move it away to read the mesh without fibres"
            )
        for name, start in zip(("fibre", "sheet"), range(0, directions.shape[1], 3), strict=False):
            cell_data[name] = np.ascontiguousarray(directions[:, start : start + 3])
    return RawMesh(points, [_untwisted(group, points) for group in cells], {}, cell_data)


def read_lon(path: str | Path) -> Floats:
    """Per element the fibre (n, 3), or the fibre and then the sheet (n, 6), as stored."""
    path = Path(path)
    with reading(path):
        if _is_binary(path):
            (directions, count), stream = _binary_header(path, 2)
            table = stream.records(count, ("f4", 3 * directions))[0].astype(np.float64)
            stream.finish()
        else:
            rows = scan(load_text(path))
            if len(rows) and rows.widths[0] == 1:
                if rows.values[0] not in (1, 2):
                    raise InputError(
                        f"it begins with {rows.values[0]:.0f}; put there the number of directions "
                        "per element, 1 or 2"
                    )
                table = rows.split(1)[1].table(3 * int(rows.values[0]))
            else:
                table = rows.table()
        if table.shape[1] not in (3, 6):
            raise InputError(f"its rows have {table.shape[1]} numbers; give 3, or 6 with sheets")
        return table


def _is_binary(path: Path) -> bool:
    return path.suffix.lower().startswith(".b")


def _part(path: Path, kind: str) -> Path:
    """The sibling of `path`, text or binary like it if possible, so that no stale twin wins."""
    suffixes = [f".b{kind}", f".{kind}"] if _is_binary(path) else [f".{kind}", f".b{kind}"]
    if path.suffix.lower() == suffixes[0]:
        return path
    options = [path.with_suffix(cased) for s in suffixes for cased in (s, s.upper())]
    return next(filter(Path.exists, options), options[0])


def _binary_header(path: Path, counts: int) -> tuple[list[int], ByteStream]:
    data = load(path)
    words = data[:_HEADER_BYTES].partition(b"\0")[0].split()[: counts + 1]
    if len(words) <= counts or not all(map(bytes.isdigit, words)) or words[-1] not in (b"0", b"1"):
        raise InputError("it lacks the header of a binary openCARP file; convert the mesh again")
    *sizes, big_endian = map(int, words)
    return sizes, ByteStream(data, _HEADER_BYTES, "<>"[big_endian])


def _points(path: Path) -> Floats:
    if not _is_binary(path):
        return scan(load_text(path)).counted("nodes").table(3)
    (count,), stream = _binary_header(path, 1)
    points = stream.records(count, ("f4", 3))[0]
    stream.finish()
    return points.astype(np.float64)


def _text_cells(path: Path) -> tuple[list[Cells], Ints]:
    data = load_text(path)
    header = re.match(rb"(?:\s|#[^\r\n]*+)*+(\d{1,18})[ \t]*(?=[#\r\n]|$)", data)
    if header is None:
        raise InputError("the number of elements must come first, on a line of its own; add it")
    rows = scan(data, header.end(), integers=True, keywords=list(_CODES))
    rows.expect(int(header[1]), "elements")
    kinds = rows.values[rows.starts]
    sizes = np.array([NODES[shape] for shape in _CODES.values()], np.int32)[kinds]
    tagged = rows.widths == sizes + 2
    rows.require(tagged | (rows.widths == sizes + 1), "a type, its nodes and at most one tag")
    if len(rows) > 1 and not tagged[-1] and tagged[:-1].all() and not data.endswith((b"\n", b"\r")):
        raise InputError(f"only its last element lacks a tag; {CUT_SHORT}")
    tags = rows.values[rows.starts + rows.widths - 1] * tagged
    shapes = dict(enumerate(_CODES.values()))
    return gather_cells(shapes, kinds, rows.starts + 1, sizes, rows.values), tags


def _binary_cells(path: Path) -> tuple[list[Cells], Ints]:
    (count,), stream = _binary_header(path, 1)

    def shape_of(head: bytes) -> str:
        kind = int(np.frombuffer(head, stream.order + "i4")[0])
        if kind not in _BINARY_CODES:
            raise InputError(f"an element has the unknown type {kind}; convert the mesh again")
        return _CODES[_BINARY_CODES[kind]]

    runs = stream.runs(count, slice(0, 4), lambda head: (4 * (NODES[shape_of(head)] + 2), 1))
    stream.finish()
    cells, tags = [], np.empty(count, np.int32)
    for head, (records, rows) in runs.items():
        shape = shape_of(head)
        _, nodes, tag = records.records(len(rows), ("i4", 1), ("i4", NODES[shape]), ("i4", 1))
        cells.append(Cells(shape, nodes, rows))
        tags[rows] = tag[:, 0]
    return cells, tags


def _untwisted(cells: Cells, points: Floats) -> Cells:
    """Put each upper corner of a hexahedron or wedge above its lower one, as VTK has it.

    Writers differ in the way they go round the upper face, so the shortest struts decide.
    """
    if cells.shape not in ("hexahedron", "wedge") or not len(points):
        return cells
    lower, upper = np.hsplit(cells.nodes, 2)
    ring = np.arange(lower.shape[1])
    orders = np.array([np.roll(way, k) for way in (ring, ring[::-1]) for k in ring])
    # Clipped because node numbers are checked later, with those of every other format.
    below, above = (points.take(half, axis=0, mode="clip") for half in (lower, upper))
    below, above = (face - face.mean(axis=1, keepdims=True) for face in (below, above))
    closeness = np.einsum("nix,njx->nij", below, above)[:, ring, orders].sum(axis=2)
    upper = np.take_along_axis(upper, orders[closeness.argmax(axis=1)], axis=1)
    return cells._replace(nodes=np.hstack([lower, upper]))
