"""Small data sets of each kind that the report must serve, and a trained model of each."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from conftest import engine
from PIL import Image
from safetensors.numpy import save_file

ROWS, TRAIN = 900, 600
LONG = "a_very_long_raw_name_" + "x" * 70
GROUP = ["wing::blue", "wing::brown", "wing::black"]
# The features say nothing of the last one, so no model can learn it.
CONCEPTS = [*GROUP, *(f"mark_{n}" for n in range(12)), LONG, "lucky"]


@dataclass
class Case:
    folder: Path
    tensors: dict
    names: dict

    def run(self, command, *flags):
        features = ["--features", self.folder / "data.bin"]
        return engine(command, self.folder / "run", *features, *flags)

    @cached_property
    def scores(self):
        return self.run("eval")

    @cached_property
    def audit(self):
        return self.run("audit")

    @property
    def page(self):
        return self.folder / "report.html"


def save(path, tensors, names, **metadata):
    tensors = {key: np.ascontiguousarray(array) for key, array in tensors.items()}
    lists = {key: json.dumps(value) for key, value in names.items()}
    save_file(tensors, path, lists | metadata)


def trained(folder, tensors, names, flags, report=(), **metadata):
    save(folder / "data.bin", tensors, names, **metadata)
    features = ["--features", folder / "data.bin"]
    engine("train", *features, "--out", folder / "run", *flags.split())
    case = Case(folder, tensors, names)
    case.run("report", "-o", case.page, *report)
    return case


def draw(outputs, width=24):
    """Tensors without labels, and noisy scores for the outputs that follow the concepts."""
    rng = np.random.default_rng(0)
    group = np.eye(3)[rng.integers(0, 3, ROWS)]
    concepts = np.hstack([group, rng.random((ROWS, len(CONCEPTS) - 3)) < 0.4])
    real = concepts[:, :-1] - concepts[:, :-1].mean(0)
    features = real @ rng.normal(size=(real.shape[1], width))
    features += rng.normal(size=features.shape)
    scores = real @ rng.normal(size=(real.shape[1], outputs))
    concepts[rng.random(ROWS) < 0.2, 4] = np.nan
    tensors = {
        "features": features.astype(np.float32),
        "concepts": concepts.astype(np.float32),
        "split": np.repeat([0, 1, 2], [TRAIN - 100, 100, ROWS - TRAIN]),
    }
    return tensors, scores + 0.2 * rng.normal(size=scores.shape)


def birds(folder):
    """One class for each row, with photographs and maps. The last class has no test row."""
    tensors, scores = draw(7)
    tensors["labels"] = scores.argmax(1)
    tensors["labels"][:3] = 7
    swing = np.random.default_rng(1).normal(size=(ROWS, 2, 2, 24))
    swing -= swing.mean((1, 2), keepdims=True)
    tensors["maps"] = (tensors["features"][:, None, None] + swing).astype(np.float32)
    classes = ["073.Blue_Jay", "Green_Jay", "Émeu", "Owl", "Wren", "Tern", LONG, "Dodo"]
    (folder / "photos").mkdir()
    for row in range(TRAIN, ROWS):
        Image.new("RGB", (8, 8), (row % 256, 160, 90)).save(
            folder / f"photos/{row}.png"
        )
    ids = [f"{row}.png" for row in range(ROWS)]
    names = {"class_names": classes, "concept_names": CONCEPTS, "ids": ids}
    return trained(
        folder, tensors, names, "--epochs 30", ["--images", folder / "photos"]
    )


def machines(folder):
    """A table with several labels for each row, some unknown, and one wild row."""
    tensors, scores = draw(4, width=16)
    tensors["labels"] = (scores > 0).astype(np.float32)
    tensors["labels"][::3, 3] = np.nan
    tensors["features"][-1, 2] = -9999
    names = {
        "class_names": ["overheats", "leaks", "stalls", LONG],
        "concept_names": CONCEPTS,
        "feature_names": [f"sensor {n}" for n in range(16)],
    }
    return trained(folder, tensors, names, "--model cem --epochs 10")


def reviews(folder):
    """Texts whose concepts another model labelled, and a model with a residual."""
    tensors, scores = draw(3)
    tensors["labels"] = scores.argmax(1)
    names = {
        "class_names": ["1 star", "2 stars", "3 stars"],
        "concept_names": CONCEPTS,
        "texts": [
            f"Review {row}: <b>good</b> & </script> cheap" for row in range(ROWS)
        ],
    }
    flags = "--model pcbm --residual --epochs 30"
    return trained(folder, tensors, names, flags, concepts_labelled_by="some-llm")


def shuffled(folder):
    """Concept labels that belong to other rows, so the model fails its audit."""
    tensors, scores = draw(3)
    tensors["labels"] = scores.argmax(1)
    tensors["concepts"] = tensors["concepts"][::-1]
    return trained(folder, tensors, {"concept_names": CONCEPTS}, "--epochs 20")


def large(folder):
    """1,000 classes and 4,000 concepts."""
    rng = np.random.default_rng(0)
    tensors = {
        "features": rng.normal(size=(48, 8)).astype(np.float32),
        "labels": rng.integers(0, 1000, 48),
        "concepts": rng.random((48, 4000)) < 0.3,
        "split": np.repeat([0, 1, 2], [38, 2, 8]),
    }
    names = {
        "class_names": [f"class_{k}" for k in range(1000)],
        "concept_names": [f"concept_{d}" for d in range(4000)],
    }
    save(folder / "train.bin", tensors, names)
    flags = ["--model", "cbm", "--max-steps", 1, "--out", folder / "run"]
    engine("train", "--features", folder / "train.bin", *flags)
    # Without training rows, the audit is spared fitting a head of four million weights.
    tensors = {key: array[-8:] for key, array in tensors.items()}
    save(folder / "data.bin", tensors, names)
    case = Case(folder, tensors, names)
    case.run("report", "-o", case.page)
    return case
