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
