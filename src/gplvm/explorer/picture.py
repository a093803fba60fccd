"""The parts of a scene that come from `gplvm.project`: the picture that the page opens on, and where it misleads."""

from typing import Any

import numpy as np

from gplvm.explorer.points import random_rows
from gplvm.maps.interface import FittedMap
from gplvm.models.base import LatentModel
from gplvm.projection import COLUMNS, Picture, picture_of
from gplvm.projection.distortion import Distortion

_GUIDES = 5000  # rows, among whose latent points a drag over the picture interpolates
_MOST_COMPARED = 3000  # points, among which neighbours in the data are compared with those in the picture
_SHORTEST_TEAR = 0.1  # of the picture's diagonal. The eye bridges a shorter one.
_SLOPE_POINTS = 50  # at which the decoded rows' slopes are measured
_SLOPE_STEP = 0.1  # of a dimension's standard deviation


def picture_scene(model: LatentModel, rows: np.ndarray, point_of_row: np.ndarray | None = None) -> dict[str, Any]:
    """Describe the picture of these of the model's rows. If it is two latent dimensions, only those are named.

    If rows share latent points, `point_of_row` numbers those from zero.
    """
    if point_of_row is None:
        point_of_row = np.arange(len(rows))
    picture = picture_of(model)
    scene: dict[str, Any] = {}
    if picture.dims is None:
        scene["first"] = model.map_.leading_pair(model.embedding_)
        scene["picture"] = {
            "columns": COLUMNS[:2],
            "mean": picture.positions[rows].T,
            "std": picture.std[rows].T.astype(np.float32),
            "guides": random_rows(len(rows), _GUIDES),
            "slopes": _slopes(model.map_, model.embedding_),
        }
    else:
        scene["first"] = picture.dims
    if model.embedding_.shape[1] > 1 and point_of_row.max() > 0:
        scene["distortion"] = _distortion(picture, rows, point_of_row)
    return scene


def _distortion(picture: Picture, rows: np.ndarray, point_of_row: np.ndarray) -> dict[str, np.ndarray]:
    """Measure a sample of the points, each by one of its rows, since a subject's own rows are no neighbours."""
    _, first_rows = np.unique(point_of_row, return_index=True)
    points = random_rows(len(first_rows), _MOST_COMPARED)
    sample = first_rows[points]
    found = picture.distortion(rows[sample])
    torn, crowded = np.full((2, len(first_rows)), np.nan, np.float32)
    torn[points] = found.tearing
    crowded[points] = found.crowding
    tears = _longest_tears(picture.positions[rows[sample]], found)
    return {"torn": torn[point_of_row], "crowded": crowded[point_of_row], "tears": sample[tears]}


def _longest_tears(positions: np.ndarray, found: Distortion) -> np.ndarray:
    """Return the two ends of each point's longest tear, if that is long enough to draw. The longest comes first."""
    lengths = np.linalg.norm(positions[found.neighbours] - positions[:, None], axis=2)
    lengths[~found.is_torn] = 0
    farthest = found.neighbours[np.arange(len(positions)), lengths.argmax(1)]
    longest = lengths.max(1)
    starts = np.argsort(-longest, kind="stable")
    starts = starts[longest[starts] > _SHORTEST_TEAR * np.linalg.norm(np.ptp(positions, axis=0))]
    return np.column_stack([starts, farthest[starts]])


def _slopes(fitted: FittedMap, embedding: np.ndarray) -> np.ndarray:
    """Return how far the decoded rows move for a unit step along each dimension, by finite differences."""
    points = embedding[random_rows(len(embedding), _SLOPE_POINTS)]
    steps = _SLOPE_STEP * embedding.std(0).clip(1e-12)
    features = fitted.features(points)
    moves = [np.linalg.norm(fitted.features(points + step) - features) for step in np.diag(steps)]
    return moves / steps
