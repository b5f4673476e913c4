"""What a monodomain run gives back, and the state from which another can go on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from .._archive import PathLike, loading_arrays, save_arrays
from .._checks import Bools, Floats

KIND, FORMAT_VERSION = "tissue state", 1


@dataclass(frozen=True)
class TissueState:
    """The voltage v and the gate h, (nodes,) or (members, nodes), at `time` ms.

    `excited` marks the nodes that have activated and not yet repolarised. By default those are
    the ones above the level of activation.
    """

    voltage: Floats
    gate: Floats
    time: float = 0.0
    excited: Bools | None = None

    def save(self, path: PathLike, *, overwrite: bool = True) -> None:
        """Write one file, which by default replaces any of that name, as a checkpoint does."""
        arrays = {name: value for name, value in vars(self).items() if value is not None}
        save_arrays(path, KIND, FORMAT_VERSION, arrays, overwrite)

    @classmethod
    def load(cls, path: PathLike) -> "TissueState":
        with loading_arrays(path, KIND, FORMAT_VERSION) as saved:
            parts = [name for name in ("voltage", "gate", "excited") if name in saved]
            np.broadcast_shapes(*(_checks.finite(name, saved[name]).shape for name in parts))
            time = float(_checks.finite("time", saved["time"], ()))
            return cls(saved["voltage"], saved["gate"], time, saved.get("excited"))


@dataclass(frozen=True)
class TissueRun:
    """Times in ms on the user's nodes, with ``inf`` for what did not happen. For an ensemble
    every array but `frame_times` has the members as an extra first axis.

    Attributes
    ----------
    activations : (beats, nodes), each node's upstrokes in order: v rises through 0.7
    repolarisations : (beats, nodes), the end of each of those: v falls through `v_gate`
    frames, frame_times : the voltage (frames, nodes), and when each frame was taken
    state : the tissue at the end
    states : the tissue every `state_every` ms
    """

    activations: Floats
    repolarisations: Floats
    frames: NDArray[np.float32]
    frame_times: Floats
    state: TissueState
    states: tuple[TissueState, ...] = ()

    @property
    def activation(self) -> Floats:
        """Each node's first upstroke."""
        return self.activations[..., 0, :]

    @property
    def repolarisation(self) -> Floats:
        return self.repolarisations[..., 0, :]

    @property
    def durations(self) -> Floats:
        """(beats, nodes) action-potential durations, NaN for those that did not start and end."""
        ended = np.isfinite(self.repolarisations)
        return np.where(ended, self.repolarisations, np.nan) - self.activations

    def activation_after(self, time: float) -> Floats:
        """Each node's first upstroke at or after `time`."""
        return np.where(self.activations >= time, self.activations, np.inf).min(axis=-2)
