"""`cardiobayes demo atrium`: from simulated electrograms to a comparison of two plans."""

from pathlib import Path

import numpy as np

import cardiobayes as cb

from .. import _checks
from .._saving import check_output
from ..anatomy.idealised_atrium import left_atrium
from ..studies.demo_atrium import measured_study, simulated_patient, two_plans
from .console import deliver, progress_bars

NODES, DRAWS, PACING = 2500, 40, (0.0, -24.0, -9.0)


def run(output: Path | None, seed: int, threads: int | None, overwrite: bool, quiet: bool) -> None:
    if output:
        check_output(output / "twin", cb.Twin.FILES, overwrite)
        check_output(output / "risk", cb.Risk.FILES, overwrite)
    mesh = left_atrium(NODES)
    patient = simulated_patient(mesh, _checks.seed(seed))
    study = measured_study(patient.tissue, np.array(PACING), seed, threads)
    print(f"A simulated patient: {mesh}, with electrograms annotated as {study}")
    with progress_bars(quiet) as progress:
        prepared = cb.prepare_twin(mesh, threads=threads, progress=progress)
        calibrated = cb.calibrate(
            mesh, study, prepared, fibrosis=patient.fibrosis, seed=seed, progress=progress
        )
        compared = cb.risk(
            *(mesh, calibrated, two_plans(mesh)),
            draws=DRAWS,
            seed=seed,
            threads=threads,
            progress=progress,
        )

    print(f"\n{calibrated}\n\n{'Mean over the nodes':<22}{'truth':>8}{'90% interval':>20}")
    means = calibrated.design(200, seed).mean(axis=1)
    columns = calibrated.parameters.names, patient.design.mean(axis=0), means.T
    for name, true, draws in zip(*columns, strict=True):
        interval = "{:.3g} to {:.3g}".format(*np.quantile(draws, [0.05, 0.95]))
        print(f"{name:<22}{true:8.3g}{interval:>20}")
    print(f"\n{compared}")
    if output:
        deliver(calibrated, output / "twin", overwrite)
        deliver(compared, output / "risk", overwrite)
