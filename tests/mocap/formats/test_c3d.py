"""Markers in C3D files."""

import struct
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gplvm.mocap import Markers, read_markers, write_markers

c3d = pytest.importorskip("c3d")
ezc3d = pytest.importorskip("ezc3d")

POINTS = np.arange(1.0, 61).reshape(5, 3, 4)  # frames, points, and x, y, z with the residual's word
POINTS[1, 0, 3] = POINTS[4, 2, 3] = -1
POINTS[2, 2] = POINTS[3, 2] = 0
LOST = np.array([[0, 0], [1, 0], [0, 1], [0, 1], [0, 1]], bool)
PROCESSORS = {"Intel": 84, "DEC": 85, "MIPS": 86}


def laboratory_file(scale=-0.5, processor="Intel", *, repeats=1, count=None, rate=50, outputs="ANGLES"):
    """A file put together from the format's description: two markers around a joint angle, an analog and an event."""
    order = ">" if processor == "MIPS" else "<"
    dec = processor == "DEC"

    def floats(*values):
        words = [struct.pack(f"{order}f", 4 * value if dec else value) for value in values]
        return b"".join(word[2:] + word[:2] if dec else word for word in words)

    def whole(*values):
        return np.array(values, int).astype(f"{order}u2").tobytes()

    def record(group, name, body):
        return struct.pack("bb", len(name), group) + name.encode() + whole(len(body) + 3) + body + b"\0"

    frames = 5 * repeats
    parameters = [
        record(-1, "POINT", b""),
        record(1, "USED", b"\2\0" + whole(3)),
        record(1, "FRAMES", b"\4\0" + floats(frames) if count == "float" else b"\2\0" + whole(min(frames, 65535))),
        record(1, "DATA_START", b"\2\0" + whole(3)),
        record(1, "SCALE", b"\4\0" + floats(scale)),
        record(1, "RATE", b"\4\0" + floats(rate)),
        record(1, "UNITS", b"\xff\1\2cm"),
        record(1, "LABELS", b"\xff\2\4\3heelkneetoe "),
        record(1, outputs, b"\xff\2\4\1knee"),
        record(-2, "ANALOG", b""),
        record(2, "USED", b"\2\0" + whole(1)),
        record(2, "RATE", b"\4\0" + floats(100)),
        record(2, "GEN_SCALE", b"\4\0" + floats(1)),
        record(2, "SCALE", b"\4\1\1" + floats(2)),
        record(2, "OFFSET", b"\2\1\1" + whole(7)),
        record(2, "LABELS", b"\xff\2\3\1EMG"),
        record(-4, "EVENT", b""),
        record(4, "USED", b"\2\0" + whole(1)),
        record(4, "TIMES", b"\4\2\2\1" + floats(0, 0.26)),
    ]
    header = b"\2\x50" + whole(3, 2, 11, min(10 + frames, 65535), 0) + floats(scale) + whole(3, 2) + floats(rate)
    header = header.ljust(298, b"\0") + whole(12345, 1, 0) + floats(0.25)
    stored = POINTS / [scale, scale, scale, 1] if scale > 0 else POINTS
    analogs = POINTS[:, 1, :2]
    rows = np.hstack([stored.reshape(5, -1), analogs])
    data = (floats if scale < 0 else whole)(*rows.ravel()) * repeats
    if repeats > 1:
        data += bytes(-len(data) % 512)
    if count == "trial":
        parameters += [record(-3, "TRIAL", b""), record(3, "ACTUAL_START_FIELD", b"\2\1\2" + whole(11, 0))]
        parameters += [record(3, "ACTUAL_END_FIELD", b"\2\1\2" + whole(*divmod(10 + frames, 65536)[::-1]))]
    if count == "rotations":
        parameters += [record(-3, "ROTATION", b""), record(3, "DATA_START", b"\2\0" + whole(3 + len(data) // 512))]
        data += floats(1) * 1280
    blocks = [header, bytes([1, 0x50, 1, PROCESSORS[processor]]) + b"".join(parameters)]
    return b"".join(block.ljust(512, b"\0") for block in blocks) + data


@pytest.fixture
def path(tmp_path):
    return tmp_path / "take.c3d"


@pytest.mark.parametrize("scale", [-0.5, 0.5], ids=["floats", "integers"])
@pytest.mark.parametrize("processor", ["Intel", "DEC"])
def test_filling_changes_nothing_but_the_gaps(scale, processor, path):
    before = laboratory_file(scale, processor)
    path.write_bytes(before)
    markers = read_markers(path)
    assert (markers.names, markers.fps, markers.units) == (["heel", "toe"], 50, "cm")
    assert_array_equal(markers.positions, np.where(LOST[..., None], np.nan, POINTS[:, [0, 2], :3]))

    markers.positions[[1, 2], [0, 1]] = [[-1.5, 2, 300], [4, 5, 6]]
    write_markers(markers, path)
    data = ezc3d.c3d(str(path))["data"]
    assert_array_equal(data["points"][:3, [0, 2]].T, markers.positions)
    assert_array_equal(np.sign(data["meta_points"]["residuals"][0, [0, 2]].T[LOST]), [0, 0, -1, -1])
    changed = np.flatnonzero(np.frombuffer(before, "u1") != np.frombuffer(path.read_bytes(), "u1"))
    frames, words = np.divmod((changed - 1024) // (4 if scale < 0 else 2), 14)
    assert set(zip(frames, words // 4, strict=True)) == {(1, 0), (2, 2), (3, 2), (4, 2)}


@pytest.mark.filterwarnings("ignore::UserWarning:c3d")  # of the optional parameters that the file lacks
@pytest.mark.parametrize("scale", [-0.5, 0.5], ids=["floats", "integers"])
@pytest.mark.parametrize("goal", [[-1.5, 2, 300], [5e4, 0.25, -7e4]], ids=["in place", "rescaled"])
def test_a_big_endian_file_is_read_and_revised(scale, goal, path):
    """ezc3d cannot read these, so the judge is py-c3d."""
    path.write_bytes(laboratory_file(scale, "MIPS"))
    markers = read_markers(path)
    assert (markers.names, markers.fps, markers.units, markers.first_frame) == (["heel", "toe"], 50, "cm", 11)
    assert_array_equal(markers.positions, np.where(LOST[..., None], np.nan, POINTS[:, [0, 2], :3]))
    markers.positions[1, 0] = goal
    write_markers(markers, path)
    with path.open("rb") as handle:
        _, points, analogs = map(np.array, zip(*c3d.Reader(handle).read_frames(), strict=True))
    assert_array_equal(np.where(points[..., 3:4] < 0, np.nan, points[..., :3])[:, [0, 2]], markers.positions)
    assert_array_equal(analogs[:, 0], 2 * (POINTS[:, 1, :2] - 7))


@pytest.mark.parametrize("count", [None, "float", "trial", "rotations"])
@pytest.mark.parametrize("repeats", [3, 14_000])
def test_every_frame_is_read_however_they_are_counted(count, repeats, path):
    path.write_bytes(laboratory_file(repeats=repeats, count=count))
    markers = read_markers(path)
    once = np.where(LOST[..., None], np.nan, POINTS[:, [0, 2], :3])
    assert_array_equal(markers.positions, np.tile(once, (repeats, 1, 1)))
    markers.positions[-1] = 7
    write_markers(markers, path)
    assert_array_equal(read_markers(path).positions, markers.positions)


def test_reactions_a_latin_1_label_and_no_rate(path):
    path.write_bytes(laboratory_file(rate=0, outputs="REACTIONS").replace(b"heel", b"h\xe9el"))
    with pytest.raises(ValueError, match="--fps"):
        read_markers(path)
    markers = read_markers(path, fps=25)
    assert (markers.names, markers.fps) == (["héel", "toe"], 25)


def as_others_read(path):
    """The first frame's number, the rates, the analog signal and the events' times, by ezc3d."""
    file = ezc3d.c3d(str(path))
    parameters = file["parameters"]
    return {
        "first frame": file["header"]["points"]["first_frame"] + 1,
        "rates": [parameters[group]["RATE"]["value"][0] for group in ("POINT", "ANALOG")],
        "analog": file["data"]["analogs"].ravel().tolist(),
        "events": np.round(
            [file["header"]["events"]["events_time"][0], parameters["EVENT"]["TIMES"]["value"][1, 0]], 5
        ).tolist(),
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("processor", ["Intel", "DEC"])
def test_whole_numbers_are_rescaled_for_a_marker_beyond_their_range(processor, path):
    path.write_bytes(laboratory_file(0.5, processor))
    before = as_others_read(path)
    markers = read_markers(path)
    markers.positions[1, 0] = [5e4, 0.25, -7e4]
    write_markers(markers, path)
    assert_array_equal(read_markers(path).positions, markers.positions)
    assert_array_equal(ezc3d.c3d(str(path))["data"]["points"][:3, [0, 2]].T, markers.positions)
    assert as_others_read(path) == before


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [-0.5, 0.5])
def test_at_an_overruled_rate_analogs_and_events_stay_on_their_frames(scale, path):
    path.write_bytes(laboratory_file(scale))
    before = as_others_read(path)
    assert read_markers(path).start_time == 0.2
    write_markers(read_markers(path, fps=25), path)
    assert as_others_read(path) == before | {"rates": [25, 50], "events": [0.5, 0.52]}
    assert read_markers(path).start_time == 0.4


@pytest.mark.filterwarnings("error")
def test_a_take_that_is_resampled_cropped_or_renamed_keeps_its_analogs_in_step(path):
    path.write_bytes(laboratory_file(repeats=2))
    before = as_others_read(path)
    markers = read_markers(path)
    write_markers(replace(markers, positions=markers.positions[::2], fps=25), path)
    assert as_others_read(path) == before | {"first frame": 6, "rates": [25, 100]}
    write_markers(replace(markers, positions=markers.positions[3:7], start_time=markers.times[3]), path)
    assert as_others_read(path) == before | {"first frame": 14, "analog": before["analog"][6:14]}
    write_markers(replace(markers, positions=markers.positions[:, [1, 0, 0]], names=["toe", "heel", "new"]), path)
    assert as_others_read(path) == before
    assert ezc3d.c3d(str(path))["parameters"]["POINT"]["LABELS"]["value"] == ["toe", "heel", "new", "knee"]
    assert_array_equal(read_markers(path).positions, markers.positions[:, [1, 0, 0]])


def test_what_cannot_be_kept_gets_a_warning(path):
    path.write_bytes(laboratory_file(0.5))
    markers = read_markers(path)
    with pytest.warns(UserWarning, match="analog channels and events stay in the original"):
        write_markers(markers, path.with_suffix(".trc"))
    with pytest.warns(UserWarning, match="without its analog channels.*set start_time"):
        write_markers(replace(markers, positions=markers.positions[2:]), path)
    assert_array_equal(read_markers(path).positions, markers.positions[2:])


def test_markers_go_back_to_the_unit_of_their_force_plates(path):
    file = ezc3d.c3d()
    for name, value in {"RATE": [50], "LABELS": ["a"], "UNITS": ["mm"]}.items():
        file["parameters"]["POINT"][name]["value"] = value
    file.add_parameter("FORCE_PLATFORM", "USED", [1])
    file["data"]["points"] = np.full((3, 1, 4), 500.0)
    file.write(str(path))
    markers = read_markers(path)
    with pytest.warns(UserWarning, match="is in mm, not m, as its force plates are"):
        write_markers(replace(markers, positions=markers.positions / 1000, units="m"), path)
    assert (read_markers(path).units, read_markers(path).positions.max()) == ("mm", 500)


def test_frame_numbers_may_pass_the_headers_sixteen_bits(path):
    write_markers(Markers(np.ones((5, 1, 3)), ["a"], 100, "m", start_time=2000), path)
    assert read_markers(path).frame_numbers.tolist() == list(range(200_001, 200_006))
    assert ezc3d.c3d(str(path))["data"]["points"].shape[2] == 5


@pytest.mark.parametrize("start", [-1.5, 0.123])
def test_a_clock_between_frames_or_before_zero_is_kept_with_a_warning(start, path):
    with pytest.warns(UserWarning, match="other programs will start"):
        write_markers(Markers(np.ones((5, 1, 3)), ["a"], 100, "m", start_time=start), path)
    assert read_markers(path).start_time == pytest.approx(start)


@pytest.mark.parametrize(("frames", "count"), [(1, 2), (3, 300), (70_000, 1)])
def test_plain_arrays_round_trip(frames, count, tmp_path):
    positions = np.random.default_rng(0).normal(size=(frames, count, 3))
    positions[0, 0, 1] = np.nan
    markers = Markers(positions, [f"Zoë:{n}" for n in range(count)], 59.94, "m")
    path = tmp_path / "new.C3D"
    write_markers(markers, path)
    again = read_markers(path)
    assert_allclose(again.positions, markers.positions, rtol=1e-6)
    assert np.isnan(again.positions[0, 0]).all()
    assert (again.names, again.fps, again.units) == (markers.names, pytest.approx(59.94), "m")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda _: b"", "not a C3D file"),
        (lambda _: b"x,y,z\n" * 500, "not a C3D file"),
        (lambda content: content[:-60], "damaged or cut short"),
        (lambda content: content[:516] + b"\xf7" * 508 + content[1024:], "damaged or cut short"),
        (lambda content: content.replace(b"\4\1\1", b"\3\1\1"), "damaged or cut short"),
        (lambda content: content.replace(b"\2\4\3heelk", b"\7" + b"\xff" * 7), "damaged or cut short"),
    ],
)
def test_a_bad_file_is_an_error_and_not_a_crash(spoil, message, path):
    path.write_bytes(spoil(laboratory_file()))
    with pytest.raises(ValueError, match=f"take.c3d is {message}"):
        read_markers(path)


def test_bad_markers_are_refused(path):
    with pytest.raises(ValueError, match="a name for each marker"):
        Markers(np.ones((5, 2, 3)), ["a"], 100)
    with pytest.raises(ValueError, match="Use NaN"):
        Markers(np.full((5, 1, 3), np.inf), ["a"], 100)
    with pytest.raises(ValueError, match="as C3D, TRC or CSV"):
        write_markers(Markers(np.ones((5, 1, 3)), ["a"], 100), path.with_suffix(".bvh"))
    with pytest.raises(ValueError, match="long text in POINT:LABELS"):
        write_markers(Markers(np.ones((5, 1, 3)), ["a" * 300], 100, "m"), path)


def test_a_published_recording_keeps_its_analogs(data_folder, path):
    original = data_folder / "mocap/c3d/markers_analogs.c3d"
    markers = read_markers(original)
    assert (markers.positions.shape, markers.fps, markers.units) == ((580, 51, 3), 100, "mm")
    assert np.isnan(markers.positions[..., 0]).sum() == 305
    assert_array_equal(markers.positions, ezc3d.c3d(str(original))["data"]["points"][:3].T)
    filled = np.nan_to_num(markers.positions, nan=7)
    write_markers(replace(markers, positions=filled), path)
    before, after = (ezc3d.c3d(str(file))["data"] for file in (original, path))
    assert_array_equal(after["points"][:3].T, filled)
    assert_array_equal(after["analogs"], before["analogs"])
    write_markers(replace(markers, positions=filled[::2], fps=50), path)
    assert_array_equal(ezc3d.c3d(str(path))["data"]["analogs"], before["analogs"])
