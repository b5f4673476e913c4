"""The default solver on irregular 1 mm meshes, against closed forms and resolved runs.

python -m benches.validation.monodomain

A resolved run solves the plain equations on the same mesh halved three times, or on a fine cable.
"""

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.refine import refine
from cardiobayes.forward import pacing
from cardiobayes.forward.cells import PARAMETERS, Cell
from cardiobayes.forward.restitution import restitution
from cardiobayes.forward.tissue_run import TissueState

from ..sheets import annulus, circulating, plane_speed, sheet

TISSUES = {
    "default": (0.1, 0.1, 9.0, 120.0, 120.0),
    "fast": (0.171, 0.05, 9.536, 120.0, 41.15),
    "slow": (0.014, 0.05, 9.0, 120.0, 45.0),
}
GAPS = (0.0, 2.0, 4.0, 8.0)


def named(row):
    return dict(zip(PARAMETERS, row, strict=True))


def speed_errors(row, ratio=None):
    """Over three directions; with `ratio`, along, oblique to and across oblique fibres."""
    mesh, exact = sheet(40, 40), Cell().front_speed(*row[:3])
    if ratio is None:
        return [plane_speed(mesh, a, **named(row)) / exact - 1 for a in (0, 0.4, np.pi / 4)]
    mesh = sheet(70, 70)  # rays leave an oblique front askew, and bring the corners in
    fibres = {"fibres": [np.cos(0.5), np.sin(0.5), 0], "ratio": ratio}
    return [
        plane_speed(mesh, 0.5 + a, margin=10, **named(row), **fibres)
        / (exact * np.sqrt(np.cos(a) ** 2 + ratio * np.sin(a) ** 2))
        - 1
        for a in (0, np.pi / 4, np.pi / 2)
    ]


def restitution_errors(row, beyond=(10, 25, 50, 100, 200), spacing=0.025):
    """Of velocity and duration on a strip, at these ms beyond the resolved refractory period."""
    resolved = {"spacing": spacing, "correct": False, "beats": 2, "s1": 700}
    s2 = restitution(row, [], **resolved).refractory[1] + np.array(beyond)
    exact = restitution(row, s2, resolution=None, **resolved)
    mesh = sheet(24, 6)
    tissue, x = cb.Monodomain(mesh, **named(row)), mesh.points[:, 0]
    between, near, errors = (x > 9.5) & (x < 16.5), np.abs(x - 10) < 0.5, []
    for interval, velocity, duration in zip(s2, exact.velocity, exact.duration, strict=True):
        run = tissue.run(pacing.s1s2(np.flatnonzero(x < 1.4), interval, s1=700, beats=2), 1900)
        speed = 1 / np.polyfit(x[between], run.activations[2, between], 1)[0]
        errors.append([speed / velocity - 1, run.durations[2, near].mean() / duration - 1])
    return np.transpose(errors)


def periods(halvings=3, duration=1500):
    """Of a wave round an annulus, by default and resolved."""
    coarse = fine = annulus(19, 24)
    for _ in range(halvings):
        fine = refine(fine)
    return [
        np.diff(circulating(mesh, duration, tau_close=40, correct=mesh is coarse))[-2:].mean()
        for mesh in (coarse, fine)
    ]


def spiral_periods():
    """Of a free spiral, by default and on the mesh halved twice, enough for this wider front."""
    coarse, found = sheet(60, 60), []
    for mesh in (coarse, refine(refine(coarse))):
        x, y = mesh.points[:, :2].T
        tissue = cb.Monodomain(mesh, tau_in=0.2, tau_close=50, correct=mesh is coarse)
        stimuli = pacing.cross_field(np.flatnonzero(x < 2), np.flatnonzero(y < 30), 215)
        times = tissue.run(stimuli, 2200).activations[4:]
        found.append(np.nanmedian(np.diff(np.where(times < np.inf, times, np.nan), axis=0)))
    return found


def gaps_crossed(gates, halvings=3, row=TISSUES["default"]):
    """(2, gaps, gates): whether a wave passes a gap in a wall 2 mm thick, by default and resolved.

    A low gate h stands for a premature beat, and is held at that until the wave comes.
    """
    mesh = sheet(14, 16)
    x, y = mesh.cell_means(mesh.points)[:, :2].T
    walls = np.array([(np.abs(x - 6) < 1) & (np.abs(y - 8) >= gap / 2) for gap in GAPS])
    coarse = fine = cb.Mesh(mesh.points, mesh.cells, cell_data={"walls": walls.T})
    for _ in range(halvings):
        fine = refine(fine)
    crossed = []
    for mesh in (coarse, fine):
        scar, x = mesh.cell_data["walls"].T.repeat(len(gates), axis=0), mesh.points[:, 0]
        held = named(row) | {"tau_open": 1e9}
        tissue = cb.Monodomain(mesh, **held, scar=scar, correct=mesh is coarse)
        gate = np.tile(gates, len(GAPS))[:, None] + 0 * x
        run = tissue.run([], 200, state=TissueState(1.0 * (x < 2.5), gate))
        crossed.append(np.isfinite(run.activation[:, x > 11]).any(axis=1).reshape(len(GAPS), -1))
    return np.array(crossed)


def _percent(errors):
    return " ".join(f"{error:+.1%}" for error in errors)


if __name__ == "__main__":
    for name, row in TISSUES.items():
        velocity, duration = restitution_errors(row)
        print(f"{name}: front speed {_percent(speed_errors(row))}")
        print(f"  restitution of velocity {_percent(velocity)}; of duration {_percent(duration)}")
    for ratio in (0.44, 0.25, 0.1):
        errors = speed_errors(TISSUES["default"], ratio)
        print(f"fibres with ratio {ratio}: along, oblique and across {_percent(errors)}")
    print("period: {:.1f} ms by default, {:.1f} resolved".format(*periods()), flush=True)
    print("spiral: {:.1f} ms by default, {:.1f} resolved".format(*spiral_periods()), flush=True)
    gates = (1.0, 0.5, 0.3, 0.2, 0.15, 0.12)
    print(f"gaps crossed at gates {gates}, by default and resolved")
    for gap, *found in zip(GAPS, *gaps_crossed(gates).astype(int), strict=True):
        print(f"  {gap:g} mm:", *found)
