import gzip

import numpy as np
import pytest
import pyvista as pv
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from cardiobayes import InputError
from cardiobayes.io.carp_data import read_dat, read_igb, read_vtx
from cardiobayes.io.mesh_bytes import scan
from cardiobayes.io.meshes import read_mesh
from mesh_samples import AREA, VOLUME, area, box, skin, volumes, write_carp

POINTS = 60.0 * np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)])


@given(st.lists(st.lists(st.floats(allow_nan=False), min_size=1)), st.sampled_from(["", "+.17e"]))
def test_the_scanner_gives_back_every_double_exactly(table, style):
    rows = scan("\n".join(" ".join(format(x, style) for x in row) for row in table).encode())
    assert rows.values.tolist() == [x for row in table for x in row]
    assert rows.widths.tolist() == [len(row) for row in table]


@pytest.mark.parametrize("decimals", [0, 1, 4, 8, 9])
def test_short_decimals_round_as_python_rounds_them(decimals):
    rng = np.random.default_rng(decimals)
    words = [f"{x:.{decimals}f}" for x in rng.normal(size=5000) * 10 ** rng.uniform(-2, 8.5, 5000)]
    values = scan(" ".join(words).encode(), integers=decimals == 0).values
    assert values.tolist() == list(map(float, words))


def test_integers_at_their_limits():
    text = b"2147483647 -5 +6 1.0e+03 000000000007"
    assert scan(text, integers=True).values.tolist() == [2**31 - 1, -5, 6, 1000, 7]
    for word in ("2147483648", "1.5", "nan", "7x", "+", "+-1"):
        with pytest.raises(InputError, match=r"line 3 .* a whole number"):
            scan(f"1\r\n\r\n{word}".encode(), integers=True)


def test_a_bilayer_keeps_its_lines_tags_and_directions(tmp_path):
    elements = [("Ln", 0, 1, 9), ("Tr", 0, 1, 2), ("Cx", 2, 3), ("Tr", 1, 2, 3, 4)]
    lon = np.arange(24.0).reshape(4, 6)
    write_carp(tmp_path / "a", POINTS, elements, lon)
    mesh = read_mesh(tmp_path / "a")
    assert [b.tolist() for b in mesh.blocks] == [[[0, 1, 2], [1, 2, 3]], [[0, 1], [2, 3]]]
    assert mesh.cell_data["elemTag"].tolist() == [0, 4, 9, 0]
    assert_array_equal(mesh.cell_data["fibre"], lon[[1, 3, 0, 2], :3])
    assert_array_equal(mesh.cell_data["sheet"], lon[[1, 3, 0, 2], 3:])


@pytest.mark.parametrize(
    ("code", "kind", "order"),
    [
        ("Hx", pv.CellType.HEXAHEDRON, range(8)),
        ("Hx", pv.CellType.HEXAHEDRON, [0, 1, 2, 3, 4, 7, 6, 5]),
        ("Pr", pv.CellType.WEDGE, range(6)),
        ("Pr", pv.CellType.WEDGE, [0, 1, 2, 3, 5, 4]),
    ],
)
def test_the_upper_face_may_run_either_way(code, kind, order, tmp_path):
    points, cells = box(kind)
    mesh = read_mesh(write_carp(tmp_path / "a", points, [(code, *c) for c in cells[:, order]]))
    assert volumes(mesh.points, mesh.cells).sum() == pytest.approx(VOLUME)
    assert area(mesh.points, skin(mesh.cells)) == pytest.approx(AREA)


@pytest.mark.parametrize("order", "<>")
def test_binary_files_and_their_stale_text_twins(order, tmp_path):
    def write(suffix, counts, values, code):
        header = f"{counts} {'<>'.index(order)} 666".encode().ljust(1024, b"\0")
        (tmp_path / f"a{suffix}").write_bytes(header + np.array(values, order + code).tobytes())

    points, cells = box()
    records = [[0, *cell, k] for k, cell in enumerate(cells)]
    records.insert(50, [7, 0, 1, -3])
    fibres = np.arange(3 * len(records)).reshape(-1, 3)
    write(".bpts", len(points), points * 1000, "f4")
    write(".belem", len(records), np.concatenate(records), "i4")
    write(".blon", f"1 {len(records)}", fibres, "f4")
    write_carp(tmp_path / "a", POINTS, [("Tt", 0, 1, 2, 3)], np.ones((1, 3)))
    mesh = read_mesh(tmp_path / "a.bpts")
    assert_allclose(mesh.points, points)
    assert_array_equal(mesh.cells, cells)
    assert mesh.cell_data["elemTag"].tolist() == [*range(len(cells)), -3]
    assert_array_equal(mesh.cell_data["fibre"][-1], fibres[50])
    assert read_mesh(tmp_path / "a.pts").n_cells == 1
    write(".belem", 10**12, np.concatenate(records), "i4")
    with pytest.raises(InputError, match=r"a\.belem.*cut short"):
        read_mesh(tmp_path / "a.bpts")


@pytest.mark.parametrize(
    ("suffix", "text", "cause"),
    [
        (".pts", "5\n0 0 0\n", r"a\.pts: it declares 5 nodes but holds 1"),
        (".pts", "0 0 0\n", "number of nodes must come first"),
        (".pts", "1\n0,5 0,1 3\n", "line 2 has '0,5'.*decimal point"),
        (".pts", "2\n0 0\n1 1 1\n", "line 2 must hold 3 numbers"),
        (".pts", "4\n" + "0 nan 0\n" * 4, r"points\[0, 1\] is nan"),
        (".elem", "1\nTt 1 2 3 4 0\n", "subtract 1"),
        (".elem", "1\nTt 0 1 2 -1\n", "uses node -1"),
        (".elem", "1\nOc 0 1 2 3 0 1\n", "line 2 has 'Oc'"),
        (".elem", "1\nTt 0 1 2\n", "line 2 must hold a type"),
        (".elem", "2\nTt 0 1 2 3 1\nTt 0 1 2 3", "lacks a tag"),
        (".elem", "999999999999\nTt 0 1 2 3\n", "999,999,999,999 elements but holds 1"),
        (".lon", "1\n1 0 0\n1 0 0\n", "2 rows for the 1 elements"),
        (".lon", "77\n1 0 0\n", "number of directions"),
        (".lon", "1 0\n", "give 3"),
    ],
)
def test_wrong_text_names_its_cause(suffix, text, cause, tmp_path):
    path = write_carp(tmp_path / "a", POINTS, [("Tt", 0, 1, 2, 3, 1)])
    path.with_suffix(suffix).write_text(text)
    with pytest.raises(InputError, match=cause):
        read_mesh(path)


def test_node_lists_and_values(tmp_path):
    path = tmp_path / "a"
    for text in ("2\nintra\n5\n1\n", "# pacing\r\n2\r\nextra\r\n5\r\n1", "5\n1\n"):
        path.write_text(text, newline="")
        assert read_vtx(path).tolist() == [5, 1]
    with pytest.raises(InputError, match="from 0 to 3"):
        read_vtx(path, n_points=4)
    path.write_text("3\nintra\n5\n1\n")
    with pytest.raises(InputError, match="declares 3 nodes"):
        read_vtx(path)
    path.write_text("2\n0.5\n-1\n")
    assert read_dat(path).tolist() == read_dat(path, 3).tolist() == [2, 0.5, -1]
    assert read_dat(path, 2).tolist() == [0.5, -1]
    with pytest.raises(InputError, match="3 rows where 9"):
        read_dat(path, 9)
    path.write_text("2\n1 2 3 4\n5 6 7 8\n")
    assert read_dat(path).shape == (2, 4)


def igb(items, body, blocks=1):
    return items.encode().ljust(1024 * blocks - 1) + b"\f" + body


def test_igb_scaled_packed_and_interrupted(tmp_path):
    raw = np.arange(11, dtype=">i2")
    items = "x:4 y:1 z:1 t:5 type:short\r\nsysteme:big_endian facteur:0.5 zero:-80 org_t:10 dim_t:8"
    (tmp_path / "a.igb.gz").write_bytes(gzip.compress(igb(items, raw.tobytes(), blocks=2)))
    values, times = read_igb(tmp_path / "a.igb.gz")
    assert_array_equal(values, raw[:8].reshape(2, 4) * 0.5 - 80)
    assert times.tolist() == [10, 12]
    items = "x:2 y:1 z:1 t:1 type:vec3f systeme:little_endian"
    (tmp_path / "a.igb").write_bytes(igb(items, np.arange(6, dtype="<f4").tobytes()))
    assert read_igb(tmp_path / "a.igb").values.tolist() == [[[0, 1, 2], [3, 4, 5]]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"x:1", "no IGB header"),
        (igb("x:1 y:1 z:1 t:1 type:long systeme:little_endian", b""), "'long'"),
        (igb("x:9 y:1 z:1 t:1 type:float systeme:little_endian", b"1234"), "no whole frame"),
        (igb("x:99999999999 y:1 z:1 t:9 type:float systeme:little_endian", b""), "4 GiB"),
    ],
    ids=range(4),
)
def test_wrong_igb(data, cause, tmp_path):
    (tmp_path / "a.igb").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_igb(tmp_path / "a.igb")
