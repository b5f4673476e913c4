"""The file that says whose each result is, which a resumed cohort brings up to date."""

import csv
from contextlib import suppress
from pathlib import Path

from .._saving import check_output, replacing
from ..io.spreadsheet import as_typed, csv_text
from .cohort_folder import TABLE
from .cohort_table import KEY_COLUMNS, Cohort


class KeyFile:
    def __init__(self, path: Path, folder: Path, overwrite: bool) -> None:
        """Refuses a file that is there, unless it is the key to the folder's present table."""
        rows, table = _rows(path), _rows(folder / TABLE)
        own = (
            rows[:1] == [[*KEY_COLUMNS]]
            and all(len(row) == len(KEY_COLUMNS) for row in rows)
            and [row[:2] for row in rows if row[0]] == [row[:2] for row in table]
        )
        self._path, self._overwrite, self._earlier = path, overwrite or own, rows[1:] if own else []
        check_output(path.parent, [path.name], self._overwrite)

    def save(self, result: Cohort) -> None:
        """A result that has left the table is still in the folder, so it keeps a row here."""
        present = {row.id for row in result.rows}
        gone = [
            ("", name, as_typed(case), "")
            for _, name, case, error in self._earlier
            if not error and name not in present
        ]
        with replacing(self._path, self._overwrite) as file:
            file.write_bytes((result.key() + csv_text(gone)).encode(errors="backslashreplace"))


def _rows(path: Path) -> list[list[str]]:
    with suppress(OSError, ValueError, csv.Error):
        if path.is_file():
            with path.open(encoding="utf-8-sig", newline="") as file:
                return [*filter(None, csv.reader(file))]
    return []
