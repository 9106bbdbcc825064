"""What mark an essay gets, and why: ratings, a score with an interval, grades, and an expert.

The essays are simulated. As in real records, the table has words and blanks, each school has many
pupils, the traits are rated from 1 to 5, and some ratings are missing.

    python examples/essays.py [FOLDER]
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupShuffleSplit

import cbm_auc

TRAITS = ["grammar", "vocabulary", "argument"]


def simulate(rows: int = 1500) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """What a program counts in each essay, how a teacher rated it, and its school and mark."""
    rng = np.random.default_rng(0)
    grammar, vocabulary, argument = skills = rng.normal(size=(3, rows))
    noise = 0.6 * rng.normal(size=(5, rows))
    counts = pd.DataFrame(
        {
            "errors per page": (9 - 2.5 * (grammar + noise[0])).clip(0).round(),
            "rare words %": 8 + 2 * (vocabulary + noise[1]),
            "words": (420 + 70 * (argument + 2 * noise[2])).round(),
            "plan": pd.cut(
                argument + noise[3],
                [-9, -0.5, 0.5, 9],
                labels=["none", "notes", "full"],
            ).astype(str),
            "typed": rng.random(rows) < 0.5,
        }
    )
    counts.loc[rng.random(rows) < 0.15, "rare words %"] = None
    ratings = pd.DataFrame((3 + skills.T).round().clip(1, 5), columns=TRAITS)
    mark = 10 + ratings @ [4, 3, 7] + 3 * noise[4]
    outcomes = pd.DataFrame({"school": rng.integers(30, size=rows), "mark": mark})
    return counts, ratings.mask(rng.random((rows, 3)) < 0.1), outcomes


def main(folder: Path, **settings: Any) -> None:
    X, C, outcomes = simulate()
    y, school = outcomes["mark"], outcomes["school"]
    # A school's essays resemble each other, so whole schools are held out.
    splitter = GroupShuffleSplit(test_size=0.3, random_state=0)
    train, test = next(splitter.split(X, y, school))
    X_test, y_test, C_test = X.iloc[test], y.iloc[test], C.iloc[test]
    known = {"concepts": C.iloc[train], "groups": school.iloc[train]}
    model = cbm_auc.Regressor(seed=1, **settings)
    model.fit(X.iloc[train], y.iloc[train], **known)

    def show_error(source: str, marks: Any) -> None:
        print(
            f"From {source}, the error is {np.mean((marks - y_test) ** 2) ** 0.5:.1f}."
        )

    show_error("the mean mark", y.iloc[train].mean())
    show_error("the counts", model.predict(X_test))
    # A teacher rates one trait of each essay: the one that the model most wants to know.
    questions = model.ask(X_test)
    for line in questions:
        line["answer"] = C_test[line["question"]].iloc[line["row"]]
    show_error("one rating too", model.predict(X_test, corrections=questions))
    show_error("all three", model.predict(X_test, corrections=C_test))
    low, high = model.predict_interval(X_test, coverage=0.9).T
    print(f"The intervals hold {y_test.between(low, high).mean():.0%} of the marks.")

    essay = X_test.iloc[[model.predict(X_test).argmin()]]
    why = model.explain(essay)
    print(f"\nThe weakest essay gets {why['prediction']:.0f}, because of:")
    terms = pd.DataFrame(why["contributions"]).set_index("concept")
    print(terms.loc[TRAITS, ["value", "effect"]].round(1))
    [better] = model.predict(essay, what_if={"argument": 5})
    print(f"Essays like it with an argument of 5 get {better:.0f}.")

    bands = pd.cut(y, [0, 45, 58, 100], labels=["fail", "pass", "merit"])
    grader = cbm_auc.Classifier(seed=1, **settings)
    grader.fit(X.iloc[train], bands.iloc[train], **known)
    kappa = grader.evaluate(X_test, bands.iloc[test])["quadratic_kappa"]
    print(f"\nFor {' < '.join(grader.classes_)}, the weighted kappa is {kappa:.2f}.")

    folder.mkdir(parents=True, exist_ok=True)
    model.report(X_test, y_test, C_test, title="Essays", path=folder / "essays.html")
    model.save(folder / "essays.safetensors")
    model.export(folder / "essays.onnx")
    print(f"Wrote essays.html, essays.safetensors and essays.onnx in {folder}.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/essays"))
