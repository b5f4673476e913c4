"""Tiny stand-ins for the files that the manual takes its reader to have."""

import shutil
from functools import cache

import numpy as np
from benches.cohorts import save_patient
from scipy.io import savemat

import cardiobayes as cb
from cardiobayes.anatomy.idealised import left_ventricle
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.io.carp_model import write_model
from cardiobayes.mapping.simulated_electrograms import simulated_beats
from cardiobayes.studies.demo_atrium import measured_study, simulated_patient
from forward_samples import layered_ventricle
from map_samples import carto_export, carto_files, write_files

SPACING, PACING = 8.0, np.array([0.0, -24, -9])
CASE = """
[mesh]
file = "heart.vtu"
fibres = "fibre"

[tissue.myocardium]
speed = [0.25, 1.0]

[fast_layer]
surface = "endocardium"
centres = 1

[[map]]
file = "map.csv"
noise_sd = 5
onset = { position = [-38, 0, -25] }
"""
PLANS = """
[plan.nothing]

[plan.roof]
line = [{ path = [[12, 0, 23], [-12, 0, 23]] }]
"""
MAKERS = {}


def stands_for(*names, needs=()):
    """The function writes these files or folders, in a folder that already holds `needs`."""

    def register(make):
        MAKERS.update(dict.fromkeys(names, (make, names, needs)))

    return register


def supply(name, store, folder):
    """Copy a stand-in and its companions into `folder`. Each is made once, in `store`."""
    make, names, needs = MAKERS[name]
    for needed in needs:
        supply(needed, store, folder)
    if not (store / name).exists():
        make(store)
    for each in names:
        if not (folder / each).exists():
            copy = shutil.copytree if (store / each).is_dir() else shutil.copy
            copy(store / each, folder / each)


@cache
def ventricle():
    return left_ventricle(SPACING)


@cache
def atrium():
    return left_atrium(500)


@stands_for("heart.vtu", "heart.pts", "heart.elem", "heart.lon", "apex.vtx")
def _(folder):
    mesh = ventricle()
    cb.write_mesh(folder / "heart.vtu", mesh)
    write_model(folder / "heart", mesh, 0.6 / (1 + mesh.cell_data["region"]), [([0], 0.0)])
    (folder / "apex.vtx").write_text("1\nintra\n0\n")


@stands_for("map.csv", "new_map.csv")
def _(folder):
    mesh, random = ventricle(), np.random.default_rng(0)
    layered, tensors = layered_ventricle(SPACING)
    speed = np.repeat([0.7, 2.0], [len(block) for block in layered.blocks])
    lat = cb.Eikonal(layered, tensors).solve(speed, cb.Onset((-38, 0, -25)))
    for name in ("map.csv", "new_map.csv"):
        nodes = random.choice(np.flatnonzero(mesh.point_data["surface"] > 1), 120, replace=False)
        cb.write_map(folder / name, cb.LatMap(mesh.points[nodes], random.normal(lat[nodes], 5)))


@stands_for("case.toml", needs=["heart.vtu", "map.csv"])
def _(folder):
    (folder / "case.toml").write_text(CASE)


@stands_for("result", needs=["case.toml"])
def _(folder):
    cb.personalise(folder / "case.toml").save(folder / "result")


@stands_for("patients")
def _(folder):
    for k, speed in enumerate([0.6, 0.7, 0.75]):
        case = save_patient(folder / f"patients/{k}", speed, k)
        case.write_text(case.read_text().replace("muscle", "myocardium"))


@stands_for("labels.nii.gz")
def _(folder):
    import nibabel

    nibabel.Nifti1Image(np.ones((8, 8, 8), np.uint8), np.diag([5.0, 5, 5, 1])).to_filename(
        folder / "labels.nii.gz"
    )


@stands_for("study.zip")
def _(folder):
    files = carto_files("1-RV") | carto_files("2-LV")
    shutil.make_archive(folder / "study", "zip", write_files(folder / "unpacked", files))


@stands_for("Export_Study")
def _(folder):
    write_files(folder / "Export_Study", carto_export())


@stands_for("flutter.hea", "flutter.dat")
def _(folder):
    beats = simulated_beats(np.full(24, 100.0), duration=250).signals
    np.round(1000 * beats).astype("<i2").tofile(folder / "flutter.dat")
    header = f"flutter 1 1000 {beats.size}\nflutter.dat 16 1000/mV 16 0 0 0 0 CS12\n"
    (folder / "flutter.hea").write_text(header)


@stands_for("atrium.vtu", "lesions.vtu", "atrium_map.csv", "beats.npy", "openep.mat")
def _(folder):
    mesh = atrium()
    lat = cb.Eikonal(mesh).solve(0.7, cb.Onset(PACING))
    arrays = {"lat": lat, "lge_probability": simulated_patient(mesh, 0).fibrosis}
    cb.write_mesh(folder / "atrium.vtu", cb.Mesh(mesh.points, mesh.cells, arrays))
    ablated = {"ablated": (mesh.point_data["rim"] > 1).astype(int)}
    cb.write_mesh(folder / "lesions.vtu", cb.Mesh(mesh.points, mesh.cells, ablated))

    nodes = np.random.default_rng(0).choice(mesh.n_points, 60, replace=False)
    positions, signals = mesh.points[nodes], simulated_beats(40 + lat[nodes], duration=250).signals
    cb.write_map(
        folder / "atrium_map.csv", cb.annotate(signals, 1000, positions=positions).to_map()
    )
    np.save(folder / "beats.npy", signals)
    marks = {"referenceAnnot": np.full((60, 1), 40.0), "woi": np.tile([-30, 200], (60, 1))}
    electric = {"egm": signals, "egmX": positions, "sampleFrequency": 1000.0, "annotations": marks}
    savemat(folder / "openep.mat", {"userdata": {"electric": electric}})


@stands_for("marks", needs=["atrium.vtu"])
def _(folder):
    cb.MarksReport(cb.annotate(cb.read_electrograms(folder / "openep.mat"))).save(folder / "marks")


@stands_for("times.csv")
def _(folder):
    study = measured_study(simulated_patient(atrium(), 0).tissue, PACING, 0, None)
    rows = [
        ",".join(map(str, [*position, s2, lat if np.isfinite(lat) else "lost"]))
        for s2, level in zip(study.s2, study.lat, strict=True)
        for position, lat in zip(study.positions, level, strict=True)
    ]
    (folder / "times.csv").write_text("\n".join(["x,y,z,s2,lat", *rows]))


@stands_for("twin", needs=["atrium.vtu", "times.csv"])
def _(folder):
    cb.calibrate(atrium(), cb.read_paced_maps(folder / "times.csv", PACING)).save(folder / "twin")


@stands_for("plans.toml")
def _(folder):
    (folder / "plans.toml").write_text(PLANS)


@stands_for("shapes")
def _(folder):
    (folder / "shapes").mkdir()
    for k, axes in enumerate(np.random.default_rng(0).normal((32, 26, 24), 3, (12, 3))):
        cb.write_mesh(folder / f"shapes/{k}.vtu", left_atrium(200, axes=axes))


@stands_for("PCA_ED.mat", "cells.txt")
def _(folder):
    mesh = left_atrium(200)
    modes = np.linalg.qr(np.random.default_rng(0).normal(size=(mesh.points.size, 10)))[0]
    fields = {"MEAN": mesh.points.ravel(), "COEFF": modes, "LATENT": np.arange(12.0, 0, -1)}
    savemat(folder / "PCA_ED.mat", {"PCA_ED": fields})
    np.savetxt(folder / "cells.txt", mesh.cells, "%d")
