"""Backbones from timm, transformers and torchvision, behind one interface."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
from huggingface_hub import hf_hub_download
from PIL import Image
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD, resolve_data_config
from torch import Tensor, nn

from . import Refusal

RANDOM = "random"
# The shorter side at which torchvision trains its detectors.
DETECTOR_SIZE = 800


@dataclass(frozen=True)
class Preprocessing:
    resize: int
    crop: int
    interpolation: str
    mean: tuple[float, ...]
    std: tuple[float, ...]

    def with_sizes(self, resize: int | None, crop: int | None) -> "Preprocessing":
        """A size that is left out keeps its proportion to the other."""
        share = self.crop / self.resize
        resize = resize or (round(crop / share) if crop else self.resize)
        crop = crop or round(resize * share)
        if crop > resize:
            raise Refusal(f"--crop {crop} is larger than --resize {resize}")
        return replace(self, resize=resize, crop=crop)


@dataclass
class Backbone:
    name: str
    weights: str | None
    module: nn.Module
    forward: Callable[[Tensor], tuple[Tensor, Tensor]]
    """From pixels to the pooled features, and to batch×rows×columns×width maps."""
    preprocessing: Preprocessing


def load(
    name: str, weights: str | None, resize: int | None, crop: int | None
) -> Backbone:
    torch.manual_seed(0)
    try:
        backbone = load_by_name(name, weights)
    except Refusal:
        raise
    except Exception as error:  # Each library has errors of its own.
        raise Refusal(f"cannot load the backbone {name}: {error}") from error
    backbone.module.eval()
    backbone.preprocessing = backbone.preprocessing.with_sizes(resize, crop)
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


def as_maps(hidden: Tensor, channels_last: bool = False) -> Tensor:
    if hidden.ndim == 4:
        return hidden if channels_last else hidden.permute(0, 2, 3, 1)
    # The patches form a square, after the few class and register tokens.
    side = math.isqrt(hidden.shape[1])
    return hidden[:, -side * side :].unflatten(1, (side, side))


def load_timm(name: str, source: str, weights: str | None) -> Backbone:
    overlay = {} if weights in (None, RANDOM) else {"file": weights}
    model: Any = timm.create_model(
        source,
        pretrained=weights != RANDOM,
        pretrained_cfg_overlay=overlay,
        num_classes=0,
    )
    channels_last = getattr(model, "output_fmt", None) == "NHWC"

    def forward(pixels: Tensor) -> tuple[Tensor, Tensor]:
        hidden = model.forward_features(pixels)
        return model.forward_head(hidden), as_maps(hidden, channels_last)

    config = resolve_data_config(model=model)
    crop = config["input_size"][-1]
    preprocessing = Preprocessing(
        resize=max(crop, math.floor(crop / config["crop_pct"])),
        crop=crop,
        interpolation=config["interpolation"],
        mean=tuple(config["mean"]),
        std=tuple(config["std"]),
    )
    return Backbone(name, weights, model, forward, preprocessing)


def load_transformers(name: str) -> Backbone:
    import transformers  # Slow to import, and only these backbones need it.

    transformers.logging.set_verbosity_error()
    model, loaded = transformers.AutoModel.from_pretrained(
        name, dtype=torch.float32, output_loading_info=True
    )
    # A classifier's checkpoint has no pooler, and transformers would use a random one.
    missing = sorted(loaded["missing_keys"])
    has_pooler = not any("pooler" in key for key in missing)
    if untrained := [key for key in missing if "pooler" not in key]:
        raise Refusal(f"{name} has no weights for {untrained[0]}")
    model = getattr(model, "vision_model", model)

    def forward(pixels: Tensor) -> tuple[Tensor, Tensor]:
        output = model(pixel_values=pixels)
        # A detector's last states belong to its queries, not to places in the image.
        if "encoder_last_hidden_state" in output:
            maps = as_maps(output.encoder_last_hidden_state)
            return maps.mean((1, 2)), maps
        hidden = output.last_hidden_state
        maps = as_maps(hidden)
        if has_pooler and "pooler_output" in output:
            return output.pooler_output.flatten(1), maps
        has_class_token = hidden.ndim == 3 and hidden.shape[1] > maps.shape[1] ** 2
        return hidden[:, 0] if has_class_token else maps.mean((1, 2)), maps

    processor = transformers.AutoImageProcessor.from_pretrained(name).to_dict()
    return Backbone(name, None, model, forward, processor_preprocessing(processor))


def processor_preprocessing(processor: dict[str, Any]) -> Preprocessing:
    def side(size: dict[str, int]) -> int:
        return size.get("shortest_edge") or size["height"]

    resize = crop = side(processor["size"])
    if processor.get("do_center_crop"):
        crop = side(processor["crop_size"])
    elif processor.get("crop_pct"):
        resize = math.floor(crop / processor["crop_pct"])
    normalises = processor.get("do_normalize", True)
    return Preprocessing(
        resize=max(resize, crop),
        crop=crop,
        interpolation=Image.Resampling(processor["resample"]).name.lower(),
        mean=tuple(processor["image_mean"]) if normalises else (0, 0, 0),
        std=tuple(processor["image_std"]) if normalises else (1, 1, 1),
    )


def load_faster_rcnn(name: str, weights: str | None) -> Backbone:
    """Takes the last stage of the detector's trunk, before the feature pyramid."""
    detector = torchvision.models.get_model(
        name, weights=None if weights else "DEFAULT", weights_backbone=None
    )
    trunk = detector.backbone.body
    if weights and weights != RANDOM:
        state = torch.load(weights, map_location="cpu", weights_only=True)
        state = state.get("model", state)
        parts = {key: key.partition("backbone.body.")[2] for key in state}
        trunk.load_state_dict({part: state[key] for key, part in parts.items() if part})

    def forward(pixels: Tensor) -> tuple[Tensor, Tensor]:
        maps = as_maps(list(trunk(pixels).values())[-1])
        return maps.mean((1, 2)), maps

    preprocessing = Preprocessing(
        resize=DETECTOR_SIZE,
        crop=DETECTOR_SIZE,
        interpolation="bilinear",
        mean=IMAGENET_DEFAULT_MEAN,
        std=IMAGENET_DEFAULT_STD,
    )
    return Backbone(name, weights, trunk, forward, preprocessing)
