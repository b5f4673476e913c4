"""Settings that belong to the host program. Run in a new process, before the first import."""

import ctypes
import gc
import locale
import logging
import multiprocessing
import os
import random
import signal
import sys
import threading
import warnings
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

# Some of them add a warnings filter when they are imported, which is not ours to prevent.
LIBRARIES = "h5netcdf filelock matplotlib.figure openpyxl plotly.io scipy.stats scipy.signal"


def floating_point():
    tiny, third = sys.float_info.min, np.float64(1) / 3
    rounding = ctypes.CDLL(None).fegetround() if sys.platform == "linux" else None
    return tiny / 4 > 0, tiny / 4 * 4 == tiny, third.hex(), rounding


def state():
    matplotlib, plotly, jax = (sys.modules.get(n) for n in ("matplotlib", "plotly.io", "jax"))
    root = logging.getLogger()
    return {
        "random": (random.getstate(), repr(np.random.get_state())),  # noqa: NPY002
        "numpy": (np.geterr(), np.get_printoptions()),
        "warnings": (list(warnings.filters), warnings.showwarning, warnings.formatwarning),
        "logging": (root.level, list(root.handlers), root.manager.disable),
        "matplotlib": repr(dict.items(matplotlib.rcParams)),
        "plotly": (plotly.templates.default, plotly.json.config.default_engine),
        "jax": jax and dict(jax.config.values),
        "pyplot and VTK": [m for m in sys.modules if m.startswith(("vtk", "matplotlib.pyplot"))],
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "environment": (dict(os.environ), Path.cwd(), locale.setlocale(locale.LC_ALL)),
        "interpreter": (list(sys.path), sys.getrecursionlimit(), gc.isenabled()),
        "streams": (sys.stdout, sys.stderr, sys.stdout.errors, sys.excepthook),
        "start method": multiprocessing.get_start_method(allow_none=True),
        "threads": threading.active_count(),
        "pools": {found["num_threads"] for found in threadpool_info()},
        "floating point": floating_point(),
    }


def calls():
    import cardiobayes as cb

    yield "import"
    import product_samples as samples
    from cardiobayes.anatomy.idealised import left_ventricle
    from cardiobayes.forward.restitution import restitution

    for name, make in samples.SAMPLES.items():
        samples.answers(name, make())
        yield name
    samples.result().save("result")
    samples.risk().save("risk")
    samples.marks_report().save("marks")
    samples.prediction().figure().savefig("bands.png")
    yield "reports"
    cb.export_opencarp("result", "export", case=samples.CASE)
    cb.inspect_file("result/fields.vtu")
    book = import_module("openpyxl").Workbook()
    for row in [["x", "y", "z", "lat"], *np.c_[samples.POINTS, [5, 9]].tolist()]:
        book.active.append(row)
    book.save("map.xlsx")
    cb.read_map("map.xlsx")
    yield "files"
    cb.rule_based_fibres(heart := left_ventricle(8.0), cb.label_ventricles(heart))
    restitution([[0.1, 0.1, 9, 120, 120]], [300.0])
    yield "preparation"
    if find_spec("jax"):
        cb.NeuralPosterior.train(samples.table(), 0.3, steps=2, width=4, components=1)
        yield "training"


def check_public_calls():
    for name in [*LIBRARIES.split(), *["jax"] * bool(find_spec("jax"))]:
        import_module(name)
    warnings.filterwarnings("ignore", "The result d")  # so few draws do not converge
    state()  # looking at plotly's settings imports more of it
    before = state()
    for name in calls():
        changed = {key: value for key, value in state().items() if value != before[key]}
        assert not changed, f"{name} changed {changed}"
