import shutil

import numpy as np
import pytest
from scipy.io import savemat

import cardiobayes as cb
from cardiobayes.io.electrograms import read_positions
from map_samples import (
    COUNT,
    LAT,
    POSITIONS,
    carto_export,
    carto_rows,
    counts,
    delimited,
    write_files,
)
from matlab_samples import save_v73

SIGNALS = np.random.default_rng(0).normal(size=(3, 12)).round(4)


@pytest.mark.parametrize("version", ["4.0", "4.1"])
def test_a_carto_export_gives_the_known_map(tmp_path, version):
    folder = write_files(tmp_path / "export", carto_export(version))
    archive = shutil.make_archive(tmp_path / "all", "zip", tmp_path, "export")
    for path in (folder, folder / "1-LV_car.txt", archive):
        signals = cb.read_electrograms(path)
        lat_map = cb.annotate(signals).to_map()
        np.testing.assert_allclose(lat_map.lat, LAT, atol=0.05)
        np.testing.assert_array_equal(lat_map.positions, POSITIONS)
        np.testing.assert_array_equal(signals.system_lat, 302 + LAT)
    unipolar = cb.read_electrograms(folder, kind="unipolar", name="1-lv", channels=["3"])
    np.testing.assert_allclose(unipolar.signals, [-0.003 * counts(0)])


def test_carto_points_without_signals_are_counted_and_damage_is_named(tmp_path):
    files = carto_export()
    del files["ecg0.txt"], files["1-LV_P2_Point_Export.xml"]
    files["ecg2.txt"] = files["ecg2.txt"].replace("Channel=CS 0-X", "Channel=UNDEFINED")
    signals = cb.read_electrograms(write_files(tmp_path, files))
    assert signals.names[0] == "4" and sorted(signals.dropped.values()) == [1, 2]
    whole = files["ecg5.txt"]
    for change, message in [
        ({"ecg5.txt": whole[: whole.index("\n", 900)]}, "ecg5.txt: .*cut short"),
        ({"ecg5.txt": whole[:-5]}, "do not all have 3"),
        ({"ecg5.txt": whole.replace("gain", "")}, "lacks the gain"),
        ({"2-RV_car.txt": carto_rows()}, "several maps"),
    ]:
        with pytest.raises(cb.InputError, match=message):
            cb.read_electrograms(write_files(tmp_path, files | change))


def test_a_real_carto_export(shared):
    folder = shared / "data/carto-format"
    signals = cb.read_electrograms(folder)
    column = np.loadtxt(folder / "2-Map_P1_ECG_Export.txt", skiprows=4, usecols=18)
    np.testing.assert_allclose(signals.signals, [0.003 * column])
    assert signals.window.tolist() == [[2020, 2180]] and np.isnan(signals.system_lat[0])
    assert cb.annotate(signals).no_signal[0]  # nor did CARTO mark it


@pytest.mark.parametrize("save", [savemat, save_v73])
def test_an_openep_case_gives_the_known_map(tmp_path, save):
    egm = np.array([counts(lat, 2) + 3 * counts(-150, 2) for lat in LAT])
    egm[0], include = np.nan, np.ones((COUNT, 1))
    include[1] = 0
    marks = {"referenceAnnot": np.full((COUNT, 1), 600.0), "woi": np.tile([-160, 300], (COUNT, 1))}
    electric = {"egm": egm, "egmUni": np.stack([-egm, 0 * egm], axis=2), "egmX": POSITIONS}
    electric |= {"sampleFrequency": np.array([[2000.0]]), "include": include, "annotations": marks}
    save(tmp_path / "case.mat", {"userdata": {"electric": electric}})
    lat_map = cb.annotate(cb.read_electrograms(tmp_path / "case.mat")).to_map()
    np.testing.assert_allclose(lat_map.lat, LAT[2:], atol=0.05)
    np.testing.assert_array_equal(lat_map.positions, POSITIONS[2:])
    assert list(lat_map.dropped.values()) == [1, 1]
    unipolar = cb.read_electrograms(tmp_path / "case.mat", kind="unipolar")
    np.testing.assert_array_equal(unipolar.signals, -egm[2:])


@pytest.fixture
def record(tmp_path):
    lines = [f"r.dat 16 100(10)/mV 16 0 0 0 0 {name}\n" for name in ("II", "CS12", "CS34")]
    (tmp_path / "r.hea").write_text("r 3 2000 12\n" + "".join(lines) + "# Jane Doe\n")
    (np.round(100 * SIGNALS.T) + 10).astype("<i2").tofile(tmp_path / "r.dat")
    return tmp_path / "r"


def test_a_wfdb_record_by_any_of_its_names(record):
    for suffix in ("", ".hea", ".dat"):
        signals = cb.read_electrograms(record.with_suffix(suffix))
        np.testing.assert_allclose(signals.signals, SIGNALS[1:], atol=0.005)
        assert (signals.rate, signals.continuous, signals.names) == (2000, True, ["CS12", "CS34"])
    assert cb.read_electrograms(record, channels=["cs34", "II"]).names == ["CS34", "II"]


def test_faulty_wfdb_records(record):
    def refused(message, **options):
        with pytest.raises(cb.InputError, match=message):
            cb.read_electrograms(record, **options)

    refused("2000 Hz", rate=1000)
    refused("choose from 'II'", channels=["His"])
    record.with_suffix(".dat").write_bytes(b"\0" * 10)
    refused("cannot read the record")
    record.with_suffix(".dat").unlink()
    refused(r"needs r\.dat")
    header = record.with_suffix(".hea")
    header.write_text(header.read_text().replace("2000 12", "2000 9999999999"))
    refused("the limit is")


def test_a_real_wfdb_record(shared):
    path = shared / "data/egm-iafdb/iaf5_ivc.dat"
    expected = np.fromfile(path, "<i2").reshape(-1, 8).T[3:] / 3277
    np.testing.assert_allclose(cb.read_electrograms(path).signals, expected)


def test_numpy_files_and_no_pickles(tmp_path):
    np.save(tmp_path / "a.npy", SIGNALS)
    np.testing.assert_array_equal(
        cb.read_electrograms(tmp_path / "a.npy", rate=500).signals, SIGNALS
    )
    np.savez(tmp_path / "a.npz", signals=SIGNALS, rate=500, positions=POSITIONS[:3], reference=4)
    signals = cb.read_electrograms(tmp_path / "a.npz")
    assert signals.rate == 500 and signals.reference.tolist() == [4] * 3
    np.save(tmp_path / "b.npy", SIGNALS.astype(object))
    np.savez(tmp_path / "b.npz", SIGNALS.astype(object))
    (tmp_path / "c.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:-8])
    for name in ("b.npy", "b.npz", "c.npy"):
        with pytest.raises(cb.InputError, match="not an array of numbers"):
            cb.read_electrograms(tmp_path / name, rate=500)
    with pytest.raises(cb.InputError, match="pass rate"):
        cb.read_electrograms(tmp_path / "a.npy")


DOWN = delimited([["time (ms)", "A", "B", "C"], *np.c_[np.arange(12) / 2, SIGNALS.T]])
ACROSS = delimited([[*"xyz", *(f"s{k}" for k in range(12))], *np.c_[POSITIONS[:3], SIGNALS]])


@pytest.mark.parametrize(
    ("text", "rate"),
    [
        (DOWN, None),
        ("Study 12\n\n" + DOWN.replace(",", ";").replace(".", ","), None),
        (DOWN.replace(" (ms)", "").replace(",", "\t"), None),
        (DOWN.replace(" (ms)", "").replace("C\r\n", "C\nms,mV,mV,mV\n"), None),
        (delimited([["", "t", *"ABC"], *np.c_[:12, np.arange(12) / 2000, SIGNALS.T]]), None),
        (delimited(SIGNALS.T, " "), 2000),
        (delimited(SIGNALS), 2000),
        (delimited([["", *range(12)], *np.c_[:3, SIGNALS]]), 2000),
        (ACROSS, 2000),
    ],
)
def test_tables_in_either_direction(tmp_path, text, rate):
    signals = cb.read_electrograms(write_files(tmp_path, {"a.csv": text}) / "a.csv", rate=rate)
    np.testing.assert_array_equal(signals.signals, SIGNALS)
    assert signals.rate == 2000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (delimited(np.eye(9)), "which way time runs"),
        (DOWN.replace("\n2.0,", "\n9.0,"), "even steps after 1.5"),
        (DOWN.replace(str(SIGNALS[1, 4]), "1.2.3"), "'1.2.3', in column 3 and row 5"),
        (DOWN.replace(".", ","), "fields"),
        (DOWN[:-12], "fields"),
        (ACROSS.replace("s3", "s30"), "numbered in order"),
        ("a,b\n", "no rows of numbers"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, message):
    with pytest.raises(cb.InputError, match=message):
        cb.read_electrograms(write_files(tmp_path, {"a.csv": text}) / "a.csv")


@pytest.mark.parametrize("last", ["7", ""])
def test_long_tables_are_read_to_their_end(tmp_path, last):
    text = delimited([["A", "B"], *np.arange(1000).reshape(-1, 2) / 8, [last, 1]])
    signals = cb.read_electrograms(write_files(tmp_path, {"a.csv": text}) / "a.csv", rate=1000)
    np.testing.assert_array_equal(signals.signals[0], [*np.arange(500) / 4, float(last or "nan")])


def test_positions_take_their_unit(tmp_path):
    write_files(tmp_path, {"p.csv": "name;X (cm);Y;Z\nCS12;1,5;2;3\n", "a.csv": ACROSS})
    assert read_positions(tmp_path / "p.csv").tolist() == [[15, 20, 30]]
    signals = cb.read_electrograms(tmp_path / "a.csv", rate=1000)
    np.testing.assert_array_equal(signals.positions, POSITIONS[:3])
