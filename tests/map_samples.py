"""A known map, written in each vendor's format without the package's own code."""

import numpy as np

COUNT = 12
_RNG = np.random.default_rng(0)
POSITIONS = _RNG.uniform(-40, 40, (COUNT, 3)).round(2)
LAT = _RNG.permutation(np.arange(-30.0, 90.0, 10.0))
CORNERS = 60.0 * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]])
TRIANGLES = np.array([[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]])


def assert_known(lat_map, without=(), dropped=None):
    """The map is the known one, less the points `without`."""
    np.testing.assert_allclose(lat_map.positions, np.delete(POSITIONS, without, 0), atol=1e-9)
    np.testing.assert_allclose(lat_map.lat, np.delete(LAT, without), atol=1e-9)
    assert lat_map.dropped == (dropped or {})


def delimited(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\r\n" for row in rows)


def carto_rows(lat=LAT, version=5, window=(-200, 200)):
    rows = [[f"VERSION_{version}_0 1-LV"]]
    for number, (position, time) in enumerate(zip(POSITIONS, lat, strict=False), 1):
        row = ["P", 0, number, 0, *position, 0.1, 0.2, 0.3, 1.9, 0.4, int(time), 100.5, *[0] * 13]
        rows.append(row + ([0] * 5 + [*window] + [0] * 12 if version == 6 else []))
    return delimited(rows, "\t")


def carto_files(name="1-LV", lat=LAT, window=(-200, 200)):
    """An export's files by name. The list of points names their files unconventionally."""
    files = {f"{name}_car.txt": carto_rows(lat)}
    listed = ""
    for number in range(1, len(lat) + 1):
        files[f"{name}_{number}.xml"] = (
            f'<Point ID="{number}">\r\n<WOI From="{window[0]}" To="{window[1]}" />\r\n</Point>'
        )
        listed += f'<Point ID="{number}" File_Name="{name}_{number}.xml" />\r\n'
    files[f"{name}_Points_Export.xml"] = f'<Points Map_Name="{name}">{listed}</Points>'
    return files


def counts(lat, per_ms=1, samples=600):
    """A pulse at `lat` after a reference at 300 ms."""
    return np.round(900 * np.exp(-((np.arange(samples * per_ms) / per_ms - 300 - lat) ** 2) / 18))


def carto_export(version="4.0"):
    """Points share an ECG file in pairs. The stimulus, outside the window, is the largest wave."""
    files = {"1-LV_car.txt": carto_rows(), "0-empty_car.txt": "VERSION_5_0 0-empty\r\n"}
    for point, lat in enumerate(LAT):
        first = point - point % 2 if version == "4.1" else point
        named = f'BipolarMappingChannel="CS {point % 2}-X" UnipolarMappingChannel="M1"'
        files[f"1-LV_P{point + 1}_Point_Export.xml"] = (
            f'<Point><Annotations Reference_Annotation="300" Map_Annotation="{302 + lat:.0f}" />'
            f'<WOI From="-80" To="150" /><ECG FileName="ecg{first}.txt" '
            f"{named if version == '4.1' else ''} /></Point>"
        )
        if first == point:
            head = f"ECG_Export_{version}\r\nRaw ECG to MV (gain) = 0.003000\r\n"
            if version == "4.0":
                head += "Unipolar Mapping Channel=M1 Bipolar Mapping Channel=CS 0-X "
                head += "Reference Channel=I\r\n"
            waves = [-counts(0), counts(lat) + 3 * counts(-150), counts(LAT[(point + 1) % COUNT])]
            rows = delimited(np.transpose(waves).astype(int), "   ")
            files[f"ecg{point}.txt"] = f"{head}M1(1)   CS 0-X(92)   CS 1-X(93)\r\n{rows}"
    return files


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode("cp1252"))
    return folder


def ensite_x(kind="LAT", values=LAT, changes=(), name="sinus"):
    """`changes` are (point, column, value). The ticks are at 2 kHz."""
    header = ["(Point #)", "roving x", "roving y", " roving z", "surface x", "displayed"]
    header += ["utilized", kind, f"{kind} valid", "adjTime (ms)", "left curtain (ms)"]
    header += ["right curtain (ms)", "Ref Tick", "Rov Tick 1"]
    rows = [
        [k + 1, *POSITIONS[k], 0, 1, 1, values[k], 1, 7, -200, 200, 1000, int(1000 + 2 * LAT[k])]
        for k in range(COUNT)
    ]
    for point, column, value in changes:
        rows[point][header.index(column)] = value
    above = [["Export Data Element: DxL"], ["Data starts in row", 7], [], ["Map name:", name]]
    above += [["Map type:", f"{kind}_bi"], ["# mapping pts:", COUNT, "(sorted)"]]
    return delimited([*above, header, *rows, ["EOF"]])


def ensite_precision(points=range(COUNT), title="St. Jude Medical", unused=()):
    points = list(points)
    rows = [[title], ["Begin data"], ["pt number:", *(k + 1 for k in points)]]
    rows += [[f"roving {axis}:", *POSITIONS[points, k]] for k, axis in enumerate("xyz")]
    rows += [["utilized:", *(int(k not in unused) for k in points)]]
    rows += [["ref LAT:", *(f"{1.6e9 + k:.4f}" for k in points)]]
    rows += [["rov LAT:", *(f"{1.6e9 + k + LAT[k] / 1000:.4f}" for k in points)]]
    return delimited([*rows, ["Sample rate:", 2034.5], ["rov trace:", 1, 2], ["EOF"]])


def ensite_geometry(comment, volumes=1):
    volume = f"""<Volume name="LV">
<Vertices number="4">{delimited(CORNERS, " ")}</Vertices>
<!-- {comment} -->
<Map_data number="4">10 20 30 40</Map_data>
<Map_status number="4">0 0 2 0</Map_status>
<Polygons number="4">{delimited(TRIANGLES + 1, " ")}</Polygons>
</Volume>"""
    return (
        '<?xml version="1.0"?>\n<DIF><DIFHeader><Version>SJM_DIF_5.0</Version></DIFHeader>\n'
        f"<DIFBody><Volumes>{volume * volumes}</Volumes></DIFBody></DIF>\n"
    )
