"""The estimator for classes, grades and yes-or-no targets."""

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, check_consistent_length

from . import _columns, _labels, _native
from ._arrays import Array, Contents, Table, as_array, as_text, check_same_order
from ._estimator import Estimator, documented
from ._keywords import Setting


class Classifier(ClassifierMixin, Estimator):
    """A classifier that decides by concepts that you can name and correct.

    After `fit`, `classes_` holds the classes or, for a matrix of targets, the names or numbers of
    its columns. With `task="ordinal"`, or an ordered Categorical for y, the classes are grades, and
    `classes_` runs from the lowest.
    """

    __module__ = "cbm_auc"

    def predict(
        self, X: Table, corrections: Table = None, *, what_if: Table = None
    ) -> Array:
        """Each row's class or, for a matrix of targets, its 0 or 1 for each.

        `corrections` are values to take in place of the model's named concepts, in any form that
        `fit` takes for `concepts`, or the answered list of `ask`. NaN, or a column that a data frame
        leaves out, keeps the model's own value. `what_if` says that the rows themselves would be
        different, so that the unsupervised concepts move too. In a dict, a single value stands for
        every row's.
        """
        chosen = self._predict(X, "chosen", corrections, what_if)
        return (
            chosen.astype(int) if self._has_targets else self.classes_[chosen.argmax(1)]
        )

    def predict_proba(
        self, X: Table, corrections: Table = None, *, what_if: Table = None
    ) -> NDArray[np.float32]:
        """A column for each of `classes_`. They sum to 1, unless they are separate targets."""
        return self._predict(X, "probabilities", corrections, what_if)

    def predict_logits(
        self, X: Table, corrections: Table = None, *, what_if: Table = None
    ) -> NDArray[np.float32]:
        """A column for each of `classes_`, or the one output that grades are cut from."""
        return self._predict(X, "logits", corrections, what_if)

    def predict_set(
        self,
        X: Table,
        coverage: float = 0.9,
        corrections: Table = None,
        *,
        what_if: Table = None,
    ) -> NDArray[np.bool_]:
        """Whether each of `classes_` remains possible, if the truth is to be among those that do
        in a share `coverage` of the rows."""
        return self._predict(X, "possible", corrections, what_if, coverage) > 0

    def predict_expected(
        self, X: Table, corrections: Table = None, *, what_if: Table = None
    ) -> NDArray[np.float32]:
        """Each row's expected grade: by the grades' numbers, or by their places from 0."""
        estimates = self._predict(X, "estimate", corrections, what_if)
        if not estimates.size:
            raise ValueError(
                "only grades have an expected value: fit with task='ordinal'"
            )
        return estimates[:, 0]

    def score(self, X: Table, y: Table, sample_weight: Table = None) -> float:
        """The accuracy on the rows that have a label. With a matrix of targets, a row is right
        if all its known targets are."""
        chosen = self._predict(X, "chosen")
        check_same_order(X=X, y=y, sample_weight=sample_weight)
        if self._has_targets:
            truth = self._targets(y)
            if truth.shape != chosen.shape:
                raise ValueError(
                    f"y has the shape {truth.shape}, and needs {chosen.shape}"
                )
            known, right = (
                ~np.isnan(truth).all(1),
                ((truth == chosen) | np.isnan(truth)).all(1),
            )
        else:
            # A rare class may be absent from one fold's training rows, and its rows are then wrong.
            truth, _ = _labels.class_numbers(y, self._facts["outputs"])
            check_consistent_length(truth, chosen)
            known, right = truth != _labels.UNKNOWN, truth == chosen.argmax(1)
        if not known.any():
            raise ValueError("no row has a label to score against")
        weights = None if sample_weight is None else as_array(sample_weight)[known]
        return float(np.average(right[known], weights=weights))

    def _learn_labels(self, contents: Contents, y: Table, task: Setting) -> None:
        if task == "regression":
            raise ValueError("task='regression' is for cbm_auc.Regressor")
        if _labels.are_targets(as_array(y)):
            matrix, names, _ = _columns.targets(y)
            contents.add("labels", matrix)
            contents.name("class_names", names)
            return
        if _labels.is_ordered(y) and task in (None, "auto", "ordinal"):
            key, (classes, numbers) = "grades", _labels.learn_grades(y)
        else:
            key, (classes, numbers) = (
                "labels",
                _labels.learn_classes(y, task == "ordinal"),
            )
        contents.add(key, numbers)
        contents.name("class_names", [as_text(value) for value in classes])
        contents.metadata["label_type"] = classes.dtype.str

    def _add_labels(self, contents: Contents, y: Table) -> None:
        if self._has_targets:
            contents.add("labels", self._targets(y))
        else:
            numbers, names = _labels.class_numbers(y, self._facts["outputs"])
            contents.add("labels", numbers)
            contents.name("class_names", names if self._facts["class_names"] else None)

    def _adopt(self, model: _native.Model) -> None:
        super()._adopt(model)
        facts = self._facts
        self.classes_ = _labels.classes_named(facts["outputs"], facts["label_type"])
        self._has_targets: bool = facts["task"] == "multi"

    def _targets(self, y: Table) -> Array:
        matrix, names, _ = _columns.targets(y)
        return _columns.in_order(
            matrix,
            names,
            self._known(names, "class_names", len(self.classes_)),
            "target",
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self.get_params()["task"] != "ordinal"
        return tags


documented(Classifier)
