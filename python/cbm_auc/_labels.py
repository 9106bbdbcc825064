"""Between a caller's labels and the engine's class numbers."""

import re

import numpy as np
from sklearn.utils import column_or_1d

from . import _native
from ._arrays import Array, Table, as_array, as_text, is_missing
from ._columns import cells, is_list
from ._listener import warn

UNKNOWN = -1


def are_targets(y: Array) -> bool:
    """Whether y is a matrix, or has a list of tags for each row."""
    return (y.ndim == 2 and y.shape[1] > 1) or (
        y.dtype == object and any(map(is_list, y.flat))
    )


def distinct(y: Table, known: list[str]) -> tuple[Array, Array]:
    """The sorted values of a column, and each row's place among them or UNKNOWN. Texts are
    read as `engine pack` reads them, and those among `known` get that spelling."""
    values = as_array(y)
    # column_or_1d gives scikit-learn's usual warning for a matrix of one column.
    values = values if values.ndim == 1 else column_or_1d(values, warn=True)
    missing = is_missing(values)
    present = values[~missing]
    are_texts = (
        {isinstance(value, str) for value in present}
        if values.dtype.kind in "OU"
        else set()
    )
    if len(are_texts) > 1:
        raise ValueError("y mixes texts and numbers: make every label one or the other")
    if are_texts == {True}:
        names, numbers, notes = _native.classes(("y", None, [cells(values)]), known)
        for note in notes:
            warn(note.partition("; ")[0])
        missing = np.array(numbers) == UNKNOWN
        present = (
            np.array(names, values.dtype if not known else object)[numbers][~missing]
            if names
            else present[:0]
        )
    elif present.dtype == object:
        present = np.array(present.tolist())
    places = np.full(len(values), UNKNOWN)
    # scikit-learn's scorers count on this order.
    found, places[~missing] = np.unique(present, return_inverse=True)
    return found, places


def is_ordered(y: Table) -> bool:
    """Whether it is an ordered Categorical of pandas."""
    return getattr(getattr(y, "dtype", None), "ordered", False) is True


def learn_grades(y: Table) -> tuple[Array, Array]:
    """The categories of an ordered Categorical, and each row's place among them."""
    values = getattr(y, "array", y)
    return as_array(values.categories), np.asarray(values.codes, np.int64)


def scores(y: Table) -> Array:
    """With NaN for unknown."""
    values = as_array(y)
    values = values if values.ndim == 1 else column_or_1d(values, warn=True)
    if values.dtype.kind in "mMc":
        raise ValueError(f"y holds {values.dtype}, and a score must be a real number")
    known, numbers = ~is_missing(values), np.full(len(values), np.nan)
    try:
        numbers[known] = values[known].astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"y must hold numbers, or NaN for unknown: {error}") from None
    return numbers


def learn_classes(y: Table, are_grades: bool) -> tuple[Array, Array]:
    """The classes, and each row's number among them."""
    classes, numbers = distinct(y, [])
    has_fractions = classes.dtype.kind == "f" and not all(
        float(value).is_integer() for value in classes
    )
    if has_fractions and not (are_grades and 2 * len(classes) <= len(numbers)):
        raise ValueError(
            "Unknown label type: y is continuous, which is for cbm_auc.Regressor"
        )
    # As in a feature file, -1 is unknown. Beside 1 alone, or below -1, it can only be a class.
    signed = [[-1, 1], [-1, 0, 1]] if are_grades else [[-1, 1]]
    if (
        classes.dtype.kind in "if"
        and classes[:1].tolist() == [-1]
        and classes.tolist() not in signed
    ):
        warn(
            f"{(numbers == 0).sum()} rows have the label -1, which is taken for unknown. "
            "If it is a class, give the labels as texts; None or NaN is unknown without a warning"
        )
        classes, numbers = classes[1:], np.maximum(numbers - 1, UNKNOWN)
    if len(classes) < 2:
        found = "only one class" if len(classes) else "no known label"
        raise ValueError(f"y has {found}, and training needs two classes or more")
    return classes, numbers


def class_numbers(y: Table, known: list[str]) -> tuple[Array, list[str]]:
    """Each row's number among a model's classes and any others, and the names of all those."""
    found, places = distinct(y, known)
    # True and 1 are one class, as they are one key of a dict.
    twins = {"True": "1", "False": "0", "1": "True", "0": "False"}
    numbers = {as_text(UNKNOWN): UNKNOWN} | {
        twins[name]: place for place, name in enumerate(known) if name in twins
    }
    numbers |= {name: place for place, name in enumerate(known)}
    strangers = [name for name in map(as_text, found) if name not in numbers]
    numbers |= {name: place for place, name in enumerate(strangers, len(known))}
    return np.array([*(numbers[as_text(value)] for value in found), UNKNOWN])[
        places
    ], known + strangers


def classes_named(names: list[str], label_type: str | None) -> Array:
    """A model's classes, as the type that it was given. Without a record, numbers are integers."""
    if label_type is None:
        are_numbers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names)
        label_type = "int64" if are_numbers else "object"
    if np.dtype(label_type) == np.bool_:
        return np.array(names) == "True"
    return np.array(names).astype(label_type)
