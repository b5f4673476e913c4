"""The paper's experiments, on hearts coarse enough for a test."""

from dataclasses import replace

from examples import paper_clinical, paper_synthetic

import cardiobayes as cb
from cardiobayes.anatomy.idealised import left_ventricle
from cardiobayes.studies.demo import simulated_case


def test_the_synthetic_experiment_with_an_unknown_onset(tmp_path):
    _, everywhere, onset, speed, sd, _, converged = paper_synthetic.main(tmp_path, 4.0, 1, [2])[2]
    assert converged and everywhere < 1.5 and onset < 4.4
    assert abs(speed - 0.6) < 3 * sd
    assert (tmp_path / "experiment_2" / "activation.png").is_file()


def test_each_surface_alone_gives_overlapping_intervals(tmp_path, monkeypatch):
    monkeypatch.setattr(cb.Result, "figure_names", ["fit"])  # the rest are tested with the report
    case = simulated_case(0, left_ventricle(7.0), points=400)[0]
    case = replace(case, fast_layer=cb.FastLayer("endocardium", centres=5))
    results = paper_clinical.main(tmp_path, case)
    for tissue in case.tissues:
        outer, inner = (
            results[design].parameters[f"speed.{tissue}"]
            for design in ("epicardial", "endocardial")
        )
        assert max(outer["q05"], inner["q05"]) < min(outer["q95"], inner["q95"])
    assert (tmp_path / "all" / "bands.png").is_file()
