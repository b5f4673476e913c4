"""Small valid meshes that between them use every part of each format."""

import gzip
import tempfile
from pathlib import Path

import meshio
import nibabel
import numpy as np

import cardiobayes as cb
from cardiobayes.io.carp_model import write_model
from map_samples import delimited, ensite_geometry

from .mutations import written

# A cube's corners, then the middles of the edges of the tetrahedron 0 1 3 4.
POINTS = 60.0 * np.array([(x, y, z) for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))])
POINTS = np.vstack([POINTS, POINTS[[[0, 1], [1, 3], [3, 0], [0, 4], [1, 4], [3, 4]]].mean(axis=1)])
CELLS = {
    "line": [[0, 6]],
    "triangle": [[0, 1, 3], [0, 1, 4]],
    "quad": [[0, 1, 2, 3]],
    "tetra": [[0, 1, 3, 4], [1, 2, 3, 6]],
    "hexahedron": [[*range(8)]],
    "wedge": [[0, 1, 3, 4, 5, 7]],
    "pyramid": [[0, 1, 2, 3, 6]],
    "tetra10": [[0, 1, 3, 4, *range(8, 14)]],
}
ROWS = delimited(POINTS, " ")


def saved(write):
    """The files that `write` leaves in the folder that it is given."""
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder))
        return {file.name: file.read_bytes() for file in sorted(Path(folder).iterdir())}


def _meshio(suffix, shapes=tuple(CELLS), tags="tag", **options):
    blocks = [(shape, np.array(CELLS[shape], np.int32)) for shape in shapes]
    numbers = [np.full(len(block), k + 1, np.int32) for k, (_, block) in enumerate(blocks)]
    cell_data = dict.fromkeys(tags.split(), numbers)
    mesh = meshio.Mesh(POINTS, blocks, {"lat": POINTS.sum(axis=1)}, cell_data)
    mesh.field_data = {"wall": np.array([4, 3]), "rim": np.array([1, 1])} if "gmsh" in tags else {}
    if options.get("file_format") == "gmsh":
        entities = [(block.dim, k + 1) for k, block in enumerate(mesh.cells)]
        mesh.point_data["gmsh:dim_tags"] = np.resize(entities, (len(POINTS), 2))
    if not options.get("binary", True) and "gmsh" in tags:
        mesh.point_data.pop("lat")  # meshio writes it as np.float64(...)
    return saved(lambda folder: meshio.write(folder / f"a{suffix}", mesh, **options))


def _both(suffix, *arguments, **options):
    return [_meshio(suffix, *arguments, binary=binary, **options) for binary in (False, True)]


def gmsh():
    options = {"tags": "gmsh:physical gmsh:geometrical"}
    old, new = (_both(".msh", file_format=form, **options) for form in ("gmsh22", "gmsh"))
    for section in (b"NodeData", b"ElementData"):
        body = b'1\n"f"\n1\n0.0\n3\n0\n1\n2\n1 5\n2 6'
        for text in (old[0], new[0]):
            text["a.msh"] += b"$%s\n%s\n$End%s\n" % (section, body, section)
    return old + new


def medit():
    shapes = ("line", "triangle", "quad", "tetra", "hexahedron")
    return [_meshio(suffix, shapes) for suffix in (".mesh", ".meshb")]


def tetgen():
    nodes = "14 3 1 1\n" + delimited([(k + 1, *p, 0.5, 1) for k, p in enumerate(POINTS)], " ")
    linear = {"a.ele": "2 4 1\n1 1 2 4 5 7\n2 2 3 4 7 8\n", "a.face": "1 1\n1 1 2 4 3\n"}
    return [{"a.node": nodes} | c for c in (linear, {"a.ele": "1 10\n1 1 2 4 5 9 10 11 12 13 14"})]


def ply():
    head = "ply\nformat {} 1.0\nelement vertex 14\n"
    head += "".join(f"property float {axis}\n" for axis in "xyz")
    head += "element face 3\nproperty uchar tag\nproperty list uchar int vertex_indices\n"
    head += "property list uchar float uv\nend_header\n"
    faces = [[0, 1, 4], [4, 5, 6, 7], [0, 1, 2, 9, 3]]
    text = delimited([(7, len(face), *face, 1, 0.5) for face in faces], " ")
    binary = POINTS.astype(">f4").tobytes() + b"".join(
        bytes([7, len(face)]) + np.array(face, ">i4").tobytes() + b"\1\0\0\0\0" for face in faces
    )
    return [
        {"a.ply": head.format("ascii") + ROWS + text},
        {"a.ply": head.format("binary_big_endian").encode() + binary},
    ]


def stl():
    return _both(".stl", ["triangle"])


def obj():
    faces = "vn 0 0 1\ng a\nf 1/1/1 2//1 5\nf -7 -8 \\\n -9 -10\nf 1 2 3 10 4\nl 1 7 8\n"
    return [{"a.obj": delimited([("v", *point) for point in POINTS], " ") + faces}]


def carp():
    def binary(counts, values, code):
        return f"{counts} 0 666".encode().ljust(1024, b"\0") + np.array(values, code).tobytes()

    elements = "4\nTt 0 1 3 4 1\nHx 0 1 2 3 4 5 6 7 2\nPr 0 1 3 4 5 7 2\nLn 0 6 3\n"
    return [
        {"a.pts": "14\n" + ROWS, "a.elem": elements, "a.lon": "2\n" + "1 0 0 0 1 0\n" * 4},
        {
            "a.bpts": binary(14, POINTS, "<f4"),
            "a.belem": binary(22, [0, 0, 1, 3, 4, 1] * 20 + [1, *range(9), 7, 0, 6, 3], "<i4"),
            "a.blon": binary("1 22", np.ones(66), "<f4"),
        },
    ]


def carp_model():
    mesh, stimuli = cb.Mesh(POINTS, CELLS["tetra"]), [([0, 1], [0, 5])]
    files = saved(lambda folder: write_model(folder / "a", mesh, [0.5, 0.7], stimuli))
    return [{"a.par": files.pop("a.par")} | files]


def igb():
    def series(items):
        head = f"x:4 y:1 z:1 t:3 systeme:big_endian {items}".encode()
        return head.ljust(1023) + b"\f" + bytes(range(150))

    scaled = series("type:short facteur:0.5 zero:-80 org_t:10 dim_t:8")
    return [{"a.igb": series("type:vec3f inc_t:2")}, {"a.igb.gz": gzip.compress(scaled, mtime=0)}]


def carto():
    return [
        {
            "a.mesh": "#TriangulatedMeshVersion2.0\n[GeneralAttributes]\nNumVertex = 14\n"
            "NumTriangle = 2\nMatrix = 1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1\nColorsNames = LAT Bi\n"
            "[VerticesSection]\n; X Y Z\n"
            + delimited([(k, "=", *point, 0, 0, 1, 0) for k, point in enumerate(POINTS)], " ")
            + "[TrianglesSection]\n0 = 0 1 3 0 0 1 -1000000\n1 = 0 1 4 0 0 1 2\n"
            + "[VerticesColorsSection]\n"
            + delimited([(k, "=", 5 * k, -10000) for k in range(14)], " ")
            + "[VerticesAttributesSection]\n; Scar\n"
            + delimited([(k, "=", 1) for k in range(14)], " ")
        }
    ]


def ensite():
    return [{"a.xml": ensite_geometry("LAT isochronal", volumes=2)}]


def nifti():
    def image(kind, dtype):
        labels = np.arange(24).reshape(2, 3, 4) % 3
        return kind(labels.astype(dtype), np.diag([20.0, 20, 20, 1]))

    turned = image(nibabel.Nifti1Image, "f4")
    turned.set_qform(turned.affine, 1)
    turned.set_sform(None, 0)
    turned.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"a heart"))
    return [
        {"a.nii": image(nibabel.Nifti2Image, "i2").to_bytes()},
        {"a.nii": written(turned.to_stream)},
        {"a.nii.gz": gzip.compress(image(nibabel.Nifti1Image, "u1").to_bytes(), mtime=0)},
    ]


def vtk():
    def legacy(body):
        return {"a.vtk": f"# vtk DataFile Version 4.2\nt\nASCII\nDATASET {body}\n"}

    values = "SCALARS labels int\nLOOKUP_TABLE default\n1 0 2 1 1 1 0 1"
    grid = cb.Grid(np.ones((2, 2, 2)), 30.0)
    return [
        *_both(".vtu"),
        *_both(".vtk", file_format="vtk42"),
        legacy(
            f"POLYDATA\nPOINTS 14 float\n{ROWS}LINES 1 4\n3 0 6 7\nPOLYGONS 1 6\n5 0 1 2 9 3\n"
            "TRIANGLE_STRIPS 1 5\n4 4 5 7 6"
        ),
        legacy(
            "STRUCTURED_POINTS\nDIMENSIONS 2 2 2\nSPACING 30 30 30\nORIGIN 0 0 0\n"
            f"POINT_DATA 8\n{values}"
        ),
        legacy(
            "RECTILINEAR_GRID\nDIMENSIONS 2 2 2\n"
            + "".join(f"{axis}_COORDINATES 2 float\n0 60\n" for axis in "XYZ")
        ),
        saved(lambda folder: cb.write_mesh(folder / "a.vti", grid)),
    ]
