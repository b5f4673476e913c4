"""EnSite Precision and EnSite X geometry: the DIF format, in XML."""

import os
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from .._checks import Floats, indices
from ..anatomy.mesh import Mesh
from ..errors import InputError
from .export_files import MAX_FILE_BYTES, check_size

_TIMES = re.compile(r"(?<![a-z])lat(?![a-z])|isochron|activation", re.IGNORECASE)
_SCORES = re.compile("score|match", re.IGNORECASE)


def read_surface(path: str | os.PathLike[str]) -> Mesh:
    """All volumes of a geometry file as one mesh, numbered in the cell array ``volume``.

    Values on the vertices are ``LAT`` only if the file says that they are activation times,
    ``Score`` if it says that they are pace matches, and otherwise ``Map_data``.
    """
    check_size("it", Path(path).stat().st_size, MAX_FILE_BYTES)
    parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
    try:
        root = ElementTree.parse(path, parser).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"its XML is truncated or damaged ({error}); export it again") from None
    volumes = root.findall(".//DIFBody/Volumes/Volume")
    if not volumes:
        raise InputError(
            "it has no DIFBody/Volumes/Volume, so it is not EnSite geometry; if it belongs to a "
            "CARTO export, give that export's folder"
        )
    points = [_numbers(volume, "Vertices", 3) for volume in volumes]
    starts = np.cumsum([0, *map(len, points)])
    triangles = []
    point_data: dict[str, Floats] = {}
    for volume, start, end in zip(volumes, starts, starts[1:], strict=False):
        corners = _numbers(volume, "Polygons", 3) - 1
        triangles.append(start + indices("Polygons - 1", corners, end - start))
        values = _numbers(volume, "Map_data", 1, end - start)[:, 0]
        status = _numbers(volume, "Map_status", 1, end - start)[:, 0]
        if len(values):
            array = point_data.setdefault(_quantity(volume), np.full(starts[-1], np.nan))
            array[start:end] = np.where(status == 0, values, np.nan) if len(status) else values
    number = np.repeat(np.arange(len(volumes)), [len(block) for block in triangles])
    return Mesh(np.concatenate(points), np.concatenate(triangles), point_data, {"volume": number})


def _numbers(
    volume: ElementTree.Element, tag: str, columns: int, rows: int | None = None
) -> Floats:
    element = volume.find(tag)
    if element is None:
        return np.empty((0, columns))
    text = " ".join([element.text or "", *(comment.tail or "" for comment in element)])
    try:
        values = np.array(text.split(), dtype=np.float64).reshape(-1, columns)
        declared = int(element.get("number", len(values)))
    except ValueError:
        raise InputError(f"{tag} is not rows of {columns} numbers; export it again") from None
    for expected in (declared, rows if len(values) else None):
        if expected not in (None, len(values)):
            raise InputError(f"{tag} has {len(values):,} rows, not {expected:,}; export it again")
    return values


def _quantity(volume: ElementTree.Element) -> str:
    """Only the comment before the values says what they measure."""
    comment = ""
    for child in volume:
        if child.tag == "Map_data":
            break
        comment = "" if isinstance(child.tag, str) else f"{comment} {child.text}"
    if _SCORES.search(comment):
        return "Score"
    return "LAT" if _TIMES.search(comment) and "voltage" not in comment.lower() else "Map_data"
