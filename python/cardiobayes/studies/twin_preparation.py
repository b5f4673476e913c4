"""The work of a calibration that needs no measurements."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

from numpy.typing import ArrayLike

from .._archive import PathLike
from .._blas import serial_blas
from .._saving import check_output
from ..anatomy.mesh import Mesh
from ..errors import InputError
from ..forward.monodomain import triangle_surface
from ..inference.calibrator import Calibrator
from ..inference.history_matching import HistoryMatching
from ..inference.lookup_table import LookupTable
from ..inference.neural_posterior import NeuralPosterior
from ..inference.table_abc import Abc
from ..jobs.checkpoint import discard_checkpoint
from ..jobs.workers import Cluster
from ..mapping.eigenbasis import Eigenbasis
from ..mapping.shell import Shell
from ..mapping.site_by_site import usual_noise
from ..mapping.tissue_table import Drive, TissueEmulator, tissue_parameters
from .progress import Progress, stage

Method = Literal["latent", "abc", "history", "network"]
MODES, MOST_MODES, MOST_NODES = 128, 256, 100_000
LATENT_RUNS, SITE_RUNS = 1024, 16_384


@dataclass(frozen=True, repr=False)
class TwinPreparation:
    """What `prepare_twin` returns."""

    method: Method
    drive: Drive
    basis: Eigenbasis
    emulator: TissueEmulator
    calibrator: Calibrator | None


@serial_blas()
def prepare_twin(
    mesh: Mesh,
    folder: PathLike | None = None,
    *,
    method: Method = "latent",
    s1: float = 600.0,
    beats: int = 3,
    ranges: Mapping[str, ArrayLike] | None = None,
    modes: int | None = None,
    threads: int | None = None,
    cluster: Cluster | None = None,
    progress: Progress | None = None,
) -> TwinPreparation:
    """The eigenbasis, the look-up table and any network, for `calibrate`.

    Parameters
    ----------
    folder : each part is read from here if it exists, and written here if not. A part that was
        built for another mesh, prior or protocol is refused. A table that was interrupted resumes.
    method : "latent" fields, or site by site with "abc", "history" matching or a "network"
    s1, beats : the drive train's cycle length in ms, and its number of beats
    ranges : (low, high) to replace the prior's for speed, tau_in, tau_out, tau_open or duration
    modes : of the eigenbasis; by default 128
    cluster : shares the table's runs, with the same result; as for `cohort`
    """
    if method not in get_args(Method):
        raise InputError(f"method is {method!r}; choose from {get_args(Method)}")
    if modes is not None and modes > MOST_MODES:
        raise InputError(f"modes is {modes}; ask for at most {MOST_MODES}")
    surface, drive = triangle_surface(mesh, MOST_NODES), Drive(s1, beats, threads)
    parameters, shell = tissue_parameters(ranges), Shell(surface)
    target = None if folder is None else Path(folder)

    def stored(name: str, load: Callable[[Path], Any], build: Callable[[], Any]) -> Any:
        if target and (target / name).exists():
            return load(target / name)
        if target:
            check_output(target, [name], overwrite=True)
        part = build()
        if target:  # another process may have stored the same by now
            part.save(target / name, overwrite=True)
        return part

    wanted = modes or min(MODES, len(shell.points) // 4)
    basis = stored(
        "basis.npz",
        lambda path: Eigenbasis.load(path, surface),
        lambda: Eigenbasis(shell, wanted, threads=threads),
    )
    if len(basis) != wanted:
        raise InputError(f"basis.npz has {len(basis)} modes and not {wanted}; use another folder")
    runs, protocol = LATENT_RUNS if method == "latent" else SITE_RUNS, drive.protocol
    unfinished = target and target / f".table-{runs}.checkpoint"
    table = stored(
        f"table-{runs}.npz",
        lambda path: LookupTable.load(path, parameters, protocol),
        lambda: LookupTable.build(
            drive if cluster is None else replace(drive, threads=1),
            parameters,
            runs,
            protocol=protocol,
            batch=1024,
            cluster=cluster,
            checkpoint=unfinished,
            progress=stage(progress, "table"),
        ),
    )
    if unfinished:
        discard_checkpoint(unfinished)
    emulator, calibrator = TissueEmulator(table, drive), None
    if method == "network":
        calibrator = stored(
            "network.npz",
            lambda path: NeuralPosterior.load(path, parameters, protocol),
            lambda: NeuralPosterior.train(
                table, usual_noise(drive), progress=stage(progress, "training")
            ),
        )
    elif method != "latent":
        calibrator = Abc(table) if method == "abc" else HistoryMatching(table, drive, waves=2)
    return TwinPreparation(method, drive, basis, emulator, calibrator)
