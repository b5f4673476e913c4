"""A cohort with broken cases, in which a worker is killed and then the driver.

After resuming, every file must equal that of an undisturbed run on one core. It is done on this
computer's processes, and then on a Dask scheduler with two workers on loopback.
"""

import csv
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from ..cohorts import (
    contents,
    have_ended,
    loopback_cluster,
    running,
    save_patient,
    solvers_of,
    until,
)

CASES = 20


def save_cohort(folder, count):
    """Three are broken: a map is missing, a mesh is cut short, and a key is misspelt."""
    speeds = 0.7 * np.exp(np.random.default_rng(0).normal(0, 0.15, count))
    cases = [save_patient(folder / f"Okonkwo {k:02}", speeds[k], k) for k in range(count)]
    lacks_map, cut_short, misspelt = cases[1], cases[count // 2], cases[-1]
    lacks_map.with_name("map.csv").unlink()
    mesh = cut_short.with_name("sheet.obj")
    mesh.write_text(mesh.read_text().partition("\nf ")[0][:-3])
    misspelt.write_text(misspelt.read_text().replace("noise_sd", "noise"))
    return folder


def command(cases, output, *options):
    arguments = "cardiobayes", "cohort", cases, "-o", output, "--quiet", *options
    return running(*arguments, stdout=subprocess.DEVNULL)


def finish(cases, output, *options):
    with command(cases, output, *options) as driver:
        return driver.wait()


def disturb(cases, output, options, nannies=None, kills=(3, 9)):
    """Kill a worker and then the driver, once so many results are in. Gives those results."""

    def results():
        return list(output.glob("results/*/summary.json"))

    with command(cases, output, *options) as driver:
        until(lambda: len(results()) >= kills[0])
        victim = until(lambda: solvers_of(nannies or driver))[0]
        (victim.parent() if nannies else victim).kill()
        until(lambda: len(results()) >= kills[1])
        orphans = solvers_of(driver)
        driver.kill()
    assert not (output / "cohort.csv").exists(), "the driver finished before it could be killed"
    until(lambda: have_ended(orphans), 10)
    return {path: path.stat().st_mtime_ns for path in results()}


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cases = save_cohort(folder / "patients", CASES)
        finish(cases, folder / "undisturbed", "--threads", 1)
        wanted = contents(folder / "undisturbed")

        def trial(title, options, nannies=None):
            output = folder / title
            before = disturb(cases, output, options, nannies)
            status, found = finish(cases, output, *options), contents(output)
            rows = list(csv.DictReader(found["cohort.csv"].decode().splitlines()))
            differing = {name for name in found | wanted if found.get(name) != wanted.get(name)}
            done = [row["id"] for row in rows if row["status"] == "done"]
            equal = [own for own in done if not any(own in name for name in differing)]
            redone = sum(path.stat().st_mtime_ns != time for path, time in before.items())
            print(
                f"{title}: {len(before)} results when the driver was killed, {redone} redone. "
                f"After resuming, {len(equal)} equal the undisturbed run's; {len(differing)} of "
                f"{len(wanted)} files differ; exit status {status}."
            )
            for row in (row for row in rows if row["status"] != "done"):
                print(f"  case {row['number']}, {row['status']}: {row['reason']}")
            return len(equal) == CASES - 3 and not differing and not redone and status == 3

        passed = trial("Local", ["--threads", 2])
        with loopback_cluster(folder) as (address, nannies):
            passed &= trial("Dask", ["--scheduler", address], nannies)
    return 0 if passed else 1


if __name__ == "__main__":
    raise SystemExit(main())
