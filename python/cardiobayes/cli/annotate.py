"""The command that times electrograms."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from cyclopts import Parameter

from .._saving import check_output
from .console import NOT_CONVERGED, OUTPUT, SIGNED, Figures, NoReport, Overwrite, Threads, deliver

Pair = Annotated[tuple[float, float] | None, SIGNED]


def annotate(
    signals: Path,
    *,
    output: Annotated[Path, OUTPUT],
    rate: float | None = None,
    kind: Literal["bipolar", "unipolar"] | None = None,
    name: str | None = None,
    channels: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    time_runs: Literal["down", "across"] | None = None,
    continuous: bool = False,
    window: Pair = None,
    positions: Path | None = None,
    reference: str | None = None,
    limits: Pair = None,
    divisor: float = 4.0,
    least_snr: float = 4.5,
    refractory: float = 120.0,
    no_report: NoReport = False,
    figures: Figures = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> int:
    """Find activation times, with their uncertainty, in electrograms.

    Parameters
    ----------
    signals
        A WFDB record, a CARTO export, an OpenEP case, or a .npy, .npz or .csv file.
    output
        The folder for annotations.csv, map.csv, summary.json and report.html.
    rate
        Samples per second, if the file does not say.
    kind
        Which signals to take, or what they are. By default bipolar.
    name
        The map, where a CARTO export has several.
    channels
        The channels to keep. By default all but surface ECG leads.
    time_runs
        In a table that does not show it.
    continuous
        Find many beats in each signal. Assumed for WFDB, and for signals over 5 s.
    window
        Where to look: start and end in ms from the first sample.
    positions
        A table with columns x, y, z and a row for each signal, which makes a map.
    reference
        In a continuous recording, the channel whose beats the map's times count from.
    limits
        The recorder's lowest and highest values. By default they are found from flat tops.
    divisor
        The deflection's interquartile time over this is its part of the sd.
    least_snr
        Below this ratio of peak to noise floor there is no signal.
    refractory
        The shortest time between beats, in ms.
    """
    from ..io.electrograms import read_electrograms, read_positions
    from ..mapping import annotation
    from ..studies.annotation_output import MarksReport

    source = read_electrograms(
        signals, rate=rate, kind=kind, name=name, channels=channels, time_runs=time_runs
    )
    check_output(output, MarksReport.FILES, overwrite)
    print(source)
    marks = annotation.annotate(
        source,
        continuous=continuous or None,
        window=window,
        positions=read_positions(positions) if positions else None,
        reference=reference,
        limits=limits,
        divisor=divisor,
        least_snr=least_snr,
        refractory=refractory,
        threads=threads,
    )
    print(marks)
    deliver(MarksReport(marks), output, overwrite, not no_report, figures)
    return 0 if np.isfinite(marks.lat).any() else NOT_CONVERGED
