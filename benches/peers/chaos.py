"""The basis matrix beside a plain fill, and the sparse fit beside celer, spgl1 and OpenTURNS.

The peers fit one output at a time, so they are timed on a few and scaled to all, and errors are
compared on those few. Ours is timed from the inputs; celer and spgl1 are given the basis matrix.
"""

from functools import partial
from time import perf_counter

import numpy as np
from numpy.polynomial.legendre import legvander
from threadpoolctl import threadpool_limits

import cardiobayes as cb

from ..problems import training_runs
from .table import Row, duration, timed

BASES = [(1000, 22, 4), (2000, 8, 8), (10_000, 50, 2)]  # points, variables, order
FITS = [(1000, 4), (500, 4), (1000, 3)]  # runs, order
NEW_RUNS = slice(1000, None)


def rows():
    with threadpool_limits(1):
        for size in BASES:
            yield _basis(*size)
        for runs, order in FITS:
            fit = _Fit(runs, order)
            yield fit.beside("celer", _celer, 10, at_least=20)
            if (runs, order) == FITS[0]:
                yield fit.beside("spgl1", _spgl1, 3)
            yield fit.on_two_threads()
        # At full size OpenTURNS takes minutes for each output.
        yield _Fit(300, 3).beside("OpenTURNS LARS", _openturns, 2)


def _basis(points, dim, order):
    basis, xi = cb.Legendre(dim, order), np.random.default_rng(0).uniform(-1, 1, (points, dim))
    ours, values = timed(lambda: basis(xi, threads=1))
    fill, _ = timed(lambda: np.full(values.shape, 1.5))
    factors = legvander(xi[:20], order) * np.sqrt(2 * np.arange(order + 1) + 1)
    error = np.abs(values[:20] - factors[:, np.arange(dim), basis.indices].prod(axis=2)).max()
    return Row(
        "Basis matrix",
        f"{points:,} × {len(basis):,}, {dim} variables",
        duration(ours),
        f"allocate and fill {duration(fill)}",
        ours / fill,
        at_most=1.5,
        accuracy=f"within {error:.0e} of numpy.polynomial",
    )


class _Fit:
    def __init__(self, runs, order):
        xi, times, _ = training_runs()
        self.xi, self.times, self.basis = xi[:runs], times[:runs], cb.Legendre(xi.shape[1], order)
        self.new_xi, self.new_times = xi[NEW_RUNS], times[NEW_RUNS]
        self.problem = f"{runs:,} runs, {len(self.basis):,} terms, {times.shape[1]} outputs"
        self.fit = partial(cb.Surrogate.fit, self.xi, self.times, order)
        self.seconds, self.surrogate = timed(partial(self.fit, threads=1), 4.0)

    def beside(self, name, peer, count, at_least=None):
        outputs = self.times.shape[1]
        chosen = np.linspace(0, outputs - 1, count).astype(int)
        fit_one = peer(self.basis, self.xi)
        start = perf_counter()
        predictors = [fit_one(self.times[:, output]) for output in chosen]
        seconds = (perf_counter() - start) * outputs / count
        ours, theirs = (
            np.sqrt(np.mean((predicted - self.new_times[:, chosen]) ** 2))
            for predicted in (
                self.surrogate(self.new_xi)[:, chosen],
                np.column_stack([predict(self.new_xi) for predict in predictors]),
            )
        )
        missed = ", missed" if at_least and ours > 1.02 * theirs else ""
        return Row(
            "Sparse fit",
            self.problem,
            duration(self.seconds),
            f"{name} {duration(seconds)}, scaled from {count} outputs",
            seconds / self.seconds,
            at_least=at_least,
            accuracy=f"{ours:.2f} ms on new runs against {theirs:.2f}{missed}",
        )

    def on_two_threads(self):
        seconds, surrogate = timed(partial(self.fit, threads=2), 3.0)
        same = np.array_equal(surrogate.coefficients, self.surrogate.coefficients)
        return Row(
            "Two threads: fit",
            self.problem,
            duration(seconds),
            f"one thread {duration(self.seconds)}",
            self.seconds / seconds,
            at_least=1.8,
            accuracy="the same coefficients" if same else "different coefficients",
        )


def _celer(basis, xi):
    from celer import Lasso

    design = np.asfortranarray(basis(xi)[:, 1:])  # it adds its own constant

    def fit_one(y):
        model = Lasso(alpha=0.02).fit(design, y)
        return lambda new: model.predict(basis(new)[:, 1:])

    return fit_one


def _spgl1(basis, xi):
    from spgl1 import spg_bpdn

    design = basis(xi)

    def fit_one(y):
        centred = y - y.mean()
        coefficients = spg_bpdn(design, centred, 0.02 * np.linalg.norm(centred))[0]
        return lambda new: basis(new) @ coefficients + y.mean()

    return fit_one


def _openturns(basis, xi):
    import openturns as ot

    ot.TBB.SetThreadsNumber(1)
    law = ot.JointDistribution([ot.Uniform(-1, 1)] * basis.dim)
    products = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * basis.dim)
    selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())

    def fit_one(y):
        terms, method = ot.FixedStrategy(products, len(basis)), ot.LeastSquaresStrategy(selection)
        algorithm = ot.FunctionalChaosAlgorithm(xi, y[:, None], law, terms, method)
        algorithm.run()
        return lambda new: np.ravel(algorithm.getResult().getMetaModel()(new))

    return fit_one
