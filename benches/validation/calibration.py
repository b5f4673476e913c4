"""Simulation-based calibration: python -m benches.validation.calibration [PATIENTS [RANKS.png]]

Each patient is drawn from the whole default model: speeds and onset from their priors, and the
noise level, smooth field, mesh error and outliers from theirs. Nothing of that is told to the fit.
"""

import sys
from functools import cache

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised import left_ventricle
from cardiobayes.studies.demo import simulated_case
from cardiobayes.studies.fitting import Fitting
from cardiobayes.studies.mesh_error import fine_changes
from cardiobayes.studies.model import ActivationModel
from cardiobayes.studies.model_error import AMPLITUDE
from cardiobayes.studies.noise import LEVEL, OUTLIERS, outlier_span

from .patients import each, with_map
from .tables import header, row


class Population:
    def __init__(self, case):
        self.case, self.model = case, ActivationModel(case)
        fitting = Fitting(self.model, 0, 1, None)
        self.points, self.patterns = (
            fitting.maps[0],
            fitting.field.patterns(fitting.maps[0].position),
        )
        self.fine, self.surrogate = self.model.medium.refined(), cb.prepare(case, threads=1)

    def patient(self, seed):
        """The case, and the true value of each unknown."""
        model, points, rng = self.model, self.points, np.random.default_rng([seed, 7])
        xi = model.prior.quantiles(rng.random((1, model.dim)), model.dim)
        truth = dict(zip(model.names, model.values(xi, model.names)[0], strict=True))
        for name, size in (("noise_sd", LEVEL), ("model_error_sd", AMPLITUDE)):
            truth[name] = size.median * np.exp(size.log_sd * rng.normal())
        truth["time_zero"] = rng.uniform(-50, 50)

        nodes = np.unique(points.nodes)
        change = fine_changes(model, model.medium, self.fine, xi, 0, 1, points=points)
        lat = points.interpolate(model.times(xi, nodes, 1)[0], nodes)
        lat += rng.normal(1, 1) * (points.interpolate(change.at_nodes) + change.within_cells)[0]
        lat += truth["model_error_sd"] * rng.standard_normal(len(self.patterns)) @ self.patterns
        lat = rng.normal(lat + truth["time_zero"], truth["noise_sd"])
        (middle, span), wrong = outlier_span(lat), rng.random(len(lat)) < rng.beta(*OUTLIERS)
        lat[wrong] = middle + span * rng.uniform(-0.5, 0.5, wrong.sum())
        lat_map = cb.LatMap(points.position, lat, points.surface)
        return with_map(self.case, lat_map, noise_sd=None), truth

    def ranks(self, seed):
        """The share of each unknown's draws below its truth, and the summary."""
        case, truth = self.patient(seed)
        result = cb.personalise(case, surrogate=self.surrogate, seed=seed, threads=1)
        return {name: np.mean(d < truth[name]) for name, d in result.draws.items()}, result.summary


@cache
def _population():
    return Population(simulated_case(0, left_ventricle(5.0), points=500)[0])


def _ranks(seed):
    return _population().ranks(seed)


def main(patients=200, picture=None):
    found, summaries = zip(*each(_ranks, range(int(patients))), strict=True)
    ranks = {name: np.array([own[name] for own in found]) for name in found[0]}
    covered = {name: np.mean(np.abs(own - 0.5) < 0.45) for name, own in ranks.items()}
    ratios = [s["parameters"]["speed.myocardium"]["sd_over_prior_sd"] for s in summaries]
    header("Figure", "Value")
    row("Patients", f"{len(found)}, of which {sum(s['converged'] for s in summaries)} converged")
    row("Said not to be focal", sum(not s["checks"]["explained"] for s in summaries))
    row("90% intervals cover, overall", f"{np.mean(list(covered.values())):.1%}")
    for name in sorted(covered, key=covered.get):
        row(name, f"{covered[name]:.1%}")
    row(
        "Myocardial sd over the prior's: mean, median",
        f"{np.mean(ratios):.3f}, {np.median(ratios):.3f}",
    )
    if picture:
        _plot(ranks, picture)


def _plot(ranks, path):
    from matplotlib.figure import Figure
    from scipy.stats import binom

    figure = Figure(figsize=(9, 6.5), dpi=100, layout="constrained")
    grid = figure.subplots(5, -(-len(ranks) // 5), sharex=True, sharey=True)
    for axes, (name, own) in zip(grid.flat, ranks.items(), strict=False):
        axes.axhspan(*binom.interval(0.99, len(own), 0.1), color="0.88")
        axes.hist(own, 10, range=(0, 1), color="#0072b2", rwidth=0.85)
        axes.set_title(name, fontsize=9)
    figure.supxlabel("rank of the truth among the draws; grey holds 99% of bars if calibrated")
    figure.supylabel("patients")
    figure.savefig(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
