"""Made-up patients, for the tests of the Python package."""

import numpy as np
import pandas as pd

QUICK = {"epochs": 15, "lr": 0.02, "unsupervised": 3, "threads": 1, "search": False}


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


def ward(rows=400, seed=0):
    """A table with words and blanks, a length of stay, and a rating and a category behind it."""
    rng = np.random.default_rng(seed)
    age, unit = rng.normal(size=rows), rng.choice(["heart", "lung", "none"], rows)
    X = pd.DataFrame(
        {
            "age": (60 + 8 * age).round(),
            "unit": pd.Series(unit).mask(rng.random(rows) < 0.05),
            "salt": pd.Series(rng.integers(9, size=rows) / 4).mask(
                rng.random(rows) < 0.3
            ),
            "smokes": rng.random(rows) < 0.5,
        }
    )
    pain = (3 + age + 0.3 * rng.normal(size=rows)).round().clip(1, 5)
    C = pd.DataFrame({"pain": pain, "skin": np.where(unit == "lung", "blue", "pale")})
    stay = 2 * pain + 3 * (unit == "lung") - 6 + 0.5 * rng.normal(size=rows)
    return X, pd.Series(stay.round(2), name="stay"), C
