"""Bayesian personalisation of cardiac activation models.

Lengths are millimetres and times milliseconds throughout, so speeds are m/s.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._native import instruction_set
from .anatomy.grid import Grid
from .anatomy.mesh import Mesh
from .errors import ConvergenceError, InputError
from .forward.diffusion import Diffusion
from .forward.eikonal import Eikonal
from .forward.sources import Onset
from .inference.legendre import Legendre
from .inference.likelihoods import Gaussian, StudentT
from .inference.priors import Prior
from .inference.sampling import Posterior, run_chains, sample
from .inference.surrogate import Surrogate
from .mapping.lat_map import LatMap
from .studies.case import (
    Alignment,
    Case,
    ErrorModel,
    FastLayer,
    LogNormal,
    Normal,
    OnsetRegion,
    PacingSite,
    Recording,
    Tissue,
)

if TYPE_CHECKING:
    from .anatomy.aha import aha_segments
    from .anatomy.labelling import label_ventricles
    from .anatomy.registration import register
    from .anatomy.rule_based import rule_based_fibres
    from .io.maps import list_maps, read_map, write_map
    from .io.meshes import read_mesh
    from .io.vtk import write_mesh
    from .studies.advice import Advice, advise
    from .studies.block import Block
    from .studies.case_file import read_case
    from .studies.export import export_opencarp
    from .studies.inspection import inspect_file
    from .studies.personalise import personalise, prepare
    from .studies.prediction import Prediction, predict
    from .studies.prepared import PreparedSurrogate
    from .studies.result import Result
    from .studies.simulate import Simulation, simulate, simulate_case
    from .studies.starter import write_starter_case

__version__ = "0.1.0"

# Loaded on first use, which keeps `import cardiobayes` close to the cost of NumPy.
_LAZY = {
    "Advice": "studies.advice",
    "Block": "studies.block",
    "Prediction": "studies.prediction",
    "advise": "studies.advice",
    "predict": "studies.prediction",
    "Eigenbasis": "mapping.eigenbasis",
    "ShapeModel": "anatomy.shape_model",
    "annotate": "mapping.annotation",
    "interpolate": "studies.interpolate",
    "interpolate_s1s2": "studies.interpolate_s1s2",
    "read_electrograms": "io.electrograms",
    "PreparedSurrogate": "studies.prepared",
    "Result": "studies.result",
    "Simulation": "studies.simulate",
    "aha_segments": "anatomy.aha",
    "export_opencarp": "studies.export",
    "inspect_file": "studies.inspection",
    "label_ventricles": "anatomy.labelling",
    "list_maps": "io.maps",
    "personalise": "studies.personalise",
    "prepare": "studies.personalise",
    "read_case": "studies.case_file",
    "read_map": "io.maps",
    "read_mesh": "io.meshes",
    "register": "anatomy.registration",
    "rule_based_fibres": "anatomy.rule_based",
    "simulate": "studies.simulate",
    "simulate_case": "studies.simulate",
    "write_map": "io.maps",
    "write_mesh": "io.vtk",
    "write_starter_case": "studies.starter",
}

__all__ = [
    "Advice",
    "Alignment",
    "Block",
    "Case",
    "ConvergenceError",
    "Diffusion",
    "Eikonal",
    "ErrorModel",
    "FastLayer",
    "Gaussian",
    "Grid",
    "InputError",
    "LatMap",
    "Legendre",
    "LogNormal",
    "Mesh",
    "Normal",
    "Onset",
    "OnsetRegion",
    "PacingSite",
    "Posterior",
    "Prediction",
    "PreparedSurrogate",
    "Prior",
    "Recording",
    "Result",
    "Simulation",
    "StudentT",
    "Surrogate",
    "Tissue",
    "advise",
    "aha_segments",
    "export_opencarp",
    "inspect_file",
    "instruction_set",
    "label_ventricles",
    "list_maps",
    "personalise",
    "predict",
    "prepare",
    "read_case",
    "read_map",
    "read_mesh",
    "register",
    "rule_based_fibres",
    "run_chains",
    "sample",
    "simulate",
    "simulate_case",
    "write_map",
    "write_mesh",
    "write_starter_case",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_LAZY[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
