"""Making the folder of an output, without harm to an earlier one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .._archive import PathLike
from ..errors import InputError


def claim_folder(folder: PathLike, overwrite: bool, files: Iterable[str]) -> Path:
    """Create a result's folder, refusing to replace an earlier result unasked."""
    target = Path(folder)
    try:
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {target}: {error.strerror}") from None
    for name in files:
        if (target / name).exists() and not overwrite:
            raise InputError(
                f"{target} holds a {name} already; choose another folder, or ask to overwrite"
            )
    return target


@contextmanager
def explaining(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror or error}") from None
