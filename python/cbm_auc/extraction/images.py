"""Passes the images through the backbone, and writes the feature file."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import save_file
from torch import Tensor
from tqdm import tqdm

from . import Refusal, pictures, warn_of
from .backbones import Backbone
from .devices import place, stored_as
from .framing import Prepare, framed
from .labeller import Labeller
from .layouts import TRAIN, Images


@dataclass
class Options:
    resize: int | None
    crop: int | None
    range: pictures.Range | None
    mean_pool: bool
    maps: bool
    dtype: str
    device: torch.device
    batch_size: int


def batches(
    paths: list[Path],
    prepare: Prepare,
    options: Options,
    remarks: dict[str, list[Path]],
) -> Iterator[dict[int, Tensor]]:
    """The readable images by row, in batches of one shape. The next are decoded while these are in
    use. `remarks` gathers the images of which there is something to say."""
    count, size = len(paths), options.batch_size

    def pixels_of(path: Path) -> Tensor | None:
        try:
            image, notes = pictures.read(path, options.range)
        except Exception as error:  # Each decoder has errors of its own.
            tqdm.write(f"warning: left out {path}: {error}", sys.stderr)
            return None
        for note in notes:
            remarks.setdefault(note, []).append(path)
        return prepare(image)

    with (
        ThreadPoolExecutor() as pool,
        tqdm(total=count, unit="image", disable=None) as progress,
    ):

        def start(first: int) -> Iterator[Tensor | None]:
            return pool.map(pixels_of, paths[first : first + size])

        upcoming = start(0)
        for first in range(0, count, size):
            decoded, upcoming = list(upcoming), start(first + size)
            rows = [
                (row, pixels)
                for row, pixels in enumerate(decoded, first)
                if pixels is not None
            ]
            for _, alike in groupby(rows, lambda row: row[1].shape):
                yield dict(alike)
            progress.update(len(decoded))


@torch.inference_mode()
def encode(backbone: Backbone, pixels: Tensor, options: Options) -> dict[str, Tensor]:
    try:
        pooled, maps = backbone.forward(pixels)
    except torch.OutOfMemoryError as error:
        raise Refusal("the GPU is out of memory: lower --batch-size") from error
    except (RuntimeError, AssertionError, ValueError) as error:
        size = "×".join(map(str, pixels.shape[2:]))
        raise Refusal(
            f"{backbone.name} fails on {size} pixels, which --resize and --crop change: {error}"
        ) from error
    mean = maps.mean((1, 2))
    outputs = {"features": mean if options.mean_pool else pooled}
    if options.maps:
        features = outputs["features"]
        if features.shape != mean.shape or (features - mean).norm() > mean.norm() / 1e3:
            raise Refusal(
                f"--maps needs features that are the mean of the maps, and "
                f"{backbone.name} pools in another way: add --pool mean"
            )
        outputs["maps"] = maps
    return {name: stored_as(value, options.dtype) for name, value in outputs.items()}


def check_repeatable(backbone: Backbone, pixels: Tensor, options: Options) -> None:
    first, second = (
        encode(backbone, pixels, options)["features"].float() for _ in range(2)
    )
    if (first - second).norm() > first.norm() / 1e3:
        raise Refusal(
            f"{backbone.name} draws at random, so one image gives different features each time: choose another --backbone"
        )


def describe(
    backbone: Backbone, frame: dict[str, float], options: Options
) -> dict[str, str]:
    preprocessing: dict[str, object] = {"backbone": backbone.name, **frame}
    if options.range:
        preprocessing["range"] = options.range
    preprocessing["pool"] = "mean" if options.mean_pool else "own"
    if backbone.weights:
        preprocessing["weights"] = Path(backbone.weights).name
    return {"preprocessing": json.dumps(preprocessing)}


def score_phrases(
    labeller: Labeller, paths: list[Path], options: Options
) -> np.ndarray:
    """The cosine of each image with each phrase."""
    print(f"Scoring the phrases with {labeller.name}", file=sys.stderr)
    cosines = np.full((len(paths), len(labeller.sentences)), np.nan, np.float32)
    for batch in batches(paths, labeller.pixels, options, {}):
        cosines[list(batch)] = labeller.cosines(torch.stack(list(batch.values())))
    return cosines


def write_features(
    images: Images,
    backbone: Backbone,
    labeller: Labeller | None,
    options: Options,
    out: Path,
) -> tuple[Images, int]:
    """Returns the images that the file holds, and its width."""
    prepare, frame = framed(backbone.preprocessing, options.resize, options.crop)
    if options.maps and not frame:
        raise Refusal(
            f"{backbone.name} pads images or cuts them unevenly, so its maps cannot be placed on them: add --crop"
        )
    place(backbone.module, backbone.name, options.device)
    paths = [images.root / name for name in images.ids]
    remarks: dict[str, list[Path]] = {}
    kept: list[int] = []
    # Maps can outgrow memory, so they gather on disk.
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=out.parent) as scratch:
        last: dict[str, np.ndarray] = {}
        for batch in batches(paths, prepare, options, remarks):
            pixels = torch.stack(list(batch.values())).to(options.device)
            if not kept:
                check_repeatable(backbone, pixels[:1], options)
            for name, values in encode(backbone, pixels, options).items():
                if name in last and last[name].shape[1:] != values.shape[1:]:
                    raise Refusal(
                        f"--maps needs images of one shape, and {backbone.name} keeps each image's own: add --crop"
                    )
                last[name] = values.cpu().numpy()
                with Path(scratch, name).open("ab") as file:
                    file.write(last[name].tobytes())
            kept += batch
        if not kept:
            raise Refusal(f"none of the images under {images.root} can be read")

        tensors = {name: values[kept] for name, values in images.tensors.items()}
        held = Images(
            images.root, [images.ids[row] for row in kept], dict(tensors), images.names
        )
        for name, like in last.items():
            shape = (len(kept), *like.shape[1:])
            tensors[name] = np.memmap(Path(scratch, name), like.dtype, "r", shape=shape)
        lists = {**images.names, "ids": held.ids}
        metadata = {key: json.dumps(names) for key, names in lists.items()}
        if labeller:
            if "concepts" in tensors:
                print(
                    "note: the phrases take the place of the folder's own concepts",
                    file=sys.stderr,
                )
            cosines = score_phrases(labeller, [paths[row] for row in kept], options)
            is_training = tensors.get("split", np.full(len(kept), TRAIN)) == TRAIN
            tensors["concepts"], record = labeller.concepts(cosines, is_training)
            metadata |= record
        whole = Path(scratch, "whole")
        try:
            save_file(tensors, whole, metadata | describe(backbone, frame, options))
        except SafetensorError as error:
            raise Refusal(f"cannot write {out}: {error}") from error
        # safetensors makes its files private.
        whole.chmod(Path(scratch, "features").stat().st_mode)
        os.replace(whole, out)

    for remark, named in remarks.items():
        warn_of(remark, sorted(named))
    if left_out := len(images.ids) - len(kept):
        print(f"warning: unreadable images left out: {left_out}", file=sys.stderr)
    return held, last["features"].shape[1]
