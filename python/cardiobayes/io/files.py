"""What every reader does first: say which file is at fault, and see that it can be read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..errors import InputError

MAX_FILE_BYTES = 4 * 2**30


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Put the file's name before the message of any refusal.

    A file's numbers may overflow as they are converted. That passes quietly here, so a reader must
    judge its numbers after its arithmetic.
    """
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError as error:
        raise InputError(f"{path.name}: {str(error).removeprefix(f'{path.name}: ')}") from None
    except OSError as error:
        raise InputError(f"{path.name}: {error.strerror or error}; check the file") from None


def checked_size(path: Path) -> int:
    if path.is_dir():
        raise InputError("it is a folder; name the file inside it")
    if not path.is_file():
        raise InputError(f"there is no such file in {path.absolute().parent}; check the path")
    size = path.stat().st_size
    if size == 0:
        raise InputError("it is empty; copy or export it again")
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"it has {size / 2**30:.1f} GiB, and the limit is {MAX_FILE_BYTES >> 30} GiB; "
            "coarsen the mesh or save it in a binary format"
        )
    return size
