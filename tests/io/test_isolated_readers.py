import numpy as np
import pytest
from scipy.io import savemat

from cardiobayes import Grid, InputError, read_map, read_mesh, write_mesh
from cardiobayes.io.posterior_nc import read_posterior, write_posterior


def test_a_mat_file_that_crashes_scipy_is_refused(tmp_path):
    path = tmp_path / "case.mat"
    savemat(path, {"userdata": {"electric": {"egmX": np.full((4, 3), 7.0)}}})
    data = bytearray(path.read_bytes())
    # The tag before the numbers gives their type, which SciPy looks up without a check.
    tag = data.index(np.float64(7).tobytes()) - 8
    data[tag : tag + 2] = b"\x08\x00"
    path.write_bytes(data)
    with pytest.raises(InputError, match=r"case\.mat: .*damaged"):
        read_map(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("old", ['Spacing="2.0', 'Origin="-1.0', 'Direction="1.0'])
def test_an_image_with_huge_coordinates_is_refused_quietly(tmp_path, old):
    path = tmp_path / "image.vti"
    write_mesh(path, Grid(np.ones((20, 4, 4)), 2.0))
    path.write_text(path.read_text().replace(old, old.partition('"')[0] + '"1e308'))
    with pytest.raises(InputError, match=r"1e\+308.*remove stray points"):
        read_mesh(path)


def test_draws_are_read_back_and_a_cut_file_is_refused(tmp_path):
    path = tmp_path / "posterior.nc"
    draws = {"speed.a": np.arange(6.0).reshape(2, 3), "at": np.arange(18.0).reshape(2, 3, 3)}
    write_posterior(path, {"posterior": draws})
    np.testing.assert_equal(read_posterior(path, list(draws)), draws)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match="cut short"):
        read_posterior(path, list(draws))
