"""Complete an atrium that was half seen, and carry its uncertainty into activation times.

python examples/uncertain_shape.py [FIGURE.png]
"""

import sys

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised_atrium import left_atrium

rng = np.random.default_rng(0)
patient, *cohort = (
    left_atrium(800, axes=rng.normal((32, 26, 24), 3), sleeves=rng.normal(0.18, 0.05, 4))
    for _ in range(41)
)
model = cb.ShapeModel.fit(cohort)

seen = np.flatnonzero(patient.points[:, 0] > 0)
measured = patient.points[seen] + rng.normal(0, 0.3, (len(seen), 3))
posterior = model.posterior(measured, seen, sd=1.0)
low, high = posterior.interval(0.95)
inside = np.mean((low < patient.points) & (patient.points < high))

before, after = (cb.activation_over_shapes(s, 0.7, [0], draws=50) for s in (model, posterior))
print(model, posterior, f"{inside:.0%} of the true coordinates are in their interval", sep="\n")
print(f"Shape leaves {before.sd.mean():.1f} ms of sd unmeasured, and {after.sd.mean():.1f} after")

if __name__ == "__main__" and sys.argv[1:]:
    cb.shape_figure(after).savefig(sys.argv[1])
