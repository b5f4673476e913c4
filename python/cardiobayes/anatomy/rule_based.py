"""Ventricular fibres from a rule: the helix angle is linear in a harmonic depth."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats, Ints
from ..errors import InputError
from . import fem
from .helix import ENDOCARDIAL_ANGLE, EPICARDIAL_ANGLE, helical_fibres
from .labelling import label_ventricles
from .long_axis import long_axis
from .mesh import Mesh
from .simplices import checked_triangles, unit

_SURFACES = "endocardium", "epicardium", "right_endocardium"
_LEFT, _OUTSIDE, _RIGHT = range(3)


def rule_based_fibres(
    mesh: Mesh,
    surfaces: Mapping[str, ArrayLike] | None = None,
    *,
    endocardial_angle: float = ENDOCARDIAL_ANGLE,
    epicardial_angle: float = EPICARDIAL_ANGLE,
) -> Floats:
    """One unit fibre for each cell, (n_cells, 3).

    Parameters
    ----------
    surfaces : ``endocardium``, ``epicardium`` and, for two ventricles, ``right_endocardium``, as
        (n, 3) node numbers; by default those of `label_ventricles`
    endocardial_angle, epicardial_angle : degrees above the circumferential direction, positive
        for a right-handed helix. Each side of the septum is an endocardium of its own cavity.

    Each surface has a harmonic potential φ that is one on it and zero on the others. Between
    surfaces i and j the depth is φj / (φi + φj), and its gradient is the wall's normal. Where
    three walls meet, their fibres are blended with weights φi φj; on every surface they agree.
    """
    if mesh.cells.shape[1] != 4:
        raise InputError(f"rule-based fibres need a wall of tetrahedra, not {mesh!r}")
    inner = _angle("endocardial_angle", endocardial_angle)
    outer = _angle("epicardial_angle", epicardial_angle)
    sides = _sides(mesh, label_ventricles(mesh) if surfaces is None else surfaces)
    axis = long_axis(mesh.points, sides[_LEFT])
    potentials = _potentials(mesh, sides)
    # Gradients go by way of the nodes, since a cell with all corners on one surface has none.
    slopes = mesh.cell_means(fem.nodal_gradients(mesh.points, mesh.cells, potentials))
    phi = mesh.cell_means(potentials).clip(1e-9, 1)

    # Seen from the left, the right endocardium's helix has the opposite hand.
    walls = [(_LEFT, _OUTSIDE, outer), (_RIGHT, _OUTSIDE, outer), (_LEFT, _RIGHT, -inner)]
    blend = []
    for i, j, far_angle in walls if len(sides) == 3 else walls[:1]:
        outward = phi[:, [i]] * slopes[:, j] - phi[:, [j]] * slopes[:, i]
        depth = phi[:, j] / (phi[:, i] + phi[:, j])
        fibres = helical_fibres(outward, axis.direction, inner + depth * (far_angle - inner))
        blend.append((phi[:, i] * phi[:, j])[:, None] * fibres)
    fibres = _sum_of_axes(np.array(blend))

    # Specks of tissue that are joined to no wall have no depth, and run round the long axis.
    stray = np.flatnonzero(~fibres.any(axis=1))
    if len(stray):
        radial = axis.radial(mesh.cell_means(mesh.points)[stray]) + 1e-9 * axis.direction
        fibres[stray] = helical_fibres(radial, axis.direction, np.zeros(len(stray)))
    return fibres


def _angle(name: str, degrees: float) -> float:
    angle = float(_checks.finite(name, degrees, ()))
    if abs(angle) > 90:
        raise InputError(f"{name} is {angle:g}; give degrees between -90 and 90")
    return angle


def _sides(mesh: Mesh, surfaces: Mapping[str, ArrayLike]) -> list[Ints]:
    for name in _SURFACES[:2]:
        if name not in surfaces:
            raise InputError(
                f"rule-based fibres need a surface named {name!r}; define it, or leave the "
                "surfaces out to have them found"
            )
    return [checked_triangles(n, surfaces[n], mesh.n_points) for n in _SURFACES if n in surfaces]


def _potentials(mesh: Mesh, sides: list[Ints]) -> Floats:
    """One column per surface. They sum to one, so the last needs no solve."""
    member = np.zeros((mesh.n_points, len(sides)))
    for column, triangles in enumerate(sides):
        member[triangles.ravel(), column] = 1
    count = member.sum(axis=1)
    for name, own in zip(_SURFACES, member.T, strict=False):
        if own @ (count > 1) > own.sum() / 2:
            raise InputError(f"most of {name} lies on another surface too; check their labels")
    values = member[:, :-1] / np.maximum(count, 1)[:, None]
    solved = fem.harmonic(fem.stiffness(mesh.points, mesh.cells), count > 0, values)
    return np.column_stack([solved, 1 - solved.sum(axis=1)])


def _sum_of_axes(vectors: Floats) -> Floats:
    """The direction of the sum over the first axis, each term signed to agree with the longest."""
    longest = (vectors**2).sum(axis=2).argmax(axis=0)
    leader = vectors[longest, np.arange(len(longest))]
    return unit(np.einsum("wn,wnx->nx", np.sign(np.einsum("wnx,nx->wn", vectors, leader)), vectors))
