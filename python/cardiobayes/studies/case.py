"""A personalisation's input: anatomy, priors and measurements, as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from numpy.typing import ArrayLike

from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..forward.diffusion import Diffusion
from ..mapping.lat_map import LatMap

Speed = float | Sequence[float]


@dataclass(frozen=True, eq=False)
class Tissue:
    """Cells that share a speed along the fibre.

    Parameters
    ----------
    speed : the prior's (lowest, highest) in m/s, or one known speed; 0 does not conduct
    cells : true for each of its cells or voxels; None for all that no other tissue has
    """

    speed: Speed
    cells: ArrayLike | None = None


@dataclass(frozen=True, eq=False)
class FastLayer:
    """An isotropic layer on a surface, whose D is a normalised sum of radial basis functions.

    Parameters
    ----------
    surface : a name among the case's surfaces
    speed : the prior's (lowest, highest) at each centre, or one known speed
    centres : how many to spread evenly, or their (n, 3) positions
    width : of the basis functions in mm; by default 0.7 of the spacing of the centres
    exclude : names of tissues that the layer does not run over
    """

    surface: str
    speed: Speed = (0.8, 3.5)
    centres: int | ArrayLike = 17
    width: float | None = None
    exclude: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class OnsetRegion:
    """An onset that is equally likely anywhere on a surface, or on its part within a ball (mm)."""

    surface: str
    centre: ArrayLike | None = None
    radius: float | None = None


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
    onset : where the beat may have started, or the (3,) position where it did
    noise_sd : in ms, added in quadrature to the map's own `sd`. If None, it is inferred; or, if
        the map has an `sd`, a factor on that is.
    surface : the surface of the points that name none; by default the nearest of the case's
    alignment : None if the map is in the mesh's frame already
    """

    lat_map: LatMap | None
    onset: OnsetRegion | ArrayLike
    noise_sd: float | None = None
    surface: str | None = None
    alignment: Alignment | None = None


@dataclass(frozen=True, eq=False)
class Case:
    """Everything that `cb.personalise` needs. `cb.read_case` builds one from a case file.

    Parameters
    ----------
    tissues : by name; together they hold every cell once
    maps : one `Recording`
    surfaces : by name, as (n, 3) node numbers; on a grid those are rows of ``grid.points``
    fibres : vectors per cell, node or voxel, or the name of such an array; None for isotropy
    anisotropy : (speed across the fibre / speed along it) squared
    prior : whether priors are uniform in "speed" or in "D", which goes as its square
    """

    mesh: Mesh | Grid
    tissues: Mapping[str, Tissue]
    maps: Sequence[Recording]
    surfaces: Mapping[str, ArrayLike] = field(default_factory=dict)
    fibres: str | ArrayLike | None = None
    anisotropy: float = 0.15
    fast_layer: FastLayer | None = None
    prior: Literal["speed", "D"] = "speed"
    diffusion: Diffusion | None = None
