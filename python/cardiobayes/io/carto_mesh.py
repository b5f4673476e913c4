"""The shell of a CARTO 3 map (.mesh). Its vertex values are the system's interpolation."""

import re
import warnings
from pathlib import Path

import numpy as np

from .._checks import Floats
from ..errors import InputError
from .mesh_bytes import load_text, scan, whole_numbers
from .raw_mesh import Arrays, RawMesh, in_sequence, renumber

_NO_VALUE = -10000


def read(path: Path) -> RawMesh:
    return parse(load_text(path))


def parse(data: bytes) -> RawMesh:
    """The visible triangles, all the vertices, and their colours by name with NaN for none."""
    data = b"\n".join(data.splitlines())
    headings = list(re.finditer(rb"(?m)^[ \t]*\[(\w+)\]", data))
    ends = [heading.start() for heading in headings[1:]] + [len(data)]
    spans = {h[1].decode(): (h.end(), end) for h, end in zip(headings, ends, strict=False)}
    for name in ("GeneralAttributes", "VerticesSection", "TrianglesSection"):
        if name not in spans:
            raise InputError(f"it has no [{name}]; copy or export it again")
    text = data[slice(*spans["GeneralAttributes"])].decode("cp1252", errors="replace")
    general = dict(re.findall(r"(?m)^[ \t]*(\w+)[ \t]*=(.*)", text))
    # Rows read "index = values", and comments begin with a semicolon.
    numbers = data.translate(bytes.maketrans(b"=;", b" #"))

    def table(section: str, count: str, items: str, least: int) -> Floats:
        if not re.fullmatch(r"\s*\d{1,18}\s*", general.get(count, "")):
            raise InputError(f"it does not state {count}; export it again")
        rows = scan(numbers, *spans[section]).expect(int(general[count]), items)
        if not len(rows):
            raise InputError(f"it has no {items}; export a map that has a surface")
        rows.require(rows.widths >= least, f"an index and at least {least - 1} numbers")
        return rows.table()

    vertices = table("VerticesSection", "NumVertex", "vertices", 8)
    listed = table("TrianglesSection", "NumTriangle", "triangles", 8)
    # A negative group is inactive, or was cut away by the operator.
    triangles = whole_numbers(listed[listed[:, 7] >= 0][:, [1, 2, 3, 7]], "a vertex or group")
    point_data: Arrays = {}
    names = general.get("ColorsNames", "").split()
    if "VerticesColorsSection" in spans and names:
        colours = table("VerticesColorsSection", "NumVertex", "rows of colours", 1 + len(names))
        colours = np.where(colours == _NO_VALUE, np.nan, colours)
        # There can be more columns than names.
        point_data.update(zip(names, colours.T[1:].copy(), strict=False))
    span = spans.get("VerticesAttributesSection")
    if span and len(scan(numbers, *span)):
        flags = table("VerticesAttributesSection", "NumVertex", "rows of attributes", 2)
        heading = re.search(rb";(.*)", data[slice(*span)])
        names = heading[1].decode("cp1252", errors="replace").split() if heading else []
        point_data.update(zip(names, whole_numbers(flags.T[1:], "a flag"), strict=False))
    matrix = scan(general.get("Matrix", "").encode()).values
    if len(matrix) and not np.array_equal(matrix, np.eye(4).ravel()):
        warnings.warn(
            "The CARTO shell's Matrix is not the identity and was not applied; check that the "
            "shell lies on the map's points.",
            stacklevel=2,
        )
    labels = whole_numbers(vertices[:, 0], "a vertex number")
    cells = renumber(in_sequence([("triangle", triangles[:, :3])]), labels)
    return RawMesh(vertices[:, 1:4], cells, point_data, {"GroupID": triangles[:, 3]})
