"""Ensembles, states, frames, scar and refusals."""

import signal
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
from benches.sheets import cable, sheet

import cardiobayes as cb
from cardiobayes.forward import pacing
from cardiobayes.forward.measured_restitution import measured_restitution
from cardiobayes.forward.restitution import restitution
from cardiobayes.forward.tissue_run import TissueState

MESH = sheet(20, 9)
X, Y = MESH.points[:, :2].T
LEFT = np.flatnonzero(X < 2)
ROW = [0.1, 0.1, 9, 120, 40]


@pytest.mark.parametrize("varied", ["tau_close", "tau_in", "diffusivity", "scar", "shapes"])
@pytest.mark.parametrize("fibres", [None, [1, 1, 0]])
def test_each_member_of_an_ensemble_is_its_own_run(varied, fibres):
    random, members = np.random.default_rng(0), 19
    values = {
        "tau_close": random.uniform(20, 40, (members, len(X))),
        "tau_in": random.uniform(0.08, 0.2, (members, 1)),
        "diffusivity": random.uniform(0.05, 0.2, (members, len(X))),
        "scar": random.random((members, MESH.n_cells)) < 0.05,
        "shapes": MESH.points * random.uniform(0.8, 1.3, (members, 1, 3)),
    }[varied]
    common = {"tau_close": 30, "fibres": fibres, "step": 0.025}
    together = cb.Monodomain(MESH, **common | {varied: values}).run(
        cb.Stimulus(LEFT), 250, threads=2
    )
    for k in (0, 9, 18):
        mesh = cb.Mesh(values[k], MESH.cells) if varied == "shapes" else MESH
        own = {} if varied == "shapes" else {varied: values[k]}
        alone = cb.Monodomain(mesh, **common | own).run(cb.Stimulus(LEFT), 250)
        assert np.isfinite(alone.repolarisation).mean() > 0.9
        np.testing.assert_allclose(together.activation[k], alone.activation, atol=0.01)
        np.testing.assert_allclose(together.repolarisation[k], alone.repolarisation, atol=0.03)


def test_the_solver_takes_plain_euler_steps():
    from cardiobayes.anatomy.fem import stiffness
    from cardiobayes.anatomy.surface import areas

    mass = np.bincount(MESH.cells.ravel(), areas(MESH.points, MESH.cells).repeat(3)) / 3
    matrix, (v, h) = (
        stiffness(MESH.points, MESH.cells),
        np.random.default_rng(0).random((2, len(X))),
    )
    run = cb.Monodomain(MESH, 0.3, correct=False, step=0.01).run([], 1, state=TissueState(v, h))
    for _ in range(100):
        current = h * v * (v - 0.1) * (1 - v) / 0.1 - (1 - h) * v / 9
        h = h + 0.01 * np.where(v > 0.1, -h, 1 - h) / 120
        v = v + 0.01 * (current - 0.3 * (matrix @ v) / mass)
    np.testing.assert_allclose([run.state.voltage, run.state.gate], [v, h], atol=1e-4)


@pytest.mark.parametrize("tau_in", [0.1, [[0.1], [0.2]]])
def test_threads_that_share_one_mesh_change_nothing(tau_in):
    mesh = sheet(2500, 9)
    tissue = cb.Monodomain(mesh, tau_in=tau_in)
    paced = cb.Stimulus(np.flatnonzero(mesh.points[:, 0] % 8 < 3))
    one, three = (tissue.run(paced, 12, threads=threads) for threads in (1, 3))
    assert np.isfinite(one.activation).all()
    np.testing.assert_array_equal(one.activation, three.activation)
    np.testing.assert_array_equal(one.state.voltage, three.state.voltage)


def test_a_saved_state_goes_on_as_if_unbroken(tmp_path):
    tissue, stimuli = cb.Monodomain(MESH, *ROW), pacing.burst(LEFT, 400, 3, final=300)
    whole = tissue.run(stimuli, 1000)
    assert whole.activations[:, LEFT[0]] == pytest.approx([0, 400, 700], abs=1)
    tissue.run(stimuli, 415).state.save(tmp_path / "state")
    rest = tissue.run(stimuli, 585, state=TissueState.load(tmp_path / "state"))
    assert rest.state.time == pytest.approx(1000)
    for time in (415, 700):
        np.testing.assert_allclose(
            rest.activation_after(time), whole.activation_after(time), atol=0.01
        )
    np.testing.assert_allclose(
        np.nanmax(rest.durations, axis=0)[LEFT], whole.durations[2, LEFT], atol=0.01
    )


@pytest.mark.filterwarnings("ignore:The mesh is small")
def test_frames_show_the_front_and_open_in_paraview(tmp_path):
    run = cb.Monodomain(MESH).run(cb.Stimulus(LEFT), 30, frame_every=10)
    assert run.frame_times == pytest.approx([0, 10, 20, 30])
    np.testing.assert_array_equal(run.frames > 0.7, run.activation < run.frame_times[:, None])
    cb.write_frames(tmp_path / "wave.pvd", MESH, run.frames, run.frame_times)
    entry = ElementTree.parse(tmp_path / "wave.pvd").findall(".//DataSet")[2]
    assert float(entry.get("timestep")) == 20
    read = cb.read_mesh(tmp_path / entry.get("file"), "mm")
    np.testing.assert_array_equal(read.point_data["voltage"], run.frames[2])
    with pytest.raises(cb.InputError, match="overwrite"):
        cb.write_frames(tmp_path / "wave.pvd", MESH, run.frames, run.frame_times)


@pytest.mark.parametrize("how", ["scar", "diffusivity"])
def test_scar_neither_conducts_nor_drains(how):
    wall = np.abs(X - 12) < 0.9
    tissue = cb.Monodomain(MESH, **{how: wall if how == "scar" else 0.1 * ~wall})
    run = tissue.run([cb.Stimulus(LEFT), cb.Stimulus(np.flatnonzero(wall))], 500)
    assert not tissue.conducting[wall].any()
    np.testing.assert_array_equal(np.isfinite(run.activation), (X < 12) & tissue.conducting)
    assert np.nanmin(run.durations) > 0.98 * np.nanmedian(run.durations)


def test_no_stimulus_no_activity_and_a_huge_one_is_stable():
    tissue = cb.Monodomain(MESH, *ROW)
    assert np.isinf(tissue.run([], 5000).activations).all()
    run = tissue.run(cb.Stimulus(LEFT, duration=5, amplitude=1e30), 400)
    assert run.activations.shape == (1, len(X))
    assert np.isfinite(run.repolarisation).all()


def test_a_sliver_costs_neither_the_step_nor_the_answer():
    mesh = sheet(30, 20)
    points, (a, b, _) = (
        mesh.points.copy(),
        mesh.cells[np.abs(mesh.cell_means(mesh.points) - [15, 10, 0]).sum(axis=1).argmin()],
    )
    points[a] = points[b] + 1e-4 * (points[a] - points[b])
    sound, spoilt = cb.Monodomain(mesh), cb.Monodomain(cb.Mesh(points, mesh.cells))
    assert spoilt.step > 0.8 * sound.step
    times = [
        t.run(cb.Stimulus(np.flatnonzero(points[:, 0] < 2)), 80).activation for t in (sound, spoilt)
    ]
    assert np.abs(np.subtract(*times))[points[:, 0] > 25].max() < 1


@pytest.mark.parametrize(
    "work",
    [
        lambda: cb.Monodomain(sheet(60, 60), tau_close=1e9).run(cb.Stimulus(range(200)), 6e5),
        lambda: restitution([20, 0.001, 9, 120, 40], np.full(1000, 400), spacing=0.02),
    ],
)
def test_long_work_can_be_interrupted(work):
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.3)
        with pytest.raises(KeyboardInterrupt):
            work()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def with_first_nodes_at(*places):
    x = np.r_[places, 1:200]
    return cb.Mesh(np.outer(x, [1, 0, 0]), np.arange(len(x) - 1)[:, None] + [0, 1])


def run(*arguments, **options):
    return cb.Monodomain(MESH).run(*arguments, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cb.Monodomain(cb.Mesh(np.eye(4)[:, :3], [[0, 1, 2, 3]])), "tetrahedra"),
        (lambda: cb.Monodomain(cb.Mesh(MESH.points / 1000, MESH.cells)), "millimetres"),
        (lambda: cb.Monodomain(cb.Mesh(MESH.points * 1000, MESH.cells)), "millimetres"),
        (lambda: cb.Monodomain(MESH, tau_close=0.12), "check its unit"),
        (lambda: cb.Monodomain(MESH, tau_in=np.nan), "tau_in is nan"),
        (lambda: cb.Monodomain(MESH, tau_in=[0.1, 0.2]), r"\(members, 1\)"),
        (lambda: cb.Monodomain(MESH, [[0.1]] * 2, [[0.1]] * 3), "numbers of members"),
        (lambda: cb.Monodomain(MESH, np.full((10**6, 1), 0.1)), "in parts"),
        (lambda: cb.Monodomain(MESH, scar=[3, 4]), "for each cell"),
        (lambda: cb.Monodomain(MESH, scar=X / 20), "true or false"),
        (lambda: cb.Monodomain(MESH, cell="ten Tusscher"), "'modified' or"),
        (lambda: cb.Monodomain(MESH, fibres=[1, 0, 0], ratio=4), "across over"),
        (lambda: cb.Monodomain(MESH, fibres=[0, 0, 1]), "square to the surface"),
        (lambda: cb.Monodomain(MESH, step=1), "be left out"),
        (lambda: cb.Monodomain(cable(1, 1e-4)), "never finish"),
        (lambda: cb.Monodomain(with_first_nodes_at(0, 1e200)), "remove stray points"),
        (lambda: cb.Monodomain(MESH, shapes=[MESH.points * 1e200]), "stray"),
        (lambda: cb.Monodomain(with_first_nodes_at(0, 1e-30)), "all but coincide"),
        (lambda: cb.Stimulus([]), "no nodes"),
        (lambda: cb.Stimulus(X < 2), "flatnonzero"),
        (lambda: cb.Stimulus([0], start=-1), "starts at 0"),
        (lambda: run([0, 1], 10), "list of cb.Stimulus"),
        (lambda: run(cb.Stimulus([10**6]), 10), "indices run from"),
        (lambda: run([], 1e9), "go on from"),
        (lambda: run([], 6e5, frame_every=0.1), "raise frame_every"),
        (lambda: run([], 10, state=TissueState(np.zeros(3), 1.0)), "same mesh"),
        (lambda: run([], 10, state=TissueState(-80.0, 1.0)), "between -1 and 2"),
        (lambda: restitution(ROW[:4], [300]), r"shape \(n, 5\)"),
        (lambda: restitution(ROW, [0.3]), "in ms"),
        (lambda: restitution(ROW, [300], probes=(16, 10)), "rising"),
        (lambda: restitution(ROW, [300], spacing=1e-4), "nodes"),
        (lambda: measured_restitution([300], [1, 2], [1, 2]), "row for each interval"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(cb.InputError, match=message):
        call()


@pytest.mark.parametrize("tau_close", [40, [[30], [40]]])
def test_kept_states_are_those_of_shorter_runs(tau_close):
    tissue, stimulus = cb.Monodomain(MESH, tau_close=tau_close), cb.Stimulus(LEFT)
    run = tissue.run(stimulus, 30, state_every=10)
    assert [state.time for state in run.states] == pytest.approx([0, 10, 20, 30])
    assert not run.states[0].voltage.any() and not tissue.run(stimulus, 1).states
    for state in run.states[1:]:
        np.testing.assert_equal(vars(state), vars(tissue.run(stimulus, state.time).state))
