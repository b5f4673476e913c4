"""A table of a cohort's case files, with the study's own id for each."""

from pathlib import Path

from ..errors import InputError
from ..mapping.lat_map import name_key
from .delimited import Row, find_table
from .files import checked_size, reading

SUFFIXES = (".csv", ".tsv", ".txt")
MAX_BYTES = 16_000_000
_ID, _CASE = "id", "case"


def read_case_list(path: Path) -> list[tuple[str, Path]]:
    """Each row's id and case. A path counts from the list's folder. Other columns are not read."""
    with reading(path):
        if checked_size(path) > MAX_BYTES:
            raise InputError("it is over 16 MB, so it is not a list of cases")
        try:
            table = find_table(path.read_text("utf-8-sig"), _is_header)
        except UnicodeDecodeError:
            raise InputError("it is not UTF-8 text; save it as UTF-8") from None
        if table is None:
            raise InputError(f"it has no header with the columns {_ID} and {_CASE}; add one")
        header = [name_key(name) for name in table.header]
        for name in (_ID, _CASE):
            if header.count(name) > 1:
                raise InputError(f"it has two columns named {name}; rename one")
        names, cases = ([c.strip() for c in table.column(header.index(n))] for n in (_ID, _CASE))
        for row, name, case in zip(table.rows, names, cases, strict=True):
            if not (name and case):
                raise InputError(
                    f"the row {' '.join(row).strip()[:80]!r} lacks its {_CASE if name else _ID}; "
                    "fill that in, or remove the row"
                )
            if "".join(row[len(header) :]).strip():
                raise InputError(
                    f"the row of {name!r} has more cells than the header; put its path in quotes"
                )
        return [
            (name, path.parent / case.replace("\\", "/"))
            for name, case in zip(names, cases, strict=True)
        ]


def _is_header(row: Row) -> bool:
    return {_ID, _CASE} <= {name_key(name) for name in row}
