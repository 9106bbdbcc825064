"""Measures how often a named concept's saliency peaks on the bird, and near the right part.

It uses the test photographs of a folder in CUB's layout, and the concepts that are on in each.
"""

import argparse
import json
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors import safe_open

# "Near" is within this share of the crop's side.
NEAR = 0.15
# The parts that a word in a concept's group refers to.
PARTS = {
    "bill": ["beak"],
    "wing": ["left wing", "right wing"],
    "upperparts": ["back", "nape", "left wing", "right wing"],
    "underparts": ["belly", "breast"],
    "head": ["crown", "forehead", "nape", "left eye", "right eye"],
    "eye": ["left eye", "right eye"],
    "leg": ["left leg", "right leg"],
    "back": ["back"],
    "belly": ["belly"],
    "breast": ["breast"],
    "crown": ["crown"],
    "forehead": ["forehead"],
    "nape": ["nape"],
    "tail": ["tail"],
    "throat": ["throat"],
}


def table(path: Path) -> list[list[str]]:
    return [line.split(maxsplit=1) for line in path.read_text().splitlines()]


def landmarks(folder: Path) -> dict[str, dict[str, tuple[float, float]]]:
    """The visible parts of each image, by its number."""
    names = dict(table(folder / "parts/parts.txt"))
    found: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    for image, rest in table(folder / "parts/part_locs.txt"):
        part, x, y, visible = rest.split()
        if visible == "1":
            found[image][names[part]] = (float(x), float(y))
    return found


def cell_centres(size: tuple[int, int], side: float, cells: int) -> np.ndarray:
    """(x, y) in the photograph, row after row."""
    offsets = ((np.arange(cells) + 0.5) / cells - 0.5) * side
    centres = [(size[0] / 2 + x, size[1] / 2 + y) for y in offsets for x in offsets]
    return np.array(centres)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("features", help="from engine-extract --maps")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--engine", default="engine")
    args = parser.parse_args()
    with safe_open(args.features, "numpy") as file:
        metadata = {key: json.loads(text) for key, text in file.metadata().items()}
        labels, split = file.get_tensor("concepts"), file.get_tensor("split")
    steps = metadata["preprocessing"]
    numbers = {name: image for image, name in table(args.folder / "images.txt")}
    boxes, parts = (
        dict(table(args.folder / "bounding_boxes.txt")),
        landmarks(args.folder),
    )

    hits: dict[str, list[tuple[float, float, float]]] = defaultdict(list)
    for row in np.flatnonzero(split == 2):
        command = [args.engine, "explain", args.run, "--features", args.features]
        output = subprocess.check_output([*command, f"--row={row}", "--json"])
        terms = json.loads(output)["contributions"][: labels.shape[1]]
        on = [term for term, label in zip(terms, labels[row], strict=True) if label]
        peaks = [int(np.argmax(term["saliency"])) for term in on]

        name = metadata["ids"][row]
        size = Image.open(args.folder / "images" / name).size
        side = min(size) * steps["crop"] / steps["resize"]
        centres = cell_centres(size, side, len(terms[0]["saliency"]))
        corner, extent = np.array(boxes[numbers[name]].split(), float).reshape(2, 2)
        on_bird = ((centres >= corner) & (centres <= corner + extent)).all(1)
        for term, peak in zip(on, peaks, strict=True):
            words = term["concept"].split("::")[0].split("_")
            wanted = [part for word in words for part in PARTS.get(word, [])]
            visible = parts[numbers[name]]
            points = np.array([visible[part] for part in wanted if part in visible])
            targets = {"In the bird's box": on_bird}
            if len(points):
                distances = np.linalg.norm(centres[:, None] - points, axis=2).min(1)
                targets["Near the concept's part"] = distances <= NEAR * side
            for target, good in targets.items():
                hits[target].append((good[peak], good.mean(), good[peaks].mean()))

    print("| The peak is | Maps | Its own peak | A random cell | Any concept's peak |")
    print("|---|--:|--:|--:|--:|")
    for target, each in hits.items():
        shares = " | ".join(f"{share:.1%}" for share in np.mean(each, 0))
        print(f"| {target} | {len(each)} | {shares} |")


if __name__ == "__main__":
    main()
