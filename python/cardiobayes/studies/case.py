"""A personalisation's input: anatomy, priors and measurements, as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from numpy.typing import ArrayLike

from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..forward.diffusion import Diffusion
from ..mapping.lat_map import LatMap

ANISOTROPY = 0.15


@dataclass(frozen=True)
class Normal:
    """A normal prior, cut off at `range`: by default 4 sd each way, but a speed above 0."""

    mean: float
    sd: float
    range: Sequence[float] | None = None


@dataclass(frozen=True)
class LogNormal:
    """A prior whose logarithm is normal, cut off at `range`: by default 3 sd each way."""

    median: float
    log_sd: float
    range: Sequence[float] | None = None


# One known value, the (lowest, highest) of a uniform prior, or another prior.
Quantity = float | Sequence[float] | Normal | LogNormal


@dataclass(frozen=True, eq=False)
class Tissue:
    """Cells that share a speed along the fibre.

    Parameters
    ----------
    speed : its prior in m/s, or one known speed; 0 does not conduct
    cells : true for each of its cells or voxels; None for all that no other tissue has
    """

    speed: Quantity
    cells: ArrayLike | None = None


@dataclass(frozen=True, eq=False)
class FastLayer:
    """An isotropic layer on a surface, whose D is a normalised sum of radial basis functions.

    Parameters
    ----------
    surface : a name among the case's surfaces
    speed : the prior at each centre, or one known speed
    centres : how many to spread evenly, or their (n, 3) positions
    width : of the basis functions in mm; by default 0.7 of the spacing of the centres
    exclude : names of tissues that the layer does not run over
    """

    surface: str
    speed: Quantity = (0.8, 3.5)
    centres: int | ArrayLike = 17
    width: float | None = None
    exclude: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class OnsetRegion:
    """An onset that is equally likely anywhere on a surface, or on its part within a ball (mm).

    `delay` is in ms after the beat's first listed onset. By default it is unknown, within ±40.
    """

    surface: str
    centre: ArrayLike | None = None
    radius: float | None = None
    delay: Quantity | None = None


@dataclass(frozen=True, eq=False)
class PacingSite:
    """An onset whose position is known. `delay` is as for `OnsetRegion`."""

    position: ArrayLike
    delay: Quantity | None = None


@dataclass(frozen=True, eq=False)
class Alignment:
    """How a map gets into the mesh's frame; the arguments are those of `cb.register`."""

    matrix: ArrayLike | None = None
    landmarks: tuple[ArrayLike, ArrayLike] | None = None
    icp: bool | None = None


@dataclass(frozen=True, eq=False)
class Recording:
    """One activation map and the beat that it shows.

    Parameters
    ----------
    lat_map : None if only a surrogate is to be prepared
    onset : an `OnsetRegion`, a `PacingSite` or its (3,) position, or a list of several
    noise_sd : in ms, added in quadrature to the map's own `sd`. If None, it is inferred; or, if
        the map has an `sd`, a factor on that is.
    surface : the surface of the points that name none; by default the nearest of the case's
    alignment : None if the map is in the mesh's frame already
    """

    lat_map: LatMap | None
    onset: OnsetRegion | PacingSite | ArrayLike | Sequence[OnsetRegion | PacingSite | ArrayLike]
    noise_sd: float | None = None
    surface: str | None = None
    alignment: Alignment | None = None


@dataclass(frozen=True)
class ErrorModel:
    """What may part a map from the model, besides independent noise.

    Parameters
    ----------
    outliers : mis-annotated points
    correlated : a smooth field of unknown size, for whatever the model leaves out
    mesh : the solver's error at this resolution, measured on a mesh or grid twice as fine
    length : of the field's correlation in mm; by default half the heart's RMS radius
    """

    outliers: bool = True
    correlated: bool = True
    mesh: bool = True
    length: float | None = None


PLAIN = ErrorModel(outliers=False, correlated=False, mesh=False)


@dataclass(frozen=True, eq=False)
class Case:
    """Everything that `cb.personalise` needs. `cb.read_case` builds one from a case file.

    Parameters
    ----------
    tissues : by name; together they hold every cell once
    maps : beats that share the tissue; each has its own onsets and time zero
    surfaces : by name, as (n, 3) node numbers; on a grid those are rows of ``grid.points``
    fibres : vectors per cell, node or voxel, or the name of such an array; None for isotropy
    anisotropy : (speed across the fibre / speed along it) squared, or a prior to infer it
    prior : whether ranges of speed are uniform in "speed" or in "D", which goes as its square
    """

    mesh: Mesh | Grid
    tissues: Mapping[str, Tissue]
    maps: Sequence[Recording]
    surfaces: Mapping[str, ArrayLike] = field(default_factory=dict)
    fibres: str | ArrayLike | None = None
    anisotropy: Quantity = ANISOTROPY
    fast_layer: FastLayer | None = None
    prior: Literal["speed", "D"] = "speed"
    diffusion: Diffusion | None = None
    errors: ErrorModel = ErrorModel()
