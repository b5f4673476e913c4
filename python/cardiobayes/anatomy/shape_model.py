"""Statistical shape models: a mean, modes of variation, and what the modes miss."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._archive import PathLike, loading_arrays, save_arrays
from .._blas import serial_blas
from .._checks import Floats
from ..errors import InputError
from . import correlation, procrustes
from .mesh import Mesh
from .registration import fit_landmarks, rigid_matrix
from .shape_distribution import MAX_VALUES, POSE, ShapeBasis, ShapeDistribution
from .shape_pca import held_out_errors, principal_components
from .shape_posterior import Measurement, ShapePosterior
from .surface import boundary

KIND, VERSION = "shape model", 1
MAX_SUBJECTS, MAX_NODES, MAX_MODES = 5000, 500_000, 500
RESIDUAL_RANK = 150
ANY_POSE = np.array([30.0, 100.0])  # sd in degrees and mm, about the pose that fits the mean
_NUMBERS = ("residual_length", "residual_independent", "total_variance")


class ShapeModel(ShapeDistribution):
    """shape = mean + Σ score_k mode_k + residual, with independent Gaussian scores, in mm.

    Build one with `fit`, or give a published model's arrays here.

    Parameters
    ----------
    mean : (nodes, 3), or flat as x, y, z, x, y, z, ...
    modes : orthonormal; (k, nodes, 3), or flat like the mean in either its rows or its columns
    variances : (k,) of the scores, in mm²
    cells : as for `Mesh`; needed for meshes, pictures and activation times
    residual_sd : of each coordinate of what the modes miss, for all nodes or for each
    residual_length : the distance over which that is correlated
    residual_independent : the share of its variance that is not correlated at all
    total_variance : of the population, with the modes left out, in mm²
    """

    def __init__(
        self,
        mean: ArrayLike,
        modes: ArrayLike,
        variances: ArrayLike,
        cells: Any = None,
        *,
        residual_sd: ArrayLike = 0.0,
        residual_length: float = 10.0,
        residual_independent: float = 0.0,
        total_variance: float | None = None,
    ) -> None:
        points = np.squeeze(_checks.finite("mean", mean))
        if points.ndim == 1 and points.size % 3 == 0:
            points = points.reshape(-1, 3)
        self.mean = _checks.coordinates("mean", points, (None, 3))
        nodes = _checks.whole("the number of nodes", len(self.mean), 3, MAX_NODES)
        self.variances = _checks.positive("variances", variances).ravel()
        self.modes = _modes(modes, len(self.variances), nodes)
        self.cells = None if cells is None else list(Mesh(self.mean, cells).blocks)
        spread = _checks.finite("residual_sd", residual_sd)
        if (spread < 0).any():
            raise InputError("residual_sd is negative; give an sd in mm, or 0")
        self.residual_sd = _checks.one_each("residual_sd", spread, nodes, "node")
        self.residual_length = float(_checks.positive("residual_length", residual_length, ()))
        self.residual_independent = _share("residual_independent", residual_independent)
        total = self.variances.sum() + 3 * np.sum(self.residual_sd**2)
        total = total if total_variance is None else total_variance
        self.total_variance = float(_checks.positive("total_variance", total, ()))
        self._arms, self._turn = self.mean - self.mean.mean(axis=0), np.eye(3)

    @classmethod
    @serial_blas()
    def fit(
        cls,
        cohort: ArrayLike | Sequence[Mesh],
        cells: Any = None,
        *,
        modes: int | None = None,
        explained: float = 0.99,
        align: bool = True,
    ) -> "ShapeModel":
        """Principal components of shapes whose nodes correspond.

        The residual's size and correlation come from subjects that were held out in turn.

        Parameters
        ----------
        cohort : (subjects, nodes, 3), or meshes that have the same cells
        modes : how many to keep; by default the fewest that hold `explained` of the variance
        align : first remove each subject's rotation and shift. Size is never removed.
        """
        shapes, cells = _cohort(cohort, cells)
        if _share("explained", explained) == 0:
            raise InputError("explained is 0; give the share of the variance to keep, as 0.95")
        wanted = None if modes is None else _checks.whole("modes", modes, 1, MAX_MODES)
        shapes = procrustes.align(shapes) if align else shapes.copy()
        mean = shapes.mean(axis=0)
        shapes -= mean
        flat = shapes.reshape(len(shapes), -1)
        variances, directions = principal_components(flat, np.abs(mean).max())
        if wanted is None:
            enough = np.searchsorted(variances.cumsum(), (explained - 1e-12) * variances.sum()) + 1
            wanted = min(int(enough), len(variances), MAX_MODES)
        elif wanted > len(variances):
            raise InputError(
                f"modes is {wanted}, but the cohort has {len(variances)}; ask for fewer"
            )
        errors = held_out_errors(flat, directions, wanted).reshape(-1, *mean.shape)
        sd = np.sqrt(np.einsum("snx,snx->n", errors, errors) / (3 * len(errors)))
        residual: dict[str, Any] = {"total_variance": variances.sum()}
        if sd.max() > 1e-6 * np.sqrt(variances[0] / mean.size):
            length, independent = correlation.estimate(mean, errors)
            residual |= {"residual_sd": sd, "residual_length": length}
            residual["residual_independent"] = independent
        return cls(mean, directions[:wanted].copy(), variances[:wanted], cells, **residual)

    @property
    def explained(self) -> Floats:
        """Each mode's share of the population's variance."""
        return self.variances / self.total_variance

    def shape(self, scores: ArrayLike) -> Floats:
        """The nodes for scores (k,) or (n, k), in mm."""
        values = _checks.finite("scores", scores)
        if values.shape[-1:] != self.variances.shape:
            raise InputError(f"scores has shape {values.shape}; give {len(self.modes)} per shape")
        return self.mean + np.tensordot(values, self.modes, 1)

    def project(self, shapes: ArrayLike, *, align: bool = True) -> Floats:
        """The scores of whole, exact shapes (nodes, 3) or (n, nodes, 3)."""
        points = _checks.finite("shapes", shapes)
        if points.shape[-2:] != self.mean.shape:
            raise InputError(f"shapes has shape {points.shape}; each must be {self.mean.shape}")
        offsets = points - self.mean
        if align:
            arms = points - points.mean(axis=-2, keepdims=True)
            offsets = arms @ procrustes.best_turns(arms, self._arms) - self._arms
        return np.tensordot(offsets, self.modes, ((-2, -1), (1, 2)))

    def posterior(
        self,
        points: ArrayLike,
        nodes: ArrayLike | None = None,
        *,
        sd: ArrayLike,
        length: float = 10.0,
        independent: float = 0.1,
        align: bool = True,
    ) -> ShapePosterior:
        """The shapes that agree with measured positions of some or all nodes.

        Parameters
        ----------
        points : (nodes, 3) with NaN in the rows that were not seen, or a row for each of `nodes`
        sd : of each coordinate's error, for all points or for each
        length : the distance over which errors are correlated. Zero makes them independent,
            which on a dense mesh leaves almost no uncertainty, and is rarely true.
        independent : the share of the error's variance that is not correlated at all
        align : the points are in a frame of their own, whose pose is inferred too
        """
        given = _checks.floats("points", points)
        count = len(self.mean)
        at = np.arange(count) if nodes is None else _checks.indices("nodes", nodes, count).ravel()
        if given.shape != (len(at), 3):
            raise InputError(
                f"points has shape {given.shape}; give ({len(at)}, 3), a row per node, or use "
                "posterior_from_surface for points that belong to no node"
            )
        seen = ~np.all(np.isnan(given), axis=1)
        spread = _checks.one_each("sd", _checks.positive("sd", sd), len(given), "point")[seen]
        given, at = _checks.finite("points", np.where(seen[:, None], given, 0))[seen], at[seen]
        pose = _starting_pose(given, self.mean[at]) if align else np.eye(4)
        measured = Measurement(given, at, None, spread, *_correlation(length, independent))
        return self._condition(measured, pose, ANY_POSE if align else None)

    def posterior_from_surface(
        self,
        points: ArrayLike,
        *,
        sd: ArrayLike,
        length: float = 10.0,
        independent: float = 0.5,
        pose: ArrayLike | None = None,
        pose_sd: ArrayLike | None = (5.0, 10.0),
    ) -> ShapePosterior:
        """The same for points (n, 3) that lie anywhere on the surface, as a catheter's do.

        `pose`, a rigid 4 × 4 motion such as `register` finds, must bring them near the mean shape
        if they are not there already. `pose_sd` is its error about each axis in degrees and along
        each in mm, or None if it is exact; a rounded chamber's surface says little about turns.
        """
        given = _checks.finite("points", points, (None, 3))
        spread = _checks.one_each("sd", _checks.positive("sd", sd), len(given), "point")
        triangles = boundary(self.mesh())
        measured = Measurement(given, None, triangles, spread, *_correlation(length, independent))
        doubt = None if pose_sd is None else _checks.positive("pose_sd", pose_sd, (2,))
        return self._condition(measured, np.eye(4) if pose is None else rigid_matrix(pose), doubt)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model in NumPy's npz format, under exactly this name."""
        names = ("mean", "modes", "variances", "residual_sd", *_NUMBERS)
        arrays = {name: getattr(self, name) for name in names}
        arrays |= {f"cells_{number}": block for number, block in enumerate(self.cells or ())}
        save_arrays(path, KIND, VERSION, arrays | {"blocks": len(self.cells or ())}, overwrite)

    @classmethod
    def load(cls, path: PathLike) -> "ShapeModel":
        with loading_arrays(path, KIND, VERSION) as arrays:
            blocks = _checks.whole("blocks", arrays["blocks"].tolist(), 0)
            cells = [arrays[f"cells_{number}"] for number in range(blocks)]
            numbers = {name: float(arrays[name]) for name in _NUMBERS}
            mean, modes, variances = (arrays[name] for name in ("mean", "modes", "variances"))
            sd = arrays["residual_sd"]
            return cls(mean, modes, variances, cells or None, residual_sd=sd, **numbers)

    def _condition(
        self, measured: Measurement, pose: Floats, pose_sd: Floats | None
    ) -> ShapePosterior:
        if not len(measured.points):
            raise InputError("there are no points; give at least one")
        with serial_blas():
            return ShapePosterior(self, self.variances, measured, pose, pose_sd)

    @cached_property
    @serial_blas()
    def _basis(self) -> ShapeBasis:  # type: ignore[override]
        smooth = np.zeros((len(self.mean), 0))
        if self.residual_sd.any():
            smooth = correlation.smooth_factor(self.mean, self.residual_length, RESIDUAL_RANK)
            smooth *= (self.residual_sd * np.sqrt(1 - self.residual_independent))[:, None]
        rough = np.maximum(self.residual_sd**2 - np.einsum("nr,nr->n", smooth, smooth), 0)
        return ShapeBasis(self.modes * np.sqrt(self.variances)[:, None, None], smooth, rough)

    @cached_property
    def _root(self) -> Floats:  # type: ignore[override]
        return np.eye(self._basis.size)[:-POSE]

    def __repr__(self) -> str:
        return (
            f"ShapeModel({len(self.mean):,} nodes, {len(self.modes)} modes holding "
            f"{self.explained.sum():.1%}, residual {np.sqrt(np.mean(self.residual_sd**2)):.2g} mm)"
        )


def _share(name: str, value: float) -> float:
    share = float(_checks.finite(name, value, ()))
    if not 0 <= share <= 1:
        raise InputError(f"{name} is {share:g}; it is a share of variance, from 0 to 1")
    return share


def _correlation(length: float, independent: float) -> tuple[float, float]:
    reach = float(_checks.finite("length", length, ()))
    if reach < 0:
        raise InputError(f"length is {reach:g}; give a distance in mm, or 0")
    return reach, _share("independent", independent)


def _starting_pose(points: Floats, nodes: Floats) -> Floats:
    try:
        return fit_landmarks(points, nodes)
    except InputError as error:
        raise InputError(
            f"the points cannot be aligned to the model's nodes ({error}); if they are in its "
            "frame already, pass align=False"
        ) from None


def _modes(modes: ArrayLike, count: int, nodes: int) -> Floats:
    _checks.whole("the number of variances", count, 1, min(MAX_MODES, MAX_VALUES // (3 * nodes)))
    given = _checks.finite("modes", modes)
    if given.shape == (3 * nodes, count):
        given = given.T
    if given.shape not in ((count, nodes, 3), (count, 3 * nodes)):
        raise InputError(
            f"modes has shape {given.shape}; for {count} variances and {nodes:,} nodes give "
            f"{(count, nodes, 3)}, {(count, 3 * nodes)} or {(3 * nodes, count)}"
        )
    flat = np.ascontiguousarray(given).reshape(count, -1)
    if not np.allclose(flat @ flat.T, np.eye(count), atol=1e-2):
        raise InputError(
            "the modes are not orthonormal; if each was multiplied by its sd, divide it by its "
            "length, and give the squared lengths as variances"
        )
    return flat.reshape(count, nodes, 3)


def _cohort(cohort: Any, cells: Any) -> tuple[Floats, Any]:
    if isinstance(cohort, Sequence) and len(cohort) and all(isinstance(m, Mesh) for m in cohort):
        first = cohort[0]
        for number, mesh in enumerate(cohort):
            same = mesh.n_points == first.n_points and len(mesh.blocks) == len(first.blocks)
            if not (same and all(map(np.array_equal, mesh.blocks, first.blocks))):
                raise InputError(
                    f"mesh {number} has other nodes or cells than mesh 0; fit one template to "
                    "every subject first, so that their nodes correspond"
                )
        cohort, cells = [m.points for m in cohort], first.blocks if cells is None else cells
    if getattr(cohort, "size", 0) > MAX_VALUES:
        raise InputError(f"the cohort has over {MAX_VALUES:,} coordinates; use a coarser template")
    shapes = _checks.finite("cohort", cohort, (None, None, 3))
    _checks.whole("the number of subjects", len(shapes), 2, MAX_SUBJECTS)
    _checks.whole("the number of nodes", shapes.shape[1], 3, MAX_NODES)
    return shapes, cells
