"""Made-up patients, for the tests of the Python package."""

import numpy as np
import pandas as pd

QUICK = {"epochs": 15, "lr": 0.02, "unsupervised": 3, "threads": 1}


def patients(rows=400, seed=0):
    """Measurements, a diagnosis and symptoms. The diagnosis follows from the symptoms."""
    causes = np.random.default_rng(seed).normal(size=(rows, 4))
    X = pd.DataFrame(
        causes * [1, 1.5, 2, 1] + [37, 70, 249, 0],
        columns=["heat", "pulse", "salt", "noise"],
    )
    C = pd.DataFrame({"fever": causes[:, 0] > 0, "racing": causes[:, 1] > 0})
    y = pd.Series(np.where(C.fever, np.where(C.racing, "sepsis", "flu"), "well"))
    return X, y, C
