"""NIfTI label images, in which every voxel that is not zero is tissue."""

import math
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..anatomy.grid import MAX_VOXELS, Grid
from ..errors import InputError
from .mesh_bytes import CUT_SHORT, MAX_COMPRESSION, MAX_FILE_BYTES, checked_size

MAX_LABELS = 255
# By the low three bits of the header's xyzt_units.
_UNITS = {1: "m", 3: "um"}


def read(path: Path) -> tuple[Grid, str]:
    """The grid in the image's world frame, with ``data["labels"]``, and the header's unit."""
    import nibabel
    from nibabel.filebasedimages import ImageFileError
    from nibabel.spatialimages import HeaderDataError

    room = checked_size(path) * (MAX_COMPRESSION if path.suffix.lower() == ".gz" else 1)
    try:
        image = nibabel.load(path, mmap=False)
        if not isinstance(image, nibabel.Nifti1Image):
            raise ImageFileError("it holds no volume")
        _check_header(tuple(map(int, image.shape)), image.get_data_dtype(), room)
        values = np.asarray(image.dataobj).reshape(image.shape[:3])
    except InputError:
        raise
    except (ImageFileError, HeaderDataError) as error:
        cause = str(error).replace(str(path), path.name)
        raise InputError(f"it is not a NIfTI image ({cause}); export it again") from None
    except (OSError, EOFError, ValueError, OverflowError, zlib.error):
        raise InputError(f"its voxels cannot be read; {CUT_SHORT}") from None

    header = image.header
    affine = image.affine
    if not (header["sform_code"] or header["qform_code"]):  # the standard's plain scaling
        affine = np.diag([*header["pixdim"][1:4], 1.0])
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    if not (np.isfinite(spacing) & (spacing > 0)).all():
        raise InputError(f"its voxels measure {spacing.tolist()}; set their size in its header")
    labels = _labels(values)
    grid = Grid(
        labels, spacing[: labels.ndim], affine[:3, 3], affine[:3, :3] / spacing, {"labels": labels}
    )
    return grid, _UNITS.get(int(header["xyzt_units"]) & 7, "mm")


def _check_header(shape: tuple[int, ...], dtype: np.dtype[np.generic], room: int) -> None:
    voxels = math.prod(shape)
    if len(shape) < 2 or math.prod(shape[3:]) != 1 or dtype.kind not in "iuf":
        raise InputError(f"it has shape {shape} and type {dtype}; save one volume of labels")
    if not 0 < voxels <= MAX_VOXELS or voxels * dtype.itemsize > MAX_FILE_BYTES:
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
