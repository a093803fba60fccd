"""Which factors matter, their effects, and verdicts that say "cannot tell"."""

import numpy as np
import pandas as pd
import pytest

from gplvm.transfer import Campaign
from tests.support.experiments import sparse_response

pytestmark = pytest.mark.xdist_group("campaign")


def test_the_effects_follow_the_true_curves_and_the_verdicts_tell_the_factors_apart():
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame(rng.random((32, 4)), columns=["wave", "slope", "inert", "water"]).assign(constant=0.5)
    sheet["ethanol"] = 1 - sheet.water
    factors = dict.fromkeys(sheet, (0, 1))
    sheet["y"] = np.sin(5 * sheet.wave) + 1.5 * sheet.slope + rng.normal(0, 0.05, 32)
    check = Campaign(factors, {"y": "max"}).check(sheet)
    table = check.factors.set_index("factor")
    assert table.verdict.to_dict() == {
        "wave": "matters",
        "slope": "matters",
        "inert": "matters little",
        "water": "cannot tell: it has changed together with ethanol",
        "ethanol": "cannot tell: it has changed together with water",
        "constant": "cannot tell: it has not been varied",
    }
    line = np.linspace(0, 1, 13)
    truths = {"wave": np.sin(5 * line), "slope": 1.5 * line, "inert": 0 * line}
    assert table.share["wave"] == pytest.approx(truths["wave"].var() / sum(map(np.var, truths.values())), abs=0.05)
    for name, truth in truths.items():
        curve = check.effects[check.effects.factor == name]
        truth = truth - truth.mean() + curve.predicted.mean()
        assert ((curve.low <= truth) & (truth <= curve.high)).mean() > 0.75
        assert (curve.high - curve.low).median() < 0.25


@pytest.mark.slow
def test_the_factors_that_matter_come_first_in_nine_trials_of_ten():
    hits = 0
    for seed in range(10):
        factors, sheet, active = sparse_response(seed)
        hits += set(Campaign(factors, {"y": "max"}).check(sheet).factors.factor[:2]) == set(active)
    assert hits >= 9


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
def test_random_yields_cannot_tell(seed):
    rng = np.random.default_rng(seed)
    sheet = pd.DataFrame({"product": np.repeat(["old", "new"], [20, 12]), "ligand": rng.choice(list("ABC"), 32)})
    sheet = sheet.assign(pH=rng.uniform(5, 9, 32), y=rng.uniform(0, 100, 32))
    campaign = Campaign({"ligand": list("ABC"), "pH": (5, 9)}, {"y": "max"}, "product", "new")
    check = campaign.check(sheet, other_tasks=False)
    assert "cannot tell whether the other tasks" in check.verdict
    assert (check.factors.verdict == "cannot tell").all()
