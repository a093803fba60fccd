"""Files that are damaged, foreign or newer are refused with an error that says so."""

import json
import pickle
from io import BytesIO
from itertools import product

import numpy as np
import pytest

from gplvm import PPCA, load, save
from gplvm.io.models.archive import read
from gplvm.runtime import npz
from tests.support.common import FIXTURES, sheet

DAMAGED = "is damaged, or is not a gplvm model"
# A constant column has no skill, training rows have missing values, and too few runs give no held-out errors.
MAY_HOLD_NAN = "_timeline.values", "_floors", "timescales_", "periods_", "checks.columns", "_rows", "_rmse"
SHARE_THEIR_LAST_AXIS = "weights", "group", "embedding_", "varying", "loadings", "owner", "directions"


@pytest.fixture
def saved(tmp_path):
    save(PPCA().fit(sheet()[0]), tmp_path / "model.gplvm")
    return tmp_path / "model.gplvm"


def flip(contents, position, bits):
    return contents[:position] + bytes([contents[position] ^ bits]) + contents[position + 1 :]


def rewrite(path, changes, write=np.savez):
    file = BytesIO()
    write(file, **dict(np.load(path)) | changes)
    return file


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[:-1],
        lambda data: data[:400] + b"?" + data[401:],
        lambda _: b"",
        lambda _: b"a,b\n1,2\n",
        lambda _: pickle.dumps(PPCA()),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(ValueError, match=DAMAGED):
        load(saved)


def test_no_flipped_byte_gives_another_error_or_another_model(saved):
    original = saved.read_bytes()
    expected = vars(load(saved))
    for position in np.random.default_rng(0).integers(len(original), size=300):
        try:
            np.testing.assert_equal(vars(read(BytesIO(flip(original, position, 0x41)), "file")), expected)
        except ValueError as error:
            assert "is damaged" in str(error)


def test_every_flipped_bit_in_a_large_arrays_header_is_refused(saved):
    """Its checksum is at stake only if it is read to its end, which a header with a smaller shape would prevent."""
    save(PPCA().fit(sheet(2000)[0]), saved)
    original = saved.read_bytes()
    first = original.index(b"\x93NUMPY", original.index(b"embedding_.npy"))
    for position, bit in product(range(first, first + 80), range(8)):
        with pytest.raises(ValueError, match=DAMAGED):
            read(BytesIO(flip(original, position, 1 << bit)), "file")


def spoilt_versions(name, array):
    """Arrays that no sound file could hold under this name."""
    if name.endswith(("ings", "mean", "_")):
        yield array[..., None, None]
        yield array.astype(str)
    if array.dtype.kind == "f" and array.size and not name.endswith(MAY_HOLD_NAN):
        with_nan = array.copy()
        with_nan.flat[0] = np.nan
        yield with_nan
    has_free_rank = name.endswith("screen.mixture.loadings")  # no other array says how many factors it has
    if name.endswith(SHARE_THEIR_LAST_AXIS) and not has_free_rank:
        yield array[..., :-1]
    if name.endswith(("group", "owner")):
        yield array + 1000


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/*.gplvm")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_an_array_that_is_not_a_number_or_is_misshapen_is_refused(path, monkeypatch):
    header, arrays = npz.read(BytesIO(path.read_bytes()), "file")
    monkeypatch.setattr(npz, "read", lambda contents, _: (header, contents))  # spares writing each archive
    read(arrays, "file")
    for name, array in arrays.items():
        for spoilt in spoilt_versions(name, array):
            with pytest.raises(ValueError, match=DAMAGED):
                read(arrays | {name: spoilt}, name)


def test_a_small_file_that_would_expand_hugely_is_refused_unread(saved, monkeypatch):
    file = rewrite(saved, {"padding": np.zeros(60_000_000, np.uint8)}, np.savez_compressed)
    assert read(rewrite(saved, {}, np.savez_compressed), "file").n_components == 2
    monkeypatch.delattr("zipfile.ZipFile.open")
    with pytest.raises(ValueError, match=r"expand from 0\.\d MB to 60 MB, and the limit is 20 times its size plus 50"):
        read(file, "file")


@pytest.mark.parametrize(("change", "message"), [({"version": 99}, "Upgrade gplvm"), ({"class": "Popen"}, "damaged")])
def test_a_newer_file_or_an_unknown_class_is_refused(saved, change, message):
    header = json.dumps(json.loads(np.load(saved)["header"].tobytes()) | change)
    with pytest.raises(ValueError, match=message):
        read(rewrite(saved, {"header": np.frombuffer(header.encode(), np.uint8)}), "file")
