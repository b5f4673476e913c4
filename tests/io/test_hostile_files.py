"""Each kind of fault that damaged files have brought out, with its smallest example."""

import io
import os
import zipfile
from pathlib import Path

import nibabel
import numpy as np
import pytest

import cardiobayes as cb
from cardiobayes.io.carp_data import read_igb
from cardiobayes.io.carp_model import read_model
from cardiobayes.io.electrograms import read_positions
from cardiobayes.studies.plan_file import read_plans
from cardiobayes.studies.prepared import PreparedSurrogate
from fuzzing import measurement_files, mesh_files
from fuzzing.mutations import written, zipped
from linear_problem import PARAMETERS, PROTOCOL
from map_samples import ensite_geometry, ensite_precision
from mesh_samples import area

pytestmark = pytest.mark.filterwarnings("error")
TESTS = Path(__file__).parents[1]
HUGE = "9" * 400


@pytest.fixture
def put(tmp_path):
    """Writes files, each with `old` replaced by `new`, and gives the first."""

    def put(files, old="", new=""):
        contents = {n: c if isinstance(c, bytes) else c.encode() for n, c in files.items()}
        assert any(old.encode() in content for content in contents.values())
        for name, content in contents.items():
            (tmp_path / name).write_bytes(content.replace(old.encode(), new.encode()))
        return tmp_path / next(iter(files))

    return put


def signals(path):
    return cb.read_electrograms(path, rate=1000)


@pytest.mark.parametrize(
    ("read", "files", "old", "new", "cause"),
    [
        # Counts that fit no integer of NumPy's, or records that take no room.
        (cb.read_mesh, mesh_files.ply()[0], "vertex 14", f"vertex {HUGE}", "line 3 of its header"),
        (read_igb, mesh_files.igb()[0], "t:3", f"t:{HUGE}", "misstates an item"),
        (
            cb.read_mesh,
            mesh_files.carp()[1],
            "1 22 0 666" + "\0" * 30,
            f"0 {'9' * 30} 0 666\0\0",
            "no room",
        ),
        # Nothing where something was taken for granted.
        (cb.read_mesh, {"a.mesh": "1 2 3"}, "", "", "closing End"),
        (signals, {"a.hea": "a 0 1000 12 0:0:0 99/99/9\n"}, "", "", "no signals"),
        (read_positions, {"a.csv": "x,y,z\nmm,mm,mm\n"}, "", "", "no rows"),
        (cb.read_map, {"a.zip": zipped({"": "a"})}, "", "", "no points from CARTO"),
        # Numbers that overflow, or that are no place.
        (cb.read_mesh, {"a.xml": ensite_geometry("")}, "60.0", "1e200", "beyond 1e9"),
        (cb.read_mesh, mesh_files.tetgen()[1], "60.0", "1e200", "beyond 1e9"),
        (cb.read_mesh, mesh_files.carp()[0], "60.0", "inf", "is inf"),
        (cb.read_map, {"a.csv": "x,y,z,lat\n1e200,0,0,5\n"}, "", "", "no valid position"),
        (cb.read_paced_maps, measurement_files.paced_tables()[0], "4,5", "1e308,5", "beyond 1e9"),
        (read_positions, {"a.csv": "x (m),y,z\n1e308,0,0\n"}, "", "", "is inf"),
        (read_igb, mesh_files.igb()[0], "inc_t:2  ", "inc_t:nan", "times"),
        (read_model, mesh_files.carp_model()[0], "start = 5.0", "start = nan", "ptcl.start"),
        (read_plans, {"a.toml": "[plan.a]\ncost = nan"}, "", "", "finite number"),
        (read_plans, {"a.toml": "plan.a.line = [{path = [{}]}]"}, "", "", r"path\[0\]"),
    ],
)
def test_a_refusal_names_its_cause(put, read, files, old, new, cause):
    with pytest.raises(cb.InputError, match=cause):
        read(put(files, old, new))


# Work that grew as the square of these lengths would take from minutes to days.
@pytest.mark.parametrize(
    ("read", "name", "start", "repeated", "times", "cause"),
    [
        (cb.read_case, "a.toml", "", "a.", 400_000, "over 32 parts"),
        (read_plans, "a.toml", "[plan", '."a,b"', 150_000, "over 32 parts"),
        (cb.read_case, "a.toml", "", "[[map]]\n", 30_000, "at most 16"),
        (signals, "a.hea", "a 3 1000 12\n", "a", 900_000, "over 1,000 characters"),
        (read_model, "a.par", "a = b", " ", 1_000_000, "meshname is missing"),
        (cb.read_mesh, "a.vtu", "<VTKFile type='PolyData'><", "a", 1_000_000, "VTK reports"),
    ],
)
def test_long_runs_are_refused_in_linear_time(put, read, name, start, repeated, times, cause):
    with pytest.raises(cb.InputError, match=cause):
        read(put({name: start + repeated * times}))


def test_many_wrong_keys_give_a_few_complaints(put):
    with pytest.raises(cb.InputError, match="k0 is not a key") as caught:
        cb.read_case(put({"a.toml": "".join(f"k{k} = 1\n" for k in range(30_000))}))
    assert str(caught.value).count("\n") == 9


def test_limits_stop_small_files_from_filling_memory(put):
    field = '$NodeData\n1\n"f{}"\n0\n3\n0\n9\n0\n$EndNodeData\n'
    mesh = mesh_files.gmsh()[0]["a.msh"].decode()
    with pytest.raises(cb.InputError, match="301 fields"):
        cb.read_mesh(put({"a.msh": mesh + "".join(map(field.format, range(300)))}))
    assert cb.read_mesh(put({"a.msh": mesh + field.format(0) * 300})).point_data["f0"].shape[1] == 9
    rows = "".join(f"{k / 100},0,0,{200 + k / 10},5\n" for k in range(2000))
    with pytest.raises(cb.InputError, match="2,000 different intervals"):
        cb.read_paced_maps(put({"a.csv": "x,y,z,s2,lat\n" + rows}), [0, 0, 0])
    header = "map,x,y,z," + ",".join(f"lat{k}" for k in range(100))
    with pytest.raises(cb.InputError, match="over 1,000 maps"):
        cb.read_map(put({"a.csv": header + "".join(f"\n{k},0,0,0,0" for k in range(100))}))


def test_our_own_fault_is_not_laid_on_the_workbook(put, monkeypatch):
    monkeypatch.setattr("cardiobayes.io.map_xlsx.is_header", lambda row: {}["bug"])
    with pytest.raises(KeyError, match="bug"):
        cb.read_map(put(measurement_files.workbook()[0]))


def test_concave_polygons_are_covered_exactly(put):
    """Stars, whose area is known; overlapping or stray triangles would add to it."""
    rng, lines, whole = np.random.default_rng(0), [], 0
    for corners in (5, 5, 8, 8, 8, 256):
        radii, step = rng.uniform(2, 50, corners), 2 * np.pi / corners
        ring = radii * np.exp(1j * step * np.arange(corners))
        lines += [f"v {z.real:.17g} {z.imag:.17g} 0" for z in ring]
        lines.append("f " + " ".join(map(str, range(-corners, 0))))
        whole += radii @ np.roll(radii, 1) * np.sin(step) / 2
    mesh = cb.read_mesh(put({"a.obj": "\n".join(lines)}))
    assert area(mesh.points, mesh.cells) == pytest.approx(whole, rel=1e-12)


def test_a_message_neither_floods_nor_commands_the_terminal(put):
    with pytest.raises(cb.InputError) as caught:
        cb.read_case(put({"a.toml": '"\\u001b[2J' + "a" * 100_000 + '" = 1'}))
    lines = str(caught.value).split("\n")
    assert all(line.isprintable() and len(line) <= 2000 for line in lines)
    assert r"\x1b[2Jaaa" in lines[-1] and lines[-1].endswith("or remove it")
    assert str(cb.InputError("a\n" * 1000 + "the remedy")).split("\n")[198:] == [
        "...",
        "the remedy",
    ]


def test_a_repaired_nifti_header_is_read_in_silence(put, caplog):
    labels = np.arange(24, dtype="u1").reshape(2, 3, 4)
    data = bytearray(nibabel.Nifti1Image(labels, np.diag([20.0, 20, 20, 1])).to_bytes())
    data[72:74] = b"\7\0"  # bitpix
    data[108:112] = bytes(4)  # vox_offset, which by the standard is then 352
    np.testing.assert_array_equal(cb.read_mesh(put({"a.nii": bytes(data)})).data["labels"], labels)
    assert not caplog.records


def test_a_part_number_of_any_length(put):
    assert len(
        cb.read_map(put({"a.csv": ensite_precision(title=f"file 1 of {HUGE * 20} for map")}))
    )


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a_car.txt")
    with pytest.raises(cb.InputError, match="not a regular file"):
        cb.read_map(tmp_path)
    with pytest.raises(cb.InputError, match="folder or a device"):
        cb.Surrogate.load(tmp_path / "a_car.txt")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("), }", " , }"),
        ("(3, 12), }" + " " * 30, f"({'9' * 31}, 12), }}"),
        ("(3, 12)", "(3L,12)"),
        ("<f8", "<a8"),
        ("<f8", "<M8"),
        ("'shape", "'\\hape"),
    ],
)
def test_a_damaged_array_header(put, old, new):
    for files in measurement_files.signal_arrays():
        if "a.npz" in files:
            member = zipfile.ZipFile(io.BytesIO(files["a.npz"])).read("signals.npy")
            damaged = member.replace(old.encode(), new.encode())
            path = put({"a.npz": zipped({"signals.npy": damaged})})
        else:
            path = put(files, old, new)
        with pytest.raises(cb.InputError, match="damaged, or is not an array"):
            signals(path)


def _calibrator(kind):
    return lambda path: kind.load(path, PARAMETERS, PROTOCOL)


STORED = {
    "surrogate": (cb.Surrogate.load, "inference/surrogate-format-1.npz"),
    "prepared": (PreparedSurrogate.load, "studies/format-1/prepared.npz"),
    "table": (_calibrator(cb.LookupTable), "inference/table-format-1.npz"),
    "network": (_calibrator(cb.NeuralPosterior), "inference/network-format-1.npz"),
    "twin": (cb.Twin.load, "studies/twin-format-1.npz"),
}


@pytest.mark.parametrize(
    ("kind", "name", "value", "cause"),
    [
        ("surrogate", "format_version", np.inf, "whole number"),
        ("surrogate", "kind", np.array([2**30], "u4").view("U1"), "not Unicode"),
        ("surrogate", "modes", np.ones((2, 3), complex), "not of real numbers"),
        ("surrogate", "modes", np.zeros(3_000_000), "packed as no such file is"),
        ("prepared", "names", 1.0, "do not match"),
        ("prepared", "counts", [1, 2], "do not match"),
        ("table", "built_for", '{"parameters": "ab"}', "prior or protocol is not as"),
        ("table", "built_for", "[" * 100_000, "prior or protocol is not as"),
        ("network", "weights.direct", 1.0, "network is not as"),
        ("network", "noise_range", -1.0, "nan"),
        ("twin", "summary", "{}", "summary or prior is not as"),
        ("twin", "ratio", np.nan, "ratio is nan"),
        ("twin", "points.s2_ms", [1.0], "s2_ms is not"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str) else "",
)
def test_a_stored_part_of_the_wrong_form(put, kind, name, value, cause):
    load, file = STORED[kind]
    with np.load(TESTS / file) as sound:
        arrays = {**sound, name: value}
    path = put({"a.npz": written(lambda file: np.savez_compressed(file, **arrays))})
    with pytest.raises(cb.InputError, match=f"{cause}.*copy or build it again"):
        load(path)
