"""Feeds damaged files to the package's parsers, and reports any that breaks its promise.

An input that is refused in a new place, or that is still read, is kept and damaged further.
"""

import argparse
import faulthandler
import os
import random
import shutil
import sys
import tempfile
import warnings
from collections import Counter
from contextlib import redirect_stderr
from fnmatch import fnmatch
from io import StringIO
from pathlib import Path

from fuzzing import forking
from fuzzing.contract import judge
from fuzzing.mutations import LONG, mutate_one
from fuzzing.parsers import PARSERS

MOST_KEPT = 300


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())


def size(files):
    return sum(map(len, files.values()))


def processor_time():
    return sum(os.times()[:4])


def fuzz(name, options):
    """How often each kind of outcome came about, and the first outcome at each place."""
    parser, folder = PARSERS[name], options.output / name / "latest"
    with redirect_stderr(StringIO()):  # meshio remarks on what it leaves out
        samples, beside = parser.samples(), parser.beside()
    write(folder, beside)
    valid = []
    for sample in samples:
        write(folder, sample)
        parser.read(folder / next(iter(sample)))  # it is valid, and the imports are now done
        valid.append((next(iter(sample)), {file: (folder / file).read_bytes() for file in sample}))
        for file in sample:
            (folder / file).unlink()
    rng, end = random.Random(f"{name} {options.seed}"), processor_time() + options.seconds
    longest = max(size(files) for _, files in valid) + LONG / 2  # of those that are kept
    counts, seen, kept = Counter(), {}, list(valid)
    while counts.total() < options.runs and processor_time() < end:
        first, files = rng.choice(rng.choice([valid, kept]))
        for _ in range(1 if options.stretch else rng.choice([1, 1, 1, 2, 3])):
            with warnings.catch_warnings(action="ignore"):
                files = mutate_one(files, rng, options.stretch)
        write(folder, files)
        outcome = judge(parser.read, folder / first, options.patience)
        counts[outcome.kind] += 1
        is_new = outcome[:2] not in seen
        seen.setdefault(outcome[:2], outcome)
        if outcome.is_finding and is_new:
            shutil.copytree(folder, folder.with_name(f"{outcome.kind} {outcome.place}".strip()))
        is_lucky = outcome.kind == "read" and len(kept) < MOST_KEPT and rng.random() < 0.2
        if (is_new or is_lucky) and not outcome.is_finding and size(files) < longest:
            kept.append((first, files))
        for file in files:
            (folder / file).unlink()
    shutil.rmtree(folder)
    return counts, seen.values()


def main():
    command = argparse.ArgumentParser(description=__doc__, epilog=f"Parsers: {' '.join(PARSERS)}")
    command.add_argument("parsers", nargs="*", default=["*"], help="names or patterns; default all")
    command.add_argument("--runs", type=int, default=10**9, help="the most for each parser")
    command.add_argument("--seconds", type=float, default=5, help="of processor time for each")
    command.add_argument("--patience", type=float, default=2, help="the same, for one input")
    command.add_argument("--seed", type=int, default=0)
    command.add_argument("--output", type=Path, help="a new folder for the inputs that fail")
    command.add_argument("--stretch", action="store_true", help="only repeat parts, to 200 kB")
    command.add_argument("--messages", action="store_true", help="show each kind of refusal too")
    options = command.parse_args()
    names = [name for name in PARSERS if any(fnmatch(name, given) for given in options.parsers)]
    if not names:
        command.error("no parser has that name")
    options.output = options.output or Path(tempfile.mkdtemp(prefix="fuzz-"))
    print(f"Inputs that fail go to {options.output}; after a crash, see PARSER/latest there.")
    faulthandler.enable(os.dup(2))
    forking.install()
    failed = False
    for name in names:
        sys.stdout.flush()
        counts, outcomes = fuzz(name, options)
        print(f"{name}: {counts.total()} runs,", ", ".join(f"{n} {k}" for k, n in counts.items()))
        for outcome in outcomes:
            failed |= outcome.is_finding
            if outcome.is_finding or (options.messages and outcome.detail):
                print(f"  {outcome.kind} {outcome.place} {outcome.detail[:250]!a}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
