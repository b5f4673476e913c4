"""Numeric fields of a struct in a MATLAB file, v7.3 (HDF5) or older."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .._checks import Bools, Floats
from ..errors import InputError
from . import isolated
from .export_files import check_size

MAX_V7_BYTES = 2_000_000_000  # MATLAB's own limit for one variable before v7.3


class NoVariableError(InputError):
    """The file is sound, and lacks the struct."""


class MatStruct:
    """Chosen fields of the struct `variable`, named by dotted paths, as ``electric.egmX``.

    Of `signals`, only which rows are blank is kept; `whole_signals` are read in full.
    A faulty field is refused when it is used.
    """

    def __init__(
        self,
        path: Path,
        variable: str,
        fields: Sequence[str],
        signals: Sequence[str] = (),
        whole_signals: Sequence[str] = (),
    ) -> None:
        with path.open("rb") as file:
            is_hdf5 = file.read(128).startswith((b"MATLAB 7.3", b"\x89HDF"))
        if not is_hdf5:
            check_size("it", path.stat().st_size, MAX_V7_BYTES)
        requests = [f"values:{field}" for field in fields] + [f"blank:{field}" for field in signals]
        requests += [f"signal:{field}" for field in whole_signals]
        paths = [request.replace(".", "/") for request in requests]
        facts, self._arrays = isolated.read_fields(path, variable, paths, hdf5=is_hdf5)
        if "damage" in facts:
            raise InputError(
                f"it is truncated, damaged or not a MATLAB file ({facts['damage']}); save it again"
            )
        if not facts["found"]:
            raise NoVariableError(f"it has no variable {variable!r}; give a case that OpenEP saved")
        self._problems = facts["problems"]

    def array(self, field: str, columns: int = 1) -> Floats | None:
        """A field with shape (n, columns), or None if it is absent or empty."""
        stored = self._arrays["values"].get(self._key(field))
        if stored is None:
            return None
        values = stored.T  # they arrive with MATLAB's axes in reverse
        if values.ndim == 2 and values.shape[1] != columns:
            values = values.T
        if values.ndim != 2 or values.shape[1] != columns:
            raise InputError(f"{field} has shape {stored.T.shape}; it must be n by {columns}")
        return values

    def signal(self, field: str) -> Floats | None:
        """One of `whole_signals`, in MATLAB's shape."""
        stored = self._arrays["signal"].get(self._key(field))
        return None if stored is None else stored.T

    def blank_rows(self, field: str, count: int) -> Bools:
        """Which of a signal matrix's `count` rows are all NaN."""
        blank = self._arrays["blank"].get(self._key(field))
        return np.zeros(count, bool) if blank is None or len(blank) != count else blank

    def _key(self, field: str) -> str:
        key = field.replace(".", "/")
        if key in self._problems:
            raise InputError(f"{field} {self._problems[key]}")
        return key
