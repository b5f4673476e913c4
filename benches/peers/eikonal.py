"""The eikonal solver beside fim-python, scikit-fmm and eikonalfm, and its extras beside itself."""

from functools import partial
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block
from cardiobayes.anatomy.projection import Projector
from cardiobayes.anatomy.surface import boundary

from .. import problems
from ._fim import fim_solve
from .table import Row, duration, timed

ONCE = 1e-9  # a budget that allows one call
HAS_SHARED = problems.SHARED.is_dir()


def rows():
    with threadpool_limits(1):
        yield from _tetrahedra()
        yield from _triangles()
        yield from _grids()
        for name, study in _studies():
            yield from _extras(name, study)
        yield from _curvature_delays()
        yield from _threads()
        yield from _projection()
        yield from _five_million()


def _in_turn(*calls, rounds=5, budget=0.1):
    """The least time of each call and its result. Taking turns evens out the machine's moods."""
    runs = [[timed(call, budget) for call in calls] for _ in range(rounds)]
    return [min(column, key=lambda run: run[0]) for column in zip(*runs, strict=True)]


def _beside_fim(job, target, named_problems):
    """Yields rows, and returns fim-python's time for a cell of the last problem.

    All its CPU settings are tried on the first problem, and both precisions on every one.
    """
    lists = [True, False]
    for name, (mesh, tensors, speed) in named_problems:
        ours, times = timed(partial(cb.Eikonal(mesh, tensors).solve, speed, [0]), 0.5)
        runs = {}
        for precision, listed in product((np.float32, np.float64), lists):
            runs[precision, listed] = timed(fim_solve(mesh, tensors, speed, precision, listed), 0.5)
        precision, listed = min(runs, key=lambda setting: runs[setting][0])
        theirs, lists = runs[precision, listed][0], [listed]
        double, single = (
            np.abs(times - runs[p, listed][1]).max() for p in (np.float64, np.float32)
        )
        yield Row(
            job,
            f"{name}, {mesh.n_cells:,} cells",
            duration(ours),
            f"fim-python ({precision.__name__}{', active list' * listed}) {duration(theirs)}",
            theirs / ours,
            at_least=target,
            accuracy=f"within {double:.1g} ms of its float64 times, {single:.1g} of its float32",
        )
    return theirs / mesh.n_cells


def _tetrahedra():
    job = "Anisotropic tetrahedra"
    named = [("ventricle", problems.ventricle(4.0))]
    named += [("two ventricles", problems.biventricular())] if HAS_SHARED else []
    named += [("slab, numbered at random", problems.slab((41, 41, 21)))]
    per_cell = yield from _beside_fim(job, 300, named)
    mesh, tensors, speed = problems.ventricle(0.87)
    ours, _ = timed(partial(cb.Eikonal(mesh, tensors).solve, speed, [0]))
    theirs = per_cell * mesh.n_cells
    beside = f"fim-python not run; {duration(theirs)} at its time per cell on the slab"
    yield Row(job, f"ventricle, {mesh.n_cells:,} cells", duration(ours), beside, theirs / ours, 300)


def _triangles():
    named = [("left atrium", problems.atrium())] if HAS_SHARED else []
    named += [("closed shell", problems.shell(1.0))]
    named += [("sheet, numbered at random", problems.slab((250, 250)))]
    yield from _beside_fim("Anisotropic triangles", 100, named)


def _grids():
    import eikonalfm
    import skfmm

    ball = np.linalg.norm(np.indices((101,) * 3) - 50, axis=0) <= 50
    for name, mask, convex in (
        ("full square", np.ones((1000, 1000), bool), True),
        ("full box", np.ones((150, 150, 100), bool), True),
        ("masked ball", ball, True),
        ("masked ventricle", problems.ventricle_mask(), False),
    ):
        grid, spacing = cb.Grid(mask), (1.0,) * mask.ndim
        source = tuple(np.argwhere(mask)[mask.sum() * 3 // 7].tolist())
        speed = np.where(mask, 0.7, 1e-6)  # eikonalfm takes no mask
        level = np.ones(mask.shape)
        level[source] = 0
        level = level if mask.all() else np.ma.masked_array(level, ~mask)
        ours, times = timed(partial(cb.Eikonal(grid).solve, speed, [source]), 0.5)
        peers = {
            "scikit-fmm": timed(partial(skfmm.travel_time, level, speed, spacing, order=1)),
            "eikonalfm": timed(partial(eikonalfm.fast_marching, speed, source, spacing, 1)),
        }
        name_of_peer = min(peers, key=lambda peer: peers[peer][0])
        theirs, other = peers[name_of_peer][0], np.asarray(peers[name_of_peer][1])[mask]
        accuracy = f"within {np.abs(times[mask] - other).max():.1g} ms of {name_of_peer}"
        if convex:
            exact = np.linalg.norm(grid.points - grid.position(source), axis=1) / 0.7
            errors = [np.abs(found - exact).max() for found in (times[mask], other)]
            accuracy += f"; largest errors {errors[0]:.3f} and {errors[1]:.3f} ms"
        yield Row(
            "Isotropic grid",
            f"{name}, {mask.sum():,} voxels",
            duration(ours),
            ", ".join(f"{peer} {duration(run[0])}" for peer, run in peers.items()),
            theirs / ours,
            at_least=2,
            accuracy=accuracy,
        )


def _studies():
    yield "ventricle with fast layer", problems.volume_study(*problems.ventricle(4.0))
    if HAS_SHARED:
        yield "two ventricles with fast layer", problems.volume_study(*problems.biventricular())
    yield "ventricle with fast layer", problems.volume_study(*problems.ventricle(1.0))
    if HAS_SHARED:
        yield "left atrium", problems.surface_study(*problems.atrium())
    yield "closed shell", problems.surface_study(*problems.shell(1.0))
    yield "voxel ventricle with fast layer", problems.voxel_study()
    yield "voxel ventricle with fast layer and fibres", problems.voxel_study(fibres=True)


def _extras(name, study):
    """The cost of derivatives, recording included, and of diffusion."""
    speed, onset, at, directions = study.speed, study.onset, study.at, study.directions
    solver, weights = study.solver(), np.random.default_rng(0).normal(size=len(at))
    (plain, _), (forward, jacobian), (backward, gradient) = _in_turn(
        lambda: solver.solve(speed, onset, at=at),
        lambda: solver.linearise(speed, onset).jvp(**directions, at=at),
        lambda: solver.linearise(speed, onset).vjp(weights, at=at),
    )
    cells = len(study.domain.points) if isinstance(study.domain, cb.Grid) else study.domain.n_cells
    problem, beside = f"{name}, {cells:,} cells", f"a solve {duration(plain)}"

    mixture, step = np.random.default_rng(1).normal(size=len(jacobian)), 3e-4
    change, shift = mixture @ directions["speed"], mixture @ directions["positions"][:, 0]
    ahead, behind = (
        solver.solve(speed + h * change, cb.Onset(onset.position + h * shift), at=at)
        for h in (step, -step)
    )
    slopes = mixture @ jacobian
    misfit = np.median(np.abs((ahead - behind) / (2 * step) - slopes)) / slopes.std()
    mismatch = abs(
        (gradient.speed @ change + gradient.positions[0] @ shift) / (slopes @ weights) - 1
    )
    for job, took, accuracy in (
        ("22-parameter Jacobian", forward, f"median {misfit:.1g} from differences, relative"),
        ("Adjoint gradient", backward, f"the Jacobian's transpose to {mismatch:.1g}"),
    ):
        added = took - plain
        yield Row(
            job, problem, f"adds {duration(added)}", beside, added / plain, None, 0.3, accuracy
        )
    yield _diffusion(problem, study)


def _diffusion(problem, study):
    def solve(diffusion):
        return partial(study.solver(diffusion).solve, study.speed, study.onset, at=study.at)

    (plain, _), (ours, times) = _in_turn(solve(None), solve(cb.Diffusion()), rounds=3)
    error = np.abs(times - solve(cb.Diffusion(tolerance=1e-3))()).max()
    accuracy = f"within {error:.1g} ms of a solve to a tenth of the tolerance"
    beside = f"a plain solve {duration(plain)}"
    return Row("Diffusion term", problem, duration(ours), beside, ours / plain, None, 5, accuracy)


def _curvature_delays():
    """Radial waves, on spacings from well above the length of diffusion to well below it."""
    speed, diffusion = 0.7, cb.Diffusion()
    a = speed * diffusion.tau / diffusion.c0**2
    for name, domain in (
        ("triangles of 0.25 mm", block((161, 161), 0.25, 0.15)),
        ("triangles of 0.05 mm", block((301, 301), 0.05, 0.15)),
        ("tetrahedra of 0.4 mm", block((41, 41, 41), 0.4, 0.15)),
        ("voxels of 0.2 mm", cb.Grid(np.ones((81, 81, 81)), 0.2)),
    ):
        r, side = np.linalg.norm(domain.points, axis=1).clip(1e-9), domain.points.max()
        exact = 2 * a * np.log(r) - 2 * a**2 / r if domain.points[:, 2].any() else a * np.log(r)
        seeded = r < 0.2 * side
        is_grid = isinstance(domain, cb.Grid)
        sources = np.argwhere(domain.mask)[seeded] if is_grid else np.flatnonzero(seeded)
        (plain, flat), (ours, curved) = _in_turn(
            *(
                partial(cb.Eikonal(domain, None, model).solve, speed, sources, r[seeded] / speed)
                for model in (None, diffusion)
            ),
            rounds=3,
        )
        outer, inner = (np.abs(r / side - part) < 0.02 for part in (0.85, 0.27))
        found, wanted = (
            delay[outer].mean() - delay[inner].mean()
            for delay in ((curved - flat).ravel(), exact / speed)
        )
        yield Row(
            "Diffusion term",
            f"radial wave, {name}, {len(r):,} nodes",
            duration(ours),
            f"a plain solve {duration(plain)}",
            ours / plain,
            at_most=5,
            accuracy=f"curvature delay {found / wanted - 1:+.1%} from exact",
        )


def _threads():
    named = [
        ("ventricle", problems.volume_study(*problems.ventricle(4.0)), 400),
        ("closed shell", problems.surface_study(*problems.shell(1.0)), 100),
        ("voxel ventricle", problems.voxel_study(), 16),
    ]
    for name, study, count in named:
        speeds = np.outer(np.linspace(0.8, 1.2, count), study.speed)
        solve = partial(study.solver().solve, speeds, study.onset, at=study.at)
        (one, alone), (two, together) = _in_turn(
            partial(solve, threads=1), partial(solve, threads=2), rounds=3
        )
        yield Row(
            "Two threads over one: batches",
            f"{name}, {len(study.domain.points):,} nodes, {count} solves",
            duration(two),
            f"one thread {duration(one)}",
            one / two,
            at_least=1.8,
            accuracy="identical" if np.array_equal(alone, together) else "NOT identical",
        )


def _projection():
    mesh, tensors, speed = problems.ventricle(0.69)
    solve, _ = timed(partial(cb.Eikonal(mesh, tensors).solve, speed, [0]))
    rng, skin = np.random.default_rng(0), boundary(mesh)
    sites = rng.normal(mesh.points[rng.choice(skin, 20_000)].mean(axis=1), 2.0)
    for name, cells in (("their surface", skin), ("the cells themselves", mesh.cells)):
        ours, found = timed(lambda cells=cells: Projector(mesh.points, cells)(sites, threads=1))
        nodes = mesh.points[np.unique(cells)]
        nearest = np.array([np.linalg.norm(nodes - site, axis=1).min() for site in sites[:20]])
        beyond = (found.distance[:20] > nearest + 1e-9).sum()
        yield Row(
            "Projecting 20,000 points, tree included",
            f"{mesh.n_cells:,} tetrahedra, onto {name}",
            duration(ours),
            f"a solve {duration(solve)}",
            ours / solve,
            at_most=3,
            accuracy=f"{beyond} of 20 checked are farther than the nearest node",
        )


def _five_million():
    small, tensors, speed = problems.ventricle(1.9)
    least, coarse = timed(partial(cb.Eikonal(small, tensors).solve, speed, [0]))
    mesh, tensors, speed = problems.ventricle(0.505)
    before = problems.allocated_bytes()
    preparing, solver = timed(lambda: cb.Eikonal(mesh, tensors), ONCE)
    solver.solve(speed, [0], at=[0])
    held = (problems.allocated_bytes() - before) / mesh.n_cells
    solver.solve(speed, cb.Onset(mesh.points[0]), at=[0])
    with_onset = (problems.allocated_bytes() - before) / mesh.n_cells
    solver.onset_radius(mesh.points[::200])
    most = (problems.allocated_bytes() - before) / mesh.n_cells
    ours, times = timed(partial(solver.solve, speed, [0]), 2.0)
    job, problem = "5 million tetrahedra", f"ventricle, {mesh.n_cells:,} cells"
    remark = f"after onsets everywhere; {with_onset:.0f} after one, and {held:.0f} before"
    yield Row(job, problem, f"{most:.0f} bytes a cell", remark, most, at_most=250)
    each, each_small = 1e9 * ours / mesh.n_cells, 1e9 * least / small.n_cells
    yield Row(
        job,
        f"{problem}, prepared in {duration(preparing)}",
        f"{each:.0f} ns a cell",
        f"{each_small:.0f} ns at {small.n_cells:,} cells",
        each / each_small,
        at_most=2,
        accuracy=f"last arrival {times.max():.1f} ms; {coarse.max():.1f} on the coarse mesh",
    )
