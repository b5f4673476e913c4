"""The eikonal solver's kernels on one thread, for every kind of domain."""

import numpy as np

import cardiobayes as cb

from . import problems
from .sizes import sizes

STUDIES = {
    "tetrahedra": lambda: problems.volume_study(*problems.ventricle(2.0)),
    "triangles": lambda: problems.surface_study(*problems.shell(2.0)),
    "voxels": lambda: problems.voxel_study((75, 75, 50)),
    "voxels with fibres": lambda: problems.voxel_study((60, 60, 40), fibres=True),
}


class Kernels:
    params = (list(STUDIES), [False, True])
    param_names = ["domain", "diffusion"]

    def setup(self, domain, diffusion):
        self.study = STUDIES[domain]()
        self.diffusion = cb.Diffusion() if diffusion else None
        self.solver = self.study.solver(self.diffusion)
        self.solution = self.solver.linearise(self.study.speed, self.study.onset)

    def time_prepare(self, domain, diffusion):
        self.study.solver(self.diffusion)

    def time_solve(self, domain, diffusion):
        self.solver.solve(self.study.speed, self.study.onset, at=self.study.at)

    def time_jacobian(self, domain, diffusion):
        self.solution.jvp(**self.study.directions, at=self.study.at)

    def time_solve_with_gradient(self, domain, diffusion):
        solution = self.solver.linearise(self.study.speed, self.study.onset)
        solution.vjp(np.ones(len(self.study.at)), at=self.study.at)

    def track_bytes_per_node(self, domain, diffusion):
        """The prepared solver, and one thread's working memory."""
        before = problems.allocated_bytes()
        solver = self.study.solver(self.diffusion)
        solver.solve(self.study.speed, self.study.onset, at=self.study.at)
        return (problems.allocated_bytes() - before) / len(self.study.domain.points)

    track_bytes_per_node.unit = "bytes"


class Batches:
    params = [1, 2]
    param_names = ["threads"]

    def setup(self, threads):
        self.study = problems.volume_study(*problems.ventricle(4.0))
        self.solver = self.study.solver()
        self.speeds = np.outer(np.linspace(0.8, 1.2, 100), self.study.speed)

    def time_hundred_solves(self, threads):
        self.solver.solve(self.speeds, self.study.onset, at=self.study.at, threads=threads)


class SpeedPerCell:
    """85 and 680 thousand tetrahedra, with a speed and a tensor for each."""

    params = sizes(2.0, 1.0)
    param_names = ["spacing"]

    def setup(self, spacing):
        mesh, self.tensors, self.speed = problems.ventricle(spacing)
        self.solver = cb.Eikonal(mesh, self.tensors)

    def time_solve(self, spacing):
        self.solver.solve(self.speed, [0])

    def time_set_anisotropy(self, spacing):
        self.solver.set_anisotropy(self.tensors)

    def peakmem_solve(self, spacing):
        self.solver.solve(self.speed, [0])
