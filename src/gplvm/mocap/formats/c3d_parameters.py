"""Reading and writing the header and parameters of a C3D file, in its three processors' ways of storing numbers.

Damage shows as a ValueError or an IndexError, which the reader explains.
"""

import math
import struct
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gplvm.io.text import decode

BLOCK = 512  # bytes. Sections start at blocks, which are numbered from 1.
MAGIC = 0x50  # the second byte of every file

INTEL = 84
DEC = 85  # which swaps the halves of a float, and to which the same bits mean a quarter as much
MIPS = 86  # which is big-endian

_PADDING = b" \0"
_TEXT = 0xFF  # the type of a parameter. The other types are the sizes of their numbers in bytes.
_FLOAT = 4
_TYPES = _TEXT, 1, 2, _FLOAT

_MAX_DIMENSION = 255  # of a parameter, and of the blocks that all parameters fill
_MAX_ENTRY = 2**15 - 1  # bytes

C3dParameters = dict[str, list]  # by GROUP:NAME, bytes or numbers
ParameterValue = str | list[str] | int | float | np.ndarray


class _Entry(NamedTuple):
    """A group or a parameter, as it is stored."""

    group: int  # negative in the entry that defines the group
    label: bytes
    is_locked: bool
    values: bytes  # with their type and shape. A group has none.
    description: bytes

    @property
    def name(self) -> str:
        return self.label.strip(_PADDING).decode("ascii", "replace").upper()  # as the format has it


class C3dHeader(NamedTuple):
    processor: int
    n_points: int
    n_analog_values: int  # in each frame
    first_frame: int
    last_frame: int
    scale: float  # of whole-number coordinates; negative if they are floats
    data_start: int  # in bytes
    rate: float

    @property
    def values_per_frame(self) -> int:
        """Each point has x, y, z and a residual."""
        return 4 * self.n_points + self.n_analog_values

    @property
    def frame_bytes(self) -> int:
        return self.values_per_frame * (4 if self.scale < 0 else 2)


def read_header(content: bytes) -> C3dHeader:
    """The first block starts with 16-bit words, among which the scale and the rate are 32-bit floats."""
    processor = _processor(content)
    words = np.frombuffer(content, f"{byte_order(processor)}u2", 9).tolist()
    _, n_points, n_analog_values, first_frame, last_frame, _, _, _, data_block = words
    scale, _, rate = decode_floats(content[12:24], processor).tolist()
    return C3dHeader(
        processor, n_points, n_analog_values, first_frame, last_frame, scale, block_start(data_block), rate
    )


def header_block(original: bytes, header: C3dHeader, analog_samples: int) -> bytearray:
    """The first block with these values, and all else as in the original. Analog samples are counted in one frame."""
    block = bytearray(original[:BLOCK])
    counts = [header.n_points, header.n_analog_values, header.first_frame, header.last_frame]
    block[2:10] = encode_words(counts, header.processor)
    block[12:16] = encode_floats(header.scale, header.processor)
    block[16:20] = encode_words([header.data_start // BLOCK + 1, analog_samples], header.processor)
    block[20:24] = encode_floats(header.rate, header.processor)
    return block


def whole_blocks(content: bytes) -> bytes:
    return content + bytes(-len(content) % BLOCK)


def block_start(block: int) -> int:
    return (block - 1) * BLOCK


def _processor(content: bytes) -> int:
    """The file's first byte is the block of its parameters, and the fourth byte of that is the processor."""
    processor = content[block_start(content[0]) + 3]
    if processor not in (INTEL, DEC, MIPS):
        raise ValueError("unknown processor")
    return processor


def byte_order(processor: int) -> str:
    return ">" if processor == MIPS else "<"


def decode_floats(data: bytes, processor: int) -> np.ndarray:
    if processor == DEC:
        data = _swap_halves(data)
    with np.errstate(invalid="ignore"):
        values = np.frombuffer(data, f"{byte_order(processor)}f4").astype(float)
        return values / 4 if processor == DEC else values


def encode_floats(values: ArrayLike, processor: int) -> bytes:
    if processor == DEC:
        return _swap_halves((4 * np.asarray(values)).astype("<f4").tobytes())
    return np.asarray(values).astype(f"{byte_order(processor)}f4").tobytes()


def encode_words(values: ArrayLike, processor: int) -> bytes:
    """Whole numbers in 16 bits, whether they are signed or not."""
    return np.asarray(values).astype(int).astype(f"{byte_order(processor)}u2").tobytes()


def _swap_halves(floats: bytes) -> bytes:
    return np.frombuffer(floats, "<u2").reshape(-1, 2)[:, ::-1].tobytes()


def read_parameters(content: bytes) -> C3dParameters:
    processor = _processor(content)
    entries = _read_entries(content)
    group_names = {-entry.group: entry.name for entry in entries if entry.group < 0}
    return {
        f"{group_names.get(entry.group)}:{entry.name}": _decode_values(entry.values, processor)
        for entry in entries
        if entry.group > 0
    }


def _read_entries(content: bytes) -> list[_Entry]:
    """Follow the linked list of groups and parameters.

    Each entry has the length of its name, its group's number, its name, and the distance to the next entry. A
    parameter then has its values. Last comes a description, after its length.
    """
    order = byte_order(_processor(content))
    entries: list[_Entry] = []
    start = block_start(content[0]) + 4
    while True:
        name_length, group = np.frombuffer(content, "i1", 2, start).tolist()
        if not name_length or not group:
            return entries
        link = start + 2 + abs(name_length)
        values = _stored_values(content, link + 2) if group > 0 else b""
        end = link + 2 + len(values)
        description = content[end + 1 : end + 1 + content[end]]
        entries.append(_Entry(group, content[start + 2 : link], name_length < 0, values, description))
        (distance,) = np.frombuffer(content, f"{order}u2", 1, link).tolist()
        if not distance:
            return entries
        start = link + distance


def _stored_values(content: bytes, offset: int) -> bytes:
    """A type, a number of dimensions, a shape, and the data."""
    kind = content[offset]
    start = offset + 2 + content[offset + 1]
    size = math.prod(content[offset + 2 : start]) * (1 if kind == _TEXT else kind)
    if kind not in _TYPES or start + size > len(content):
        raise ValueError("a parameter has no known type, or runs past the end")
    return content[offset : start + size]


def _decode_values(stored: bytes, processor: int) -> list:
    """Whole numbers are unsigned, as counts must be."""
    kind, n_dimensions = stored[:2]
    shape = stored[2 : 2 + n_dimensions]
    data = stored[2 + n_dimensions :]
    if kind == _TEXT:
        width = max(shape[0], 1) if shape else 1
        return [data[first : first + width].strip(_PADDING) for first in range(0, len(data), width)]
    if kind == _FLOAT:
        return decode_floats(data, processor).tolist()
    return np.frombuffer(data, f"{byte_order(processor)}u{kind}").tolist()


def parameter_section(content: bytes, changes: Mapping[str, ParameterValue]) -> bytes:
    """A file's parameters in whole blocks, with some changed or added by their GROUP:NAME."""
    processor = _processor(content)
    entries = {(entry.group, entry.name): entry for entry in _read_entries(content)}
    groups = {entry.name: -entry.group for entry in entries.values() if entry.group < 0}
    for key, value in changes.items():
        group_name, name = key.split(":")
        if group_name not in groups:
            groups[group_name] = min(set(range(1, 128)) - {abs(group) for group, _ in entries})
            entries[-groups[group_name], group_name] = _Entry(-groups[group_name], group_name.encode(), False, b"", b"")
        group = groups[group_name]
        entry = entries.get((group, name), _Entry(group, name.encode(), False, b"", b""))
        entries[group, name] = entry._replace(values=_encode_values(key, value, processor))

    records = []
    for entry in entries.values():
        body = entry.values + bytes([len(entry.description)]) + entry.description
        name_length = -len(entry.label) if entry.is_locked else len(entry.label)
        link = encode_words(len(body) + 2, processor)
        records.append(struct.pack("bb", name_length, entry.group) + entry.label + link + body)
    section = bytearray(whole_blocks(bytes([1, MAGIC, 0, processor]) + b"".join(records) + bytes(4)))
    section[2] = min(len(section) // BLOCK, _MAX_DIMENSION)
    return bytes(section)


def _encode_values(key: str, value: ParameterValue, processor: int) -> bytes:
    """The inverse of `_decode_values`. The first dimension is the one that varies fastest."""
    if isinstance(value, str):
        kind = _TEXT
        data = value.encode()
        shape: tuple[int, ...] = (len(data),)
    elif isinstance(value, list):
        kind = _TEXT
        width = max([1, *(len(text.encode()) for text in value)])
        data = b"".join(text.encode().ljust(width) for text in value)
        shape = width, len(value)
    else:
        array = np.asarray(value)
        kind = _FLOAT if array.dtype.kind == "f" else 2
        data = encode_floats(array, processor) if kind == _FLOAT else encode_words(array, processor)
        shape = array.shape[::-1]
    if max(shape, default=0) > _MAX_DIMENSION or len(data) > _MAX_ENTRY:
        raise ValueError(f"C3D cannot hold such long text in {key}. Shorten it, or write TRC.")
    return bytes([kind, len(shape), *shape]) + data


def strings(parameters: C3dParameters, name: str) -> list[str]:
    """A parameter's values as text. Only those that are used are decoded, since programs leave rubbish in others."""
    values = [value for value in parameters.get(name, []) if isinstance(value, bytes)]
    return [decode(value, f"The parameter {name}", errors="replace").content for value in values]


def first_number(parameters: C3dParameters, name: str) -> float:
    """A parameter's first value, or zero if it has no numbers."""
    return next((value for value in parameters.get(name, []) if not isinstance(value, bytes)), 0)
