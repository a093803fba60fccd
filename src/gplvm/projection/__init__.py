"""The picture of a model: its rows in two dimensions, however many latent dimensions it has.

`picture.py` chooses between two of the latent dimensions and a neighbour embedding of the decoded rows, which `tsne.py`
lays out and `landmarks.py` extends to any other row. `distortion.py` says where a picture misleads.
"""

from gplvm.projection.distortion import Distortion, distortion
from gplvm.projection.picture import LatentPlane, Picture, picture_of
from gplvm.projection.table import COLUMNS, place_rows
from gplvm.projection.table import project as project

__all__ = ["COLUMNS", "Distortion", "LatentPlane", "Picture", "distortion", "picture_of", "place_rows"]
