"""Annotation beside scikit-learn's Gaussian process."""

import warnings

import numpy as np
from threadpoolctl import threadpool_limits

import cardiobayes as cb
from cardiobayes.mapping.simulated_electrograms import simulated_beats

from .table import Row, duration, timed

BEATS, FITS = 10_000, 200


def _scikit_learn(signals, brackets, limit):
    """One start of the same kernel on our own brackets, without the clipped samples.

    Whole windows, which are five times as long, would take it far longer.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

    kernel = ConstantKernel(0.1) * RBF(3.0) + WhiteKernel(1e-3)
    fits = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for signal, (first, last) in zip(signals, brackets, strict=True):
            time = np.arange(round(first), round(last) + 1)
            time = time[np.abs(signal[time]) < limit]
            fits.append(GaussianProcessRegressor(kernel).fit(time[:, None], signal[time]))
    return fits


def _t50(fit, first, last):
    time = np.linspace(first, last, 400)
    height = np.abs(fit.predict(time[:, None]))
    area = height.cumsum() - height / 2
    return np.interp(height.sum() / 2, area, time)


def _row(problem, clip):
    lat = np.random.default_rng(1).uniform(60, 140, BEATS)
    signals = simulated_beats(lat, clip=clip).signals
    ours, marks = timed(lambda: cb.annotate(signals, 1000.0, threads=1))
    brackets = marks.bracket[:FITS]
    _scikit_learn(signals[:1], brackets[:1], clip)  # its imports
    with threadpool_limits(1):
        theirs, fits = timed(lambda: _scikit_learn(signals[:FITS], brackets, clip))
    other = [_t50(fit, *bracket) for fit, bracket in zip(fits, brackets, strict=True)]
    errors = [np.sqrt(np.mean((found - lat[:FITS]) ** 2)) for found in (marks.lat[:FITS], other)]
    return Row(
        f"Annotate {BEATS:,} beats",
        problem,
        duration(ours),
        f"{FITS} scikit-learn fits: {duration(theirs)}",
        theirs / ours,
        at_least=1,
        accuracy="RMS error {:.2f} ms; theirs {:.2f}".format(*errors),
    )


def rows():
    yield _row("200 ms at 1 kHz, 2% noise", np.inf)
    yield _row("the same, clipped at half height", 0.5)
