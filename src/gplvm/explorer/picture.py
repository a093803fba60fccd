"""The parts of a scene that come from `gplvm.project`: the picture that the page opens on, and where it misleads."""

from typing import Any

import numpy as np

from gplvm.explorer.points import random_rows
from gplvm.maps.interface import FittedMap
from gplvm.models.base import LatentModel
from gplvm.projection import COLUMNS, Picture, picture_of

_GUIDES = 5000  # rows, among whose latent points a drag over the picture interpolates
_MOST_COMPARED = 3000  # rows, among which neighbours in the data are compared with those in the picture
_SHORTEST_TEAR = 0.1  # of the picture's diagonal. The eye bridges a shorter one.
_SLOPE_POINTS = 50  # at which the decoded rows' slopes are measured
_SLOPE_STEP = 0.1  # of a dimension's standard deviation


def picture_scene(model: LatentModel, rows: np.ndarray) -> dict[str, Any]:
    """Describe the picture of these of the model's rows. If it is two latent dimensions, only those are named."""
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
    if model.embedding_.shape[1] > 1 and len(rows) > 1:
        scene["distortion"] = _distortion(picture, rows)
    return scene


def _distortion(picture: Picture, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Measure a sample of the rows. Keep each row's longest tear, with the longest of all first."""
    sample = random_rows(len(rows), _MOST_COMPARED)
    found = picture.distortion(rows[sample])
    torn, crowded = np.full((2, len(rows)), np.nan, np.float32)
    torn[sample] = found.tearing
    crowded[sample] = found.crowding

    positions = picture.positions[rows[sample]]
    lengths = np.linalg.norm(positions[found.neighbours] - positions[:, None], axis=2)
    lengths[~found.is_torn] = 0
    farthest = found.neighbours[np.arange(len(sample)), lengths.argmax(1)]
    longest = lengths.max(1)
    starts = np.argsort(-longest, kind="stable")
    starts = starts[longest[starts] > _SHORTEST_TEAR * np.linalg.norm(np.ptp(positions, axis=0))]
    return {"torn": torn, "crowded": crowded, "tears": sample[np.column_stack([starts, farthest[starts]])]}


def _slopes(fitted: FittedMap, embedding: np.ndarray) -> np.ndarray:
    """Return how far the decoded rows move for a unit step along each dimension, by finite differences."""
    points = embedding[random_rows(len(embedding), _SLOPE_POINTS)]
    steps = _SLOPE_STEP * embedding.std(0).clip(1e-12)
    features = fitted.features(points)
    moves = [np.linalg.norm(fitted.features(points + step) - features) for step in np.diag(steps)]
    return moves / steps
