"""Fibres as a user names them: an array of the mesh, one direction, or a rule."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._checks import Floats, Ints
from ..anatomy.fibres import is_placeholder
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..anatomy.rule_based import rule_based_fibres
from ..errors import InputError
from ..mapping.lat_map import name_key
from .selections import VENTRICULAR_SURFACES, ventricular_surfaces

RULE_BASED = "rule-based"


def choose_fibres(
    domain: Mesh | Grid,
    given: str | ArrayLike,
    surfaces: Mapping[str, Ints] | None = None,
    **angles: float,
) -> str | ArrayLike:
    """What `Case.fibres` takes. An array that only poses as fibres is refused."""
    if not isinstance(given, str):
        if np.shape(given) == (3,) and not np.any(given):
            raise InputError("the direction is zero; give one such as [1, 0, 0]")
        return given
    if given == RULE_BASED:
        return _by_rule(domain, surfaces or {}, angles)
    arrays = vector_arrays(domain)
    if given not in arrays:
        known = ", ".join(map(repr, arrays)) or "none"
        raise InputError(
            f"the mesh has no array of vectors named {given!r}; give one that it has ({known}), "
            f'"{RULE_BASED}", or one direction such as [1, 0, 0]'
        )
    if holds_tensors(arrays[given]):
        raise InputError(
            f"{given!r} holds symmetric tensors, not directions; give their leading eigenvectors"
        )
    if is_placeholder(arrays[given]):
        raise InputError(
            f"every vector of {given!r} is the same, as a converter's placeholder is; give "
            f'"{RULE_BASED}", or no fibres for isotropic tissue, or, if one direction is meant, '
            "that direction, as in [1, 0, 0]"
        )
    return given


def vector_arrays(domain: Mesh | Grid) -> dict[str, NDArray[Any]]:
    """The arrays that are shaped like fibres, with a row for each node, cell or tissue voxel."""
    if isinstance(domain, Grid):
        return {k: v[domain.mask] for k, v in domain.data.items() if v.shape == (*domain.shape, 3)}
    arrays = domain.point_data | domain.cell_data
    return {k: v for k, v in arrays.items() if v.shape[1:] in ((2,), (3,), (6,), (9,))}


def holds_tensors(rows: NDArray[Any]) -> bool:
    """Six or nine columns are a fibre and its sheet, unless they spell conductivity tensors."""
    if rows.shape[1] not in (6, 9):
        return False
    sample = rows[:: 1 + len(rows) // 1000]
    sample = sample[np.isfinite(sample).all(axis=1) & sample.any(axis=1)].astype(float)
    as_vtk = [0, 3, 5, 3, 1, 4, 5, 4, 2]
    matrices = (sample[:, as_vtk] if rows.shape[1] == 6 else sample).reshape(-1, 3, 3)
    return bool(
        len(matrices)
        and np.allclose(matrices, matrices.swapaxes(1, 2), 0, 1e-4 * np.abs(matrices).max())
        and (np.linalg.eigvalsh(matrices) > 0).all()
    )


def _by_rule(domain: Mesh | Grid, surfaces: Mapping[str, Ints], angles: dict[str, float]) -> Floats:
    if isinstance(domain, Grid) or domain.cells.shape[1] != 4:
        raise InputError(
            f"rule-based fibres need a wall of tetrahedra, not {domain!r}; give an array of "
            "fibres, or none for isotropic tissue"
        )
    by_key = {name_key(name): triangles for name, triangles in surfaces.items()}
    sides = {n: by_key[name_key(n)] for n in VENTRICULAR_SURFACES if name_key(n) in by_key}
    if not {"endocardium", "epicardium"} <= sides.keys():
        sides = ventricular_surfaces(domain)
    elif "right_endocardium" not in sides:
        # A right ventricle needs its fibres even if the case has no use for its surface.
        with suppress(InputError):
            sides = ventricular_surfaces(domain) | sides
    return rule_based_fibres(domain, sides, **angles)
