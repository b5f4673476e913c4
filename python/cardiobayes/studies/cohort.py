"""Many cases, one table."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from .. import _checks
from .._saving import PathLike
from ..errors import InputError
from ..inference.sampling import Sampler, check_options
from ..jobs.process import Died
from ..jobs.workers import Cluster, workers_of
from .cohort_folder import TABLE, CohortFolder, driving
from .cohort_members import Cases, Member, members_of
from .cohort_table import Cohort, Row
from .cohort_work import CaseWork, Outcome, files_named
from .progress import Progress
from .redaction import redacted


def cohort(
    cases: Cases,
    folder: PathLike,
    *,
    cluster: Cluster | None = None,
    jobs: int | None = None,
    refine: bool = True,
    exact: bool = False,
    plain: bool = False,
    sampler: Sampler = "nuts",
    chains: int = 4,
    draws: int | None = None,
    max_draws: int = 20_000,
    seed: int = 0,
    report: bool = True,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
    on_row: Callable[[Row], None] | None = None,
) -> Cohort:
    """Personalise each case into ``folder/results/ID``, and write ``folder/cohort.csv``.

    A case that fails gets a row with its reason, and stops no other. Call it again to resume: what
    is finished is not redone.

    Parameters
    ----------
    cases : `Case`s, case files, folders of those, or a CSV file with the columns id and case; or a
        dict from ids to cases. Without an id, a case gets one from a digest of its content.
    cluster : a Dask client or cluster, a scheduler's address or file, or an executor. By default,
        processes on this computer.
    jobs : the most cases at once, which share the cores; by default one for each core
    refine, exact, sampler, chains, draws, max_draws, seed : as for `personalise`
    plain : allow for independent Gaussian noise alone, whatever the cases say
    report : whether to write each case's report.html
    overwrite : replace results whose inputs, options, release or instruction set have changed
    threads : the cores to use on this computer, in all
    on_row : called as each case ends
    """
    members = members_of(cases, Path(folder, TABLE))
    at_once = min(len(members), len(members) if jobs is None else _checks.whole("jobs", jobs, 1))
    check_options(sampler, chains, draws, max_draws, 1)
    if exact and not refine:
        raise InputError("exact sampling has no surrogate to refine; leave one option out")
    if cluster is not None and threads is not None:
        raise InputError("a cluster's workers know their own cores; leave out threads")
    options = {
        **{"refine": bool(refine), "exact": bool(exact), "plain": bool(plain), "sampler": sampler},
        **{"chains": int(chains), "draws": draws and int(draws), "max_draws": int(max_draws)},
        "seed": _checks.seed(seed),
    }
    with driving(folder, options, overwrite) as store:
        finished = {name: own.record["inputs"] for name, own in store.finished.items()}
        work, found = CaseWork(options, report, finished, store.protected), {}
        with workers_of(cluster, threads) as workers:
            workers.wait(progress)
            if progress:
                progress("Cases", 0, len(members))
            for index, outcome in workers.each(work, members, at_once, keep_going=True):
                found[index] = _kept(index + 1, members[index], outcome, store)
                if on_row:
                    on_row(found[index][0])
                if progress:
                    progress("Cases", len(found), len(members))
        result = Cohort(store.path, _without_repeats([found[k] for k in range(len(members))]))
        for row in result.failed:
            own, inputs = found[row.number - 1]
            # A repeat that was saved just now is another patient's result under this one's id.
            if inputs and members[row.number - 1].id and not own.reused:
                store.withdraw(row.id)
        store.save_table(result.csv().encode(), [row.id for row in result.rows if row.summary])
    _warn_if_mixed(result)
    return result


def _kept(
    number: int, member: Member, outcome: Outcome | Died, store: CohortFolder
) -> tuple[Row, str]:
    """A case's row and the digest of its inputs, once its result is safe."""
    if isinstance(outcome, Died):
        outcome = Outcome(member.id or "", error=str(outcome))
    for caution in outcome.cautions:
        warnings.warn(f"case {number}: {caution}", stacklevel=3)
    row = Row(number, outcome.id, member.case if isinstance(member.case, Path) else None)
    if outcome.error:
        reason = redacted(outcome.error, files_named(member.case))
        return replace(row, error=outcome.error, reason=reason), ""
    earlier = store.finished.get(outcome.id)
    if not (earlier and earlier.record["inputs"] == outcome.inputs):
        store.add(outcome)
    summary = store.finished[outcome.id].summary
    return replace(row, summary=summary, reused=not outcome.files), outcome.inputs


def _without_repeats(found: list[tuple[Row, str]]) -> list[Row]:
    """A copied case file that still names the first patient's data must not count twice."""
    first: dict[str, int] = {}
    rows = []
    for row, inputs in found:
        if inputs and first.setdefault(inputs, row.number) != row.number:
            text = f"its mesh, maps and settings are those of case {first[inputs]}; check its files"
            row = Row(row.number, row.id, row.source, error=text, reason=text)
        rows.append(row)
    return rows


def _warn_if_mixed(result: Cohort) -> None:
    summaries = [row.summary for row in result.rows if row.summary]
    makers = {f"{s['versions']['cardiobayes']} at {s['instruction_set']}" for s in summaries}
    if len(makers) > 1:
        warnings.warn(
            f"The results come from cardiobayes {' and '.join(sorted(makers))}. Ask to overwrite, "
            "to have them all from this one.",
            stacklevel=3,
        )
