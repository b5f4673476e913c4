"""The whole job from the command line, on two threads, in solves of fim-python on its mesh."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

import cardiobayes as cb

from .. import problems
from ._fim import fim_solve
from .table import Row, duration, timed


def rows():
    if not problems.SHARED_CASE.exists():
        return
    runs = []
    for options, target in ((["--plain"], 10), ([], 15)):
        with TemporaryDirectory() as folder:
            seconds, _ = timed(partial(_personalise, folder, options), 20)
            accuracy = _accuracy(Path(folder))
        runs.append((" ".join(options) or "defaults", seconds, accuracy, target))
    with threadpool_limits(1):
        solve, _ = timed(fim_solve(*problems.biventricular(), np.float32, True), 10)
    for name, seconds, accuracy, target in runs:
        yield Row(
            "The whole job, two threads",
            f"two ventricles, {name}",
            duration(seconds),
            f"a fim-python solve {duration(solve)}",
            seconds / solve,
            at_most=target,
            accuracy=accuracy,
        )


def _personalise(folder, options):
    command = [sys.executable, "-m", "cardiobayes", "personalise", problems.SHARED_CASE, *options]
    command += ["-o", folder, "--overwrite", "--quiet", "--threads", "2"]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


def _accuracy(folder):
    summary = json.loads((folder / "summary.json").read_text())
    truth = json.loads(problems.SHARED_CASE.with_name("truth.json").read_text())
    found = summary["parameters"]
    speeds = max(abs(found[f"speed.{n}"]["mean"] / v - 1) for n, v in truth["speed"].items())
    onset = np.linalg.norm(np.subtract(summary["onsets"][0]["position"], truth["onset"]))
    lat = cb.read_mesh(folder / "fields.vtu").point_data["lat_mean"]
    error = np.sqrt(
        np.mean((lat - np.loadtxt(problems.SHARED_CASE.with_name("true_lat.dat"))) ** 2)
    )
    return (
        f"speeds within {speeds:.1%}, onset {onset:.1f} mm, times {error:.2f} ms RMS; "
        f"R-hat ≤ {max(p['rhat'] for p in found.values()):.3f}, "
        f"ESS ≥ {min(p['ess'] for p in found.values()):.0f}"
    )
