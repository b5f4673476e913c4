"""Files that say which prior and protocol they were built for, and open for no other."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._archive import PathLike, loading_arrays, save_arrays, trying
from ..errors import InputError
from .parameters import Parameters

Protocol = Mapping[str, Any]  # whatever else decides the simulator's outputs
FORMAT_VERSION = 1


def stamp(parameters: Parameters, protocol: Protocol | None) -> dict[str, Any]:
    if not isinstance(parameters, Parameters):
        raise InputError(f"parameters is a {type(parameters).__name__}; give a cb.Parameters")
    try:
        text = json.dumps(dict(protocol or {}), default=_listed, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"protocol must map names to finite numbers, text and lists of those: {error}"
        ) from None
    return {"parameters": parameters.description(), "protocol": json.loads(text)}


def save_stamped(
    path: PathLike, kind: str, built_for: dict[str, Any], arrays: dict[str, Any], overwrite: bool
) -> None:
    save_arrays(
        path, kind, FORMAT_VERSION, arrays | {"built_for": json.dumps(built_for)}, overwrite
    )


@contextmanager
def loading_stamped(path: PathLike, kind: str, wanted: dict[str, Any]) -> Iterator[dict[str, Any]]:
    with loading_arrays(path, kind, FORMAT_VERSION) as arrays:
        text = str(arrays["built_for"])
        with trying("prior or protocol"):
            check_stamp(json.loads(text), wanted)
        yield arrays


def check_stamp(found: dict[str, Any], wanted: dict[str, Any]) -> None:
    for part, noun in (("parameters", "prior"), ("protocol", "protocol")):
        for key in sorted({*found[part], *wanted[part]}):
            old, new = found[part].get(key), wanted[part].get(key)
            if old != new:
                raise InputError(
                    f"it was built for another {noun}, with {key} = {old} and not {new}; "
                    "build one for this"
                )


def _listed(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")
