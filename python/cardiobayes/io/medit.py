"""Medit meshes, as text (.mesh) or binary (.meshb). References go to the arrays ``medit:ref``."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..errors import InputError
from .cell_shapes import NODES
from .mesh_bytes import CUT_SHORT, ByteStream, Stream, TextStream, integers, load_text, scan
from .raw_mesh import RawMesh, in_sequence, renumber

# Each keyword's code in binary files, and its shape.
_KEYWORDS = {
    "dimension": (3, ""),
    "vertices": (4, ""),
    "edges": (5, "line"),
    "triangles": (6, "triangle"),
    "quadrilaterals": (7, "quadrilateral"),
    "tetrahedra": (8, "tetrahedron"),
    "prisms": (9, "wedge"),
    "hexahedra": (10, "hexahedron"),
    "trianglesp2": (24, "quadratic triangle"),
    "edgesp2": (25, "quadratic line"),
    "tetrahedrap2": (30, "quadratic tetrahedron"),
    "pyramids": (49, "pyramid"),
}
_END = 54
_OTHER_CELLS = re.compile(r"(edges|triangles|quadrilaterals|tetrahedra|prisms|hexahedra)[pq]\d")


def read(path: Path) -> RawMesh:
    data = load_text(path)
    binary = path.suffix.lower() == ".meshb"
    dimension, vertices, blocks, references = 3, None, [], []
    for keyword, stream, real, whole in _binary_sections(data) if binary else _text_sections(data):
        if keyword == "dimension":
            (dimension,) = integers(stream, "i4", 1)
            continue
        (count,) = integers(stream, whole, 1)
        if keyword == "vertices":
            vertices = stream.records(count, (real, dimension), (whole, 1))
        else:
            shape = _KEYWORDS[keyword][1]
            nodes, reference = stream.records(count, (whole, NODES[shape]), (whole, 1))
            blocks.append((shape, nodes))
            references.append(reference[:, 0])
        stream.finish()
    if vertices is None or dimension not in (2, 3):
        raise InputError("it has no Vertices in two or three dimensions; export the mesh again")
    points, point_references = vertices
    return RawMesh(
        np.pad(points, ((0, 0), (0, 3 - dimension))),
        renumber(in_sequence(blocks), np.arange(1, len(points) + 1)),
        {"medit:ref": point_references[:, 0]},
        {"medit:ref": np.concatenate(references)} if references else {},
        edges_are_labels=True,
    )


def _text_sections(data: bytes) -> Iterator[tuple[str, Stream, str, str]]:
    """Each known keyword, its numbers, and the types of reals and integers."""
    if b"#" in data:
        data = re.sub(rb"#[^\r\n]*", b"", data)
    # Three letters in a row, which no exponent has; nan and inf are values.
    words = [
        w
        for w in re.finditer(rb"[A-Za-z][A-Za-z]{2}\w*", data)
        if w[0].lower() not in (b"nan", b"inf")
    ]
    for word, following in zip(words, [*words[1:], None], strict=False):
        keyword = word[0].decode().lower()
        if keyword == "end":
            return
        if keyword in _KEYWORDS:
            rows = scan(data, word.end(), following and following.start())
            yield keyword, TextStream(rows), "f8", "i4"
        elif _OTHER_CELLS.fullmatch(keyword):
            raise InputError(f"its {word[0].decode()} cannot be read; export linear elements")
    raise InputError("it lacks the closing End; copy it again, or add that line if it is whole")


def _binary_sections(data: bytes) -> Iterator[tuple[str, Stream, str, str]]:
    stream = ByteStream(data, 0, "<" if data.startswith(b"\1") else ">")
    one, version = integers(stream, "i4", 2)
    if one != 1 or not 1 <= version <= 4:
        raise InputError("it lacks the header of a binary Medit file; export it again")
    real, whole = "f4" if version == 1 else "f8", "i8" if version == 4 else "i4"
    keywords = {code: keyword for keyword, (code, _) in _KEYWORDS.items()}
    while (code := integers(stream, "i4", 1)[0]) != _END:
        (following,) = integers(stream, "i8" if version >= 3 else "i4", 1)
        if not stream.position <= following <= len(data):
            raise InputError(f"a section ends outside the file; {CUT_SHORT}")
        if code in keywords:
            body = ByteStream(data[stream.position : following], 0, stream.order)
            yield keywords[code], body, real, whole
        stream.position = following
