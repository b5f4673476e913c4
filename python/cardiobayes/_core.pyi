"""The interface of `_core_baseline`, `_core_v3` and `_core_v4`, which `_native.core` is one of.

Arrays are converted to the kernel's precision and order, but their shapes and values are taken on
trust. The headers under cpp/ say what each must hold.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .inference.simulator import Simulator

_Reals: TypeAlias = NDArray[np.floating[Any]]
_Ints: TypeAlias = NDArray[np.integer[Any]]
_Bools: TypeAlias = NDArray[np.bool_]
_F64: TypeAlias = NDArray[np.float64]
_F32: TypeAlias = NDArray[np.float32]
_I32: TypeAlias = NDArray[np.int32]
_Progress: TypeAlias = Callable[[int], object] | None

def highest_level() -> str: ...
def default_threads() -> int: ...

# Geometry

class SimplexTree:
    def __init__(self, points: _F64, cells: _I32, /) -> None: ...
    def nearest(self, positions: _Reals, threads: int, /) -> tuple[_I32, _F64]: ...

def boundary_faces(points: _Reals, tetrahedra: _Ints, /) -> _I32: ...

# The eikonal equation

class Solver:
    def __init__(self, points: _Reals, blocks: Sequence[_Ints], zones: _Ints, /) -> None: ...
    @staticmethod
    def on_grid(mask: _Bools, shape: Sequence[int], spacing: _Reals, zones: _Ints, /) -> Solver: ...
    def set_medium(
        self, tensors: _Reals, diffusion: tuple[float, float, float, int] | None, /
    ) -> None: ...
    def land(self, positions: _Reals, /) -> _F64: ...
    def mesh(self) -> tuple[_F64, _I32]: ...
    def tensors(self) -> _F64: ...
    def solve(
        self,
        speed: _Reals,
        nodes: _Ints,
        onsets: _Reals,
        at: _Ints | None,
        threads: int,
        progress: _Progress,
        /,
    ) -> _F64: ...
    def linearise(
        self, speed: _Reals, nodes: _Ints, onsets: _Reals, /
    ) -> tuple[_F64, float, Sensitivity]: ...

class Sensitivity:
    def forward(
        self,
        speed: _Reals | None,
        time: _Reals | None,
        position: _Reals | None,
        directions: int,
        at: _Ints | None,
        /,
    ) -> _F64: ...
    def adjoint(
        self,
        at: _Ints | None,
        weights: _Reals,
        by_speed: _Reals,
        by_time: _Reals,
        by_position: _Reals,
        /,
    ) -> None: ...

def first_bad_tensor(tensors: _Reals, /) -> int: ...

# The monodomain equation

lanes: int
upstroke: float

class CellModel:
    def __init__(
        self,
        gate: float,
        threshold: float,
        gated_leak: float,
        corrected: bool,
        linear_loss: float,
        quadratic_loss: float,
        step_loss: float,
        /,
    ) -> None: ...

class Sheet:
    def __init__(
        self,
        model: CellModel,
        row_start: _Ints,
        columns: _Ints,
        weights: _Reals,
        cells: _Reals,
        state: _Reals,
        /,
    ) -> None: ...
    def state(self) -> _F32: ...
    def crossings(self) -> _F64: ...

def advance_sheets(sheets: list[Sheet], steps: int, charge: _Reals, threads: int, /) -> None: ...
def pace_cables(
    model: CellModel,
    cables: _Reals,
    nodes: int,
    near: int,
    far: int,
    beats: int,
    s1: float,
    amplitude: float,
    pulse: float,
    resolution: float,
    paced: _Reals,
    s2: _Reals,
    threads: int,
    progress: _Progress,
    /,
) -> _F32: ...

# Polynomial chaos

class Legendre:
    def __init__(self, indices: _Ints, /) -> None: ...
    def values(self, xi: _Reals, threads: int, /) -> _F64: ...
    def gradients(self, xi: _Reals, threads: int, /) -> _F64: ...
    def fit(
        self, xi: _Reals, y: _Reals, training: int, penalty: _Reals, threads: int, /
    ) -> list[tuple[_I32, _F64, _F64]]: ...

# Markov chains

class ForwardModel: ...
class Likelihood: ...
class Prior: ...

class OutputGroup:
    def __init__(
        self,
        first: int,
        strength: _Reals,
        first_white: int,
        white: int,
        count: float,
        laws: _Reals,
        /,
    ) -> None: ...

class Parts:
    def __init__(self, model: ForwardModel, likelihood: Likelihood, prior: Prior, /) -> None: ...

class Chains:
    def __init__(
        self, target: Parts, guide: Parts | None, nuts: bool, count: int, seed: int, threads: int, /
    ) -> None: ...
    def add_langevin(self) -> None: ...
    def run(
        self, warmup: int, draws: int, threads: int, progress: _Progress, /
    ) -> tuple[_F64, _F64]: ...

def polynomial_model(basis: Legendre, coefficients: _Reals, single: bool, /) -> ForwardModel: ...
def sparse_polynomial(basis: Legendre, coefficients: _Reals, /) -> ForwardModel: ...
def python_model(simulator: Simulator, /) -> ForwardModel: ...
def mixed_model(
    inner: ForwardModel, mixing: _Reals, scale: _Reals, span: _Reals, /
) -> ForwardModel: ...
def gaussian_likelihood(observed: _Reals, unexplained: float, count: float, /) -> Likelihood: ...
def student_likelihood(observed: _Reals, freedom: float, /) -> Likelihood: ...
def hierarchical_likelihood(observed: _Reals, groups: Sequence[OutputGroup], /) -> Likelihood: ...
def box_prior(rows: _Reals, /) -> Prior: ...

# Sparse matrices

class Ordering:
    def __init__(self, row_start: _Ints, columns: _Ints, /) -> None: ...

class Ldlt:
    def __init__(self, ordering: Ordering, values: _Reals, /) -> None: ...
    def is_definite(self) -> bool: ...
    def log_determinant(self) -> float: ...
    def solve(self, columns: _Reals, threads: int, /) -> _F64: ...
    def colour(self, columns: _Reals, threads: int, /) -> _F64: ...
    def inverse_diagonal(self, size: int, /) -> _F64: ...

def lowest_eigenpairs(
    ordering: Ordering, values: _Reals, count: int, spacing: float, threads: int, /
) -> tuple[bool, _F64, _F64]: ...
def edge_covariances(root: _Reals, triangles: _Ints, threads: int, /) -> _F64: ...
def length_quantiles(laws: _Reals, scores: _Reals, threads: int, /) -> _F64: ...

# Electrograms

class ElectrogramSettings:
    def __init__(
        self,
        samples_per_ms: float,
        unipolar: bool,
        clipping: int,
        low: float,
        high: float,
        least_snr: float,
        /,
    ) -> None: ...

def annotate_beats(
    signals: _Reals, ends: _Ints, settings: ElectrogramSettings, threads: int, /
) -> _F64: ...
def trace_beat(window: _Reals, settings: ElectrogramSettings, /) -> tuple[_F64, _F64, _F64]: ...
def find_beats(
    signals: _Reals, settings: ElectrogramSettings, refractory: float, threads: int, /
) -> list[_Ints]: ...

# Text

def scan_reals(
    data: bytes, begin: int, end: int, keywords: Sequence[str], /
) -> tuple[_F64, _I32, int | None]: ...
def scan_integers(
    data: bytes, begin: int, end: int, keywords: Sequence[str], /
) -> tuple[_I32, _I32, int | None]: ...
