"""Corrections and what-ifs, in the forms that a caller has them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ._arrays import Table, all_headings, as_text, columns_of, is_missing
from ._columns import spelled

SHEET = ("row", "question", "answer")


@dataclass
class Edits:
    """As the engine takes them."""

    corrections: NDArray[np.uint8] | None = None
    what_if: NDArray[np.uint8] | None = None
    answers: list[tuple[int, str, str]] = field(default_factory=list)


def typed(value: object) -> str:
    """As it would be typed into a sheet."""
    cell = np.fromiter([value], object)
    return "" if is_missing(cell)[0] else spelled(value)


def pairs(values: Mapping[str, object] | None, what: str) -> list[tuple[str, str]]:
    if values is not None and not hasattr(values, "items"):
        raise TypeError(f"explain takes its {what} as a dict, such as {{'fever': 1}}")
    items = [] if values is None else values.items()
    return [(str(name), typed(value)) for name, value in items if typed(value)]


def answers(table: Table) -> list[tuple[int, str, str]] | None:
    """Those in the lines that `ask` gave, as a list or a frame. None for any other table."""
    if isinstance(table, list | tuple) and all(
        isinstance(line, Mapping) for line in table
    ):
        lines = list(table)
    elif {*SHEET} <= {*(names := all_headings(table))}:
        rows = zip(*columns_of(table), strict=True)
        lines = [dict(zip(names, cells, strict=True)) for cells in rows]
    else:
        return None
    for line in lines:
        if "question" not in line or not as_text(line.get("row")).isdecimal():
            raise ValueError(
                f"an answer needs the `row` and `question` that `ask` gave, and one is {line}"
            )
    return [
        (int(as_text(line["row"])), str(line["question"]), typed(line.get("answer")))
        for line in lines
    ]


def for_each_row(table: Table, rows: int) -> Table:
    """In a dict, a single value stands for every row's."""
    if not isinstance(table, Mapping):
        return table
    return {
        name: np.full(rows, value, object)
        if value is None or np.isscalar(value)
        else value
        for name, value in table.items()
    }
