"""A result that is given either as an object, or as its folder together with its case."""

import json
import warnings
from pathlib import Path

import numpy as np

from .._archive import MISSHAPEN, PathLike
from .._checks import Floats
from .._saving import SUMMARY, recover
from ..errors import InputError
from ..io.files import reading
from ..io.mesh_bytes import load_text
from ..io.posterior_nc import read_posterior
from .case import Case
from .case_file import as_case
from .ensemble import Ensemble
from .model import ActivationModel
from .result import Result
from .summary import FORMAT_VERSION

_REMEDY = "give the folder that personalise wrote"


def model_of(result: Result | PathLike, case: Case | PathLike | None) -> ActivationModel:
    if isinstance(result, Result) and case is None:
        return result.model
    if isinstance(result, Result) or case is None:
        raise InputError("give a Result alone, or a result's folder together with its case")
    return ActivationModel(as_case(case, maps=False))


class Opened:
    """Warns of a result that is not to be relied on."""

    def __init__(self, result: Result | PathLike, model: ActivationModel) -> None:
        self._result, self._model = result, model
        if isinstance(result, Result):
            self.converged, explained = result.converged, result.summary["checks"]["explained"]
        else:
            recover(result)
            self.converged, explained = self._verdicts(Path(result) / SUMMARY)
        if not (self.converged and explained):
            fault = "does not explain its map" if self.converged else "did not converge"
            warnings.warn(f"The result {fault}, so do not rely on what follows.", stacklevel=4)

    def ensemble(self) -> Ensemble:
        if isinstance(self._result, Result):
            return self._result.ensemble
        return Ensemble.load(Path(self._result) / "ensemble.npz", self._model)

    def draws(self, names: list[str]) -> tuple[dict[str, Floats], list[Floats]]:
        """Those parameters and each onset's position, with all chains end to end."""
        places = [f"{site.name}.position" for site in self._model.sites]
        if isinstance(self._result, Result):
            found = self._result.all_draws()
        else:
            found = read_posterior(Path(self._result) / "posterior.nc", [*names, *places])
        shapes = {(*found[name].shape, 3) for name in names} | {found[p].shape for p in places}
        if len(shapes) > 1:
            raise InputError(f"posterior.nc: its variables differ in shape; {_REMEDY}")
        return {n: found[n].ravel() for n in names}, [found[p].reshape(-1, 3) for p in places]

    def _verdicts(self, file: Path) -> tuple[bool, bool]:
        with reading(file):
            text = load_text(file)
            try:
                summary = json.loads(text)
                newer = summary["format_version"] > FORMAT_VERSION
                if not newer:
                    fingerprint = summary["model"]["fingerprint"]
                    priors = {
                        k: np.array(v, float).reshape(3)
                        for k, v in summary["model"]["prior_quartiles"].items()
                    }
                    verdicts = bool(summary["converged"]), bool(summary["checks"]["explained"])
            except MISSHAPEN:
                raise InputError(f"it is not a result's summary; {_REMEDY}") from None
            if newer:
                raise InputError("its format is newer than this release's; upgrade cardiobayes")
        if fingerprint != self._model.fingerprint():
            raise InputError(
                "the result was inferred with another mesh, surfaces, fibres, ranges, fast layer "
                "or onsets; give the case that it came from, or personalise this one"
            )
        for name, quartiles in self._model.priors().items():
            if name not in priors or not np.allclose(priors[name], quartiles, 1e-3, 1e-3):
                raise InputError(
                    f"the result was inferred with another name or prior for {name}; give the case "
                    "that it came from, or personalise this one"
                )
        return verdicts
