"""A short, seeded pass of the fuzzer, and proof that it notices each way of failing."""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import cardiobayes as cb

pytest.importorskip("resource", reason="the fuzzer needs POSIX")
from fuzzing.contract import judge
from fuzzing.parsers import PARSERS


@pytest.mark.skipif(sys.platform != "linux", reason="only there is it safe to fork after imports")
def test_every_parser_keeps_its_promise(tmp_path):
    options = ["--runs", "40", "--seconds", "60", "--patience", "20", "--output", tmp_path]
    command = [sys.executable, Path(__file__).with_name("fuzz.py"), *options]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert ran.stdout.count(": 40 runs") == ran.stdout.count(" refused") == len(PARSERS)


def _invalid():
    assert np.isfinite(np.nan)


def _garbled():
    error = cb.InputError()
    error.args = ("\x1b[2J",)
    raise error


@pytest.mark.parametrize(
    ("kind", "act"),
    [
        ("read", lambda: None),
        ("refused", lambda: cb.Mesh([], [])),
        ("KeyError", lambda: {}[0]),
        ("invalid", _invalid),
        ("unreadable message", _garbled),
        ("printed", lambda: os.write(2, b"a")),
        ("warning", lambda: np.float64(1) / 0),
        ("warning", lambda: warnings.warn("a library's", stacklevel=1)),
        ("slow", lambda: [None for _ in iter(int, 1) if False]),
    ],
)
def test_each_outcome_is_told_apart(kind, act):
    assert judge(lambda _: act(), None, 0.05 if kind == "slow" else 60).kind == kind
