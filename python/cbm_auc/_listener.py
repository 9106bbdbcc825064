"""Shows the engine's warnings and progress."""

import inspect
import multiprocessing
import sys
import threading
import warnings
from pathlib import Path
from typing import Any, TextIO

from tqdm import tqdm

from ._keywords import reworded


class EngineWarning(UserWarning):
    """Something about the data or the settings that may make a result wrong."""

    __module__ = "cbm_auc"


def warn(text: str) -> None:
    """The warning names the first line outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        frame, level = frame.f_back, level + 1
    warnings.warn(text, EngineWarning, stacklevel=level)


def progress_stream(verbose: bool | None) -> TextIO | None:
    # A notebook shows standard error as if something had gone wrong.
    in_notebook = type(sys.stdout).__module__.startswith("ipykernel")
    if verbose is None:
        # The bars of a search's workers would be drawn over each other.
        is_worker = (
            multiprocessing.parent_process() is not None
            or threading.current_thread() is not threading.main_thread()
        )
        is_seen = in_notebook or (sys.stderr is not None and sys.stderr.isatty())
        verbose = is_seen and not is_worker
    if not verbose:
        return None
    return sys.stdout if in_notebook else sys.stderr


class Listener:
    def __init__(self, verbose: bool | None = False) -> None:
        self.stream = progress_stream(verbose)
        self.bar: tqdm[Any] | None = None

    def warn(self, text: str) -> None:
        if self.bar is not None:
            self.bar.clear()
        warn(reworded(text))

    def searching(self, done: int, total: int) -> None:
        self.show("Choosing settings", "round", done, total)

    def progress(self, done: int, total: int) -> None:
        self.show("Training", "step", done, total)

    def show(self, title: str, unit: str, done: int, total: int) -> None:
        if self.stream is None:
            return
        if self.bar is None or self.bar.unit != unit:
            self.close()
            self.bar = tqdm(
                desc=title, total=total, unit=unit, file=self.stream, leave=False
            )
        if total != self.bar.total or done < self.bar.n:
            self.bar.reset(total)
        self.bar.update(done - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
