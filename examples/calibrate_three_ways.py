"""Calibrate a simulator from a stored table: a drug's concentration, with samples missing."""

from importlib.util import find_spec

import numpy as np

import cardiobayes as cb

HOURS, NOISE_SD = np.linspace(0.25, 12, 12), 0.3
parameters = cb.Parameters(
    {"absorption": (0.8, 2.5), "elimination": (0.05, 0.4), "scale": (5, 15)}, log=["elimination"]
)


def simulate(values):
    absorption, elimination, scale = values.T[..., None]
    return scale * (np.exp(-elimination * HOURS) - np.exp(-absorption * HOURS))


# Beforehand
table = cb.LookupTable.build(simulate, parameters, 16_384, protocol={"hours": HOURS})
methods = [cb.Abc(table), cb.HistoryMatching(table, simulate)]
if __name__ == "__main__" and find_spec("jax"):
    methods.append(cb.NeuralPosterior.train(table, NOISE_SD))
print("Strengths of the active directions:", cb.active_subspace(table, NOISE_SD).strengths.round(1))

# Once the measurements arrive
observed = np.random.default_rng(0).normal(simulate(np.array([1.4, 0.15, 9.0])), NOISE_SD)
observed[[3, 4, 9]] = np.nan
results = [method.infer(observed, NOISE_SD, draws=4000) for method in methods]
for method, result in zip(methods, results, strict=True):
    print(f"\n{type(method).__name__}\n{result}")
