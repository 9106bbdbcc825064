"""Reads a stored model as the estimator that suits it."""

import json

from . import _native
from ._classifier import Classifier
from ._estimator import AnyPath
from ._regressor import Regressor


def load(path: AnyPath) -> Classifier | Regressor:
    """Reads a model file, or a run folder of `engine train`."""
    model = _native.Model.load(path)
    is_score = json.loads(model.describe())["task"] == "regression"
    estimator = Regressor() if is_score else Classifier()
    estimator._adopt(model)
    estimator.set_params(**estimator.settings_)
    return estimator
