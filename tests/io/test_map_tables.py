import csv
import datetime
import subprocess
import sys

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cardiobayes import InputError, LatMap
from cardiobayes.io.maps import list_maps, read_map, write_map
from cardiobayes.io.typed_numbers import decimal_mark, numbers
from map_samples import COUNT, LAT, POSITIONS, assert_known, delimited

HEADER = ["x", "y", "z", "lat"]
VALUES = np.column_stack([POSITIONS, LAT])
ROWS = VALUES.tolist()
CLEAN = delimited([HEADER, *ROWS])
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8", **options):
        text = content if isinstance(content, str) else delimited(content)
        (tmp_path / "map.CSV").write_bytes(text.encode(encoding))
        return read_map(tmp_path / "map.CSV", **options)

    return read


def with_column(title, cells):
    return [[*HEADER, title], *([*row, cell] for row, cell in zip(ROWS, cells, strict=True))]


SAVED = {
    "clean": CLEAN,
    "european": EUROPEAN,
    "tabs with decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": delimited(
        [HEADER, *([f'"{v}"'.replace(".", ",") for v in row] for row in ROWS)]
    ),
    "byte-order mark": "\ufeff" + CLEAN,
    "titles": 'sep=;\nLV map; "sinus, 2024\n\n' + EUROPEAN + ";;;\n;;;\n",
    "title like a header": "Export of x y z and LAT\n" + CLEAN,
    "old line ends": CLEAN.replace("\r\n", "\r"),
    "empty rows": CLEAN.replace("\r\n", "\n \n").rstrip(),
    "aligned": "# x (mm)  y (mm)  z (mm)  lat\n" + delimited(ROWS, "   "),
    "typographic minus": CLEAN.replace("-", "−"),
    "synonyms": delimited([["Pos X", "posY", "Z_coord ", "Activation Time"], *ROWS]),
    "reversed": delimited(row[::-1] for row in [HEADER, *ROWS]),
    "wrapped header": delimited([['"X\n(cm)"', "y", "z", "lat"], *VALUES / [10, 10, 10, 1]]),
    "units": delimited([["X [cm]", "y_m", "z (µm)", "LAT/s"], *VALUES / [10, 1e3, 1e-3, 1e3]]),
    "row of units": delimited([HEADER, ["cm", "cm", "cm", "[s]"], *VALUES / [10, 10, 10, 1e3]]),
    "row of no units": delimited([HEADER, ["-"] * 4, *ROWS]),
    "pasted": f"```csv\n{CLEAN}```\n",
    "unit in cells": delimited([HEADER, *([*row[:3], f"{row[3]} ms"] for row in ROWS)]),
    "clock beside lat": delimited(with_column("time", range(COUNT))),
    "stray quote": delimited(with_column("note", ['"odd', *[""] * (COUNT - 1)])),
    "annotations": delimited(
        [["x", "y", "z", "Map_Annotation", "Reference_Annotation"]]
        + [[*row[:3], row[3] + 2000 + k, 2000 + k] for k, row in enumerate(ROWS)]
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_same_map(read, form):
    assert_known(read(SAVED[form]))


def test_a_windows_title_is_harmless_but_a_garbled_unit_is_not_guessed(read):
    assert_known(read("Müller\n" + EUROPEAN, "cp1252"))
    with pytest.raises(InputError, match="UTF-16"):
        read(CLEAN, "utf-16")
    for header in ("x (µm)", "x_µm"):
        with pytest.raises(InputError, match="UTF-8"):
            read(CLEAN.replace("x", header), "cp1252")
    with pytest.raises(InputError, match="UTF-8"):
        read(with_column("surface", ["épicarde"] * COUNT), "cp1252")


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1), st.sampled_from([",.", ".,", " ,", "'."])
)
def test_grouped_numbers_are_read_in_any_convention(cents, marks):
    cells = [f"{c / 100:,.2f}".translate(str.maketrans(",.", marks)) for c in cents]
    assert numbers(cells, decimal_mark(cells)).tolist() == [c / 100 for c in cents]


def test_thousands_are_settled_by_other_cells_or_by_keyword(read):
    grouped = [[*(f"{v * 1000:,.0f}" for v in row[:3]), row[3]] for row in ROWS]
    text = delimited([["x (um)", "y", "z", "lat"], *grouped], "\t")
    assert_known(read(text))
    assert_known(read(text.translate(str.maketrans(",.", ".,"))))
    with pytest.raises(InputError, match="decimals or thousands"):
        read(text.replace(".0", ""))
    assert_known(read(text.replace(".0", ""), decimal="."))


@pytest.mark.parametrize(
    ("column", "cell", "reason"),
    [
        (0, "n/a", "no valid position"),
        (1, "inf", "no valid position"),
        (2, "-10000", "position far from all others"),
        (2, "1e300", "position far from all others"),
        (3, "", "no valid time"),
        (3, "#DIV/0!", "no valid time"),
        (3, "about 3", "no valid time"),
        (3, "-10000", "no valid time"),
        (3, "-999", "no valid time"),
        (3, "45000", "time far from all others"),
        (0, "12,5", "unreadable record"),
    ],
)
def test_one_bad_record_is_counted(read, column, cell, reason):
    rows = VALUES.tolist()
    rows[4][column] = cell
    assert_known(read([HEADER, *rows]), [4], {reason: 1})


def test_a_sentinel_among_its_neighbours_is_a_time(read):
    shifted = read([HEADER, *VALUES + np.array([0, 0, 0, 10000])])
    assert shifted.lat.tolist() == (LAT + 10000).tolist()


def test_summaries_and_a_cut_last_row_are_not_points(read):
    rows = [["id", *HEADER], *([k, *row] for k, row in enumerate(ROWS)), ["Mean", 1, 2, 3, 4]]
    assert_known(read(rows), [], {"summary row": 1})
    text = delimited(with_column("surface", ["endo"] * COUNT))
    assert_known(read(text[:-10]), [COUNT - 1], {"unreadable record": 1})


@pytest.mark.parametrize(
    ("title", "first", "rest"),
    [("Include", 0, 1), ("valid", "FALSE", "TRUE"), ("use", "", "x"), ("exclude", "yes", "")],
)
def test_masks(read, title, first, rest):
    lat_map = read(with_column(title, [first] + [rest] * (COUNT - 1)))
    assert_known(lat_map, [0], {"excluded by the operator or the mapping system": 1})


def test_window_includes_its_ends(read):
    lat_map = read([[*HEADER, "WOI from", "WOI to"], *([*row, -20, 80] for row in ROWS)])
    assert_known(lat_map, [LAT.argmin()], {"outside the window of interest": 1})


def test_sd_follows_the_unit_of_time(read):
    rows = np.column_stack([POSITIONS, LAT / 1000, np.arange(COUNT) / 1000])
    lat_map = read([["x", "y", "z", "lat (s)", "LAT sd"], *rows])
    assert_known(lat_map, [0], {"no valid sd": 1})
    np.testing.assert_allclose(lat_map.sd, np.arange(1, COUNT))
    assert read(with_column("sd", [""] * COUNT)).sd is None


def test_surfaces_compare_in_any_case(read):
    lat_map = read(with_column("Surface", ["ENDO", " endo. ", "Epi"] + ["Endo"] * (COUNT - 3)))
    assert lat_map.surface.tolist() == ["Endo", "Endo", "Epi"] + ["Endo"] * (COUNT - 3)
    assert np.flatnonzero(lat_map.on("EPI")).tolist() == [2]


@pytest.mark.parametrize(
    ("scale", "keyword", "unit"),
    [
        ([1e3, 1e3, 1e3, 1], "unit", "um"),
        ([0.1, 0.1, 0.1, 1], "unit", "cm"),
        ([1e-3, 1e-3, 1e-3, 1], "unit", "m"),
        ([1, 1, 1, 1e-3], "time_unit", "s"),
        ([1, 1, 1, 1e3], "time_unit", "us"),
    ],
)
def test_an_implausible_size_names_the_likely_unit(read, scale, keyword, unit):
    rows = [HEADER, *VALUES * scale]
    with pytest.raises(InputError, match=f"{keyword}='{unit}'"):
        read(rows)
    assert_known(read(rows, **{keyword: unit}))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "empty"),
        ("x,y,z,lat\n", {}, "no points"),
        (delimited(ROWS), {}, "add a header"),
        (CLEAN.replace("lat", "voltage"), {}, "no column for lat"),
        (CLEAN.replace("lat", "lat score"), {}, "no column for lat"),
        (CLEAN.replace("lat", "lat (%)"), {}, "unit of 'lat"),
        (CLEAN.replace("lat", "lat_samples"), {}, "unit of 'lat"),
        (delimited([HEADER, ["(in)"] * 3, *ROWS]), {}, "unit of 'x'"),
        (CLEAN.replace("lat", "lat,X"), {}, "could each be x"),
        (CLEAN.replace(".", ","), {}, "decimal commas"),
        (CLEAN.replace(".0\r", ". Mai\r"), {}, "are not numbers"),
        (CLEAN.replace("x", "x (mm)"), {"unit": "cm"}, "contradicts"),
        (delimited(with_column("valid", ["maybe"] * COUNT)), {}, "1 and 0"),
        (CLEAN, {"unit": "inch"}, "must be one of"),
        (CLEAN, {"decimal": ";"}, "decimal is"),
        (CLEAN + "\n" * 1_200_000, {}, "over 1,100,000 rows"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_cause(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_missing_and_oversized_files(tmp_path):
    with pytest.raises(InputError, match=r"map\.csv: there is no such file"):
        read_map(tmp_path / "map.csv")
    with (tmp_path / "map.csv").open("wb") as file:
        file.truncate(300_000_000)
    with pytest.raises(InputError, match="limit is 256 MB"):
        read_map(tmp_path / "map.csv")


def test_several_maps_in_one_table(read):
    rows = with_column("LAT paced", LAT + 5)
    with pytest.raises(InputError, match=r"(?s)name=.*'lat'.*'LAT paced'"):
        read(rows)
    assert read(rows, name="lat PACED").lat.tolist() == (LAT + 5).tolist()
    with pytest.raises(InputError, match="choose from 'lat', 'LAT paced'"):
        read(rows, name="other")
    labelled = with_column("Map", ["paced", "Sinus"] + ["sinus"] * (COUNT - 2))
    assert_known(read(labelled, name="sinus"), [0])


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_workbook_with_title_text_numbers_and_a_date(tmp_path):
    rows = [[None, str(row[0]).replace(".", ","), *row[1:]] for row in ROWS]
    rows[2][4] = datetime.datetime(2024, 5, 12)
    path = workbook(tmp_path / "a.xlsx", LV=[["Title"], [], [None, *HEADER], *rows])
    assert_known(read_map(path), [2], {"no valid time": 1})


def test_true_numbers_in_a_workbook_are_never_thousands(tmp_path):
    path = workbook(tmp_path / "a.xlsx", LV=[[*HEADER, "surface"], ["1,5", 12.345, 3, 4, 2.0]])
    lat_map = read_map(path)
    assert lat_map.positions.tolist() == [[1.5, 12.345, 3]]
    assert lat_map.surface.tolist() == ["2"]


def test_sheets_are_listed_and_chosen(tmp_path):
    path = workbook(tmp_path / "a.xlsx", A=[HEADER, *ROWS], B=[HEADER, ROWS[0]], C=[HEADER])
    assert [(m.name, m.usable) for m in list_maps(path)] == [("A", COUNT), ("B", 1), ("C", 0)]
    with pytest.raises(InputError, match="several maps"):
        read_map(path)
    assert_known(read_map(path, name="a"))
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="truncated"):
        read_map(path)
    with pytest.raises(InputError, match=r"save it as \.xlsx"):
        read_map(path.rename(tmp_path / "a.xls"))


def test_written_map_reads_back_exactly_and_holds_no_formula(tmp_path):
    names = ["=SUM(A1)", "+1", "-a", "@b", "'=c", '<b>"é", x</b>'] * 2
    written = LatMap(POSITIONS / 3 * np.pi, LAT / 7, names, sd=np.arange(1, COUNT + 1) / 3)
    write_map(tmp_path / "map.csv", written)
    with (tmp_path / "map.csv").open(encoding="utf-8") as file:
        assert not any(row["surface"][0] in "=+-@" for row in csv.DictReader(file))
    back = read_map(tmp_path / "map.csv")
    for field in ("positions", "lat", "surface", "sd"):
        np.testing.assert_array_equal(getattr(back, field), getattr(written, field))
    with pytest.raises(InputError, match="cannot write"):
        write_map(tmp_path, written)


def test_shared_case_matches_numpy_and_loads_no_heavy_library(shared):
    path = shared / "cases/biventricular/map.csv"
    lat_map = read_map(path)
    expected = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(4))
    np.testing.assert_array_equal(np.column_stack([lat_map.positions, lat_map.lat]), expected)
    code = (
        "import sys; from cardiobayes.io.maps import read_map; read_map(sys.argv[1]);"
        "print(*{'scipy', 'pandas', 'h5py', 'openpyxl', 'vtkmodules'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", code, path]).strip()
