import numpy as np
import pytest

from cardiobayes import Grid, InputError, Mesh
from cardiobayes.io import vertex_times
from cardiobayes.io.map_records import MapOptions
from cardiobayes.io.maps import list_maps, read_map
from map_samples import CORNERS, TRIANGLES


def load(name=None, **arrays):
    (source,) = vertex_times.sources(Mesh(CORNERS, TRIANGLES, arrays), MapOptions(name=name))
    return source.load().to_map()


def test_arrays_are_known_by_name_and_unit():
    times = np.array([0, 0.01, 0.02, 0.03])
    assert load(activation_time_s=times, lat_sd=times, Bipolar=times).lat.tolist() == [
        0,
        10,
        20,
        30,
    ]
    assert load("U", u=times).lat.tolist() == times.tolist()


def test_minus_one_is_unreached_only_among_times_from_zero():
    assert load(lat=[-1, 0, 5, 9]).dropped == {"no valid time": 1}
    assert load(lat=[-1, -2, 5, 9]).dropped == {}


def test_pace_matches_and_images_are_refused():
    with pytest.raises(InputError, match="pace-match"):
        load("Paso", Paso=[90, 80, 70, 60])
    with pytest.raises(InputError, match="pace-match"):
        load(LAT=[-90, -80, -70, -60])
    with pytest.raises(InputError, match="image"):
        vertex_times.sources(Grid(np.ones((2, 2, 2), bool)), MapOptions())


def test_real_surfaces(shared):
    lat_map = read_map(shared / "data/eam-openep2/openep_mesh_2_dense.vtk")
    assert (len(lat_map), lat_map.dropped) == (8848 - 62, {"no valid time": 62})
    assert (lat_map.lat.min(), lat_map.lat.max()) == pytest.approx((20, 175), abs=0.5)
    atrium = list_maps(shared / "data/la-fibernet/LA_model.vtk")
    assert [m.name for m in atrium] == ["activation_times", "activation_times_scar"]
    assert list_maps(shared / "data/lv-ldrb/mesh.msh") == []
