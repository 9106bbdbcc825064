"""The plainest PyTorch that reaches the default recipe's accuracy, in about as many steps.

θ is one constant matrix, and there is no discriminator or stability loss. Several models
train as one batch, and share their rows. It prints the mean test accuracy, and its seconds
from reading the file to having an answer for every row.
"""

import argparse
import json
import math
import time
from itertools import pairwise

import torch
import torch.nn.functional as F
from safetensors.torch import load_file

UNSUPERVISED, RATE = 64, 0.01


def run(args: argparse.Namespace) -> dict[str, float]:
    torch.manual_seed(0)
    # The first optimiser imports much of PyTorch, which is no part of the work.
    torch.optim.Adam([torch.zeros(1, requires_grad=True)], fused=True).step()
    start, data = time.perf_counter(), load_file(args.features, device=args.device)
    if args.device != "cpu":
        torch.set_default_device(args.device)
    x, y = data["features"].float(), data["labels"].long()
    truth = data["concepts"].float()
    train, _, test = ((data["split"] == code).nonzero()[:, 0] for code in range(3))
    known, truth, named = ~truth.isnan(), truth.nan_to_num(), truth.shape[1]
    x = x - x[train].mean(0)
    if args.adapter:
        x = x / x[train].std(0).clamp_min(1e-9)
    x = x * 4 / x[train].pow(2).sum(1).mean().sqrt()

    # One model has no leading axis, so that its products are plain ones.
    models = [args.models] * (args.models > 1)
    widths = [x.shape[1], *[args.adapter] * (args.adapter > 0), named + UNSUPERVISED]
    weights = [
        (torch.rand(*models, a, b) * 2 - 1) / a**0.5 for a, b in pairwise(widths)
    ]
    biases = [torch.zeros(*models, 1, width) for width in widths[1:]]
    theta = torch.zeros(*models, widths[-1], int(y.max()) + 1)
    parameters = [each.requires_grad_() for each in (*weights, *biases, theta)]
    decay = 3.5 / len(train)
    optimiser = torch.optim.Adam(parameters, RATE, weight_decay=decay, fused=True)

    def concepts(h: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if args.adapter:
            h = (h @ weights[0] + biases[0]).relu()
        own, free = (h @ weights[-1] + biases[-1]).split([named, UNSUPERVISED], -1)
        return 0.99 * own.clamp(0, 1) + 0.01 * own, free

    for step in range(args.steps):
        cosine = math.cos(math.pi * step / args.steps)
        optimiser.param_groups[0]["lr"] = RATE * (1 + cosine) / 2
        rows = train[torch.randint(len(train), (args.batch,))]
        own, free = concepts(x[rows])
        swapped = (torch.rand(args.batch, 1) < 0.25) & known[rows]
        given = torch.where(swapped, truth[rows], own)
        kept = free * (torch.rand(args.batch, 1) > 0.3)
        logits = (torch.cat([given, kept], -1) @ (2 * theta)).flatten(0, -2)
        task = F.cross_entropy(logits, y[rows].repeat(args.models), label_smoothing=0.2)
        misfit = ((own - truth[rows]).pow(2) * known[rows]).sum() / args.batch
        optimiser.zero_grad()
        (args.models * task + 0.107 * misfit).backward()
        optimiser.step()

    with torch.no_grad():
        right = (torch.cat(concepts(x), -1) @ theta).argmax(-1) == y
    return {
        "accuracy": right[..., test].float().mean().item(),
        "seconds": time.perf_counter() - start,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--models", type=int, default=1)
    parser.add_argument("--steps", type=int, default=500, help="0 only predicts")
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--adapter", type=int, default=0, help="a hidden layer's width")
    print(json.dumps(run(parser.parse_args())))
