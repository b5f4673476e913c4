"""Priors that a cohort has taught: their file, and their use in a case."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from .._saving import PathLike
from ..errors import InputError
from ..io.documents import loading_document, save_document
from .case import Case, LogNormal, Quantity
from .laws import RATIO, SPEED, Kind, law_of

FORMAT_VERSION = 1
_KIND = "population"


class Population(Mapping[str, LogNormal]):
    """What `pool` returns: the prior of each ``speed.NAME``, of ``fast_layer`` and of
    ``anisotropy`` for the next patient. `summary` also says how they vary between patients."""

    def __init__(self, summary: dict[str, dict[str, Any]]) -> None:
        self.summary = summary
        self._priors = {
            name: LogNormal(own["median"], own["log_sd"], tuple(own["range"]))
            for name, own in summary.items()
        }
        for name, prior in self._priors.items():
            law_of(name, prior, _kind(name))

    def apply(self, case: Case) -> Case:
        """The case with these priors for its unknowns. Each keeps its own range."""
        taught, untaught = [], []

        def prior(name: str, own: Quantity) -> Quantity:
            law = law_of(name, own, _kind(name))
            if law.known:
                return own
            if name not in self:
                untaught.append(name)
                return own
            if not law.low <= self[name].median <= law.high:
                raise InputError(
                    f"the population's {name} is about {self[name].median:.3g}, outside this "
                    f"case's range of {law.low:g} to {law.high:g}; widen that"
                )
            taught.append(name)
            return replace(self[name], range=(law.low, law.high))

        tissues = {
            name: replace(tissue, speed=prior(f"speed.{name}", tissue.speed))
            for name, tissue in case.tissues.items()
        }
        case = replace(case, tissues=tissues)
        if layer := case.fast_layer:
            case = replace(case, fast_layer=replace(layer, speed=prior("fast_layer", layer.speed)))
        if case.fibres is not None:
            case = replace(case, anisotropy=prior("anisotropy", case.anisotropy))
        if not taught:
            raise InputError(
                f"the population has {', '.join(self)}, and none is unknown in this case; give the "
                "tissues the cohort's names, and each a range"
            )
        if untaught:
            names = ", ".join(untaught)
            warnings.warn(f"The population lacks {names}, so the case's prior stays.", stacklevel=2)
        return case

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        save_document(Path(path), _KIND, FORMAT_VERSION, {"parameters": self.summary}, overwrite)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with loading_document(Path(path), _KIND, FORMAT_VERSION) as document:
            population = cls(document["parameters"])
            repr(population)  # which needs every key
            return population

    def __getitem__(self, name: str) -> LogNormal:
        return self._priors[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._priors)

    def __len__(self) -> int:
        return len(self._priors)

    def __repr__(self) -> str:
        heads = "typical (90%)", "log-sd between (90%)", "next patient (90%)"
        lines = [f"{'parameter':<22}{'patients':>9}" + "".join(f"{head:>25}" for head in heads)]
        for name, own in self.summary.items():
            following = law_of(name, self[name], _kind(name)).quantiles(np.array([0.05, 0.5, 0.95]))
            cells = [
                f"{middle:.3f} ({low:.3f} to {high:.3f})"
                for low, middle, high in (own["typical"], own["log_sd_between"], following)
            ]
            lines.append(f"{name:<22}{own['patients']:>9}" + "".join(f"{c:>25}" for c in cells))
        return "\n".join(lines)


def _kind(name: str) -> Kind:
    return RATIO if name == "anisotropy" else SPEED
