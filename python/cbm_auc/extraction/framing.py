"""Which part of a photograph a backbone sees, and the flags that change it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image
from torch import Tensor
from torchvision.transforms import InterpolationMode, functional

from . import Refusal

Prepare = Callable[[Image.Image], Tensor]

PROBE_WIDTH, PROBE_HEIGHT = 1200, 800
# As a share of a side. Libraries round sizes and offsets to whole pixels.
TOLERANCE = 0.03


@dataclass(frozen=True)
class Preprocessing:
    """A model's own, from its library."""

    whole: Prepare
    unsized: Prepare
    """The same, for an image that already has its size."""
    interpolation: InterpolationMode


def measured(prepare: Prepare) -> dict[str, float]:
    """The record that places maps on photographs, or none if it cannot say where they belong.

    Each processor reads its settings in a way of its own, so this watches what it does to two ramps.
    """

    def seen(levels: np.ndarray) -> np.ndarray:
        image = Image.fromarray((levels * 255).round().astype(np.uint8)).convert("RGB")
        return prepare(image).double().mean(0).numpy()

    rows, columns = np.indices((PROBE_HEIGHT, PROBE_WIDTH)) + 0.5
    down, across = rows / PROBE_HEIGHT, columns / PROBE_WIDTH
    black, white = seen(0 * down), seen(0 * down + 1)
    if (black == white).any():  # It pads.
        return {}

    def share(along: np.ndarray, other: np.ndarray, axis: int) -> float:
        # A slight slope the other way lets the rounding to 8 bits average out.
        ramp = ((seen(0.9 * along + 0.1 * other) - black) / (white - black)).mean(axis)
        places = (np.arange(len(ramp)) + 0.5) / len(ramp) - 0.5
        slope, middle = np.polyfit(places[1:-1], ramp[1:-1], 1)
        return slope / 0.9 if abs(middle - 0.5) < TOLERANCE else np.nan

    wide, high = share(across, down, 0), share(down, across, 1)
    height, width = black.shape
    if height == width and abs(wide * PROBE_WIDTH / PROBE_HEIGHT - high) < TOLERANCE:
        return {"resize": round(height / high), "crop": height}
    if abs(wide - high) < TOLERANCE:
        return {"covers": round(height / round(height / high), 4)}
    return {}


def framed(
    own: Preprocessing, resize: int | None, crop: int | None
) -> tuple[Prepare, dict[str, float]]:
    """The preprocessing with --resize and --crop applied, and its record."""
    record = measured(own.whole)
    if not resize and not crop:
        return own.whole, record
    # A size that is left out keeps its proportion to the other.
    share = (
        record["crop"] / record["resize"]
        if "crop" in record
        else record.get("covers", 1)
    )
    side = resize or round((crop or 0) / share)
    square = crop or round(side * share)
    if square > side:
        raise Refusal(f"--crop {crop} is larger than --resize {resize}")
    size, cuts = [side], True
    if crop or "crop" in record:
        record = {"resize": side, "crop": square}
    else:
        # --resize alone does not start to cut a square for a backbone that cuts none.
        height, width = own.whole(Image.new("RGB", (PROBE_WIDTH, PROBE_HEIGHT))).shape[
            1:
        ]
        size, cuts = ([side, side], True) if height == width else ([side], False)
        record = {"covers": round(square / side, 4) if cuts else 1.0}

    def prepare(image: Image.Image) -> Tensor:
        image = functional.resize(image, size, own.interpolation)
        return own.unsized(functional.center_crop(image, [square]) if cuts else image)

    return prepare, record
