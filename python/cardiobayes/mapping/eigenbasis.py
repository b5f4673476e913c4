"""The smoothest functions on a surface: the lowest eigenfunctions of its Laplacian."""

import numpy as np

from .. import _checks
from .._archive import PathLike, loading_arrays, save_arrays
from .._checks import Floats
from ..anatomy.mesh import Mesh
from ..errors import InputError
from .laplacian import laplacian
from .shell import Shell
from .sparse_factor import lowest_eigenpairs

MODES, FEWEST_MODES, MOST_MODES = 256, 4, 2048
MOST_ENTRIES = 2**27  # nodes times modes: a gigabyte
WAVELENGTH, COLLAR = 12.0, 5.0  # mm
_KIND, _VERSION = "Laplacian eigenbasis", 1


class Eigenbasis:
    """Compute once for a mesh, then pass to `interpolate` as `basis` for each map on it.

    Parameters
    ----------
    mesh : triangles, or tetrahedra, whose boundary is then used
    modes : how many; by default 256, and up to 512 on a surface so large that it needs them to
        hold wavelengths of 12 mm
    collar : how far the surface is carried on beyond each rim, mm. With 0 the rims have zero flux.

    Attributes
    ----------
    values : (modes,) rising eigenvalues in 1/mm²
    area : of the surface with its collars, over which the functions are orthonormal
    """

    def __init__(
        self,
        mesh: Mesh | Shell,
        modes: int | None = None,
        *,
        collar: float = COLLAR,
        threads: int | None = None,
    ) -> None:
        self.collar = float(_checks.finite("collar", collar, ()))
        if not (self.collar == 0 or 0.1 <= self.collar <= 100):
            raise InputError(f"collar is {collar}; give 0, or from 0.1 to 100 mm")
        self.shell = mesh if isinstance(mesh, Shell) else Shell(mesh)
        nodes = len(self.shell.points)
        if nodes < FEWEST_MODES:
            raise InputError(f"the surface has {nodes} nodes, too few to carry a map; refine it")
        stiffness, mass = laplacian(self.shell, self.collar)
        self.area = float(mass.sum())
        if modes is None:
            needed = round(np.pi * self.area / WAVELENGTH**2)  # by Weyl's law
            modes = min(max(MODES, needed), 2 * MODES, nodes, MOST_ENTRIES // nodes)
        modes = _checks.whole("modes", modes, FEWEST_MODES, min(nodes, MOST_MODES))
        if nodes * modes > MOST_ENTRIES:
            raise InputError(
                f"{modes} modes on {nodes:,} nodes are too many; ask for at most "
                f"{MOST_ENTRIES // nodes} modes, or decimate the surface"
            )
        self.values, vectors = lowest_eigenpairs(stiffness, mass, modes, threads)
        self.on_shell: Floats = np.ascontiguousarray(vectors[:nodes])

    @property
    def vectors(self) -> Floats:
        """(nodes, modes) at the user's nodes."""
        return self.shell.on_nodes(self.on_shell)

    @property
    def wavelength(self) -> float:
        """The shortest that the basis holds, mm."""
        return float(2 * np.pi / np.sqrt(max(self.values[-1], 1 / self.area)))

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write NumPy's npz format, with a digest of the mesh but not the mesh itself."""
        arrays = {"values": self.values, "vectors": self.on_shell, "area": self.area}
        arrays |= {"collar": self.collar, "mesh": self.shell.fingerprint}
        save_arrays(path, _KIND, _VERSION, arrays, overwrite)

    @classmethod
    def load(cls, path: PathLike, mesh: Mesh) -> "Eigenbasis":
        """Read a saved basis. It is refused unless `mesh` is exactly the one it was made for."""
        basis = cls.__new__(cls)
        basis.shell = Shell(mesh)
        with loading_arrays(path, _KIND, _VERSION) as arrays:
            if str(arrays["mesh"]) != basis.shell.fingerprint:
                raise ValueError("it was computed for another mesh; compute one for this mesh")
            basis.values = _checks.finite("values", arrays["values"], (None,))
            if len(basis.values) < FEWEST_MODES or (np.diff(basis.values, prepend=0) < 0).any():
                raise ValueError("its eigenvalues are damaged; compute it again")
            shape = len(basis.shell.points), len(basis.values)
            basis.on_shell = _checks.finite("vectors", arrays["vectors"], shape)
            basis.area = float(_checks.positive("area", arrays["area"], ()))
            basis.collar = float(_checks.finite("collar", arrays["collar"], ()))
        return basis

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return (
            f"Eigenbasis({len(self)} modes on {len(self.on_shell):,} nodes, "
            f"wavelengths down to {self.wavelength:.1f} mm)"
        )
