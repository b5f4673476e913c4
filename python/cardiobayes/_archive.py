"""Versioned archives of arrays."""

import stat
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _checks
from ._arrays import ZIP_ERRORS, DamageError, is_bomb, member_array
from ._saving import PathLike as PathLike
from ._saving import replacing
from .errors import InputError

#: What using a JSON document can raise, if it is not of the expected shape.
MISSHAPEN = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def save_arrays(
    path: PathLike, kind: str, version: int, arrays: Mapping[str, Any], overwrite: bool = False
) -> None:
    """Write NumPy's npz format, under exactly the name given."""
    # The labels come last, so that an archive whose list of contents is cut short lacks them.
    labelled: dict[str, Any] = {**arrays, "kind": kind, "format_version": version}
    with replacing(path, overwrite) as temporary, temporary.open("wb") as file:
        np.savez(file, **labelled)


def _intact_arrays(path: PathLike) -> dict[str, NDArray[Any]]:
    if not stat.S_ISREG((status := Path(path).stat()).st_mode):
        raise DamageError("it is a folder or a device")
    with Path(path).open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
        except ZIP_ERRORS as error:
            raise DamageError(error) from None
        members = archive.infolist()
        if is_bomb(status.st_size, sum(member.file_size for member in members)) or any(
            member.compress_type > zipfile.ZIP_DEFLATED for member in members
        ):
            raise DamageError("it is packed as no such file is")
        return {
            n.removesuffix(".npy"): member_array(archive, n, "biufU") for n in archive.namelist()
        }


@contextmanager
def loading_arrays(path: PathLike, kind: str, version: int) -> Iterator[dict[str, NDArray[Any]]]:
    """The arrays of such a file. A missing or misshapen one is reported as damage."""
    name, wanted = Path(path).name, _with_article(kind)
    advice = "; copy or build it again"
    try:
        arrays = _intact_arrays(path)
        found, written = str(arrays["kind"]), arrays["format_version"].tolist()
        if found != kind:
            advice = f"; give the file of {wanted}"
            raise ValueError(f"it holds {_with_article(found)}")
        if _checks.whole("its format", written, 1) > version:
            advice = "; upgrade cardiobayes"
            raise ValueError(f"its format, {written}, is newer than this release's")
        advice = " (if it is damaged, copy or build it again)"
        with np.errstate(all="ignore"):  # what overflows is refused as not finite
            yield arrays
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}; check the path") from None
    except KeyError as error:
        raise InputError(
            f"{name} is not a whole {kind}: it lacks {error}; build it again"
        ) from None
    except (ValueError, TypeError, MemoryError) as error:
        raise InputError(f"{name} cannot be read as {wanted}: {error}{advice}") from None


@contextmanager
def trying(part: str) -> Iterator[None]:
    """Within `loading_arrays`, check a part with no fixed shape, such as JSON, by using it."""
    try:
        yield
    except InputError:
        raise
    except MISSHAPEN:
        raise DamageError(f"its {part} is not as it was written") from None


def _with_article(noun: str) -> str:
    return f"{'an' if noun.startswith(tuple('aeiou')) else 'a'} {noun}"
