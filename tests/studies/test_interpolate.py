import json
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from benches.atria import paced_atrium, public_maps
from benches.validation.interpolation import spline_errors, trials

import cardiobayes as cb
from cardiobayes.anatomy.fem import shape_gradients
from cardiobayes.anatomy.idealised import block
from cardiobayes.mapping.blend import Blend
from surface_samples import rms, small_atrium, small_field

ROOT = Path(__file__).resolve().parents[2]


def gradients(mesh, times):
    hats = shape_gradients(mesh.points, mesh.cells)[0]
    return np.einsum("nkx,...nk->...nx", hats, times[..., mesh.cells])


def test_the_default_beats_the_plain_process_and_covers_the_truth():
    truth = paced_atrium(3000, 2)
    basis = cb.Eigenbasis(truth.mesh, 160)
    (ours, chosen), (plain, _) = (trials(truth, 250, 6, m, basis) for m in ("auto", "gp"))
    assert chosen == {"eikonal": 6}
    ours, plain = ours.mean(axis=0), plain.mean(axis=0)
    assert ours[0] < 0.65 * plain[0] < 0.7
    assert ours[2] < 0.5 * plain[2] < 0.035
    assert all(0.9 < share < 0.99 for share in (ours[1], ours[3], plain[1], plain[3]))


@pytest.mark.filterwarnings("ignore:the points scatter", "ignore:the earliest tissue")
@pytest.mark.parametrize("name", ["FiberNet", "FiberNet with scar", "OpenEP"])
def test_public_maps_are_on_a_par_with_the_best_spline(shared, name):
    truth = public_maps()[name]
    found, _ = trials(truth, 250, 2, "auto", cb.Eigenbasis(truth.mesh), True)
    error, covered = found[:, :2].mean(axis=0)
    # Two trials leave a few per cent of chance in the ratio.
    assert error < 1.05 * spline_errors(truth, 250, 2).mean()
    assert 0.88 < covered < 0.99


@pytest.mark.parametrize("smoothness", [1.5, np.inf])
def test_a_plane_wave_keeps_its_velocity_up_to_the_rim(smoothness):
    sheet, heading = block((25, 25), 1.5), np.array([0.6, 0.8, 0.0])
    given = sheet, sheet.points[::2], sheet.points[::2] @ heading / 0.8, 0.1
    errors = []
    for collar in (5.0, 0.0):
        basis = cb.Eigenbasis(sheet, 128, collar=collar)
        field = cb.interpolate(*given, method="gp", basis=basis, smoothness=smoothness)
        errors.append(rms(field.speed_quantiles(0.5, masked=False) / 0.8 - 1))
        if collar:
            degrees = np.degrees(np.arccos(field.direction @ heading))
            assert np.median(degrees) < 1
            assert degrees.max() < 15  # in a corner, where the collar makes a cone
    assert errors[0] < min(0.02, errors[1] / 3)


def test_speed_from_a_gradient_is_masked_at_the_source_and_the_collision():
    truth, field = small_atrium()[0], small_field(600, method="gp")
    masked, times = np.isnan(field.speed_quantiles(0.5)), truth.mesh.cell_means(truth.lat)
    assert masked[times < 6].any()
    assert masked[times > 60].any()
    assert not masked[(times > 12) & (times < 45)].any()
    assert masked.mean() < 0.03
    assert np.array_equal(masked, np.isnan(field.direction[:, 0]))


@pytest.mark.parametrize("method", ["gp", "eikonal", "spde"])
def test_draws_have_the_fields_mean_and_sd(method):
    field = small_field(method=method)
    draws, resolved = field.sample(300, seed=1), np.sqrt(field.sd**2 - field.fit.unresolved)
    assert rms((draws.mean(axis=0) - field.mean) / resolved) < 0.25
    assert np.median(draws.std(axis=0) / resolved) == pytest.approx(1, abs=0.06)
    assert np.array_equal(field.sample(2, seed=3), field.sample(2, seed=3))
    assert not np.array_equal(field.sample(2, seed=3), field.sample(2, seed=4))


def test_velocity_agrees_with_the_gradients_of_draws():
    field = small_field(method="gp")
    slopes = gradients(field.surface, field.sample(500))
    below = (
        1 / np.linalg.norm(slopes, axis=2)
        < field.speed_quantiles([0.1, 0.9], masked=False)[:, None]
    )
    assert below.mean(axis=(1, 2)) == pytest.approx([0.1, 0.9], abs=0.01)
    cosines = np.einsum("snx,nx->sn", slopes, field.direction) / np.linalg.norm(slopes, axis=2)
    spread = np.sqrt(np.mean(np.degrees(np.arccos(cosines)) ** 2, axis=0))
    assert np.nanmedian(spread / field.direction_sd) == pytest.approx(1, abs=0.06)


def test_eikonal_draws_are_waves():
    """A wave has no minimum but its source, and never flattens as a smooth map does."""
    field = small_field(40, method="eikonal")
    cells = field.surface.cells
    for draw in field.sample(10):
        later = np.unique(cells[draw[cells] > draw[cells].min(axis=1, keepdims=True)])
        assert len(draw) - len(later) == 1
        slowness = np.linalg.norm(gradients(field.surface, draw), axis=1)
        assert np.quantile(slowness, 0.02) > 0.8


def test_a_blend_is_the_mixture_of_its_parts():
    parts = [small_field(60, method=method).fit for method in ("gp", "eikonal")]
    blend, levels = Blend(*parts, 0.3), np.array([0.05, 0.5, 0.95])
    grid = (np.arange(200) + 0.5) / 200
    found = blend.speed_quantiles(levels)[::20, :, None]
    below = [np.mean(part.speed_quantiles(grid)[::20, None] < found, axis=2) for part in parts]
    assert np.abs(0.7 * below[0] + 0.3 * below[1] - levels).max() < 0.03
    draws = blend.sample(400, np.random.default_rng(0))
    assert rms((draws.mean(axis=1) - blend.mean) / np.sqrt(blend.variance)) < 0.15
    assert np.median(draws.var(axis=1) / blend.variance) == pytest.approx(1, abs=0.12)


def test_the_source_and_time_zero_are_found():
    truth = small_atrium()[0]
    site = truth.mesh.points[truth.lat.argmin()]
    [source] = small_field(200).summary["sources"]
    assert np.linalg.norm(source["position"] - site) < 3 * source["spread_mm"] < 4
    assert abs(source["time_ms"]) < 3 * source["time_sd_ms"] < 6
    [known] = small_field(200, sources=site).summary["sources"]
    assert known["known"]
    assert known["position"] == pytest.approx(site, abs=1e-3)


def test_a_second_source_is_found():
    truth, basis = small_atrium()
    mesh, sources = truth.mesh, [truth.lat.argmin(), truth.lat.argmax()]
    lat = cb.Eikonal(mesh).solve(truth.speed, sources, [0.0, 25.0])
    field = cb.interpolate(mesh, mesh.points[::6], lat[::6], 0.5, basis=basis)
    found = field.summary["sources"]
    assert [source["time_ms"] for source in found] == pytest.approx([0, 25], abs=2.5)
    assert np.abs([source["position"] for source in found] - mesh.points[sources]).max() < 1.5


def test_a_map_that_is_no_wave_goes_to_the_plain_process():
    truth, basis = small_atrium()
    x, y, z = truth.mesh.points.T
    lat, nodes = 20 * np.sin(x / 10) * np.cos(y / 10) + z, truth.measure(200, 0)[0]
    field = cb.interpolate(truth.mesh, truth.mesh.points[nodes], lat[nodes], 0.5, basis=basis)
    assert field.summary["eikonal_weight"] <= 0.1
    assert rms(field.mean - lat) < 1
    assert "chosen by cross-validation" in repr(field)


@pytest.mark.parametrize("method", ["eikonal", "gp", "spde"])
def test_each_points_noise_is_used(method):
    truth, basis = small_atrium()
    random, points = np.random.default_rng(0), truth.mesh.points[::5]
    sd = np.resize([0.5, 10.0], len(points))
    given = truth.mesh, points, truth.lat[::5] + sd * random.standard_normal(len(sd))
    told, untold = (cb.interpolate(*given, s, method=method, basis=basis) for s in (sd, None))
    assert rms(told.mean - truth.lat) < 0.65 * rms(untold.mean - truth.lat)
    assert untold.summary["parameters"][method]["noise_ms"] == pytest.approx(rms(sd), rel=0.25)


def test_a_point_far_from_the_surface_counts_for_less():
    truth, basis = small_atrium()
    (nodes, lat), shifts = truth.measure(120, 0), []
    for lift in (1.0, 1.25):
        points = truth.mesh.points[nodes] * np.r_[lift, np.ones(119)][:, None]
        one, other = (
            cb.interpolate(
                truth.mesh, points, lat + late * np.eye(120)[0], 1.0, method="gp", basis=basis
            )
            for late in (0, 3)
        )
        shifts.append(other.at(points[:1])[0] - one.at(points[:1])[0])
    assert 0 < shifts[1] < shifts[0] / 5


def test_understated_noise_widens_the_map_and_warns():
    truth, basis = small_atrium()
    nodes, lat = truth.measure(300, 0, sd=5.0)
    with pytest.warns(RuntimeWarning, match="more than their sd explains"):
        field = cb.interpolate(truth.mesh, truth.mesh.points[nodes], lat, 1.0, basis=basis)
    assert np.mean(np.abs(field.mean - truth.lat) < 2 * field.sd) > 0.95


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_outliers_are_listed_and_dropped_only_if_asked():
    truth, basis = small_atrium()
    nodes, lat = truth.measure(200, 0)
    lat[:4] += [40, -40, 60, 30]
    given = truth.mesh, truth.mesh.points[nodes], lat, 1.0
    kept, screened = (cb.interpolate(*given, basis=basis, drop_outliers=d) for d in (False, True))
    assert kept.summary["points"] == 200
    assert {0, 1, 2} <= set(kept.summary["outliers"])
    assert not {0, 1, 2, 3} & set(screened.sites.rows)
    assert 4 <= screened.summary["dropped"]["contradicted by the others"] <= 6
    assert rms(screened.mean - truth.lat) < 0.8 < rms(kept.mean - truth.lat)
    assert small_field(drop_outliers=True).summary["dropped"] == {}


def test_missing_and_distant_points_are_dropped_and_counted():
    truth, basis = small_atrium()
    nodes, lat = truth.measure(60, 0)
    points, sd = truth.mesh.points[nodes], np.ones(60)
    lat[0], lat[1], points[2], sd[3], points[4] = np.nan, np.inf, np.nan, np.nan, 500
    field = cb.interpolate(truth.mesh, points, lat, sd, basis=basis)
    counts = {"no time": 2, "no position": 1, "no sd": 1, "over 10 mm from the surface": 1}
    assert field.summary["dropped"] == counts
    lat_map = cb.LatMap(points[5:], lat[5:] + 1e6, sd=1.0, dropped={"no time": 7})
    same = cb.interpolate(truth.mesh, lat_map, basis=basis)
    assert np.allclose(same.mean - 1e6, field.mean, atol=1e-3)
    assert same.summary["dropped"] == {"no time": 7}


def test_times_out_of_order_are_noticed():
    truth, basis = small_atrium()
    nodes, lat = truth.measure(200, 0)
    with pytest.warns(RuntimeWarning, match="little better than by their mean"):
        cb.interpolate(truth.mesh, truth.mesh.points[nodes], np.sort(lat), basis=basis)


def test_re_entry_is_noticed_and_a_cut_mends_it():
    sheet = block((41, 41))
    x, y, _ = (sheet.cell_means(sheet.points) - 20).T
    ring = (np.hypot(x, y) > 10) & (np.hypot(x, y) < 20)
    points = sheet.points[np.unique(sheet.cells[ring])][::3]
    points = points[(points[:, 0] > 20) | (np.abs(points[:, 1] - 20) > 1)]
    lat = 25 * np.arctan2(points[:, 1] - 20, points[:, 0] - 20)
    with pytest.warns(RuntimeWarning, match="as in re-entry"):
        cb.interpolate(cb.Mesh(sheet.points, sheet.cells[ring]), points, lat)
    cut = ring & ((x > 0) | (np.abs(y) > 1))
    field = cb.interpolate(cb.Mesh(sheet.points, sheet.cells[cut]), points, lat)
    assert field.summary["warnings"] == []
    assert np.nanmedian(field.speeds[1] * 25 / np.hypot(x, y)[cut]) == pytest.approx(1, abs=0.05)


def test_seconds_are_noticed():
    truth, basis = small_atrium()
    with pytest.warns(RuntimeWarning, match="check their units"):
        cb.interpolate(truth.mesh, truth.mesh.points, truth.lat / 1000, method="gp", basis=basis)


def test_a_basis_that_was_used_can_be_pickled():
    (truth, _), first = small_atrium(), small_field(method="gp")
    given = truth.mesh, first.sites.position, first.sites.lat, 1.0
    again = cb.interpolate(*given, method="gp", basis=pickle.loads(pickle.dumps(first.basis)))
    assert np.allclose(again.mean, first.mean)


def test_threads_change_nothing():
    one, three = (small_field(threads=threads) for threads in (1, 3))
    assert np.array_equal(one.sd, three.sd)
    assert np.array_equal(one.speeds, three.speeds)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p, t: {"lat": None}, "lat is missing"),
        (lambda p, t: {"lat": t[1:]}, "one per position"),
        (lambda p, t: {"lat": t * np.nan}, r"\(no time\); give at least 5"),
        (lambda p, t: {"lat": t * 1000}, "no single beat"),
        (lambda p, t: {"positions": p.T}, "positions has shape"),
        (lambda p, t: {"positions": p * 10}, "unit and frame"),
        (lambda p, t: {"positions": cb.LatMap(p, t)}, "its own times"),
        (lambda p, t: {"sd": -1.0}, "sd is -1"),
        (lambda p, t: {"sd": [1.0, 2.0]}, "sd has shape"),
        (lambda p, t: {"method": "kriging"}, "choose from"),
        (lambda p, t: {"smoothness": 1.0}, "above 1"),
        (lambda p, t: {"basis": "basis.npz"}, "Eigenbasis.load"),
        (lambda p, t: {"sources": [[0, 0, 99]]}, r"sources\[0\]"),
        (lambda p, t: {"sources": p[0], "method": "gp"}, "has no sources"),
        (lambda p, t: {"position_sd": -1}, "position_sd"),
        (lambda p, t: {"threads": 0}, "threads"),
    ],
)
def test_bad_input_is_explained(change, message):
    truth = small_atrium()[0]
    given = {"positions": truth.mesh.points[::20], "lat": truth.lat[::20]}
    with pytest.raises(cb.InputError, match=message):
        cb.interpolate(truth.mesh, **given | change(*given.values()))


def test_bad_questions_are_explained():
    field = small_field(method="gp")
    for question, message in (
        (lambda: field.speed_quantiles([5, 95]), "0.05 for 5%"),
        (lambda: field.sample(10**9), "count"),
        (lambda: field.figure("pie"), "choose from"),
        (lambda: small_field(method="spde").speed_quantiles(0.5), "no velocity"),
    ):
        with pytest.raises(cb.InputError, match=message):
            question()


@pytest.mark.parametrize("method", ["auto", "spde"])
def test_the_folder_holds_the_result(tmp_path, method):
    field = small_field(method=method)
    field.save(tmp_path)
    saved = cb.read_mesh(tmp_path / "fields.vtu")
    points = np.genfromtxt(tmp_path / "points.csv", delimiter=",", names=True)
    assert json.loads((tmp_path / "summary.json").read_text()) == field.summary
    assert np.allclose(saved.point_data["lat_sd"], field.sd)
    assert (
        ("speed_q50" in saved.cell_data) == ("velocity" in field.figure_names) == (method == "auto")
    )
    assert np.allclose(points["held_out_residual_ms"], field.held_out.residual, atol=1e-4)
    with pytest.raises(cb.InputError, match="overwrite"):
        field.save(tmp_path)
    field.save(tmp_path, overwrite=True, report=False)
    assert not (tmp_path / "report.html").exists()


def test_the_example_of_one_map(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(ROOT / "examples/interpolate_map.py")
    assert rms(example["field"].mean - example["truth"]) < 0.8
    assert (tmp_path / "velocity.png").read_bytes().startswith(b"\x89PNG")


def test_the_example_of_a_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(ROOT / "examples/interpolate_s1s2.py")
    assert rms((example["field"].mean - example["truth"]) / example["field"].sd) < 1.3
