"""Which pumps will fail, and why: from a data frame to an audit, a report and an ONNX file.

The pumps are simulated. As in real records, failures are rare, each pump has many rows, the
columns have different units, inspections are missing, and one cause of failure has no name.

    python examples/pumps.py [FOLDER]
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupShuffleSplit

import cbm_auc


def simulate(
    pumps: int = 150, weeks: int = 40
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """A row for each week of each pump: its sensors, what an inspector found, and the outcome."""
    rng, rows = np.random.default_rng(0), pumps * weeks
    pump = np.repeat(np.arange(pumps), weeks)
    heat, wear, load, suction = 0.4 * rng.normal(size=(4, pumps))[:, pump] + rng.normal(
        size=(4, rows)
    )
    noise = 0.4 * rng.normal(size=(5, rows))
    air = rng.normal(18, 6, rows)
    sensors = {
        "air °C": air,
        "casing °C": air + 40 + 8 * (heat + noise[0]),
        "vibration mm/s": 4 + 0.8 * (wear + noise[1]),
        "hours since service": 3000 + 600 * (wear + 2 * noise[2]),
        "current A": 30 + 4 * (load + noise[3]),
        "inlet kPa": 120 + 15 * (suction + noise[4]),
    }
    is_hot, is_worn, is_overloaded = heat > 1.2, wear > 1, load > 0.8
    # Low suction breaks pumps too, but the inspectors do not look for it.
    fails = (is_hot.astype(int) + is_worn + is_overloaded >= 2) | (suction < -2.3)
    inspections = pd.DataFrame(
        {
            "overheating": is_hot.astype(float),
            "overloaded": is_overloaded.astype(float),
            "bearing": np.where(is_worn, "worn", "sound"),
        }
    )
    inspections.loc[rng.random(rows) < 0.3] = None
    outcomes = pd.DataFrame({"pump": pump, "outcome": np.where(fails, "fails", "runs")})
    return pd.DataFrame(sensors), inspections, outcomes


def main(folder: Path, **settings: Any) -> None:
    X, C, outcomes = simulate()
    y, pump = outcomes["outcome"], outcomes["pump"]
    # A pump's weeks resemble each other, so whole pumps are held out.
    train, test = next(
        GroupShuffleSplit(test_size=0.3, random_state=0).split(X, y, pump)
    )
    X_test, y_test, C_test = X.iloc[test], y.iloc[test], C.iloc[test]

    model = cbm_auc.Classifier(seed=1, **settings)
    model.fit(
        X.iloc[train], y.iloc[train], concepts=C.iloc[train], groups=pump.iloc[train]
    )

    fails = (y_test == "fails").to_numpy()
    print(f"{fails.sum()} of {len(test)} held-out weeks end in a failure.")
    for source, corrections in [("sensors alone", None), ("inspections too", C_test)]:
        alarms = model.predict(X_test, corrections=corrections) == "fails"
        found, false = (alarms & fails).sum(), (alarms & ~fails).sum()
        print(f"From {source}: {found} found, with {false} false alarms.")

    # The first two concepts are overheating and overloaded.
    week = X_test.iloc[model.predict_concepts(X_test)[:, :2].min(1).argmax()]
    why = model.explain(week, label="fails", versus="runs")
    print(f"\nIn a hot, hard week the risk is {why['confidence']:.0%}, because of:")
    terms = pd.DataFrame(why["versus"]["contributions"]).set_index("concept")
    print(terms.nlargest(3, "contribution")[["value", "contribution"]].round(2))
    cleared = {
        "overheating": 0,
        "overloaded": 0,
        "bearing::worn": 0,
        "bearing::sound": 1,
    }
    after = model.explain(week, cleared, label="fails")
    print(f"If an inspection finds nothing, the risk is {after['confidence']:.0%}.")

    audit = model.audit(X_test, y_test, concepts=C_test)
    print(f"\nThe audit's verdict on the named concepts: {audit['verdict']}.")

    folder.mkdir(parents=True, exist_ok=True)
    model.report(
        X_test, y_test, concepts=C_test, title="Pumps", path=folder / "pumps.html"
    )
    model.save(folder / "pumps.safetensors")
    model.export(folder / "pumps.onnx")
    print(f"Wrote pumps.html, pumps.safetensors and pumps.onnx in {folder}.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/pumps"))
