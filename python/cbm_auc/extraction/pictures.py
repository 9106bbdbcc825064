"""Turns whatever Pillow opens into the 8-bit RGB that backbones expect."""

import re
import sys
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageOps

Range = tuple[float, float]

# Above this level of 255, what is drawn would hardly show on white.
NEARLY_WHITE = 224
# The share of pixels at each end that may be clipped, so that a few hot ones do not dim the rest.
TAIL = 0.001
# An end value this many times further from the others than they span marks missing data.
MARKER_GAP = 16


def is_picture_format(name: str) -> bool:
    """Pillow also recognises some videos and data files, for which it has no decoder."""
    opener = Image.OPEN.get(name, [None])[0]
    is_stub = isinstance(opener, type) and issubclass(opener, ImageFile.StubImageFile)
    return opener is not None and not is_stub and name != "MPEG"


@cache
def picture_suffixes() -> set[str]:
    formats = Image.registered_extensions()
    return {suffix for suffix, name in formats.items() if is_picture_format(name)}


def is_picture(path: Path) -> bool:
    """A known suffix spares opening the file, and lets a damaged picture be named when it is read."""
    if path.suffix.lower() in picture_suffixes():
        return True
    try:
        with Image.open(path, formats=list(filter(is_picture_format, Image.ID))):
            return True
    except Exception:  # Each decoder has errors of its own.
        return False


def read(path: Path, fixed: Range | None) -> tuple[Image.Image, list[str]]:
    """The upright picture, and what its user should know of it."""
    remarks = []
    with Image.open(path) as stored:
        # A camera's MPO file holds one photograph, with its previews.
        if getattr(stored, "is_animated", False) and stored.format != "MPO":
            remarks.append("images of which only the first frame is read")
        low_bytes = low_bytes_of(path, stored)
        image = ImageOps.exif_transpose(stored)
    values = None
    if low_bytes is not None:
        values = (np.asarray(image, np.float32) * 256 + low_bytes)[..., :3]
    elif image.mode.startswith(("I", "F")):
        values = np.asarray(image)
    if values is not None:
        alpha = image.getchannel("A") if image.mode == "RGBA" else None
        image = Image.fromarray(eight_bits(values, fixed))
        if alpha:
            image.putalpha(alpha)
    image = flattened(image) if image.has_transparency_data else image.convert("RGB")
    if image.getcolors(1):
        remarks.append("images of one colour")
    return image, remarks


def low_bytes_of(path: Path, stored: ImageFile.ImageFile) -> np.ndarray | None:
    """Of 16-bit colour Pillow keeps the high bytes. Told the other byte order, it keeps the low."""
    other = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
    tiles = []
    for tile in stored.tile:
        layout, *rest = tile.args if isinstance(tile.args, tuple) else [tile.args]
        if not re.fullmatch("RGB[AX]?;16[BLN]", str(layout)):
            return None
        layout = str(layout)[:-1] + other[str(layout)[-1]]
        tiles.append(tile._replace(args=(layout, *rest) if rest else layout))
    if not tiles:
        return None
    with Image.open(path) as again:
        again.tile = tiles
        return np.asarray(ImageOps.exif_transpose(again))


def eight_bits(values: np.ndarray, fixed: Range | None) -> np.ndarray:
    """Such files seldom fill their type's range, and do not say what theirs is."""
    values = values.astype(np.float64)
    low, high = fixed or own_range(values[np.isfinite(values)])
    shares = (np.nan_to_num(values, nan=low).clip(low, high) - low) / (high - low or 1)
    return (shares * 255).round().astype(np.uint8)


def own_range(values: np.ndarray) -> Range:
    if not values.size:
        return 0, 1
    for sign in (1, -1):
        end = (sign * values).max()
        rest = values[sign * values < end]
        if rest.size and 0 < MARKER_GAP * np.ptp(rest) < end - (sign * rest).max():
            values = rest
    low, high = np.quantile(values, [TAIL, 1 - TAIL], method="nearest")
    return (low, high) if low < high else (values.min(), values.max())


def flattened(image: Image.Image) -> Image.Image:
    """On white, as a viewer shows it, unless that would hide what is drawn."""
    image = image.convert("RGBA")
    pixels = np.asarray(image)
    alpha = pixels[..., 3]
    is_light = (
        alpha.any() and np.average(pixels[..., :3].min(2), weights=alpha) > NEARLY_WHITE
    )
    ground = Image.new("RGBA", image.size, "black" if is_light else "white")
    return Image.alpha_composite(ground, image).convert("RGB")
