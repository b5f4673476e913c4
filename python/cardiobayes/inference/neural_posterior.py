"""An amortised posterior: a network from measurements, some missing, to a law of the parameters."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._archive import PathLike, trying
from .._checks import Floats
from ..errors import InputError
from .calibrator import Calibration, Calibrator, Evidence, resampled
from .lookup_table import LookupTable, checked_table
from .network import Weights, initial_weights, mixture
from .network_inputs import Encoder
from .network_training import trained
from .parameters import Parameters
from .stamp import Protocol, loading_stamped, save_stamped, stamp

FEWEST_RUNS, MOST_PARAMETERS = 256, 32
_KIND = "neural posterior"


@dataclass(frozen=True, eq=False, repr=False)
class NeuralPosterior(Calibrator):
    """Make one with `train`, which needs JAX, or with `load`. Using it needs only NumPy."""

    parameters: Parameters
    built_for: dict[str, Any]
    weights: Weights
    reach: Floats
    encoder: Encoder
    information: float  # gained over the prior on held-out runs, in nats

    @classmethod
    def train(
        cls,
        table: LookupTable,
        noise_sd: ArrayLike,
        *,
        noise_range: float = 3.0,
        steps: int = 6000,
        components: int = 3,
        width: int = 96,
        seed: int = 0,
        progress: Callable[[int, int], None] | None = None,
    ) -> Self:
        """Learn from the table's runs, with noise added and any share of the outputs missing.

        Parameters
        ----------
        noise_sd : what is expected, with discrepancy; one number, or one per output
        noise_range : each output's noise may later be this many times more, or less
        components : normal laws in the mixture, which lets it bend or have several modes
        width : of the three hidden layers
        """
        outputs, dim = checked_table(table).outputs, len(table.parameters)
        if len(table) < FEWEST_RUNS or dim > MOST_PARAMETERS:
            raise InputError(
                f"the table has {len(table)} runs of {dim} parameters; a network needs "
                f"{FEWEST_RUNS} runs or more, of at most {MOST_PARAMETERS}; see cb.active_subspace"
            )
        sd = _checks.positive("noise_sd", noise_sd)
        sd = _checks.one_each("noise_sd", sd, outputs.shape[1], "output")
        if not 1 < _checks.finite("noise_range", noise_range, ()) <= 100:
            raise InputError(f"noise_range is {noise_range}; give a factor above 1, up to 100")
        steps = _checks.whole("steps", steps, 1, 10**7)
        sizes = (
            _checks.whole("components", components, 1, 32),
            _checks.whole("width", width, 4, 1024),
        )
        encoder = Encoder.fit(table.scores, outputs, sd, noise_range)
        random = np.random.default_rng(_checks.seed(seed))
        start = initial_weights(len(sd), dim, *sizes, random)
        weights, gained = trained(start, table, encoder, steps, random, progress)
        return cls(table.parameters, table.built_for, weights, table.reach, encoder, gained)

    def _infer(self, data: Evidence, draws: int, random: np.random.Generator) -> Calibration:
        expected = self.encoder.noise_sd
        values, noise = np.full(len(expected), np.nan), np.zeros(len(expected))
        values[data.columns] = data.values
        noise[data.columns] = np.log(data.sd / expected[data.columns])
        noise /= np.log(self.encoder.noise_range)
        # Outside what it was trained for, a measurement is trusted less than it might be.
        untrained = {"were left out": noise > 1.001, "were given more noise": noise < -1.001}
        doubts = tuple(
            f"outputs {np.flatnonzero(which).tolist()} {fate}, as the network was not trained for "
            "their noise; train with another noise_sd or a wider noise_range"
            for fate, which in untrained.items()
            if which.any()
        )
        values[untrained["were left out"]] = np.nan
        inputs, guess, guess_root = self.encoder(values[None], noise.clip(-1, 1)[None])
        shares, means, roots = (part[0] for part in mixture(np, self.weights, inputs))
        chosen = resampled(np.exp(shares), draws, random)
        points = random.standard_normal((draws, len(self.parameters)))
        for k, (mean, root) in enumerate(zip(means, roots, strict=True)):
            points[chosen == k] = mean + points[chosen == k] @ np.linalg.inv(root).T
        scores = guess + points @ np.linalg.inv(guess_root[0]).T
        return Calibration(self.parameters, scores, {"information": self.information}, doubts)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        arrays = {"reach": self.reach, "information": self.information, **vars(self.encoder)}
        arrays |= {f"weights.{name}": array for name, array in self.weights.items()}
        save_stamped(path, _KIND, self.built_for, arrays, overwrite)

    @classmethod
    def load(cls, path: PathLike, parameters: Parameters, protocol: Protocol | None = None) -> Self:
        """Read a saved network. It is refused unless it was trained for this prior and protocol."""
        wanted = stamp(parameters, protocol)
        with loading_stamped(path, _KIND, wanted) as arrays:
            weights = {
                name.removeprefix("weights."): _checks.finite(name, array)
                for name, array in arrays.items()
                if name.startswith("weights.")
            }
            encoder = Encoder(*(_checks.finite(f.name, arrays[f.name]) for f in fields(Encoder)))
            reach = _checks.floats("reach", arrays["reach"]).reshape(2, len(encoder.centre))
            with trying("network"):
                centre = encoder.centre[None]
                trial = mixture(np, weights, encoder(centre, np.ones_like(centre))[0])
            _checks.finite("its answer", trial[1], (1, None, len(parameters)))
            information = float(_checks.finite("information", arrays["information"], ()))
            return cls(parameters, wanted, weights, reach, encoder, information)

    def __repr__(self) -> str:
        sizes = f"{self.reach.shape[1]} outputs to {len(self.parameters)} parameters"
        return f"NeuralPosterior({sizes}, {self.information:.2f} nats gained on held-out runs)"
