"""The files of a mapping system's export, in a folder or a ZIP archive.

Members are read in place and only by the names that the listing gave, so nothing is written and
no name inside an export can reach a file outside it.
"""

import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .._arrays import ZIP_ERRORS, is_bomb
from ..errors import InputError
from .files import checked_size

MAX_FILE_BYTES = 256_000_000
MAX_FILES = 2_000_000
MAX_DEPTH = 3

_OTHER_ARCHIVES = {
    b"7z\xbc\xaf\x27\x1c": "7-Zip",
    b"Rar!\x1a\x07": "RAR",
    b"\x1f\x8b\x08": "gzip",
    b"\xfd7zXZ": "xz",
}
_LEAVES_FOLDER = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)")
_UNPACK = "unpack it and give the folder"


class ExportFiles:
    """Files by their path within the export, with forward slashes."""

    def __init__(
        self, entries: dict[str, Path] | dict[str, zipfile.ZipInfo], archive: zipfile.ZipFile | None
    ) -> None:
        self._entries = entries
        self._archive = archive

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def matching(self, pattern: str) -> list[str]:
        """The paths whose last part matches a regular expression, in any letter case."""
        matches = re.compile(pattern, re.IGNORECASE).fullmatch
        # macOS adds a hidden twin of each file to archives and removable drives.
        return sorted(
            name
            for name in self._entries
            if matches(last := name.rpartition("/")[2]) and not last.startswith(".")
        )

    def text(self, name: str, head: int | None = None) -> str:
        """A file as text, or only its first `head` bytes."""
        return self.data(name, head).decode("utf-8-sig", errors="replace")

    def data(self, name: str, head: int | None = None) -> bytes:
        entry = self._entries[name]
        if isinstance(entry, Path) and not entry.is_file():  # a pipe would wait for ever
            raise InputError(f"{name}: it is not a regular file; copy the export again")
        if head is None:
            head = entry.stat().st_size if isinstance(entry, Path) else entry.file_size
            check_size(f"{name}: it", head, MAX_FILE_BYTES)
        try:
            if isinstance(entry, Path):
                stream = entry.open("rb")
            else:
                assert self._archive is not None
                stream = self._archive.open(entry)  # type: ignore[assignment]
            with stream:
                return stream.read(head)
        except ZIP_ERRORS as error:
            raise InputError(f"{name}: it is unreadable ({error}); copy the export again") from None


def file_text(path: Path, head: int | None = None) -> str:
    """A file on its own, read as an export's are."""
    checked_size(path)
    return ExportFiles({path.name: path}, None).text(path.name, head)


def check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{name} holds {size / 1e6:,.0f} MB, and the limit is {limit / 1e6:,.0f} MB; "
            "save the map's points alone"
        )


def is_archive(start: bytes) -> bool:
    """Whether these first bytes of a file open an archive of any kind."""
    return start.startswith((b"PK\x03\x04", b"PK\x05\x06")) or _other_archive(start) is not None


def folder_files(folder: Path, depth: int = MAX_DEPTH) -> ExportFiles:
    """The files down to `depth` folders below this one."""
    entries: dict[str, Path] = {}
    for parent, children, names in os.walk(folder):
        here = Path(parent)
        parts = here.relative_to(folder).parts
        prefix = "".join(f"{part}/" for part in parts)
        if len(parts) >= depth:
            children.clear()
        if len(entries) + len(names) > MAX_FILES:
            raise InputError(f"it holds over {MAX_FILES:,} files; give the folder of one export")
        entries.update((prefix + name, here / name) for name in names)
    return ExportFiles(entries, None)


@contextmanager
def archive_files(path: Path) -> Iterator[ExportFiles]:
    with checked_zip(path) as archive:
        members = [member for member in archive.infolist() if not member.filename.endswith("/")]
        yield ExportFiles({_forward(member.filename): member for member in members}, archive)


def checked_zip(path: Path) -> zipfile.ZipFile:
    """Open a ZIP archive whose directory shows nothing unsafe or unreadable."""
    with path.open("rb") as file:
        kind = _other_archive(file.read(512))
    if kind:
        raise InputError(f"it is a {kind} archive, and only ZIP is read in place; {_UNPACK}")
    try:
        archive = zipfile.ZipFile(path)
    except ZIP_ERRORS:
        raise InputError("the archive is truncated or damaged; copy it again") from None
    for member in archive.infolist():
        if fault := _fault(member):
            archive.close()
            raise InputError(f"the archive's member {member.filename!r} {fault}")
    return archive


def _fault(member: zipfile.ZipInfo) -> str | None:
    if _LEAVES_FOLDER.search(_forward(member.filename)):
        return "has a path that leaves its folder, which no real export has; export it again"
    if member.flag_bits & 1:
        return f"is protected by a password; {_UNPACK}"
    # zipfile puts no bound on what the other methods expand to.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return f"is packed by a method other than Deflate; {_UNPACK}"
    if is_bomb(member.compress_size, member.file_size):
        return (
            f"would expand from {member.compress_size:,} to {member.file_size:,} bytes, as a "
            f"decompression bomb does; if you trust it, {_UNPACK}"
        )
    return None


def _forward(name: str) -> str:
    return name.replace("\\", "/")


def _other_archive(start: bytes) -> str | None:
    if start[257:262] == b"ustar":
        return "tar"
    return next((kind for mark, kind in _OTHER_ARCHIVES.items() if start.startswith(mark)), None)
