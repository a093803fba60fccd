"""The state of an unfinished fit, kept in a file so that the fit can go on after it is killed."""

import json
import time
import zlib
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import jax
import numpy as np
from numpy.lib.npyio import NpzFile

from gplvm.atomic import replacing

_VERSION = 1
_SECONDS = 10.0  # between writes, at the least
_PATIENCE = 20  # times as long as a write takes: the least that is spent fitting between two
_CURE = "It was left as it is. Name another file as the checkpoint, or delete this one to start afresh."


class AnotherFitError(ValueError):
    """A checkpoint is from other data or settings."""


class Checkpoint:
    """Each stage of a fit names its state, a tree of arrays. Without a path, nothing is saved."""

    def __init__(self, path: str | PathLike[str] | None) -> None:
        self._path, self._due = None if path is None else Path(path), 0.0
        self._identity, self._saved = _read(self._path) if self._path and self._path.exists() else ({}, {})
        self._states: dict[str, Callable[[], Any]] = {}

    def claim(self, describe: Callable[[], dict[str, str]]) -> None:
        """Refuse the file of another fit, and find out now if this one's can be written."""
        identity = describe() if self._path else {}
        if different := [name for name, text in self._identity.items() if text != identity.get(name)]:
            listed = ", ".join(different)
            raise AnotherFitError(f"{self._path} is from another fit, which differs in: {listed}. {_CURE}")
        self._identity = identity
        self.reached(milestone=True)

    def agrees(self, setting: str, value: Any) -> bool:
        """Whether an earlier process had this setting."""
        return self._identity.get(setting) == repr(value)

    def saved(self, name: str) -> list[np.ndarray] | None:
        """The arrays of a stage that an earlier process reached."""
        return self._saved.get(name)

    def restored(self, name: str, fresh: Any) -> Any:
        """The saved state in the form of `fresh`, or if there is none, `fresh` itself."""
        return jax.tree.unflatten(jax.tree.structure(fresh), self._saved[name]) if name in self._saved else fresh

    def track(self, name: str, state: Callable[[], Any]) -> None:
        self._states[name] = state

    def reached(self, *, milestone: bool = False) -> None:
        """Say that the tracked states agree with each other. They are written at a milestone, or if it is time."""
        began = time.monotonic()
        if self._path is None or jax.process_index() or not (milestone or began >= self._due):
            return
        stages = self._saved | {name: jax.tree.leaves(state()) for name, state in self._states.items()}
        sizes = {name: len(parts) for name, parts in stages.items()}
        header = json.dumps({"checkpoint": _VERSION, "identity": self._identity, "stages": sizes}).encode()
        arrays = {f"{name}.{number}": part for name, parts in stages.items() for number, part in enumerate(parts)}
        with replacing(self._path) as (draft,), draft.open("wb") as file:
            np.savez(file, allow_pickle=False, header=np.frombuffer(header, np.uint8), **arrays)
        self._due = time.monotonic() + max(_SECONDS, _PATIENCE * (time.monotonic() - began))


def _read(path: Path) -> tuple[dict[str, str], dict[str, list[np.ndarray]]]:
    try:
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes())
            if header["checkpoint"] <= _VERSION:
                stages = {name: [archive[f"{name}.{k}"] for k in range(n)] for name, n in header["stages"].items()}
                return header["identity"], stages
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError, NotImplementedError, zlib.error) as error:
        raise ValueError(f"{path} is damaged, or is not a gplvm checkpoint. {_CURE}") from error
    raise ValueError(f"{path} was written by a newer gplvm. Upgrade gplvm to go on from it.")
