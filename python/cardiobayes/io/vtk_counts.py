"""Compares the cell counts that a VTK XML file declares with the arrays that it stores.

VTK reads as many cells as are declared, and drops the rest without a word.
"""

import base64
import mmap
import re
from pathlib import Path

import numpy as np

from ..errors import InputError
from .mesh_bytes import CUT_SHORT

_SECTIONS = {"Cells", "Verts", "Lines", "Strips", "Polys", "Points", "PointData", "CellData"}
_TAG = re.compile(rb"<(\w++)([^<>]*+)>\s*")
_ATTRIBUTE = re.compile(r"""(\w{1,32})\s*=\s*["']([^"']*)""")


def check_cell_counts(path: Path) -> None:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        latest: dict[str, dict[str, str]] = {}
        section, at, found = "", 0, []
        while "AppendedData" not in latest and (at := data.find(b"<", at)) >= 0:
            if (tag := _TAG.match(data, at)) is None:
                at += 1
                continue
            name, at = tag[1].decode(), tag.end()
            latest[name] = attributes = dict(_ATTRIBUTE.findall(tag[2].decode("latin-1")))
            declared = latest.get("Piece", {}).get(f"NumberOf{section}")
            if name in _SECTIONS:
                section = name
            elif declared and attributes.get("Name") == "offsets":
                found.append((declared, attributes, at))
        for declared, attributes, begin in found:
            try:
                is_raw = False
                if attributes["format"] == "appended":
                    begin = at + 1 + int(attributes["offset"])  # the data follows an underscore
                    is_raw = latest["AppendedData"]["encoding"] == "raw"
                if attributes["format"] == "ascii":
                    stored = len(data[begin : data.find(b"<", begin)].split())
                else:
                    size = _byte_count(data[begin : begin + 32], is_raw, latest["VTKFile"])
                    stored = size // np.dtype(attributes["type"].lower()).itemsize
                wanted = int(declared)
            except (LookupError, TypeError, ValueError):
                continue  # VTK's reader will say what is wrong
            if stored > wanted:
                raise InputError(f"it declares {wanted:,} cells but holds {stored:,}; {CUT_SHORT}")


def _byte_count(start: bytes, is_raw: bool, file: dict[str, str]) -> int:
    """An array's header is its size; if packed, its blocks, their size and the last one's."""
    order = ">" if file.get("byte_order") == "BigEndian" else "<"
    word = np.dtype(order + ("u8" if file.get("header_type") == "UInt64" else "u4"))
    words = 3 if file.get("compressor") else 1
    if not is_raw:
        start = base64.b64decode(start[: 4 * -(-words * word.itemsize // 3)])
    header: list[int] = np.frombuffer(start, word, words).tolist()
    if words == 1:
        return header[0]
    blocks, size, last = header
    return (blocks - 1) * size + (last or size) if blocks else 0
