"""From an S1-S2 study on a public left atrium to the comparison of two plans, stage by stage.

python -m benches.validation.risk [DRAWS [FOLDER]]

The measurements are simulated. Times are CPU seconds, over all threads.
"""

import sys
from itertools import combinations
from tempfile import TemporaryDirectory

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.edge_graph import EdgeGraph, node_pieces
from cardiobayes.forward.cells import from_design
from cardiobayes.forward.restitution import restitution
from cardiobayes.studies.reentry import Obstacles
from cardiobayes.studies.simulated_study import paced_nodes, s1s2_times

from ..atria import fibernet_atrium
from .tables import header, stage

RATIO, SITES = 0.44, 30
S2 = np.array([450.0, 400, 370, 340, 320, 300, 285, 270, 255])


def measured(mesh, pacing, options, speed=1.2, duration=230.0, seed=0):
    """Times with 1 ms of noise, and refractory brackets, in tissue that varies smoothly."""
    x, y, z = (mesh.points - mesh.points.mean(axis=0)).T
    speeds = speed * np.exp(0.2 * np.sin(x / 15) * np.cos(z / 18))
    design = np.broadcast_arrays(speeds, 0.12, 9.0, 120.0, duration + 15 * np.sin(y / 20))
    fields = from_design(np.column_stack(design)).T
    tissue = cb.Monodomain(mesh, *fields, **options)
    times = s1s2_times(tissue, paced_nodes(mesh, pacing), S2)
    random = np.random.default_rng(seed)
    nodes = random.choice(np.flatnonzero(np.isfinite(times[0])), SITES, replace=False)
    lat = times[:, nodes] + random.standard_normal((len(times), SITES))
    brackets = restitution(fields.T[nodes], [], resolution=10).refractory
    return cb.PacedMap(pacing, mesh.points[nodes], np.r_[600, S2], lat, 1.0, refractory=brackets)


def plans(mesh):
    """Rings 8 mm from the veins; or one box round them all, with a line from it to the valve."""
    valve, *veins = Obstacles(mesh).openings.values()
    graph = EdgeGraph(mesh.points, mesh.cells)

    def nearest(nodes, others):
        return int(nodes[graph.distance(others)[nodes].argmin()])

    def outline(nodes):
        piece = node_pieces(
            mesh.n_points, mesh.cells[(graph.distance(nodes) >= 8)[mesh.cells].all(1)]
        )
        inside = (piece != np.bincount(piece[piece >= 0]).argmax())[mesh.cells]
        return np.isin(np.arange(mesh.n_points), mesh.cells[inside.any(1) & ~inside.all(1)])

    ways = [graph.route(nearest(a, b), nearest(b, a)) for a, b in combinations(veins, 2)]
    box = outline(np.concatenate([*veins, *ways]))
    edge = np.flatnonzero(box)
    mitral = cb.Lesion([nearest(edge, valve), nearest(valve, edge)], name="mitral line")
    return {"veins": outline(np.concatenate(veins)), "box and mitral line": [box, mitral]}


def main(draws="100", folder=None):
    mesh, pacing, options = fibernet_atrium(RATIO)
    header("Stage", "CPU (s)")
    paced = stage("Simulating the measurements", lambda: measured(mesh, pacing, options))
    with TemporaryDirectory() as scratch:
        folder = folder or scratch
        prepared = stage("Beforehand: preparing", lambda: cb.prepare_twin(mesh, folder))
        twin = stage("Calibrating", lambda: cb.calibrate(mesh, paced, prepared, **options))
        result = stage(
            f"{draws} draws of each of two plans",
            lambda: cb.risk(mesh, twin, plans(mesh), draws=int(draws)),
        )
        stage("Saving, with the report", lambda: result.save(f"{folder}/risk", overwrite=True))
    print(result)


if __name__ == "__main__":
    main(*sys.argv[1:])
