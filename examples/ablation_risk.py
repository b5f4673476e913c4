"""Do two more lines, after isolating the veins, lower the probability of tachycardia?"""

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised_atrium import VALVE, left_atrium
from cardiobayes.forward.cells import PARAMETERS, from_design

mesh = left_atrium(1500)
direction = mesh.point_data["direction"]


def node(*towards):
    return int((direction @ towards).argmax())


def round_veins(side):
    ring = [(0.35, 0, 0.95), (0.45, 0.8, 0.6), (0.8, 0.7, 0.1), (1, 0, 0.05)]
    ring += [(x, -y, z) for x, y, z in ring[2::-1]]
    return cb.Lesion([node(side * x, y, z) for x, y, z in ring], name="ring")


veins = [round_veins(1), round_veins(-1)]
valve = np.flatnonzero(mesh.point_data["rim"] == VALVE)
roof = cb.Lesion([node(0.35, 0, 0.95), node(-0.35, 0, 0.95)], name="roof")
mitral = cb.Lesion([node(1, 0, 0.05), valve[direction[valve, 0].argmax()]], name="mitral")

# Uniform tissue of uncertain speed and duration. A calibrated twin can take the place of this
# dict, and a real study wants 100 draws or more.
design = np.random.default_rng(0).uniform(
    [0.5, 0.15, 8, 120, 140], [0.9, 0.15, 8, 120, 220], (8, 5)
)
tissue = dict(zip(PARAMETERS, from_design(design).T[:, :, None], strict=True))

result = cb.risk(
    mesh,
    tissue,
    {"veins": veins, "veins and lines": [*veins, roof, mitral]},
    costs={"macro": 8000, "functional": 8000, "fibrillation": 8000},
    plan_costs={"veins and lines": 500},
)
print(result)
result.save("ablation-risk")
