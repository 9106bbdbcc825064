"""Classifiers and regressors that explain themselves in concepts that you can name and correct.

>>> model = cbm_auc.Classifier().fit(X, y, concepts=C)
>>> model.explain(X_new[0])
>>> model.report(X_new, y_new, concepts=C_new, path="report.html")
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._classifier import Classifier
    from ._listener import EngineWarning
    from ._load import load
    from ._regressor import Regressor
    from ._report import Report

    __version__: str

__all__ = ["Classifier", "EngineWarning", "Regressor", "Report", "load"]

_MODULES = {
    "Classifier": "._classifier",
    "Regressor": "._regressor",
    "load": "._load",
    "EngineWarning": "._listener",
    "Report": "._report",
}

if not TYPE_CHECKING:
    # scikit-learn takes a second to import, which the `engine` command should not wait for.
    def __getattr__(name: str) -> object:
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version("cbm-auc")
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULES[name], __name__), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
