"""Voxel grids."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks
from ..errors import InputError

MAX_VOXELS = 1_000_000_000


class Grid:
    """A two- or three-dimensional image in which the voxels of `mask` are tissue.

    Voxel ``index`` has its centre at ``origin + axes @ (spacing * index)``, in millimetres.

    Parameters
    ----------
    mask : true, or not zero, where there is tissue
    spacing : one number, or one per axis
    origin : the centre of the first voxel
    axes : (3, 3) orthonormal; column k is the direction of index k
    data : named arrays whose shape begins with the mask's
    """

    def __init__(
        self,
        mask: ArrayLike,
        spacing: ArrayLike = 1.0,
        origin: ArrayLike = (0.0, 0.0, 0.0),
        axes: ArrayLike | None = None,
        data: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        image = np.asarray(mask)
        if image.ndim not in (2, 3) or not 0 < image.size <= MAX_VOXELS:
            raise InputError(
                f"mask has shape {image.shape}; it needs two or three axes and from 1 to "
                f"{MAX_VOXELS:,} voxels"
            )
        if image.dtype.kind not in "biu":
            image = _checks.finite("mask", image)
        self.mask = np.ascontiguousarray(image, dtype=bool)
        if not self.mask.any():
            raise InputError("mask is false everywhere; mark the voxels that are tissue")
        self.spacing = _checks.one_each(
            "spacing", _checks.positive("spacing", spacing), image.ndim, "axis"
        )
        self.origin = _checks.finite("origin", origin, (3,))
        self.axes = np.eye(3) if axes is None else _checks.finite("axes", axes, (3, 3))
        if not np.allclose(self.axes.T @ self.axes, np.eye(3), atol=1e-4):
            raise InputError("axes must be orthonormal; resample a sheared image first")
        self.data: dict[str, NDArray[Any]] = {k: np.asarray(v) for k, v in (data or {}).items()}
        for name, array in self.data.items():
            if array.shape[: image.ndim] != image.shape:
                raise InputError(
                    f"data[{name!r}] has shape {array.shape}; it must begin with {image.shape}"
                )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mask.shape

    @property
    def points(self) -> _checks.Floats:
        """The centres of the tissue voxels, in the order of ``array[mask]``."""
        return self.position(np.argwhere(self.mask))

    def position(self, index: ArrayLike) -> _checks.Floats:
        """Where (possibly fractional) indices lie, in millimetres."""
        return self.origin + (np.asarray(index) * self.spacing) @ self.axes.T[: self.mask.ndim]

    def __repr__(self) -> str:
        return f"Grid({' × '.join(map(str, self.shape))}, {self.mask.sum():,} tissue voxels)"
