"""The command that says what is in a file, and starts a case from it."""

import json as json_format
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ..errors import InputError
from .console import BAD_INPUT, DEFAULT_READING, OUTPUT, MapReading, Overwrite
from .inspect_text import describe


def inspect(
    file: Path,
    *,
    lat_map: Annotated[Path | None, Parameter(name="--map")] = None,
    output: Annotated[Path | None, OUTPUT] = None,
    json: bool = False,
    unit: str | None = None,
    reading: MapReading = DEFAULT_READING,
    overwrite: Overwrite = False,
) -> int:
    """Say what is inside a mesh, a map, an export or a case file; or write a starter case file.

    Parameters
    ----------
    file
        A file, or an export's folder.
    lat_map
        A map that goes with the mesh.
    output
        Write a starter case file (.toml) for the mesh and the map.
    json
        Print JSON.
    unit
        The file's unit of length: um, mm, cm or m.
    """
    from ..studies.inspection import inspect_file
    from ..studies.starter import write_starter_case

    options = {k: v for k, v in reading.options.items() if k not in ("name", "unit")}
    found = inspect_file(file, unit=unit, **options)
    if (output or lat_map) and ("mesh" not in found or file.suffix.lower() == ".toml"):
        raise InputError("--map and -o go with a mesh: inspect MESH --map MAP -o case.toml")
    if lat_map:
        found["maps"] = inspect_file(lat_map, unit=reading.map_unit, **options).get("maps", [])
    elif reading.map_name or any(summary["usable"] for summary in found.get("maps", [])):
        lat_map = file  # a mesh that carries its own times
        own = found.get("mesh", {}).get("unit")
        reading = replace(reading, map_unit=None if own == "mm" else own)
    if not json:
        print(describe(found))
    if output:
        starter = write_starter_case(
            output, file, lat_map, unit=unit, map_options=reading.options, overwrite=overwrite
        )
        found["starter"] = {"problems": starter.problems, "warnings": starter.warnings}
        advice = [f"Warning: {warning}" for warning in starter.warnings]
        advice += [f"It cannot be personalised yet: {problem}" for problem in starter.problems]
        if not starter.problems:
            advice.append(f"Then run: cardiobayes personalise {output} -o result")
        opening = f"\nWrote {output}. Check the choices that its comments explain."
        print(opening, *advice, sep="\n", file=sys.stderr if json else None)
    if json:
        print(json_format.dumps(found, indent=1))
    return BAD_INPUT if file.suffix.lower() == ".toml" and found["problems"] else 0
