"""A calibrated atrium: the joint law of its five parameter fields."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from .. import _checks
from .._archive import PathLike, loading_arrays, save_arrays
from .._blas import serial_blas
from .._checks import Bools, Floats, Ints
from ..anatomy.mesh import Mesh
from ..forward.cells import PARAMETERS, from_design
from ..forward.monodomain import MOST_MEMBER_NODES, Monodomain
from ..inference.parameters import Parameters
from ..mapping.tissue_fields import fields
from ..report.content import Report, Verdict
from . import surface_result, twin_report
from .result import claim_folder
from .surface_result import SurfaceResult

FILE, KIND, FORMAT_VERSION = "twin.npz", "calibrated twin", 1
FILES = (FILE, *surface_result.FILES)


@dataclass(frozen=True, repr=False, eq=False)
class Twin(SurfaceResult):
    """What `calibrate` returns. Nodes and cells are in the user's order.

    Attributes
    ----------
    surface, fibres, ratio, scar : what the calibration assumed, as `Monodomain` takes them
    maps : point arrays: the mean and sd of speed, duration and refractory period in the drive
    points : columns for each measured time
    """

    summary: dict[str, Any]
    surface: Mesh
    fibres: Floats | None
    ratio: float
    scar: Bools
    parameters: Parameters
    patterns: Floats  # (nodes, columns)
    widths: Ints  # how many of those each parameter has weights for
    mean: Floats  # of the weights
    root: Floats  # of their covariance
    prior_weights: Floats  # (2, weights): the mean and the sd
    maps: dict[str, Floats]
    points: dict[str, Floats]

    @serial_blas()
    def scores(self, count: int, seed: int = 0) -> Floats:
        """(count, nodes, 5) draws of `parameters`' scores. The first do not depend on `count`."""
        count = _checks.whole("count", count, 1, MOST_MEMBER_NODES // len(self.patterns))
        white = np.random.default_rng(_checks.seed(seed)).standard_normal((count, len(self.mean)))
        weights = self.mean + white @ self.root.T
        return np.stack(fields(self.patterns, self.widths, weights), axis=-1)

    def sample(self, count: int, seed: int = 0) -> dict[str, Floats]:
        """Joint draws, (count, nodes), of each of `Monodomain`'s five parameters."""
        values = from_design(self.parameters.values(self.scores(count, seed)))
        return dict(zip(PARAMETERS, np.moveaxis(values, -1, 0).copy(), strict=True))

    def tissue(self, count: int, seed: int = 0) -> Monodomain:
        """An ensemble of such draws, ready to run any protocol."""
        values = self.sample(count, seed).values()
        return Monodomain(
            self.surface, *values, fibres=self.fibres, ratio=self.ratio, scar=self.scar
        )

    @cached_property
    def prior(self) -> Self:
        """The twin before the measurements, to draw from for comparison."""
        mean, sd = self.prior_weights
        return replace(self, mean=mean, root=np.diag(sd), maps={})

    def mesh(self) -> Mesh:
        """The surface with `maps` as its point arrays."""
        cell_data = {"scar": self.scar.astype(np.uint8)}
        return Mesh(self.surface.points, self.surface.cells, self.maps, cell_data)

    def save(self, folder: PathLike, *, overwrite: bool = False, report: bool = True) -> None:
        """Write twin.npz, which is all that `load` needs, beside the usual files of a result."""
        target = claim_folder(folder, overwrite, FILES)
        arrays = {
            "summary": json.dumps(self.summary),
            "parameters": json.dumps(self.parameters.description()),
            "nodes": self.surface.points,
            "cells": self.surface.cells,
            "patterns": self.patterns.astype(np.float32),
            **{
                name: getattr(self, name)
                for name in ("ratio", "scar", "widths", "mean", "root", "prior_weights")
            },
            **({} if self.fibres is None else {"fibres": self.fibres}),
            **{f"maps.{name}": values for name, values in self.maps.items()},
            **{f"points.{name}": values for name, values in self.points.items()},
        }
        save_arrays(target / FILE, KIND, FORMAT_VERSION, arrays)
        super().save(target, overwrite=True, report=report)

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Read the folder that `save` wrote, or the twin.npz in it."""
        path = Path(folder) / FILE if Path(folder).is_dir() else folder
        with loading_arrays(path, KIND, FORMAT_VERSION) as arrays:

            def group(prefix: str) -> dict[str, Floats]:
                return {
                    k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)
                }

            surface = Mesh(arrays["nodes"], arrays["cells"])
            patterns = _checks.finite("patterns", arrays["patterns"], (surface.n_points, None))
            widths = _checks.indices("widths", arrays["widths"].reshape(5), patterns.shape[1] + 1)
            count = int(widths.sum())
            return cls(
                json.loads(str(arrays["summary"])),
                surface,
                arrays.get("fibres"),
                float(arrays["ratio"]),
                arrays["scar"].reshape(surface.n_cells).astype(bool),
                Parameters.described(json.loads(str(arrays["parameters"]))),
                patterns,
                widths,
                _checks.finite("mean", arrays["mean"], (count,)),
                _checks.finite("root", arrays["root"], (count, count)),
                _checks.finite("prior_weights", arrays["prior_weights"], (2, count)),
                group("maps."),
                group("points."),
            )

    def _points(self) -> dict[str, Any]:
        return self.points

    def _verdict(self) -> Verdict:
        return twin_report.verdict(self.summary)

    def _describe(self) -> Report:
        return twin_report.describe(self)
