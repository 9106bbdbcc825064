"""Hands a caller's columns to the engine, which says what their cells mean."""

import json
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from . import _native
from ._arrays import Array, Table, as_array, as_text, columns_of, headings, is_missing

Cells: TypeAlias = tuple[bytes, int] | list[str]
Columns: TypeAlias = tuple[str, list[str] | None, list[Cells]]


def is_list(cell: object) -> bool:
    return isinstance(cell, list | tuple | set | np.ndarray)


def spelled(cell: object) -> str:
    """As a table's file would have it."""
    if isinstance(cell, list | tuple | set | np.ndarray):
        items = [item.item() if isinstance(item, np.generic) else item for item in cell]
        return json.dumps(items, default=str)
    return as_text(cell)


def cells(values: Array) -> Cells:
    if values.dtype.kind in "biuf":
        return values.astype("<f8").tobytes(), int(np.prod(values.shape[1:]))
    pairs = zip(values, is_missing(values), strict=True)
    return ["" if missing else spelled(cell) for cell, missing in pairs]


def handed_over(table: Table, what: str) -> Columns:
    if isinstance(table, Mapping):
        names, columns = list(map(str, table)), list(map(as_array, table.values()))
    elif own := headings(table):
        names, columns = own, columns_of(table)
    elif isinstance(getattr(table, "name", None), str):
        names, columns = [table.name], [as_array(table)]
    else:
        values = as_array(table)
        if values.ndim not in (1, 2):
            raise ValueError(f"{what} must be a matrix, with a row for each row of X")
        is_whole = values.ndim == 1 or values.dtype.kind in "biuf"
        return what, None, list(map(cells, [values] if is_whole else values.T))
    if any(column.ndim != 1 or len(column) != len(columns[0]) for column in columns):
        raise ValueError(f"each column of {what} must have one value for each row of X")
    return what, names, list(map(cells, columns))


class Matrix(NamedTuple):
    values: Array
    """With NaN for unknown."""
    names: list[str] | None
    metadata: dict[str, str]


def as_matrix(
    encoded: tuple[bytearray, int, list[str] | None, dict[str, str]], number: str = "f4"
) -> Matrix:
    values, width, names, metadata = encoded
    return Matrix(np.frombuffer(values, number).reshape(-1, width), names, metadata)


def features(names: list[str], columns: list[Array], words: list[str]) -> Matrix:
    """`words` name the columns whose cells are categories, whatever they look like."""
    table = "X", names, list(map(cells, columns))
    return as_matrix(_native.features(table, words), "f8")


def concepts(
    table: Table, what: str, known: list[str], scale: tuple[float, float] | None
) -> Matrix:
    return as_matrix(_native.concepts(handed_over(table, what), known, scale))


def targets(y: Table) -> Matrix:
    return as_matrix(_native.targets(handed_over(y, "y")))


def in_order(
    matrix: Array, names: list[str] | None, known: list[str] | None, what: str
) -> Array:
    """With a column for each of `known`, where both have names. One that is left out is unknown."""
    if names is None or known is None or names == known:
        return matrix
    ordered = np.full((len(matrix), len(known)), np.nan, np.float32)
    for name, column in zip(names, matrix.T, strict=True):
        if not np.isnan(column).all():
            place = _native.place_of(what, name, known)
            ordered[:, place] = np.where(np.isnan(column), ordered[:, place], column)
    return ordered
