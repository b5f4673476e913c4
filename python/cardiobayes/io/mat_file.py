"""Numeric fields of a struct in a MATLAB file, v7.3 (HDF5) or older."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .._checks import Bools, Floats
from ..errors import InputError
from .export_files import check_size

MAX_V7_BYTES = 2_000_000_000  # MATLAB's own limit for one variable before v7.3
MAX_VALUES = 50_000_000
MAX_SIGNAL_VALUES = 2_000_000_000
_BLOCK_VALUES = 4_000_000
_DAMAGED = "it is truncated, damaged or not a MATLAB file ({}); save it again"


class MatStruct:
    """A struct whose fields are named by dotted paths, as ``electric.egmX``."""

    def __init__(self, root: Any) -> None:
        self._root = root

    def __contains__(self, field: str) -> bool:
        return self._find(field) is not None

    def array(self, field: str, columns: int = 1) -> Floats | None:
        """A field with shape (n, columns), or None if it is absent or empty."""
        node = self._numeric(field, MAX_VALUES)
        if node is None:
            return None
        # HDF5 holds MATLAB's axes in reverse.
        values = np.asarray(node if isinstance(node, np.ndarray) else node[()].T, dtype=np.float64)
        if values.ndim == 2 and values.shape[1] != columns:
            values = values.T
        if values.ndim != 2 or values.shape[1] != columns:
            raise InputError(f"{field} has shape {values.T.shape}; it must be n by {columns}")
        return values

    def blank_rows(self, field: str, count: int) -> Bools:
        """Which of a matrix's `count` rows are all NaN, without holding all of a large one."""
        node = self._numeric(field, MAX_SIGNAL_VALUES)
        by_column = node.T if isinstance(node, np.ndarray) else node
        if by_column is None or by_column.shape[1:] != (count,):
            return np.zeros(count, dtype=bool)
        blank = np.ones(count, dtype=bool)
        step = max(1, _BLOCK_VALUES // count)
        for start in range(0, len(by_column), step):
            blank &= np.isnan(by_column[start : start + step]).all(axis=0)
            if not blank.any():
                break
        return blank

    def _numeric(self, field: str, limit: int) -> Any:
        node = self._find(field)
        # In v7.3 an empty array holds its own dimensions.
        if node is None or getattr(node, "attrs", {}).get("MATLAB_empty") or not _size(node):
            return None
        if not hasattr(node, "size") or node.dtype.kind not in "biuf":
            raise InputError(f"{field} is not an array of real numbers; save it as one")
        if node.size > limit:
            raise InputError(f"{field} declares {node.size:,} values; the limit is {limit:,}")
        return node

    def _find(self, field: str) -> Any:
        node = self._root
        for name in field.split("."):
            node = _child(node, name)
        return node


@contextmanager
def open_struct(path: Path, variable: str) -> Iterator[MatStruct]:
    """The struct that the file holds under the name `variable`."""
    with path.open("rb") as file:
        start = file.read(128)
    try:
        with ExitStack() as stack:
            if start.startswith((b"MATLAB 7.3", b"\x89HDF")):
                import h5py

                root = _child(stack.enter_context(h5py.File(path, "r")), variable)
            else:
                root = _load_v7(path, variable)
            if root is None:
                raise InputError(f"it has no variable {variable!r}; give a case that OpenEP saved")
            yield MatStruct(root)
    except InputError:
        raise
    # HDF5 finds damage only on reading a field, and h5py has no one type for it.
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(_DAMAGED.format(error)) from None


def _load_v7(path: Path, variable: str) -> Any:
    from scipy.io.matlab import loadmat

    check_size("it", path.stat().st_size, MAX_V7_BYTES)
    try:
        return loadmat(str(path), appendmat=False, variable_names=[variable]).get(variable)
    except Exception as error:  # its parser passes on whatever a wrong byte leads to
        raise InputError(_DAMAGED.format(error)) from None


def _size(node: Any) -> int:
    return int(getattr(node, "size", 1) or 0)


def _child(node: Any, name: str) -> Any:
    if isinstance(node, np.ndarray):
        if name not in (node.dtype.names or ()) or node.size == 0:
            return None
        if node.size > 1:
            raise InputError(f"it holds an array of {node.size} structs; save one case to a file")
        return node[name].flat[0]
    if not hasattr(node, "keys"):
        return None
    import h5py

    # MATLAB writes neither links nor outside storage, and both could reach other files.
    if not isinstance(node.get(name, getlink=True), h5py.HardLink):
        return None
    child = node[name]
    outside = isinstance(child, h5py.Dataset) and (child.external or child.is_virtual)
    return None if outside else child
