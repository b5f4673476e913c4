from dataclasses import replace

import numpy as np
import pytest

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block, left_ventricle
from cardiobayes.anatomy.isolines import isolines
from cardiobayes.anatomy.surface import areas, boundary, components, edges
from cardiobayes.anatomy.thinning import thin
from cardiobayes.report.page import page
from cardiobayes.studies import reporting_shape
from cardiobayes.studies.heart import Heart
from cardiobayes.studies.reporting import describe, verdict
from report_samples import CLOSING, result_of


def area(series):
    return abs(np.trapezoid(np.r_[series.y, series.y[0]], np.r_[series.x, series.x[0]]))


def test_isolines_of_distance_are_circles():
    mesh = block((81, 81), 0.5, jitter=0.15)
    radius = np.linalg.norm(mesh.points - (20, 20, 0), axis=1)
    segments, _ = isolines(mesh.points, mesh.cells, np.where(radius < 18, radius, np.inf), 5.0)
    found = np.linalg.norm(segments - (20, 20, 0), axis=2)
    assert np.abs(found - 5 * np.round(found / 5)).max() < 0.03
    length = np.linalg.norm(segments[:, 0] - segments[:, 1], axis=1).sum()
    assert length == pytest.approx(2 * np.pi * (5 + 10 + 15), rel=0.005)


def test_isolines_along_edges_or_several_to_a_triangle_are_drawn_once():
    mesh = block((3, 2), 4.0)
    segments, _ = isolines(mesh.points, mesh.cells, mesh.points[:, 0], 1.0)
    assert np.linalg.norm(segments[:, 0] - segments[:, 1], axis=1).sum() == pytest.approx(8 * 4)


def test_thinning_keeps_a_surface_closed_and_its_area():
    mesh = left_ventricle(2.0)
    faces = boundary(mesh)
    [(rows, thinned)] = thin(mesh.points, [faces], len(faces) // 5)
    assert len(faces) / 10 < len(rows) <= len(faces) / 5
    assert (edges(thinned)[1] % 2 == 0).all()
    whole = areas(mesh.points, faces).sum()
    assert areas(mesh.points, thinned).sum() == pytest.approx(whole, rel=0.08)


def test_thinning_keeps_the_sides_of_a_thin_wall_apart():
    sheet = block((40, 40))
    points = np.vstack([sheet.points, np.add(sheet.points, (0, 0, 0.1))])
    [(_, thinned)] = thin(points, [np.vstack([sheet.cells, sheet.cells + sheet.n_points])], 500)
    assert components(thinned).max() == 1


def test_a_large_surface_is_thinned_and_keeps_its_views(monkeypatch):
    result = result_of("ventricle")
    whole = describe(result)
    monkeypatch.setattr(reporting_shape, "MOST_CELLS", 400)
    thinned = describe(result)
    assert len(thinned.shape.triangles) <= 400 < len(whole.shape.triangles)
    assert list(thinned.shape.views) == list(whole.shape.views)
    assert "coarser surface" in page(thinned)


def test_each_face_has_the_speed_of_the_cell_behind_it():
    result = result_of("ventricle")
    report, mesh = describe(result), result.model.case.mesh
    speeds = result.fields.on_cells["speed_mean"]
    for face in report.shape.views["Whole heart"].cells[::5]:
        corners = report.shape.points[report.shape.triangles[face]]
        nodes = np.flatnonzero((mesh.points[:, None] == corners).all(axis=2).any(axis=1))
        [cell] = np.flatnonzero(np.isin(mesh.cells, nodes).sum(axis=1) == 3)
        assert report.sections["speed"].maps[0].values[face] == speeds[cell]


def test_the_base_is_up():
    assert describe(result_of("ventricle")).shape.up @ (0, 0, 1) > 0.95


def test_lines_have_their_own_speed_and_blocked_tissue_no_time():
    report = describe(result_of("sheet"))
    assert list(report.sections["speed"].maps[0].values[len(report.shape.triangles) :]) == [2] * 8
    times = report.sections["activation"].maps[0].values
    assert np.isinf(times[report.shape.points[:, 0] > 40]).all()
    assert "No wave reaches the grey parts" in report.sections["activation"].caption
    assert (f"Dropped: {CLOSING}", "3") in report.sections["points"].table.rows


def test_the_cut_shows_a_hidden_scar_and_no_layer_speed():
    result = result_of("volume")
    report = describe(result)
    speeds, views = report.sections["speed"].maps[0].values, report.shape.views
    wall = result.parameters["speed.wall"]["mean"]
    assert np.unique(speeds[views["Whole heart"].cells]) == pytest.approx([wall])
    assert np.unique(speeds[views["Cut open"].cells]) == pytest.approx([0.2, wall])


def test_a_curved_sheet_is_cut_in_half():
    ventricle = result_of("ventricle").model.heart
    mesh = cb.Mesh(ventricle.points, ventricle.surfaces["epicardium"])
    heart, reached = Heart(cb.Case(mesh, {"all": cb.Tissue(1.0)}, [])), np.ones(mesh.n_points, bool)
    views = reporting_shape.DrawnHeart(heart, reached, np.ones(3), np.ones(3)).shape.views
    assert len(views["Cut open"].cells) / mesh.n_cells == pytest.approx(0.45, abs=0.06)


def test_a_bath_does_not_hide_the_heart():
    mesh = block((7, 7, 7))
    heart = Heart(cb.Case(mesh, {"all": cb.Tissue(1.0)}, []))
    reached = (np.abs(mesh.points - 3) <= 1).all(axis=1)
    shape = reporting_shape.DrawnHeart(heart, reached, np.zeros(3), np.zeros(3)).shape
    assert areas(shape.points, shape.triangles[shape.views["Whole heart"].cells]).sum() == 24


@pytest.mark.parametrize(("kind", "slope"), [("image", 1.0), ("sheet", 1.0 / 0.3)])
def test_priors_and_posteriors_are_densities(kind, slope):
    prior, posterior = describe(result_of(kind)).sections["parameters"].charts[0].series
    assert (area(prior), area(posterior)) == pytest.approx((1, 1))
    # Uniform in speed, or in its square. The outline's top runs from right to left.
    assert prior.y[len(prior.y) // 2] / prior.y[-1] == pytest.approx(slope, rel=0.07)


def test_the_wide_band_holds_nine_points_in_ten():
    wide, dots, narrow, _ = describe(result_of("ventricle")).sections["fit"].charts[1].series
    half = len(wide.x) // 2
    inside = np.abs(dots.y) < np.interp(dots.x, wide.x[:half], -wide.y[:half])
    assert inside.mean() == pytest.approx(0.9, abs=3 * np.sqrt(0.09 / len(inside)))
    assert (np.abs(narrow.y) < np.abs(wide.y)).all()


def test_registration_is_reported():
    section = describe(result_of("image")).sections["points"]
    assert "from 6.0 to 0.0 mm" in section.caption


def test_rival_onsets_are_all_named():
    result = result_of("ventricle")
    modes = [{"position": [x, 0, 0], "weight": w} for x, w in ((-40, 0.7), (40, 0.3))]
    rivals = {"onsets": [result.summary["onsets"][0] | {"modes": modes}]}
    words = " ".join(verdict(replace(result, summary=result.summary | rivals)).findings)
    assert "2 separate sites" in words
    assert "(40.0, 0.0, 0.0) mm with probability 0.30" in words
