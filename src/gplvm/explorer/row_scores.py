"""The part of a scene that has the assessment of each row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gplvm.assessment import Assessment
from gplvm.explorer.points import annotation
from gplvm.maps.description import TypedColumn


def row_scores(assessment: Assessment, index: np.ndarray, typed_columns: Sequence[TypedColumn]) -> dict[str, Any]:
    """Describe `Assessment.rows` at this index. What is expected of a row's worst cell is a number, or else a label."""
    rows = assessment.rows.iloc[index]
    names = pd.Index(assessment.columns.index.tolist(), dtype=object)
    worst = names.get_indexer(rows["worst_column"].astype(object))
    is_label = np.isin(worst, [j for j, column in enumerate(typed_columns) if column.labels])
    scores = {
        "score": rows["score"].to_numpy(np.float32),
        "p_value": rows["p_value"].to_numpy(np.float32),
        "foreign": rows["foreign"].to_numpy(np.uint8),
        "worst": worst,
        "expected": rows["expected"].mask(is_label).to_numpy(float),
    }
    if is_label.any():
        return scores | {"expectedLabel": annotation("expected", rows["expected"].where(is_label))}
    return scores
