"""PLY surfaces, as text or binary, with every scalar property of their vertices and faces."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._checks import Ints
from ..errors import InputError
from .mesh_bytes import ByteStream, Rows, declared_count, integers, load_text, scan, whole_numbers
from .raw_mesh import Arrays, RawMesh, polygons

_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
    **{f"{sign}int{8 * n}": f"{sign or 'i'}{n}" for sign in ("", "u") for n in (1, 2, 4, 8)},
    "float32": "f4",
    "float64": "f8",
}
_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}


class _Property(NamedTuple):
    name: str
    code: str
    length_code: str | None  # for a list


class _Element(NamedTuple):
    name: str
    size: int
    properties: list[_Property]


# Scalars by name, and lists by name as their lengths and their items end to end.
_Columns = tuple[Arrays, dict[str, tuple[NDArray[Any], NDArray[Any]]]]


def read(path: Path) -> RawMesh:
    data = load_text(path)
    order, elements, start = _header(data)
    found: dict[str, _Columns] = {}
    if order:
        stream = ByteStream(data, start, order)
        found = {element.name: _binary(stream, element) for element in elements}
        stream.finish()
    else:
        rest = scan(data, start).expect(sum(e.size for e in elements), "vertices and faces")
        for element in elements:
            rows, rest = rest.split(element.size)
            found[element.name] = _text(rows, element)
    point_data = found.get("vertex", ({}, {}))[0]
    if not point_data.keys() >= set("xyz"):
        raise InputError("its vertices lack x, y or z; export the surface again")
    points = np.column_stack([point_data.pop(axis) for axis in "xyz"])
    cell_data, lists = found.get("face", ({}, {}))
    faces = lists.get("vertex_indices") or lists.get("vertex_index")
    if faces is None:
        return RawMesh(points, [], point_data)
    cells = polygons(faces[0], whole_numbers(faces[1], "a vertex number"))
    return RawMesh(points, cells, point_data, cell_data)


def _header(data: bytes) -> tuple[str, list[_Element], int]:
    """The byte order, empty for text; the elements; and where their data begins."""
    end = re.search(rb"end_header[ \t]*(?:\r\n?|\n)", data[: 2**20])
    if not data.lstrip().startswith(b"ply") or end is None:
        raise InputError("it lacks a header from 'ply' to 'end_header'; export the surface again")
    order = ""
    elements: list[_Element] = []
    for number, line in enumerate(data[: end.start()].decode(errors="replace").splitlines(), 1):
        try:
            match line.split():
                case ["format", name, _]:
                    order = _ORDERS[name]
                case ["element", name, size]:
                    elements.append(_Element(name, declared_count(size), []))
                case ["property", "list", length, item, name] if _TYPES[length][0] != "f":
                    elements[-1].properties.append(_Property(name, _TYPES[item], _TYPES[length]))
                case ["property", item, name]:
                    elements[-1].properties.append(_Property(name, _TYPES[item], None))
                case ["format" | "element" | "property", *_]:
                    raise ValueError
        except (LookupError, ValueError):
            raise InputError(f"line {number} of its header is {line[:60]!r}; correct it") from None
    return order, [element for element in elements if element.properties], end.end()


def _text(rows: Rows, element: _Element) -> _Columns:
    scalars, lists = {}, {}
    at, ends = rows.starts, rows.starts + rows.widths
    wanted = f"the properties of a {element.name}, as the header lists them"
    for name, code, is_list in element.properties:
        rows.require(at < ends, wanted)
        values, at = rows.values[at], at + 1
        if is_list:
            rows.require((values >= 0) & (values <= ends - at), wanted)
            lengths = whole_numbers(values, "a length")
            lists[name] = lengths, rows.values[_ranges(at, lengths)]
            at = at + lengths
        else:
            scalars[name] = values if code[0] == "f" else whole_numbers(values, name)
    rows.require(at == ends, wanted)
    return scalars, lists


def _ranges(starts: Ints, lengths: Ints) -> Ints:
    """Each ``range(start, start + length)``, end to end."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def _binary(stream: ByteStream, element: _Element) -> _Columns:
    properties = element.properties
    if not any(p.length_code for p in properties):
        columns = stream.records(element.size, *((p.code, 1) for p in properties))
        return {p.name: c[:, 0] for p, c in zip(properties, columns, strict=True)}, {}
    if not element.size:
        return {}, {}
    first = next(k for k, p in enumerate(properties) if p.length_code)
    length_type = np.dtype(stream.order + str(properties[first].length_code))
    offset = sum(np.dtype(p.code).itemsize for p in properties[:first])
    layouts: dict[bytes, list[tuple[str, int]]] = {}

    def measure(head: bytes) -> tuple[int, int]:
        """Later lists, such as texture coordinates, are taken to follow the first in length."""
        probe, fields = ByteStream(stream.data, stream.position, stream.order), []
        for _, code, length_code in properties:
            length = integers(probe, length_code, 1)[0] if length_code else 1
            probe.records(1, (code, length))
            fields += [(length_code or "u1", int(bool(length_code))), (code, length)]
        layouts[head] = fields
        return probe.position - stream.position, 1

    runs = stream.runs(element.size, slice(offset, offset + length_type.itemsize), measure)
    order = np.argsort(np.concatenate([rows for _, rows in runs.values()]), kind="stable")
    tables = [part.records(len(rows), *layouts[head]) for head, (part, rows) in runs.items()]
    scalars, lists = {}, {}
    for k, (name, _, is_list) in enumerate(properties):
        items = np.concatenate([table[2 * k + 1].ravel() for table in tables])
        if not is_list:
            scalars[name] = items[order]
            continue
        if any((table[2 * k] != table[2 * k + 1].shape[1]).any() for table in tables):
            raise InputError(f"its lists {name!r} vary in length; export it without them")
        lengths = np.concatenate([table[2 * k][:, 0] for table in tables]).astype(np.int64)
        starts = np.cumsum(lengths) - lengths
        lists[name] = lengths[order], items[_ranges(starts[order], lengths[order])]
    return scalars, lists
