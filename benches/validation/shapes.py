"""Accuracy of the shape model: python -m benches.validation.shapes [SHARED]"""

import sys
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

import cardiobayes as cb
from cardiobayes.anatomy.icp import move
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.anatomy.registration import fit_landmarks
from cardiobayes.studies.shape_activation import activation_over_shapes

from .tables import header

Z95 = 1.959964
SPEED = 0.7
CASES = ("prior", "whole", "whole, taken as independent", "half", "20 nodes", "200 loose points")


def atria(count, nodes, seed):
    """Left atria in correspondence, with bumps of every size that no few modes can hold."""
    rng, template = np.random.default_rng(seed), left_atrium(nodes)
    direction, shapes = template.point_data["direction"], []
    for _ in range(count):
        axes = (32, 26, 24) * np.exp(rng.normal(0, 0.08) + rng.normal(0, 0.06, 3))
        mesh = left_atrium(
            nodes, axes=axes, sleeves=rng.normal(0.18, 0.06, 4), appendage=rng.uniform(0, 0.3)
        )
        waves = rng.normal(size=(3, 30)) * rng.uniform(0.5, 3, 30)
        bumps = np.cos(direction @ waves + rng.uniform(0, 2 * np.pi, 30)).sum(axis=1) / 15**0.5
        shapes.append(mesh.points + bumps[:, None] * direction)
    return np.array(shapes), template.cells


def moved(shape, rng):
    return shape @ Rotation.random(rng=rng).as_matrix() + rng.normal(0, 50, 3)


def segmented(shape, rng, sd=1.0, length=10.0):
    """With error from a squared-exponential kernel, which is not the one that the model assumes."""
    kernel = 0.9 * np.exp(-cdist(shape, shape, "sqeuclidean") / (2 * length**2))
    factor = np.linalg.cholesky(kernel + 0.1 * np.eye(len(shape)))
    return shape + sd * factor @ rng.normal(size=shape.shape)


def held_out(model, shapes, case, seed=0, activation=False):
    """RMS error in mm, and the cover of 95% intervals; then the same for activation, in ms."""
    rng, rows = np.random.default_rng(seed), []
    for shape in shapes:
        truth = moved(shape, rng)
        seen = segmented(truth, rng)
        if case == "prior":
            found = model
            truth = move(fit_landmarks(shape, model.mean), shape)
        elif case == "whole":
            found = model.posterior(seen, sd=1.0)
        elif case == "whole, taken as independent":
            found = model.posterior(seen, sd=1.0, length=0)
        elif case == "half":
            nodes = np.flatnonzero(model.mean[:, 0] > 0)
            found = model.posterior(seen[nodes], nodes, sd=1.0)
        elif case == "20 nodes":
            nodes = rng.choice(len(seen), 20, replace=False)
            found = model.posterior(seen[nodes], nodes, sd=1.0)
        elif case == "200 loose points":
            truth = shape @ Rotation.from_rotvec(rng.normal(0, np.radians(5), 3)).as_matrix()
            truth += rng.normal(0, 3, 3)
            corners = truth[rng.choice(model.cells[0], 200)]
            points = np.einsum("pc,pcx->px", rng.dirichlet([1, 1, 1], 200), corners)
            found = model.posterior_from_surface(segmented(points, rng), sd=1.0, independent=0.1)
        error = found.mean - truth
        rows.append([np.mean(error**2), np.mean(np.abs(error) < Z95 * found.sd)])
        if activation:
            times = activation_over_shapes(found, SPEED, [0], draws=100, threads=1)
            error = (times.mean - cb.Eikonal(model.mesh(truth)).solve(SPEED, [0]))[1:]
            rows[-1] += [np.mean(error**2), np.mean(np.abs(error) < Z95 * times.sd[1:])]
    means = np.mean(rows, axis=0)
    means[::2] **= 0.5
    return means


def published(shared):
    """The Cardiac Atlas Project's left ventricle at end-diastole, and its subjects' scores."""
    arrays = loadmat(shared / "data/ssm-cap-mesa/PCA_ED.mat", simplify_cells=True)["PCA_ED"]
    return cb.ShapeModel(arrays["MEAN"], arrays["COEFF"], arrays["LATENT"][:10]), arrays["SCORE"]


def recovery(model, fitted):
    """The largest relative error of a variance, and the largest angle to a mode in degrees."""
    count = len(model.modes)
    turn = fit_landmarks(fitted.mean, model.mean)[:3, :3]
    cosines = np.abs(np.einsum("knx,knx->k", fitted.modes[:count] @ turn.T, model.modes))
    errors = fitted.variances[:count] / model.variances - 1
    return np.abs(errors).max(), np.degrees(np.arccos(min(cosines.min(), 1)))


def main(shared):
    shapes, cells = atria(70 + 40, 1000, seed=0)
    model = cb.ShapeModel.fit(shapes[:70], cells, modes=15)
    print(model)
    header("Seen", "Error (mm)", "95% cover", "Activation error (ms)", "95% cover")
    for case in CASES:
        scores = held_out(model, shapes[70:], case, activation=True)
        print("| {} | {:.2f} | {:.1%} | {:.2f} | {:.1%} |".format(case, *scores), flush=True)
    if not shared.is_dir():
        return
    model, scores = published(shared)
    cohort, rng = model.shape(scores), np.random.default_rng(0)
    fits = {
        "As built, `align=False`": cb.ShapeModel.fit(cohort, align=False),
        "Each turned and shifted at random": cb.ShapeModel.fit([moved(s, rng) for s in cohort]),
    }
    header("Shapes", "Modes", "Worst variance", "Worst mode")
    for name, fitted in fits.items():
        variance, angle = recovery(model, fitted)
        print(f"| {name} | {len(fitted.modes)} | {variance:.1e} | {angle:.2g}° |")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "../shared"))
