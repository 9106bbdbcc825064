"""Passes the images through the backbone, and writes the feature file."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from safetensors import SafetensorError
from safetensors.numpy import save_file
from torch import Tensor
from torchvision.transforms import InterpolationMode, functional
from tqdm import tqdm

from . import Refusal
from .backbones import Backbone, Preprocessing
from .devices import place, stored_as
from .labeller import Labeller
from .layouts import TRAIN, Images


@dataclass
class Options:
    mean_pool: bool
    maps: bool
    dtype: str
    device: torch.device
    batch_size: int


def read_image(path: Path) -> Image.Image | None:
    """None, with a warning, for a file that cannot be decoded."""
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
            # Pillow would clip 16-bit greyscale to white.
            if image.mode.startswith("I;16"):
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            return image.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        tqdm.write(f"warning: left out {path}: {error}", sys.stderr)
        return None


def preprocessed(image: Image.Image, steps: Preprocessing) -> Tensor:
    resized = functional.resize(
        image, [steps.resize], InterpolationMode(steps.interpolation)
    )
    pixels = functional.to_tensor(functional.center_crop(resized, [steps.crop]))
    return functional.normalize(pixels, list(steps.mean), list(steps.std))


def batches(
    paths: list[Path], prepare: Callable[[Image.Image], Tensor], size: int
) -> Iterator[dict[int, Tensor]]:
    """The readable images by row. The next batch is decoded while this one is in use."""
    count = len(paths)

    def pixels_of(path: Path) -> Tensor | None:
        image = read_image(path)
        return None if image is None else prepare(image)

    with (
        ThreadPoolExecutor() as pool,
        tqdm(total=count, unit="image", disable=None) as progress,
    ):

        def start(first: int) -> Iterator[Tensor | None]:
            return pool.map(pixels_of, paths[first : first + size])

        upcoming = start(0)
        for first in range(0, count, size):
            decoded, upcoming = list(upcoming), start(first + size)
            rows = enumerate(decoded, first)
            if batch := {row: pixels for row, pixels in rows if pixels is not None}:
                yield batch
            progress.update(len(decoded))


@torch.inference_mode()
def encode(backbone: Backbone, pixels: Tensor, options: Options) -> dict[str, Tensor]:
    try:
        pooled, maps = backbone.forward(pixels)
    except torch.OutOfMemoryError as error:
        raise Refusal("the GPU is out of memory: lower --batch-size") from error
    except (RuntimeError, AssertionError, ValueError) as error:
        crop = backbone.preprocessing.crop
        raise Refusal(f"{backbone.name} fails at --crop {crop}: {error}") from error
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


def describe(backbone: Backbone, options: Options) -> dict[str, str]:
    preprocessing = {"backbone": backbone.name, **asdict(backbone.preprocessing)}
    preprocessing["pool"] = "mean" if options.mean_pool else "own"
    if backbone.weights:
        preprocessing["weights"] = Path(backbone.weights).name
    return {"preprocessing": json.dumps(preprocessing)}


def score_phrases(labeller: Labeller, paths: list[Path], size: int) -> np.ndarray:
    """The cosine of each image with each phrase."""
    print(f"Scoring the phrases with {labeller.name}", file=sys.stderr)
    cosines = np.full((len(paths), len(labeller.sentences)), np.nan, np.float32)
    for batch in batches(paths, labeller.pixels, size):
        cosines[list(batch)] = labeller.cosines(torch.stack(list(batch.values())))
    return cosines


def write_features(
    images: Images,
    backbone: Backbone,
    labeller: Labeller | None,
    options: Options,
    out: Path,
) -> tuple[int, int]:
    """Returns the rows and the width of the file."""
    place(backbone.module, backbone.name, options.device)
    paths = [images.root / name for name in images.ids]
    prepare = partial(preprocessed, steps=backbone.preprocessing)
    kept: list[int] = []
    # Maps can outgrow memory, so they gather on disk.
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=out.parent) as scratch:
        last: dict[str, np.ndarray] = {}
        for batch in batches(paths, prepare, options.batch_size):
            pixels = torch.stack(list(batch.values())).to(options.device)
            for name, values in encode(backbone, pixels, options).items():
                last[name] = values.cpu().numpy()
                with Path(scratch, name).open("ab") as file:
                    file.write(last[name].tobytes())
            kept += batch
        if not kept:
            raise Refusal(f"none of the images under {images.root} can be read")

        tensors = {name: values[kept] for name, values in images.tensors.items()}
        for name, like in last.items():
            shape = (len(kept), *like.shape[1:])
            tensors[name] = np.memmap(Path(scratch, name), like.dtype, "r", shape=shape)
        lists = {**images.names, "ids": [images.ids[row] for row in kept]}
        metadata = {key: json.dumps(names) for key, names in lists.items()}
        if labeller:
            if "concepts" in tensors:
                print(
                    "note: the phrases take the place of the folder's own concepts",
                    file=sys.stderr,
                )
            cosines = score_phrases(
                labeller, [paths[row] for row in kept], options.batch_size
            )
            is_training = tensors.get("split", np.full(len(kept), TRAIN)) == TRAIN
            tensors["concepts"], record = labeller.concepts(cosines, is_training)
            metadata |= record
        whole = Path(scratch, "whole")
        try:
            save_file(tensors, whole, metadata | describe(backbone, options))
        except SafetensorError as error:
            raise Refusal(f"cannot write {out}: {error}") from error
        # safetensors makes its files private.
        whole.chmod(Path(scratch, "features").stat().st_mode)
        os.replace(whole, out)

    if left_out := len(images.ids) - len(kept):
        print(f"warning: unreadable images left out: {left_out}", file=sys.stderr)
    return len(kept), last["features"].shape[1]
