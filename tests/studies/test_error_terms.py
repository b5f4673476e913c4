"""The mesh's error and the noise level, each against a calculation that shares no code with it."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import beta, norm

import cardiobayes as cb
from cardiobayes.anatomy.idealised import left_ventricle
from cardiobayes.anatomy.projection import Projector
from cardiobayes.anatomy.surface import boundary
from cardiobayes.studies.checks import _early_meets_late
from cardiobayes.studies.demo import simulated_case
from cardiobayes.studies.exact import SolverTimes
from cardiobayes.studies.fitting import Fitting
from cardiobayes.studies.mesh_error import Changes, MeshError, MeshLaw, fine_changes
from cardiobayes.studies.model import ActivationModel
from cardiobayes.studies.noise import BEYOND, LEVEL, OUTLIERS, Noise, outlier_span
from cardiobayes.studies.stand_in import StandIn
from study_samples import scattered, sheet, sheet_case

MOVING = np.array([1, 2])


def planted(scatter, solves=24):
    """A law measured on changes that are linear in the last two of three variables."""
    rng = np.random.default_rng(0)
    xi, level, slopes = rng.normal(0.3, 0.05, (solves, 3)), *np.vsplit(rng.normal(size=(3, 7)), [1])
    changes = level + xi[:, MOVING] @ slopes + scatter * rng.normal(size=(solves, 7))
    law = MeshLaw.none(ActivationModel(sheet_case(mesh=sheet(13))), 0)
    law = law.measured(Changes(changes, changes[:, :0]), xi, MOVING)
    return law, lambda at: level + at[:, MOVING] @ slopes


def test_a_stored_mesh_error_is_its_factor_times_the_change_at_that_onset():
    law, change = planted(0, solves=400)
    at, u = np.random.default_rng(1).normal(0.3, 0.05, (5, 3)), np.zeros((5, 401))
    u[:, 0] = 1.5
    stored = MeshError(law.changes.at_nodes)
    weights = law.learnt(u).weights(at, u)
    np.testing.assert_allclose(stored.mean + weights @ stored.rows, 2.5 * change(at), atol=5e-3)

    other = MeshError(np.tile(change(at[:1]), (8, 1)))
    carried = other.mean + other.carried_over(weights) @ other.rows
    np.testing.assert_allclose(carried, 2.5 * other.changes[:5])


def test_the_scatter_of_the_mesh_error_is_what_refits_leave():
    law, _ = planted(0.5, solves=100)
    changes = law.changes.at_nodes
    design, left = np.column_stack([np.ones(100), law.xi[:, MOVING]]), []
    for k in range(100):
        others = np.arange(100) != k
        left.append(changes[k] - design[k] @ np.linalg.lstsq(design[others], changes[others])[0])
    np.testing.assert_allclose(law.left_out @ changes, left, atol=0.01)


def test_the_mesh_error_is_measured_again_once_the_posterior_has_left_it():
    law, _ = planted(0)
    draws = np.random.default_rng(2).normal(0.3, 0.05, (1000, 3))
    assert law.stands_for(draws) and law.stands_for(draws + np.array([1, 0, 0]))
    assert not law.stands_for(draws + np.array([0, 0.15, 0]))
    assert not law.stands_for(0.3 + (draws - 0.3) / 3)


def test_the_change_at_a_point_is_that_of_projecting_it_onto_the_finer_mesh():
    model = ActivationModel(simulated_case(0, left_ventricle(8.0), points=100)[0])
    points, fine, xi = Fitting(model, 0, 1, None).maps[0], model.medium.refined(), np.zeros((1, 22))
    changes = fine_changes(model, model.medium, fine, xi, 0, 1, points=points)
    landed = Projector(fine.domain.points, boundary(fine.domain))(points.position)
    finer = model.times(xi, landed.nodes.ravel(), medium=fine).reshape(-1, 3)
    coarse = model.times(xi, np.arange(len(model.heart.points)))
    found = points.interpolate(coarse + changes.at_nodes) + changes.within_cells
    np.testing.assert_allclose(found[0], np.sum(finer * landed.weights, axis=1), atol=1e-6)
    assert changes.within_cells.std() > 0.5


def test_a_tilt_is_added_in_the_priors_coordinates_to_a_surrogate_and_to_the_solver():
    rng = np.random.default_rng(0)
    solver = SolverTimes(Fitting(ActivationModel(sheet_case(mesh=sheet(13))), 0, 1, None))
    local, tilt = rng.uniform(-0.5, 0.5, (4, 3)), rng.normal(size=(3, solver.outputs))
    tilt[0] = 0
    surrogate = cb.Surrogate([[1, 0, 2]], [[1.0]], modes=np.ones((1, solver.outputs)))
    box = StandIn(surrogate, np.array([0.1, -0.4, 0.5]), np.array([0.3, 0.2, 0.1]))
    for own in (box, StandIn(solver)):
        added = own.tilted(tilt)(local) - own.times(local)
        np.testing.assert_allclose(added, own.outward(local) @ tilt, atol=1e-9)
    run, plain = StandIn(solver).tilted(tilt).linearise(local[0]), solver.linearise(local[0])
    weights = rng.normal(size=solver.outputs)
    np.testing.assert_allclose(run.outputs, plain.outputs + local[0] @ tilt)
    np.testing.assert_allclose(run.slopes() - plain.slopes(), tilt, atol=1e-9)
    np.testing.assert_allclose(run.pull_back(weights), run.slopes() @ weights, rtol=1e-3)


def contaminated(truth, level, share, rng):
    lat = rng.normal(truth, level)
    (middle, span), wrong = outlier_span(lat), rng.random(len(lat)) < share
    return np.where(wrong, middle + span * rng.uniform(-0.5, 0.5, len(lat)), lat)


@pytest.mark.parametrize("level", [2.0, 8.0, 15.0])
def test_the_noise_level_has_the_posterior_of_the_whole_mixture(level):
    rng = np.random.default_rng(0)
    truth = rng.uniform(0, 90, 1000)
    lat = contaminated(truth, level, 0.2, rng)
    points = SimpleNamespace(lat=lat, own_sd=None, distance=np.zeros(len(lat)))
    noise = Noise.first_guess(points, None, True)
    for _ in range(3):
        noise = noise.learnt(np.array([truth, truth]), 0)
    # What the sampler gives if the outliers' probabilities are held.
    scales = np.exp(rng.normal(size=20_000) / np.sqrt(2 * np.sum(1 - noise.outlier)))
    drawn = np.log(noise.levels(scales))

    logs, shares = np.log(level) + np.linspace(-0.3, 0.3, 61), np.linspace(0.05, 0.4, 36)
    middle, span = outlier_span(lat)
    stray = np.where(np.abs(lat - middle) < span / 2, 1, BEYOND) / span
    sound = norm.pdf(lat, truth, np.exp(logs)[:, None])
    joint = [np.log(s * stray + (1 - s) * sound).sum(1) + beta.logpdf(s, *OUTLIERS) for s in shares]
    density = logsumexp(joint, axis=0) + norm.logpdf(logs, np.log(LEVEL.median), LEVEL.log_sd)
    weights = np.exp(density - logsumexp(density))
    mean = weights @ logs
    sd = np.sqrt(weights @ (logs - mean) ** 2)
    assert abs(drawn.mean() - mean) < 0.2 * sd
    assert drawn.std() == pytest.approx(sd, rel=0.05)


def test_scattered_outliers_are_not_early_meeting_late():
    rng, sites = np.random.default_rng(0), scattered(500)
    focal = np.linalg.norm(sites - (22, 35, 0), axis=1) / 0.5
    maps = [contaminated(focal, 5, 0.15, rng) for _ in range(50)]
    assert sum(_early_meets_late(sites, lat, lat - focal) for lat in maps) <= 2
    next_beat = [rng.normal(focal, 2) + 300 * (rng.random(500) < 0.08) for _ in range(50)]
    assert sum(_early_meets_late(sites, lat, lat - focal) for lat in next_beat) <= 2


@pytest.mark.parametrize("count", [200, 5000])
def test_early_meets_late_round_a_circuit(count):
    rng, sites = np.random.default_rng(0), scattered(count)
    focal = np.linalg.norm(sites - (22, 35, 0), axis=1) / 0.5
    circuit = contaminated(35 * np.arctan2(sites[:, 1] - 30, sites[:, 0] - 30), 5, 0.05, rng)
    assert _early_meets_late(sites, circuit, circuit - focal)
