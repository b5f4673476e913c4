"""The monodomain solver beside finitewave, on the original cell with its usual constants.

finitewave needs NumPy 1, so it has an environment of its own, whose interpreter is named by
FINITEWAVE_PYTHON. Times are CPU seconds on one thread.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from time import process_time

import numpy as np

import cardiobayes as cb

from ..sheets import cable, plane_speed, sheet
from .table import Row, duration

D, SIDE, DURATION = 0.1, 39.25, 130.0
CELL = {"cell": "original", "diffusivity": D, "tau_in": 0.3, "tau_out": 6, "tau_close": 150}
SPACINGS, STEPS, TOLERANCE = (1.0, 0.7, 0.5, 0.35, 0.25, 0.18), (0.1, 0.05, 0.02), 0.02


def _finitewave(*problems):
    """(seconds, activation times) for each (spacing, step, width, steps between trackings)."""
    listed = [
        {
            "shape": [round(side / spacing) + 1 for side in (SIDE, width)],
            "spacing": spacing,
            "step": step,
            "duration": DURATION,
            "diffusivity": D,
            "paced": int(1 / spacing) + 1,
            "track_every": every,
        }
        for spacing, step, width, every in problems
    ]
    command = [os.environ["FINITEWAVE_PYTHON"], "-I", Path(__file__).with_name("_finitewave.py")]
    return json.loads(subprocess.check_output(command, input=json.dumps(listed), text=True))


def _ours(mesh, **options):
    """The least seconds of three runs, with preparation; the step; and the activation times."""
    paced, seconds = cb.Stimulus(np.flatnonzero(mesh.points[:, 0] <= 1)), []
    for _ in range(3):
        start = process_time()
        tissue = cb.Monodomain(mesh, **CELL | options)
        run = tissue.run(paced, DURATION, threads=1)
        seconds.append(process_time() - start)
    return min(seconds), tissue.step, np.atleast_2d(run.activation)[0]


def _speed(x, times):
    middle = (x > 10) & (x < 25)
    return 1 / np.polyfit(x[middle], np.asarray(times)[middle], 1)[0]


def _peer_speed(spacing, times):
    return _speed(spacing * np.arange(len(times)), times)


def _rates():
    mesh = sheet(SIDE, SIDE, 0.25, jitter=0)
    # It gets the better of three runs too, and looks for activation only every tenth step.
    theirs, times = min(_finitewave(*[(0.25, 0.02, SIDE, 10)] * 3))
    work, spread = mesh.n_points * DURATION / 0.02 / 1e6, np.linspace(1, 1.2, 16)[:, None]
    for job, members, varied, target in (
        ("one run", 1, {}, 4),
        ("16 members that differ in the cell", 16, {"tau_close": 150 * spread}, 15),
        (
            "16 members that differ in D too",
            16,
            {"tau_close": 150 * spread, "diffusivity": D * spread},
            15,
        ),
    ):
        ours, _, found = _ours(mesh, correct=False, step=0.02, **varied)
        yield Row(
            f"Monodomain, {job}",
            f"{mesh.n_points:,} nodes, 6,500 steps",
            f"{members * work / ours:,.0f} million node-steps/s",
            f"finitewave: {work / theirs:.0f} million",
            members * theirs / ours,
            at_least=target,
            accuracy=f"speed {_speed(mesh.points[:, 0], found):.4f} m/s; "
            f"theirs {_peer_speed(0.25, times):.4f}",
        )


def _equal_error():
    """Each takes its cheapest spacing and step that bring the front's speed within tolerance."""
    exact = plane_speed(cable(40, 0.02), correct=False, **CELL)
    choices = [(dx, dt) for dx in SPACINGS for dt in STEPS if dt < dx**2 / (4.5 * D)]
    strips = _finitewave(*[(dx, dt, 2 * dx, 1) for dx, dt in choices])
    errors = {
        c: _peer_speed(c[0], t) / exact - 1 for c, (_, t) in zip(choices, strips, strict=True)
    }
    good = [choice for choice, error in errors.items() if abs(error) <= TOLERANCE]
    dx, dt = max(good, key=lambda choice: choice[0] ** 2 * choice[1])
    [(theirs, _)] = _finitewave((dx, dt, SIDE, 10))
    for spacing in SPACINGS:
        mesh = sheet(SIDE, SIDE, spacing)
        ours, step, found = _ours(mesh)
        if abs(error := _speed(mesh.points[:, 0], found) / exact - 1) <= TOLERANCE:
            break
    return Row(
        f"Monodomain, front speed within {TOLERANCE:.0%}",
        f"{SIDE:.0f} mm square, {DURATION:g} ms",
        f"{duration(ours)} (irregular {spacing:g} mm, {step:.2g} ms)",
        f"finitewave: {duration(theirs)} ({dx:g} mm, {dt:g} ms)",
        theirs / ours,
        accuracy=f"error {error:+.1%}; theirs {errors[dx, dt]:+.1%}",
    )


def rows():
    if "FINITEWAVE_PYTHON" not in os.environ:
        print("set FINITEWAVE_PYTHON to an interpreter that has finitewave", file=sys.stderr)
        return
    yield from _rates()
    yield _equal_error()
