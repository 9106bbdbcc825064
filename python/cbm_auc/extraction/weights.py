"""Loads a checkpoint into a backbone, whole or not at all."""

import argparse
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from . import Refusal, some_of
from .table import file_of

State = dict[str, Tensor]

# What training puts on top of a backbone, and extraction has no use for.
HEAD = re.compile(
    r"fc\d*$|.*(head|classif|proj|pred|decoder|aux|logit|loss|criterion|mask_token)",
    re.I,
)


def flattened(value: object, prefix: str = "") -> State:
    if isinstance(value, Tensor):
        return {prefix[:-1]: value}
    parts = value.items() if isinstance(value, Mapping) else []
    return {
        name: tensor
        for key, part in parts
        for name, tensor in flattened(part, f"{prefix}{key}.").items()
    }


def read(path: str) -> State:
    try:
        if Path(path).suffix == ".safetensors":
            return load_file(path)
        # Training scripts often save their flags beside the weights.
        with torch.serialization.safe_globals([argparse.Namespace]):
            return flattened(torch.load(path, map_location="cpu", weights_only=True))
    except Exception as error:  # Each format has errors of its own.
        raise Refusal(
            f"cannot read {path} as a state dict: save one with `torch.save(model.state_dict(), FILE)`"
        ) from error


def under(prefix: str, state: State) -> State:
    return {
        key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)
    }


def misfits(module: nn.Module, state: State, heads: tuple[str, ...]) -> list[str]:
    own = module.state_dict()
    parts = {key.partition(".")[0] for key in own}
    found = []
    for key, tensor in own.items():
        # Older checkpoints lack this counter, which only training reads.
        if key.endswith("num_batches_tracked"):
            continue
        if key not in state:
            found.append(f"no {key}")
        elif state[key].shape != tensor.shape:
            found.append(f"{key} is {list(state[key].shape)}, not {list(tensor.shape)}")
    # A deeper network of the same family holds every weight of a shallower one.
    for key in sorted(state.keys() - own.keys()):
        part = key.partition(".")[0]
        is_head = key.startswith(heads) or (part not in parts and HEAD.match(part))
        if not is_head and not key.endswith("num_batches_tracked"):
            found.append(f"{key} has no place")
    return found


def load(
    module: nn.Module,
    source: str,
    heads: tuple[str, ...] = (),
    convert: Callable[[State, Any], State] | None = None,
) -> None:
    """`source` is FILE or FILE:KEY. `heads` start the keys of the layers that the module was made
    without, and `convert` is its library's translation of other projects' keys."""
    if (path := file_of(source)) is None:
        raise Refusal(f"--weights {source} is not a file")
    key = source[len(path) + 1 :].rstrip(".")
    start = f"{key}." if key else ""
    state = under(start, read(path))
    if not state:
        raise Refusal(f"{source} holds no weights")

    # Wrappers add to the start of every key, so the backbone may lie under any prefix.
    own = module.state_dict()
    ends = [key for key in own if not key.endswith("num_batches_tracked")]
    prefixes = {
        key.removesuffix(end)
        for key in state
        for end in (ends[0], ends[-1])
        if f".{key}".endswith(f".{end}")
    }
    tries = {prefix: under(prefix, state) for prefix in sorted(prefixes) or [""]}
    problems = {prefix: misfits(module, part, heads) for prefix, part in tries.items()}
    fits = {prefix: tries[prefix] for prefix in tries if not problems[prefix]}
    if not fits and convert:
        shared = re.sub(r"[^.]*$", "", os.path.commonprefix(list(state)))
        try:
            converted = convert(under(shared, state), module)
        except (
            Exception
        ):  # It was written for files that it knows, and this is not one.
            converted = {}
        fits = {} if misfits(module, converted, heads) else {shared: converted}
    if not fits:
        nearest = min(problems.values(), key=len)
        raise Refusal(
            f"{source} does not fit this --backbone, in {len(nearest)} of its weights: {some_of(nearest, 3)}"
        )
    chosen, *others = fits.values()
    if not all(
        torch.equal(chosen[key], other[key]) for other in others for key in ends
    ):
        choices = " or ".join(
            f"--weights {path}:{start}{prefix[:-1]}" for prefix in fits
        )
        raise Refusal(f"{source} holds the backbone more than once: choose {choices}")
    module.load_state_dict({key: chosen.get(key, own[key]) for key in own})
