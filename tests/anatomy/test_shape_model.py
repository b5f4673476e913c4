import runpy
from pathlib import Path

import numpy as np
import pytest
from benches.validation import shapes as validation
from scipy.spatial.distance import cdist

import cardiobayes as cb
from cardiobayes.anatomy import correlation
from cardiobayes.anatomy.icp import move
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.studies.shape_activation import activation_over_shapes
from cardiobayes.studies.shape_figures import shape_figure

ROOT = Path(__file__).parents[2]
ATRIUM = left_atrium(200)
MEAN, NODES = ATRIUM.points, ATRIUM.n_points
MODES = np.linalg.qr(np.random.default_rng(0).normal(size=(3 * NODES, 3)))[0]
VARIANCES = np.array([400.0, 90.0, 4.0])


@pytest.fixture(scope="module")
def simulated():
    shapes, cells = validation.atria(70 + 12, 300, seed=0)
    return cb.ShapeModel.fit(shapes[:70], cells, modes=15), shapes[70:]


def matern(points, length):
    scaled = 3**0.5 * cdist(points, points) / length
    return (1 + scaled) * np.exp(-scaled)


@pytest.mark.parametrize("subjects", [8, 40])  # fewer and more than the coordinates
def test_modes_and_variances_are_those_of_the_svd(subjects):
    cohort = np.random.default_rng(0).normal(size=(subjects, 6, 3))
    model = cb.ShapeModel.fit(cohort, modes=5, align=False)
    _, values, rows = np.linalg.svd((cohort - cohort.mean(axis=0)).reshape(subjects, -1))
    np.testing.assert_allclose(model.variances, values[:5] ** 2 / (subjects - 1))
    np.testing.assert_allclose(
        np.abs(model.modes.reshape(5, -1) @ rows[:5].T), np.eye(5), atol=1e-9
    )
    np.testing.assert_allclose(model.explained, values[:5] ** 2 / np.sum(values**2))


def test_alignment_removes_motion_and_keeps_size():
    rng, sizes = np.random.default_rng(0), np.linspace(0.8, 1.2, 9)
    model = cb.ShapeModel.fit(
        [cb.Mesh(validation.moved(s * MEAN, rng), ATRIUM.cells) for s in sizes]
    )
    radius = np.linalg.norm(MEAN - MEAN.mean(axis=0))
    np.testing.assert_allclose(model.variances, [sizes.var(ddof=1) * radius**2])
    assert abs(model.project(validation.moved(1.1 * MEAN, rng))[0]) == pytest.approx(0.1 * radius)
    np.testing.assert_array_equal(model.mesh().cells, ATRIUM.cells)


def test_the_published_model_is_recovered(shared):
    model, scores = validation.published(shared)
    # Fewer subjects, with exactly the covariance of them all.
    few = (
        np.linalg.qr(scores[:60] - scores[:60].mean(axis=0))[0]
        * np.sqrt(59)
        * scores.std(0, ddof=1)
    )
    rng = np.random.default_rng(0)
    fitted = cb.ShapeModel.fit([validation.moved(shape, rng) for shape in model.shape(few)])
    variance, angle = validation.recovery(model, fitted)
    assert len(fitted.modes) == 10 and variance < 1e-3 and angle < 0.5


def test_independent_noise_shrinks_each_score():
    model, scores = cb.ShapeModel(MEAN.ravel(), MODES, VARIANCES), np.array([10.0, -8.0, 3.0])
    posterior = model.posterior(model.shape(scores), sd=3.0, length=0, align=False)
    np.testing.assert_allclose(posterior.scores, scores * VARIANCES / (VARIANCES + 9))
    expected = np.diag(9 * VARIANCES / (VARIANCES + 9))
    np.testing.assert_allclose(posterior.score_covariance, expected, atol=1e-9)


def test_a_partial_shape_with_correlated_error_matches_dense_conditioning():
    mean, rng = MEAN[::3], np.random.default_rng(0)
    modes = np.linalg.qr(rng.normal(size=(mean.size, 3)))[0]
    model = cb.ShapeModel(mean, modes, VARIANCES, residual_sd=0.7, residual_length=15)
    prior = modes * VARIANCES @ modes.T + np.kron(0.49 * matern(mean, 15), np.eye(3))
    np.testing.assert_allclose(model.sd.ravel() ** 2, np.diag(prior))
    points = model.sample(seed=1)[0] + rng.normal(0, 0.2, mean.shape)
    points[30:] = np.nan
    error = np.kron(0.8 * matern(mean[:30], 10) + 0.2 * np.eye(30), 1.5**2 * np.eye(3))
    gain = prior[:, :90] @ np.linalg.inv(prior[:90, :90] + error)
    posterior = model.posterior(points, sd=1.5, independent=0.2, align=False)
    expected = gain @ (points - mean)[:30].ravel()
    np.testing.assert_allclose((posterior.mean - mean).ravel(), expected, atol=1e-6)
    variance = np.diag(prior - gain @ prior[:90])
    np.testing.assert_allclose(posterior.sd.ravel() ** 2, variance, rtol=1e-6)
    draws = posterior.sample(4000).reshape(4000, -1)
    np.testing.assert_allclose(draws.var(axis=0), variance, rtol=5 * (2 / 4000) ** 0.5)


def test_the_posterior_follows_the_frame_of_its_points(simulated):
    model, (shape, *_) = simulated
    elsewhere = validation.moved(shape, np.random.default_rng(0))
    here, there = (model.posterior(points, sd=1.0) for points in (shape, elsewhere))
    np.testing.assert_allclose(there.scores, here.scores, atol=1e-6)
    np.testing.assert_allclose(move(there.pose, there.mean), move(here.pose, here.mean), atol=1e-6)
    assert np.abs(there.mean - elsewhere).max() < 1.5


@pytest.mark.parametrize("independent", [0.0, 0.4])
def test_the_correlation_of_residuals_is_recovered(independent):
    matrix = (1 - independent) * matern(MEAN, 14) + (independent + 1e-9) * np.eye(NODES)
    errors = np.linalg.cholesky(matrix) @ np.random.default_rng(0).normal(size=(100, NODES, 3))
    length, share = correlation.estimate(MEAN, errors)
    assert length == pytest.approx(14, rel=0.25) and share == pytest.approx(independent, abs=0.08)


@pytest.mark.parametrize("case", ["prior", "whole", "half", "20 nodes", "200 loose points"])
def test_intervals_cover_held_out_shapes(simulated, case):
    error, cover = validation.held_out(*simulated, case)
    assert 0.85 < cover < 0.99
    assert case == "prior" or error < 0.75 * validation.held_out(*simulated, "prior")[0]


def test_an_understated_error_is_warned_of(simulated):
    model, (shape, *_) = simulated
    with pytest.warns(RuntimeWarning, match="intervals are too narrow"):
        model.posterior(shape + np.random.default_rng(0).normal(0, 1, shape.shape), sd=0.2)


@pytest.mark.parametrize(("method", "tolerance"), [("unscented", 1e-3), ("sample", 0.2)])
def test_uncertain_size_scales_every_time(method, tolerance):
    radius = np.linalg.norm(MEAN)
    model = cb.ShapeModel(MEAN, [MEAN / radius], [(0.1 * radius) ** 2], ATRIUM.cells)
    times = cb.Eikonal(ATRIUM, 4 * np.eye(3)).solve(0.7, [5])
    options = {"method": method, "anisotropy": lambda mesh: 4 * np.eye(3)}
    found = activation_over_shapes(model, 0.7, [5], threads=2, **options)
    np.testing.assert_allclose(found.mean, times, rtol=tolerance / 10)
    np.testing.assert_allclose(found.sd, 0.1 * times, rtol=tolerance)
    np.testing.assert_allclose(found.quantiles([0.8413])[0], 1.1 * times, rtol=tolerance / 5)
    again = activation_over_shapes(model, 0.7, [5], threads=1, **options)
    np.testing.assert_array_equal(again.sd, found.sd)


def test_saving_and_loading(simulated, tmp_path):
    model, path = simulated[0], tmp_path / "atria.model"
    model.save(path)
    loaded = cb.ShapeModel.load(path)
    np.testing.assert_array_equal(loaded.sample(2), model.sample(2))
    np.testing.assert_array_equal(loaded.sample_meshes(1)[0].cells, model.cells[0])
    np.testing.assert_array_equal(loaded.explained, model.explained)
    with pytest.raises(cb.InputError, match="overwrite"):
        model.save(path)
    arrays = dict(np.load(path))
    for change, message in [
        ({"format_version": 2}, "newer"),
        ({"modes": arrays["modes"].astype(object)}, "cannot be read"),
        ({"cells_0": arrays["cells_0"] + 1}, "indices run"),
    ]:
        np.savez(tmp_path / "changed.npz", **arrays | change)
        with pytest.raises(cb.InputError, match=message):
            cb.ShapeModel.load(tmp_path / "changed.npz")


def test_figures_show_their_numbers(simulated):
    model, (shape, *_) = simulated
    curves = [line.get_ydata() for axes in shape_figure(model).axes for line in axes.lines]
    np.testing.assert_allclose(curves[0][1:], 100 * model.explained.cumsum())
    posterior = model.posterior(shape, sd=1.0)
    times = activation_over_shapes(posterior, 0.7, [0], draws=5)
    for subject, top in ((posterior, np.linalg.norm(posterior.sd, axis=1)), (times, times.sd)):
        bars = [a for a in shape_figure(subject).axes if a.get_ylabel().startswith("sd")]
        assert bars[0].get_ylim() == pytest.approx((0, top.max()))


COHORT = MEAN * np.linspace(0.9, 1.1, 5)[:, None, None]
PLAIN = cb.ShapeModel(MEAN, MODES, VARIANCES)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cb.ShapeModel.fit(COHORT[:1]), "number of subjects"),
        (lambda: cb.ShapeModel.fit([MEAN, MEAN + 5]), "all the same"),
        (lambda: cb.ShapeModel.fit([*COHORT, 1000 * MEAN]), "subject 5 .* same unit"),
        (lambda: cb.ShapeModel.fit([*COHORT, MEAN * (-1, 1, 1)]), "subject 5 .*handedness"),
        (lambda: cb.ShapeModel.fit([ATRIUM, left_atrium(300)]), "mesh 1 has other"),
        (lambda: cb.ShapeModel.fit(COHORT, modes=3), "cohort has 1"),
        (lambda: cb.ShapeModel.fit(np.broadcast_to(0.0, (2000, 10**5, 3))), "coarser"),
        (lambda: cb.ShapeModel(MEAN, 5 * MODES, VARIANCES), "not orthonormal"),
        (lambda: cb.ShapeModel(MEAN, MODES, VARIANCES[:2]), "for 2 variances"),
        (lambda: PLAIN.sample_meshes(), "no cells"),
        (lambda: PLAIN.sample(10**8), "count is"),
        (lambda: PLAIN.interval(95), "between 0 and 1"),
        (lambda: PLAIN.posterior(MEAN[:9], sd=1), "a row per node"),
        (lambda: PLAIN.posterior(MEAN / 10, sd=1), "cannot be aligned"),
        (lambda: PLAIN.posterior(MEAN, sd=1e-12), "raise sd"),
        (lambda: PLAIN.posterior(MEAN * np.nan, sd=1, align=False), "no points"),
        (lambda: activation_over_shapes(PLAIN, 1, [0], anisotropy=np.eye(3)), "a function"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(cb.InputError, match=message):
        call()


def test_the_example():
    example = runpy.run_path(ROOT / "examples/uncertain_shape.py")
    assert example["inside"] > 0.9
    assert example["after"].sd.mean() < example["before"].sd.mean() / 2
