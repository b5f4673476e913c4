"""Maps given as a time for each vertex of a mesh."""

import re
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .._checks import Floats
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..errors import InputError
from ..mapping.lat_map import name_key
from .map_columns import Column, recognise, unit_factor
from .map_records import MapOptions, MapSource, NoMapError, Records

_PACE_MATCH = re.compile(r"\b(paso|pace ?(map|match)|match|score)\b")
_NOT_REACHED = -1  # openCARP's mark


def sources(mesh: Mesh | Grid, options: MapOptions) -> list[MapSource]:
    """The point arrays that are named like times, and any other that the user asked for."""
    if isinstance(mesh, Grid):
        raise NoMapError("it is an image; give times at points, in a table or on a mesh")
    scalars = {
        name: values.reshape(-1).astype(np.float64)
        for name, values in mesh.point_data.items()
        if values.size == mesh.n_points and values.dtype.kind in "iuf"
    }
    found = []
    for name, values in scalars.items():
        column = recognise(name)
        if column is None or column.quantity != "lat":
            if name_key(name) != name_key(options.name or ""):
                continue
            column = Column(0, name, "lat", 0, None)
        load = partial(_array_records, mesh.points, values, column, options)
        found.append(MapSource(name, "mesh", load, fixed_units=False))
    if not found:
        others = f"; if one of {', '.join(map(repr, scalars))} does, pass it as name="
        raise NoMapError(f"no point array holds activation times{others if scalars else ''}")
    return found


def vertex_records(
    points: ArrayLike,
    times: Floats,
    options: MapOptions,
    ms_per_unit: float = 1.0,
    unit_stated: bool = True,
) -> Records:
    if (times[times < 0] == _NOT_REACHED).all():
        times = np.where(times < 0, np.nan, times)
    records = Records(points, times, ms_per_unit=ms_per_unit, units_stated=(True, unit_stated))
    records.refuse_pace_match(options)
    return records


def _array_records(points: Floats, times: Floats, column: Column, options: MapOptions) -> Records:
    if _PACE_MATCH.search(name_key(column.title)):
        raise InputError("it holds pace-match scores, not times; choose an activation map")
    factor = unit_factor(column, options.time_unit, "ms")
    return vertex_records(points, times, options, factor, bool(column.unit or options.time_unit))
