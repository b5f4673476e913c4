"""A name for some inputs, which changes if any of them does."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from hashlib import sha256
from numbers import Real
from typing import Any

import numpy as np


def digest(*values: Any) -> str:
    """Of numbers, text and arrays, and of lists, mappings and dataclasses of those.

    Cohorts store these, so a value must keep its digest from release to release. Hence a number's
    type does not count, nor does a dataclass's field that is at its default.
    """
    found = sha256()
    for part in _parts(values):
        found.update(f"{len(part)}:".encode())
        found.update(part)
    return found.hexdigest()


def _parts(value: Any) -> Iterator[bytes]:
    if value is None or isinstance(value, str):
        yield ascii(value if value is None else str(value)).encode()
    elif is_dataclass(value):
        given = {field.name: (getattr(value, field.name), field.default) for field in fields(value)}
        yield type(value).__name__.encode()
        yield from _parts({k: v for k, (v, usual) in given.items() if not _same(v, usual)})
    elif isinstance(value, Mapping):
        yield b"mapping"
        yield from _parts(list(value.items()))
    elif isinstance(value, list | tuple) and not all(isinstance(v, Real) for v in value):
        yield f"list {len(value)}".encode()
        for item in value:
            yield from _parts(item)
    else:
        array = np.asarray(value)
        yield f"array {array.shape}".encode()
        if array.dtype.kind in "biuf":
            yield np.add(array, 0.0, dtype="<f8").tobytes()  # which also drops the sign of -0
        elif array.dtype.kind in "SU":
            yield ascii(array.tolist()).encode()
        else:
            raise TypeError(f"a {type(value).__name__} has no digest")


def _same(value: Any, default: Any) -> bool:
    return not isinstance(value, np.ndarray) and bool(np.all(value == default))
