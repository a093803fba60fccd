"""How much memory this process may take."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import psutil

_PROCESS = Path("/proc/self")
_LIMITS = "memory.max", "memory.high", "memory.limit_in_bytes"  # the last is of cgroup v1


def available() -> float:
    """The bytes that this process could still take: what the machine has free, within the limits of its cgroups."""
    return max(0, min([psutil.virtual_memory().available, *(room for group in _groups() for room in _rooms(group))]))


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"


def _groups() -> Iterator[Path]:
    """The folders of this process's cgroups, v2 and v1, and of their ancestors as far up as is mounted."""
    for controllers, path in re.findall(r"^\d+:(|[^:\n]*\bmemory\b[^:\n]*):(.+)", _read(_PROCESS / "cgroup"), re.M):
        kind = r"cgroup \S+ \S*\bmemory\b" if controllers else "cgroup2 "
        for mount in re.findall(rf"^\S+ \S+ \S+ (\S+) (\S+) .* - {kind}", _read(_PROCESS / "mountinfo"), re.M):
            root, top = (re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), name) for name in mount)
            if Path(path).is_relative_to(root) and ".." not in (own := Path(path).relative_to(root)).parts:
                yield from (top / group for group in (own, *own.parents))


def _rooms(group: Path) -> Iterator[int]:
    """What is left of each limit, after all the group's processes. Cached files can be dropped, so do not count."""
    stat = {name: int(size) for name, size in re.findall(r"(\w+) (\d+)", _read(group / "memory.stat"))}
    texts = (_read(group / name).strip() for name in _LIMITS)
    inherited = [stat[name] for name in stat if name == "hierarchical_memory_limit"]  # from beyond what is mounted
    held = stat.get("anon", stat.get("total_rss", 0)) + stat.get("total_shmem", stat.get("shmem", 0))
    for limit in [*(int(text) for text in texts if text.isdigit()), *inherited]:
        own = psutil.Process().memory_info()  # the shared pages include those of mapped files
        yield limit - (held or own.rss - own.shared)


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
