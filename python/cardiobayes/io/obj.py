"""Wavefront OBJ surfaces. Normals and texture seams never duplicate a vertex."""

import re
from pathlib import Path

import numpy as np

from .mesh_bytes import keep_lines, load_text, whole_numbers
from .raw_mesh import RawMesh, gather_cells, renumber


def read(path: Path) -> RawMesh:
    # Join continued lines, and drop the texture and normal numbers from "vertex/texture/normal".
    data = re.sub(
        rb"/[-\d/]*", b"", re.sub(rb"\\(?:\r\n?|\n)(?=[ \t]*[-\d])", b" ", load_text(path))
    )
    rows = keep_lines(data, ("v", "f", "l"))
    kinds = rows.values[rows.starts].astype(np.int32)
    is_vertex = kinds == 0
    rows.require(~is_vertex | (rows.widths > 3), "x, y and z")
    rows.require(rows.widths > 4 - kinds.clip(1), "three vertices for a face, or two for a line")
    points = rows.values[rows.starts[is_vertex, None] + np.arange(1, 4)]
    cells = gather_cells(
        {1: "polygon", 2: "polyline"},
        kinds[~is_vertex],
        rows.starts[~is_vertex] + 1,
        rows.widths[~is_vertex] - 1,
        rows.values,
    )
    vertices_before = np.cumsum(is_vertex)[~is_vertex]
    for k, group in enumerate(cells):
        nodes = whole_numbers(group.nodes, "a vertex number")
        # A negative number counts back from the latest vertex.
        nodes = np.where(nodes < 0, nodes + vertices_before[group.rows, None] + 1, nodes)
        cells[k] = group._replace(nodes=nodes)
    return RawMesh(points, renumber(cells, np.arange(1, len(points) + 1)))
