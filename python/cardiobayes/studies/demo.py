"""A simulated patient, for trying the package and for testing it against a known truth."""

from dataclasses import dataclass

import numpy as np

from .. import _checks
from .._checks import Floats
from ..anatomy.fibres import anisotropy_tensors
from ..anatomy.idealised import left_ventricle
from ..anatomy.mesh import Mesh
from ..anatomy.patch import SurfacePatch
from ..anatomy.refine import refine
from ..anatomy.surface import boundary
from ..forward.eikonal import Eikonal
from ..forward.sources import Onset
from ..mapping.lat_map import LatMap
from .case import ANISOTROPY, Case, FastLayer, OnsetRegion, Recording, Tissue

TISSUES = {"myocardium": (0.25, 1.0), "border": (0.25, 1.0), "scar": (0.15, 0.5)}
SURFACES = {"epicardium": 2, "endocardium": 3}


@dataclass(frozen=True)
class Truth:
    speeds: dict[str, float]
    onset: Floats
    time_zero: float
    lat: Floats  # per node of the case's mesh, on the map's clock


def simulated_case(
    seed: int = 0,
    mesh: Mesh | None = None,
    region: OnsetRegion | None = None,
    points: int = 900,
    noise_sd: float = 5.0,
) -> tuple[Case, Truth]:
    """A left ventricle with scar, and a noisy map of one beat from a random septal onset.

    The beat is not the model's own: it is solved on a mesh with eight times the cells, under a fast
    layer that is a smooth wave of position rather than a sum of the model's basis functions.
    Another `mesh` needs the arrays of `left_ventricle`; `region` may name any value of `SURFACES`.
    """
    rng = np.random.default_rng([_checks.seed(seed), 2])
    mesh = mesh or left_ventricle(3.0)
    surfaces = {name: _labelled(mesh, label) for name, label in SURFACES.items()}
    if region is None:
        septal = np.unique(surfaces["epicardium"])
        aim = (mesh.points[:, 0].min(), 0, mesh.points[:, 2].mean())
        centre = mesh.points[septal[np.linalg.norm(mesh.points[septal] - aim, axis=1).argmin()]]
        region = OnsetRegion("epicardium", centre, 20.0)
    patch = SurfacePatch(mesh.points, surfaces[region.surface], region.centre, region.radius)
    onset = patch(rng.uniform(-0.7, 0.7, (1, 2)))[0]
    speeds = rng.uniform((0.6, 0.35, 0.2), (0.9, 0.5, 0.3))
    time_zero = rng.uniform(-50, 50)

    fine = refine(mesh)
    layer = _labelled(fine, SURFACES["endocardium"])
    waves = rng.normal(0, 1 / 40, (3, 2))
    phases = fine.points[layer].mean(axis=1) @ waves + rng.uniform(0, 2 * np.pi, 2)
    speed = np.concatenate(
        [speeds[fine.cell_data["region"]], 2.1 + 0.4 * np.sin(phases).sum(axis=1)]
    )
    tensors = anisotropy_tensors(fine.cell_data["fibre"], ANISOTROPY)
    tensors = np.concatenate([tensors, np.broadcast_to(np.eye(3), (len(layer), 3, 3))])
    solver = Eikonal(Mesh(fine.points, [fine.cells, layer]), tensors)
    lat = solver.solve(speed, Onset(onset, time_zero))

    names = rng.choice(list(SURFACES), points, p=(0.6, 0.4))
    positions, times = np.empty((points, 3)), rng.normal(0, noise_sd, points)
    for name, label in SURFACES.items():
        rows = names == name
        corners = rng.choice(_labelled(fine, label), rows.sum())
        weights = rng.dirichlet(np.ones(3), rows.sum())
        positions[rows] = np.einsum("nk,nkx->nx", weights, fine.points[corners])
        times[rows] += np.sum(weights * lat[corners], axis=1)

    labels = mesh.cell_data["region"]
    case = Case(
        mesh,
        {name: Tissue(bounds, labels == k) for k, (name, bounds) in enumerate(TISSUES.items())},
        [Recording(LatMap(positions, times, names), region, noise_sd)],
        surfaces,
        "fibre",
        ANISOTROPY,
        FastLayer("endocardium"),
    )
    return case, Truth(
        dict(zip(TISSUES, speeds.tolist(), strict=True)), onset, time_zero, lat[: mesh.n_points]
    )


def _labelled(mesh: Mesh, label: int) -> _checks.Ints:
    faces = boundary(mesh)
    return faces[(mesh.point_data["surface"][faces] == label).all(axis=1)]
