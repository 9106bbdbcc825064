"""A caller's concept labels or corrections, as a matrix in which NaN is unknown."""

import difflib
from collections.abc import Mapping

import numpy as np

from ._arrays import Array, Table, as_array, as_text, headings, is_missing

YES_OR_NO = {"yes": 1, "no": 0, "true": 1, "false": 0}
# More different words than this are free text or ids, not the values of one group.
MOST_WORDS = 100


def as_numbers(values: Array, what: str) -> Array:
    try:
        if values.dtype.kind in "OU":
            values = np.where(is_missing(values), np.nan, values.astype(object))
        numbers = values.astype(np.float32)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must hold numbers: {error}") from None
    if (numbers == -1).any() and np.unique(numbers[numbers == numbers]).tolist() == [
        -1,
        1,
    ]:
        raise ValueError(
            f"{what} holds only 1 and -1, so -1 could mean absent or unknown: "
            "write 0 for absent, and NaN for unknown"
        )
    numbers[numbers == -1] = np.nan
    return numbers


def folded(text: str) -> str:
    return text.strip().casefold()


def expand(heading: str, column: Array, known: list[str] | None) -> dict[str, Array]:
    """The concepts of one column. A column of words is a group, with a concept for each word."""
    missing = is_missing(column)
    try:
        if column.dtype.kind in "OU":
            return {
                heading: np.where(missing, np.nan, column.astype(object)).astype(
                    np.float32
                )
            }
        return {heading: column}
    except (TypeError, ValueError):
        cells = [as_text(cell).strip() for cell in column]
    words = np.array([folded(cell) for cell in cells])
    spellings = {
        folded(cell): cell
        for cell in sorted(set(np.array(cells)[~missing]), reverse=True)
    }
    prefix = f"{heading}::"
    group = [name for name in known or [] if folded(name).startswith(folded(prefix))]
    if not group and spellings.keys() <= YES_OR_NO.keys():
        return {
            heading: np.where(
                missing, np.nan, [YES_OR_NO.get(word, 0) for word in words]
            )
        }
    if len(spellings) > MOST_WORDS:
        raise ValueError(
            f"the concept column {heading!r} has {len(spellings)} different texts"
        )
    values = {folded(name.partition("::")[2]): name for name in group}
    for word in sorted(spellings):
        values.setdefault(word, prefix + spellings[word])
    return {
        name: np.where(missing, np.nan, words == word) for word, name in values.items()
    }


def read(
    table: Table, what: str, known: list[str] | None = None
) -> tuple[Array, list[str] | None]:
    """The matrix, and the names of its columns if the table has any."""
    if isinstance(table, Mapping):
        columns = [(str(name), as_array(column)) for name, column in table.items()]
    elif names := headings(table):
        columns = list(zip(names, as_array(table).T, strict=True))
    elif isinstance(getattr(table, "name", None), str):
        columns = [(table.name, as_array(table))]
    else:
        values = as_array(table)
        if values.ndim not in (1, 2):
            raise ValueError(f"{what} must be a matrix, with a row for each row of X")
        return as_numbers(values[:, None] if values.ndim == 1 else values, what), None
    if len({column.shape for _, column in columns}) != 1 or columns[0][1].ndim != 1:
        raise ValueError(f"each column of {what} must have one value for each row of X")
    pairs = [
        pair
        for heading, column in columns
        for pair in expand(heading, column, known).items()
    ]
    matrix = np.stack([column for _, column in pairs], axis=1)
    return as_numbers(matrix, what), [name for name, _ in pairs]


def aligned(table: Table, what: str, known: list[str] | None) -> Array:
    """In the order of a model's concepts, where both have names. One that is left out is unknown."""
    matrix, names = read(table, what, known)
    if names is None or known is None or names == known:
        return matrix
    places = {folded(name): place for place, name in enumerate(known)}
    places |= {name: place for place, name in enumerate(known)}
    ordered = np.full((len(matrix), len(known)), np.nan, np.float32)
    for name, column in zip(names, matrix.T, strict=True):
        place = places.get(name, places.get(folded(name)))
        if np.isnan(column).all():
            continue
        if place is None:
            [nearest] = difflib.get_close_matches(name, known, n=1, cutoff=0)
            raise ValueError(
                f"the model has no concept {name!r}; did you mean {nearest!r}?"
            )
        ordered[:, place] = np.where(np.isnan(column), ordered[:, place], column)
    return ordered
