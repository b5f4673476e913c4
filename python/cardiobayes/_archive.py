"""Versioned archives of arrays."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from ._saving import PathLike as PathLike
from ._saving import replacing
from .errors import InputError


def save_arrays(
    path: PathLike, kind: str, version: int, arrays: Mapping[str, Any], overwrite: bool = False
) -> None:
    """Write NumPy's npz format, under exactly the name given."""
    # The labels come last, so that an archive whose list of contents is cut short lacks them.
    labelled: dict[str, Any] = {**arrays, "kind": kind, "format_version": version}
    with replacing(path, overwrite) as temporary, temporary.open("wb") as file:
        np.savez(file, **labelled)


def _intact_arrays(path: PathLike) -> dict[str, NDArray[Any]]:
    try:
        with Path(path).open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
            # NumPy trusts an array's header, and may never read as far as the checksum.
            if archive.zip and archive.zip.testzip():
                raise zipfile.BadZipFile("a checksum is wrong")
            return dict(archive)
    except (RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{str(error) or 'it is cut short'}; copy or build it again") from None


@contextmanager
def loading_arrays(path: PathLike, kind: str, version: int) -> Iterator[dict[str, NDArray[Any]]]:
    """The arrays of such a file. A missing or misshapen one is reported as damage."""
    name = Path(path).name
    try:
        arrays = _intact_arrays(path)
        found, written = str(arrays["kind"]), int(arrays["format_version"])
        if found != kind:
            raise ValueError(f"it holds a {found}")
        if written > version:
            raise ValueError(f"its format, {written}, is newer than this release's; upgrade")
        yield arrays
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from None
    except KeyError as error:
        raise InputError(
            f"{name} is not a whole {kind}: it lacks {error}; build it again"
        ) from None
    except (ValueError, TypeError, MemoryError) as error:
        raise InputError(f"{name} cannot be read as a {kind}: {error}") from None
