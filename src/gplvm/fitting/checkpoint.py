"""The state of an unfinished fit, kept in a file so that the fit can go on after it is killed.

A fit is a series of named stages. Each gives its state as a tree of arrays, and beside it the same tree of `key`s,
which are the arrays' names in the file. The file also holds the fit's identity, which is its settings and digests of
its data, so that no other fit goes on from it.
"""

import time
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import jax

from gplvm.fitting import checkpoint_migrations
from gplvm.fitting.checkpoint_migrations import Stages
from gplvm.runtime import npz
from gplvm.runtime.atomic import replacing
from gplvm.runtime.progress import Monitor

_VERSION = 4
_LEAST_SECONDS_BETWEEN_WRITES = 10.0
_LEAST_FITTING_PER_WRITING = 20  # as a ratio of times, so that writing a large state slows a fit by at most 5%
_ADVICE = "It was left as it is. Name another file as the checkpoint, or delete this one to start afresh."


class AnotherFitError(ValueError):
    """A checkpoint is from other data or settings."""


def key(name: str) -> Any:
    """Return an array's name in the file, typed as `Any` so that it can fill an array's field in a tree of keys."""
    return name


class _Contents(NamedTuple):
    """What an earlier process left in the file."""

    identity: dict[str, str]  # each setting or digest, as text
    stages: Stages
    equivalents: dict[str, str]  # a second value that is accepted for a setting


class _TrackedStage(NamedTuple):
    keys: Any
    current_state: Callable[[], Any]


class Checkpoint:
    """Restores the stages that a file holds, and writes those of the running fit. Without a path, it does neither."""

    def __init__(self, path: str | PathLike[str] | None) -> None:
        self._path = None if path is None else Path(path)
        self._earlier = _read(self._path) if self._path and self._path.exists() else _Contents({}, {}, {})
        self._identity = self._earlier.identity
        self._tracked: dict[str, _TrackedStage] = {}
        self._next_write = 0.0

    def claim(self, describe: Callable[[], dict[str, str]]) -> None:
        """Refuse a file that is from another fit. Then write at once, so that an unwritable path fails early.

        `describe` gives this fit's identity. That reads all the data, so it is called only if there is a path.
        """
        identity = describe() if self._path else {}
        different = [
            name
            for name, earlier in self._earlier.identity.items()
            if identity.get(name) not in (earlier, self._earlier.equivalents.get(name, earlier))
        ]
        if different:
            listed = ", ".join(different)
            raise AnotherFitError(f"{self._path} is from another fit, which differs in: {listed}. {_ADVICE}")
        self._identity = identity
        self.reached(milestone=True)

    def agrees(self, setting: str, value: Any) -> bool:
        """Whether the fit's recorded identity has this value for the setting."""
        return self._identity.get(setting) == repr(value)

    def has(self, stage: str) -> bool:
        """Whether an earlier process reached this stage."""
        return stage in self._earlier.stages

    def restore(self, stage: str, keys: Any, fresh: Any = None) -> Any:
        """The saved state, with None for any array that it lacks. If the stage was not reached, `fresh`."""
        if not self.has(stage):
            return fresh
        return jax.tree.map(self._earlier.stages[stage].get, keys)

    def track(self, stage: str, keys: Any, state: Callable[[], Any]) -> None:
        """From now on, save what `state` returns as this stage, under these keys."""
        self._tracked[stage] = _TrackedStage(keys, state)

    def reached(self, *, milestone: bool = False) -> None:
        """Mark a point from which the fit could resume, and write the file if it is a milestone or a write is due."""
        if self._path is None or jax.process_index() != 0:
            return
        began = time.monotonic()
        if not milestone and began < self._next_write:
            return
        self._write(self._path)
        ended = time.monotonic()
        self._next_write = ended + max(_LEAST_SECONDS_BETWEEN_WRITES, _LEAST_FITTING_PER_WRITING * (ended - began))

    def _write(self, path: Path) -> None:
        stages = dict(self._earlier.stages)
        for stage, tracked in self._tracked.items():
            by_key: dict[str, Any] = {}
            # Walk the two trees together, and store each array under its key.
            jax.tree.map(by_key.setdefault, tracked.keys, tracked.current_state())
            stages[stage] = {name: array for name, array in by_key.items() if array is not None}

        header = {
            "checkpoint": _VERSION,
            "identity": self._identity,
            "stages": {stage: list(state) for stage, state in stages.items()},
        }
        arrays = {f"{stage}.{name}": array for stage, state in stages.items() for name, array in state.items()}
        with replacing(path) as (draft,), draft.open("wb") as file:
            npz.write(file, header, arrays)


class Journal(NamedTuple):
    """The progress monitor and the checkpoint, which every stage of a fit is given."""

    monitor: Monitor
    checkpoint: Checkpoint


def _read(path: Path) -> _Contents:
    try:
        with path.open("rb") as file:
            header, arrays = npz.read(file, str(path))
        if header["checkpoint"] < _VERSION:
            stages = checkpoint_migrations.old_stages(header, arrays)
            return _Contents(header["identity"], stages, checkpoint_migrations.equivalent_settings(header))
        if header["checkpoint"] == _VERSION:
            stages = {}
            for stage, names in header["stages"].items():
                stages[stage] = {name: arrays[f"{stage}.{name}"] for name in names}
            return _Contents(header["identity"], stages, {})
    except npz.DAMAGE as error:
        raise ValueError(f"{path} is damaged, or is not a gplvm checkpoint. {_ADVICE}") from error
    raise ValueError(f"{path} was written by a newer gplvm. Upgrade gplvm to go on from it.")
