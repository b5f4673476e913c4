"""Reading large activation maps, with `numpy.loadtxt` on the clean table as a yardstick."""

import tempfile
import zipfile
from pathlib import Path

import numpy as np

from cardiobayes import LatMap
from cardiobayes.io.maps import read_map, write_map

from .sizes import sizes


def _map(points):
    rng = np.random.default_rng(0)
    positions = rng.uniform(-40, 40, (points, 3)).round(2)
    return LatMap(positions, rng.uniform(-30, 90, points).round(), "endocardium")


def _rows(lat_map):
    return np.column_stack([lat_map.positions, lat_map.lat]).tolist()


class _InFolder:
    param_names = ["points"]
    number, repeat, rounds, warmup_time = 1, 3, 1, 0

    def setup(self, points):
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        self.lat_map = _map(points)
        self.write_files()

    def teardown(self, points):
        self.scratch.cleanup()


class Csv(_InFolder):
    params = sizes(10_000, 100_000)

    def write_files(self):
        write_map(self.folder / "clean.csv", self.lat_map)
        text = (self.folder / "clean.csv").read_text()
        (self.folder / "european.csv").write_text(text.replace(",", ";").replace(".", ","))

    def time_read(self, points):
        read_map(self.folder / "clean.csv")

    def time_read_european(self, points):
        read_map(self.folder / "european.csv")

    def time_numpy_loadtxt(self, points):
        np.loadtxt(self.folder / "clean.csv", delimiter=",", skiprows=1, usecols=range(4))

    def time_write(self, points):
        write_map(self.folder / "out.csv", self.lat_map)


class Workbook(_InFolder):
    params = [10_000]

    def write_files(self):
        import openpyxl

        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in [["x", "y", "z", "lat"], *_rows(self.lat_map)]:
            sheet.append(row)
        book.save(self.folder / "map.xlsx")

    def time_read(self, points):
        read_map(self.folder / "map.xlsx")


class CartoArchive(_InFolder):
    """Each point has a file of its own for its window, of the real size of 12 kB."""

    params = [10_000]

    def write_files(self):
        point = '<Point><WOI From="-100" To="200" />' + '<Impedance Value="100" />\n' * 480
        lines = ["VERSION_5_0 LV"]
        with zipfile.ZipFile(self.folder / "study.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for number, (*position, lat) in enumerate(_rows(self.lat_map)):
                fields = ["P", 0, number, 0, *position, *[0] * 5, lat, *[0] * 14]
                lines.append("\t".join(map(str, fields)))
                archive.writestr(f"LV_P{number}_Point_Export.xml", point + "</Point>")
            archive.writestr("LV_car.txt", "\r\n".join(lines))

    def time_read(self, points):
        read_map(self.folder / "study.zip")
