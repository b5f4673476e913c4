"""Draws as netCDF, in the layout that ArviZ reads."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 1


def write_posterior(path: Path, groups: Mapping[str, Mapping[str, NDArray[Any]]]) -> None:
    """Each array is (chains, draws), or (chains, draws, 3) for a position."""
    import h5netcdf

    with h5netcdf.File(path, "w") as file:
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
