"""Activation time and conduction velocity over an atrium, from 250 noisy points."""

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised_atrium import left_atrium

mesh = left_atrium(3000)
to_scar = np.linalg.norm(mesh.cell_means(mesh.points) - (0, 26, 0), axis=1)
speed = 0.7 - 0.35 * np.exp(-((to_scar / 14) ** 2))
truth = cb.Eikonal(mesh).solve(speed, [cb.Onset((0, -24, -9))])

random = np.random.default_rng(0)
nodes = random.choice(mesh.n_points, 250, replace=False)
positions, lat = mesh.points[nodes], truth[nodes] + random.normal(0, 1, 250)

basis = cb.Eigenbasis(mesh)  # once for each mesh; basis.save("basis.npz") keeps it
field = cb.interpolate(mesh, positions, lat, sd=1.0, basis=basis)
print(field)

low, median, high = field.speed_quantiles([0.05, 0.5, 0.95])
print(f"Slower than 0.5 m/s with 95% probability: {np.mean(high < 0.5):.1%} of the triangles")
spans = np.ptp(field.sample(50, seed=0), axis=1)
print(
    f"Total activation time: {spans.mean():.1f} ± {spans.std():.1f} ms; truly {np.ptp(truth):.1f}"
)
field.figure("velocity").savefig("velocity.png")
