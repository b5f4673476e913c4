"""Annotating beats, finding them in a recording, and writing the result."""

import tempfile

import numpy as np

import cardiobayes as cb
from cardiobayes.mapping.simulated_electrograms import simulated_beats
from cardiobayes.studies.annotation_output import MarksReport

from .sizes import sizes


def _beats(count, **options):
    some = simulated_beats(np.random.default_rng(0).uniform(60, 140, 500), **options).signals
    return np.tile(some, (count // len(some), 1))


class Annotate:
    params = [["bipolar", "clipped", "unipolar"], [1000.0, 4000.0]]
    param_names = ["kind", "rate"]

    def setup(self, kind, rate):
        self.signals = _beats(2000, rate=rate, clip=0.5 if kind == "clipped" else np.inf)

    def time_2000_beats(self, kind, rate):
        cb.annotate(self.signals, rate, kind=kind.replace("clipped", "bipolar"), threads=1)


class Recording:
    params = sizes(1, 10)
    param_names = ["minutes"]

    def setup(self, minutes):
        self.signals = _beats(3000 * minutes).reshape(10, -1)

    def time_ten_channels(self, minutes):
        cb.annotate(self.signals, 1000.0, continuous=True, threads=1)


class Save:
    params = sizes(1000, 30_000)
    param_names = ["beats"]

    def setup(self, beats):
        positions = np.random.default_rng(0).uniform(-30, 30, (beats, 3))
        self.marks = cb.annotate(_beats(beats), 1000.0, positions=positions)

    def time_folder(self, beats):
        with tempfile.TemporaryDirectory() as folder:
            MarksReport(self.marks).save(folder)
