"""Finds the images in a folder, with whatever labels its layout gives."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from . import Refusal, folders, some_of, warn_of
from .pictures import is_picture

TRAIN, VAL, TEST = 0, 1, 2
UNKNOWN = -1

# The attributes that Koh et al. (2020) kept, numbered from 0.
# fmt: off
CUB_CONCEPTS = [
    1, 4, 6, 7, 10, 14, 15, 20, 21, 23, 25, 29, 30, 35, 36, 38, 40, 44, 45, 50, 51, 53,
    54, 56, 57, 59, 63, 64, 69, 70, 72, 75, 80, 84, 90, 91, 93, 99, 101, 106, 110, 111,
    116, 117, 119, 125, 126, 131, 132, 134, 145, 149, 151, 152, 153, 157, 158, 163, 164,
    168, 172, 178, 179, 181, 183, 187, 188, 193, 194, 196, 198, 202, 203, 208, 209, 211,
    212, 213, 218, 220, 221, 225, 235, 236, 238, 239, 240, 242, 243, 244, 249, 253, 254,
    259, 260, 262, 268, 274, 277, 283, 289, 292, 293, 294, 298, 299, 304, 305, 308, 309,
    310, 311,
]
# fmt: on
CUB_PRESENT_PERCENT = 50
CUB_VALIDATION_EVERY = 5


@dataclass
class Images:
    root: Path
    ids: list[str]
    """Paths under `root`."""
    tensors: dict[str, np.ndarray] = field(default_factory=dict)
    """Labels, concepts and split, with a row for each image."""
    names: dict[str, list[str]] = field(default_factory=dict)


def read(folder: Path, split: str | None, labels: str | None) -> Images:
    # CUB's archive unpacks to a folder beside attributes.txt.
    for root in (folder, folder / "CUB_200_2011"):
        if (root / "image_class_labels.txt").is_file():
            if split or labels:
                raise Refusal(
                    "--split and --labels are not for CUB, whose lists give both"
                )
            try:
                return read_cub(root)
            except (KeyError, IndexError, ValueError) as error:
                raise Refusal(f"CUB's lists in {root} disagree: {error!r}") from error
    return read_folders(folder, split, labels)


def find_files(folder: Path) -> list[Path]:
    """Follows links, as data sets are often assembled from them, and skips hidden files."""
    found = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "__MACOSX":
            continue
        if path.is_dir():
            found += find_files(path)
        elif path.is_file() or not path.exists():  # A broken link is to be named.
            found.append(path)
    return found


def read_folders(root: Path, split: str | None, labels: str | None) -> Images:
    files = {path.relative_to(root): is_picture(path) for path in find_files(root)}
    warn_of(
        "files left out, as Pillow knows no image in them",
        [path for path in files if not files[path]],
    )
    paths = [path for path in files if files[path]]
    if not paths:
        raise Refusal(f"there are no images under {root}")
    images = Images(root, [path.as_posix() for path in paths])
    splits, classes = folders.read([path.parts[:-1] for path in paths], split, labels)
    if any(splits):
        images.tensors["split"] = np.array(
            [folders.SPLITS.index(name) for name in splits if name], np.uint8
        )
    if names := sorted({name for name in classes if name}):
        number = {name: index for index, name in enumerate(names)}
        images.tensors["labels"] = np.array(
            [number[name] if name else UNKNOWN for name in classes], np.int64
        )
        images.names["class_names"] = names
    return images


def summary(images: Images) -> str:
    """The classes and the splits, with their numbers of images."""
    labels = Counter(images.tensors.get("labels", np.empty(0)).tolist())
    splits = Counter(images.tensors.get("split", np.empty(0)).tolist())
    names = images.names.get("class_names", [])
    classes = some_of([f"{name} {labels[number]}" for number, name in enumerate(names)])
    lines = [f"{len(names)} classes: {classes}" if names else "No labels"]
    if labels[UNKNOWN]:
        lines.append(f"Without a label: {labels[UNKNOWN]}")
    parts = [f"{folders.SPLITS[number]} {splits[number]}" for number in sorted(splits)]
    return "\n".join([*lines, f"Splits: {some_of(parts)}" if parts else "No splits"])


def numbered(path: Path) -> dict[int, str]:
    """One of CUB's lists, whose lines are a number and a value."""
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    pairs = (line.split(maxsplit=1) for line in lines if line.strip())
    return {int(number): value.strip() for number, value in pairs}


def read_cub(root: Path) -> Images:
    paths = numbered(root / "images.txt")
    species = numbered(root / "image_class_labels.txt")
    trains = numbered(root / "train_test_split.txt")
    classes = numbered(root / "classes.txt")
    labels = np.array([int(species[image]) - 1 for image in paths], np.int64)

    # CUB has no validation rows, so each species gives up a fifth of its training rows.
    split = np.full(len(paths), TEST, np.uint8)
    seen: Counter[str] = Counter()
    for row, image in enumerate(paths):
        if trains[image] == "1":
            seen[species[image]] += 1
            held_out = seen[species[image]] % CUB_VALIDATION_EVERY == 0
            split[row] = VAL if held_out else TRAIN

    places = (root, root / "attributes", root.resolve().parent)
    listed = (place / "attributes.txt" for place in places)
    attributes = numbered(next(filter(Path.is_file, listed), root / "attributes.txt"))
    percent = np.loadtxt(root / "attributes/class_attribute_labels_continuous.txt")
    present = percent[:, CUB_CONCEPTS] >= CUB_PRESENT_PERCENT

    concepts = present[labels].astype(np.uint8, order="C")
    return Images(
        root / "images",
        list(paths.values()),
        {"labels": labels, "concepts": concepts, "split": split},
        {
            "class_names": [classes[index + 1] for index in range(len(classes))],
            "concept_names": [attributes[index + 1] for index in CUB_CONCEPTS],
        },
    )
