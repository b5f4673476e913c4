"""The fast layer's radial basis functions (Konukoglu et al. 2011, equation 3)."""

from dataclasses import dataclass

import numpy as np

from .. import _checks
from .._checks import Floats, Ints
from ..anatomy.mesh import Mesh
from ..anatomy.surface import areas
from ..errors import InputError
from ..forward.eikonal import Eikonal
from .case import FastLayer
from .heart import Heart

MAX_CENTRES = 64
WIDTH_OVER_SPACING = 0.7
FARTHEST_CENTRE = 15.0  # mm from the surface


@dataclass(frozen=True)
class LayerBasis:
    triangles: Ints  # those that conduct, in the heart's node numbers
    nodes: Ints  # the distinct nodes of those
    centres: Floats  # (centres, 3)
    on_nodes: Floats  # (nodes, centres) weights, whose rows sum to one

    @property
    def on_triangles(self) -> Floats:
        return self.on_nodes[self.nodes.searchsorted(self.triangles)].mean(axis=1)


def layer_basis(heart: Heart, layer: FastLayer) -> LayerBasis:
    """Weights ``exp(-(d / width)**2)``, normalised, where d is geodesic distance to a centre."""
    triangles = heart.surface(layer.surface, "fast_layer")
    nodes, local = np.unique(triangles, return_inverse=True)
    sheet = _Sheet(Mesh(heart.points[nodes], local.reshape(-1, 3)))
    if np.ndim(layer.centres) == 0:
        most = min(MAX_CENTRES, len(nodes))
        centres = sheet.spread(_checks.whole("fast_layer.centres", layer.centres, 1, most))
    else:
        centres = sheet.snap(_checks.finite("fast_layer.centres", layer.centres, (None, 3)))
    distance = sheet.distances(centres)

    if layer.width is not None:
        width = float(_checks.positive("fast_layer.width", layer.width, ()))
    else:
        between = distance[centres] + np.diag(np.full(len(centres), np.inf))
        width = WIDTH_OVER_SPACING * between.min(axis=1).mean()
    exponent = (distance / width) ** 2
    weights = np.exp(exponent.min(axis=1, keepdims=True) - exponent)
    weights /= weights.sum(axis=1, keepdims=True)

    bare = np.zeros(len(heart.points), bool)
    for name in layer.exclude:
        if name not in heart.tissue_names:
            tissues = ", ".join(heart.tissue_names)
            raise InputError(f"fast_layer.exclude names {name!r}; the tissues are {tissues}")
        bare[heart.nodes_of(heart.tissue_names.index(name))] = True
    triangles = triangles[~bare[triangles].all(axis=1)]
    if not len(triangles):
        raise InputError("fast_layer.exclude leaves nothing of the layer; remove the layer instead")
    kept = np.isin(nodes, triangles)
    return LayerBasis(triangles, nodes[kept], sheet.points[centres], weights[kept])


class _Sheet:
    def __init__(self, mesh: Mesh) -> None:
        self.points = mesh.points
        self._solver = Eikonal(mesh)
        self._area = np.bincount(mesh.cells.ravel(), areas(mesh.points, mesh.cells).repeat(3))

    def distances(self, centres: Ints) -> Floats:
        """(nodes, centres). Between separate pieces there is no geodesic, so a straight line."""
        along = np.column_stack([self._solver.solve(1.0, [centre]) for centre in centres])
        node, centre = np.nonzero(np.isinf(along))
        along[node, centre] = np.linalg.norm(
            self.points[node] - self.points[centres[centre]], axis=1
        )
        return along

    def spread(self, count: int) -> Ints:
        """Farthest-point sampling, evened out by moving each centre to the middle of its share."""
        centres = [self._nearest(np.average(self.points, 0, self._area))]
        gap = np.full(len(self.points), np.inf)
        while len(centres) < count:
            gap = np.minimum(gap, self.distances(np.array(centres[-1:]))[:, 0])
            centres.append(int(np.argmax(gap)))
        for _ in range(8):
            owner = self.distances(np.array(centres)).argmin(axis=1)
            for number in np.unique(owner):
                share = np.flatnonzero(owner == number)
                middle = np.average(self.points[share], 0, self._area[share] + 1e-12)
                centres[number] = int(share[self._nearest(middle, share)])
        return np.array(centres)

    def snap(self, positions: Floats) -> Ints:
        if not 0 < len(positions) <= MAX_CENTRES:
            raise InputError(f"fast_layer has {len(positions)} centres; give 1 to {MAX_CENTRES}")
        centres = np.array([self._nearest(position) for position in positions])
        gap = np.linalg.norm(self.points[centres] - positions, axis=1)
        if gap.max() > FARTHEST_CENTRE:
            raise InputError(
                f"fast_layer.centres[{np.argmax(gap)}] is {gap.max():.0f} mm from the layer's "
                "surface; give positions on it, in mm"
            )
        if len(set(centres)) < len(centres):
            raise InputError("two of fast_layer.centres fall on one node; remove one")
        return centres

    def _nearest(self, position: Floats, among: Ints | slice = slice(None)) -> int:
        return int(np.argmin(np.sum((self.points[among] - position) ** 2, axis=1)))
