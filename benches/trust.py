"""Measures the table of docs/results.md#beyond-birds, on test rows over three seeds.

trust.py ENGINE DATA AWKWARD [WORD ...]: DATA holds the real feature files and cebab.csv,
and awkward_data.py wrote AWKWARD. Only the lines that hold every WORD are run.
"""

import csv
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from safetensors import safe_open
from safetensors.numpy import load_file
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


@dataclass
class Run:
    engine: str
    features: Path
    folder: Path

    def command(self, name: str, *flags: object) -> str:
        words = [name, *flags, "--features", self.features, "--threads=1"]
        done = subprocess.run(
            [self.engine, *map(str, words)], capture_output=True, check=True
        )
        return done.stdout.decode()

    def results(self, flags: list[str]) -> dict[str, Any]:
        self.command("train", "--out", self.folder, *flags)
        audit = json.loads(self.command("audit", self.folder, "--json"))
        return audit | json.loads(self.command("eval", self.folder, "--json"))

    def expected_stars(self, rows: list[int], food: str) -> list[float]:
        table = self.folder / "corrections.csv"
        table.write_text("row,food\n" + "".join(f"{row},{food}\n" for row in set(rows)))
        lines = self.command(
            "predict", self.folder, "--corrections", table, "--format=jsonl"
        ).splitlines()
        chances = (json.loads(lines[row])["probabilities"] for row in rows)
        return [sum(stars * p for stars, p in enumerate(row, 1)) for row in chances]


def food_effect(run: Run, _: dict[str, Any]) -> float:
    """Over the pairs of a test review that is negative on food and a rewrite that is positive."""
    tensors = load_file(run.features)
    names = json.loads(safe_open(run.features, "np").metadata()["concept_names"])
    with run.features.with_suffix(".csv").open() as file:
        originals = [row["original_id"] for row in csv.DictReader(file)]

    def rows_with(concept: str) -> list[int]:
        is_on = tensors["concepts"][:, names.index(concept)] == 1
        return (is_on & (tensors["split"] == 2)).nonzero()[0].tolist()

    rewrites: dict[str, int] = defaultdict(int)
    for row in rows_with("food::positive"):
        rewrites[originals[row]] += 1
    firsts = [
        row
        for row in rows_with("food::negative")
        for _ in range(rewrites[originals[row]])
    ]
    return mean(run.expected_stars(firsts, "positive")) - mean(
        run.expected_stars(firsts, "negative")
    )


def named_as_unlearned(parity: int) -> Callable[[Run, dict[str, Any]], float]:
    def count(run: Run, results: dict[str, Any]) -> float:
        names = json.loads(safe_open(run.features, "np").metadata()["concept_names"])
        return len(set(names[parity::2]) & set(results["unlearned_concepts"]))

    return count


def logistic_regression(run: Run, _: dict[str, Any]) -> float:
    tensors = load_file(run.features)
    x, y, split = (tensors[name] for name in ("features", "labels", "split"))
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
    return model.fit(x[split == 0], y[split == 0]).score(x[split == 2], y[split == 2])


DERIVED: dict[str, Callable[[Run, dict[str, Any]], float]] = {
    "food_effect": food_effect,
    "rare_f1": lambda _, results: results["per_class"][1]["f1"],
    "shuffled_named": named_as_unlearned(0),
    "others_named": named_as_unlearned(1),
    "logistic_regression": logistic_regression,
}

LINES = {
    "cub-dino": "accuracy true_concepts ece explanation_size",
    "cub": "accuracy true_concepts ece explanation_size",
    "cub-dino --concepts-per-class=20": "accuracy explanation_size",
    "cub --concepts-per-class=20": "accuracy explanation_size",
    "cub-dino --named=28": "accuracy withheld_r2",
    "cebab": "accuracy true_concepts ece food_effect",
    "cebab --erase": "accuracy food_effect",
    "ai4i": "average_precision rare_f1",
    "few-labels": "concept_auc accuracy true_concepts",
    "wild-row": "accuracy",
    "rare-labels": "mf1",
    "rare-class": "rare_f1",
    "one-aspect --model=cbm": "accuracy true_concepts",
    "half-shuffled": "shuffled_named others_named",
    "multilabel": "mf1",
    "breast-cancer-{seed}": "accuracy logistic_regression",
    "digits-{seed}": "accuracy logistic_regression",
    "diabetes-{seed}": "accuracy logistic_regression",
}


def measure(engine: str, folders: list[Path], line: str, seed: int) -> dict[str, Any]:
    name, *flags = line.format(seed=seed).split()
    paths = (folder / f"{name}.bin" for folder in folders)
    with tempfile.TemporaryDirectory() as folder:
        run = Run(engine, next(path for path in paths if path.exists()), Path(folder))
        results = run.results([*flags, f"--seed={seed}"])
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
