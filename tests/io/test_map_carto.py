import shutil
import zipfile

import numpy as np
import pytest

from cardiobayes import InputError
from cardiobayes.io.maps import list_maps, read_map
from map_samples import COUNT, LAT, assert_known, carto_files, carto_rows, write_files

PACE_MATCH = np.linspace(-98, -55, COUNT).round()


def pack(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize("form", ["folder", "file", "archive"])
def test_sentinels_and_windows(tmp_path, form):
    lat = np.where(LAT == 0, -10000, LAT)
    files = carto_files(lat=lat, window=(-20, 80)) | carto_files("2-Empty", lat=[])
    files = {f"Doe Jane/{name}": text for name, text in files.items()}
    if form == "archive":
        path = pack(tmp_path / "study.zip", files | {"__MACOSX/._1-LV_car.txt": "\0"})
    else:
        path = write_files(tmp_path, files) / ("Doe Jane/1-LV_car.txt" if form == "file" else "")
    dropped = {"no valid time": 1, "outside the window of interest": 1}
    assert_known(read_map(path), np.flatnonzero(np.isin(LAT, [0, -30])), dropped)
    assert list_maps(path)[0].name == "1-LV"


def test_version_6_carries_its_windows(tmp_path):
    write_files(tmp_path, {"a_car.txt": carto_rows(version=6, window=(-30, 70))})
    assert_known(read_map(tmp_path), [LAT.argmax()], {"outside the window of interest": 1})


def test_bad_and_absent_records_are_counted(tmp_path):
    files = carto_files()
    lines = files["1-LV_car.txt"].splitlines(keepends=True)
    files["1-LV_car.txt"] = "".join([lines[0], "P\t0\tµ\r\n", *lines[2:-1]])
    files["1-LV_3.xml"] = "<Point><WO"
    del files["1-LV_4.xml"]
    dropped = {"unreadable record": 1, "listed but absent from the export": 1}
    assert_known(read_map(write_files(tmp_path, files)), [0, COUNT - 1], dropped)


def test_a_listed_file_outside_the_export_is_not_opened(tmp_path):
    files = carto_files()
    files["1-LV_Points_Export.xml"] = '<Points><Point ID="1" File_Name="../out.xml" /></Points>'
    files["../out.xml"] = '<WOI From="900" To="901" />'
    (tmp_path / "export").mkdir()
    assert_known(read_map(write_files(tmp_path / "export", files)))


def test_a_pace_map_is_not_taken_for_times(tmp_path):
    write_files(tmp_path, carto_files("Paso", PACE_MATCH, window=(-70, 100)))
    with pytest.raises(InputError, match=r"pace-match.*negative_times"):
        read_map(tmp_path)
    kept = read_map(tmp_path, negative_times=True).lat
    assert kept.tolist() == PACE_MATCH[PACE_MATCH >= -70].tolist()
    write_files(tmp_path, carto_files())
    with pytest.raises(InputError, match=r"(?s)'1-LV': 12 usable.*'Paso'.*pace-match"):
        read_map(tmp_path)
    assert_known(read_map(tmp_path, name="1-lv"))


def test_times_before_a_late_reference_are_not_a_pace_map(tmp_path):
    write_files(tmp_path, carto_files(lat=LAT - 100))
    assert read_map(tmp_path).lat.tolist() == (LAT - 100).tolist()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (carto_rows()[:-40], {}, "truncated"),
        ("x,y,z", {}, "VERSION"),
        (carto_rows(), {"unit": "cm"}, "defines its units"),
    ],
    ids=["truncated", "other", "unit"],
)
def test_refusals(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        read_map(write_files(tmp_path, {"a_car.txt": text}), **options)


def test_a_folder_without_maps(tmp_path):
    assert list_maps(tmp_path) == []
    with pytest.raises(InputError, match="no points from CARTO"):
        read_map(tmp_path)


@pytest.mark.parametrize("name", ["../a.txt", "a/../../b", "/a.txt", "C:\\a.txt", "..\\a.txt"])
def test_archive_paths_that_leave_their_folder(tmp_path, name):
    path = pack(tmp_path / "a.zip", carto_files() | {name: "text"})
    with pytest.raises(InputError, match="leaves its folder"):
        read_map(path)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("offset", "value", "message"),
    [(8, b"\1", "password"), (10, b"\x0e", "Deflate"), (27, b"\x7f", "bomb"), (16, b"??", "CRC")],
)
def test_unsafe_or_damaged_members(tmp_path, offset, value, message):
    """Each case changes one field of the member's entry in the central directory."""
    path = pack(tmp_path / "a.zip", {"a_car.txt": carto_rows()})
    data = bytearray(path.read_bytes())
    start = data.rindex(b"PK\1\2") + offset
    data[start : start + len(value)] = value
    path.write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_map(path)


def test_other_and_truncated_archives(tmp_path):
    path = pack(tmp_path / "a.zip", carto_files())
    for data, message in [(path.read_bytes()[:900], "truncated"), (b"7z\xbc\xaf'\x1c", "7-Zip")]:
        path.write_bytes(data)
        with pytest.raises(InputError, match=message):
            read_map(path)
    folder = write_files(tmp_path / "study", carto_files())
    with pytest.raises(InputError, match="tar archive"):
        read_map(shutil.make_archive(tmp_path / "a", "tar", folder))


def test_the_real_export_has_no_valid_times(shared):
    folder = shared / "data/carto-format"
    assert [(m.name, m.usable, m.dropped) for m in list_maps(folder)] == [
        ("1-Map", 0, {}),
        ("2-Map", 0, {"no valid time": 2}),
    ]
    for path in (folder, folder / "2-Map_car.txt", folder / "2-Map.mesh"):
        with pytest.raises(InputError, match="no valid time"):
            read_map(path)


def test_the_real_export_once_annotated(shared, tmp_path):
    """Its points' own files give a window from 20 to 180 ms."""
    for file in (shared / "data/carto-format").glob("*.xml"):
        shutil.copy(file, tmp_path)
    text = (shared / "data/carto-format/2-Map_car.txt").read_text()
    text = text.replace("0.024\t-10000", "0.024\t180").replace("0.03\t-10000", "0.03\t19")
    lat_map = read_map(write_files(tmp_path, {"2-Map_car.txt": text}))
    assert lat_map.positions.tolist() == [[13.5681, 20.6895, 12.563]]
    assert lat_map.lat.tolist() == [180]
    assert lat_map.dropped == {"outside the window of interest": 1}
