"""Small case files, with the meshes and maps that they name."""

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised import left_ventricle

CASE = """
[mesh]
file = "heart.vtu"
fibres = "fibre"

[surfaces]
epicardium = { array = "surface", values = [2] }
endocardium = { array = "surface", values = [3] }

[tissue.healthy]
speed = [0.3, 1.0]

[tissue.scar]
cells = { array = "region", values = [2] }
speed = 0.25

[fast_layer]
surface = "endocardium"
centres = 3

[[map]]
file = "map.csv"
noise_sd = 1.0
onset = { surface = "epicardium", centre = [-34, 0, -35], radius = 15 }
"""


def ventricle():
    """With arrays that must be refused, beside its own."""
    mesh = left_ventricle(7.0)
    fibre, region = mesh.cell_data["fibre"], mesh.cell_data["region"]
    tensors = 0.2 * np.eye(3) + fibre[:, :, None] * fibre[:, None, :]
    row = np.arange(mesh.n_cells)
    mesh.cell_data |= {
        "filler": np.tile([1.0, 0, 0], (mesh.n_cells, 1)),
        "tensor9": tensors.reshape(-1, 9),
        "tensor6": tensors.reshape(-1, 9)[:, [0, 4, 8, 1, 5, 2]],
        "holed": np.where(row[:, None] == 7, np.nan, fibre),
        "gappy": np.where(row == 5, np.nan, region),
    }
    return mesh


def save_map(path, positions, lat, surface=None):
    names = [""] * len(lat) if surface is None else surface
    rows = [f"{x},{y},{z},{t},{s}" for (x, y, z), t, s in zip(positions, lat, names, strict=True)]
    path.write_text("\n".join(["x,y,z,lat,surface", *rows]), encoding="utf-8")


def save_case(folder):
    """`CASE` and its files. The map's times are arbitrary."""
    mesh = ventricle()
    cb.write_mesh(folder / "heart.vtu", mesh)
    outer = mesh.points[mesh.point_data["surface"] == 2]
    save_map(folder / "map.csv", outer, outer[:, 0], ["Epicardium"] * len(outer))
    (folder / "case.toml").write_text(CASE)
    return folder / "case.toml"
