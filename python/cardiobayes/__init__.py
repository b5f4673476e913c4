"""Bayesian personalisation of cardiac activation models.

Lengths are millimetres and times milliseconds throughout, so speeds are m/s.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._native import instruction_set
from .anatomy.grid import Grid
from .anatomy.mesh import Mesh
from .errors import ConvergenceError, InputError
from .forward.diffusion import Diffusion
from .forward.eikonal import Eikonal
from .forward.monodomain import Monodomain
from .forward.pacing import Stimulus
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
    from .anatomy.shape_model import ShapeModel
    from .inference.history_matching import HistoryMatching
    from .inference.lookup_table import LookupTable
    from .inference.neural_posterior import NeuralPosterior
    from .inference.parameters import Parameters
    from .inference.sensitivity import active_subspace, sobol_indices
    from .inference.table_abc import Abc
    from .io.electrograms import read_electrograms
    from .io.frames import write_frames
    from .io.maps import list_maps, read_map, write_map
    from .io.meshes import read_mesh
    from .io.paced_table import read_paced_maps
    from .io.vtk import write_mesh
    from .mapping.annotation import annotate
    from .mapping.eigenbasis import Eigenbasis
    from .mapping.electrograms import Electrograms
    from .mapping.marks import Marks
    from .mapping.paced_map import PacedMap
    from .studies.advice import Advice, advise
    from .studies.annotation_output import MarksReport
    from .studies.block import Block
    from .studies.calibrate import calibrate
    from .studies.case_file import read_case
    from .studies.cohort import cohort
    from .studies.cohort_table import Cohort
    from .studies.export import export_opencarp
    from .studies.inspection import inspect_file
    from .studies.interpolate import interpolate
    from .studies.interpolate_s1s2 import interpolate_s1s2
    from .studies.lesions import Lesion
    from .studies.personalise import personalise, prepare
    from .studies.pool import pool
    from .studies.population import Population
    from .studies.prediction import Prediction, predict
    from .studies.prepared import PreparedSurrogate
    from .studies.result import Result
    from .studies.risk import risk
    from .studies.risk_result import Risk
    from .studies.shape_activation import activation_over_shapes
    from .studies.shape_figures import shape_figure
    from .studies.simulate import Simulation, simulate, simulate_case
    from .studies.starter import write_starter_case
    from .studies.twin import Twin
    from .studies.twin_preparation import prepare_twin

__version__ = "0.1.0"

# Loaded on first use, which keeps `import cardiobayes` close to the cost of NumPy.
_LAZY = {
    "Abc": "inference.table_abc",
    "Advice": "studies.advice",
    "Block": "studies.block",
    "Cohort": "studies.cohort_table",
    "Eigenbasis": "mapping.eigenbasis",
    "Electrograms": "mapping.electrograms",
    "HistoryMatching": "inference.history_matching",
    "LookupTable": "inference.lookup_table",
    "Lesion": "studies.lesions",
    "Marks": "mapping.marks",
    "MarksReport": "studies.annotation_output",
    "NeuralPosterior": "inference.neural_posterior",
    "PacedMap": "mapping.paced_map",
    "Parameters": "inference.parameters",
    "Population": "studies.population",
    "Prediction": "studies.prediction",
    "PreparedSurrogate": "studies.prepared",
    "Result": "studies.result",
    "Risk": "studies.risk_result",
    "ShapeModel": "anatomy.shape_model",
    "Simulation": "studies.simulate",
    "Twin": "studies.twin",
    "activation_over_shapes": "studies.shape_activation",
    "active_subspace": "inference.sensitivity",
    "advise": "studies.advice",
    "aha_segments": "anatomy.aha",
    "annotate": "mapping.annotation",
    "calibrate": "studies.calibrate",
    "cohort": "studies.cohort",
    "export_opencarp": "studies.export",
    "inspect_file": "studies.inspection",
    "interpolate": "studies.interpolate",
    "interpolate_s1s2": "studies.interpolate_s1s2",
    "label_ventricles": "anatomy.labelling",
    "list_maps": "io.maps",
    "personalise": "studies.personalise",
    "pool": "studies.pool",
    "predict": "studies.prediction",
    "prepare": "studies.personalise",
    "prepare_twin": "studies.twin_preparation",
    "read_case": "studies.case_file",
    "read_electrograms": "io.electrograms",
    "read_map": "io.maps",
    "read_mesh": "io.meshes",
    "read_paced_maps": "io.paced_table",
    "register": "anatomy.registration",
    "risk": "studies.risk",
    "rule_based_fibres": "anatomy.rule_based",
    "shape_figure": "studies.shape_figures",
    "simulate": "studies.simulate",
    "simulate_case": "studies.simulate",
    "sobol_indices": "inference.sensitivity",
    "write_frames": "io.frames",
    "write_map": "io.maps",
    "write_mesh": "io.vtk",
    "write_starter_case": "studies.starter",
}

__all__ = [
    "Abc",
    "Advice",
    "Alignment",
    "Block",
    "Case",
    "Cohort",
    "ConvergenceError",
    "Diffusion",
    "Eigenbasis",
    "Eikonal",
    "Electrograms",
    "ErrorModel",
    "FastLayer",
    "Gaussian",
    "Grid",
    "HistoryMatching",
    "InputError",
    "LatMap",
    "Legendre",
    "Lesion",
    "LogNormal",
    "LookupTable",
    "Marks",
    "MarksReport",
    "Mesh",
    "Monodomain",
    "NeuralPosterior",
    "Normal",
    "Onset",
    "OnsetRegion",
    "PacedMap",
    "PacingSite",
    "Parameters",
    "Population",
    "Posterior",
    "Prediction",
    "PreparedSurrogate",
    "Prior",
    "Recording",
    "Result",
    "Risk",
    "ShapeModel",
    "Simulation",
    "Stimulus",
    "StudentT",
    "Surrogate",
    "Tissue",
    "Twin",
    "activation_over_shapes",
    "active_subspace",
    "advise",
    "aha_segments",
    "annotate",
    "calibrate",
    "cohort",
    "export_opencarp",
    "inspect_file",
    "instruction_set",
    "interpolate",
    "interpolate_s1s2",
    "label_ventricles",
    "list_maps",
    "personalise",
    "pool",
    "predict",
    "prepare",
    "prepare_twin",
    "read_case",
    "read_electrograms",
    "read_map",
    "read_mesh",
    "read_paced_maps",
    "register",
    "risk",
    "rule_based_fibres",
    "run_chains",
    "sample",
    "shape_figure",
    "simulate",
    "simulate_case",
    "sobol_indices",
    "write_frames",
    "write_map",
    "write_mesh",
    "write_starter_case",
]


if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_LAZY[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
