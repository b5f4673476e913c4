"""A calibrated atrium: the joint law of its five parameter fields."""

import json
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from .. import _checks
from .._archive import PathLike, loading_arrays, save_arrays, trying
from .._checks import Floats
from .._saving import recover
from ..anatomy.mesh import Mesh
from ..inference.parameters import Parameters
from ..report.content import Report, Verdict
from . import twin_report
from .surface_result import SurfaceResult
from .tissue_law import TissueLaw

FILE, KIND, FORMAT_VERSION = "twin.npz", "calibrated twin", 1


@dataclass(frozen=True, repr=False, eq=False)
class Twin(TissueLaw, SurfaceResult):
    """What `calibrate` returns."""

    FILES = (FILE, *SurfaceResult.FILES)

    prior_weights: Floats  # (2, weights): the mean and the sd
    summary: dict[str, Any]
    maps: dict[str, Floats]  # the mean and sd of the drive's speed, duration and refractory period
    points: dict[str, Floats]  # columns for each measured time

    @cached_property
    def prior(self) -> TissueLaw:
        """The law before the measurements, to draw from for comparison."""
        law = {field.name: getattr(self, field.name) for field in fields(TissueLaw)}
        mean, sd = self.prior_weights
        return replace(TissueLaw(**law), mean=mean, root=np.diag(sd))

    def mesh(self) -> Mesh:
        """The surface with `maps` as its point arrays."""
        cell_data = {"scar": self.scar.astype(np.uint8)}
        return Mesh(self.surface.points, self.surface.cells, self.maps, cell_data)

    def _write_numbers(self, folder: Path) -> None:
        """twin.npz is all that `load` needs."""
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
        save_arrays(folder / FILE, KIND, FORMAT_VERSION, arrays)
        super()._write_numbers(folder)

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Read the folder that `save` wrote, or the twin.npz in it."""
        path = Path(folder) / FILE if Path(folder).is_dir() else Path(folder)
        recover(path.parent)
        with loading_arrays(path, KIND, FORMAT_VERSION) as arrays:

            def group(prefix: str, length: int) -> dict[str, Floats]:
                found = {k: v for k, v in arrays.items() if k.startswith(prefix)}
                for name, array in found.items():
                    if array.shape != (length,) or array.dtype.kind == "U":
                        raise ValueError(f"its {name} is not {length:,} numbers")
                return {name.removeprefix(prefix): array for name, array in found.items()}

            surface = Mesh(_checks.coordinates("nodes", arrays["nodes"]), arrays["cells"])
            texts, fibres = (
                (str(arrays["summary"]), str(arrays["parameters"])),
                arrays.get("fibres"),
            )
            with trying("summary or prior"):
                summary, description = map(json.loads, texts)
                parameters = Parameters.described(description)
                twin_report.verdict(summary)
            patterns = _checks.finite("patterns", arrays["patterns"], (surface.n_points, None))
            widths = _checks.indices("widths", arrays["widths"].reshape(5), patterns.shape[1] + 1)
            count = int(widths.sum())
            return cls(
                surface,
                None if fibres is None else _checks.finite("fibres", fibres, (surface.n_cells, 3)),
                float(_checks.positive("ratio", arrays["ratio"], ())),
                arrays["scar"].reshape(surface.n_cells).astype(bool),
                parameters,
                patterns,
                widths,
                _checks.finite("mean", arrays["mean"], (count,)),
                _checks.finite("root", arrays["root"], (count, count)),
                _checks.finite("prior_weights", arrays["prior_weights"], (2, count)),
                summary,
                group("maps.", surface.n_points),
                group("points.", arrays["points.lat_ms"].size),
            )

    def _points(self) -> dict[str, Any]:
        return self.points

    def _verdict(self) -> Verdict:
        return twin_report.verdict(self.summary)

    def _describe(self) -> Report:
        return twin_report.describe(self)
