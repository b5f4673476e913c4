import json

import cardiobayes as cb
from cardiobayes.cli import demo_atrium, main
from cardiobayes.studies import twin_preparation


def test_the_demo_goes_from_electrograms_to_two_plans(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(demo_atrium, "NODES", 1000)
    monkeypatch.setattr(demo_atrium, "DRAWS", 2)
    monkeypatch.setattr(twin_preparation, "MODES", 24)
    command = ["demo", "atrium", "-o", str(tmp_path), "--quiet", "--threads", "1"]
    assert main(command) == 0
    [line] = (row for row in capsys.readouterr().out.splitlines() if row.startswith("speed "))
    _, truth, low, _, high = line.split()
    assert float(low) < float(truth) < float(high) < 1.4 * float(low)
    assert cb.Twin.load(tmp_path / "twin").summary["points"] > 200
    plans = json.loads((tmp_path / "risk/summary.json").read_text())["plans"]
    assert [[line["blocks"] for line in plan["lines"]] for plan in plans.values()] == [
        [True] * 2,
        [True] * 4,
    ]
    assert main(command) == 2
