"""Small domains of every kind, and closed forms to compare the solver with."""

from typing import NamedTuple

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.fibres import anisotropy_tensors
from cardiobayes.anatomy.idealised import block, left_ventricle
from cardiobayes.anatomy.surface import boundary


def tensor(direction, ratio):
    """M for one fibre direction, where `ratio` is that of the squared speeds across and along."""
    fibre = np.asarray(direction, float) / np.linalg.norm(direction)
    return ratio * np.eye(3) + (1 - ratio) * np.outer(fibre, fibre)


def distance(points, origin, anisotropy=None):
    """The time from `origin` at unit speed in uniform tissue."""
    offset = points - np.asarray(origin)
    metric = np.eye(3) if anisotropy is None else np.linalg.inv(anisotropy)
    return np.sqrt(np.einsum("ni,ij,nj->n", offset, metric, offset))


def box(kind, shape, spacing, jitter=0.15):
    """A mesh or a grid with `shape` nodes."""
    return block(shape, spacing, jitter) if kind == "mesh" else cb.Grid(np.ones(shape), spacing)


def addresses(domain, chosen):
    """Flat node numbers, or a mask over them, in the form that `sources` and `at` take."""
    if isinstance(domain, cb.Grid):
        return np.argwhere(domain.mask)[chosen]
    return np.arange(domain.n_points)[chosen]


def flat(domain, values):
    """The tissue's entries, in the order of ``domain.points``."""
    return values[..., domain.mask] if isinstance(domain, cb.Grid) else values


def centres(domain):
    """Where the cells are, in the shape of their speeds, with the coordinate last."""
    if isinstance(domain, cb.Grid):
        return domain.position(np.moveaxis(np.indices(domain.shape), 0, -1))
    return domain.cell_means(domain.points)


def turning_fibres(domain, ratio=0.2):
    x = centres(domain)
    angle = (x[..., 0] / 9 + x[..., 2] / 6).ravel()
    fibres = np.column_stack([np.cos(angle), np.sin(angle), 0.3 + 0 * angle])
    return anisotropy_tensors(fibres, ratio).reshape(*x.shape[:-1], 3, 3)


def smooth_field(positions, rng, low, high, wavelength=15.0):
    """Random values from `low` to `high` that vary over about `wavelength`."""
    waves = np.sin(positions @ rng.normal(size=(3, 3)) * 4 / wavelength + rng.uniform(0, 6, 3))
    return low + (high - low) * (waves.mean(axis=-1) + 1) / 2


def layered_ventricle(spacing):
    """A ventricle with its endocardial triangles as a second block, and the tensors of both."""
    solid = left_ventricle(spacing)
    skin = boundary(solid)
    layer = skin[(solid.point_data["surface"][skin] == 3).all(axis=1)]
    tensors = anisotropy_tensors(solid.cell_data["fibre"], 0.15)
    isotropic = np.broadcast_to(np.eye(3), (len(layer), 3, 3))
    return cb.Mesh(solid.points, [solid.cells, layer]), np.concatenate([tensors, isotropic])


def atrium(shared):
    mesh = cb.read_mesh(shared / "data/la-fibernet/LA_model.vtk")
    return mesh, np.linalg.inv(mesh.cell_data["diff_tensors"].reshape(-1, 3, 3).astype(float))


class Sample(NamedTuple):
    domain: cb.Mesh | cb.Grid
    anisotropy: np.ndarray | None
    speed: np.ndarray
    sources: list  # an onset, and a node


def _mixed():
    solid = block((10, 9, 5), 1.5, 0.15)
    skin = boundary(solid)
    floor = skin[(solid.points[skin, 2] == 0).all(axis=1)]
    top = np.arange(solid.n_points).reshape(10, 9, 5)[:, 4, -1]
    return cb.Mesh(solid.points, [floor, solid.cells, np.column_stack([top[:-1], top[1:]])])


def _curved_sheet():
    sheet = block((24, 22), 1.0, 0.15)
    x, y, _ = sheet.points.T
    return cb.Mesh(np.column_stack([x, y, 2 * np.sin(x / 5) * np.cos(y / 6)]), sheet.cells)


def _helix():
    s = np.arange(60) / 8
    points = np.column_stack([5 * np.cos(s), 5 * np.sin(s), s])
    return cb.Mesh(points, np.column_stack([np.arange(59), np.arange(1, 60)]))


def _voxels():
    mask = np.ones((16, 14, 9), bool)
    mask[8:10, :8] = False
    turn = np.array([[0.6, -0.8, 0], [0.8, 0.6, 0], [0, 0, 1]])
    return cb.Grid(mask, (1.0, 1.2, 0.8), origin=(3, -2, 1), axes=turn)


_DOMAINS = {
    "tetrahedra": lambda: block((12, 11, 7), 1.2, 0.15),
    "triangles": _curved_sheet,
    "lines": _helix,
    "mixed": _mixed,
    "voxels": _voxels,
    "isotropic voxels": _voxels,
    "pixels": lambda: cb.Grid(np.ones((24, 20)), (0.8, 1.1)),
}
KINDS = list(_DOMAINS)


def sample(kind):
    """A problem with uneven speeds and two waves that meet."""
    domain = _DOMAINS[kind]()
    anisotropy = None if kind.startswith("isotropic") else turning_fibres(domain)
    rng = np.random.default_rng(0)
    speed = smooth_field(centres(domain), rng, 0.4, 1.1)
    # Cells of nearly equal speed would tie for the paths along their edges, and ties are kinks.
    speed *= rng.uniform(0.8, 1.2, speed.shape)
    if kind == "mixed":
        speed[: len(domain.blocks[0])] *= 2
        speed[-len(domain.blocks[2]) :] *= 3
    if isinstance(domain, cb.Grid):
        position = domain.position([3.27, 4.19, 3.71][: domain.mask.ndim])
    else:
        corners = domain.points[domain.cells[len(domain.cells) // 7]]
        position = np.average(corners, axis=0, weights=np.arange(len(corners)) + 2)
    return Sample(domain, anisotropy, speed, [cb.Onset(position), addresses(domain, -3)])
