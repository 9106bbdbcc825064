"""Writes the other feature files of docs/results.md: awkward_data.py ENGINE DATA OUT.

DATA holds the real feature files, and the tables of reviews, patients, nodules and lounges.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator
from running import printed_by
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

Tensors = dict[str, np.ndarray]
File = tuple[Tensors, dict[str, str]]


def read(path: Path) -> File:
    return load_file(path), safe_open(path, "np").metadata()


def few_labels(data: Path, rng: Generator) -> File:
    """CEBaB with concept labels on 200 training rows."""
    tensors, names = read(data / "cebab.bin")
    training = np.flatnonzero(tensors["split"] == 0)
    tensors["concepts"][rng.permutation(training)[200:]] = np.nan
    return tensors, names


def one_aspect(data: Path, _: Generator) -> File:
    """CEBaB with only the noise aspect named, which says little about the rating."""
    tensors, names = read(data / "cebab.bin")
    concepts = json.loads(names["concept_names"])
    kept = [i for i, name in enumerate(concepts) if name.startswith("noise")]
    tensors["concepts"] = tensors["concepts"][:, kept]
    return tensors, names | {"concept_names": json.dumps([concepts[i] for i in kept])}


def half_shuffled(data: Path, rng: Generator) -> File:
    """CUB where every second concept has the labels of other rows."""
    tensors, names = read(data / "cub-dino.bin")
    tensors["concepts"][:, ::2] = rng.permutation(tensors["concepts"][:, ::2])
    return tensors, names


def wild_row(data: Path, _: Generator) -> File:
    """CUB with one training row of -9999, as a failed extraction leaves."""
    tensors, names = read(data / "cub-dino.bin")
    tensors["features"][np.flatnonzero(tensors["split"] == 0)[77]] = -9999
    return tensors, names


def with_noise(
    rng: Generator, signal: np.ndarray, labels: np.ndarray, concepts: np.ndarray
) -> File:
    features = signal + 0.5 * rng.standard_normal(signal.shape)
    return with_split(rng, features, labels, concepts)


def with_split(
    rng: Generator, features: np.ndarray, labels: np.ndarray, concepts: np.ndarray
) -> File:
    split = rng.choice(3, len(features), p=[0.7, 0.1, 0.2])
    tensors = {"features": features.astype("f4"), "labels": labels}
    return tensors | {
        "concepts": concepts.astype("f4"),
        "split": split.astype("u1"),
    }, {}


def rare_labels(_: Path, rng: Generator) -> File:
    """300 labels, three to a row, each with a direction. A concept covers ten."""
    labels = rng.random((12000, 300)) < 3 / 300
    signal = labels @ rng.standard_normal((300, 384)) * 0.25
    concepts = np.asarray(labels.reshape(len(labels), -1, 10).any(2))
    return with_noise(rng, signal, labels.astype("u1"), concepts)


def rare_class(_: Path, rng: Generator) -> File:
    """One row in a hundred is positive, where two concepts are on together."""
    concepts = rng.random((30000, 6)) < 0.1
    signal = concepts @ rng.standard_normal((6, 64)) * 0.3
    labels = (concepts[:, 0] & concepts[:, 1]).astype("i8")
    return with_noise(rng, signal, labels, concepts)


def unexplained_classes(_: Path, rng: Generator) -> File:
    """A linear model tells 32 classes apart, and the 20 concepts have nothing to do with them."""
    x = rng.standard_normal((25000, 128))
    logits = x @ rng.standard_normal((128, 32)) * 0.53
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    return with_split(rng, x, labels, x @ rng.standard_normal((128, 20)) > 0)


def useless_columns(data: Path, rng: Generator) -> File:
    """The machine failures, with 20 more columns of noise."""
    tensors, _ = read(data / "ai4i.bin")
    noise = rng.standard_normal((len(tensors["features"]), 20), "f4")
    return tensors | {"features": np.hstack([tensors["features"], noise])}, {}


def crossed(rng: Generator, rows: int, columns: int) -> File:
    """No plane separates either concept, and the class is both together."""
    x = rng.standard_normal((rows, columns))
    concepts = np.column_stack([x[:, 0] * x[:, 1] > 0, abs(x[:, 2]) > 0.7])
    return with_split(rng, x, concepts.all(1).astype("i8"), concepts)


def crossed_concepts(_: Path, rng: Generator) -> File:
    return crossed(rng, 6000, 128)


def many_crossed(_: Path, rng: Generator) -> File:
    return crossed(rng, 80000, 8)


# What `pack` is given, where {0} is DATA.
PACKED = {
    "patients": "--features {0}/patients.csv:age..urine --split {0}/patients.csv "
    "--concepts {0}/patients.csv:coma..doctor_expects_death "
    "--labels {0}/patients.csv:outcome",
    "nodules": "--features {0}/nodules.csv:diameter_mm..slice_thickness "
    "--concepts {0}/nodules.csv:subtlety..calcification --split {0}/nodules.csv "
    "--groups {0}/nodules.csv:patient_id "
    "--labels {0}/nodules.csv:malignancy --task ordinal",
    "lounges": "--features {0}/lounges.npy --split {0}/lounges.csv "
    "--concepts {0}/lounges.csv:comfort..staff_service --texts {0}/lounges.csv:text "
    "--groups {0}/lounges.csv:airline --labels {0}/lounges.csv:overall --task regression",
    "cebab-texts": "--features {0}/cebab.bin --texts {0}/cebab.csv:text",
}


def write(tensors: Tensors, names: dict[str, str], path: Path) -> None:
    save_file({k: np.ascontiguousarray(v) for k, v in tensors.items()}, path, names)


def main(engine: str, data: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    makers: list[Callable[[Path, Generator], File]] = [few_labels, one_aspect]
    makers += [half_shuffled, wild_row, rare_labels, rare_class, unexplained_classes]
    for make in [*makers, useless_columns, crossed_concepts, many_crossed]:
        name = make.__name__.replace("_", "-")
        write(*make(data, np.random.default_rng(0)), out / f"{name}.bin")
    for name, flags in PACKED.items():
        words = (word.format(data) for word in flags.split())
        printed_by(engine, "pack", *words, "-o", out / f"{name}.bin")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
