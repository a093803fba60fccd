"""Compiled programs, kept on disk between processes. Whatever goes wrong here costs only the time to compile again.

A file holds a checksum, and then machine code. So the folder must belong to this user, and be closed to all others.
"""

import os
import pickle
import platform
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile

import jax
import jaxlib
import numpy as np
import platformdirs
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jax.stages import Compiled

MOST_BYTES = 200_000_000  # several hundred programs
_SUFFIX = ".program"
# Read on import, since the files may be upgraded later under a process that still runs the old ones.
_FILES = sorted(Path(__file__).parents[1].rglob("*.py"))
_SOURCE = sha256(b"".join(path.read_bytes() for path in _FILES)).hexdigest()


def folder() -> Path | None:
    """Where programs are kept, or None if the user has turned that off or the place is not private."""
    given = os.environ.get("GPLVM_COMPILE_CACHE", platformdirs.user_cache_dir("gplvm"))
    if given in ("", "off") or not _FILES:
        return None
    path = Path(given).expanduser() / "programs"
    try:
        path.mkdir(0o700, parents=True, exist_ok=True)
        status = path.stat()
    except OSError:
        return None
    return path if os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o077) else None


def fetch(description: str, build: Callable[[], Compiled]) -> Compiled:
    """The program of this description: from its file if that is sound, and else newly built and stored."""
    if (place := folder()) is None:
        return build()
    path = place / (sha256((_environment() + description).encode()).hexdigest() + _SUFFIX)
    # JAX promises no particular errors here, and none is worth failing for.
    with suppress(Exception):
        return _read(path)
    program = build()
    with suppress(Exception):
        _write(path, program)
        _trim(place)
    return program


def _read(path: Path) -> Compiled:
    contents = path.read_bytes()
    if _checksum(path, contents[32:]) != contents[:32]:
        raise ValueError(f"{path} is damaged")
    _link_lapack()
    program = deserialize_and_load(*pickle.loads(contents[32:]))
    with suppress(OSError):
        os.utime(path)
    return program


def _write(path: Path, program: Compiled) -> None:
    """Another process sees the whole file or none. A draft that a crash leaves is trimmed like any program."""
    contents = pickle.dumps(serialize(program))
    with NamedTemporaryFile(dir=path.parent, suffix=_SUFFIX, delete=False) as draft:
        draft.write(_checksum(path, contents) + contents)
    Path(draft.name).replace(path)


def _checksum(path: Path, contents: bytes) -> bytes:
    return sha256(path.name.encode() + contents).digest()


def _trim(place: Path) -> None:
    """Delete the programs that were used longest ago, until the rest are within the limit."""
    total = 0
    for status, path in sorted(((p.stat(), p) for p in place.glob("*" + _SUFFIX)), key=lambda pair: -pair[0].st_mtime):
        if (total := total + status.st_size) > MOST_BYTES:
            path.unlink(missing_ok=True)


@cache
def _environment() -> str:
    """All but its arguments that decides a program: this package's source, the compiler and the processor."""
    versions = platform.python_version(), np.__version__, jax.__version__, jaxlib.__version__, version("optax")
    device, listing = jax.devices()[0], Path("/proc/cpuinfo")  # the machines of a cluster share a home, but differ
    features = re.findall(r"^(?:flags|Features)\b.*", listing.read_text() if listing.exists() else "", re.MULTILINE)[:1]
    machine = platform.system(), platform.machine(), features, device.device_kind, device.client.platform_version
    return repr((_SOURCE, versions, machine, os.cpu_count(), os.environ.get("XLA_FLAGS")))


@cache
def _link_lapack() -> None:
    """JAX finds LAPACK when it first lowers a factorisation. A stored program that ran before that would crash."""
    jax.jit(jax.lax.linalg.cholesky).lower(np.eye(2))
