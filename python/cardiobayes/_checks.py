"""Conversions of users' arguments, with errors that name the offending item."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

FARTHEST = 1e9  # mm


def first_offender(name: str, values: NDArray[Any], bad: Bools) -> str:
    """Spell the first bad entry as ``name[i, j] is value``."""
    where = np.unravel_index(np.argmax(bad), bad.shape)
    subscript = f"[{', '.join(map(str, where))}]" if where else ""
    return f"{name}{subscript} is {values[where]}"


def floats(name: str, values: ArrayLike) -> Floats:
    """A C-ordered float64 array of the same shape."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("it is complex")
        return np.asarray(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from None


def finite(name: str, values: ArrayLike, shape: tuple[int | None, ...] | None = None) -> Floats:
    """Finite float64 values, in `shape` if given, where None stands for any length."""
    array = floats(name, values)
    if shape is not None and (
        array.ndim != len(shape)
        or any(want not in (None, got) for want, got in zip(shape, array.shape, strict=True))
    ):
        wanted = ", ".join("n" if length is None else str(length) for length in shape)
        raise InputError(f"{name} has shape {array.shape}; it must have shape ({wanted})")
    valid = np.isfinite(array)
    if not valid.all():
        raise InputError(f"{first_offender(name, array, ~valid)}; remove or replace that value")
    return array


def positive(name: str, values: ArrayLike, shape: tuple[int | None, ...] | None = None) -> Floats:
    """Finite values above zero."""
    array = finite(name, values, shape)
    if (array <= 0).any():
        raise InputError(f"{first_offender(name, array, array <= 0)}; it must be above zero")
    return array


def coordinates(
    name: str, values: ArrayLike, shape: tuple[int | None, ...] | None = None
) -> Floats:
    """Positions that the solvers' single precision can carry."""
    array = finite(name, values, shape)
    if array.size and max(-array.min(), array.max()) > FARTHEST:
        raise InputError(
            f"{first_offender(name, array, np.abs(array) > FARTHEST)}, and coordinates beyond 1e9 "
            "cannot be used; give them in millimetres, and remove stray points"
        )
    return array


def one_each(name: str, values: Floats, count: int, item: str) -> Floats:
    """Spread one number over `count` items, or check that there is one for each."""
    if values.shape not in ((), (1,), (count,)):
        raise InputError(
            f"{name} has shape {values.shape}; give one number, or one per {item} ({count})"
        )
    return np.ascontiguousarray(np.broadcast_to(values, (count,)))


def indices(name: str, values: ArrayLike, count: int) -> NDArray[np.int32]:
    """Whole numbers from 0 to `count` - 1. Negative ones do not wrap round."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be an array of indices: {error}") from None
    if array.dtype.kind == "b":
        raise InputError(f"{name} holds booleans; pass indices, as from numpy.flatnonzero")
    if array.dtype.kind not in "iu":
        array = finite(name, array)
        fractional = array != np.floor(array)
        if fractional.any():
            raise InputError(f"{first_offender(name, array, fractional)}; indices are whole")
    if array.size and (array.min() < 0 or array.max() >= count):
        outside = (array < 0) | (array >= count)
        raise InputError(
            f"{first_offender(name, array, outside)}; indices run from 0 to {count - 1}"
        )
    return np.asarray(array, dtype=np.int32, order="C")


def whole(name: str, value: Any, least: int, most: int = 2**31 - 1) -> int:
    """One integer within a range."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise InputError(f"{name} is {value!r}; it must be a whole number")
    if not least <= value <= most:
        raise InputError(f"{name} is {value}; it must lie between {least} and {most}")
    return int(value)


def progress(callback: Any) -> None:
    if callback is not None and not callable(callback):
        raise InputError(f"progress is {callback!r}; give a function, or None")


def seed(value: Any) -> int:
    return whole("seed", value, 0, 2**63 - 1)
