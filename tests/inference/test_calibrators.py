"""ABC, history matching and the neural posterior, against posteriors that are known."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import kstest, truncnorm

import cardiobayes as cb
import linear_problem as linear
from cardiobayes.inference.emulator import Emulator
from linear_problem import INCOMPLETE, NOISE, OBSERVED, PARAMETERS, PROTOCOL

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
DATA = [(OBSERVED, NOISE), (INCOMPLETE, NOISE), (OBSERVED, 2.5 * NOISE)]


@pytest.fixture(scope="module")
def table():
    return linear.table()


@pytest.fixture(scope="module")
def network():
    return cb.NeuralPosterior.load(HERE / "network-format-1.npz", PARAMETERS, PROTOCOL)


@pytest.fixture(scope="module")
def methods(table, network):
    return [cb.Abc(table), cb.HistoryMatching(table), network]


@pytest.mark.parametrize(("observed", "noise"), DATA)
def test_abc_and_the_network_find_the_closed_form(table, network, observed, noise):
    for method in (cb.Abc(table), network):
        found = method.infer(observed, noise, draws=10_000)
        shift, width = linear.errors(found.draws, *linear.posterior(observed, noise))
        assert shift < 0.2 and width < 0.1 and not found.warnings


def test_plain_abc_approaches_it_as_the_table_grows():
    def width_error(runs):
        found = cb.Abc(linear.table(runs), adjust=False).infer(OBSERVED, NOISE, draws=10_000)
        return linear.errors(found.draws, *linear.posterior(OBSERVED))[1]

    small, medium, large = map(width_error, (256, 2048, 65_536))
    assert small > medium > 0.3 and large < 0.05


@pytest.mark.parametrize(("observed", "noise"), DATA[:2])
def test_history_matching_keeps_the_posterior_and_little_else(table, observed, noise):
    found = cb.HistoryMatching(table).infer(observed, noise)
    random = np.random.default_rng(0)
    exact = random.multivariate_normal(*linear.posterior(observed, noise), 4000)
    assert found.contains(exact).mean() > 0.98
    prior = random.standard_normal((40_000, 3))
    inside = np.nanmax(np.abs(linear.simulator(prior) - observed), axis=1) <= found.cutoff * noise
    assert found.diagnostics["share_of_prior"] == pytest.approx(inside.mean(), rel=0.3)
    assert max(linear.errors(found.draws, prior[inside].mean(0), np.cov(prior[inside].T))) < 0.3


def ripples(values):
    a, b = values.T
    return np.c_[np.sin(3 * a) * np.cos(2 * b) + a, np.exp(a * b) + b]


def test_later_waves_shrink_the_set_about_the_truth():
    table = cb.LookupTable.build(ripples, cb.Parameters({"a": (-2, 2), "b": (-2, 2)}), 64)
    truth = np.array([[0.3, 0.5]])
    first, last = (
        cb.HistoryMatching(table, ripples, waves=waves).infer(ripples(truth)[0], 0.01)
        for waves in (1, 5)
    )
    assert first.warnings and last.contains(truth).all()
    assert last.diagnostics["share_of_prior"] < first.diagnostics["share_of_prior"] / 10
    assert np.quantile(np.abs(ripples(last.draws) - ripples(truth)), 0.95) < 0.04


def test_the_emulator_knows_its_error_also_where_outputs_are_missing():
    random = np.random.default_rng(0)
    inputs, fresh = random.uniform(-1, 1, (2, 80, 2))
    outputs = ripples(inputs)
    outputs[inputs[:, 0] > 0.5, 1] = np.nan
    mean, variance = Emulator(inputs, outputs)(fresh)
    error = (mean - ripples(fresh))[fresh[:, 0] < 0.4]
    assert np.sqrt(np.mean(error**2)) < 0.01
    assert 0.2 < np.sqrt(np.mean(error**2 / variance[fresh[:, 0] < 0.4])) < 2


def test_the_example_matches_a_posterior_on_a_grid():
    example = runpy.run_path(ROOT / "examples/calibrate_three_ways.py")
    axes = np.linspace(0.8, 2.5, 50), np.geomspace(0.05, 0.4, 120), np.linspace(5, 15, 80)
    grid = np.reshape(np.meshgrid(*axes), (3, -1)).T
    gaps = (example["simulate"](grid) - example["observed"]) / example["NOISE_SD"]
    mass = np.exp(-np.nansum(gaps**2, axis=1) / 2)
    abc, plausible = example["results"]
    exact = np.average(grid, axis=0, weights=mass), np.cov(grid.T, aweights=mass)
    assert max(linear.errors(abc.draws, *exact)) < 0.25
    assert plausible.contains(grid[mass > 0.1 * mass.max()]).all()


def test_training_learns_two_modes():
    pytest.importorskip("jax")
    table = cb.LookupTable.build(np.abs, linear.normal_parameters("a"), 2048)
    found = cb.NeuralPosterior.train(table, 0.1, steps=1500, width=16).infer([1.0], 0.1)["a"]
    assert np.mean(found > 0) == pytest.approx(0.5, abs=0.15)
    assert np.quantile(np.abs(found), [0.16, 0.84]) == pytest.approx([0.89, 1.09], abs=0.05)


def test_a_network_is_used_without_jax_and_training_names_the_extra():
    script = (
        "import sys; sys.modules['jax'] = None; import cardiobayes as cb, linear_problem as p\n"
        "n = cb.NeuralPosterior.load('inference/network-format-1.npz', p.PARAMETERS, p.PROTOCOL)\n"
        "print(n.infer(p.OBSERVED, p.NOISE)); cb.NeuralPosterior.train(p.table(256), 1.0)"
    )
    ran = subprocess.run([sys.executable, "-c", script], cwd=HERE.parent, capture_output=True)
    assert b"90%" in ran.stdout and b"cardiobayes[neural]" in ran.stderr


def test_the_network_says_when_noise_is_outside_its_training(network):
    found = network.infer(OBSERVED, np.where(np.isnan(INCOMPLETE), 100.0, NOISE))
    assert "[1, 2, 4] were left out" in found.warnings[0]
    np.testing.assert_allclose(found.draws, network.infer(INCOMPLETE, NOISE).draws)
    assert "more noise" in network.infer(OBSERVED, NOISE / 10).warnings[0]


def test_discrepancy_adds_to_the_noise_and_seeds_repeat(methods):
    for method in methods:
        together = method.infer(OBSERVED, 0.5, draws=50).draws
        apart = method.infer(OBSERVED, 0.3, discrepancy_sd=0.4, draws=50).draws
        np.testing.assert_allclose(apart, together)
        assert not np.allclose(method.infer(OBSERVED, 0.5, draws=50, seed=1).draws, together)


def test_data_that_the_simulator_cannot_give_are_noticed(methods):
    abc, matching, network = methods
    contradictory = OBSERVED + np.array([3.0, 0, 0, 0, 3.0, 0])
    assert "miss the data" in abc.infer(contradictory, NOISE).warnings[0]
    with pytest.raises(cb.InputError, match="all parameters are ruled out"):
        matching.infer(contradictory, NOISE)
    assert "beyond every run" in network.infer(1000 * OBSERVED, NOISE).warnings[0]
    assert "nothing was measured" in abc.infer(np.full(6, np.nan), NOISE).warnings[0]


def test_an_output_that_was_measured_must_exist():
    table = cb.LookupTable.build(lambda v: np.where(v > 0, 1.0, np.nan), PARAMETERS)
    found = cb.Abc(table).infer([1, np.nan, np.nan], 1.0)
    assert found["a"].min() > 0 and kstest(found["b"], "norm").pvalue > 0.001


def test_parameters_follow_their_prior():
    prior = cb.Prior.joined([cb.Prior(), cb.Prior.normal(0.5, 0.5)])
    parameters = cb.Parameters({"a": (1, 100), "b": (-2, 2)}, log=["a"], prior=prior)
    scores = parameters.design(1024, 0)
    a, b = parameters.values(scores).T
    assert kstest(np.log10(a), "uniform", (0, 2)).statistic < 0.005
    assert kstest(b, truncnorm(-3, 1, loc=1).cdf).statistic < 0.005
    np.testing.assert_allclose(parameters.scores(np.c_[a, b]), scores, atol=1e-6)


def test_the_active_subspace_of_a_ridge_carries_its_posterior():
    ridge = np.array([[3.0, -1, 0, 2, 0.5, 1]])
    table = cb.LookupTable.build(lambda v: v @ ridge.T, linear.normal_parameters("abcdef"))
    active = cb.active_subspace(table, 0.5, order=2)
    assert active.rank == 1
    assert active.strengths[0] == pytest.approx(np.sum(ridge**2) / 0.25, rel=0.01)
    found = active.lifted(cb.Abc(active.reduced()).infer([2.0], 0.5, draws=10_000))
    assert max(linear.errors(found.draws, *linear.posterior(np.array([2.0]), 0.5, ridge))) < 0.1


def test_a_quadratic_form_has_the_square_of_its_matrix():
    form = np.array([[2.0, 1, 0], [1, -1, 0.5], [0, 0.5, 0.3]])
    table = cb.LookupTable.build(lambda v: np.sum(v @ form * v, axis=1) / 2, PARAMETERS, 512)
    active = cb.active_subspace(table, 1.0, order=2)
    rebuilt = active.directions * active.strengths @ active.directions.T
    np.testing.assert_allclose(rebuilt, form @ form, atol=0.05)


def test_sobol_indices_are_those_of_the_prior(table):
    shares = linear.MATRIX.T**2 / np.sum(linear.MATRIX**2, axis=1)
    np.testing.assert_allclose(cb.sobol_indices(table), [shares, shares], atol=0.02)


def test_stored_files_open_only_for_their_own_prior_and_protocol(tmp_path, network):
    stored = cb.LookupTable.load(HERE / "table-format-1.npz", PARAMETERS, PROTOCOL)
    np.testing.assert_allclose(stored.outputs, linear.simulator(stored.values), atol=1e-9)
    uniform = cb.Parameters(dict.fromkeys("abc", (-8, 8)))
    for thing in (stored, network):
        path, load = tmp_path / type(thing).__name__, type(thing).load
        thing.save(path)
        np.testing.assert_array_equal(load(path, PARAMETERS, PROTOCOL).reach, thing.reach)
        with pytest.raises(cb.InputError, match="exists"):
            thing.save(path)
        with pytest.raises(cb.InputError, match="another prior"):
            load(path, uniform, PROTOCOL)
        for protocol in (None, {"matrix": 2 * linear.MATRIX}, PROTOCOL | {"beats": 3}):
            with pytest.raises(cb.InputError, match="another protocol"):
                load(path, PARAMETERS, protocol)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: cb.Parameters({"a": (2, 1)}), "low first"),
        (lambda t: cb.Parameters({"a": (0, 1)}, log="a"), "above zero"),
        (lambda t: cb.Parameters({"a": (1, 2)}, log=["b"]), "choose from"),
        (lambda t: cb.LookupTable(PARAMETERS, 9 + t.values, t.outputs), "outside its range"),
        (lambda t: cb.LookupTable.build(np.transpose, PARAMETERS), "a row for each"),
        (lambda t: cb.LookupTable.build(lambda v: v * np.nan, PARAMETERS), "every output"),
        (lambda t: cb.LookupTable.build(lambda v: np.tile(v, 400), PARAMETERS), "too many"),
        (lambda t: cb.LookupTable.build(abs, PARAMETERS, protocol={"f": abs}), "protocol must"),
        (lambda t: cb.Abc(t.outputs), "give a cb.LookupTable"),
        (lambda t: cb.Abc(t).infer(OBSERVED[:5], NOISE), r"shape \(6\)"),
        (lambda t: cb.Abc(t).infer(OBSERVED, 0), "above zero"),
        (lambda t: cb.Abc(t).infer(OBSERVED, 1e-200), "check the units"),
        (lambda t: cb.Abc(t).infer(OBSERVED, 1, discrepancy_sd=-1), "negative"),
        (lambda t: cb.Abc(t).infer(OBSERVED, 1).interval(90), "such as 0.9"),
        (lambda t: cb.NeuralPosterior.train(linear.table(64), 1), "256 runs or more"),
    ],
)
def test_bad_input_is_explained(table, call, message):
    with pytest.raises(cb.InputError, match=message):
        call(table)
