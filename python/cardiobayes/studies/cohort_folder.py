"""A cohort's folder, which one driver at a time writes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from .._saving import SUMMARY, PathLike, check_output, named, recover, replacing, replacing_files
from ..errors import InputError
from ..io.documents import document_text, loading_document, save_document
from ..jobs.arithmetic import arithmetic
from ..jobs.digest import digest
from .cohort_work import Outcome

FORMAT_VERSION = 1
TABLE, INDEX, RESULTS, RECORD = "cohort.csv", "cohort.json", "results", "record.json"


@dataclass(frozen=True)
class Finished:
    """A case's result. `record` says what it came from, and what it says of a population."""

    summary: dict[str, Any]
    record: dict[str, Any]

    @classmethod
    def load(cls, folder: Path) -> "Finished":
        recover(folder)
        with loading_document(folder / RECORD, "cohort record", FORMAT_VERSION) as record:
            summary = (folder / SUMMARY).read_bytes()
            if _checksum(summary) != record["summary"]:
                raise InputError(f"it is not the record of the {SUMMARY} beside it")
            keys = "inputs", "options", "arithmetic", "evidence"
            return cls(json.loads(summary), {key: record[key] for key in keys})


def read_index(folder: Path) -> dict[str, Any]:
    """The last run's options, the ids with a result in the table, and the table's checksums."""
    with loading_document(folder / INDEX, "cohort", FORMAT_VERSION) as index:
        lists = {key: [str(item) for item in index[key]] for key in ("ids", "tables")}
        return {"options": dict(index["options"]), **lists}


class CohortFolder:
    def __init__(self, path: Path, options: dict[str, Any], overwrite: bool) -> None:
        """Refuses now what would be refused after the work."""
        self.path, self._options, self._overwrite = path, options, overwrite
        self._index: dict[str, Any] = {"options": options, "ids": [], "tables": []}
        try:
            if (path / INDEX).exists():
                self._index = read_index(path)
        except InputError as error:
            if not overwrite:
                raise InputError(f"{error}, or ask to overwrite") from None
        self.finished: dict[str, Finished] = {}
        self.protected: set[str] = set()
        self._find_results()
        changed = [
            key for key, value in options.items() if self._index["options"].get(key) != value
        ]
        if changed and self.protected:
            was = ", ".join(f"{key} = {self._index['options'].get(key)}" for key in changed)
            raise InputError(
                f"{path} was begun with {was}; give the same to resume it, choose another folder, "
                "or ask to overwrite"
            )
        if not self._may_replace_table():
            raise InputError(
                f"{path} holds a {TABLE} that was changed, or that no cohort wrote; rename it, or "
                "ask to overwrite"
            )
        self._save_index(options=options)

    def add(self, outcome: Outcome) -> None:
        from .result import Result

        record = {
            "inputs": outcome.inputs,
            "options": self._options,
            "arithmetic": digest(arithmetic()),
            "summary": _checksum(outcome.files[SUMMARY]),
            "evidence": outcome.evidence,
        }
        folder, own = self.path / RESULTS / outcome.id, named([*Result.FILES, RECORD])
        with replacing_files(folder, SUMMARY, own, self._overwrite) as staged:
            for name, content in outcome.files.items():
                (staged / name).write_bytes(content)
            text = document_text("cohort record", FORMAT_VERSION, record)
            (staged / RECORD).write_text(text, "utf-8")
        self.finished[outcome.id] = Finished(json.loads(outcome.files[SUMMARY]), record)

    def withdraw(self, name: str) -> None:
        """Undo `add`."""
        from .result import Result

        folder = self.path / RESULTS / name
        for file in (SUMMARY, RECORD, *Result.FILES):
            (folder / file).unlink(missing_ok=True)
        with suppress(OSError):  # unless it holds the user's files
            folder.rmdir()

    def save_table(self, table: bytes, ids: list[str]) -> None:
        # The index goes first and knows both tables, so a kill in between leaves no stranger.
        may_replace = self._may_replace_table()
        self._save_index(
            ids=ids, tables=[*self._table_checksum(), _checksum(table)][not may_replace :]
        )
        with replacing(self.path / TABLE, may_replace) as file:
            file.write_bytes(table)

    def _find_results(self) -> None:
        for folder in filter(Path.is_dir, (self.path / RESULTS).glob("*")):
            with suppress(InputError):
                own = Finished.load(folder)
                # A result from another release or processor stands, unless asked.
                outdated = self._overwrite and own.record["arithmetic"] != digest(arithmetic())
                if own.record["options"] == self._options and not outdated:
                    self.finished[folder.name] = own
            if not self._overwrite and any(folder.glob("[!.]*")):
                self.protected.add(folder.name)

    def _table_checksum(self) -> list[str]:
        table = self.path / TABLE
        return [_checksum(table.read_bytes())] if table.is_file() else []

    def _may_replace_table(self) -> bool:
        return self._overwrite or {*self._table_checksum()} <= {*self._index["tables"]}

    def _save_index(self, **changes: Any) -> None:
        self._index |= changes
        save_document(self.path / INDEX, "cohort", FORMAT_VERSION, self._index, overwrite=True)


@contextmanager
def driving(folder: PathLike, options: dict[str, Any], overwrite: bool) -> Iterator[CohortFolder]:
    """The system frees the lock however its holder ends."""
    from filelock import FileLock, Timeout

    path = check_output(folder, [TABLE, INDEX], overwrite=True)
    try:
        lock = FileLock(path / ".cohort.lock").acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"another run is at work in {path}; let it finish, or choose another folder"
        ) from None
    with lock:
        yield CohortFolder(path, options, overwrite)


def _checksum(content: bytes) -> str:
    """Whatever the line ends, which copying between systems may change."""
    return sha256(content.replace(b"\r\n", b"\n")).hexdigest()
