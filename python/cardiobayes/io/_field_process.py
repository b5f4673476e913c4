"""Reads named numeric fields of an HDF5 or MATLAB file, within `isolated.read`.

A field is a path such as ``userdata/electric/egmX``. Arrays have their axes in HDF5's order,
which is MATLAB's reversed. What is wrong with one field does not stop the others.
"""

from typing import Any

import numpy as np

MAX_VALUES = 50_000_000
_LIMITS = {"values": MAX_VALUES, "signal": 500_000_000, "blank": 2_000_000_000}
_BLOCK_VALUES = 4_000_000


class _FieldError(Exception):
    pass


def read(
    path: str, form: str, variable: str, *requests: str
) -> tuple[dict[str, Any], list[tuple[str, str, memoryview]]]:
    """Each request is ``values:field``, ``signal:field`` for a larger one, or ``blank:field``.

    The last gives which columns are all NaN.
    """
    arrays, problems = [], {}
    try:
        root = _child(_open(path, form, variable), variable)
        for request in requests:
            role, _, field = request.partition(":")
            try:
                node = _numeric(root, field, _LIMITS[role])
            except _FieldError as problem:
                problems[field] = str(problem)
                continue
            if node is not None:
                values = _blank(node) if role == "blank" else np.asarray(node[()], np.float64, "C")
                arrays.append((role, field, np.atleast_1d(values).data))
    except ImportError:
        raise
    except Exception as error:  # these parsers pass on whatever a wrong byte leads to
        return {"damage": str(error).replace(path, "")[:200]}, []
    return {"found": root is not None, "problems": problems}, arrays


def _open(path: str, form: str, variable: str) -> Any:
    if form == "hdf5":
        import h5py

        return h5py.File(path, "r")
    from scipy.io.matlab import loadmat

    return loadmat(path, appendmat=False, variable_names=[variable])


def _numeric(node: Any, field: str, limit: int) -> Any:
    for name in field.split("/"):
        node = _child(node, name)
    # In MATLAB's HDF5 an empty array holds its own dimensions.
    if node is None or getattr(node, "attrs", {}).get("MATLAB_empty"):
        return None
    if not getattr(node, "size", 1):
        return None
    if not hasattr(node, "size") or hasattr(node, "nnz") or node.dtype.kind not in "biuf":
        raise _FieldError("is not an array of real numbers; save it as one")
    if node.size > limit:
        raise _FieldError(f"declares {node.size:,} values; the limit is {limit:,}")
    return node.T if isinstance(node, np.ndarray) else node


def _blank(matrix: Any) -> Any:
    """In blocks, since signals can be larger than memory."""
    if matrix.ndim != 2 or matrix.shape[1] > MAX_VALUES:
        return np.zeros(1, bool)
    blank = np.ones(matrix.shape[1], bool)
    step = max(1, _BLOCK_VALUES // len(blank))
    for start in range(0, len(matrix), step):
        blank &= np.isnan(matrix[start : start + step]).all(axis=0)
        if not blank.any():
            break
    return blank


def _child(node: Any, name: str) -> Any:
    if isinstance(node, dict):
        return node.get(name)
    if isinstance(node, np.ndarray):
        if name not in (node.dtype.names or ()) or node.size == 0:
            return None
        if node.size > 1:
            raise _FieldError(f"is in an array of {node.size} structs; save one case to a file")
        return node[name].flat[0]
    if not hasattr(node, "visititems"):
        return None
    import h5py

    # Neither links nor outside storage are followed, since both could reach other files.
    if not isinstance(node.get(name, getlink=True), h5py.HardLink):
        return None
    child = node[name]
    outside = isinstance(child, h5py.Dataset) and (child.external or child.is_virtual)
    return None if outside else child
