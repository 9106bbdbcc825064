"""A caller's features: an array as it lies, or a table with words and blanks."""

import sys
from collections.abc import Collection

import numpy as np
from sklearn.utils import check_array

from . import _columns
from ._arrays import (
    Array,
    Contents,
    Table,
    all_headings,
    as_array,
    columns_of,
    is_bfloat16,
    is_tensor,
    numbering,
)


def fold(name: str) -> str:
    return name.strip().lower()


def is_numeric(column: Array) -> bool:
    return column.dtype.kind in "biuf"


def categorical_headings(frame: Table) -> list[str]:
    """Numbers that have an order stay numbers."""
    types = frame.dtypes.items() if hasattr(frame, "iloc") else []
    return [
        str(name)
        for name, own in types
        if hasattr(own, "categories")
        and not (own.ordered and is_numeric(as_array(own.categories)))
    ]


def read(
    X: Table, wanted: list[str] | None = None, worded: Collection[str] = ()
) -> tuple[Contents, bool]:
    """The features, and whether X names them. `wanted` are a model's columns, of which `worded`
    had words. Any others may hold anything."""
    names, contents = all_headings(X), Contents()
    is_counted = names == numbering(len(names)) and set(names) != set(wanted or [])
    has_names = bool(names) and not is_counted
    columns = columns_of(X) if names else []
    if wanted and not has_names:
        # Such a model's rows may have words and blanks, which only named columns can.
        matrix = X if hasattr(X, "ndim") else as_array(X)
        if matrix.ndim == 2 and matrix.shape[1] == len(wanted):
            has_words = worded and not names and not is_tensor(X)
            names, columns = wanted, list(as_array(matrix).T) if has_words else columns
            contents.name("feature_names", names)
    elif has_names:
        contents.name("feature_names", names)
    has_spare = wanted is not None and has_names and len(names) > len(wanted)
    if has_spare:
        used = set(map(fold, wanted or []))
        columns = [
            column if fold(name) in used else np.zeros(len(column))
            for name, column in zip(names, columns, strict=True)
        ]
    words = categorical_headings(X) if has_names else []
    if not (words or has_spare or not all(map(is_numeric, columns))):
        contents.add("features", *as_numbers(X))
        return contents, has_names

    for name, column in zip(names, columns, strict=True):
        if column.dtype.kind in "mMc":
            raise ValueError(
                f"the column {name!r} of X holds {column.dtype}: turn it into real numbers"
            )
        if not is_numeric(column) and fold(name) in map(fold, worded):
            words.append(name)
    values, spread, contents.metadata = _columns.features(names, columns, words)
    contents.add("features", values)
    if contents.lists or contents.metadata:
        contents.name("feature_names", spread)
    return contents, has_names


def as_numbers(X: Table) -> tuple[Array, str | None]:
    """The array, and the type of its numbers if NumPy has none for them."""
    number = None
    if np.ma.is_masked(X):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    if is_bfloat16(X):
        X, number = X.detach().view(sys.modules["torch"].int16), "BF16"
    X = as_array(X) if is_tensor(X) else X
    # The engine checks that the values are finite, and says where one is not.
    return check_array(X, order="C", ensure_all_finite=False, input_name="X"), number
