"""Infer the parameters of your own simulator: here, a drug's concentration after a dose."""

import numpy as np

import cardiobayes as cb

NAMES = ["absorption (1/h)", "elimination (1/h)", "peak scale (mg/l)"]
LOW, HIGH = np.array([0.8, 0.05, 5.0]), np.array([2.5, 0.4, 15.0])  # the uniform prior
HOURS = np.linspace(0.25, 12, 24)
NOISE_SD = 0.2


def simulate(parameters):
    absorption, elimination, scale = parameters
    return scale * (np.exp(-elimination * HOURS) - np.exp(-absorption * HOURS))


def parameters_at(xi):
    return LOW + (HIGH - LOW) * (xi + 1) / 2


rng = np.random.default_rng(0)
truth = np.array([1.4, 0.15, 9.0])
observed = rng.normal(simulate(truth), NOISE_SD)

xi = rng.uniform(-1, 1, (150, 3))
surrogate = cb.Surrogate.fit(xi, [simulate(row) for row in parameters_at(xi)], order=8)
print(surrogate)  # its error should be well below the noise

posterior = cb.sample(surrogate, observed, NOISE_SD)
print(posterior)
draws = parameters_at(posterior.draws).reshape(-1, 3)
for name, column, true in zip(NAMES, draws.T, truth, strict=True):
    print(f"{name:18} {column.mean():6.3f} ± {column.std():.3f}   truth {true}")
