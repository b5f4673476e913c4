import numpy as np
import pytest

import cardiobayes as cb
from cardiobayes.studies.onsets import onset_modes
from study_samples import measured, radial, region, sheet, sheet_case


def in_plane(*parts):
    return np.pad(np.random.default_rng(0).permutation(np.vstack(parts)), ((0, 0), (0, 1)))


@pytest.mark.parametrize("seed", range(5))
def test_one_cloud_is_one_mode_whatever_its_shape(seed):
    rng = np.random.default_rng(seed)
    angle = rng.uniform(0, 4, 4000)
    arc = rng.normal(20 * np.column_stack([np.cos(angle), np.sin(angle)]), 0.5)
    for cloud in (rng.normal(0, (8, 1), (4000, 2)), rng.uniform(0, 40, (4000, 2)), arc):
        assert len(onset_modes(in_plane(cloud))) == 1
    assert len(onset_modes(np.ones((50, 3)))) == 1


def test_a_thin_bridge_does_not_join_two_modes():
    rng = np.random.default_rng(0)
    near, far = rng.normal(0, 2, (2500, 2)), rng.normal((25, 0), 2, (1200, 2))
    modes = onset_modes(in_plane(near, far, rng.uniform((0, -1), (25, 1), (300, 2))))
    assert [mode["weight"] for mode in modes] == pytest.approx([0.66, 0.34], abs=0.04)
    assert [mode["position"][0] for mode in modes] == pytest.approx([0, 25], abs=1)


def test_a_light_mode_is_kept():
    rng = np.random.default_rng(0)
    modes = onset_modes(in_plane(rng.normal(0, 2, (3880, 2)), rng.normal(20, 1, (120, 2))))
    assert [mode["weight"] for mode in modes] == pytest.approx([0.97, 0.03], abs=0.005)


def test_points_along_a_mirror_leave_both_sides_equally_likely():
    from scipy.spatial import KDTree

    points, cells = sheet(31).points, sheet(31).cells
    half = cells[points[cells, 1].max(axis=1) < 30.5]
    image = KDTree(points).query(points * (1, -1, 1) + (0, 60, 0))[1]
    line = np.linspace((1, 30, 0), (59, 30, 0), 60)
    recording = cb.Recording(measured(line, radial(line, (25, 42, 0))), region((30, 30, 0), 25), 1)
    mesh = cb.Mesh(points, np.vstack([half, image[half]]))
    result = cb.personalise(sheet_case(recording, mesh=mesh))

    modes = result.summary["onsets"][0]["modes"]
    assert [mode["weight"] for mode in modes] == pytest.approx([0.5, 0.5], abs=0.07)
    assert sorted(mode["position"][1] for mode in modes) == pytest.approx([18, 42], abs=3)
    assert result.onset.tolist() == modes[0]["position"]
