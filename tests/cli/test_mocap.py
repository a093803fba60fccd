"""The commands under `gplvm mocap`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gplvm import load, mocap
from tests.support.captures import dropping_markers, joint_error, numbers
from tests.support.common import FIXTURES, contents
from tests.support.walker import MARKERS, SKELETON, walk

pytestmark = pytest.mark.xdist_group("style")
STYLE = FIXTURES / "format-2" / "style.gplvm"
NEW = walk(7, 2)


def test_a_style_is_fitted_and_tracks_markers_in_other_units_and_axes(run):
    for seed in range(2):
        mocap.write(walk(seed, 2), f"{seed}.bvh")
    status, printed = run("mocap fit 0.bvh 1.bvh -o out -q 3")
    assert (status, sorted(contents(Path("out")))) == (0, ["latent.png", "model.gplvm", "report.html", "summary.json"])
    assert "LeftHand" in printed
    assert json.loads(Path("out/summary.json").read_text())["n_dimensions"] == len(
        load("out/model.gplvm").models_[0].periods_
    )

    points = 10 * dropping_markers(NEW, MARKERS)[..., [0, 2, 1]] * [1, -1, 1]
    mocap.write_markers(mocap.Markers(points, list("abcdef"), 30, "mm"), "take.c3d")
    pairs = ",".join(f"{marker}={joint}" for marker, joint in zip("abcdef", MARKERS, strict=True))
    assert run(f"mocap track out/model.gplvm take.c3d --joints {pairs} --scale 0.1 --up z -o new.bvh")[0] == 0
    assert joint_error(mocap.read("new.bvh").positions(), NEW.positions()) < 1.5


def test_a_pose_is_written_and_its_misses_reported(run):
    status, printed = run(f"mocap pose {STYLE} --target Hips=9,90,-5 --orientation Hips=0,90,0 -o a.bvh -o a.png")
    assert status == 0
    assert "Hips is" in printed
    pose = mocap.read("a.bvh")
    np.testing.assert_allclose(pose.positions()[0, 0], [9, 90, -5], atol=0.5)
    np.testing.assert_allclose(pose.orientations()[0, 0, :, 2], [1, 0, 0], atol=0.05)
    assert run(f"mocap pose {STYLE} --target Hips=9,90,-5 --start a.bvh -o b.bvh")[0] == 0
    assert joint_error(mocap.read("b.bvh").positions(), pose.positions()) < 1


def test_an_earlier_style_is_blended_and_walks_a_path_and_through_keys(run):
    mocap.write(NEW, "a.bvh")
    Path("path.csv").write_text("x,z\n0,0\n200,0\n400,100\n")
    assert run(f"mocap blend {STYLE} {STYLE} --share 0.3 -o both.gplvm")[0] == 0
    assert run("mocap generate both.gplvm --path path.csv -o b.bvh")[0] == 0
    np.testing.assert_allclose(mocap.read("b.bvh").positions()[[0, -1], 0, ::2], [[0, 0], [400, 100]], atol=5)
    assert run(f"mocap keyframe {STYLE} --key 0=a.bvh --key 1=a.bvh@30 -o c.bvh")[0] == 0
    np.testing.assert_allclose(mocap.read("c.bvh").positions()[::30], NEW.positions()[:31:30], atol=1e-3)


def test_a_clip_converts_to_every_form_and_its_markers_back(run):
    mocap.write(NEW[:7], "a.bvh")
    assert run("mocap convert a.bvh --resample 15 -o b.bvh -o b.csv -o b.png -o b.gif")[0] == 0
    assert run("mocap convert b.csv -o b.c3d")[0] == 0
    markers = mocap.read_markers("b.c3d")
    assert (markers.names, markers.fps) == (SKELETON.joint_names, 15)
    np.testing.assert_allclose(
        [markers.positions, mocap.read("b.bvh").positions()], [NEW[:7:2].positions()] * 2, atol=1e-3
    )
    assert Path("b.gif").read_bytes().startswith(b"GIF")


def test_tracking_converts_stated_units_and_keeps_the_takes_clock(run):
    points = 10 * NEW[:12].positions()[:, numbers(NEW, MARKERS)]
    mocap.write_markers(mocap.Markers(points, MARKERS, 30, "mm", start_time=7), "take.trc")
    status, printed = run(f"mocap track {STYLE} take.trc -o joints.trc")
    assert (status, "--scale 0.1" in printed, "states no unit" in printed) == (0, True, False)
    joints = mocap.read_markers("joints.trc")
    assert (joints.units, joints.start_time, joints.first_frame) == ("cm", 7, 211)
    assert joint_error(joints.positions, NEW[:12].positions()) < 3


def test_one_of_two_subjects_must_be_chosen(run):
    names = [f"{subject}:{name}" for subject in ("Ann", "Bob") for name in ("LASI", "RASI", "LKNE")]
    points = NEW.positions()[:, :6]
    mocap.write_markers(mocap.Markers(points, names, 30, "cm"), "two.c3d")
    for command in (f"track {STYLE} two.c3d -o a.bvh", f"calibrate {STYLE} two.c3d -o a.gplvm"):
        assert "several subjects: Ann, Bob. Choose one, as with --subject Ann" in run(f"mocap {command}")[0]
        assert "Choose from: Ann, Bob" in run(f"mocap {command} --subject Cy")[0]
    assert run("mocap convert two.c3d --subject Bob -o bob.c3d")[0] == 0
    assert mocap.read_markers("bob.c3d").names == names[3:]
    np.testing.assert_allclose(mocap.read_markers("bob.c3d").positions, points[:, 3:], atol=1e-4)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("mocap fit a.bvh bad.bvh -o out", "bad.bvh"),
        ("mocap fit none.bvh -o out", "No such file"),
        ("mocap pose {style} -o p.bvh", "nothing to aim at"),
        ("mocap pose {style} --target Head=1,2 -o p.bvh", "three numbers"),
        ("mocap pose {style} --target head=1,2,3 -o p.bvh", "Did you mean 'Head'"),
        ("mocap pose {table} --target Head=1,2,3 -o p.bvh", "not a style"),
        ("mocap track {style} m.csv -o p.fbx --joints A=Head", "End its name in"),
        ("mocap track {style} m.csv -o p.bvh", "not named after joints: A"),
        ("mocap track {style} m.csv -o p.bvh --joints B=Head", "Choose from: A"),
        ("mocap track {style} a.bvh -o a.bvh", "overwrite an input"),
        ("mocap track {style} m.csv -o p.bvh --calibrate --scale 2", "finds the units"),
        ("mocap calibrate {style} m.csv -o p.gplvm --joints B=Head", "Choose from: A"),
        ("mocap generate {style} -o p.bvh", "--seconds"),
        ("mocap generate {style} -o p.bvh --path m.csv", "columns x and z"),
        ("mocap keyframe {style} -o p.bvh --key a.bvh", "0=walk.bvh@12"),
        ("mocap keyframe {style} -o p.bvh --key 0=a.bvh@9", "from 0 to 2"),
        ("mocap convert m.csv -o m.bvh", "no skeleton"),
        ("mocap convert skips.csv -o m.c3d", "Row 5, column 'time'"),
        ("mocap convert flat.csv -o m.c3d", "lacks A.z"),
        ("mocap convert ms.csv -o m.c3d", "Give them in seconds"),
        ("mocap convert a.bvh --resample 1e9 -o b.bvh", "lower rate"),
        ("mocap fill a.bvh -o m.c3d", "is a clip"),
        ("transform {style} m.csv -o t.csv", "gplvm mocap"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(run, command, message):
    mocap.write(NEW[:3], "a.bvh")
    Path("bad.bvh").write_text("HIERARCHY\nROOT a\n{ OFFSET x")
    table = pd.DataFrame({"time": np.arange(6) / 30, "A.x": 1, "A.y": 2, "A.z": 3})
    tables = {"m": table, "skips": table.drop(3), "flat": table.drop(columns="A.z"), "ms": 1000 * table}
    for name, variant in tables.items():
        variant.to_csv(f"{name}.csv", index=False)
    before = contents(Path())
    assert message in run(command.format(style=STYLE, table=FIXTURES / "format-1" / "pca.gplvm"))[0]
    assert contents(Path()) == before


@pytest.mark.slow
def test_the_demo_tracks_a_walk_and_its_advice_works(run, data_folder, monkeypatch):
    monkeypatch.setenv("GPLVM_CACHE", str(data_folder / "mocap" / "cmu"))
    status, printed = run("demo mocap")
    assert (status, len(contents(Path("gplvm-demo")))) == (0, 7)
    assert run(printed.split("Try next: gplvm ")[1].replace("-o walk.gif", ""))[0] == 0
    assert joint_error(*(mocap.read(name).positions() for name in ("walk.bvh", "gplvm-demo/mocap.bvh"))) < 0.01
