"""One patient's batches of solves, shared among a cluster's workers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._checks import Floats, Ints
from ..forward.sources import Onset
from ..jobs.workers import Cluster, Workers, workers_of
from .medium import Medium
from .model import ActivationModel
from .progress import Progress

FEWEST = 8  # solves that are worth a message


@contextmanager
def solving_on(
    cluster: Cluster | None, model: ActivationModel, progress: Progress | None
) -> Iterator[None]:
    """Within this, `model.times` uses the cluster."""
    if cluster is None:
        yield
        return
    with workers_of(cluster) as workers:
        workers.wait(progress)
        model.solve_elsewhere = _Spread(workers, model.medium)
        try:
            yield
        finally:
            model.solve_elsewhere = None


class _Spread:
    """`Medium.solve`. No solve depends on the others of its batch, so any split gives the same."""

    def __init__(self, workers: Workers, medium: Medium) -> None:
        self._workers, self._medium = workers, medium
        self._work = partial(_solve, replace(medium))  # a copy has no solver yet

    def __call__(
        self,
        speeds: Floats,
        ratios: Floats,
        sources: Sequence[Onset],
        nodes: Ints,
        threads: int | None,
        progress: Callable[[int], None],
    ) -> Floats:
        if len(speeds) < 2 * FEWEST:
            return self._medium.solve(speeds, ratios, sources, nodes, threads, progress)
        # A piece has a whole machine, so that each holds one copy of the mesh.
        machines = max(len(self._workers.machines()), 1)
        parts = np.array_split(np.arange(len(speeds)), min(2 * machines, len(speeds) // FEWEST))
        items = ((speeds[p], ratios[p], [_rows(s, p) for s in sources], nodes) for p in parts)
        times, done = np.empty((len(speeds), len(nodes))), 0
        for number, solved in self._workers.each(self._work, items, machines):
            times[parts[number]] = solved
            progress(done := done + len(solved))
        return times


def _rows(source: Onset, rows: Ints) -> Onset:
    position, time = np.asarray(source.position), np.asarray(source.time)
    return replace(source, position=position[rows], time=time[rows])


def _solve(medium: Medium, batch: tuple[Any, Any, Any, Any], threads: int) -> Floats:
    return medium.solve(*batch, threads, lambda _: None)
