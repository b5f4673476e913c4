import h5py
import numpy as np
import pytest
from scipy.io import savemat

from cardiobayes import InputError
from cardiobayes.io.maps import list_maps, read_map
from cardiobayes.io.openep import read_surface
from map_samples import CORNERS, COUNT, LAT, POSITIONS, TRIANGLES, assert_known
from matlab_samples import save_v73


def case(count=COUNT, hertz=2000.0):
    reference = 2000.0 + np.arange(count)[:, None]
    annotations = {
        "mapAnnot": reference + LAT[:count, None] * hertz / 1000,
        "referenceAnnot": reference,
        "woi": np.tile([-30, 80.0], (count, 1)) * hertz / 1000,
    }
    electric = {
        "egmX": POSITIONS[:count],
        "egm": np.ones((count, 5)),
        "include": np.ones((count, 1)),
        "sampleFrequency": np.array([[hertz]]),
        "annotations": annotations,
    }
    surface = {
        "triRep": {"X": CORNERS, "Triangulation": TRIANGLES + 1.0},
        "act_bip": np.array([[5, 1], [15, 2], [np.nan, 3], [35, 4]]),
    }
    return {"electric": electric, "surface": surface}


@pytest.fixture(params=[savemat, save_v73])
def save(request, tmp_path):
    def save(userdata, variable="userdata"):
        request.param(tmp_path / "case.mat", {variable: userdata})
        return tmp_path / "case.mat"

    return save


@pytest.mark.parametrize("count", [1, 2, 3, COUNT])
def test_samples_become_milliseconds_whatever_the_shape(save, count):
    lat_map = read_map(save(case(count)), negative_times=True)
    assert_known(lat_map, np.arange(count, COUNT))


def test_empty_fields_take_their_defaults(save):
    data = case(hertz=1000.0)
    data["electric"] |= {"sampleFrequency": np.empty((0, 0)), "include": np.empty((0, 0))}
    data["electric"]["egm"][:] = np.nan
    assert_known(read_map(save(data)))


def test_each_drop_has_its_reason(save):
    data = case()
    electric, annotations = data["electric"], data["electric"]["annotations"]
    annotations["mapAnnot"][:2, 0] = -8000, np.nan
    electric["egm"][2] = np.nan
    electric["egm"][7, 0] = np.nan
    electric["include"][3] = 0
    annotations["woi"][4] = 300, 400
    dropped = {
        "no valid time": 2,
        "landmark without a signal": 1,
        "excluded by the operator or the mapping system": 1,
        "outside the window of interest": 1,
    }
    assert_known(read_map(save(data)), range(5), dropped)


def test_the_surface_and_its_interpolated_times(save):
    path = save(case())
    mesh = read_surface(path)
    np.testing.assert_array_equal(mesh.points[mesh.cells], CORNERS[TRIANGLES])
    assert [(m.name, m.usable) for m in list_maps(path)] == [("points", COUNT), ("surface", 3)]
    assert read_map(path, name="surface").lat.tolist() == [5, 15, 35]


def test_interpolated_times_never_stand_in_for_measured_ones(save):
    data = case()
    data["electric"]["annotations"]["mapAnnot"][:] = np.nan
    with pytest.raises(InputError, match=r"(?s)'points'.*no valid time.*'surface'"):
        read_map(save(data))


def test_points_are_read_although_the_surface_is_an_object(save):
    data = case()
    data["surface"]["triRep"] = np.array([[0xDD000000, 2, 1, 1, 1, 1]], dtype=np.uint32)
    assert_known(read_map(save(data)))
    with pytest.raises(InputError, match="MATLAB object"):
        read_surface(save(data))


def test_refusals(save):
    with pytest.raises(InputError, match="no variable 'userdata'"):
        read_map(save(case(), "other"))
    path = save(case())
    path.write_bytes(path.read_bytes()[:1200])
    with pytest.raises(InputError, match="truncated"):
        read_map(path)
    for field, value, message in [
        ("include", np.ones((5, 1)), "5 rows, not 12"),
        ("sampleFrequency", np.zeros((1, 1)), "rate in Hz"),
        ("egmX", np.ones((COUNT, 2)), "n by 3"),
    ]:
        data = case()
        data["electric"][field] = value
        with pytest.raises(InputError, match=message):
            read_map(save(data))


def test_a_pace_map_is_refused(save):
    data = case(hertz=1000.0)
    annotations = data["electric"]["annotations"]
    annotations["mapAnnot"] = annotations["referenceAnnot"] - 90
    with pytest.raises(InputError, match="pace-match"):
        read_map(save(data))


def test_a_huge_declared_size_is_refused_unread(tmp_path):
    with h5py.File(tmp_path / "case.mat", "w") as file:
        file.create_dataset("userdata/electric/egmX", (3, 10**11), "f8", chunks=(3, 100))
    with pytest.raises(InputError, match="declares 300,000,000,000 values"):
        read_map(tmp_path / "case.mat")
