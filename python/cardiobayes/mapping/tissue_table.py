"""The look-up table of uniform tissue under an S1-S2 protocol, and a smooth emulator of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats
from ..errors import InputError
from ..forward.cells import from_design
from ..forward.restitution import restitution
from ..inference.lookup_table import LookupTable
from ..inference.parameters import Parameters
from ..inference.surrogate import Surrogate

# CV_max in m/s, three time constants and APD_max in ms: the columns of `from_design`.
RANGES = {
    "speed": (0.25, 1.5),
    "tau_in": (0.05, 0.3),
    "tau_out": (4.0, 20.0),
    "tau_open": (65.0, 215.0),
    "duration": (100.0, 250.0),
}
WIDEST = np.array([(0.05, 3), (0.01, 0.5), (1, 40), (20, 500), (40, 450)])
LOG_SPEED, DURATION, REFRACTORY, CURVE = range(4)  # the outputs; the curve takes all the rest
INTERVALS = np.r_[140:401:20, 450, 500.0]
CABLE: dict[str, Any] = {"spacing": 1.0, "probes": (10.0, 16.0), "resolution": 2.0}
# The release in which the cable's answers last changed. Tables stored since then still hold.
CABLE_RELEASE = "0.1.0"
PROBED = float(np.mean(CABLE["probes"]))  # mm from the paced end

# In ms past the refractory period. Nearer to it than TRANSIENT, a cable's wave takes off late and
# is still settling at the probes, so the local law is not seen below about LEAST_SPARE.
TRANSIENT, LEAST_SPARE = 15.0, 35.0
RECOVERY = 150.0  # ms, about the time constant of restitution
MOST_FITTED, ORDER = 1024, 4


def tissue_parameters(ranges: Mapping[str, ArrayLike] | None = None) -> Parameters:
    """The prior of one place's tissue, with any of its ranges changed."""
    if unknown := set(ranges or ()) - set(RANGES):
        raise InputError(f"there is no parameter {unknown.pop()!r}; choose from {list(RANGES)}")
    parameters = Parameters({**RANGES, **(ranges or {})}, log=["speed", "tau_in"])
    for name, (low, high), (least, most) in zip(RANGES, parameters.ranges, WIDEST, strict=True):
        if low < least or high > most:
            raise InputError(
                f"the range of {name} is {low:g} to {high:g}; keep it within {least:g} to "
                f"{most:g} {'m/s' if name == 'speed' else 'ms'}"
            )
    return parameters


@dataclass(frozen=True)
class Drive:
    """The train of S1 beats. Called with rows of parameters, it is the table's simulator.

    The outputs are the log speed and the duration of the last S1, the refractory period, and for
    each of `intervals` the log of the speed of S2 over that of S1.
    """

    s1: float = 600.0
    beats: int = 3
    threads: int | None = None

    def __post_init__(self) -> None:
        if not 250 <= _checks.finite("s1", self.s1, ()) <= 2000:
            raise InputError(f"s1 is {self.s1}; give the drive's cycle length, 250 to 2000 ms")
        _checks.whole("beats", self.beats, 1, 20)

    @property
    def intervals(self) -> Floats:
        return INTERVALS[self.s1 > INTERVALS]

    @property
    def protocol(self) -> dict[str, Any]:
        pacing = {"s1": float(self.s1), "beats": self.beats, "s2": self.intervals}
        return pacing | CABLE | {"cardiobayes": CABLE_RELEASE}

    def __call__(self, values: Floats) -> Floats:
        found = restitution(
            from_design(values),
            self.intervals,
            s1=self.s1,
            beats=self.beats,
            threads=self.threads,
            **CABLE,
        )
        speed = found.s1_velocity[:, None]
        steady = np.log(speed), found.s1_duration, found.refractory.mean(axis=1)
        return np.column_stack([*steady, np.log(found.velocity / speed)])


class Response(NamedTuple):
    """Of tissue at some places, which are the leading axes."""

    speed: Floats
    duration: Floats
    refractory: Floats


class TissueEmulator:
    """Polynomials through the table. They take scores, (..., 5).

    Restitution is a function of the *local* coupling interval, which at the cable's probes is
    longer than at its paced end by the delay on the way. Counted from the refractory period, it
    is smooth in the parameters.
    """

    def __init__(self, table: LookupTable, drive: Drive) -> None:
        self.parameters, self.s1 = table.parameters, drive.s1
        follows = np.isfinite(table.outputs[:, :CURVE]).all(axis=1)
        if follows.mean() < 0.75:
            raise InputError(
                f"only {follows.mean():.0%} of the prior's tissues follow a drive of {drive.s1:g} "
                "ms; check s1, or lower the range of duration"
            )
        rows = np.flatnonzero(follows)[:MOST_FITTED]
        box, outputs = self.parameters.box(table.scores[rows]), table.outputs[rows]
        self._steady = Surrogate.fit(box, outputs[:, :CURVE], ORDER, threads=drive.threads)
        ratios = np.c_[outputs[:, CURVE:], np.zeros(len(rows))]
        delays = PROBED * np.expm1(-ratios) / np.exp(outputs[:, [LOG_SPEED]])
        intervals = np.r_[drive.intervals, drive.s1]
        spare = intervals + delays - outputs[:, [REFRACTORY]]
        settled = intervals > outputs[:, [REFRACTORY]] + TRANSIENT
        run, level = np.nonzero(np.isfinite(ratios) & settled)
        some = np.random.default_rng(0).permutation(len(run))[: 3 * MOST_FITTED]
        inputs = np.c_[box[run], _recovered(spare[run, level])][some]
        self._curve = Surrogate.fit(inputs, ratios[run, level][some], ORDER, threads=drive.threads)

    def __call__(self, scores: Floats) -> Response:
        found = self._steady(self.parameters.box(scores).reshape(-1, 5), 1)
        log_speed, duration, refractory = found.T.reshape(3, *scores.shape[:-1])
        return Response(np.exp(log_speed), duration, refractory)

    def curves(self, scores: Floats) -> Floats:
        """(powers, ...): the log of a beat's speed over S1's, as a polynomial in its recovery."""
        knots = np.linspace(-1, 1, ORDER + 1)
        inputs = np.empty((len(knots), scores[..., 0].size, 6))
        inputs[..., :5] = self.parameters.box(scores).reshape(-1, 5)
        inputs[..., 5] = knots[:, None]
        values = self._curve(inputs.reshape(-1, 6), 1).reshape(len(knots), -1)
        powers = np.linalg.inv(polynomial.polyvander(knots, ORDER)) @ values
        return powers.reshape(-1, *scores.shape[:-1])


def slowing(curves: Floats, spare: Floats) -> Floats:
    """S1's speed over that of a beat which has `spare` ms to spare, less 1.

    A beat that comes too early goes round, or waits for the tissue, so the curve is carried on
    along its tangent. It must be smooth: the fit would read a kink as information.
    """

    def at(times: Floats) -> Floats:
        return np.expm1(-polynomial.polyval(_recovered(times), curves, tensor=False))

    edge = np.array(LEAST_SPARE)
    steepness = np.maximum(at(edge) - at(edge + 1), 0)
    return at(np.maximum(spare, edge)) + steepness * np.clip(edge - spare, 0, 100)


def _recovered(spare: Floats) -> Floats:
    return 1 - 2 * np.exp(-np.maximum(spare, 0) / RECOVERY)
