"""Writes the awkward feature files of docs/results.md: awkward_data.py DATA OUT.

DATA holds cub-dino.bin and cebab.bin. The small tables come with scikit-learn.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from sklearn import datasets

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
    split = rng.choice(3, len(signal), p=[0.7, 0.1, 0.2])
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


def small_table(features: np.ndarray, labels: np.ndarray, seed: int) -> Tensors:
    """With its own split, so that another method can be given the same rows."""
    split = np.random.default_rng(seed).permutation(len(labels)) % 20
    codes = np.digitize(split, [12, 15]).astype("u1")
    return {
        "features": features.astype("f4"),
        "labels": labels.astype("i8"),
        "split": codes,
    }


def write(tensors: Tensors, names: dict[str, str], path: Path) -> None:
    save_file({k: np.ascontiguousarray(v) for k, v in tensors.items()}, path, names)


def main(data: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    makers: list[Callable[[Path, Generator], File]] = [few_labels, one_aspect]
    for make in [*makers, half_shuffled, wild_row, rare_labels, rare_class]:
        name = make.__name__.replace("_", "-")
        write(*make(data, np.random.default_rng(0)), out / f"{name}.bin")
    measurements, progression = datasets.load_diabetes(return_X_y=True, scaled=False)
    tables = {
        "breast-cancer": datasets.load_breast_cancer(return_X_y=True),
        "digits": datasets.load_digits(return_X_y=True),
        "diabetes": (measurements, progression > np.median(progression)),
    }
    for name, (features, labels) in tables.items():
        for seed in range(3):
            write(small_table(features, labels, seed), {}, out / f"{name}-{seed}.bin")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
