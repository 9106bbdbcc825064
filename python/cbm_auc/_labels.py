"""Between a caller's labels and the engine's class numbers."""

import re
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

from ._arrays import Array, Table, as_array, as_text, headings, is_missing
from ._concepts import as_numbers
from ._listener import warn

UNKNOWN = -1


def is_matrix(y: Array) -> bool:
    return y.ndim == 2 and y.shape[1] > 1


def distinct(y: Table) -> tuple[Array, Array]:
    """The sorted values of a column, and each row's place among them or UNKNOWN."""
    values = as_array(y)
    # column_or_1d gives scikit-learn's usual warning for a matrix of one column.
    values = values if values.ndim == 1 else column_or_1d(values, warn=True)
    missing = is_missing(values)
    known = values[~missing]
    if known.dtype == object:
        are_texts = {isinstance(value, str) for value in known}
        if len(are_texts) > 1:
            raise ValueError(
                "y mixes texts and numbers: make every label one or the other"
            )
        known = known if are_texts == {True} else np.array(known.tolist())
    places = np.full(len(values), UNKNOWN)
    found, places[~missing] = np.unique(known, return_inverse=True)
    return found, places


def learn_classes(y: Table) -> tuple[Array, Array]:
    """The classes, and each row's number among them."""
    classes, numbers = distinct(y)
    if classes.dtype.kind == "f" and not all(
        float(value).is_integer() for value in classes
    ):
        raise ValueError(
            "Unknown label type: y is continuous, and a classifier needs classes"
        )
    # As in a feature file, -1 is unknown. Beside 1 alone, or below -1, it can only be a class.
    if (
        classes.dtype.kind in "if"
        and classes[:1].tolist() == [-1]
        and classes.tolist() != [-1, 1]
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


def class_numbers(y: Table, classes: Array, unseen: int | None = None) -> Array:
    """Each row's number among a model's classes. Any other class is `unseen`, or else an error."""
    found, places = distinct(y)
    known: dict[Any, int] = {as_text(UNKNOWN): UNKNOWN}
    for number, value in enumerate(classes.tolist()):
        known[value] = known[as_text(value)] = number
    numbers = [
        known.get(value, known.get(as_text(value), unseen)) for value in found.tolist()
    ]
    if None in numbers:
        stranger = found.tolist()[numbers.index(None)]
        raise ValueError(
            f"y has the class {stranger!r}, which the model was not trained on"
        )
    return np.array([*numbers, UNKNOWN])[places]


def targets(y: Table, names: list[str] | None = None) -> Array:
    """A matrix of yes-or-no targets, with NaN for unknown, and in the order of `names`."""
    values, own = as_array(y), headings(y)
    matrix = as_numbers(values.reshape(len(values), -1), "y")
    if own is None or names is None or own == names:
        return matrix
    if absent := [name for name in names if name not in own]:
        raise ValueError(f"y has no column for the target {absent[0]!r}")
    return matrix[:, [own.index(name) for name in names]]


def classes_named(names: list[str], label_type: str | None) -> Array:
    """A model's classes, as the type that it was given. Without a record, numbers are integers."""
    if label_type is None:
        are_numbers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names)
        label_type = "int64" if are_numbers else "object"
    if np.dtype(label_type) == np.bool_:
        return np.array(names) == "True"
    return np.array(names).astype(label_type)
