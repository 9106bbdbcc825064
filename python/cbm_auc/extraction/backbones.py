"""Backbones from timm, transformers and torchvision, behind one interface."""

import json
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
from huggingface_hub import hf_hub_download
from PIL import Image
from timm.data import create_transform, resolve_data_config
from torch import Tensor, nn
from torchvision.transforms import InterpolationMode, functional

from . import Refusal
from . import weights as checkpoints
from .framing import Preprocessing

RANDOM = "random"


@dataclass
class Backbone:
    name: str
    weights: str | None
    module: nn.Module
    forward: Callable[[Tensor], tuple[Tensor, Tensor]]
    """From pixels to the pooled features, and to batch×rows×columns×width maps."""
    preprocessing: Preprocessing


def load(name: str, weights: str | None) -> Backbone:
    torch.manual_seed(0)
    try:
        backbone = load_by_name(name, weights)
    except Refusal:
        raise
    except Exception as error:  # Each library has errors of its own.
        raise Refusal(f"cannot load the backbone {name}: {error}") from error
    backbone.module.eval()
    return backbone


def load_by_name(name: str, weights: str | None) -> Backbone:
    if Path(name).is_dir():
        config, source = Path(name, "config.json"), f"local-dir:{name}"
    elif name.startswith("fasterrcnn"):
        return load_faster_rcnn(name, weights)
    elif "/" not in name:
        return load_timm(name, name, weights)
    else:
        config, source = Path(hf_hub_download(name, "config.json")), f"hf-hub:{name}"
    if "architecture" in json.loads(config.read_bytes()):
        return load_timm(name, source, weights)
    if weights:
        raise Refusal("for a transformers model, give its folder as --backbone instead")
    return load_transformers(name)


def as_maps(hidden: Tensor, pixels: Tensor, channels_last: bool = False) -> Tensor:
    if hidden.ndim == 4:
        return hidden if channels_last else hidden.permute(0, 2, 3, 1)
    # The patches form a grid in the image's proportions, after the few class and register tokens.
    count, (height, width) = hidden.shape[1], pixels.shape[2:]
    rows = columns = math.isqrt(count)
    if height != width:
        grids = [
            (whole(height / stride), whole(width / stride))
            for stride in range(1, max(height, width) + 1)
            for whole in (math.floor, math.ceil)
        ]
        rows, columns = max(
            (grid for grid in grids if math.prod(grid) <= count), key=math.prod
        )
    return hidden[:, -rows * columns :].unflatten(1, (rows, columns))


def load_timm(name: str, source: str, weights: str | None) -> Backbone:
    # timm checks published weights only if the model keeps its classifier, which `forward` passes by.
    model: Any = (
        timm.create_model(source, num_classes=0)
        if weights
        else timm.create_model(source, pretrained=True)
    )
    if weights and weights != RANDOM:
        heads = model.pretrained_cfg.get("classifier") or ()
        heads = [heads] if isinstance(heads, str) else heads
        convert = getattr(
            sys.modules[type(model).__module__], "checkpoint_filter_fn", None
        )
        checkpoints.load(model, weights, tuple(f"{head}." for head in heads), convert)
    channels_last = getattr(model, "output_fmt", None) == "NHWC"

    def forward(pixels: Tensor) -> tuple[Tensor, Tensor]:
        hidden = model.forward_features(pixels)
        return model.forward_head(hidden, pre_logits=True), as_maps(
            hidden, pixels, channels_last
        )

    config = resolve_data_config(model=model)

    def unsized(image: Image.Image) -> Tensor:
        return functional.normalize(
            functional.to_tensor(image), config["mean"], config["std"]
        )

    preprocessing = Preprocessing(
        create_transform(**config), unsized, InterpolationMode(config["interpolation"])
    )
    return Backbone(name, weights, model, forward, preprocessing)


def load_transformers(name: str) -> Backbone:
    import transformers  # Slow to import, and only these backbones need it.

    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    model, loaded = transformers.AutoModel.from_pretrained(
        name, dtype=torch.float32, output_loading_info=True
    )
    # A classifier's checkpoint has no pooler, and transformers would use a random one.
    missing = sorted(loaded["missing_keys"])
    has_pooler = not any("pooler" in key for key in missing)
    if untrained := [key for key in missing if "pooler" not in key]:
        raise Refusal(f"{name} has no weights for {untrained[0]}")
    model = getattr(model, "vision_model", model)
    # A masked autoencoder drops patches at random, and shuffles the rest by their `noise`.
    if is_masked := model.config.model_type == "vit_mae":
        model.config.mask_ratio = 0.0

    def forward(pixels: Tensor) -> tuple[Tensor, Tensor]:
        inputs = {"pixel_values": pixels}
        if is_masked:
            patches = model.embeddings.patch_embeddings.num_patches
            inputs["noise"] = torch.arange(patches, device=pixels.device).expand(
                len(pixels), -1
            )
        output = model(**inputs)
        # A detector's last states belong to its queries, not to places in the image.
        if "encoder_last_hidden_state" in output:
            maps = as_maps(output.encoder_last_hidden_state, pixels)
            return maps.mean((1, 2)), maps
        hidden = output.last_hidden_state
        maps = as_maps(hidden, pixels)
        if has_pooler and "pooler_output" in output:
            return output.pooler_output.flatten(1), maps
        has_class_token = hidden.ndim == 3 and hidden.shape[1] > math.prod(
            maps.shape[1:3]
        )
        return hidden[:, 0] if has_class_token else maps.mean((1, 2)), maps

    processor = transformers.AutoImageProcessor.from_pretrained(name)

    def whole(image: Image.Image, **steps: bool) -> Tensor:
        pixels = processor(image, return_tensors="pt", **steps).pixel_values[0]
        if pixels.ndim != 3:
            raise Refusal(
                f"{name} takes an image in several parts, which is not supported"
            )
        return pixels

    def unsized(image: Image.Image) -> Tensor:
        steps = ("do_resize", "do_center_crop", "do_pad")
        return whole(
            image, **{step: False for step in steps if getattr(processor, step, None)}
        )

    resample = Image.Resampling(
        Image.Resampling.BILINEAR if processor.resample is None else processor.resample
    )
    preprocessing = Preprocessing(
        whole, unsized, InterpolationMode(resample.name.lower())
    )
    return Backbone(name, None, model, forward, preprocessing)


def load_faster_rcnn(name: str, weights: str | None) -> Backbone:
    """Takes the last stage of the detector's trunk, before the feature pyramid."""
    detector = torchvision.models.get_model(
        name, weights=None if weights else "DEFAULT", weights_backbone=None
    )
    trunk = detector.backbone.body
    if weights and weights != RANDOM:
        checkpoints.load(trunk, weights)

    def forward(pixels: Tensor) -> tuple[Tensor, Tensor]:
        maps = as_maps(list(trunk(pixels).values())[-1], pixels)
        return maps.mean((1, 2)), maps

    transform = detector.transform.eval()

    def unsized(image: Image.Image) -> Tensor:
        return transform.normalize(functional.to_tensor(image))

    def whole(image: Image.Image) -> Tensor:
        return transform.resize(unsized(image))[0]

    preprocessing = Preprocessing(whole, unsized, InterpolationMode.BILINEAR)
    return Backbone(name, weights, trunk, forward, preprocessing)
