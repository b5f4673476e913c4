"""OpenEP cases: the struct ``userdata`` in a MATLAB file."""

import os
from functools import partial
from pathlib import Path

import numpy as np

from .._checks import Floats
from ..anatomy.mesh import Mesh
from ..errors import InputError
from ..mapping.electrograms import Kind
from .map_records import EXCLUDED, LANDMARK, MapOptions, MapSource, NoMapError, Records
from .mat_file import MatStruct
from .signal_records import SignalRecords
from .vertex_times import vertex_records

_CARTO_NO_VALUE = -10000
_ANNOTATIONS = "electric.annotations"
_TRIANGULATIONS = (("X", "Triangulation"), ("Points", "ConnectivityList"))
_FIELDS = (
    *(f"electric.{name}" for name in ("egmX", "sampleFrequency", "include")),
    *(f"{_ANNOTATIONS}.{name}" for name in ("mapAnnot", "referenceAnnot", "woi")),
    *(f"surface.{name}" for name in ("act_bip", "cell_region", "fibres.longitudinal")),
    *(f"surface.triRep.{name}" for pair in _TRIANGULATIONS for name in pair),
)


def sources(path: Path, options: MapOptions) -> list[MapSource]:
    """The measured points, and the times that the mapping system spread over its surface."""
    case = MatStruct(path, "userdata", _FIELDS, signals=["electric.egm"])
    found = []
    if case.array("electric.egmX", 3) is not None:
        found.append(MapSource("points", "OpenEP", partial(_records, case, options)))
    values = case.array("surface.act_bip", 2)
    if values is not None and np.isfinite(values[:, 0]).any():
        load = partial(_surface_records, case, options)
        found.append(MapSource("surface", "OpenEP", load, by_name_only=bool(found)))
    if not found:
        raise NoMapError(
            "it has neither mapping points nor times on its surface; save a mapped case"
        )
    return found


def read_surface(path: str | os.PathLike[str]) -> Mesh:
    """The chamber's shell, with any ``LAT``, ``Bipolar``, ``region`` and ``fibre`` arrays."""
    return _surface(MatStruct(Path(path), "userdata", _FIELDS))


def _surface(case: MatStruct) -> Mesh:
    for vertex_field, triangle_field in _TRIANGULATIONS:
        points = case.array(f"surface.triRep.{vertex_field}", 3)
        triangles = case.array(f"surface.triRep.{triangle_field}", 3)
        if points is not None and triangles is not None:
            break
    else:
        raise InputError(
            "surface.triRep is missing, or is a MATLAB object, which only MATLAB can read; there, "
            "set t = userdata.surface.triRep; userdata.surface.triRep = struct('X', t.X, "
            "'Triangulation', t.Triangulation) and save the case again"
        )
    point_data, cell_data = {}, {}
    if (values := _optional(case, "surface.act_bip", len(points), 2)) is not None:
        values = np.where(values == _CARTO_NO_VALUE, np.nan, values)
        point_data = {"LAT": values[:, 0], "Bipolar": values[:, 1]}
    if (region := _optional(case, "surface.cell_region", len(triangles))) is not None:
        cell_data["region"] = region[:, 0]
    if (fibre := _optional(case, "surface.fibres.longitudinal", len(triangles), 3)) is not None:
        cell_data["fibre"] = fibre
    return Mesh(points, triangles - 1, point_data, cell_data)


def _surface_records(case: MatStruct, options: MapOptions) -> Records:
    mesh = _surface(case)
    return vertex_records(mesh.points, mesh.point_data["LAT"], options)


def _records(case: MatStruct, options: MapOptions) -> Records:
    positions = case.array("electric.egmX", 3)
    assert positions is not None
    count = len(positions)
    mark, reference = (
        _optional(case, f"{_ANNOTATIONS}.{field}", count)
        for field in ("mapAnnot", "referenceAnnot")
    )
    if mark is None or reference is None:
        raise InputError(f"{_ANNOTATIONS} lacks mapAnnot or referenceAnnot; annotate the points")
    ms_per_sample = 1000 / _hertz(case)
    silent = case.blank_rows("electric.egm", count)
    records = Records(
        positions,
        np.where(mark == _CARTO_NO_VALUE, np.nan, mark - reference)[:, 0],
        ms_per_unit=ms_per_sample,
        # A case saved without any signals is not a set of landmarks.
        faulty={} if silent.all() else {LANDMARK: silent},
    )
    records.refuse_pace_match(options)
    if (include := _optional(case, "electric.include", count)) is not None:
        records.drop(EXCLUDED, include[:, 0] == 0)
    if (window := _optional(case, f"{_ANNOTATIONS}.woi", count, 2)) is not None:
        records.drop_outside_window(*(window.T * ms_per_sample))
    return records


def read_signals(path: Path, kind: Kind) -> SignalRecords:
    """Each point's electrogram; for a unipolar one, that of the pair's first electrode."""
    field = "electric.egm" if kind == "bipolar" else "electric.egmUni"
    electric = [name for name in _FIELDS if name.startswith("electric.")]
    case = MatStruct(path, "userdata", electric, whole_signals=[field])
    signals = case.signal(field)
    if signals is None or signals.ndim not in (2, 3):
        raise InputError(f"it has no {kind} signals in {field}; save the case with them")
    signals = signals[..., 0] if signals.ndim == 3 else signals
    count, hertz = len(signals), _hertz(case)

    def times(name: str, columns: int = 1) -> Floats:
        values = _optional(case, f"{_ANNOTATIONS}.{name}", count, columns)
        return np.full((count, columns), np.nan) if values is None else values * (1000 / hertz)

    records = SignalRecords(signals, hertz, kind, [str(row + 1) for row in range(count)])
    records.positions = _optional(case, "electric.egmX", count, 3)
    records.set_marks(times("referenceAnnot")[:, 0], times("mapAnnot")[:, 0], times("woi", 2))
    records.drop(LANDMARK, np.all(np.isnan(signals), axis=1))
    if (include := _optional(case, "electric.include", count)) is not None:
        records.drop(EXCLUDED, include[:, 0] == 0)
    return records


def _hertz(case: MatStruct) -> float:
    rate = case.array("electric.sampleFrequency")
    hertz = 1000.0 if rate is None or np.isnan(rate).all() else float(rate[0, 0])
    if not 0 < hertz < np.inf:
        raise InputError(f"electric.sampleFrequency is {hertz:g}; it must be a rate in Hz")
    return hertz


def _optional(case: MatStruct, field: str, rows: int, columns: int = 1) -> Floats | None:
    values = case.array(field, columns)
    if values is not None and len(values) != rows:
        raise InputError(f"{field} has {len(values):,} rows, not {rows:,}; save the case again")
    return values
