"""From clipped, noisy electrograms on an atrium to a map of activation with uncertainty.

python examples/annotate_electrograms.py [FOLDER]
"""

import sys

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.mapping.simulated_electrograms import simulated_beats

atrium = left_atrium(2000)
sites = np.random.default_rng(0).choice(atrium.n_points, 300, replace=False)
true_lat = cb.Eikonal(atrium).solve(0.7, [0])[sites]
# The pacing stimulus is 50 ms into each signal, and the recorder clips at 60% of the peak.
signals = simulated_beats(50 + true_lat, duration=250, noise=0.02, clip=0.6).signals

marks = cb.annotate(signals, rate=1000, positions=atrium.points[sites], reference=50)
lat_map = marks.to_map()  # a case's Recording takes this too
field = cb.interpolate(atrium, lat_map)
error = np.sqrt(np.mean((lat_map.lat - true_lat) ** 2))
print(marks, lat_map, f"RMS error at the electrodes {error:.2f} ms", field, sep="\n")

if __name__ == "__main__" and sys.argv[1:]:
    report = cb.MarksReport(marks)
    report.save(sys.argv[1])
    report.figure("beats").savefig(f"{sys.argv[1]}/beats.png")
