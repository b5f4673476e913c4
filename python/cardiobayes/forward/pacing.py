"""Stimuli, and the protocols that are made of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks
from ..errors import InputError

AMPLITUDE, PULSE = 2.0, 1.0  # per ms, and ms
MOST_STIMULI = 10_000


@dataclass(frozen=True, eq=False)
class Stimulus:
    """A current that raises v at `nodes` by `amplitude` per ms, from `start` for `duration` ms."""

    nodes: ArrayLike
    start: float = 0.0
    duration: float = PULSE
    amplitude: float = AMPLITUDE

    def __post_init__(self) -> None:
        nodes = np.unique(_checks.indices("a stimulus's nodes", self.nodes, 2**31 - 1))
        if not len(nodes):
            raise InputError("a stimulus has no nodes; widen the region that selects them")
        start = float(_checks.finite("start", self.start, ()))
        if start < 0:
            raise InputError(f"a stimulus starts at {start} ms; the clock starts at 0")
        object.__setattr__(self, "nodes", nodes)
        object.__setattr__(self, "start", start)
        for name in ("duration", "amplitude"):
            object.__setattr__(self, name, float(_checks.positive(name, getattr(self, name), ())))


def train(nodes: ArrayLike, intervals: ArrayLike, start: float = 0.0) -> list[Stimulus]:
    """A stimulus at `start`, and one more after each of `intervals` ms."""
    gaps = _checks.positive("intervals", intervals, (None,))
    if len(gaps) >= MOST_STIMULI:
        raise InputError(f"there are {len(gaps):,} intervals; the limit is {MOST_STIMULI - 1:,}")
    first = Stimulus(nodes, start)
    return [first, *(replace(first, start=first.start + time) for time in np.cumsum(gaps))]


def s1s2(
    nodes: ArrayLike, s2: float, *, s1: float = 600.0, beats: int = 3, start: float = 0.0
) -> list[Stimulus]:
    """A drive train of `beats` at cycle length `s1`, then a premature beat `s2` ms later."""
    return train(nodes, [*[s1] * (_checks.whole("beats", beats, 1, 1000) - 1), s2], start)


def burst(
    nodes: ArrayLike, cycle: float, beats: int, *, final: float | None = None, start: float = 0.0
) -> list[Stimulus]:
    """Rapid pacing. With `final` the cycle length moves evenly from `cycle` to that."""
    ends = _checks.positive("cycle and final", (cycle, cycle if final is None else final), (2,))
    count = _checks.whole("beats", beats, 1, MOST_STIMULI)
    return train(nodes, np.linspace(ends[0], ends[1], count - 1), start)


def cross_field(
    first: ArrayLike, second: ArrayLike, delay: float, *, start: float = 0.0
) -> list[Stimulus]:
    """A wave from the nodes `first`, then after `delay` ms a shock to the region `second`.

    Where the wave's tail crosses that region, the new wave can travel one way only.
    """
    wave = Stimulus(first, start)
    return [wave, Stimulus(second, wave.start + float(_checks.positive("delay", delay, ())))]


def checked_stimuli(stimuli: Stimulus | Sequence[Stimulus], nodes: int) -> list[Stimulus]:
    listed = [stimuli] if isinstance(stimuli, Stimulus) else stimuli
    if not isinstance(listed, list | tuple) or not all(isinstance(s, Stimulus) for s in listed):
        raise InputError("stimuli must be a list of cb.Stimulus(nodes, start)")
    if len(listed) > MOST_STIMULI:
        raise InputError(f"there are {len(listed):,} stimuli; the limit is {MOST_STIMULI:,}")
    for number, stimulus in enumerate(listed):
        _checks.indices(f"stimuli[{number}].nodes", stimulus.nodes, nodes)
    return list(listed)


def stretches(
    stimuli: Sequence[Stimulus], nodes: int, origin: float, step: float, stops: _checks.Ints
) -> Iterator[tuple[int, int, NDArray[np.float32] | None]]:
    """Cut the steps up to the last of `stops` where the stimuli change, and at every stop.

    Yields the first step, the one after the last, and what each node gains in each step (None
    for nothing). A step that a pulse covers in part gets that part of the charge.
    """
    spans = np.array([[s.start, s.start + s.duration] for s in stimuli]).reshape(-1, 2)
    spans = np.round((spans - origin) / step, 6).clip(0, stops[-1])
    cuts = np.unique(np.r_[0, stops, np.floor(spans).ravel(), np.ceil(spans).ravel()]).astype(int)
    for first, last in pairwise(cuts.tolist()):
        covered = np.minimum(spans[:, 1], first + 1) - np.maximum(spans[:, 0], first)
        active = np.flatnonzero(covered > 0).tolist()
        charge = np.zeros(nodes, np.float32)
        for k in active:
            charge[np.asarray(stimuli[k].nodes)] += min(stimuli[k].amplitude * step * covered[k], 4)
        yield first, last, charge if active else None
