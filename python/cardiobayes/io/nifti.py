"""NIfTI label images, in which every voxel that is not zero is tissue."""

import gzip
import logging
import math
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..anatomy.grid import MAX_VOXELS, Grid
from ..errors import InputError
from .files import MAX_FILE_BYTES, checked_size
from .mesh_bytes import CUT_SHORT, MAX_COMPRESSION

MAX_LABELS = 255
# By the low three bits of the header's xyzt_units.
_UNITS = {1: "m", 3: "um"}


def read(path: Path) -> tuple[Grid, str]:
    """The grid in the image's world frame, with ``data["labels"]``, and the header's unit."""
    from nibabel.arrayproxy import ArrayProxy
    from nibabel.spatialimages import HeaderDataError

    packed = path.suffix.lower() == ".gz"
    room = checked_size(path) * (MAX_COMPRESSION if packed else 1)
    try:
        with gzip.open(path) if packed else path.open("rb") as file:
            header = _header(file)
            shape = header.get_data_shape()
            _check_header(shape, header.get_data_dtype(), room)
            values = np.asarray(ArrayProxy(file, header, mmap=False)).reshape(shape[:3])
        affine = np.diag([*header["pixdim"][1:4], 1.0])  # the standard's plain scaling
        if header["sform_code"] or header["qform_code"]:
            affine = header.get_best_affine()
    except InputError:
        raise
    except HeaderDataError as error:
        raise InputError(f"it is not a NIfTI image ({error}); export it again") from None
    except (OSError, EOFError, ValueError, OverflowError, zlib.error):
        raise InputError(f"its voxels cannot be read; {CUT_SHORT}") from None

    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    if not (np.isfinite(spacing) & (spacing > 0)).all():
        raise InputError(f"its voxels measure {spacing.tolist()}; set their size in its header")
    labels = _labels(values)
    grid = Grid(
        labels, spacing[: labels.ndim], affine[:3, 3], affine[:3, :3] / spacing, {"labels": labels}
    )
    return grid, _UNITS.get(int(header["xyzt_units"]) & 7, "mm")


def _header(file: Any) -> Any:
    """`nibabel.load` would print each repair that it makes, and parse extensions we do not use."""
    from nibabel import Nifti1Header, Nifti2Header

    start = file.read(Nifti2Header.sizeof_hdr)
    kind = next((k for k in (Nifti1Header, Nifti2Header) if k.may_contain_header(start)), None)
    if kind is None:
        raise InputError("it is not a NIfTI image, by its first bytes; export it again")
    header, silent = kind(start[: kind.sizeof_hdr], check=False), logging.Logger("nifti")
    silent.disabled = True
    header.check_fix(silent)
    header["vox_offset"] = max(header["vox_offset"], kind.single_vox_offset)
    return header


def _check_header(shape: tuple[int, ...], dtype: np.dtype[np.generic], room: int) -> None:
    voxels = math.prod(shape)
    if len(shape) < 2 or math.prod(shape[3:]) != 1 or dtype.kind not in "iuf":
        raise InputError(f"it has shape {shape} and type {dtype}; save one volume of labels")
    if min(shape) < 1 or voxels > MAX_VOXELS or voxels * dtype.itemsize > MAX_FILE_BYTES:
        raise InputError(
            f"it declares {voxels:,} voxels, and the limits are {MAX_VOXELS:,} voxels and "
            f"{MAX_FILE_BYTES >> 30} GiB; crop it to the heart"
        )
    if voxels * dtype.itemsize > room:
        raise InputError(f"it declares {voxels:,} voxels but has no room for them; {CUT_SHORT}")


def _labels(values: NDArray[Any]) -> NDArray[Any]:
    remedy = "give a segmentation, and resample one only by nearest neighbour"
    if values.dtype.kind == "f":
        # Some tools mark the background with NaN, and a scaled header leaves rounding errors.
        values = np.nan_to_num(values, nan=0.0)
        whole = np.rint(values).clip(-(2**30), 2**30)
        if (fractional := np.abs(values - whole) > 1e-3).any():
            raise InputError(f"it holds {values[fractional][0]:.4g}, which is no label; {remedy}")
        values = whole.astype(np.int32)
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    sample = values.ravel()[:: values.size // 1_000_000 | 1]
    if len(np.unique(sample[sample != 0])) > MAX_LABELS:
        raise InputError(f"it holds over {MAX_LABELS} different values, as a scan does; {remedy}")
    if not values.any():
        raise InputError("every voxel is zero; give a segmentation that marks the tissue")
    return values
