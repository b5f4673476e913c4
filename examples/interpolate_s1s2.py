"""Maps for ten coupling intervals from 30 sites, some of which lose capture."""

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised_atrium import left_atrium

mesh = left_atrium(2000)
s2 = np.arange(340, 240, -10)
speeds = 0.7 - 0.2 * np.exp((250 - s2[:, None]) / 30) * np.ones(mesh.n_cells)
truth = cb.Eikonal(mesh).solve(speeds, [cb.Onset((0, -24, -9))])  # (levels, nodes)

random = np.random.default_rng(0)
nodes = random.choice(mesh.n_points, 30, replace=False)
lat = truth[:, nodes] + random.normal(0, 1, (10, 30))
lat[-2:, :8] = np.nan  # lost capture

field = cb.interpolate_s1s2(mesh, mesh.points[nodes], lat, s2, sd=1.0)
print(field)
print(
    f"At S2 = 250 ms the latest time is {field.mean[-1].max():.0f} ms; truly {truth[-1].max():.0f}"
)
field.figure("delay").savefig("delay.png")
