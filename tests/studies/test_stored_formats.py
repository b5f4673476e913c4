"""Files that format 1 wrote. They are never written again: every release must open them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import cardiobayes as cb

STORED = Path(__file__).with_name("format-1")
CASE, RESULT = STORED / "case.toml", STORED / "result"
SPEED = json.loads((RESULT / "summary.json").read_text())["parameters"]["speed.muscle"]


def test_a_stored_result_predicts_its_own_fields():
    fields = cb.read_mesh(RESULT / "fields.vtu").point_data
    prediction = cb.predict(RESULT, case=CASE)
    np.testing.assert_allclose(prediction.mean, fields["lat_mean"], atol=0.01)
    np.testing.assert_allclose(prediction.sd, fields["lat_sd"], atol=0.01)


def test_a_stored_case_and_surrogate_give_the_stored_posterior():
    result = cb.personalise(CASE, surrogate=STORED / "prepared.npz")
    assert result.parameters["speed.muscle"]["mean"] == pytest.approx(
        SPEED["mean"], abs=0.3 * SPEED["sd"]
    )


@pytest.mark.parametrize("name", ["summary.json", "ensemble.npz"])
def test_a_damaged_or_missing_file_is_named(tmp_path, name):
    copy = shutil.copytree(RESULT, tmp_path / "result")
    (copy / name).write_bytes((copy / name).read_bytes()[:200])
    with pytest.raises(cb.InputError, match=name):
        cb.predict(copy, case=CASE)
    (copy / name).unlink()
    with pytest.raises(cb.InputError, match=name):
        cb.predict(copy, case=CASE)


def test_a_newer_result_asks_for_an_upgrade(tmp_path):
    (tmp_path / "summary.json").write_text('{"format_version": 99}')
    with pytest.raises(cb.InputError, match="upgrade cardiobayes"):
        cb.predict(tmp_path, case=CASE)
