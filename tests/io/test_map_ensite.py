import numpy as np
import pytest

from cardiobayes import InputError
from cardiobayes.io.ensite import read_surface
from cardiobayes.io.maps import list_maps, read_map
from map_samples import (
    CORNERS,
    COUNT,
    TRIANGLES,
    assert_known,
    ensite_geometry,
    ensite_precision,
    ensite_x,
    write_files,
)

EXCLUDED = "excluded by the operator or the mapping system"
VOLTS = np.ones(COUNT)


def european(text):
    return text.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize("saved", [str, european])
def test_x_flags_and_curtains(tmp_path, saved):
    changes = [(0, "LAT valid", 0), (1, "adjTime (ms)", 10000), (2, "utilized", 0)]
    changes += [(3, "displayed", 0), (4, "left curtain (ms)", 150), (5, "roving x", "invalid")]
    files = {"Map_LAT_bi.csv": saved(ensite_x(changes=changes)), "Map_PP_bi.csv": ensite_x("PP")}
    write_files(tmp_path / "Contact_Mapping", files)
    dropped = {"no valid time": 2, EXCLUDED: 2, "outside the window of interest": 1}
    for path in (tmp_path, tmp_path / "Contact_Mapping/Map_LAT_bi.csv"):
        assert_known(read_map(path), range(6), dropped | {"no valid position": 1})


def test_x_ticks_need_a_stated_rate(tmp_path):
    write_files(tmp_path, {"Map_PP_bi.csv": ensite_x("PP", VOLTS)})
    with pytest.raises(InputError, match="holds PP_bi, not activation times"):
        read_map(tmp_path)
    write_files(tmp_path, {"Wave_rov.csv": "Export\r\nSample rate:,2000\r\n"})
    assert_known(read_map(tmp_path))
    write_files(tmp_path, {"Map_Score_bi.csv": ensite_x("Score", 90 * VOLTS)})
    with pytest.raises(InputError, match="pace-match"):
        read_map(tmp_path)


def test_x_maps_are_listed_and_truncation_is_refused(tmp_path):
    cut = ensite_x(name="paced")[:-150]
    write_files(tmp_path, {"Map_LAT_bi.csv": ensite_x(), "Map_LAT_uni.csv": cut})
    assert [(m.name, m.usable) for m in list_maps(tmp_path)] == [("sinus", COUNT), ("paced", 0)]
    with pytest.raises(InputError, match=r"declares 12 points.*truncated"):
        read_map(tmp_path, name="paced")


@pytest.mark.parametrize("saved", [str, european])
def test_precision_joins_the_files_of_a_map(tmp_path, saved):
    files = {"DxL_2.csv": ensite_precision(range(5), unused=[1])}
    files["DxL_10.csv"] = ensite_precision(range(5, COUNT))
    write_files(tmp_path, {name: saved(text) for name, text in files.items()})
    for path in (tmp_path, tmp_path / "DxL_10.csv"):
        assert_known(read_map(path), [1], {EXCLUDED: 1})


def test_precision_keeps_maps_apart(tmp_path):
    write_files(tmp_path, {f"DxL_{k}.csv": ensite_precision() for k in (1, 2)})
    with pytest.raises(InputError, match="repeat point numbers"):
        read_map(tmp_path)
    titles = {1: "This is file 1 of 1 for map,LV", 2: "This is file 1 of 2 for map,RV"}
    write_files(tmp_path, {f"DxL_{k}.csv": ensite_precision(title=t) for k, t in titles.items()})
    assert_known(read_map(tmp_path / "DxL_1.csv"))
    with pytest.raises(InputError, match="fills 2 DxL files"):
        read_map(tmp_path, name="RV")


def test_precision_truncated_within_the_last_time(tmp_path):
    text = ensite_precision()
    write_files(tmp_path, {"DxL_1.csv": text[: text.index("\r\nSample") - 3]})
    with pytest.raises(InputError, match="'rov lat' is absent or truncated"):
        read_map(tmp_path)


def test_geometry_joins_volumes(tmp_path):
    write_files(tmp_path, {"geo.xml": ensite_geometry("DxL map LAT Isochronal", volumes=2)})
    mesh = read_surface(tmp_path / "geo.xml")
    np.testing.assert_array_equal(mesh.points, np.vstack([CORNERS, CORNERS]))
    np.testing.assert_array_equal(mesh.cells, np.vstack([TRIANGLES, TRIANGLES + 4]))
    lat_map = read_map(tmp_path / "geo.xml")
    assert (lat_map.lat.tolist(), lat_map.dropped) == ([10, 20, 40] * 2, {"no valid time": 2})


@pytest.mark.parametrize("comment", ["P-P Voltage", "", "Score of LAT map"])
def test_other_values_on_the_geometry_are_not_times(tmp_path, comment):
    write_files(tmp_path, {"geo.xml": ensite_geometry(comment)})
    with pytest.raises(InputError, match="no point array holds activation times"):
        read_map(tmp_path / "geo.xml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</DIF>", "", "truncated"),
        ('Vertices number="4"', 'Vertices number="4000000000"', "4 rows, not 4,000,000,000"),
        ("1 3 2", "1 3 5", "Polygons"),
        ("1 3 2", "1 3", "rows of 3 numbers"),
        ("DIFBody", "Study", "not EnSite geometry"),
    ],
)
def test_damaged_geometry(tmp_path, old, new, message):
    write_files(tmp_path, {"geo.xml": ensite_geometry("").replace(old, new)})
    with pytest.raises(InputError, match=message):
        read_surface(tmp_path / "geo.xml")
