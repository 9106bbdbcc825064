"""Measures the first table of docs/results.md, on test rows over three seeds.

trust.py ENGINE DATA AWKWARD [WORD ...]: DATA holds the real files, and awkward_data.py
wrote AWKWARD. Only the lines that hold every WORD are run.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import mean
from typing import Any

from running import Run


def named_as_unlearned(parity: int) -> Callable[[Run, dict[str, Any]], float]:
    def count(run: Run, results: dict[str, Any]) -> float:
        names = run.names("concept_names")
        return len(set(names[parity::2]) & set(results["unlearned_concepts"]))

    return count


DERIVED: dict[str, Callable[[Run, dict[str, Any]], float]] = {
    "rare_f1": lambda _, results: results["per_class"][1]["f1"],
    "shuffled_named": named_as_unlearned(0),
    "others_named": named_as_unlearned(1),
    "group_f1": lambda _, results: mean(
        own["macro_f1"] for own in results["per_group"]
    ),
    "covered": lambda run, _: run.json("eval", "--coverage=0.9")["coverage"],
}

LINES = {
    "cub-dino": "accuracy true_concepts ece explanation_size",
    "cub": "accuracy true_concepts ece explanation_size",
    "cub-dino --concepts-per-class=20": "accuracy explanation_size",
    "cub --concepts-per-class=20": "accuracy explanation_size",
    "cub-dino --named=28": "accuracy withheld_r2",
    "cebab": "accuracy true_concepts ece reliance",
    "cebab --erase": "accuracy reliance",
    "ai4i": "average_precision rare_f1",
    "few-labels": "concept_auc accuracy true_concepts",
    "wild-row": "accuracy",
    "rare-labels": "mf1",
    "rare-class": "rare_f1",
    "one-aspect --model=cbm": "accuracy true_concepts",
    "half-shuffled": "shuffled_named others_named",
    "multilabel": "mf1",
    "cells": "accuracy group_f1",
    "patients": "roc_auc ece",
    "nodules": "rmse true_concepts quadratic_kappa",
    "lounges": "rmse true_concepts covered",
    "unexplained-classes": "accuracy",
    "useless-columns": "average_precision",
    "crossed-concepts": "concept_auc average_precision",
    "many-crossed": "concept_auc",
}


def measure(engine: str, folders: list[Path], line: str, seed: int) -> dict[str, Any]:
    name, *flags = line.split()
    paths = (folder / f"{name}.bin" for folder in folders)
    with tempfile.TemporaryDirectory() as folder:
        run = Run(engine, next(path for path in paths if path.exists()), Path(folder))
        run.command("train", *flags, f"--seed={seed}")
        results = run.json("audit") | run.json("eval")
        derived = (key for key in LINES[line].split() if key in DERIVED)
        return results | {key: DERIVED[key](run, results) for key in derived}


def main(engine: str, data: str, awkward: str, *words: str) -> None:
    for line, keys in LINES.items():
        if all(word in line for word in words):
            runs = [
                measure(engine, [Path(data), Path(awkward)], line, seed)
                for seed in range(3)
            ]
            means = (
                f"{key} {mean(run[key] for run in runs):.4f}" for key in keys.split()
            )
            print(f"{line}:", *means, *(run["verdict"] for run in runs), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
