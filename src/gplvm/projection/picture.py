"""A model's picture: two of its latent dimensions if those suffice, or else a neighbour embedding of them all."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from gplvm.maps.dimensions import keep_dimensions, sample_points
from gplvm.maps.disagreement import local_mean
from gplvm.maps.interface import Estimate
from gplvm.models.base import LatentModel, with_refits
from gplvm.projection.distortion import Distortion, distortion
from gplvm.projection.features import FeatureSpace
from gplvm.projection.landmarks import Landmarks
from gplvm.projection.layout import landmark_rows, lay_out, variance_of_draws
from gplvm.runtime.threads import one_blas_thread

_MIN_ROWS = 20  # that differ, below which there are no neighbourhoods to keep
_CHECKED_POINTS = 1000  # on which two dimensions are tried
_MIN_EXPLAINED = 0.99  # of the decoded rows' variation, which two dimensions must reproduce to suffice
_MAX_CROWDING = 0.02  # the share of false neighbours that they may have, or what they leave out is not mere detail


class Picture(ABC):
    """Where a fitted model's rows lie in two dimensions."""

    dims: tuple[int, ...] | None  # the one or two latent dimensions that it shows, or None for a neighbour embedding
    positions: np.ndarray  # (N, 2), of the training rows
    std: np.ndarray  # (N, 2)

    def __init__(self, model: LatentModel) -> None:
        self._model = model

    @abstractmethod
    def place(self, posterior: Estimate) -> Estimate:
        """Return the positions and standard deviations of new rows, from their latent posterior without refits."""

    def distortion(self, rows: np.ndarray) -> Distortion:
        """Say where the picture of these training rows tears or crowds them. Neighbours are counted among them."""
        return distortion(self._space.scores(self._model.embedding_[rows]), self.positions[rows])

    @cached_property
    def _space(self) -> FeatureSpace:
        return FeatureSpace.of(self._model.map_, self._model.embedding_)


class LatentPlane(Picture):
    """Two latent dimensions as they are. A model of only one has zeros for the second."""

    def __init__(self, model: LatentModel, dims: tuple[int, ...]) -> None:
        super().__init__(model)
        self.dims = dims
        self._columns = list(dims)
        self.positions, self.std = self._in_plane(Estimate(model.embedding_, model.embedding_std_))

    def place(self, posterior: Estimate) -> Estimate:
        return self._in_plane(with_refits(self._model, posterior))

    def _in_plane(self, latent: Estimate) -> Estimate:
        padding = ((0, 0), (0, 2 - len(self._columns)))
        return Estimate(np.pad(latent.value[:, self._columns], padding), np.pad(latent.std[:, self._columns], padding))


class NeighbourEmbedding(Picture):
    """t-SNE of the decoded rows, whose result the model keeps as `layout_`."""

    dims = None

    def __init__(self, model: LatentModel, layout: np.ndarray) -> None:
        super().__init__(model)
        self.positions = layout[:, :2]
        self.std = layout[:, 2:]
        self._rows = landmark_rows(model.embedding_)

    def place(self, posterior: Estimate) -> Estimate:
        """A row is as unsure as the training rows around it, or as its own posterior makes it if that is more."""
        positions = self._landmarks.place(self._space.scores(posterior.value))
        usual_var = local_mean(positions, self.positions[self._rows], self.std[self._rows] ** 2)
        posterior_var = variance_of_draws(self._space, self._landmarks, posterior, positions)
        return Estimate(positions, np.sqrt(np.maximum(usual_var, posterior_var)))

    @cached_property
    def _landmarks(self) -> Landmarks:
        return Landmarks(self._space.scores(self._model.embedding_[self._rows]), self.positions[self._rows])


@one_blas_thread()  # t-SNE amplifies rounding errors, which must not depend on the number of threads
def picture_of(model: LatentModel) -> Picture:
    """Return a fitted model's picture. A neighbour embedding is computed once, and then kept and saved with it."""
    if model.layout_ is not None:
        return NeighbourEmbedding(model, model.layout_)
    embedding = model.embedding_
    if embedding.shape[1] <= 2:
        return LatentPlane(model, tuple(range(embedding.shape[1])))

    space = FeatureSpace.of(model.map_, embedding)
    pair = model.map_.leading_pair(embedding)
    if len(space.axes) < 2 or len(landmark_rows(embedding)) < _MIN_ROWS or _suffice(pair, space, embedding):
        return LatentPlane(model, pair)
    model.layout_ = np.hstack(lay_out(space, Estimate(embedding, model.posterior_std_)))
    return NeighbourEmbedding(model, model.layout_)


def _suffice(pair: tuple[int, int], space: FeatureSpace, embedding: np.ndarray) -> bool:
    """Whether two dimensions reproduce nearly all of the decoded rows, and put hardly any unlike rows together."""
    points = sample_points(embedding, _CHECKED_POINTS)
    scores = space.scores(points)
    from_pair = space.scores(keep_dimensions(points, pair, average=points.mean(0)))
    if ((scores - from_pair) ** 2).mean(0).sum() > (1 - _MIN_EXPLAINED) * scores.var(0).sum():
        return False
    return bool(distortion(scores, points[:, pair]).crowding.mean() <= _MAX_CROWDING)
