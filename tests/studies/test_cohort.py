"""Cohorts on this computer's processes. `tests/jobs/test_on_dask.py` has them on a cluster."""

import csv
import json
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from benches.cohorts import contents, have_ended, save_patient, solvers_of, until
from benches.validation.cohort import command, disturb, finish, save_cohort

import cardiobayes as cb
import job_samples as jobs
from cardiobayes.cli import main
from cardiobayes.io.spreadsheet import csv_text
from cardiobayes.studies.cohort_members import members_of
from cardiobayes.studies.cohort_work import case_digest
from cardiobayes.studies.model import ActivationModel
from cardiobayes.studies.pool import evidence_of
from cardiobayes.studies.redaction import redacted

STORED = Path(__file__).with_name("format-1")
QUICK = {"report": False, "threads": 1}


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    """Eight cases, of which the second, fifth and last are broken."""
    folder = tmp_path_factory.mktemp("Okonkwo")
    cases = save_cohort(folder / "patients", 8)
    return cases, cb.cohort(cases, folder / "study", **QUICK)


@pytest.fixture
def copied(calm, tmp_path):
    return [shutil.copytree(old, tmp_path / old.name) for old in (calm[0], calm[1].folder)]


def test_the_table_explains_the_failures_and_holds_the_truth(calm):
    with (calm[1].folder / "cohort.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    reasons = {row["number"]: row["reason"] for row in rows if row["status"] == "failed"}
    assert list(reasons) == ["2", "5", "8"]
    assert reasons["2"].startswith("map.file: there is no such file")
    assert reasons["5"].startswith("mesh.file:") and "cut short" in reasons["5"]
    assert "did you mean noise_sd?" in reasons["8"]
    truth = 0.7 * np.exp(np.random.default_rng(0).normal(0, 0.15, 8))
    for row, speed in zip(rows, truth, strict=True):
        if row["status"] == "done":
            assert abs(float(row["speed.muscle.mean"]) - speed) < 3 * float(row["speed.muscle.sd"])
            assert row["instruction_set"] == cb.instruction_set


def test_a_result_is_that_of_personalise(calm, tmp_path):
    row = calm[1].rows[0]
    cb.personalise(row.source, threads=2).save(tmp_path, report=False)
    found = contents(calm[1].folder / "results" / row.id)
    assert found.pop("record.json") and found == contents(tmp_path)


def test_no_output_names_a_patient_or_a_path(calm):
    assert "Okonkwo" in calm[1].failed[0].error and "Okonkwo" in calm[1].key()
    for name, content in contents(calm[1].folder).items():
        assert not any(word in name.encode() + content for word in (b"Okonkwo", b"patients"))


@pytest.mark.parametrize(
    "message",
    [
        "Mary White.toml: map.file: white may.csv: it is empty; copy or export it again",
        "map.file: there is no such file in /data/white, may/maps; check the path",
        "map.file: there is no such file in C:\\data\\white may; check the path",
        "map.file: it holds the maps WHITE_LV, Mary White 2, okonkwo; check which",
        "map.file: line 3 holds 'white may', not a number; check it",
        "map.file: it holds the maps 20417733, H4471, 1961-04-17; check which",
    ],
)
def test_a_reason_keeps_our_words_alone(message):
    reason = redacted(message, ["Mary White.toml", "white may.csv"])
    assert reason.startswith("map.file: ") and ("check" in reason or "again" in reason)
    for private in ("white", "may", "mary", "okonkwo", "data", "2041", "4471", "1961"):
        assert private not in reason.lower()


def test_text_stays_text_in_a_spreadsheet():
    cells = ["=1+1", " @SUM(A1)", "-x", "a;=1+1", "two\n+3", "a - b", -1.5, None]
    wanted = ["'=1+1", "' @SUM(A1)", "'-x", "a;'=1+1", "two\n'+3", "a - b", "-1.5", ""]
    assert next(csv.reader([csv_text([cells])])) == wanted


def test_a_killed_worker_and_then_a_killed_driver_lose_nothing(calm, tmp_path):
    options = ["--no-report", "--threads", 2]
    before = disturb(calm[0], tmp_path, options, kills=(1, 2))
    assert finish(calm[0], tmp_path, *options) == 3
    assert contents(tmp_path) == contents(calm[1].folder)
    assert all(path.stat().st_mtime_ns == time for path, time in before.items())


def test_ctrl_c_leaves_no_worker_and_a_second_driver_is_refused(calm, tmp_path):
    """These chains would run for minutes."""
    with command(calm[0], tmp_path, "--exact", "--draws", 500_000, "--threads", 2) as driver:
        until(lambda: len(solvers_of(driver)) == 2)
        busy = solvers_of(driver)
        with pytest.raises(cb.InputError, match="another run is at work"):
            cb.cohort(calm[0], tmp_path)
        driver.send_signal(signal.SIGINT)
        assert driver.wait(30) == 130 and have_ended(busy)
    assert list(contents(tmp_path)) == ["cohort.json"]


def test_a_case_that_kills_its_process_and_a_copied_case_are_failures(calm, tmp_path):
    first = calm[1].rows[0]
    cases = [jobs.case_that(jobs.die), first.source, cb.read_case(first.source)]
    rows = cb.cohort(cases, tmp_path, **QUICK).rows
    assert "ended twice, the second time by signal 9" in rows[0].reason
    assert (rows[1].id, rows[1].summary) == (first.id, first.summary)
    assert rows[2].status == "failed" and "those of case 2" in rows[2].reason


def test_a_copied_case_leaves_no_result_under_its_id_and_is_done_once_corrected(calm, tmp_path):
    first, other = calm[1].rows[0], calm[1].rows[2]
    rows = cb.cohort({"P1": first.source, "P2": first.source}, tmp_path, **QUICK).rows
    assert "those of case 1" in rows[1].reason
    assert [folder.name for folder in (tmp_path / "results").iterdir()] == ["P1"]
    rows = cb.cohort({"P1": first.source, "P2": other.source}, tmp_path, **QUICK).rows
    assert rows[0].reused and rows[1].summary == other.summary
    before = contents(tmp_path / "results/P2")
    cb.cohort({"P0": other.source, "P2": other.source}, tmp_path, **QUICK)
    assert contents(tmp_path / "results/P2") == before


def test_moved_cases_are_kept_and_changed_or_repaired_ones_are_done(calm, copied):
    cases, folder = copied
    shutil.copy(cases / "Okonkwo 00/map.csv", cases / "Okonkwo 02/map.csv")
    save_patient(cases / "new", 0.5).with_name("map.csv").rename(cases / "Okonkwo 01/map.csv")
    shutil.rmtree(cases / "new")
    shutil.rmtree(cases / "Okonkwo 00")
    rows = cb.cohort(cases, folder, **QUICK).rows
    assert [row.status for row in rows[:2]] == ["done", "done"] and not rows[0].reused
    assert rows[1].id == calm[1].rows[0].id != calm[1].rows[2].id
    assert [row.reused for row in rows[1:]] == [True, True, False, True, True, False]
    assert contents(calm[1].folder / "results").items() < contents(folder / "results").items()
    assert cb.pool(folder).summary["speed.muscle"]["patients"] == 5


def test_other_options_and_an_edited_table_are_refused(copied):
    before = contents(copied[1])
    with pytest.raises(cb.InputError, match="was begun with seed = 0"):
        cb.cohort(*copied, seed=1)
    assert contents(copied[1]) == before
    (copied[1] / "cohort.csv").write_bytes(before["cohort.csv"] + b"my notes")
    with pytest.raises(cb.InputError, match="was changed"):
        cb.cohort(*copied)


def test_under_ones_own_id_a_changed_case_is_replaced_only_if_asked(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    case, result = save_patient(tmp_path / "Okonkwo", 0.7), tmp_path / "out/results/P1"
    Path("list.csv").write_text("Our study\n\nID;Notes;Case\nP1;;Okonkwo\n;;\n")
    run = [
        "cohort",
        "list.csv",
        "-o",
        "out",
        "--quiet",
        "--threads",
        "1",
        "--draws",
        "20",
        "--no-refine",
    ]
    assert main([*run, "--key", "out/key.csv"]) == 2
    assert main([*run, "--key", "list.csv", "--overwrite"]) == 2
    assert (
        main(["cohort", str(shutil.copy("list.csv", "cohort.csv")), "-o", ".", "--overwrite"]) == 2
    )
    assert main([*run, "--key", "key.csv"]) == 1
    assert "P1" in capsys.readouterr().out and "Okonkwo" in Path("key.csv").read_text()
    assert "not converged" in Path("out/cohort.csv").read_text()
    (result / "notes.txt").write_text("mine")
    before = contents(result)
    case.write_text(case.read_text().replace("1.2]", "1.3]"))
    assert (
        main([*run, "--key", "key.csv"]) == 3
        and contents(result) == before
        and "report.html" in before
    )
    assert main([*run, "--overwrite"]) == 1
    after = contents(result)
    assert after["summary.json"] != before["summary.json"] and after["notes.txt"] == b"mine"


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        ([], "no cases"),
        ([3], "give a cb.Case"),
        ({"../up": "a"}, "cannot name a folder"),
        ({"NUL": "a"}, "cannot name a folder"),
        ({7: "a"}, "cannot name a folder"),
        ({"p1": "a", "P1": "b"}, "two cases have the id"),
        (["a"] * 20_001, "over 20,000"),
        ("name,file\nP1,a", "no header"),
        ("id,case\nP1,\n", "lacks its case"),
        ("id,case\nP1,White, May/case.toml", "in quotes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_cases_are_refused(tmp_path, cases, message):
    if isinstance(cases, str):
        (tmp_path / "list.csv").write_text(cases)
        cases = tmp_path / "list.csv"
    with pytest.raises(cb.InputError, match=message):
        members_of(cases, tmp_path / "cohort.csv")


def test_a_folder_without_a_case_keeps_its_row(tmp_path):
    (tmp_path / "empty").mkdir()
    case = save_patient(tmp_path / "some/first", 0.7)
    case.write_text(case.read_text().replace('"all"', '"mark white.vtx"'))
    shutil.copy(STORED / "plans.toml", case.parent)
    (tmp_path / "some/linked").symlink_to(tmp_path / "unmounted")
    given = [tmp_path / name for name in ("empty", "absent", "some")]
    rows = cb.cohort(given, tmp_path / "out", **QUICK).rows
    assert [row.source.name for row in rows] == ["empty", "absent", "linked", "case.toml"]
    assert "no case file" in rows[0].reason and "no such file" in rows[1].reason
    assert rows[3].reason.startswith("surfaces.sheet: there is no such file")
    assert members_of({"P1": case.parent}, tmp_path / "cohort.csv")[0].case == case


def test_a_mistyped_path_leaves_the_table(copied):
    before = contents(copied[1])
    with pytest.raises(cb.InputError, match=r"no case file at .*patinets"):
        cb.cohort(copied[0].with_name("patinets"), copied[1], **QUICK)
    assert contents(copied[1]) == before


def test_a_repeated_command_updates_its_own_key_and_no_other(calm, copied, tmp_path):
    key, first = tmp_path / "key.csv", calm[1].rows[0]
    run = ["cohort", str(copied[0]), "-o", str(copied[1]), "--key", str(key), "--threads", "1"]
    assert main(run) == 3
    shutil.rmtree(copied[0] / first.source.parent.name)
    assert main(run) == main(run) == 3
    text = key.read_text()
    rows = list(csv.DictReader(text.splitlines(keepends=True)))
    assert [row["number"] for row in rows] == [*"1234567", ""]
    assert rows[-1]["id"] == first.id and first.source.parent.name in rows[-1]["case"]
    for other in (text.replace("error\n", "error,notes\n", 1), text.replace("case-", "P")):
        key.write_text(other)
        assert main(run) == 2 and key.read_text() == other


def test_whatever_changes_a_result_changes_the_digest():
    case = cb.read_case(STORED / "case.toml")
    (recording,), points = case.maps, case.maps[0].lat_map
    later = cb.LatMap(points.positions, points.lat + 1e-6)
    variants = [
        case,
        replace(case, prior="D"),
        replace(case, errors=cb.ErrorModel(mesh=False)),
        replace(case, tissues={"muscle": cb.Tissue(cb.Normal(0.7, 0.1, (0.3, 1.2)))}),
        replace(case, tissues={"muscle": cb.Tissue(cb.LogNormal(0.7, 0.1, (0.3, 1.2)))}),
        replace(case, mesh=cb.Mesh(case.mesh.points + 1e-6, case.mesh.cells)),
        replace(case, maps=[replace(recording, noise_sd=None)]),
        replace(case, maps=[replace(recording, lat_map=later)]),
        replace(case, maps=[replace(recording, alignment=cb.Alignment(icp=True))]),
    ]
    assert len(set(map(case_digest, variants))) == len(variants)


def test_pooling_takes_out_the_cases_prior(calm):
    """A prior that is far off moves the posterior, and not the likelihood."""
    case = cb.read_case(calm[1].rows[0].source)
    case = replace(case, maps=[replace(case.maps[0], noise_sd=8.0)])
    posteriors, likelihoods = [], []
    for prior in ((0.3, 1.2), cb.Normal(0.5, 0.15, (0.3, 1.2))):
        result = cb.personalise(replace(case, tissues={"muscle": cb.Tissue(prior)}), draws=4000)
        (own,) = evidence_of(result)["speed.muscle"]
        edges = np.array(own["edges"])
        weights = own["heights"] * np.diff(edges)
        likelihoods.append(np.average(edges[1:] + edges[:-1], weights=weights) / 2)
        posteriors.append(np.log(result.draws["speed.muscle"]).mean())
    assert np.ptp(likelihoods) < 0.25 * np.ptp(posteriors)


def test_a_population_is_the_next_cases_prior(calm, copied, tmp_path):
    file = tmp_path / "population.json"
    assert main(["pool", str(copied[1]), str(calm[1].folder), "-o", str(file)]) == 0
    assert main(["pool", str(copied[1]), "-o", str(file)]) == 2
    population = cb.Population.load(file)
    assert population.summary == cb.pool(calm[1]).summary
    speeds = np.log([row["speed.muscle.mean"] for row in calm[1].table if row["points"]])
    prior = population["speed.muscle"]
    assert abs(np.log(prior.median) - speeds.mean()) < speeds.std() < prior.log_sd < 0.3

    case = save_patient(tmp_path / "next", 0.7)
    text = case.read_text() + '[prior]\npopulation = "../population.json"\n'
    case.write_text(text.replace("1.2]", "1.5]"))
    assert cb.read_case(case).tissues["muscle"].speed == replace(prior, range=(0.3, 1.5))
    own = cb.read_case(calm[1].rows[0].source)
    cb.prepare(own).check_stands_for(ActivationModel(population.apply(own)))
    for old, new, message in [("muscle", "wall", "none is unknown"), ("1.2]", "0.5]", "outside")]:
        case.write_text(text.replace(old, new))
        with pytest.raises(cb.InputError, match=f"prior.population: .*{message}"):
            cb.read_case(case)


def test_pooling_refuses_a_cohort_that_is_half_overwritten(copied):
    def stop(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cb.cohort(*copied, plain=True, overwrite=True, on_row=stop, **QUICK)
    with pytest.raises(cb.InputError, match="half done"):
        cb.pool(copied[1])


def test_pooling_leaves_out_unsound_results_and_needs_three(calm):
    results = [cb.personalise(calm[1].rows[k].source, draws=20) for k in (0, 2, 3)]
    with pytest.warns(match="Left out.*3"), pytest.raises(cb.InputError, match="needs 3"):
        cb.pool(results)


@pytest.mark.parametrize(
    "damage",
    [{"kind": "cohort"}, {"format_version": 2}, {"parameters": 1}, {"parameters": {"a": {}}}],
)
def test_a_damaged_population_is_refused(tmp_path, damage):
    document = json.loads((STORED / "population.json").read_text()) | damage
    (tmp_path / "prior.json").write_text(json.dumps(document))
    with pytest.raises(cb.InputError, match=r"prior\.json"):
        cb.Population.load(tmp_path / "prior.json")


def test_a_cohort_and_a_population_of_format_1_still_serve(tmp_path):
    """Never written again. The results' large files are left out of the sample."""
    folder = shutil.copytree(STORED / "cohort", tmp_path / "cohort")
    stored = cb.Population.load(STORED / "population.json")["speed.muscle"]
    pooled = cb.pool(folder)["speed.muscle"]
    assert (pooled.median, pooled.log_sd) == pytest.approx((stored.median, stored.log_sd), 0.02)
    (row,) = cb.cohort(STORED / "case.toml", folder, **QUICK).rows
    assert row.reused and row.id in (STORED / "cohort/cohort.csv").read_text()
