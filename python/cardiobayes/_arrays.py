"""NumPy's npy and npz files, read without trusting them."""

import math
import re
import zipfile
import zlib
from typing import IO, Any

from numpy.lib import format as npy
from numpy.typing import NDArray

#: What `zipfile` raises on a damaged archive.
ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)
# Exported text packs by a factor of under 100. Deflate's ceiling, which bombs reach, is 1,032.
MAX_EXPANSION = 300
_HARMLESS_BYTES = 16_000_000
_LONGEST_HEADER = 10_000  # as in NumPy
_LAST_CHARACTER = 0x10FFFF


class DamageError(ValueError):
    """The message is the cause alone, since the remedy depends on what the file was for."""


def is_bomb(packed: int, unpacked: int) -> bool:
    return unpacked > max(_HARMLESS_BYTES, MAX_EXPANSION * packed)


def declared_values(file: IO[bytes], size: int, kinds: str) -> int:
    """The length of the array in `size` bytes, if it fits them and its type is among `kinds`."""
    # NumPy would warn of old spellings as it parsed them.
    header = file.read(_LONGEST_HEADER)[10:].partition(b"}")[0].decode("latin-1")
    if not re.search(rf"descr\W+[{kinds}]\d", header) or re.search(r"\\|\d[A-KM-Za-z]", header):
        raise DamageError("an array has no valid header, or is not of real numbers")
    file.seek(0)
    try:
        is_old = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0)(file)
    except Exception:  # NumPy hands the header to Python's parser, and passes on what that raises
        raise DamageError("an array has no valid header") from None
    fits = all(type(length) is int and 0 <= length < 2**63 for length in shape)
    if not fits or dtype.kind not in kinds or math.prod(shape) * max(dtype.itemsize, 1) > size:
        raise DamageError("an array is cut short, or its header is wrong")
    file.seek(0)
    return math.prod(shape)


def member_array(archive: zipfile.ZipFile, name: str, kinds: str) -> NDArray[Any]:
    try:
        with archive.open(name) as file:
            declared_values(file, archive.getinfo(name).file_size, kinds)
            array = npy.read_array(file, allow_pickle=False)
            if file.read(1):  # and only at the end is the checksum compared
                raise DamageError("an array is longer than it declares")
    except ZIP_ERRORS as error:
        raise DamageError(f"{name}: {str(error) or 'it is cut short'}") from None
    if array.dtype.kind == "U":
        characters = array.ravel().view(array.dtype.byteorder + "u4")
        if characters.max(initial=0) > _LAST_CHARACTER:
            raise DamageError(f"{name}: its text is not Unicode")
    return array
