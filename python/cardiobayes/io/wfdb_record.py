"""WFDB records on this machine, through the wfdb package."""

import re
from pathlib import Path

import numpy as np

from .._threads import ignoring_warnings
from ..errors import InputError
from ..mapping.electrograms import Kind, check_size
from .files import checked_size
from .signal_records import SignalRecords

SURFACE_LEAD = "surface ECG lead"
_SURFACE_LEADS = re.compile(r"(ecg.*|(ml)?i{1,3}|av[rlf]|v[1-6])", re.IGNORECASE)
_MAX_HEADER_BYTES = 1_000_000
_LONGEST_LINE = 1000  # wfdb's patterns take quadratic time


def read_signals(header: Path, kind: Kind) -> SignalRecords:
    """The channels in their physical units. Surface leads are set aside unless all are such."""
    import wfdb

    # wfdb opens files through fsspec, to which only an absolute path without "::" is surely local.
    record = str(header.absolute().with_suffix(""))
    if "::" in record:
        raise InputError("wfdb cannot open a path that has '::' in it; rename the file or folder")
    if checked_size(header) > _MAX_HEADER_BYTES:
        raise InputError("it is too large for a WFDB header; give the record's .hea file")
    for number, line in enumerate(header.read_bytes().splitlines(), 1):
        if len(line) > _LONGEST_LINE and not line.lstrip().startswith(b"#"):
            raise InputError(f"line {number} has over {_LONGEST_LINE:,} characters; correct it")
    try:
        # It warns of dates that it cannot read, and of the names that all its releases share.
        with ignoring_warnings(module="wfdb"), ignoring_warnings("rd(record|header) is deprecated"):
            declared = wfdb.rdheader(record)
            check_size(declared.n_sig * (declared.sig_len or 0))
            read = wfdb.rdrecord(record)
    except InputError:
        raise
    except FileNotFoundError as error:
        lacking = Path(error.filename or "its signal file").name
        raise InputError(f"it needs {lacking}; copy that into the same folder") from None
    except Exception as error:  # wfdb passes on whatever a wrong field leads to
        cause = str(error).replace(str(header.absolute().parent), "")[:200]
        raise InputError(f"wfdb cannot read the record ({cause}); copy its files again") from None
    if read.p_signal is None:
        raise InputError("it lists no signals; give the header of a record that has some")
    signals = np.ascontiguousarray(read.p_signal.T)
    names = [str(name or row) for row, name in enumerate(read.sig_name)]
    records = SignalRecords(signals, float(read.fs), kind, names, continuous=True)
    surface = np.array([bool(_SURFACE_LEADS.fullmatch(name)) for name in names])
    if not surface.all():
        records.drop(SURFACE_LEAD, surface)
    return records
