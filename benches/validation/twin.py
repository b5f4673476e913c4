"""python -m benches.validation.twin [fields] [fibernet] [plans]

Twins calibrated on studies that the monodomain model made. `plans` adds the risk to `fibernet`.
"""

import tempfile

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.forward.cells import PARAMETERS, from_design
from cardiobayes.forward.pacing import train
from cardiobayes.studies import demo_atrium as demo
from cardiobayes.studies.simulated_study import beat_times, paced_nodes, s1s2_times

from ..atria import fibernet_atrium
from .tables import header, row, run_named, stage, timed

PATIENTS, DRAWS = 20, 40
LEVELS = np.array([130.0, 100, 80, 60, 40, 30, 20, 10, 0, -10])  # ms from the refractory period
UNSEEN = [450.0, 450.0, 320.0, 290.0]  # a faster drive, and two premature beats


def random_patient(mesh, emulator, seed):
    """Tissue from anywhere in the prior's ranges, with fields that are not of the twin's basis."""
    random = np.random.default_rng(seed)
    scores = (
        0.85 * random.standard_normal(5) + 0.35 * demo.smooth_noise(mesh.points, 16, 5, random).T
    )
    tissue = cb.Monodomain(mesh, *from_design(emulator.parameters.values(scores)).T)
    truth, (paced, *sites) = emulator(scores), random.choice(mesh.n_points, 31, replace=False)
    s2, pacing = truth.refractory[paced].round(-1) + LEVELS, mesh.points[paced]
    lat = random.normal(s1s2_times(tissue, paced_nodes(mesh, pacing), s2)[:, sites], 1.0)
    return truth, cb.PacedMap(pacing, mesh.points[sites], np.r_[600, s2], lat, 1.0)


def fields():
    """RMS errors over nodes and patients, and the share within 1.645 sds."""
    mesh, patients = left_atrium(4000), None
    header("Method", "Speed (m/s)", "Duration (ms)", "Refractory period (ms)", "CPU (s) each")
    with tempfile.TemporaryDirectory() as folder:
        for method in ("latent", "abc"):
            prepared = cb.prepare_twin(mesh, folder, method=method)
            patients = patients or [
                random_patient(mesh, prepared.emulator, k) for k in range(PATIENTS)
            ]
            twins, took = timed(
                lambda p=prepared, s=patients: [cb.calibrate(mesh, m, p) for _, m in s]
            )
            cells = []
            for name in ("speed", "duration", "refractory"):
                mean, sd = (
                    np.array([t.maps[f"{name}_{k}"] for t in twins]) for k in ("mean", "sd")
                )
                error = mean - [getattr(truth, name) for truth, _ in patients]
                covered = np.mean(np.abs(error) < 1.645 * sd)
                cells.append(f"{np.sqrt(np.mean(error**2)):.2g}, {covered:.0%}")
            row(method, *cells, f"{took / PATIENTS:.1f}")


def fibernet(with_plans=False):
    mesh, pacing, options = fibernet_atrium()
    patient = demo.simulated_patient(mesh, 0, **options)
    header("Stage", "CPU (s)")
    study = stage(
        "Simulate and annotate", lambda: demo.measured_study(patient.tissue, pacing, 0, 1)
    )
    prepared = stage("Prepare", lambda: cb.prepare_twin(mesh))
    twin = stage(
        "Calibrate",
        lambda: cb.calibrate(mesh, study, prepared, fibrosis=patient.fibrosis, **options),
    )
    with tempfile.TemporaryDirectory() as folder:
        stage("Save, with the report", lambda: twin.save(folder))
    if with_plans:
        plans = demo.two_plans(mesh)
        print(stage("Risk: 100 draws of two plans", lambda: cb.risk(mesh, twin, plans, draws=100)))
        print(f"\nThe true tissue:\n{true_outcomes(mesh, patient, plans, options)}")
        return

    live = patient.tissue.conducting
    far = mesh.points[live][np.linalg.norm(mesh.points[live] - pacing, axis=1).argmax()]
    stimuli = train(paced_nodes(mesh, far), UNSEEN)

    def predicted(tissue):
        """The last three beats. One that does not arrive counts as 400 ms."""
        run = tissue.run(stimuli, sum(UNSEEN) + 400)
        beats = [beat_times(run.activations, k, stimuli[k].start) for k in (2, 3, 4)]
        return np.minimum(beats, 400)[..., live]

    truth = predicted(patient.tissue)
    drawn = {
        name: stage(f"Predict: {DRAWS} draws of the {name}", lambda t=t: predicted(t.tissue(DRAWS)))
        for name, t in (("twin", twin), ("prior", twin.prior))
    }
    header("Drawn from", "Beat", "RMS error of the median (ms)", "90% band: width (ms)", "Covered")
    for name, times in drawn.items():
        low, middle, high = np.quantile(times, [0.05, 0.5, 0.95], axis=1, method="weibull")
        for beat, k in (("drive", 0), ("S2", 1), ("S3", 2), ("all", slice(None))):
            error, inside = (middle - truth)[k], ((low <= truth) & (truth <= high))[k]
            width = np.mean((high - low)[k])
            row(
                name,
                beat,
                f"{np.mean(error**2) ** 0.5:.1f}",
                f"{width:.0f}",
                f"{inside.mean():.1%}",
            )
    print(f"\n{twin}")


def true_outcomes(mesh, patient, plans, options):
    tissue = dict(zip(PARAMETERS, from_design(patient.design).T, strict=True))
    found = cb.risk(mesh, tissue, plans, draws=1, **options)
    return {name: str(found[name].outcomes[0]) for name in plans}


def plans():
    fibernet(with_plans=True)


if __name__ == "__main__":
    run_named(fields, fibernet, plans)
