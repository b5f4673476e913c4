import numpy as np
import pytest
from benches.atria import paced_atrium, s1s2_protocol
from scipy.sparse import eye_array

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.mapping import markov_map
from cardiobayes.mapping.shell import Shell
from cardiobayes.mapping.spde import ByCovariance, ByPrecision, MaternField, Precisions
from cardiobayes.mapping.spde_fit import Kriging
from surface_samples import icosphere, rms, small_field


def field_at(mesh, nodes, collar=0.0):
    return MaternField(Shell(mesh), eye_array(mesh.n_points, format="csr")[nodes], None, collar)


def precision(field, kappa2):
    operator = kappa2 * np.diag(field.mass) + field.stiffness.toarray()
    return operator / field.mass @ operator / (4 * np.pi * kappa2)


def test_the_variance_on_a_sphere_converges_to_its_series():
    errors = []
    for refinements in (4, 5):
        field = field_at(icosphere(refinements), [0])
        at_unit_tau = field.variances(16.0) / (4 * np.pi * 16)
        errors.append(np.average(at_unit_tau, weights=field.mass) / 0.0050799 - 1)
    assert errors == pytest.approx([0.050, 0.016], abs=0.002)


def test_correlation_at_the_range_and_variance_at_free_edges():
    side, reach = 81, 16
    sheet, middle, kappa2 = block((side, side)), 40 * side + 40, 8 / reach**2
    field = field_at(sheet, [middle])
    variance = field.variances(kappa2).reshape(side, side)
    assert variance[40, 40] == pytest.approx(1, abs=0.03)
    assert field.with_sites(kappa2)[middle + reach, 0] == pytest.approx(0.1397, abs=0.002)
    inflation = variance[[0, 0, reach // 2, reach], [40, 0, 40, 40]] / variance[40, 40]
    assert inflation == pytest.approx([2, 4, 1.14, 1.01], rel=0.03)  # limits as the mesh is refined
    assert field_at(sheet, [middle], collar=8.0).variances(kappa2)[40] < 1.2


def dense_posterior(prior, rows, noise, y, level):
    """From the joint precision of the field and of a flat mean for each level."""
    levels = level.max() + 1
    design = np.hstack([rows, np.eye(levels)[level]])
    covariance = np.linalg.inv(np.pad(prior, (0, levels)) + design.T / noise @ design)
    total = np.hstack([np.eye(len(prior)), np.eye(levels).repeat(len(prior) // levels, axis=0)])
    mean = total @ covariance @ design.T @ (y / noise)
    return mean.reshape(levels, -1), np.sum(total @ covariance * total, 1).reshape(levels, -1)


def test_both_forms_agree_with_the_dense_posterior():
    random = np.random.default_rng(0)
    field, level = field_at(left_atrium(250), np.arange(0, 240, 8), 5.0), np.zeros(30, int)
    y, noise, rows = 9 * random.standard_normal(30), random.uniform(1, 4, 30), field.rows.toarray()
    prior = precision(field, 0.002) / 50
    data = rows @ np.linalg.solve(prior, rows.T) + np.diag(noise)
    for given in (
        ByPrecision(Precisions(field, noise), 0.002, 50.0),
        ByCovariance(field, 0.002, np.array([[50.0]]), np.arange(30), level, np.diag(noise)),
    ):
        assert given.log_determinant == pytest.approx(np.linalg.slogdet(data)[1])
        exact = np.squeeze(dense_posterior(prior, rows, noise, y, level))
        assert np.allclose(Kriging(given, y, level).moments(0), exact, rtol=1e-5)


@pytest.mark.parametrize("rho", [0.0, 0.8])
def test_levels_agree_with_the_kronecker_precision(rho):
    random, field = np.random.default_rng(0), field_at(left_atrium(200), np.arange(0, 200, 20))
    level, site = np.nonzero(random.random((3, 10)) < 0.8)
    y, noise = 9 * random.standard_normal(len(site)), random.uniform(1, 4, len(site))
    link = np.array([[1, -rho, 0], [-rho, 1 + rho**2, -rho], [0, -rho, 1]]) / (1 - rho**2)
    prior = np.kron(link, precision(field, 0.002) / 50)
    rows = np.kron(np.eye(3), field.rows.toarray())[10 * level + site]
    between = 50 * rho ** np.abs(np.arange(3)[:, None] - np.arange(3))
    kriging = Kriging(ByCovariance(field, 0.002, between, site, level, np.diag(noise)), y, level)
    found = np.swapaxes([kriging.moments(k) for k in range(3)], 0, 1)
    assert np.allclose(found, dense_posterior(prior, rows, noise, y, level), rtol=1e-5)

    # Leaving out a site is fitting without it.
    out = site == 4
    held_out = kriging.hold_out([np.flatnonzero(out)], 1.0)
    mean, variance = dense_posterior(prior, rows[~out], noise[~out], y[~out], level[~out])
    assert np.allclose(held_out.residual[out], y[out] - mean[level[out], 80])
    assert np.allclose(held_out.sd[out] ** 2, variance[level[out], 80] + noise[out])

    # Leaving out a level leaves its mean unknown.
    out = level == 2
    others = dense_posterior(prior, rows, np.where(out, 1e7, noise), y, level)[0]
    error = y[out] - others[2, 20 * site[out]]
    held_out = kriging.hold_out([np.flatnonzero(out)], 1.0)
    assert np.allclose(held_out.residual[out], error - error.mean(), atol=1e-3)


def test_a_map_is_the_same_by_either_form(monkeypatch):
    dense = small_field(method="spde", position_sd=0.5)
    monkeypatch.setattr(markov_map, "MOST_DENSE", 0)
    sparse = small_field(method="spde", position_sd=0.5)
    assert np.allclose(dense.mean, sparse.mean, atol=1e-3)
    assert np.allclose(dense.sd, sparse.sd, rtol=1e-3)
    assert np.allclose(dense.held_out.residual, sparse.held_out.residual, atol=1e-3)


def test_the_hyperparameters_of_a_simulated_field_are_learnt():
    mesh, random = left_atrium(900), np.random.default_rng(0)
    root = np.linalg.cholesky(np.linalg.inv(precision(field_at(mesh, [0], 5.0), 8 / 30**2)))
    truth = 10 * (root @ random.standard_normal(len(root)))[: mesh.n_points]
    nodes = random.integers(mesh.n_points, size=550)
    lat = truth[nodes] + 2 * random.standard_normal(550)
    field = cb.interpolate(mesh, mesh.points[nodes], lat, method="spde")
    expected = {"sd_ms": 10, "range_mm": 30, "noise_ms": 2}
    assert field.summary["parameters"]["spde"] == pytest.approx(expected, rel=0.3)
    assert rms((field.mean - truth) / field.sd) == pytest.approx(1, abs=0.1)


@pytest.fixture(scope="module")
def protocol():
    truth = paced_atrium(700, 1)
    return truth.mesh, *s1s2_protocol(truth)


def test_the_link_fills_in_lost_captures(protocol):
    mesh, positions, lat, s2, maps = protocol
    linked, apart = (cb.interpolate_s1s2(mesh, positions, lat, s2, 1.0, rho=r) for r in (None, 0))
    errors = [(f.sites.matrix @ (f.mean - maps).T).T[np.isnan(lat)] for f in (linked, apart)]
    assert linked.rho > 0.9
    assert linked.summary["lost_capture"] == np.isnan(lat).sum() > 0
    assert rms(errors[0]) < rms(errors[1]) / 3
    assert np.mean(np.abs(linked.mean - maps) < 1.96 * linked.sd) > 0.9
    by_sites, by_levels = linked.cross_validate("sites"), linked.cross_validate("levels")
    assert np.array_equal(np.isnan(by_sites.residual), np.isnan(lat))
    assert 0.9 < by_levels.rms_error < 1.6 < by_sites.rms_error


def test_the_order_of_levels_and_their_clocks_do_not_matter(protocol):
    mesh, positions, lat, s2, _ = protocol
    order, shifts = np.array([7, 0, 9, 3, 1]), 40.0 * np.arange(5)[:, None]
    rising = np.sort(order)
    one = cb.interpolate_s1s2(mesh, positions, lat[order] + shifts, s2[order], 1.0)
    other = cb.interpolate_s1s2(mesh, positions, lat[rising], s2[rising], 1.0)
    assert np.allclose((one.mean - shifts)[order.argsort()], other.mean, atol=1e-3)


def test_silent_levels_and_sites_are_reported(protocol, tmp_path):
    mesh, positions, lat, s2, _ = protocol
    lat = np.ma.masked_invalid(lat)
    lat[-1] = lat[:, 3] = np.ma.masked
    with pytest.warns(RuntimeWarning, match="no site captured at S2 = 250 ms"):
        field = cb.interpolate_s1s2(mesh, positions, lat, s2, position_sd=1.0)
    assert np.isnan(field.mean[-1]).all()
    assert np.isfinite(field.sd[:-1]).all()
    assert field.summary["dropped"] == {"no time": 1}
    assert np.array_equal(np.isnan(field.cross_validate().residual), lat.mask)
    field.save(tmp_path)
    assert np.allclose(cb.read_mesh(tmp_path / "fields.vtu").point_data["lat_sd_340"], field.sd[0])
    assert "S2 = 260 ms" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert field.figure("delay").axes[0].get_xlabel() == "S2 (ms)"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lat": np.zeros((30, 10))}, "levels, sites"),
        ({"s2": np.full(10, 300.0)}, "repeats"),
        ({"s2": [300.0]}, "from 2"),
        ({"sd": np.ones(10)}, "sd has shape"),
        ({"rho": 1.0}, "rho"),
        ({"lat": np.where(np.eye(10, 30), 50.0, np.nan)}, "two levels"),
        ({"positions": np.zeros((300, 3)), "lat": np.zeros((10, 300))}, "limit is 2,000"),
    ],
)
def test_bad_protocols_are_refused(protocol, change, message):
    given = dict(zip(("mesh", "positions", "lat", "s2"), protocol, strict=False))
    with pytest.raises(cb.InputError, match=message):
        cb.interpolate_s1s2(**given | change)


def test_sizes_past_the_limits_are_refused():
    turn = np.linspace(0, 6, 4200)
    points = np.vstack([[0, 0], 20 * np.column_stack([np.cos(turn), np.sin(turn)])])
    fan = cb.Mesh(points, np.arange(1, 4200)[:, None] * [0, 1, 1] + [0, 0, 1])
    for mesh, message in ((fan, "neighbours; remesh"), (block((390, 390)), "at most 150,000")):
        with pytest.raises(cb.InputError, match=message):
            cb.interpolate(mesh, mesh.points[:300], mesh.points[:300, 1], method="spde")
