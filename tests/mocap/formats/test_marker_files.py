"""TRC, Vicon's and Motive's exports, and glTF."""

import json
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from gplvm import mocap
from gplvm.mocap.body.motion import scaled
from tests.support.common import ROOT
from tests.support.walker import SKELETON, moved, walk

VICON = """Devices
1000
,,Plate - Force
Frame,Sub Frame,Fx,Fy,Fz
,,N,N,N
1,0,9,9,9

Trajectories
50
,,Zoë:heel,,,Zoë:toe,,
Frame,Sub Frame,X,Y,Z,X,Y,Z
,,mm,mm,mm,mm,mm,mm
1,0,1.5,2,3,4,5,6
2,0,,,,7,8,9

"""
MOTIVE = """Format Version,1.23,Take Name,a,Capture Frame Rate,100,Export Frame Rate,50,Length Units,Millimeters

,Type,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Marker,Marker,Marker,Marker,Marker,Marker
,Name,box,box,box,box,box,box,box,Zoë:heel,Zoë:heel,Zoë:heel,Zoë:toe,Zoë:toe,Zoë:toe
,ID,1,1,1,1,1,1,1,2,2,2,3,3,3
,,Rotation,Rotation,Rotation,Rotation,Position,Position,Position,Position,Position,Position,Position,Position,Position
Frame,Time (Seconds),X,Y,Z,W,X,Y,Z,X,Y,Z,X,Y,Z
0,0,0,0,0,1,9,9,9,1.5,2,3,4,5,6
1,0.02,0,0,0,1,9,9,9,,,,7,8,9
"""  # noqa: E501
POINTS = [[[1.5, 2, 3], [4, 5, 6]], [[np.nan] * 3, [7, 8, 9]]]


@pytest.mark.parametrize("text", [VICON, MOTIVE], ids=["vicon", "motive"])
@pytest.mark.parametrize("german", [False, True])
def test_an_export_is_read_and_survives_as_trc(text, german, run):
    text = text.replace(",", ";").replace(".", ",").replace("\n", "\r\n") if german else text
    Path("take.csv").write_bytes(text.encode("latin-1" if german else "utf-8-sig"))
    assert run("mocap convert take.csv -o take.trc")[0] == 0
    for markers in map(mocap.read_markers, ["take.csv", "take.trc"]):
        assert (markers.names, markers.fps, markers.units) == (["Zoë:heel", "Zoë:toe"], 50, "mm")
        assert_array_equal(markers.positions, POINTS)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", VICON.replace("1.5", "oops"), "line 13: 'oops' is not a number"),
        ("a.csv", VICON.split("Traj")[0], "no Trajectories"),
        ("a.csv", VICON.replace("\n50", "\n"), "--fps"),
        ("a.csv", VICON.replace("\n2,0", "\n1,0"), "line 14: this frame's number"),
        ("a.csv", MOTIVE.replace("Marker", "Bone"), "no marker positions"),
        ("a.csv", "a,b\n1,2\n", "has no markers"),
        ("a.trc", VICON, "line 1: expected PathFileType"),
        ("a.trc", "", "is empty"),
    ],
    ids=range(8),
)
def test_a_bad_file_says_why(name, text, message, tmp_path):
    (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(ValueError, match=message):
        mocap.read_markers(tmp_path / name)


@pytest.mark.parametrize("mark", ["n/a", "NaN", "-"])
def test_a_missing_mark_is_a_lost_marker(mark, tmp_path):
    (tmp_path / "a.csv").write_text(VICON.replace("1.5", mark), "utf-8")
    assert np.isnan(mocap.read_markers(tmp_path / "a.csv").positions[0, 0, 0])


def test_an_empty_row_does_not_end_a_take_and_quotes_do_not_hide_it(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(VICON)
    whole = mocap.read_markers(path)
    quoted = "".join('"' + line.replace(",", '","') + '",""\n' for line in VICON.splitlines())
    for text in (VICON.replace("\n2,0", "\n\n2,0"), quoted):
        path.write_text(text)
        assert_array_equal(mocap.read_markers(path).positions, whole.positions)


def test_a_trc_file_that_is_cut_short_gives_its_whole_frames(tmp_path):
    path = tmp_path / "a.trc"
    mocap.write_markers(mocap.Markers(np.ones((5, 2, 3)), ["a", "b"], 60, "m"), path)
    path.write_text(path.read_text()[:-20])
    with pytest.warns(UserWarning, match="cut short|5 frames are stated"):
        assert len(mocap.read_markers(path).positions) == 4


def test_published_exports_equal_other_readings(data_folder):
    vicon, c3d, trc = (
        data_folder / "mocap" / name
        for name in ("markers/vicon.csv", "c3d/markers_analogs.c3d", "markers/treadmill_walk.trc")
    )
    assert_allclose(mocap.read_markers(vicon).positions, mocap.read_markers(c3d).positions[:100], atol=0.01)
    markers = mocap.read_markers(trc)
    assert (markers.names[-1], markers.fps, markers.units) == ("Top.Head", 60, "mm")
    assert_array_equal(markers.positions.reshape(151, -1), np.loadtxt(trc, skiprows=6)[:, 2:])


@pytest.mark.parametrize(("scale", "units", "metres"), [(1, "cm", 0.01), (10, "mm", 0.001), (0.45 / 2.54, "mm", 0.001)])
def test_a_clips_joints_are_written_in_true_units_that_others_know(scale, units, metres, run):
    mocap.write(walk()[:3], "a.bvh", scale=scale)
    status, printed = run("mocap convert a.bvh -o a.c3d -o a.trc")
    assert status == 0
    assert printed.count("states no unit") == 1
    for markers in map(mocap.read_markers, ["a.c3d", "a.trc"]):
        assert markers.units == units
        assert_allclose(markers.positions * metres, walk()[:3].positions() / 100, atol=1e-5)
    assert "no unit" not in run("mocap convert a.bvh --units in -o a.trc")[1]
    assert mocap.read_markers("a.trc").units == "in"


@pytest.mark.parametrize(
    ("unit", "z_up", "options"),
    [(1, False, {"scale": 0.01}), (0.1, True, {"units": "mm"}), (2.54 / 0.45, False, {}), (1, True, {})],
)
def test_gltf_read_by_its_specification_gives_the_same_joints_in_metres_with_y_up(
    unit, z_up, options, tmp_path, recwarn
):
    motion = walk(seconds=1)
    clip = moved(motion, Rotation.from_euler("x", 90 if z_up else 0, degrees=True))
    mocap.write(scaled(clip, 1 / unit), tmp_path / "walk.glb", **options)
    assert ["states no unit" in str(warning.message) for warning in recwarn] == ([] if options else [True])
    content = (tmp_path / "walk.glb").read_bytes()
    magic, version, length, size = struct.unpack_from("<4sIII", content)
    assert (magic, version, length) == (b"glTF", 2, len(content))
    scene = json.loads(content[20 : 20 + size])
    blob = content[28 + size :]

    def values(number):
        accessor = scene["accessors"][number]
        view = scene["bufferViews"][accessor["bufferView"]]
        return np.frombuffer(blob, "<f4", view["byteLength"] // 4, view["byteOffset"]).reshape(accessor["count"], -1)

    (animation,) = scene["animations"]
    curves = {}
    found = {}
    for channel in animation["channels"]:
        sampler = animation["samplers"][channel["sampler"]]
        curves[channel["target"]["node"], channel["target"]["path"]] = values(sampler["output"]).astype(float)
        assert_allclose(values(sampler["input"])[:, 0], np.arange(30) / 30, atol=1e-6)

    def visit(number, facing, origin):
        node = scene["nodes"][number]
        origin = found[node["name"]] = origin + facing.apply(curves.get((number, "translation"), node["translation"]))
        for child in node.get("children", []):
            visit(child, facing * Rotation.from_quat(curves[number, "rotation"]), origin)

    visit(scene["skins"][0]["skeleton"], Rotation.identity(30), 0)
    assert_allclose(np.stack([found[name] for name in SKELETON.joint_names], 1), motion.positions() / 100, atol=1e-5)


@pytest.mark.skipif(
    not (shutil.which("node") and all((ROOT / "node_modules" / name).exists() for name in ("three", "gltf-validator"))),
    reason="Khronos's validator and three.js need Node, and `npm install`",
)
@pytest.mark.parametrize("frames", [1, 30])
def test_gltf_passes_the_khronos_validator_and_three_js_plays_the_same_joints(frames, tmp_path):
    motion = walk(seconds=1)[:frames]
    mocap.write(motion, tmp_path / "walk.glb", scale=0.01)
    truth = motion.resample(60).positions() / 100  # so that it has to interpolate
    command = ["node", ROOT / "tests" / "support" / "play_gltf.mjs", tmp_path / "walk.glb", "60", str(len(truth))]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (report["issues"]["numErrors"], report["issues"]["numWarnings"]) == (0, 0), report["issues"]
    assert report["names"] == list(SKELETON.joint_names)
    assert_allclose(report["positions"], truth, atol=1e-4)
