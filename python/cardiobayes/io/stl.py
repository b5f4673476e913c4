"""STL surfaces. Corners at one position become one node, numbered by first appearance."""

import re
from pathlib import Path

import numpy as np

from .._checks import Floats
from ..errors import InputError
from .mesh_bytes import CUT_SHORT, ByteStream, integers, keep_lines, load_text
from .raw_mesh import RawMesh, in_sequence


def read(path: Path) -> RawMesh:
    data = load_text(path)
    # A binary file may begin with "solid" too, but its triangle count always holds a zero byte.
    is_text = re.match(rb"(?i)\s*solid", data) and b"\0" not in data[80:200]
    corners = (_text_corners(data) if is_text else _binary_corners(data)) + 0.0  # -0.0 is 0.0
    as_bytes = np.ascontiguousarray(corners).view(f"V{3 * corners.itemsize}")[:, 0]
    _, firsts, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    numbers = np.argsort(np.argsort(firsts))
    triangles = numbers[inverse].reshape(-1, 3)
    return RawMesh(corners[np.sort(firsts)], in_sequence([("triangle", triangles)]))


def _text_corners(data: bytes) -> Floats:
    data = data.lower()
    rows = keep_lines(data, ("vertex",))
    if data.rfind(b"endsolid") < data.rfind(b"vertex") or len(rows) != 3 * data.count(b"endloop"):
        raise InputError(f"it lacks its 'endsolid' or some facet's three vertices; {CUT_SHORT}")
    rows.require(rows.widths == 4, "x, y and z")
    return rows.table(4)[:, 1:]


def _binary_corners(data: bytes) -> Floats:
    stream = ByteStream(data, 80, "<")
    (count,) = integers(stream, "u4", 1)
    _normals, corners, _colours = stream.records(count, ("f4", 3), ("f4", 9), ("u2", 1))
    stream.finish()
    return corners.reshape(-1, 3)
