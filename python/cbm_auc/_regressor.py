"""The estimator for a score."""

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_consistent_length

from . import _labels
from ._arrays import Contents, Table, as_array, check_same_order
from ._estimator import Estimator, documented
from ._keywords import Setting


class Regressor(RegressorMixin, Estimator):
    """A regressor that predicts a score by concepts that you can name and correct."""

    __module__ = "cbm_auc"

    def predict(
        self, X: Table, corrections: Table = None, *, what_if: Table = None
    ) -> NDArray[np.float64]:
        """Each row's score. `corrections` and `what_if` are as in `Classifier.predict`."""
        return self._predict(X, "estimate", corrections, what_if)[:, 0].astype(float)

    def predict_interval(
        self,
        X: Table,
        coverage: float = 0.9,
        corrections: Table = None,
        *,
        what_if: Table = None,
    ) -> NDArray[np.float64]:
        """Rows × 2: the low and the high end between which a share `coverage` of true scores lie."""
        return self._predict(X, "interval", corrections, what_if, coverage).astype(
            float
        )

    def score(self, X: Table, y: Table, sample_weight: Table = None) -> float:
        """R² on the rows that have a score."""
        predicted, truth = self.predict(X), _labels.scores(y)
        check_same_order(X=X, y=y, sample_weight=sample_weight)
        check_consistent_length(truth, predicted)
        known = ~np.isnan(truth)
        if not known.any():
            raise ValueError("no row has a label to score against")
        weights = None if sample_weight is None else as_array(sample_weight)[known]
        return float(r2_score(truth[known], predicted[known], sample_weight=weights))

    def _learn_labels(self, contents: Contents, y: Table, task: Setting) -> None:
        if task not in (None, "auto", "regression"):
            raise ValueError(f"task={task!r} is for cbm_auc.Classifier")
        self._add_labels(contents, y)
        name = getattr(y, "name", None)
        contents.name("class_names", [name] if isinstance(name, str) else None)

    def _add_labels(self, contents: Contents, y: Table) -> None:
        contents.add("scores", _labels.scores(y))


documented(Regressor)
