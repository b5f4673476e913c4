"""Guesses at what a mesh's arrays mean, for a starter case file."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..errors import InputError
from ..mapping.lat_map import name_key
from .fibre_choice import choose_fibres, vector_arrays
from .heart import flat_fibres
from .selections import label_counts

MOST_TISSUES = 16
THICKEST_WALL = 20.0  # mm

# In order of preference.
_REGION_NAMES = ("region", "tissue", "material", "label", "tag", "scar", "physical", "ref", "attr")
_FIBRE_NAMES = re.compile(r"fib(re|er)|^f0?$|longitudinal")
_SURFACE_NAMES = {
    "right_endocardium": r"(?=.*endo)(?=.*(\br\b|rv|right))|^rv$|^right( ventricle)?$",
    "endocardium": r"endo(?! ?ring)|^lv$|^left( ventricle)?$",
    "epicardium": r"epi(?! ?ring)",
    "base": r"^bas(e|al)\b",
}


def surface_meant(name: str) -> str | None:
    """The ventricular surface that a name such as "LV endo" stands for."""
    key = name_key(name)
    return next((s for s, pattern in _SURFACE_NAMES.items() if re.search(pattern, key)), None)


def named_facets(mesh: Mesh) -> dict[str, str]:
    """For each ventricular surface that the file marks as a group of its own, that array."""
    found: dict[str, list[str]] = {}
    for name, values in mesh.facet_data.items():
        if (surface := surface_meant(name)) and set(label_counts(values)) == {0, 1}:
            found.setdefault(surface, []).append(name)
    return {surface: names[0] for surface, names in found.items() if len(names) == 1}


def region_array(domain: Mesh | Grid) -> tuple[str, NDArray[Any]] | None:
    """The likeliest array of tissue labels, with a value for each cell or tissue voxel."""
    if isinstance(domain, Grid):
        arrays = {name: values[domain.mask] for name, values in domain.data.items()}
    else:
        arrays = domain.cell_data
    for word in _REGION_NAMES:
        for name, values in arrays.items():
            named = word in name_key(name) and values.size == len(values)
            if named and 1 < len(label_counts(values)) <= MOST_TISSUES:
                return name, values.ravel()
    return None


def cavities(grid: Grid, name: str) -> list[int]:
    """The labels that are too thick for a wall, the one with most wall round it first."""
    from scipy.ndimage import binary_dilation, distance_transform_edt, find_objects

    box = find_objects(grid.mask.view(np.uint8))[0]
    labels, mask = np.pad(grid.data[name].reshape(grid.shape)[box], 1), np.pad(grid.mask[box], 1)
    regions = {label: mask & (labels == label) for label in label_counts(labels[mask])}
    thick = [
        label
        for label, region in regions.items()
        if 2 * distance_transform_edt(region, grid.spacing).max()
        > THICKEST_WALL + grid.spacing.max()
    ]
    wall = mask & ~np.isin(labels, thick)
    if not wall.any():
        return []
    return sorted(thick, key=lambda label: -np.sum(binary_dilation(regions[label]) & wall))


def fibre_array(
    domain: Mesh | Grid, labels: NDArray[Any] | None
) -> tuple[str | None, list[int], str]:
    """An array of real fibres, the labels whose cells all lack one, and else why there is none."""
    arrays = {k: v for k, v in vector_arrays(domain).items() if _FIBRE_NAMES.search(name_key(k))}
    reason = "the file has no fibres"
    for name, vectors in arrays.items():
        bath = _bath(domain, name, vectors, labels)
        count = len(domain.points) if isinstance(domain, Grid) else domain.n_cells
        silent = np.zeros(count, bool) if labels is None else np.isin(labels, bath)
        try:
            flat_fibres(domain, choose_fibres(domain, name), silent)
        except InputError as error:
            reason = str(error).partition(";")[0]
        else:
            return name, bath, ""
    return None, [], reason


def _bath(
    domain: Mesh | Grid, name: str, vectors: NDArray[Any], labels: NDArray[Any] | None
) -> list[int]:
    """openCARP marks bath by a zero vector. Lines have none either, and do conduct."""
    if labels is None or (isinstance(domain, Mesh) and name not in domain.cell_data):
        return []
    zero = np.count_nonzero(vectors[:, :3], axis=1) == 0
    if isinstance(domain, Mesh):
        zero &= np.concatenate([np.full(len(b), b.shape[1] > 2) for b in domain.blocks])
    return [label for label in label_counts(labels) if zero[labels == label].all()]
