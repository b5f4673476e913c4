"""Draws as netCDF, in the layout that ArviZ reads."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from .._checks import Floats
from ..errors import InputError
from . import isolated
from .files import checked_size, reading

FORMAT_VERSION = 1


def write_posterior(path: Path, groups: Mapping[str, Mapping[str, NDArray[Any]]]) -> None:
    """Each array is (chains, draws), or (chains, draws, 3) for a position."""
    import h5netcdf

    image = io.BytesIO()  # HDF5 cannot close a file on a full disk, and may crash later
    with h5netcdf.File(image, "w") as file:
        file.attrs["format_version"] = FORMAT_VERSION
        for group_name, arrays in groups.items():
            group = file.create_group(group_name)
            group.attrs["inference_library"] = "cardiobayes"
            for name, values in arrays.items():
                dimensions = ("chain", "draw", "axis")[: values.ndim]
                for dimension, size in zip(dimensions, values.shape, strict=True):
                    if dimension not in group.dimensions:
                        group.dimensions[dimension] = size
                        group.create_variable(dimension, (dimension,), data=np.arange(size))
                stored = values.astype(np.int8) if values.dtype == bool else values
                variable = group.create_variable(name, dimensions, data=stored)
                if values.dtype == bool:
                    variable.attrs["dtype"] = "bool"  # how xarray marks booleans
    path.write_bytes(image.getbuffer())


def read_posterior(path: Path, names: Sequence[str]) -> dict[str, Floats]:
    """The named variables of the group ``posterior``, all with the same chains and draws."""
    with reading(path):
        checked_size(path)
        requests = [f"values:{name}" for name in names]
        draws = isolated.read_fields(path, "posterior", requests, hdf5=True)[1]["values"]
        for name in names:
            if name not in draws or draws[name].shape[:2] != draws[names[0]].shape[:2]:
                raise InputError(f"it lacks the draws of {name!r}; {isolated.DAMAGED}")
        return {name: _checks.finite(name, draws[name]) for name in names}
