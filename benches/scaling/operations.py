"""What is measured. Each function takes a size, gets its inputs, and returns the call."""

import numpy as np

import cardiobayes as cb
from cardiobayes import cli
from cardiobayes.anatomy.fibres import anisotropy_tensors
from cardiobayes.forward.cells import PARAMETERS, from_design
from cardiobayes.studies.demo_atrium import two_plans
from cardiobayes.studies.simulated_study import paced_nodes

from .. import problems
from ..calibration import decays
from . import inputs
from .measure import Operation

OPERATIONS: list[Operation] = []
# Cells of a ventricle that is solved once and of one that is personalised; nodes of an atrium.
CELLS, FITTED, NODES = 80_000, 12_000, 5000


def operation(name, grows, usual, covers=""):
    """`name` starts with what it measures; `covers` lists the other public names that it calls."""

    def register(prepare):
        first = name.removeprefix("cardiobayes ").split()[0].split(".")[0].strip(",")
        OPERATIONS.append(Operation(name, grows, usual, [first, *covers.split()], prepare))
        return prepare

    return register


def command(*words):
    def run():
        # Status 1 is for chains that are too short to converge, whose result is written anyway.
        if cli.main([str(word) for word in words]) not in (0, 1):
            raise RuntimeError(f"cardiobayes {words[0]} failed")

    return run


def _solver(cells, diffusion=None):
    mesh = inputs.ventricle(cells)
    tensors = anisotropy_tensors(mesh.cell_data["fibre"], 0.15)
    return lambda: cb.Eikonal(mesh, tensors, diffusion), problems.SPEEDS[mesh.cell_data["region"]]


@operation("Eikonal, preparing", "tetrahedra", CELLS, "Mesh")
def eikonal_preparing(cells):
    return _solver(cells)[0]


@operation("Eikonal.solve", "tetrahedra", CELLS)
def eikonal_solve(cells, diffusion=None):
    prepare, speed = _solver(cells, diffusion)
    solver = prepare()
    return lambda: solver.solve(speed, [0])


@operation("Eikonal.solve with diffusion", "tetrahedra", CELLS, "Diffusion")
def eikonal_diffusion(cells):
    return eikonal_solve(cells, cb.Diffusion())


@operation("Eikonal.linearise and vjp", "tetrahedra", CELLS, "Onset")
def eikonal_gradient(cells):
    prepare, speed = _solver(cells)
    solver, onset = prepare(), cb.Onset(inputs.ventricle(cells).points[0] + 0.01)
    return lambda: solver.linearise(speed, onset).vjp(np.ones(500), at=np.arange(500))


@operation("Eikonal.solve, surface", "nodes", 2 * NODES)
def eikonal_surface(nodes):
    solver = cb.Eikonal(inputs.atrium(nodes))
    return lambda: solver.solve(0.7, [0])


@operation("Eikonal.solve, grid", "voxels", 50_000, "Grid")
def eikonal_grid(voxels, fibres=False):
    shape = np.round(np.array([150, 150, 100]) * np.cbrt(voxels / 411_156)).astype(int)
    study = problems.voxel_study(tuple(shape), fibres)
    solver = study.solver()
    return lambda: solver.solve(study.speed, study.onset, at=study.at)


@operation("Eikonal.solve, grid with fibres", "voxels", 50_000)
def eikonal_grid_with_fibres(voxels):
    return eikonal_grid(voxels, fibres=True)


@operation("Monodomain, 200 ms", "nodes", NODES, "Stimulus")
def monodomain(nodes, beats=1):
    mesh = inputs.atrium(nodes)
    paced = paced_nodes(mesh, inputs.PACING)
    stimuli = [cb.Stimulus(paced, 200.0 * beat) for beat in range(beats)]
    return lambda: cb.Monodomain(mesh, tau_close=50).run(stimuli, 200.0 * beats)


@operation("Monodomain, paced", "beats", 5)
def monodomain_beats(beats):
    return monodomain(NODES, beats)


@operation("label_ventricles", "tetrahedra", CELLS)
def labels(cells):
    mesh = inputs.ventricle(cells)
    return lambda: cb.label_ventricles(mesh)


@operation("rule_based_fibres", "tetrahedra", CELLS)
def fibres(cells):
    given = inputs.ventricle(cells), inputs.surfaces(cells)
    return lambda: cb.rule_based_fibres(*given)


@operation("aha_segments", "tetrahedra", CELLS)
def segments(cells):
    cup = inputs.ventricle(cells).points, inputs.surfaces(cells)["endocardium"]
    return lambda: cb.aha_segments(*cup, septum=(-1, 0, 0))


@operation("register", "points", 1000)
def registration(points):
    nodes, surfaces = inputs.ventricle(CELLS).points, inputs.surfaces(CELLS)
    moved = inputs.points_on(nodes, surfaces["endocardium"], points) @ inputs.TURN + 10
    return lambda: cb.register(inputs.random().normal(moved), "endocardium", nodes, surfaces)


@operation("read_mesh, VTU", "tetrahedra", CELLS)
def read_vtu(cells, name="heart.vtu"):
    path = inputs.mesh_files(cells) / name
    return lambda: cb.read_mesh(path)


@operation("read_mesh, openCARP", "tetrahedra", CELLS)
def read_carp(cells):
    return read_vtu(cells, "heart.pts")


@operation("write_mesh", "tetrahedra", CELLS)
def write_mesh(cells):
    mesh = inputs.ventricle(cells)
    return lambda: cb.write_mesh("heart.vtu", mesh)


@operation("write_frames", "frames", 20)
def write_frames(count):
    mesh = inputs.atrium(NODES)
    frames = inputs.random().random((count, mesh.n_points), np.float32)
    return lambda: cb.write_frames("wave.pvd", mesh, frames, np.arange(count))


@operation("read_map and list_maps", "points", 5000, "list_maps LatMap")
def read_map(points):
    path = inputs.atrial_map(NODES, points)[1] / "map.csv"
    return lambda: (cb.list_maps(path), cb.read_map(path))


@operation("write_map", "points", 5000)
def write_map(points):
    lat_map = inputs.atrial_map(NODES, points)[0]
    return lambda: cb.write_map("map.csv", lat_map)


@operation("read_electrograms, CSV", "beats", 2000, "Electrograms")
def read_electrograms(beats):
    path = inputs.electrogram_files(beats) / "beats.csv"
    return lambda: cb.read_electrograms(path, rate=1000.0)


@operation("read_paced_maps", "sites", 15, "PacedMap")
def read_paced_maps(sites):
    path = inputs.paced_study(sites)[1]
    return lambda: cb.read_paced_maps(path, inputs.PACING)


@operation("Legendre", "points", 1000)
def legendre(points):
    xi = inputs.runs(points, 1)[0]
    return lambda: cb.Legendre(12, 4)(xi)


@operation("Surrogate.fit", "runs", 200)
def fit_runs(runs, outputs=50):
    xi, y = inputs.runs(runs, outputs)
    return lambda: cb.Surrogate.fit(xi, y)


@operation("Surrogate.fit", "outputs", 200)
def fit_outputs(outputs):
    return fit_runs(300, outputs)


@operation("Surrogate, evaluating", "points", 4000)
def evaluate(points):
    surrogate, xi = inputs.surrogate(200)[0], inputs.runs(points, 1)[0]
    return lambda: surrogate(xi)


@operation("sample", "outputs", 200, "Gaussian Posterior")
def sample_outputs(outputs, draws=500):
    given = inputs.surrogate(outputs)
    return lambda: cb.sample(*given, 1.0, draws=draws).converged


@operation("sample", "draws", 500)
def sample_draws(draws):
    return sample_outputs(200, draws)


@operation("run_chains with StudentT", "outputs", 200, "StudentT Prior")
def student(outputs):
    surrogate, observed = inputs.surrogate(outputs)
    return lambda: cb.run_chains(surrogate, cb.StudentT(observed, 1.0), cb.Prior(), draws=200)


@operation("LookupTable.build", "runs", 4096, "Parameters")
def build_table(runs):
    return lambda: inputs.table(runs)


@operation("Abc", "runs", 4096)
def abc(runs):
    table = inputs.table(runs)
    return lambda: cb.Abc(table).infer(decays(np.ones(5)), 0.05)


@operation("HistoryMatching, two waves", "runs", 4096)
def history_matching(runs):
    table = inputs.table(runs)
    return lambda: cb.HistoryMatching(table, decays, waves=2).infer(decays(np.ones(5)), 0.05)


@operation("NeuralPosterior, 300 steps", "runs", 4096)
def network(runs):
    import jax  # noqa: F401  JAX starts threads, so it cannot be loaded before the fork

    table = inputs.table(runs)
    return lambda: cb.NeuralPosterior.train(table, 0.05, steps=300).infer(decays(np.ones(5)), 0.05)


@operation("sobol_indices and active_subspace", "runs", 4096, "active_subspace")
def sensitivity(runs):
    table = inputs.table(runs)
    return lambda: (cb.sobol_indices(table), cb.active_subspace(table, 0.05))


@operation("annotate, continuous", "beats", 3000, "Marks")
def annotate_recording(beats):
    signals = inputs.beats(beats).reshape(10, -1)
    return lambda: cb.annotate(signals, 1000.0, continuous=True)


@operation("Eigenbasis", "nodes", NODES)
def eigenbasis(nodes):
    mesh = inputs.atrium(nodes)
    return lambda: cb.Eigenbasis(mesh)


@operation("interpolate, given a basis", "points", 1000)
def interpolate_points(points):
    given = inputs.atrium(NODES), inputs.atrial_map(NODES, points)[0]
    basis = inputs.eigenbasis(NODES)
    return lambda: cb.interpolate(*given, basis=basis).speed_quantiles([0.05, 0.5, 0.95])


@operation("interpolate by spde", "nodes", NODES)
def interpolate_spde(nodes):
    given = inputs.atrium(nodes), inputs.atrial_map(nodes, 1000)[0]
    return lambda: cb.interpolate(*given, method="spde").sd


@operation("interpolate_s1s2", "nodes", NODES)
def s1s2_nodes(nodes, sites=30):
    mesh, study = inputs.atrium(nodes), inputs.paced_study(sites)[0]
    lat = np.where(np.isfinite(study.lat), study.lat, np.nan)[1:]
    return lambda: cb.interpolate_s1s2(mesh, study.positions, lat, inputs.S2, 1.0).sd


@operation("interpolate_s1s2", "sites", 15)
def s1s2_sites(sites):
    return s1s2_nodes(NODES, sites)


@operation("ShapeModel.fit", "nodes", NODES)
def shapes_nodes(nodes, subjects=40):
    given = inputs.shapes(subjects, nodes), inputs.atrium(nodes).cells
    return lambda: cb.ShapeModel.fit(*given, modes=15)


@operation("ShapeModel.fit", "subjects", 40)
def shapes_subjects(subjects):
    return shapes_nodes(NODES, subjects)


@operation("ShapeModel.posterior", "nodes", NODES)
def shape_posterior(nodes):
    model, seen = inputs.shape_model(nodes), inputs.shapes(1, nodes)[0]
    return lambda: model.posterior(seen, sd=1.0).sd


@operation("ShapeModel.posterior_from_surface", "points", 500)
def shape_from_surface(points):
    model = inputs.shape_model(NODES)
    seen = inputs.points_on(inputs.shapes(1, NODES)[0], inputs.atrium(NODES).cells, points)
    return lambda: model.posterior_from_surface(seen, sd=1.0).sd


@operation("activation_over_shapes, 20 draws", "nodes", NODES)
def over_shapes(nodes):
    model = inputs.shape_model(nodes)
    return lambda: cb.activation_over_shapes(model, 0.7, [0], draws=20).sd


@operation("shape_figure", "nodes", NODES)
def shape_figure(nodes):
    model = inputs.shape_model(nodes)
    return lambda: cb.shape_figure(model).savefig("shape.png")


@operation("Twin.sample, 100 draws", "nodes", NODES)
def twin_draws(nodes):
    twin = cb.Twin.load(inputs.twin(nodes))
    return lambda: twin.sample(100)


@operation("risk, one draw and plan", "nodes", 2000, "Lesion Risk")
def risk_nodes(nodes):
    mesh = inputs.atrium(nodes)
    tissue = dict(zip(PARAMETERS, from_design([0.8, 0.12, 9, 130, 170]), strict=True))
    plans = {"veins": two_plans(mesh)["veins"]}
    return lambda: cb.risk(mesh, tissue, plans, watch=500.0, sites=[inputs.PACING])


@operation("cardiobayes inspect", "tetrahedra", CELLS, "inspect_file")
def inspect_command(cells):
    return command("inspect", inputs.mesh_files(cells) / "heart.vtu")


@operation("cardiobayes inspect -o", "tetrahedra", FITTED, "write_starter_case")
def starter_command(cells):
    folder = inputs.case_file(cells, 1000).parent
    return command("inspect", folder / "heart.vtu", "--map", folder / "map.csv", "-o", "case.toml")


@operation("cardiobayes simulate", "tetrahedra", CELLS, "Simulation")
def simulate_command(cells):
    options = ["--speed", 0.6, "--fibres", "fibre", "--source", 0, "-o", "lat.vtu"]
    return command("simulate", inputs.mesh_files(cells) / "heart.vtu", *options)


@operation("cardiobayes simulate CASE", "tetrahedra", FITTED, "simulate_case read_case")
def simulate_case_command(cells):
    return command("simulate", inputs.case_file(cells, 1000), "-o", "lat.csv")


@operation("cardiobayes prepare", "tetrahedra", FITTED, "PreparedSurrogate")
def prepare_command(cells):
    return command("prepare", inputs.case_file(cells, 1000), "-o", "surrogate.npz")


@operation("cardiobayes personalise", "tetrahedra", FITTED, "Result")
def personalise_cells(cells, points=1000):
    return command("personalise", inputs.case_file(cells, points), "-o", "result")


@operation("cardiobayes personalise", "points", 1000)
def personalise_points(points):
    return personalise_cells(FITTED, points)


@operation("cardiobayes cohort, small cases", "cases", 3, "Cohort")
def cohort_command(cases):
    return command("cohort", inputs.patients(cases), "-o", "study")


@operation("cardiobayes pool", "cases", 3, "Population")
def pool_command(cases):
    return command("pool", inputs.cohort_results(cases), "-o", "population.json")


@operation("cardiobayes predict --onset", "tetrahedra", FITTED, "Prediction")
def predict_command(cells):
    onset = inputs.TURN @ (30, 0, -27)
    return command("predict", *inputs.result(cells), "--onset", *onset, "-o", "paced.csv")


@operation("predict with a Block", "points", 1000, "Block")
def predict_points(points):
    case, result = inputs.result(FITTED)
    lat_map = cb.read_map(inputs.case_file(FITTED, points).with_name("map.csv"))
    line = cb.Block(np.array([(30, 0, -10), (27, 0, -45)]) @ inputs.TURN.T)
    return lambda: cb.predict(result, lat_map, case=case, block=line).save("predicted.csv")


@operation("cardiobayes advise", "tetrahedra", FITTED, "Advice")
def advise_command(cells):
    return command("advise", *inputs.result(cells), "-o", "next.csv")


@operation("cardiobayes export", "tetrahedra", FITTED, "export_opencarp")
def export_command(cells):
    return command("export", *inputs.result(cells), "-o", "carp")


@operation("cardiobayes annotate", "beats", 2000, "MarksReport")
def annotate_command(beats):
    return command("annotate", inputs.electrogram_files(beats) / "beats.npz", "-o", "marks")


@operation("cardiobayes interpolate", "nodes", NODES)
def interpolate_command(nodes):
    folder = inputs.atrial_map(nodes, 1000)[1]
    return command("interpolate", folder / "atrium.vtu", folder / "map.csv", "-o", "field")


@operation("cardiobayes calibrate, preparing", "nodes", NODES, "prepare_twin")
def prepare_twin_command(nodes):
    return command("calibrate", inputs.prepared_twin(nodes)[0], "--prepared", "prepared")


@operation("cardiobayes calibrate", "nodes", NODES)
def calibrate_nodes(nodes, sites=30):
    mesh, prepared = inputs.prepared_twin(nodes)
    options = ["--prepared", prepared, "--pacing", ",".join(map(str, inputs.PACING)), "-o", "twin"]
    return command("calibrate", mesh, inputs.paced_study(sites)[1], *options)


@operation("cardiobayes calibrate", "sites", 15)
def calibrate_sites(sites):
    return calibrate_nodes(NODES, sites)


@operation("cardiobayes risk, one plan", "draws", 2)
def risk_command(draws):
    options = ["--draws", draws, "--watch", 500, "-o", "risk"]
    return command("risk", inputs.twin(NODES), inputs.plan_file(), *options)
