"""From a cohort's posteriors to priors for the next patient."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .. import _checks
from .._blas import serial_blas
from .._checks import Floats
from .._saving import PathLike
from ..errors import InputError, naming
from ..inference.pooling import FEWEST, Evidence, pool_evidence
from .cohort_folder import INDEX, RECORD, RESULTS, Finished, read_index
from .cohort_table import Cohort
from .cohort_work import case_digest
from .laws import Law
from .population import Population
from .result import Result

Source = Result | Cohort | PathLike
Patient = dict[str, list[Evidence]]


@serial_blas()
def pool(sources: Source | Iterable[Source]) -> Population:
    """Priors for the next patient, from a cohort or its folder, or from several of those or of
    `Result`s. Results that did not converge, or do not explain their maps, are left out."""
    several = isinstance(sources, Iterable) and not isinstance(sources, str)
    patients: dict[str, Patient] = {}
    unsound = 0
    for source in sources if several else [sources]:  # type: ignore[union-attr]
        for inputs, summary, patient in _patients(source):
            if summary["converged"] and summary["checks"]["explained"]:
                patients.setdefault(inputs, patient)  # a case in two cohorts counts once
            else:
                unsound += 1
    if unsound:
        text = f"Left out, as they did not converge or do not explain their maps: {unsound}."
        warnings.warn(text, stacklevel=3)
    by_name = defaultdict(list)
    for inputs in sorted(patients):  # so that the order given does not touch the last bit
        for name, evidence in patients[inputs].items():
            by_name[name].append(evidence)
    shared = {name: found for name, found in sorted(by_name.items()) if len(found) >= FEWEST}
    if not shared:
        raise InputError(
            f"pooling needs {FEWEST} sound results that infer a speed of the same name, and there "
            f"are {max(map(len, by_name.values()), default=0)}; add cases, or name tissues alike"
        )
    if rare := sorted(by_name.keys() - shared.keys()):
        warnings.warn(f"Fewer than {FEWEST} patients have {', '.join(rare)}.", stacklevel=3)
    return Population({name: _described(found) for name, found in shared.items()})


def evidence_of(result: Result) -> dict[str, list[dict[str, list[float]]]]:
    """For JSON, the likelihood of the logarithm of each quantity that patients share."""
    found = defaultdict(list)
    for name in result.model.names:
        shared = "fast_layer" if name.startswith("fast_layer.") else name
        if shared in ("fast_layer", "anisotropy") or name.startswith("speed."):
            evidence = _evidence(result.draws[name].ravel(), result.model.laws[name])
            found[shared].append({part: array.tolist() for part, array in vars(evidence).items()})
    return dict(found)


def _evidence(draws: Floats, law: Law) -> Evidence:
    low, high = bounds = np.log([law.low, law.high])

    def log_prior(x: Floats) -> Floats:
        return law.prior.log_density((2 * (x - low) / (high - low) - 1)[..., None])[..., 0]

    return Evidence.of(np.log(draws), bounds, log_prior)


def _patients(source: Any) -> Iterator[tuple[str, dict[str, Any], Patient]]:
    if isinstance(source, Result):
        yield case_digest(source.model.case), source.summary, _checked(evidence_of(source))
        return
    if not isinstance(source, Cohort | str | os.PathLike):
        raise InputError(f"cannot pool a {type(source).__name__}; give a cohort or its folder")
    folder = source.folder if isinstance(source, Cohort) else Path(source)
    if not (folder / INDEX).is_file():
        raise InputError(f"{folder} has no {INDEX}; give the folder that cohort wrote")
    index = read_index(folder)
    if isinstance(source, Cohort):
        ids = [row.id for row in source.rows if row.summary]
    elif not (ids := index["ids"]):
        raise InputError(f"{folder} has no table of results yet; run its cohort to the end")
    for name in ids:
        with naming(name):
            own = Finished.load(folder / RESULTS / name)
            if own.record["options"] != index["options"]:
                raise InputError("a run with other options is half done; run it to the end")
            yield own.record["inputs"], own.summary, _checked(own.record["evidence"])


def _checked(stored: Any) -> Patient:
    def evidence(part: Any) -> Evidence:
        edges = _checks.finite("edges", part["edges"], (None,))
        heights = _checks.finite("heights", part["heights"], (len(edges) - 1,))
        return Evidence(_checks.finite("bounds", part["bounds"], (2,)), edges, heights)

    try:
        return {name: [evidence(part) for part in parts] for name, parts in stored.items()}
    except (InputError, LookupError, TypeError, AttributeError):
        raise InputError(f"its {RECORD} is damaged; remove its folder, and resume") from None


def _described(patients: list[list[Evidence]]) -> dict[str, Any]:
    found = pool_evidence(patients)

    def plain(values: Any) -> Any:
        return np.vectorize(lambda value: float(f"{value:.6g}"))(values).tolist()

    return {
        "median": plain(np.exp(found.mean)),
        "log_sd": plain(found.sd),
        "range": plain(np.exp(found.bounds)),
        "patients": len(patients),
        "typical": plain(np.exp(found.centre)),
        "log_sd_between": plain(found.spread),
    }
