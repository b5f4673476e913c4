"""Electrograms as arrays: NumPy's files, and the struct ``ts`` of the SCI Institute's tools."""

from pathlib import Path
from typing import Any

import numpy as np

from .. import _checks
from .._arrays import DamageError, declared_values, member_array
from ..errors import InputError
from ..mapping.electrograms import Electrograms, Kind, check_size
from .export_files import checked_zip
from .map_records import EXCLUDED
from .mat_file import MatStruct
from .signal_records import SignalRecords

_PER_ROW = ("positions", "reference", "window")
_ANY_RATE = 1000.0
_NUMBERS = "biuf"


def read_numpy(path: Path, kind: Kind) -> SignalRecords:
    """``.npy``, or ``.npz`` with ``signals`` and any of ``rate`` and `_PER_ROW`."""
    try:
        arrays = _archive(path) if path.suffix.lower() == ".npz" else _single(path)
    except DamageError as error:
        raise InputError(
            f"it is damaged, or is not an array of numbers ({error}); write it with numpy.save or "
            "numpy.savez"
        ) from None
    rate = arrays.pop("rate", None)
    checked = Electrograms(rate=_ANY_RATE, **arrays)
    hertz = None if rate is None else float(_checks.finite("rate", rate.squeeze(), ()))
    per_row = {name: getattr(checked, name) for name in _PER_ROW}
    return SignalRecords(checked.signals, hertz, kind, **per_row)


def read_time_series(path: Path, kind: Kind) -> SignalRecords:
    """Leads are numbered from 1, and those that ``leadinfo`` marks as bad are dropped."""
    series = MatStruct(path, "ts", ["samplefrequency", "leadinfo"], whole_signals=["potvals"])
    signals, rate = series.signal("potvals"), series.array("samplefrequency")
    if signals is None or signals.ndim != 2:
        raise InputError("ts.potvals is not a matrix of leads by samples; save it as one")
    names = [str(row + 1) for row in range(len(signals))]
    records = SignalRecords(signals, None if rate is None else float(rate[0, 0]), kind, names)
    if (bad := series.array("leadinfo")) is not None and len(bad) == len(signals):
        records.drop(EXCLUDED, bad[:, 0] != 0)
    return records


def _single(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        check_size(declared_values(file, path.stat().st_size, _NUMBERS))
        try:
            return {"signals": np.lib.format.read_array(file, allow_pickle=False)}
        except ValueError as error:
            raise DamageError(error) from None


def _archive(path: Path) -> dict[str, Any]:
    with checked_zip(path) as archive:
        check_size(sum(member.file_size for member in archive.infolist()) // 8)
        members = {name.removesuffix(".npy"): name for name in archive.namelist()}
        if len(members) == 1:
            members = {"signals": members.popitem()[1]}
        if "signals" not in members:
            raise InputError(f"it holds {', '.join([*members][:10])}; name one array 'signals'")
        wanted = [name for name in ("signals", "rate", *_PER_ROW) if name in members]
        return {name: member_array(archive, members[name], _NUMBERS) for name in wanted}
