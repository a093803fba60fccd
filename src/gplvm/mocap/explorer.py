"""A style's page: a stick figure for any point of its map."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gplvm.explorer.page import Report
from gplvm.explorer.scene import model_scene
from gplvm.mocap.features import LEVER
from gplvm.mocap.figures import Viewpoint
from gplvm.mocap.maps import learnt_poses, main_style
from gplvm.mocap.style import StyleModel


def explore(
    style: StyleModel, *, clips: Sequence[str] | None = None, title: str | None = None, warnings: Sequence[str] = ()
) -> Report:
    """A page on which to move over a style's map, and see the pose there. A blend shows its main style.

    `clips` names the training clips, in order. `title` and `warnings` are as in `gplvm.explore`.
    """
    check_is_fitted(style)
    own, body = style.styles_[main_style(style)], style.body_
    clip, steps = own.model.map_.timeline.clock.T
    clip = clip.astype(int)
    names = [f"clip {n + 1}" for n in range(clip.max() + 1)] if clips is None else [str(name) for name in clips]
    if len(names) != clip.max() + 1:
        raise ValueError(f"clips has {len(names)} names. Give one for each of the {clip.max() + 1} training clips.")
    annotations = pd.DataFrame(
        {"clip": np.array(names)[clip], "seconds": (steps * own.model.map_.time_unit.step).round(3)}
    )
    scene = model_scene(own.model, annotations, noun="frame", item="joint movement", warnings=warnings, colour="clip")
    viewpoint = Viewpoint(learnt_poses(style), style.up_)
    view = {
        "kind": "skeleton",
        "parents": np.maximum(style.skeleton_.parents[-len(body.bones) :] - len(viewpoint.sides) + len(body.bones), -1),
        "colours": viewpoint.colours[-len(body.bones) :].tolist(),
        **{name: getattr(body, name).tolist() for name in ("bones", "axes", "upright")},
        "size": body.size,
        "lever": LEVER * body.size,
        "floor": viewpoint.floor,
        "turn": viewpoint.turn,
        "centre": own.centre,
        "directions": own.directions.T,
    }
    scene["columns"]["names"] = []  # they are mixtures of a joint's features, which mean nothing to a reader
    return Report(scene | {"title": title or "Style of motion", "view": view, "paths": clip[scene["rows"]]})
