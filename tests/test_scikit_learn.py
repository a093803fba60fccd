"""The estimators follow scikit-learn's conventions."""

import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import MODELS, sheet

from gplvm import GPLVM, PCA, PPCA, BayesianGPLVM


@pytest.mark.filterwarnings("ignore:No structure")
@parametrize_with_checks([PCA(), PPCA(), GPLVM(n_starts=1), BayesianGPLVM(n_inducing=10, n_starts=1)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_a_pipeline_gives_named_columns(make):
    frame = pd.DataFrame(sheet()[0], index=range(100, 180), columns=list("abcdefgh"))
    pipeline = make_pipeline(StandardScaler(), make()).set_output(transform="pandas")
    for result in (pipeline.fit_transform(frame), pipeline.transform(frame)):
        assert list(result) == ["h1", "h2"]
        assert result.index.equals(frame.index)
