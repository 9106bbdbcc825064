"""Where a frozen model runs, and the type that its results are stored in."""

import sys

import torch
from torch import Tensor, nn

from . import Refusal

DTYPES = {"f16": torch.float16, "f32": torch.float32}


def choose_device(name: str | None) -> torch.device:
    try:
        found = torch.accelerator.current_accelerator(check_available=True)
        return torch.zeros(1, device=name or found or "cpu").device
    except (RuntimeError, AssertionError) as error:
        raise Refusal(f"cannot use the device {name}: {error}") from error


def place(module: nn.Module, name: str, device: torch.device) -> None:
    try:
        module.to(device)
    except RuntimeError as error:
        raise Refusal(f"cannot use the device {device}: {error}") from error
    print(f"Running {name} on {device}", file=sys.stderr)


def stored_as(values: Tensor, dtype: str) -> Tensor:
    stored = values.to(DTYPES[dtype])
    if not stored.isfinite().all():
        hint = ": try --dtype f32" if dtype == "f16" else ""
        raise Refusal(f"the features are not finite in {dtype}{hint}")
    return stored
