"""Small data sets of each kind that the report must serve, and a trained model of each."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from conftest import ENGINE, ROOT, engine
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

    def lines(self, command, *flags):
        """What `predict` or `ask` writes of each row."""
        out = self.folder / "lines.jsonl"
        out.unlink(missing_ok=True)
        inputs = [self.folder / "run", "--features", self.folder / "data.bin"]
        words = [ENGINE, command, *inputs, "-o", out, *flags]
        done = subprocess.run(list(map(str, words)), capture_output=True, check=False)
        assert done.returncode == 0, done.stderr
        return {
            one["row"]: one for one in map(json.loads, out.read_text().splitlines())
        }

    def with_tensors(self, name, **tensors):
        """The same model, with its page of other data."""
        other = Case(self.folder / name, self.tensors | tensors, self.names)
        shutil.copytree(self.folder / "run", other.folder / "run")
        save(other.folder / "data.bin", other.tensors, self.names)
        other.run("report", "-o", other.page)
        return other

    @cached_property
    def scores(self):
        return self.run("eval", "--coverage", 0.9)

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
    engine(
        "train", *features, "--out", folder / "run", "--search=false", *flags.split()
    )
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
    classes = [
        "073.Blue_Jay",
        "Green_Jay",
        "Émeu",
        "Western",
        "Wren",
        "Tern",
        LONG,
        "Dodo",
    ]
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


def free(folder):
    """Several labels, and a θ that is free to vary from row to row."""
    tensors, scores = draw(2)
    tensors["labels"] = (scores * scores[:, ::-1] > [0, 1]).astype(np.float32)
    flags = "--epochs 30 --beta 0 --theta-hidden 32,32"
    return trained(folder, tensors, {"concept_names": CONCEPTS}, flags)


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


SPLIT = np.repeat([0, 1, 2], [TRAIN - 200, 200, ROWS - TRAIN])
STAGES = ["none", "local", "spread"]


def wards(folder):
    """Two classes, from a table with words and blanks. A row may have both signs, or neither."""
    rng = np.random.default_rng(0)
    table = rng.normal(size=(ROWS, 10))
    stage = table[:, 3] = rng.integers(0, 3, ROWS)
    concepts = table[:, :3] + 0.6 * rng.normal(size=(ROWS, 3)) > 0.6
    risk = concepts @ [2, 1, 1.5] + 1.5 * stage + table[:, 4] + rng.normal(size=ROWS)
    table[rng.random(ROWS) < 0.4, 4] = np.nan
    table[:, 0] = (60 + 10 * table[:, 0]).round()
    tensors = {
        "table": table.astype(np.float32),
        "labels": (risk > 3.5).astype(np.int64),
        "concepts": concepts.astype(np.float32),
        "split": SPLIT,
    }
    names = {
        "class_names": ["survived", "died"],
        "concept_names": ["coma", "sign::rash", "sign::cough"],
        "feature_names": ["age", "heart_rate", "heat", "stage", "urea", *"abcde"],
        "feature_words": [None] * 3 + [STAGES] + [None] * 6,
    }
    flags = "--epochs 40 --lr 0.01 --unsupervised 4 --beta 5"
    return trained(folder, tensors, names, flags, feature_file_version="2")


def rated():
    """Two ratings, a measure and a category, of which the features show all but one rating."""
    rng = np.random.default_rng(0)
    causes, kind = rng.normal(size=(ROWS, 4)), np.eye(3)[rng.integers(0, 3, ROWS)]
    ratings = (3 + 1.2 * causes[:, :2]).round().clip(1, 5)
    depth = (100 + 30 * causes[:, 2]).clip(20, 180)
    shown = np.hstack([causes[:, [0, 2, 3]], 2 * kind])
    tensors = {
        "features": (shown + 0.4 * rng.normal(size=shown.shape)).astype(np.float32),
        "concepts": np.column_stack([ratings, depth, kind]).astype(np.float32),
        "split": SPLIT,
    }
    kinds = ["core::solid", "core::hollow", "core::mixed"]
    names = {
        "concept_names": ["spikes", "haze", "depth", *kinds],
        "feature_names": ["edge", "height", "width", "red", "green", "blue"],
    }
    level = causes @ [1, 0.4, 0.6, 0.5] + kind @ [0.7, -0.7, 0]
    return tensors, names, level + 0.3 * rng.normal(size=ROWS)


def tumours(folder):
    """Grades from 1 to 5."""
    tensors, names, level = rated()
    tensors["grades"] = np.digitize(level, [-1.8, -0.6, 0.6, 1.8])
    names["class_names"] = list("12345")
    flags = "--epochs 60 --lr 0.01 --unsupervised 4"
    return trained(folder, tensors, names, flags, feature_file_version="2")


def prices(folder):
    """A score in units of its own."""
    tensors, names, level = rated()
    tensors["scores"] = (900 + 20 * level).astype(np.float32)
    flags = "--epochs 60 --lr 0.01 --unsupervised 4"
    return trained(folder, tensors, names, flags, feature_file_version="2")


def species(folder):
    """Classes that the model never mistakes, and concepts that are constant within each. Only the
    first three classes have test rows."""
    rng = np.random.default_rng(0)
    labels = np.concatenate([rng.integers(0, 8, TRAIN), np.arange(ROWS - TRAIN) % 3])
    features = 6 * np.eye(8)[labels] + 0.3 * rng.normal(size=(ROWS, 8))
    tensors = {
        "features": features.astype(np.float32),
        "labels": labels,
        "concepts": (labels[:, None] >> np.arange(3) & 1).astype(np.float32),
        "split": SPLIT,
    }
    names = {"concept_names": ["red", "crested", "wading"]}
    flags = "--epochs 40 --lr 0.01 --unsupervised 200 --winners 2"
    return trained(folder, tensors, names, flags)


def hidden(folder):
    """A concept that the features hardly show, and that the model listens to when it is given.
    Its score barely needs the concept, and yet corrections raise it."""
    rng = np.random.default_rng(0)
    rows = 4 * ROWS
    features, concept = rng.normal(size=(rows, 12)), rng.random(rows) < 0.5
    features[:, 0] += 0.6 * concept
    scores = 4 * features[:, 1:9] + np.outer(2 * concept - 1, [1.5, -1.5] * 4)
    tensors = {
        "features": features.astype(np.float32),
        "labels": scores.argmax(1),
        "concepts": concept[:, None].astype(np.float32),
        "split": SPLIT.repeat(4),
    }
    flags = "--epochs 30 --lr 0.01 --unsupervised 32 --winners 32 --swap 0.2"
    return trained(folder, tensors, {"concept_names": ["marked"]}, flags)


def embedded(folder):
    """A model whose one concept's embedding knows far more than the concept's value."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(ROWS, 4)).astype(np.float32)
    tensors = {
        "features": features,
        "labels": (features.sum(1) > 0).astype(np.int64),
        "concepts": (features[:, :1] > 0).astype(np.float32),
        "split": SPLIT,
    }
    return trained(folder, tensors, {}, "--model cem --epochs 40 --lr 0.01")


def older(folder):
    """A model of an earlier release."""
    shutil.copytree(ROOT / "tests/fixtures/run-v2", folder / "run")
    shutil.copy(ROOT / "tests/fixtures/run-v1/features.bin", folder / "data.bin")
    case = Case(folder, {}, {})
    case.run("report", "-o", case.page)
    return case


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
    engine("train", "--features", folder / "train.bin", "--search=false", *flags)
    # Without training rows, the audit is spared fitting a head of four million weights.
    tensors = {key: array[-8:] for key, array in tensors.items()}
    save(folder / "data.bin", tensors, names)
    case = Case(folder, tensors, names)
    case.run("report", "-o", case.page)
    return case
