"""A cohort's outcome: a row for each case."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..io.spreadsheet import csv_text

DONE, UNCONVERGED, FAILED = "done", "not converged", "failed"
KEY_COLUMNS = "number", "id", "case", "error"
_FIRST = "number", "id", "status", "reason"
_STATISTICS = "mean", "sd", "q05", "q95"


@dataclass(frozen=True)
class Row:
    """`source` and `error` may name a patient, so the table has neither."""

    number: int  # from 1, in the order given
    id: str  # empty if the user gave none and the case cannot be read
    source: Path | None
    summary: dict[str, Any] | None = None  # as in summary.json; None if it failed
    error: str = ""
    reason: str = ""  # the error, without anything from the user's files
    reused: bool = False  # it was finished before this run

    @property
    def status(self) -> str:
        if self.summary is None:
            return FAILED
        return DONE if self.summary["converged"] else UNCONVERGED

    def cells(self) -> dict[str, Any]:
        cells = dict(zip(_FIRST, (self.number, self.id, self.status, self.reason), strict=True))
        if (summary := self.summary) is None:
            return cells
        parameters, held_out = summary["parameters"], summary["checks"]["held_out"]
        cells |= {
            "reason": " | ".join(summary["problems"][:3]),
            "warnings": " | ".join(summary["warnings"]),
            "explained": summary["checks"]["explained"],
            "points": sum(own["points"] for own in summary["maps"]),
            "held_out_rms_error_ms": held_out["rms_error_ms"],
            "held_out_coverage_90": held_out["coverage_90"],
            "worst_rhat": max(own["rhat"] for own in parameters.values()),
            "least_ess": min(own["ess"] for own in parameters.values()),
            "version": summary["versions"]["cardiobayes"],
            "instruction_set": summary["instruction_set"],
        }
        for onset in summary["onsets"]:
            name, mode = onset["name"], onset["modes"][0]
            cells |= {f"{name}.{axis}": x for axis, x in zip("xyz", mode["position"], strict=True)}
            cells |= {f"{name}.spread_mm": mode["spread_mm"], f"{name}.probability": mode["weight"]}
        for name, own in parameters.items():
            if not (name.startswith("onset") and name.endswith((".u", ".v"))):
                cells |= {f"{name}.{statistic}": own[statistic] for statistic in _STATISTICS}
        return cells


@dataclass(frozen=True, repr=False)
class Cohort:
    """What `cohort` returns."""

    folder: Path
    rows: list[Row]

    @property
    def failed(self) -> list[Row]:
        return [row for row in self.rows if row.status == FAILED]

    @property
    def table(self) -> list[dict[str, Any]]:
        """The rows of cohort.csv, each with every column. An empty cell is None."""
        rows = [row.cells() for row in self.rows]
        empty = dict.fromkeys(column for row in rows for column in row)
        return [empty | row for row in rows]

    def csv(self) -> str:
        table = self.table
        values = ([_rounded(cell) for cell in row.values()] for row in table)
        return csv_text([list(table[0]), *values])

    def key(self) -> str:
        """As CSV, which file each row came from, with the whole message of each failure."""
        rows = [(row.number, row.id, str(row.source or ""), row.error) for row in self.rows]
        return csv_text([KEY_COLUMNS, *rows])

    def __repr__(self) -> str:
        counts, reused = Counter(row.status for row in self.rows), sum(r.reused for r in self.rows)
        parts = [f"{counts[s]:,} {s}" for s in (DONE, UNCONVERGED, FAILED) if counts[s]]
        earlier = f"; {reused:,} of the results are from an earlier run" if reused else ""
        return f"A cohort of {len(self.rows):,}: {', '.join(parts)}{earlier}"


def _rounded(cell: Any) -> Any:
    return float(f"{cell:.6g}") if isinstance(cell, float) else cell
