from os import PathLike
from typing import Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Path: TypeAlias = str | PathLike[str]
_Array: TypeAlias = tuple[NDArray[np.uint8], str, tuple[int, ...]]

class _Listener(Protocol):
    def warn(self, text: str) -> None: ...
    def progress(self, done: int, total: int) -> None: ...

class _Call(Protocol):
    data: Data
    device: list[str]
    @property
    def listener(self) -> _Listener: ...

class Data:
    def __init__(
        self,
        arrays: dict[str, _Array],
        lists: dict[str, list[str]],
        metadata: dict[str, str],
    ) -> None: ...

class Model:
    @staticmethod
    def fit(data: Data, flags: list[str], listener: _Listener) -> tuple[Model, str]: ...
    @staticmethod
    def load(path: _Path, listener: _Listener) -> tuple[Model, str]: ...
    def save(self, path: _Path) -> None: ...
    def export(self, path: _Path, corrections: bool) -> None: ...
    def describe(self) -> str: ...
    def predict(
        self,
        call: _Call,
        result: Literal["logits", "concepts", "probabilities", "chosen"],
        corrections: NDArray[np.uint8] | None,
    ) -> bytearray: ...
    def explain(
        self,
        call: _Call,
        class_: str | None,
        versus: str | None,
        corrections: list[tuple[str, str]],
        /,
    ) -> str: ...
    def evaluate(self, call: _Call) -> str: ...
    def audit(self, call: _Call) -> str: ...
    def report(
        self,
        call: _Call,
        title: str,
        history: str,
        images: _Path | None,
        path: _Path | None,
    ) -> str: ...

def command(arguments: list[str], library: _Path) -> int: ...
def keywords() -> list[tuple[str, str, list[str]]]: ...
def read_texts(flags: list[str]) -> list[str]: ...
