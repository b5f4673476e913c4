import pickle
from pathlib import Path

import numpy as np
import pytest

import cardiobayes as cb

# Written in format 1 from `sample()`. Never replace it: add a file for each new format.
STORED = Path(__file__).with_name("surrogate-format-1.npz")


def sample():
    """Three mixtures of 1 + 2 p1(x) and p1(x) p2(y)."""
    return cb.Surrogate(
        [[0, 0], [1, 0], [1, 2]],
        [[1, 0], [2, 0], [0, 1]],
        modes=[[1, 0, 2], [0, 1, -1]],
        errors=[[0.3, 0.0, 0.1], [-0.3, 0.0, 0.7]],
    )


def assert_is_the_sample(surrogate):
    x, y = 0.3, -0.8
    first, second = 1 + 2 * 3**0.5 * x, 15**0.5 * x * (3 * y**2 - 1) / 2
    np.testing.assert_allclose(surrogate([[x, y]]), [[first, second, 2 * first - second]])
    np.testing.assert_allclose(surrogate.validation_error, [0.3, 0, 0.5])


def test_modes_mix_the_outputs():
    assert_is_the_sample(sample())
    np.testing.assert_array_equal(sample().coefficients, [[1, 0, 2], [2, 0, 4], [0, 1, -1]])


def test_many_points_are_evaluated_in_pieces():
    basis, rng = cb.Legendre(10, 4), np.random.default_rng(0)
    coefficients, xi = rng.normal(size=(len(basis), 2)), rng.uniform(-1, 1, (4500, 10))
    surrogate = cb.Surrogate(basis.indices, coefficients)
    np.testing.assert_allclose(surrogate(xi), basis(xi) @ coefficients, atol=1e-10)
    assert surrogate(xi[0]).shape == (2,) and surrogate.validation_error is None


def test_sobol_indices_of_the_ishigami_function():
    a, b = 7, 0.1
    xi = np.random.default_rng(0).uniform(-1, 1, (400, 3))
    x, y, z = np.pi * xi.T
    sobol = cb.Surrogate.fit(xi, np.sin(x) * (1 + b * z**4) + a * np.sin(y) ** 2, 12).sobol()
    of_x, of_y, of_xz = (1 + b * np.pi**4 / 5) ** 2 / 2, a**2 / 8, 8 * b**2 * np.pi**8 / 225
    whole = of_x + of_y + of_xz
    np.testing.assert_allclose(sobol.first[:, 0] * whole, [of_x, of_y, 0], atol=2e-3)
    np.testing.assert_allclose(sobol.total[:, 0] * whole, [of_x + of_xz, of_y, of_xz], atol=2e-3)


def test_sobol_indices_with_modes_repeated_terms_and_constant_outputs():
    first, total = sample().sobol()
    np.testing.assert_allclose(first, [[1, 0, 16 / 17], [0, 0, 0]])
    np.testing.assert_allclose(total, [[1, 1, 1], [0, 1, 1 / 17]])
    repeated = cb.Surrogate([[1, 0], [0, 1], [1, 0], [0, 0]], [[1, 0], [1, 0], [2, 0], [5, 5]])
    np.testing.assert_allclose(repeated.sobol().total, [[0.9, 0], [0.1, 0]])


def test_saving_and_pickling_lose_nothing(tmp_path):
    for surrogate in (sample(), cb.Surrogate([[2]], [0.1])):
        surrogate.save(tmp_path / "model")
        for copy in (cb.Surrogate.load(tmp_path / "model"), pickle.loads(pickle.dumps(surrogate))):
            np.testing.assert_equal(copy.arrays(), surrogate.arrays())
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_file_of_the_first_format_still_opens():
    assert_is_the_sample(cb.Surrogate.load(STORED))


def test_a_damaged_file_is_refused_or_read_aright(tmp_path):
    path, refused = tmp_path / "damaged.npz", 0
    sample().save(path)
    whole = path.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :] for at in range(len(whole))]
    for content in [*flipped, *(whole[:length] for length in range(0, len(whole), 50))]:
        path.unlink()
        path.write_bytes(content)
        try:
            assert_is_the_sample(cb.Surrogate.load(path))
        except cb.InputError as error:
            assert "damaged.npz" in str(error)
            refused += 1
    assert refused > len(whole) / 2


def test_damage_to_the_header_of_a_large_array_is_refused(tmp_path):
    # Its checksum is only reached after the header has been parsed.
    path = tmp_path / "damaged.npz"
    cb.Surrogate([[0]], np.ones((1, 9000))).save(path)
    whole = path.read_bytes()
    for before, after in [(b"9000)", b"9000("), (b"9000)", b"1000)"), (b"<f8", b"<f4")]:
        path.write_bytes(whole.replace(before, after))
        with pytest.raises(cb.InputError, match=r"damaged\.npz"):
            cb.Surrogate.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "newer than this release's; upgrade"),
        ({"kind": "shape model"}, "holds a shape model"),
        ({"coefficients": None}, "lacks 'coefficients'"),
        ({"coefficients": np.zeros((2, 2))}, "coefficients has shape"),
        ({"indices": np.array([[{}]])}, "cannot be read"),  # pickles are never run
    ],
)
def test_a_wrong_archive_is_named(tmp_path, change, message):
    with np.load(STORED) as stored:
        arrays = {name: a for name, a in (dict(stored) | change).items() if a is not None}
    np.savez(tmp_path / "wrong.npz", **arrays)
    with pytest.raises(cb.InputError, match=message):
        cb.Surrogate.load(tmp_path / "wrong.npz")


def test_missing_files_and_folders_are_named(tmp_path):
    with pytest.raises(cb.InputError, match=r"cannot read absent\.npz"):
        cb.Surrogate.load(tmp_path / "absent.npz")
    with pytest.raises(cb.InputError, match=r"cannot write .*model\.npz"):
        sample().save(tmp_path / "absent" / "model.npz")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"coefficients": np.ones((3, 2))}, r"must have shape \(2, n\)"),
        ({"coefficients": np.ones((2, 0))}, "no columns"),
        ({"coefficients": [1, np.nan]}, r"coefficients\[1, 0\] is nan"),
        ({"modes": np.ones((3, 5))}, "modes has shape"),
        ({"errors": np.ones((4, 3))}, "errors has shape"),
        ({"errors": np.ones((0, 2))}, "errors has no rows"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(cb.InputError, match=message):
        cb.Surrogate(**{"indices": [[0], [1]], "coefficients": np.ones((2, 2))} | change)
