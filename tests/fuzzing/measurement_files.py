"""Small valid maps and signals."""

import zipfile
from io import BytesIO

import numpy as np
import openpyxl
from scipy.io import savemat

import map_samples
from map_samples import CORNERS, COUNT, LAT, POSITIONS, TRIANGLES, delimited
from matlab_samples import save_v73

from .mesh_files import saved
from .mutations import written, zipped

SIGNALS = np.random.default_rng(0).normal(size=(3, 12)).round(2)
_PLAIN = [["x", "y", "z", "lat"], *np.c_[POSITIONS, LAT].tolist()]
_ANNOTATED = np.c_[POSITIONS / 10, LAT + 200].round(3)
_FULL = [
    ["Patient 7"],
    ["Map", "X (cm)", "Y", "Z", "Map Annotation", "Ref Annotation", "SD", "Surface", "Use"],
    ["", "cm", "cm", "cm", "ms", "ms", "ms", "-", "-"],
    *(["LV", *row, 200, 1.5, "Epi", "yes"] for row in _ANNOTATED.tolist()),
    ["Mean", 1, 1, 1, 1],
]


def map_tables():
    windows = [[*_PLAIN[0], "woi_from", "woi_to"], *([*row, -20, 70] for row in _PLAIN[1:])]
    texts = delimited(_PLAIN), delimited(_FULL, ";").replace(".", ","), delimited(windows, " ")
    return [{"a.csv": text} for text in texts]


def workbook():
    book = openpyxl.Workbook()
    for row in _FULL[:9]:
        book.active.append(row)
    with zipfile.ZipFile(BytesIO(written(book.save))) as archive:
        parts = {n: archive.read(n) for n in archive.namelist() if "docProps" not in n}
    return [{"a.xlsx": zipped(parts)}]


def carto():
    """Three points, with their signals."""
    files = map_samples.carto_files(lat=LAT[:3])
    for point in (1, 2, 3):
        files[f"1-LV_{point}.xml"] += (
            '<Annotations Reference_Annotation="5" Map_Annotation="7" />'
            f'<ECG FileName="ecg{point // 3}.txt" BipolarMappingChannel="CS 1-2" />'
        )
    head = "ECG_Export_4.0\r\nRaw ECG to MV (gain) = 0.003\r\nBipolar Mapping Channel=CS 1-2\r\n"
    ecg = head + "M1(1) I(2) CS 1-2(92)\r\n" + delimited((100 * SIGNALS.T).astype(int), "  ")
    files |= {"ecg0.txt": ecg, "ecg1.txt": ecg}
    return [files, {"a.zip": zipped({f"study/{name}": text for name, text in files.items()})}]


def carto_maps():
    return [*carto(), {"1-LV_car.txt": map_samples.carto_rows(version=6)}]


def ensite_x():
    ticks = {"Map_PP_bi.csv": map_samples.ensite_x("PP"), "Wave_rov.csv": "Sample rate:,2000 Hz\n"}
    return [{"Map_LAT_bi.csv": map_samples.ensite_x()}, ticks]


def ensite_precision():
    parts = {
        f"DxL_{k}.csv": map_samples.ensite_precision(points, f"This is file {k} of 2 for map, LV")
        for k, points in ((1, range(6)), (2, range(6, COUNT)))
    }
    return [parts, {"a.csv": map_samples.ensite_precision()}]


def _matlab(variables):
    old = {"a.mat": written(lambda file: savemat(file, variables))}
    return [old, saved(lambda folder: save_v73(folder / "a.mat", variables))]


def openep():
    ones = np.ones((COUNT, 1))
    marks = {"mapAnnot": 200 + LAT[:, None], "referenceAnnot": 200 * ones, "woi": ones * [-50, 99]}
    electric = {"egmX": POSITIONS, "egm": ones * SIGNALS[0], "include": ones, "annotations": marks}
    electric["sampleFrequency"] = np.array([[1000.0]])
    surface = {"triRep": {"X": CORNERS, "Triangulation": TRIANGLES + 1.0}}
    surface |= {"act_bip": CORNERS[:, :2], "cell_region": ones[:4]}
    return _matlab({"userdata": {"electric": electric, "surface": surface}})


def time_series():
    series = {"potvals": SIGNALS, "samplefrequency": np.array([[1e3]]), "leadinfo": np.eye(3, 1)}
    return _matlab({"ts": series})


def signal_tables():
    down = [["A title"], ["time (ms)", "A", "B", "C"], *np.c_[np.arange(12), SIGNALS.T]]
    across = [[*"xyz", *(f"s{k}" for k in range(12))], *np.c_[POSITIONS[:3], SIGNALS]]
    texts = delimited(down), delimited(down, ";").replace(".", ","), delimited(across, "\t")
    return [{"a.csv": text} for text in (*texts, delimited(SIGNALS.T, " "))]


def positions():
    return [{"a.csv": delimited([["x (cm)", "y", "z"], ["cm"] * 3, *POSITIONS[:3] / 10])}]


def signal_arrays():
    def npy(array):
        return written(lambda file: np.save(file, array))

    arrays = {"signals": SIGNALS, "rate": 1000, "positions": POSITIONS[:3], "reference": 4}
    members = {f"{name}.npy": npy(array) for name, array in (arrays | {"window": [0, 9]}).items()}
    return [{"a.npy": npy(SIGNALS)}, {"a.npz": zipped(members)}]


def wfdb():
    lines = [f"a.dat 16x1:0+0 100(10)/mV 16 0 0 0 0 {name}\n" for name in ("II", "CS12", "CS34")]
    samples = (100 * SIGNALS.T).astype("<i2").tobytes()
    return [{"a.hea": "a 3 1000 12\n" + "".join(lines), "a.dat": samples}]


def paced_tables():
    plain = "x,y,z,s2,lat,erp_low,erp_high\n1.5,2,3,600,20.5,210,220\n4,5,6,600,40,,\n"
    plain += "1.5,2,3,250,31,,\n4,5,6,250,,,\n1.5,2,3,200,lost,,\n"
    plain = plain.replace("\n", ",0,0,9\n").replace("0,0,9", "pacing_x,pacing_y,pacing_z", 1)
    typed = "Site;X (cm);Y;Z;S1-S2 [s];LAT;SD;APD;Use;Stim X;Stim Y;Stim Z\n"
    typed += "a;0,1;0,2;0,3;0,6;20;1;210;yes;1;2;3\nb;0,4;0,5;0,6;0,25;N/A;;;yes;1;2;3\n"
    return [{"a.csv": plain}, {"a.csv": typed}]
