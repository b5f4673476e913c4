"""Reading activation maps from files."""

import csv
import os
from pathlib import Path

from ..errors import InputError
from ..mapping.lat_map import LatMap


def read_map(path: str | os.PathLike[str]) -> LatMap:
    """Read a CSV file with the columns x, y, z, lat, and optionally surface and sd."""
    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        return LatMap(
            [[row["x"], row["y"], row["z"]] for row in rows],
            [row["lat"] for row in rows],
            [row.get("surface", "") for row in rows],
            [row["sd"] for row in rows] if rows and "sd" in rows[0] else None,
        )
    except KeyError as error:
        raise InputError(f"{path} has no column {error}; it needs x, y, z and lat") from None
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
