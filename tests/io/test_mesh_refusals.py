import gzip
import os
import re

import nibabel
import numpy as np
import pytest

from cardiobayes import InputError
from cardiobayes.io.meshes import open_mesh, read_mesh
from mesh_samples import WRITERS

# OBJ declares no counts and has no closing word, so a cut between lines cannot be seen.
COUNTED = [name for name in WRITERS if name != "obj"]


@pytest.mark.parametrize("name", COUNTED)
def test_truncated_files(name, tmp_path):
    path = WRITERS[name](tmp_path)[0]
    data = path.read_bytes()
    for fraction in (0.3, 0.95) if "vt" in name else np.linspace(0, 0.98, 40):
        path.write_bytes(data[: int(fraction * len(data))])
        with pytest.raises(InputError, match=re.escape(path.name)):
            read_mesh(path)


@pytest.mark.parametrize(
    "name",
    [n for n in COUNTED if n in ("vtu", "tetgen", "carp") or ("text" in n and "stl" not in n)],
)
@pytest.mark.parametrize("count", [7, 2_000_000_000])
def test_wrong_and_huge_counts(name, count, tmp_path):
    path, _, cells = WRITERS[name](tmp_path)
    pattern = rf"(?m)(?:(?<=^)|(?<=^CELLS )|(?<=face )|(?<=Cells=\")|(?<=^3 0 4 )){len(cells)}\b"
    data, changes = re.subn(pattern.encode(), b"%d" % count, path.read_bytes(), count=1)
    assert changes == 1
    path.write_bytes(data)
    with pytest.raises(InputError):
        read_mesh(path)


@pytest.mark.parametrize("name", [name for name in WRITERS if "vt" not in name])
def test_damage_gives_a_mesh_or_an_input_error(name, tmp_path):
    path = WRITERS[name](tmp_path)[0]
    clean, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(40):
        data = bytearray(clean)
        for at in (len(data) * rng.random(3) ** 3).astype(int):
            data[at] = rng.choice(list(b"09-\n \0\xff"))
        path.write_bytes(data)
        try:
            open_mesh(path)
        except InputError:
            refused += 1
    assert refused


LEGACY = "# vtk DataFile Version 4.2\nt\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS 4 float\n"
LEGACY += "0 0 0 60 0 0 0 60 0 0 0 60\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LEGACY + "CELLS 0 0\nCELL_TYPES 0\n", "4 points but no cells"),
        (LEGACY + "CELLS 1 5\n4 0 1 2 9\nCELL_TYPES 1\n10\n", "node 9"),
        (LEGACY + "CELLS 1 4\n3 0 1 2\nCELL_TYPES 1\n10\n", "tetrahedron with 3 nodes"),
        (LEGACY + "CELLS 1 5\n4 0 1 2 3\nCELL_TYPES 1\n71\n", "type 71"),
        (LEGACY + "CELLS 1 5\n2000000000 0 1 2 3\nCELL_TYPES 1\n10\n", "export it again"),
        (LEGACY + "CELLS 1 5\n4 0 1 2 3\n", "cut short"),
        ('<VTKFile type="PUnstructuredGrid">', "merge its pieces"),
        ("version https://git-lfs", "begins with"),
    ],
    ids=range(8),
)
def test_wrong_vtk(text, cause, tmp_path):
    (tmp_path / "a.vtk").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_mesh(tmp_path / "a.vtk")


@pytest.mark.parametrize(
    ("side", "cause"), [(30_000, "limits"), (900, "no room"), (12, "cut short")]
)
def test_nifti_that_declares_more_than_it_holds(side, cause, tmp_path):
    header = nibabel.Nifti1Image(np.ones((9, 9, 9), np.uint8), np.eye(4)).header
    header.set_data_shape((side,) * 3)
    header["vox_offset"] = 352
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(99)))
    with pytest.raises(InputError, match=cause):
        read_mesh(tmp_path / "a.nii.gz")


def test_paths_that_hold_no_mesh(tmp_path):
    (tmp_path / "a.docx").write_text("text")
    (tmp_path / "lone.pts").write_text("1\n0 0 0\n")
    (tmp_path / "wide.obj").write_text("v 0 0 0\n", encoding="utf-16")
    (tmp_path / "huge.stl").touch()
    os.truncate(tmp_path / "huge.stl", 2**32 + 1)
    causes = {
        "absent.vtu": "no such file",
        "": "folder",
        "a.docx": r"one of \.vtk",
        "lone.pts": r"lone\.elem: there is no such file",
        "wide.obj": "UTF-16",
        "huge.stl": "limit is 4 GiB",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read_mesh(tmp_path / name)
