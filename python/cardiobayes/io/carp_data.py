"""What goes with an openCARP mesh: node lists (.vtx), values (.dat) and time series (.igb)."""

import gzip
import re
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from .._checks import Floats
from ..errors import InputError
from .files import MAX_FILE_BYTES, checked_size, reading
from .mesh_bytes import CUT_SHORT, declared_count, load_text, scan

_IGB_TYPES = {
    "byte": ("u1", ()),
    "char": ("i1", ()),
    "short": ("i2", ()),
    "ushort": ("u2", ()),
    "int": ("i4", ()),
    "uint": ("u4", ()),
    "float": ("f4", ()),
    "double": ("f8", ()),
    **{f"vec{n}{c}": (code, (n,)) for n in (3, 4, 9) for c, code in (("f", "f4"), ("d", "f8"))},
}
_IGB_BLOCK = 1024
_IGB_MOST_BLOCKS = 64


class Series(NamedTuple):
    """`values` (frames, nodes) or (frames, nodes, components), and the `times` of the frames."""

    values: NDArray[Any]
    times: Floats


def read_vtx(path: str | Path, n_points: int = 2**31 - 1) -> NDArray[np.int32]:
    """Node numbers, counted from 0 and checked against `n_points`."""
    path = Path(path)
    with reading(path):
        data, has_header = re.subn(rb"(?i)\b(?:intra|extra)\b", b"", load_text(path), count=1)
        rows = scan(data, integers=True)
        rows = rows.counted("nodes") if has_header else rows
        return _checks.indices("nodes", rows.table(1)[:, 0], n_points)


def read_dat(path: str | Path, count: int | None = None) -> Floats:
    """One value (n,) or one row of values (n, k) per line, as stored.

    With `count`, the number of nodes or elements, the length is checked and a first line that
    repeats it is skipped.
    """
    path = Path(path)
    with reading(path):
        rows = scan(load_text(path))
        if len(rows) > 1 and rows.widths[0] == 1 and (rows.widths[1] > 1 or len(rows) - 1 == count):
            rows = rows.counted("rows") if rows.values[0] == len(rows) - 1 else rows
        if not len(rows) or count not in (None, len(rows)):
            raise InputError(
                f"it has {len(rows):,} rows where {count or 1:,} are needed; check that it is "
                "whole and belongs to this mesh"
            )
        table = rows.table()
        return table[:, 0] if table.shape[1] == 1 else table


def read_igb(path: str | Path) -> Series:
    """The whole frames of an .igb or .igb.gz file; an interrupted run has fewer than it declares.

    The values are scaled as the header asks. Activation times keep their -1 for "not reached".
    """
    path = Path(path)
    with reading(path):
        checked_size(path)
        try:
            with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
                return _series(file)
        except (EOFError, zlib.error):
            raise InputError(f"it cannot be unpacked; {CUT_SHORT}") from None


def _series(file: Any) -> Series:
    header = b""
    while b"\f" not in header:
        if len(header) >= _IGB_MOST_BLOCKS * _IGB_BLOCK or not (block := file.read(_IGB_BLOCK)):
            raise InputError("it has no IGB header; give an .igb file as openCARP wrote it")
        header += block
    items = dict(re.findall(r"(\w+):([^\s\0]+)", header.decode("latin-1")))
    try:
        x, y, z, frames = (declared_count(items[key]) for key in "xyzt")
        code, components = _IGB_TYPES[items["type"]]
        dtype = np.dtype({"little_endian": "<", "big_endian": ">"}[items["systeme"]] + code)
        scale, zero, start = (
            float(items.get(*d)) for d in (("facteur", 1), ("zero", 0), ("org_t", 0))
        )
        step = float(
            items.get("inc_t") or float(items.get("dim_t", frames - 1)) / max(frames - 1, 1)
        )
    except (KeyError, ValueError) as error:
        raise InputError(
            f"its header lacks or misstates an item ({error}); it needs x, y, z, t, systeme and "
            f"a type among {', '.join(_IGB_TYPES)}"
        ) from None
    frame_bytes = x * y * z * dtype.itemsize * (components or (1,))[0]
    if min(x, y, z, frames) < 1 or frame_bytes * frames > MAX_FILE_BYTES:
        raise InputError(
            f"it declares {frames:,} frames of {x * y * z:,} nodes, but must hold from one value "
            f"to {MAX_FILE_BYTES >> 30} GiB; extract the frames that you need"
        )
    body = bytearray()
    while chunk := file.read(min(2**24, frame_bytes * frames - len(body))):
        body += chunk
    frames = len(body) // frame_bytes
    if not frames:
        raise InputError(f"it holds no whole frame of {x * y * z:,} nodes; {CUT_SHORT}")
    values = np.frombuffer(body, dtype, frames * frame_bytes // dtype.itemsize)
    values = values.astype(code, copy=False).reshape(frames, -1, *components)
    _checks.finite("its header's (facteur, zero)", (scale, zero))
    if (scale, zero) != (1, 0):
        values = values * scale + zero
    return Series(values, _checks.finite("times", start + step * np.arange(frames)))
