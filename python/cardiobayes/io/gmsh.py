"""Gmsh meshes, versions 2 and 4.1, as text or binary.

Each cell's first physical group is in the array ``gmsh:physical``. Each named group is also an
array of ones and zeros: over the cells, or over the nodes for a group of points or curves.
"""

import re
from collections import defaultdict
from io import StringIO
from itertools import islice
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._checks import Floats, Ints
from ..errors import InputError
from .cell_shapes import NODES
from .mesh_bytes import (
    CUT_SHORT,
    ByteStream,
    Stream,
    TextStream,
    integers,
    load_text,
    scan,
)
from .raw_mesh import Arrays, Cells, RawMesh, in_sequence, renumber

# Gmsh's element types, with their dimension.
_TYPES = {
    15: ("vertex", 0),
    1: ("line", 1),
    8: ("quadratic line", 1),
    2: ("triangle", 2),
    3: ("quadrilateral", 2),
    9: ("quadratic triangle", 2),
    10: ("biquadratic quadrilateral", 2),
    16: ("quadratic quadrilateral", 2),
    4: ("tetrahedron", 3),
    5: ("hexahedron", 3),
    6: ("wedge", 3),
    7: ("pyramid", 3),
    11: ("quadratic tetrahedron", 3),
    12: ("triquadratic hexahedron", 3),
    17: ("quadratic hexahedron", 3),
    18: ("quadratic wedge", 3),
    19: ("quadratic pyramid", 3),
}
_HEXAHEDRON_20 = [*range(8), 8, 11, 13, 9, 16, 18, 19, 17, 10, 12, 14, 15]
_VTK_ORDER = {
    11: [*range(8), 9, 8],
    12: [*_HEXAHEDRON_20, 22, 23, 21, 24, 20, 25, 26],
    17: _HEXAHEDRON_20,
    18: [*range(6), 6, 9, 7, 12, 14, 13, 8, 10, 11],
    19: [*range(5), 5, 8, 10, 6, 7, 9, 11, 12],
}
_MAX_NAMED = 256  # groups, or fields: each becomes an array over the whole mesh


class _Block(NamedTuple):
    """Elements of one type: their numbers, nodes and physical groups (elements or 1, any)."""

    kind: int
    numbers: Ints
    nodes: Ints
    groups: Ints


class _File:
    """The sections of a file, which lie between ``$Name`` and ``$EndName``."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.sections: dict[str, list[tuple[int, int]]] = defaultdict(list)
        opening, position = re.compile(rb"\$(\w+)[ \t]*(?:\r\n?|\n)"), 0
        while found := opening.search(data, position):
            end = data.find(b"$End" + found[1], found.end())
            if end < 0:
                raise InputError(f"its ${found[1].decode()} section never ends; {CUT_SHORT}")
            self.sections[found[1].decode()].append((found.end(), end))
            position = end + 1
        header = re.match(rb"\s*([\d.]+)\s+([01])\s+([48])\s*", self.body("MeshFormat"))
        if header is None or not re.fullmatch(rb"2(\.\d)?|4\.1", header[1]):
            raise InputError("its format is not Gmsh 2.2 or 4.1; save it as one of those")
        self.is_old = header[1].startswith(b"2")
        self.is_binary = header[2] == b"1"
        self.size_type = f"i{header[3].decode()}"
        self.order = "<" if header.string[header.end() :].startswith(b"\1") else ">"

    def span(self, name: str) -> tuple[int, int]:
        if not self.sections[name]:
            raise InputError(f"it has no ${name} section; save a whole mesh from Gmsh")
        return self.sections[name][0]

    def body(self, name: str) -> bytes:
        return self.data[slice(*self.span(name))]

    def stream(self, begin: int, end: int) -> Stream:
        if self.is_binary:
            return ByteStream(self.data[begin:end], 0, self.order)
        return TextStream(scan(self.data, begin, end))

    def counted(self, name: str) -> tuple[int, Stream]:
        """A section of version 2, whose count is text even in a binary file."""
        begin, end = self.span(name)
        count = re.compile(rb"\s*(\d{1,18})[ \t]*(?:\r\n?|\n)").match(self.data, begin)
        if count is None:
            raise InputError(f"its ${name} section lacks a count; save it again")
        return int(count[1]), self.stream(count.end(), end)


def read(path: Path) -> RawMesh:
    file = _File(load_text(path))
    labels, points = _old_nodes(file) if file.is_old else _nodes(file)
    listed = _old_elements(file) if file.is_old else _elements(file)
    if not listed:
        raise InputError("it holds no elements; mesh the geometry before saving it")
    blocks = [_merge_repeats(block) for block in listed] if file.is_old else listed
    cells = in_sequence(
        (_TYPES[b.kind][0], b.nodes[:, _VTK_ORDER.get(b.kind, slice(None))]) for b in blocks
    )
    cells = renumber(cells, labels)
    point_data = _fields(file, "NodeData", labels)
    numbers = np.concatenate([block.numbers for block in blocks])
    cell_data = _fields(file, "ElementData", numbers)
    cell_data["gmsh:physical"] = np.concatenate(
        [np.broadcast_to(b.groups[:, 0], len(b.nodes)) for b in blocks]
    )
    named = _group_names(file)
    _mark_groups(named, blocks, cells, point_data, cell_data, len(points))
    if file.is_old:  # its blocks gather each type, so the elements' numbers restore the order
        place = np.argsort(np.argsort(numbers, kind="stable"))
        cells = [group._replace(rows=place[group.rows]) for group in cells]
        order = np.argsort(place)
        cell_data = {name: array[order] for name, array in cell_data.items()}
    groups = set(named.values())
    return RawMesh(points, cells, point_data, cell_data, edges_are_labels=True, groups=groups)


def _mark_groups(
    named: dict[tuple[int, int], str],
    blocks: list[_Block],
    cells: list[Cells],
    point_data: Arrays,
    cell_data: Arrays,
    n_points: int,
) -> None:
    for (dimension, _), name in named.items():
        if dimension >= 1:
            cell_data.setdefault(name, np.zeros(len(cell_data["gmsh:physical"]), np.uint8))
        if dimension <= 1:
            point_data.setdefault(name, np.zeros(n_points, np.uint8))
    for block, group in zip(blocks, cells, strict=True):
        dimension = _TYPES[block.kind][1]
        for tag in np.unique(block.groups).tolist() if named else ():
            if (dimension, tag) in named:
                members = np.broadcast_to((block.groups == tag).any(axis=1), len(group.rows))
                if dimension >= 1:
                    cell_data[named[dimension, tag]][group.rows[members]] = 1
                if dimension <= 1:
                    point_data[named[dimension, tag]][group.nodes[members]] = 1


def _check_named(count: int, items: str) -> None:
    if count > _MAX_NAMED:
        raise InputError(f"it has {count:,} {items}, and the limit is {_MAX_NAMED}; save fewer")


def _size(kind: int) -> int:
    if kind not in _TYPES:
        raise InputError(
            f"it has elements of Gmsh type {kind}, which cannot be read; mesh at order 1, or at "
            "order 2 with Mesh.SecondOrderIncomplete = 1"
        )
    return NODES[_TYPES[kind][0]]


def _group_names(file: _File) -> dict[tuple[int, int], str]:
    text = file.body("PhysicalNames") if file.sections["PhysicalNames"] else b""
    names = re.findall(r'(\d)[ \t]+(\d{1,9})[ \t]+"([^"]+)"', text.decode(errors="replace"))
    _check_named(len(names), "physical groups with names")
    return {(int(dimension), int(tag)): name for dimension, tag, name in names}


def _old_nodes(file: _File) -> tuple[Ints, Floats]:
    count, stream = file.counted("Nodes")
    labels, points = stream.records(count, ("i4", 1), ("f8", 3))
    stream.finish()
    return labels[:, 0], points


def _old_elements(file: _File) -> list[_Block]:
    """One block for each type."""
    parts: dict[int, list[tuple[Ints, Ints, Ints]]] = defaultdict(list)
    if file.is_binary:
        count, stream = file.counted("Elements")
        assert isinstance(stream, ByteStream)

        def header(head: bytes) -> tuple[int, int, int]:
            kind, elements, tags = np.frombuffer(head, file.order + "i4").tolist()
            if elements < 1 or tags < 0:
                raise InputError("its $Elements section is damaged; save it again")
            return kind, elements, 1 + tags + _size(kind)

        runs = stream.runs(
            count, slice(0, 12), lambda h: (12 + 4 * prod(header(h)[1:]), header(h)[1])
        )
        stream.finish()
        for head, (records, firsts) in runs.items():
            kind, elements, width = header(head)
            table = records.records(len(firsts), ("i4", 3), ("i4", elements * width))[1]
            table = table.reshape(-1, width)
            groups = table[:, 1] * (width > 1 + _size(kind))
            parts[kind].append((table[:, 0], table[:, -_size(kind) :], groups))
    else:
        rows = scan(file.data, *file.span("Elements"), integers=True).counted("elements")
        layout = "a number, a type, a count of tags, the tags and the nodes"
        rows.require(rows.widths > 3, layout)
        numbers, kinds, tags, groups = (rows.values[rows.starts + k] for k in range(4))
        for kind in np.unique(kinds).tolist():
            size, chosen = _size(kind), kinds == kind
            rows.require(~chosen | (tags >= 0) & (rows.widths - tags == 3 + size), layout)
            nodes = rows.values[(rows.starts + rows.widths)[chosen, None] + np.arange(-size, 0)]
            parts[kind].append((numbers[chosen], nodes, (groups * (tags > 0))[chosen]))
    joined = {kind: [np.concatenate(c) for c in zip(*p, strict=True)] for kind, p in parts.items()}
    return [_Block(kind, a, b, c[:, None]) for kind, (a, b, c) in joined.items()]


def _merge_repeats(block: _Block) -> _Block:
    """Version 2 lists an element once for each physical group that it is in."""
    if (block.groups == block.groups[0]).all():
        return block
    order = np.lexsort(block.nodes.T)
    is_first = np.append(True, np.diff(block.nodes[order], axis=0).any(axis=1))
    firsts = np.flatnonzero(is_first)
    copies = np.diff(firsts, append=len(order))
    if copies.max() > _MAX_NAMED:
        raise InputError(f"it lists one element {copies.max():,} times; save it again")
    groups = block.groups[order[firsts[:, None] + np.arange(copies.max()) % copies[:, None]], 0]
    return _Block(block.kind, block.numbers[order[firsts]], block.nodes[order[firsts]], groups)


def _nodes(file: _File) -> tuple[Ints, Floats]:
    stream = file.stream(*file.span("Nodes"))
    labels, points = [np.empty(0, np.int64)], [np.empty((0, 3))]
    for _ in range(integers(stream, file.size_type, 4)[0]):
        dimension, _, parametric = integers(stream, "i4", 3)
        (count,) = integers(stream, file.size_type, 1)
        labels.append(stream.records(count, (file.size_type, 1))[0][:, 0])
        points.append(stream.records(count, ("f8", 3), ("f8", dimension * parametric))[0])
    stream.finish()
    # Nodes come grouped by entity, but the user knows them by their numbers.
    order = np.argsort(np.concatenate(labels), kind="stable")
    return np.concatenate(labels)[order], np.concatenate(points)[order]


def _entity_groups(file: _File) -> dict[tuple[int, int], list[int]]:
    if file.sections["PartitionedEntities"]:
        raise InputError("it is partitioned; save it from Gmsh without partitions")
    groups = {}
    if file.sections["Entities"]:
        stream = file.stream(*file.span("Entities"))
        for dimension, count in enumerate(integers(stream, file.size_type, 4)):
            for _ in range(count):
                tag, _box = stream.records(1, ("i4", 1), ("f8", 6 if dimension else 3))
                tags = integers(stream, "i4", *integers(stream, file.size_type, 1))
                _check_named(len(tags), "physical groups on one entity")
                groups[dimension, tag.item()] = list(map(abs, tags))  # the sign is an orientation
                if dimension:
                    integers(stream, "i4", *integers(stream, file.size_type, 1))  # its boundary
    return groups


def _elements(file: _File) -> list[_Block]:
    groups = _entity_groups(file)
    stream = file.stream(*file.span("Elements"))
    blocks = []
    for _ in range(integers(stream, file.size_type, 4)[0]):
        dimension, entity, kind = integers(stream, "i4", 3)
        (count,) = integers(stream, file.size_type, 1)
        numbers, nodes = stream.records(count, (file.size_type, 1), (file.size_type, _size(kind)))
        tags = np.array([groups.get((dimension, entity)) or [0]]).astype(np.int32)
        blocks.append(_Block(kind, numbers[:, 0], nodes, tags))
    stream.finish()
    return blocks


def _fields(file: _File, section: str, labels: Ints) -> Arrays:
    """Named values at the last step saved, with NaN for the items that they leave out."""
    latest = {}
    for begin, end in file.sections[section]:
        # Latin-1 gives a character for each byte, and this stream knows every kind of line end.
        text, tags = StringIO(file.data[begin : min(end, begin + 4096)].decode("latin-1"), ""), []
        try:
            for _ in ("strings", "reals", "integers"):
                tags.append(list(islice(text, int(text.readline()))))
            name = tags[0][0].encode("latin-1").strip().strip(b'"').decode(errors="replace")
            components, count = map(int, tags[2][1:3])
            if not 1 <= components <= 9:
                raise ValueError
        except (ValueError, IndexError):
            raise InputError(f"a ${section} section has a damaged header; remove it") from None
        latest[name] = begin + text.tell(), end, count, components
    _check_named(len(latest), f"fields in ${section}")
    fields, order = {}, np.argsort(labels)
    for name, (begin, end, count, components) in latest.items():
        items, values = file.stream(begin, end).records(count, ("i4", 1), ("f8", components))
        field = np.full((len(labels), components), np.nan)
        if len(labels):
            rows = order.take(np.searchsorted(labels[order], items[:, 0]), mode="clip")
            known = labels[rows] == items[:, 0]
            field[rows[known]] = values[known]
        fields[name] = field[:, 0] if components == 1 else field
    return fields
