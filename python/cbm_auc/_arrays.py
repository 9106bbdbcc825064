"""Arrays, data frames and tensors, in the form that the engine reads."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from . import _native

Table: TypeAlias = Any
"""A NumPy array, a data frame, a tensor, or anything else that NumPy can read."""
Array: TypeAlias = NDArray[Any]


def is_tensor(table: Table) -> bool:
    # PyTorch is optional, and whoever has a tensor has imported it.
    return "torch" in sys.modules and isinstance(table, sys.modules["torch"].Tensor)


def is_bfloat16(table: Table) -> bool:
    return is_tensor(table) and table.dtype == sys.modules["torch"].bfloat16


def as_array(table: Table) -> Array:
    if is_tensor(table):
        return np.asarray(
            (table.float() if is_bfloat16(table) else table).numpy(force=True)
        )
    if np.ma.isMaskedArray(table) and np.ma.is_masked(table):
        values = np.array(table.data, object)
        values[table.mask] = None
        return values
    if isinstance(table, list | tuple) and any(
        isinstance(cell, list | tuple | set)
        and all(isinstance(tag, str) for tag in cell)
        for cell in table[:1]
    ):
        # Each row has a list of tags, which need not be of one length.
        return np.fromiter(table, object)
    array = table.toarray() if sparse.issparse(table) else np.asarray(table)
    # NumPy would turn the NaN in a list of words into the word "nan".
    if isinstance(table, list | tuple) and array.dtype.kind == "U":
        return np.array(table, object)
    return array


def all_headings(table: Table) -> list[str]:
    """Those of a data frame or of Arrow's table, whose `columns` are the values."""
    return list(map(str, getattr(table, "column_names", getattr(table, "columns", []))))


def numbering(count: int) -> list[str]:
    return list(map(str, range(count)))


def headings(table: Table) -> list[str] | None:
    """A data frame's, unless they only count its columns."""
    names = all_headings(table)
    return None if names == numbering(len(names)) else names


def columns_of(frame: Table) -> list[Array]:
    """Each in its own type."""
    if hasattr(frame, "iloc"):
        return [as_array(column) for _, column in frame.items()]
    return [as_array(frame[name]) for name in all_headings(frame)]


def check_same_order(**tables: Table) -> None:
    """Rows go by position, so indexes that say otherwise are a mistake that would pass in silence."""
    parts = [
        (name, part)
        for name, table in tables.items()
        for part in (table.values() if isinstance(table, Mapping) else [table])
    ]
    indexes = [(name, part.index) for name, part in parts if hasattr(part, "iloc")]
    for (first, own), (second, other) in combinations(indexes, 2):
        if len(own) == len(other) and not own.equals(other) and own.isin(other).all():
            raise ValueError(
                f"the indexes of {first} and {second} hold the same labels in different orders. "
                f"To match rows by label, give {second}.loc[{first}.index]; to match them by "
                f"position, give {second}.to_numpy(), or reset both indexes"
            )


def is_missing(values: Array) -> NDArray[np.bool_]:
    """None, NaN, pandas's NA, or an empty text."""
    if values.dtype.kind not in "OU":
        return np.asarray(values != values)
    not_available = getattr(sys.modules.get("pandas"), "NA", None)

    def is_blank(value: object) -> bool:
        if isinstance(value, str):
            return not value.strip()
        if isinstance(value, np.ndarray):
            return False
        return value is None or value is not_available or bool(value != value)

    return np.array([is_blank(value) for value in values.flat], bool).reshape(
        values.shape
    )


def as_text(value: object) -> str:
    """The same for 3 and 3.0, since one missing value turns a column of integers into floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return value.decode() if isinstance(value, bytes) else str(value)


def as_bytes(array: Array) -> NDArray[np.uint8]:
    """A view, unless the rows do not lie one after another."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def group_numbers(groups: Table) -> Array:
    """A row without a group is in one of its own."""
    values = as_array(groups).reshape(-1)
    missing = is_missing(values)
    known = values[~missing]
    if known.dtype == object:
        known = np.array([as_text(value) for value in known])
    numbers = np.arange(len(values), 2 * len(values))
    numbers[~missing] = np.unique(known, return_inverse=True)[1]
    return numbers


@dataclass
class Contents:
    """What a feature file would hold, under the same keys."""

    arrays: dict[str, tuple[NDArray[np.uint8], str, tuple[int, ...]]] = field(
        default_factory=dict
    )
    lists: dict[str, list[str]] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.arrays["features"][2]

    def add(self, key: str, array: Array, number: str | None = None) -> None:
        if array.dtype.kind in "mM":
            raise ValueError(f"the {key} are dates or times: turn them into numbers")
        if (
            array.dtype.kind not in "biuf"
            or array.itemsize > 8
            or not array.dtype.isnative
        ):
            array = array.astype(np.float64)
        own = (
            "BOOL"
            if array.dtype == bool
            else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        )
        self.arrays[key] = (as_bytes(array), number or own, array.shape)

    def name(self, key: str, names: list[str] | None) -> None:
        if names is not None:
            self.lists[key] = names

    def describe_rows(self, key: str, values: Table) -> None:
        if values is None:
            return
        cells = as_array(values).reshape(-1)
        if len(cells) != self.shape[0]:
            raise ValueError(f"there are {len(cells)} {key} for {self.shape[0]} rows")
        pairs = zip(cells, is_missing(cells), strict=True)
        self.lists[key] = ["" if missing else as_text(cell) for cell, missing in pairs]

    def checked(self) -> _native.Data:
        return _native.Data(self.arrays, self.lists, self.metadata)
