"""Positions at which a result is asked about, as weighted nodes of the heart."""

import os
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._archive import PathLike
from .._checks import Floats, Ints
from ..anatomy.grid import Grid
from ..anatomy.projection import Projector
from ..errors import InputError
from ..io.maps import read_map
from ..mapping.lat_map import LatMap
from .heart import Heart
from .observations import TOO_FAR, interpolate, land

Points = LatMap | PathLike | ArrayLike


@dataclass(frozen=True)
class Places:
    position: Floats  # on or in the heart
    nodes: Ints  # (places, corners)
    weights: Floats
    distance: Floats  # that each was moved
    measured: Floats | None = None
    sd: Floats | None = None

    @classmethod
    def at_nodes(cls, heart: Heart, nodes: Ints) -> Self:
        return cls(
            heart.points[nodes], nodes[:, None], np.ones((len(nodes), 1)), np.zeros(len(nodes))
        )

    @classmethod
    def of(cls, heart: Heart, points: Points, surface: str | None, registration: Floats) -> Self:
        """A map is in the frame that `registration` starts from, and on the heart's surfaces.

        Bare positions are in the mesh's frame, and may lie within the wall unless a `surface` is
        named.
        """
        if isinstance(points, str | os.PathLike):
            points = read_map(points)
        if isinstance(points, LatMap):
            positions = points.positions @ registration[:3, :3].T + registration[:3, 3]
            names = heart.surface_names(points.surface, surface, "the points")
            found = cls(*land(heart, positions, names, None), points.lat, points.sd)
        else:
            positions = _checks.finite(
                "points", np.atleast_2d(_checks.floats("points", points)), (None, 3)
            )
            if not len(positions):
                raise InputError("points is empty; give at least one position")
            if surface is None:
                found = cls(*_within(heart, positions))
            else:
                names = np.full(len(positions), heart.surface_name(surface, "the points"))
                found = cls(*land(heart, positions, names, None))
        if np.median(found.distance) > TOO_FAR:
            raise InputError(
                f"half of the points are over {np.median(found.distance):.0f} mm from the heart; "
                "check their unit and frame"
            )
        return found

    def read(self, values: Floats, nodes: Ints | None = None) -> Floats:
        """(..., places) from values whose last axis runs over the sorted `nodes`, or over all."""
        columns = self.nodes if nodes is None else nodes.searchsorted(self.nodes)
        return interpolate(values, columns, self.weights)


def _within(heart: Heart, positions: Floats) -> tuple[Floats, Ints, Floats, Floats]:
    if isinstance(heart.domain, Grid):
        from scipy.spatial import KDTree

        distance, nodes = map(np.asarray, KDTree(heart.points).query(positions))
        return heart.points[nodes], nodes[:, None], np.ones((len(nodes), 1)), distance
    landed = Projector(heart.points, heart.domain.cells)(positions)
    return landed.position, landed.nodes, landed.weights, landed.distance
