"""Cells and surfaces, chosen by the labels in a mesh's arrays or found from its shape."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Bools, Ints
from ..anatomy.grid import Grid
from ..anatomy.labelling import label_ventricles
from ..anatomy.mesh import Mesh
from ..anatomy.voxel_surface import voxel_boundary
from ..errors import InputError

VENTRICULAR_SURFACES = ("base", "epicardium", "endocardium", "right_endocardium")
MOST_LABELS = 32


def cell_values(domain: Mesh | Grid, name: str) -> NDArray[Any]:
    """An array with one number for each cell, or for each voxel in the grid's shape."""
    if isinstance(domain, Grid):
        values = _scalars(name, domain.data, domain.shape)
    elif name in domain.point_data and name not in domain.cell_data:
        raise InputError(f"{name!r} is a point array; give a cell array")
    else:
        values = _scalars(name, domain.cell_data)
    missing = np.isnan(values) & (domain.mask if isinstance(domain, Grid) else True)
    if missing.any():
        where = ", ".join(map(str, np.argwhere(missing)[0]))
        raise InputError(f"the array {name!r} is NaN at cell {where}; give every cell a value")
    return values


def label_counts(values: NDArray[Any]) -> dict[int, int]:
    """How often each label occurs; empty unless the values are a few whole numbers."""
    labels, counts = np.unique(values, return_counts=True)
    whole = (np.abs(labels.astype(float)) < 2**31) & (labels == labels.astype(float).round())
    if len(labels) > MOST_LABELS or not whole.all():
        return {}
    return dict(zip(labels.astype(int).tolist(), counts.tolist(), strict=True))


def labelled(name: str, labels: NDArray[Any], values: Sequence[float]) -> Bools:
    """Where the array `name` has one of the values, each of which must occur."""
    chosen = np.zeros(labels.shape, bool)
    for value in dict.fromkeys(values):
        with np.errstate(over="ignore"):
            here = labels == value
        if not here.any():
            present = np.unique(labels).tolist()
            listed = ", ".join(f"{label:g}" for label in present[:20]) + "…" * (len(present) > 20)
            raise InputError(f"{name!r} is never {value:g}; its values are {listed}")
        chosen |= here
    return chosen


def labelled_surface(
    domain: Mesh | Grid, boundary: Ints, name: str, values: Sequence[float]
) -> Ints:
    """Labelled facets or triangles, or else the `boundary` faces whose nodes are all labelled."""
    if isinstance(domain, Grid):
        labels = _scalars(name, domain.data, domain.shape)
        return voxel_boundary(domain, labelled(name, labels, values))
    arrays = domain.cell_data | domain.point_data | domain.facet_data
    chosen = labelled(name, _scalars(name, arrays), values)
    if name in domain.facet_data:
        return domain.facets[chosen]
    if name in domain.point_data:
        return boundary[chosen[boundary].all(axis=1)]
    if domain.blocks[0] is boundary:  # a surface mesh, whose cells are the faces
        return boundary[chosen[: len(boundary)]]
    return faces_within(boundary, domain.nodes_of(chosen))


def faces_within(faces: Ints, nodes: Ints) -> Ints:
    return faces[np.isin(faces, nodes).all(axis=1)]


def ventricular_surfaces(domain: Mesh | Grid) -> dict[str, Ints]:
    if isinstance(domain, Grid):
        raise InputError(
            "only a wall of tetrahedra can be labelled, not an image; select each surface by the "
            "label beside it"
        )
    return label_ventricles(domain)


def _scalars(
    name: str, arrays: Mapping[str, NDArray[Any]], shape: tuple[int, ...] | None = None
) -> NDArray[Any]:
    if name not in arrays:
        known = ", ".join(map(repr, arrays)) or "none"
        raise InputError(f"the mesh has no array {name!r}; those that would do are: {known}")
    values = arrays[name]
    shape = shape or values.shape[:1]
    if values.size != np.prod(shape) or values.dtype.kind not in "biuf":
        raise InputError(f"the array {name!r} has shape {values.shape}; give one of single numbers")
    return values.reshape(shape)
