"""The three clinical designs of Konukoglu et al. (2011, section 6), with their figures.

A heart is personalised from all points, from the epicardial ones alone and from the endocardial
ones alone, and each result predicts the whole map. The paper's patient data are not public, so ours
are simulated: a case file whose map names both surfaces, or by default the demo's patient.

    python examples/paper_clinical.py out --case case.toml
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import cardiobayes as cb
from cardiobayes.studies.demo import simulated_case

DESIGNS = {
    "all": ("epicardium", "endocardium"),
    "epicardial": ("epicardium",),
    "endocardial": ("endocardium",),
}


def main(folder, case):
    recording, results, surrogate = case.maps[0], {}, cb.prepare(case)
    whole = recording.lat_map
    for design, surfaces in DESIGNS.items():
        used = np.isin(whole.surface, surfaces)
        part = cb.LatMap(whole.positions[used], whole.lat[used], whole.surface[used])
        mapped = replace(case, maps=[replace(recording, lat_map=part)])
        results[design] = result = cb.personalise(mapped, surrogate=surrogate)

        prediction, figures = cb.predict(result, whole), Path(folder) / design
        result.save_figures(figures, overwrite=True)
        prediction.figure().savefig(figures / "bands.png")  # as in figures 4e, 5e and 6e
        print(f"\nFrom {design} points ({used.sum()}):")
        for tissue in case.tissues:
            p = result.parameters[f"speed.{tissue}"]
            print(f"  {tissue}: {p['mean']:.3f} m/s, 90% from {p['q05']:.3f} to {p['q95']:.3f}")
        if not used.all():
            (low, high), error = prediction.noise_band(), whole.lat - prediction.mean
            inside = (low <= whole.lat) & (whole.lat <= high)
            print(
                f"  the other surface is predicted to {np.sqrt(np.mean(error[~used] ** 2)):.1f} ms "
                f"RMS, with {inside[~used].mean():.0%} in the 90% band"
            )
    print(f"\nAfter the endocardial map:\n{cb.advise(results['endocardial'], 5)}")
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("folder", help="for the figures")
    parser.add_argument("--case", help="a case file")
    options = parser.parse_args()
    main(options.folder, cb.read_case(options.case) if options.case else simulated_case()[0])
