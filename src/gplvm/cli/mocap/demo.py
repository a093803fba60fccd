"""`gplvm demo mocap`: learn a style from three CMU walks, and track a fourth."""

from pathlib import Path

import typer

import gplvm
from gplvm.runtime.atomic import replacing

_MODEL = "mocap.gplvm"
_MARKERS = "mocap-markers.csv"
_FILES = "report.html", "mocap.png", "mocap-poses.png", "mocap.gif", "mocap.bvh", _MODEL, _MARKERS
_JOINTS = ["root", "head", "lhand", "rhand", "lfoot", "rfoot"]
_LOST_FRAMES = 15  # half a second


def track_a_walk(output: Path) -> None:
    """Learn three walks, and track a fourth from six markers, each of which is lost in turn."""
    import numpy as np

    from gplvm import mocap

    *clips, truth = (mocap.read(path).resample(30) for path in gplvm.datasets.cmu_walks())
    markers = truth.positions()[:, [truth.skeleton.index(name) for name in _JOINTS]]
    for marker in range(len(_JOINTS)):
        first_lost = _LOST_FRAMES * (marker + 1)
        markers[first_lost : first_lost + _LOST_FRAMES, marker] = np.nan

    with replacing(*(output / name for name in _FILES)) as drafts:
        report_file, map_file, poses_file, animation_file, clip_file, model_file, markers_file = drafts
        style = mocap.StyleModel().fit(clips)
        result = style.track(markers, _JOINTS)
        both = {"captured": truth, "from six markers": result.motion}
        mocap.plot.latent(style, result).figure.savefig(map_file, dpi=130)
        mocap.plot.compare(both).savefig(poses_file, dpi=130)
        mocap.plot.animate(both).save(animation_file, writer="pillow")
        mocap.plot.explore(style, title="Three walks").save(report_file)
        mocap.write(result.motion, clip_file)
        gplvm.save(style, model_file)
        mocap.write_markers(mocap.Markers(markers, _JOINTS, truth.fps, "cmu"), markers_file)

    error = np.linalg.norm(result.motion.positions() - truth.positions(), axis=-1).mean()
    height = np.ptp(truth.positions()[..., style.up_])
    typer.echo(f"Learnt three walks, and tracked a fourth: its joints are off by {error / height:.2%} of its height")
    typer.echo(f"Wrote {', '.join(_FILES)} in {output}")
    typer.echo(f"Try next: gplvm mocap track {output / _MODEL} {output / _MARKERS} -o walk.bvh -o walk.gif")
