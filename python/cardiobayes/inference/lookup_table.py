"""Runs of a simulator over its prior, made before there are data."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._archive import PathLike
from .._checks import Floats
from ..errors import InputError
from ..jobs.checkpoint import Checkpoint
from ..jobs.workers import Cluster, workers_of
from .parameters import Parameters
from .stamp import Protocol, loading_stamped, save_stamped, stamp

# From (runs, parameters) values to (runs, outputs), with NaN for an output that does not exist.
BatchSimulator = Callable[[Floats], ArrayLike]

FEWEST_RUNS, MOST_RUNS, MOST_OUTPUTS, MOST_ENTRIES = 32, 2**22, 1000, 2**27
_KIND = "look-up table"


class LookupTable:
    """What all three ways to calibrate start from.

    Parameters
    ----------
    values : (runs, parameters), which must be draws from the prior
    outputs : (runs, outputs) without noise; NaN where a run has no such output
    protocol : whatever else decides the outputs. A saved table opens only for the same.
    """

    def __init__(
        self,
        parameters: Parameters,
        values: ArrayLike,
        outputs: ArrayLike,
        *,
        protocol: Protocol | None = None,
    ) -> None:
        self.built_for = stamp(parameters, protocol)
        self.parameters, self.scores = parameters, parameters.scores(values)
        _checks.whole("the number of runs", len(self.scores), FEWEST_RUNS, MOST_RUNS)
        self.outputs = _checked_outputs(outputs, len(self.scores))
        _check_size(*self.outputs.shape)
        if np.isnan(self.outputs).all():
            raise InputError("every output of every run is NaN; check the simulator and the ranges")

    @classmethod
    def build(
        cls,
        simulator: BatchSimulator,
        parameters: Parameters,
        runs: int = 4096,
        *,
        protocol: Protocol | None = None,
        batch: int = 256,
        seed: int = 0,
        cluster: Cluster | None = None,
        checkpoint: PathLike | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Self:
        """Call `simulator` with (batch, parameters) values at a time, spread over the prior.

        Parameters
        ----------
        cluster : shares the batches after the first; as for `cohort`
        checkpoint : a folder that keeps finished batches, so that the same call resumes after a
            kill. The first is always run again, and the rest are used only if it is unchanged.
        """
        built_for = stamp(parameters, protocol)
        runs, batch = (
            _checks.whole("runs", runs, FEWEST_RUNS, MOST_RUNS),
            _checks.whole("batch", batch, 1),
        )
        values = parameters.values(parameters.design(runs, seed))
        chunks = np.split(values, range(batch, runs, batch))
        parts = {0: simulated(simulator, chunks[0], None)}
        _check_size(runs, parts[0].shape[1])
        work = partial(_batch, simulator, parts[0].shape[1])
        with ExitStack() as stack:
            inputs = "table", built_for, values, parts[0]
            kept = stack.enter_context(Checkpoint(checkpoint, *inputs))
            parts |= {int(number): piece["outputs"] for number, piece in kept.finished.items()}
            numbers = [number for number in range(len(chunks)) if number not in parts]
            waiting = (chunks[number] for number in numbers)
            found: Iterator[tuple[int, Floats]] = enumerate(work(chunk, 1) for chunk in waiting)
            if cluster is not None:
                found = stack.enter_context(workers_of(cluster)).each(work, waiting)
            done = sum(map(len, parts.values()))
            if progress:
                progress(done, runs)
            for k, outputs in found:
                parts[numbers[k]], done = outputs, done + len(outputs)
                kept.add(str(numbers[k]), {"outputs": outputs})
                if progress:
                    progress(done, runs)
        outputs = np.vstack([parts[number] for number in range(len(chunks))])
        return cls(parameters, values, outputs, protocol=protocol)

    @property
    def values(self) -> Floats:
        return self.parameters.values(self.scores)

    @property
    def reach(self) -> Floats:
        """(2, outputs): the least and the greatest of each."""
        return np.array([np.fmin.reduce(self.outputs), np.fmax.reduce(self.outputs)])

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        arrays = {"values": self.values, "outputs": self.outputs}
        save_stamped(path, _KIND, self.built_for, arrays, overwrite)

    @classmethod
    def load(cls, path: PathLike, parameters: Parameters, protocol: Protocol | None = None) -> Self:
        """Read a saved table. It is refused unless it was built for this prior and protocol."""
        with loading_stamped(path, _KIND, stamp(parameters, protocol)) as arrays:
            return cls(parameters, arrays["values"], arrays["outputs"], protocol=protocol)

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        counts = f"{len(self.parameters)} parameters, {self.outputs.shape[1]} outputs"
        return f"LookupTable({len(self):,} runs, {counts})"


def checked_table(table: LookupTable) -> LookupTable:
    if not isinstance(table, LookupTable):
        raise InputError(f"the table is a {type(table).__name__}; give a cb.LookupTable")
    return table


def simulated(simulator: BatchSimulator, values: Floats, outputs: int | None) -> Floats:
    if not callable(simulator):
        raise InputError(f"the simulator is {simulator!r}; give a function of (runs, parameters)")
    found = _checked_outputs(simulator(values.copy()), len(values)).copy()
    if outputs not in (None, found.shape[1]):
        raise InputError(
            f"the simulator gave {found.shape[1]} outputs, and earlier {outputs}; it must give "
            "the same each time, with NaN for those that do not exist"
        )
    return found


def _batch(simulator: BatchSimulator, outputs: int, values: Floats, _threads: int) -> Floats:
    return simulated(simulator, values, outputs)


def _checked_outputs(outputs: ArrayLike, runs: int) -> Floats:
    table = _checks.floats("outputs", outputs)
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or len(table) != runs or not table.size:
        raise InputError(
            f"the outputs have shape {table.shape}; give a row for each of {runs} runs"
        )
    return np.where(np.isinf(table), np.nan, table)


def _check_size(runs: int, outputs: int) -> None:
    if outputs > MOST_OUTPUTS or runs * outputs > MOST_ENTRIES:
        raise InputError(
            f"{runs:,} runs of {outputs:,} outputs are too many: the limits are {MOST_OUTPUTS:,} "
            f"outputs and {MOST_ENTRIES:,} numbers in all; summarise the outputs"
        )
