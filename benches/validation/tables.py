"""How the studies are chosen, timed and printed."""

import sys
import warnings
from time import process_time


def header(*names):
    print(f"\n| {' | '.join(names)} |\n" + "|---" * len(names) + "|")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |".replace("nan%", "none"), flush=True)


def timed(call):
    """Its result, and its CPU seconds over all threads."""
    start = process_time()
    return call(), process_time() - start


def stage(name, call):
    """The result, after a row with its time."""
    result, took = timed(call)
    row(name, f"{took:.1f}")
    return result


def run_named(*studies):
    """Those that the command line names, or else all."""
    warnings.simplefilter("ignore", RuntimeWarning)
    by_name = {study.__name__: study for study in studies}
    for name in sys.argv[1:] or by_name:
        by_name[name]()
