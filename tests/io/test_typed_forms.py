"""Files as editors and spreadsheets save them read as the clean ones do."""

import numpy as np
import pytest

import cardiobayes as cb
from cardiobayes.studies.plan_file import read_plans
from fuzzing import mesh_files
from map_samples import LAT, POSITIONS, delimited


@pytest.mark.parametrize("end", ["\r", "\r\n"])
@pytest.mark.parametrize("files", [mesh_files.gmsh()[0], mesh_files.obj()[0]], ids=["msh", "obj"])
def test_fields_and_continued_lines_with_any_line_end(tmp_path, files, end):
    ((name, content),) = files.items()
    lines = (content if isinstance(content, str) else content.decode()).splitlines()
    meshes = []
    for ending in ("\n", end):
        (tmp_path / name).write_text(ending.join([*lines, ""]), newline="")
        meshes.append(cb.read_mesh(tmp_path / name, "ＭＭ"))
    np.testing.assert_equal(*map(vars, meshes))


def test_samples_sorted_by_name_are_put_in_order(tmp_path):
    def read(numbers):
        rows = [[*"xyz", *(f"s{k}" for k in numbers)], [1, 2, 3, *(k / 2 for k in numbers)]]
        (tmp_path / "a.csv").write_text(delimited(rows))
        return cb.read_electrograms(tmp_path / "a.csv", rate=1000).signals

    np.testing.assert_array_equal(read(sorted(range(12), key=str)), [np.arange(12) / 2])
    with pytest.raises(cb.InputError, match="numbered in order"):
        read([90, *range(12)])


def test_a_plan_is_extended_in_any_letter_case_unless_that_is_ambiguous(tmp_path):
    text, path = "[[plan.Roof.line]]\npath = [1, 2]\n{}[plan.b]\nextends = 'roof'", tmp_path / "a"
    path.write_text(text.format(""))
    assert read_plans(path)["plans"]["b"][0].path == [1, 2]
    path.write_text(text.format("[plan.ROOF]\n"))
    with pytest.raises(cb.InputError, match="a plan above it"):
        read_plans(path)


def test_invalid_toml_shows_its_hidden_character(tmp_path):
    (tmp_path / "a").write_text("[mesh]\nfile =\xa0'a.vtu'\n", "utf-8")
    with pytest.raises(cb.InputError, match=r"line 2.*file =\\xa0"):
        cb.read_case(tmp_path / "a")


def test_a_name_is_no_formula_under_any_separator_and_reads_back(tmp_path):
    names = ["a;=1+1", "'-b", "@c"] * 4
    cb.write_map(tmp_path / "a.csv", cb.LatMap(POSITIONS, LAT, names))
    assert "a;'=1+1" in (tmp_path / "a.csv").read_text()
    assert cb.read_map(tmp_path / "a.csv").surface.tolist() == names
