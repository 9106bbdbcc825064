"""Passes the images through the backbone, and writes the feature file."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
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
from .layouts import Images

DTYPES = {"f16": torch.float16, "f32": torch.float32}


@dataclass
class Options:
    mean_pool: bool
    maps: bool
    dtype: str
    device: str | None
    batch_size: int


def read_image(path: Path, steps: Preprocessing) -> Tensor | None:
    """None, with a warning, for a file that cannot be decoded."""
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
            # Pillow would clip 16-bit greyscale to white.
            if image.mode.startswith("I;16"):
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            image = image.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        tqdm.write(f"warning: left out {path}: {error}", sys.stderr)
        return None
    resized = functional.resize(
        image, [steps.resize], InterpolationMode(steps.interpolation)
    )
    pixels = functional.to_tensor(functional.center_crop(resized, [steps.crop]))
    return functional.normalize(pixels, list(steps.mean), list(steps.std))


def batches(
    images: Images, steps: Preprocessing, size: int
) -> Iterator[dict[int, Tensor]]:
    """The readable images by row. The next batch is decoded while this one is in use."""
    count = len(images.ids)
    with (
        ThreadPoolExecutor() as pool,
        tqdm(total=count, unit="image", disable=None) as progress,
    ):

        def start(first: int) -> Iterator[Tensor | None]:
            ids = images.ids[first : first + size]
            return pool.map(lambda name: read_image(images.root / name, steps), ids)

        upcoming = start(0)
        for first in range(0, count, size):
            decoded, upcoming = list(upcoming), start(first + size)
            rows = enumerate(decoded, first)
            if batch := {row: pixels for row, pixels in rows if pixels is not None}:
                yield batch
            progress.update(len(decoded))


def place(backbone: Backbone, name: str | None) -> torch.device:
    try:
        found = torch.accelerator.current_accelerator(check_available=True)
        device = torch.device(name or found or "cpu")
        backbone.module.to(device)
    except (RuntimeError, AssertionError) as error:
        raise Refusal(f"cannot use the device {name}: {error}") from error
    print(f"Running {backbone.name} on {device}", file=sys.stderr)
    return device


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
    stored = {name: value.to(DTYPES[options.dtype]) for name, value in outputs.items()}
    if not all(value.isfinite().all() for value in stored.values()):
        hint = ": try --dtype f32" if options.dtype == "f16" else ""
        raise Refusal(f"the features are not finite in {options.dtype}{hint}")
    return stored


def describe(backbone: Backbone, options: Options) -> dict[str, str]:
    preprocessing = {"backbone": backbone.name, **asdict(backbone.preprocessing)}
    preprocessing["pool"] = "mean" if options.mean_pool else "own"
    if backbone.weights:
        preprocessing["weights"] = Path(backbone.weights).name
    return {"preprocessing": json.dumps(preprocessing)}


def write_features(
    images: Images, backbone: Backbone, options: Options, out: Path
) -> tuple[int, int]:
    """Returns the rows and the width of the file."""
    device = place(backbone, options.device)
    kept: list[int] = []
    # Maps can outgrow memory, so they gather on disk.
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=out.parent) as scratch:
        last: dict[str, np.ndarray] = {}
        for batch in batches(images, backbone.preprocessing, options.batch_size):
            pixels = torch.stack(list(batch.values())).to(device)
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
