"""Measures the figures of docs/expert.md, with default models: expert.py ENGINE DATA AWKWARD.

The folders are those of trust.py. Every answer of the expert is the recorded one.
"""

import csv
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import mean

import numpy as np
from running import Run, processor_seconds
from safetensors.numpy import load_file


def write_table(path: Path, rows: list[list[object]]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def ask(run: Run) -> None:
    names, truth = run.names("concept_names"), load_file(run.features)["concepts"]
    topics = np.array([name.split("::")[0] for name in names])
    given: list[object] = []
    accuracies, seconds = [run.json("eval")["accuracy"]], []
    for number in range(3):
        start = processor_seconds()
        questions = run.lines("ask", "--split=test", *given)
        seconds.append(processor_seconds() - start)
        rows: list[list[object]] = [["row", "question", "answer"]]
        for line in questions:
            row, asked = line["row"], line["question"]
            members = [d for d in range(len(names)) if asked in (topics[d], names[d])]
            if np.isnan(truth[row, members].astype("f4")).any():
                rows.append([row, asked, "?"])
            else:
                rows += [[row, names[d], float(truth[row, d])] for d in members]
        given += ["--corrections", write_table(run.folder / f"{number}.csv", rows)]
        accuracies.append(run.json("eval", *given)["accuracy"])
    print("  ask:", *(f"{x:.1%}" for x in accuracies), f"at most {max(seconds):.1f} s")


def coverage(run: Run) -> None:
    scores = run.json("eval", "--coverage=0.9")
    for own in scores["per_class"]:
        print(
            f"  {own['name']}: recall {own['recall']:.1%}, covered {own['coverage']:.1%}"
        )
    print(f"  settled {scores['answered']:.1%}")


def rewrites(run: Run) -> None:
    """Over the pairs of a test review that is negative on an aspect and a positive rewrite."""
    tensors, names = load_file(run.features), run.names("concept_names")
    with run.features.with_suffix(".csv").open() as file:
        originals = [row["original_id"] for row in csv.DictReader(file)]

    def rows_with(concept: str) -> list[int]:
        is_on = tensors["concepts"][:, names.index(concept)] == 1
        return (is_on & (tensors["split"] == 2)).nonzero()[0].tolist()

    def stars(flag: str, rows: list[int], aspect: str, value: str) -> float:
        table: list[list[object]] = [
            ["row", aspect],
            *([row, value] for row in set(rows)),
        ]
        lines = run.lines("predict", flag, write_table(run.folder / "edits.csv", table))
        return mean(np.dot(lines[row]["probabilities"], range(5)) for row in rows)

    for aspect in ["food", "service", "ambiance", "noise"]:
        pairs = [
            (first, second)
            for first in rows_with(f"{aspect}::negative")
            for second in rows_with(f"{aspect}::positive")
            if originals[first] == originals[second]
        ]
        labels, firsts = tensors["labels"].astype(float), [pair[0] for pair in pairs]
        gains = [mean(labels[second] - labels[first] for first, second in pairs)]
        for flag in ["--corrections", "--what-if"]:
            high, low = (
                stars(flag, firsts, aspect, v) for v in ["positive", "negative"]
            )
            gains.append(high - low)
        print(
            f"  {aspect}: rewrites, correction, what-if", *(f"{x:.2f}" for x in gains)
        )


def doubts(run: Run) -> None:
    with run.features.with_name("cells-second-opinion.csv").open() as file:
        second = {row["id"]: row for row in csv.DictReader(file)}
    lines = run.lines("doubts")
    judged = [line for line in lines if line["column"] in second.get(line["id"], {})]
    changed = (
        second[own["id"]][own["column"]] != own["recorded"] for own in judged[:100]
    )
    print(f"  doubts: the second labelling changed {sum(changed)} of the top 100")


def descriptions(run: Run) -> None:
    live = [own for own in run.json("audit")["unsupervised"] if own["active"]]
    described = Counter(bool(own["description"]) for own in live)[True]
    print(f"  {described} of {len(live)} live unsupervised concepts have a description")


def main(engine: str, *folders: str) -> None:
    for name, parts in {
        "cub-dino": [ask],
        "cebab": [ask, rewrites],
        "cebab-texts": [descriptions],
        "cells": [ask, doubts],
        "patients": [coverage, descriptions],
    }.items():
        paths = (Path(folder, f"{name}.bin") for folder in folders)
        with tempfile.TemporaryDirectory() as folder:
            run = Run(
                engine, next(path for path in paths if path.exists()), Path(folder)
            )
            print(name, flush=True)
            run.command("train")
            for part in parts:
                part(run)


if __name__ == "__main__":
    main(*sys.argv[1:])
