"""gplvm process."""

import json
from pathlib import Path

import pandas as pd
import pytest

from tests.support.common import rmse
from tests.support.experiments import DECAYS, tank_runs

pytestmark = pytest.mark.xdist_group("process")


def test_the_commands_fit_adapt_simulate_and_suggest(run):
    tank_runs("abc", range(4)).to_csv("old.csv", index=False)
    tank_runs(["new"], [0]).to_csv("new.csv", index=False)
    plan = tank_runs(["new"], [10], noise=0)
    plan.to_csv("plan.csv", index=False)
    status, printed = run("process fit old.csv -o old --states level --feed level=feed --settings warmth --time hour")
    assert not status
    assert "not calibrated" not in printed
    assert "baseline" in printed
    assert not run("process adapt old/model.gplvm new.csv -o new")[0]
    summary = json.loads(Path("new/summary.json").read_text())
    assert summary["products"] == list(DECAYS)
    assert summary["band_factors"]["level"] > 0
    assert summary["held_out"]["level"]["rmse"] < summary["held_out"]["level"]["baseline_rmse"]
    assert not run("process simulate new/model.gplvm plan.csv -o bands.csv")[0]
    assert rmse(pd.read_csv("bands.csv").level_median, plan.level) < 0.3 * plan.level.std()
    assert not run("process suggest new/model.gplvm plan.csv -o best.csv --state level --bounds feed=1:3")[0]
    assert pd.read_csv("best.csv").feed[0] == pytest.approx(3, abs=0.05)
    status, printed = run("process suggest new/model.gplvm plan.csv -o best.csv --state level --bounds feed_end=2:4.5")
    assert not status
    assert "With feed_end 4.5," in printed
    assert "no state 'x'" in run("process suggest new/model.gplvm plan.csv -o best.csv --state x --bounds feed=1:3")[0]
    assert "'day'" in run("process fit old.csv -o old --states level")[0]
