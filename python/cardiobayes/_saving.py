"""The one way in which files are written: whole or not at all, and over others only if asked.

A result is a set of files in a folder that may also hold the user's. One of them, the key, vouches
for the rest. Under a lock, a save goes through these states in the hidden folder .KEY.saving:

1. The files are written into new/ and flushed to the disk. Nothing else has changed.
2. The earlier result's files move into earlier/, the key first.
3. earlier/ is renamed replaced/. This one step decides which of the two results survives.
4. The new files move into place, the key last.

So the folder never shows files of both, and shows the key only beside all the rest. Whatever
stopped a save, the names in the hidden folder say whether to undo step 2 or to finish step 4.
"""

import errno
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import InputError

PathLike = str | os.PathLike[str]
SUMMARY = "summary.json"  # the key of every study's folder
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def replacing(path: PathLike, overwrite: bool) -> Iterator[Path]:
    """A path to write one file to, which becomes `path` if the block succeeds."""
    with _explaining(path):
        _check_free([Path(path)], overwrite)
        target = Path(path).resolve()  # a link stays a link
        target.parent.stat()
        with _staging(target.parent, target.name) as staged:
            written = staged / Path(path).name
            yield written
            _check_free([Path(path)], overwrite)
            _flush(written, target)
            written.replace(target)


@contextmanager
def replacing_files(
    folder: PathLike, key: str, earlier: Callable[[Path], Iterable[Path]], overwrite: bool
) -> Iterator[Path]:
    """An empty folder to write a result in. If the block succeeds, its files move to `folder`.

    Parameters
    ----------
    key : the name of the file that the block always writes, and that readers begin with
    earlier : given `folder`, the paths that an earlier result may have there. They go, even if
        the new result has none of that name.
    """
    target = Path(folder)
    with _explaining(target), _staging(target, key) as staged:
        _check_free(earlier(target), overwrite)
        yield staged
        new = _names(staged, key)
        known = {path.relative_to(target) for path in earlier(target)}
        old = sorted({*known, *new}, key=lambda name: name != Path(key))
        _check_free([target / name for name in old], overwrite)
        for name in new:
            _flush(staged / name, target / name)
            (target / name).parent.mkdir(parents=True, exist_ok=True)
        aside = staged.with_name("earlier")
        aside.mkdir()
        _move([name for name in old if os.path.lexists(target / name)], target, aside)
        aside.rename(staged.with_name("replaced"))


def named(names: Iterable[str]) -> Callable[[Path], list[Path]]:
    """The `earlier` of a result whose files have fixed names."""
    return lambda folder: [folder / name for name in names]


def check_output(folder: PathLike, names: Iterable[str], overwrite: bool) -> Path:
    """Make the folder, and refuse before any work is done what a save would refuse after it."""
    target, paths = Path(folder), named(names)(Path(folder))
    with _explaining(target), _staging(target, SUMMARY):
        _check_free(paths, overwrite)
    return target


def recover(folder: PathLike, key: str = SUMMARY) -> None:
    """Before reading a result: make it whole, if a save was killed while moving its files."""
    work = _work_folder(Path(folder), key)
    if os.path.lexists(work / "earlier") or os.path.lexists(work / "replaced"):
        with _explaining(folder), _staging(Path(folder), key):
            pass


@contextmanager
def _staging(folder: Path, key: str) -> Iterator[Path]:
    from filelock import FileLock

    work = _work_folder(folder, key)
    lock = work.with_suffix(".lock")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(lock):
        try:
            _settle(folder, key)
            (work / "new").mkdir(parents=True)
            yield work / "new"
        finally:
            _settle(folder, key)
            with suppress(OSError):  # Windows removes it on release
                lock.unlink()


def _settle(folder: Path, key: str) -> None:
    """Undo or finish the moves of a save, and clear up. This too may be killed and repeated."""
    work = _work_folder(folder, key)
    if not os.path.lexists(work):
        return
    earlier, replaced, new = work / "earlier", work / "replaced", work / "new"
    if any(path.is_symlink() for path in (work, earlier, replaced, new)):
        raise InputError(f"{work} was not left by a save; remove it")
    whole = new if replaced.exists() else earlier
    _move(_names(whole, key), whole, folder)
    for subfolder in {name.parent for name in _names(replaced, key)} - {Path()}:
        with suppress(OSError):  # unless it is empty
            (folder / subfolder).rmdir()
    shutil.rmtree(work)


def _work_folder(folder: Path, key: str) -> Path:
    return folder / f".{key[-60:]}.saving"  # which fits 255 bytes in any script


def _names(folder: Path, key: str) -> list[Path]:
    """Of all files below the folder, with the key last."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir())
    return sorted(files, key=lambda name: name == Path(key))


def _move(names: Sequence[Path], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source / name, target / name)


def _flush(written: Path, target: Path) -> None:
    """A network disk may admit only now that it is full. A private file stays private."""
    with written.open("rb+") as file:
        os.fsync(file.fileno())
    with suppress(OSError):  # there is no earlier file, or the disk has no permissions
        shutil.copymode(target, written)


def _check_free(paths: Iterable[Path], overwrite: bool) -> None:
    for path in filter(Path.exists, paths):
        if not path.is_file():
            raise InputError(f"cannot write {path}: it is a folder or a device; name a file")
        if not overwrite:
            raise InputError(f"{path} already exists; choose another place, or ask to overwrite")


@contextmanager
def _explaining(target: PathLike) -> Iterator[None]:
    """A writer within another's block names a hidden path, so the outer one explains again."""
    try:
        yield
    except (OSError, _WriteError) as error:
        cause = error if isinstance(error, OSError) else error.__cause__
        assert isinstance(cause, OSError)
        remedy = "free some space, or choose" if cause.errno in _NO_ROOM else "choose"
        raise _WriteError(
            f"cannot write {target}: {cause.strerror or cause}; {remedy} another place"
        ) from cause


class _WriteError(InputError):
    """Its cause is the system's error."""
