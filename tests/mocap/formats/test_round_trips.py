"""Takes keep their positions, clock, units and gaps between formats, as we and as others read them."""

import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gplvm import mocap

c3d = pytest.importorskip("c3d")
ezc3d = pytest.importorskip("ezc3d")
trc = pytest.importorskip("trc")

METRES = {"mm": 0.001, "cm": 0.01, "m": 1}
FORMATS = ["c3d", "trc", "csv"]


def random_take(seed):
    """With gaps, and at times a marker that is never seen, a frame with none, or one exactly at the origin."""
    rng = np.random.default_rng(seed)
    units = rng.choice(list(METRES))
    fps = rng.choice([25, 30000 / 1001, 59.94, 60, 100, 120, 250, 1000])
    positions = rng.uniform(-3, 3, (rng.integers(2, 30), rng.integers(1, 5), 3)) / METRES[units]
    positions[rng.random(positions.shape[:2]) < 0.2] = np.nan
    if rng.random() < 0.3:
        positions[:, -1] = np.nan
    if rng.random() < 0.4:
        positions[rng.choice([0, -1])] = np.nan
    positions[1, 0] = rng.choice([0, 1 / METRES[units]])
    names = ["Zoë:LASI", "R.Heel", "toe 2", "*3"][: positions.shape[1]]
    return mocap.Markers(positions, names, fps, units, start_time=rng.choice([0, 704, 40_000]) / fps)


def read_by_others(path):
    """The positions in metres, the times, and the frame numbers."""
    if path.suffix == ".csv":
        table = pd.read_csv(path)
        positions = table.filter(regex=r"\.[xyz]$").to_numpy().reshape(len(table), -1, 3)
        return METRES[table.units[0]] * positions, table.time, table.frame
    if path.suffix == ".trc":
        file = trc.TRCData()
        file.load(path)
        table = pd.read_csv(path, sep="\t", skiprows=6, header=None).to_numpy()
        return METRES[file["Units"]] * table[:, 2:].reshape(len(table), -1, 3), file["Time"], file["Frame#"]
    with path.open("rb") as handle, warnings.catch_warnings(action="ignore"):  # that there are no analog channels
        reader = c3d.Reader(handle)
        numbers, points, _ = map(np.array, zip(*reader.read_frames(), strict=True))
        units = reader.get("POINT:UNITS").string_value
    positions = np.where(points[..., 3:4] < 0, np.nan, points[..., :3])
    assert_array_equal(ezc3d.c3d(str(path))["data"]["points"][:3].T, positions)
    return METRES[units] * positions, (numbers - 1) / float(reader.point_rate), numbers


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_markers_survive_every_pair_of_formats(seed, tmp_path):
    take = random_take(seed)
    for first, second in product(FORMATS, repeat=2):
        mocap.write_markers(take, tmp_path / f"a.{first}")
        path = tmp_path / f"b.{second}"
        mocap.write_markers(mocap.read_markers(tmp_path / f"a.{first}"), path)
        again = mocap.read_markers(path)
        assert (again.names, again.units) == (take.names, take.units)
        ours = METRES[again.units] * again.positions, again.times, again.frame_numbers
        for positions, times, numbers in (ours, read_by_others(path)):
            assert_allclose(positions, METRES[take.units] * take.positions, rtol=0, atol=2e-6)  # NaN must match too
            assert_allclose(times, take.times, rtol=2e-7, atol=2e-6)  # C3D has the rate in 32 bits
            assert_array_equal(numbers, take.frame_numbers)


POINTS = np.random.default_rng(0).uniform(200, 1500, (40, 2, 3)).round(2)
TIMES = np.arange(40) / 60


def trc_file(settings="60\t60\t40\t2\tmm\t60\t1\t40", numbers=range(1, 41), times=TIMES, points=POINTS):
    rows = [
        "\t".join([str(number), f"{time:.4f}", *map(str, frame.ravel())])
        for number, time, frame in zip(numbers, times, points, strict=True)
    ]
    headings = [
        "PathFileType\t4\t(X/Y/Z)\ta.trc",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits\tOrigDataRate\tOrigDataStartFrame\tOrigNumFrames",
        settings,
        "Frame#\tTime\tA\t\t\tB\t\t",
        "\t\tX1\tY1\tZ1\tX2\tY2\tZ2",
        "",
    ]
    return "\n".join(headings + rows) + "\n"


def read(text, folder, name="a.trc", **options):
    (folder / name).write_text(text)
    return mocap.read_markers(folder / name, **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        trc_file("60\t\t60\t\t40\t\t2\t\tmm\t60\t1\t40"),
        trc_file("60.00  60.00  40  2  Millimeters  60.00  1  40"),
        trc_file().replace("\t", ","),
        trc_file().replace("\t", ";").replace(".", ","),
        trc_file("60,00\t60,00\t40\t2\tmm\t60,00\t1\t40").replace("\t", " "),
        trc_file().replace("\t", "\t\t"),
        trc_file().replace("\t\tX1\tY1\tZ1\tX2\tY2\tZ2\n", ""),
        trc_file(times=np.zeros(40)),
        trc_file(times=np.arange(40) / 0.06),
        trc_file(times=(np.arange(40) / 60).round(2)),
    ],
    ids=["padded", "spelt", "commas", "german", "spaces", "doubled", "no axes", "no times", "milliseconds", "coarse"],
)
def test_dialects_of_trc_are_read_alike(text, tmp_path):
    take = read(text, tmp_path)
    assert (take.names, take.fps, take.units, take.start_time) == (["A", "B"], 60, "mm", 0)
    assert_array_equal(take.positions, POINTS)


@pytest.mark.parametrize("step", [1, 10])
def test_a_thinned_take_has_the_rate_of_its_times(step, tmp_path, recwarn):
    numbers = 1 + step * np.arange(40)
    take = read(trc_file("250\t250\t40\t2\tmm\t250\t1\t40", numbers, np.arange(40) / 25), tmp_path)
    assert take.fps == 25
    assert_array_equal(take.frame_numbers, numbers)
    assert ["its times show 25" in str(warning.message) for warning in recwarn] == ([True] if step == 1 else [])


@pytest.mark.filterwarnings("ignore:.*frames are stated")
def test_frames_that_were_dropped_and_renumbered_are_lost_at_their_times(tmp_path):
    frames = np.r_[0:20, 25:45]
    take = read(trc_file(times=frames / 60), tmp_path)
    assert take.fps == 60
    assert_array_equal(take.positions[frames], POINTS)
    assert np.isnan(take.positions[20:25]).all()


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("sentinel", [0, 9999999.0])
def test_a_cropped_take_with_sentinels_is_filled_on_its_own_clock(sentinel, suffix, run):
    truth = POINTS[0] + np.arange(40)[:, None, None] * [15.0, 0, 0]
    points = truth.copy()
    points[10:16, 1] = sentinel
    Path("a.trc").write_text(trc_file(numbers=range(185, 225), times=np.arange(184, 224) / 60, points=points))
    assert run(f"mocap fill a.trc -o b.{suffix}") == (0, f"Filled 6 of 6 lost points, and wrote b.{suffix}\n")
    positions, times, numbers = read_by_others(Path(f"b.{suffix}"))
    assert_allclose(1000 * positions, truth, atol=0.01)
    assert_allclose(times, np.arange(184, 224) / 60, atol=1e-6)
    assert_array_equal(numbers, range(185, 225))


def test_an_early_export_from_motive_has_no_titles_to_its_rows(tmp_path):
    text = """Format Version,1.21,Take Name,a,Export Frame Rate,120.000000,Length Units,Meters

,,Marker,Marker,Marker,Rigid Body Marker,Rigid Body Marker,Rigid Body Marker
,,Set:A,Set:A,Set:A,Box:1,Box:1,Box:1
,,"1","1","1","2","2","2"
,,Position,Position,Position,Position,Position,Position
Frame,Time,X,Y,Z,X,Y,Z
240,2.000000,1,2,3,9,9,9
241,2.008333,0,0,0,9,9,9
"""
    take = read(text, tmp_path, "a.csv")
    assert (take.names, take.fps, take.units, take.start_time, take.first_frame) == (["Set:A"], 120, "m", 2, 240)
    assert_array_equal(take.positions, [[[1, 2, 3]], [[np.nan] * 3]])


def test_a_unit_is_stated_or_else_guessed_aloud(run):
    Path("a.csv").write_text("time,a.x,a.y,a.z,b.x,b.y,b.z\n0,0.1,0.2,0.3,1,1.2,0.4\n0.01,0,0,0,1,1.2,0.4\n")
    assert mocap.read_markers("a.csv").units is None
    assert "taken to be m. State the unit with --units" in run("mocap convert a.csv -o b.trc")[1]
    assert mocap.read_markers("b.trc").units == "m"
    assert np.isnan(mocap.read_markers("b.trc").positions[1, 0]).all()
    assert "taken to be" not in run("mocap convert a.csv --units Centimetres -o c.trc")[1]
    assert mocap.read_markers("c.trc").units == "cm"
    assert "states the unit cm, but is read as m" in run("mocap convert c.trc --units m -o d.c3d")[1]
    assert "'furlong' is not known" in run("mocap convert a.csv --units furlong -o e.trc")[0]
