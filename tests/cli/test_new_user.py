"""A newcomer's files, which lack labels and fibres and disagree in frame and unit."""

import json
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import cardiobayes as cb
from cardiobayes.cli import main


def save_opencarp(base, mesh):
    count = {"header": str(mesh.n_points), "comments": ""}
    np.savetxt(f"{base}.pts", mesh.points * 1000, "%.1f", **count)
    rows = np.column_stack([mesh.cells, mesh.cell_data["region"]])
    np.savetxt(f"{base}.elem", rows, "Tt %d %d %d %d %d", header=str(len(rows)), comments="")
    Path(f"{base}.lon").write_text("1\n" + "1 0 0\n" * len(rows))


def save_european(path, lat_map, positions):
    lines = ["Kartierung März;;;;", "", "X (mm);Y (mm);Z (mm);LAT (ms);Surface"]
    for place, lat, surface in zip(positions, lat_map.lat, lat_map.surface, strict=True):
        numbers = ";".join(f"{value:.2f}" for value in (*place, lat)).replace(".", ",")
        lines.append(f"{numbers};{surface.capitalize()}")
    path.write_bytes("\r\n".join(lines).encode("cp1252"))


def test_unlabelled_mesh_and_displaced_map_reach_a_result(shared, tmp_path, monkeypatch):
    source = shared / "cases" / "biventricular"
    truth = json.loads((source / "truth.json").read_text())
    lat_map = cb.read_map(source / "map.csv")
    centre = lat_map.positions.mean(axis=0)
    turn = Rotation.from_rotvec(np.radians(20) * np.array([1, 2, 2]) / 3)
    moved = turn.apply(lat_map.positions - centre) + centre + 15 * np.array([2, -1, 2]) / 3
    monkeypatch.chdir(tmp_path)
    save_opencarp("heart", cb.read_mesh(source / "heart.vtu"))
    save_european(Path("map.csv"), lat_map, moved)

    assert main(["inspect", "heart.pts", "--map", "map.csv", "-o", "case.toml"]) == 0
    assert main(["personalise", "case.toml", "-o", "result", "--quiet", "--threads", "1"]) == 0

    summary = json.loads(Path("result/summary.json").read_text())
    matrix = np.array(summary["maps"][0]["registration"]["matrix"])
    back = moved @ matrix[:3, :3].T + matrix[:3, 3]
    misplaced = np.linalg.norm(back - lat_map.positions, axis=1).max()
    lat = cb.read_mesh("result/fields.vtu").point_data["lat_mean"]
    lat_error = np.sqrt(np.mean((lat - np.loadtxt(source / "true_lat.dat")) ** 2))
    onset_error = np.linalg.norm(np.subtract(summary["onsets"][0]["position"], truth["onset"]))
    print(f"map {misplaced:.2f} mm, onset {onset_error:.1f} mm, times {lat_error:.1f} ms RMS")
    assert misplaced < 2
    assert onset_error < 15  # a septum's thickness, since the map hardly tells its sides apart
    assert lat_error < 2 * truth["noise_sd"]
    assert Path("result/report.html").is_file()
