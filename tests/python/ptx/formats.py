"""PTX's types, as NumPy holds them."""

import numpy as np

DTYPES = {
    f"{kind}{bits}": np.dtype(f"{'int' if kind == 's' else 'uint'}{bits}")
    for kind in "bus"
    for bits in (16, 32, 64)
} | {"f32": np.dtype("float32"), "pred": np.dtype("bool")}


def encode(values, kind):
    """The bits of f32 values as f32, f16 or bf16, rounded to nearest even."""
    values = np.ascontiguousarray(values, np.float32)
    if kind == "f16":
        return values.astype(np.float16).view(np.uint16)
    bits = values.view(np.uint32)
    if kind == "f32":
        return bits
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    # Rounding could carry a NaN over into zero.
    return np.where(np.isnan(values), 0x7FFF, rounded).astype(np.uint16)


def decode(bits, kind):
    """The numbers in an array of any width, as f32. A word's low half comes first."""
    if kind == "bf16":
        return (bits.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return bits.view({"f16": np.float16, "f32": np.float32}[kind]).astype(np.float32)
