"""The finished pieces of a long job, kept on disk so that it resumes after a kill."""

import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from secrets import token_hex
from typing import Any, Self

from numpy.typing import ArrayLike, NDArray

from .._archive import PathLike, loading_arrays, save_arrays
from .._saving import check_output
from ..errors import InputError
from .arithmetic import arithmetic
from .digest import digest

FORMAT_VERSION = 1
EVERY = 2.0  # s; pieces that finish sooner after one another share a file
_KIND, _FILES = "checkpoint", "checkpoint-{job}-*.npz"

Arrays = dict[str, NDArray[Any]]


class Checkpoint:
    """Files are only ever added, each whole, so two runs may share a folder.

    Parameters
    ----------
    folder : None keeps nothing
    inputs : all that the pieces depend on, besides what their names say. Pieces from other inputs,
        or from other software or instructions, are not seen.
    """

    def __init__(self, folder: PathLike | None, *inputs: Any) -> None:
        self._folder = None if folder is None else check_output(folder, (), False)
        self._unsaved: dict[str, ArrayLike] = {}
        self._saved_at = -EVERY
        self.finished: dict[str, Arrays] = {}  # by name, as they were at the start
        if self._folder:
            self._files = _FILES.format(job=digest(arithmetic(), *inputs)[:32])
            for file in sorted(self._folder.glob(self._files)):
                with suppress(InputError):  # a damaged file's pieces are done again
                    self.finished |= read_pieces(file)

    def add(self, name: str, arrays: Mapping[str, ArrayLike]) -> None:
        if self._folder:
            self._unsaved |= {f"{name}.{part}": array for part, array in arrays.items()}
            if time.monotonic() > self._saved_at + EVERY:
                self._save()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._save()

    def _save(self) -> None:
        if self._folder and self._unsaved:
            folder = check_output(self._folder, (), False)  # another run may have cleared up
            file = folder / self._files.replace("*", token_hex(6))
            save_arrays(file, _KIND, FORMAT_VERSION, self._unsaved)
            self._unsaved, self._saved_at = {}, time.monotonic()


def read_pieces(file: Path) -> dict[str, Arrays]:
    pieces: dict[str, Arrays] = defaultdict(dict)
    with loading_arrays(file, _KIND, FORMAT_VERSION) as arrays:
        for key, array in arrays.items():
            name, _, part = key.rpartition(".")
            if name:
                pieces[name][part] = array
    return dict(pieces)


def discard_checkpoint(folder: Path) -> None:
    """Once the job's result is saved. Other files stay, and then so does the folder."""
    with suppress(OSError):
        for file in folder.glob(_FILES.format(job="*")):
            file.unlink(missing_ok=True)
        folder.rmdir()
