"""The record of a fit, and its progress bar."""

import time
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

_QUIET_SECONDS = 2  # a fit that is over by then shows no bar


class Monitor(AbstractContextManager):
    """Times every evaluation. The bar appears only on a terminal or in a notebook, once a fit has taken a while."""

    def __init__(self, *, show: bool) -> None:
        self._began = time.perf_counter()
        self._records: list[tuple[float, float]] = []
        console = Console(stderr=True)
        self._show = show and (console.is_terminal or console.is_jupyter)
        columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
        self._bar = Progress(*columns, console=console, transient=True, refresh_per_second=4)
        self._task = self._bar.add_task("")

    def __exit__(self, *_: Any) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    @property
    def records(self) -> np.ndarray:
        """The seconds and the value of each evaluation."""
        return np.reshape(self._records, (-1, 2))

    def resume(self, records: np.ndarray) -> None:
        """Go on with an earlier process's records, and its clock."""
        self._records = [(seconds, value) for seconds, value in records]
        self._began -= max((seconds for seconds, _ in self._records), default=0)

    def stage(self, description: str, evaluations: int) -> None:
        """Start the bar again, for a stage of about so many evaluations."""
        self._bar.update(self._task, description=description, total=evaluations, completed=0)

    def record(self, value: float) -> None:
        """Note a value of the objective. That of a surrogate objective is passed as minus infinity."""
        self._records.append((time.perf_counter() - self._began, value))
        self.advance()

    def advance(self) -> None:
        """Move the bar on by one evaluation."""
        if self._show and time.perf_counter() - self._began > _QUIET_SECONDS:
            self._bar.start()
        self._bar.advance(self._task)

    def forget_values(self) -> None:
        """Take every value so far as that of a surrogate objective, which the history leaves out."""
        self._records = [(seconds, -np.inf) for seconds, _ in self._records]

    def history(self) -> np.ndarray:
        """Seconds since the fit began and the best objective so far, from the first time that there is one."""
        seconds, values = np.array(sorted(self._records)).T
        best = np.maximum.accumulate(values)
        return np.column_stack([seconds, best])[np.isfinite(best)]
