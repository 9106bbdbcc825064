"""The plainest PyTorch that reaches the default recipe's accuracy: plain_recipe.py FILE.

θ is one constant matrix, and there is no discriminator or stability loss. It prints the
test accuracy, and its seconds from reading the file to having that score.
"""

import json
import math
import sys
import time

import torch
import torch.nn.functional as F
from safetensors.torch import load_file

STEPS, BATCH, UNSUPERVISED, RATE = 1500, 64, 64, 0.005


def run(path: str) -> dict[str, float]:
    torch.manual_seed(0)
    start, data = time.perf_counter(), load_file(path)
    x, y = data["features"].float(), data["labels"].long()
    truth = data["concepts"].float()
    train, _, test = ((data["split"] == code).nonzero()[:, 0] for code in range(3))
    known, truth, named = ~truth.isnan(), truth.nan_to_num(), truth.shape[1]
    x = x - x[train].mean(0)
    x = x * 4 / x[train].pow(2).sum(1).mean().sqrt()
    encoder = torch.nn.Linear(x.shape[1], named + UNSUPERVISED)
    theta = torch.nn.Parameter(torch.zeros(named + UNSUPERVISED, int(y.max()) + 1))
    parameters, decay = [*encoder.parameters(), theta], 3.5 / len(train)
    optimiser = torch.optim.Adam(parameters, RATE, weight_decay=decay, fused=True)

    def concepts(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        own, free = encoder(x[rows]).split([named, UNSUPERVISED], 1)
        return 0.99 * own.clamp(0, 1) + 0.01 * own, free

    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = (
            RATE * (1 + math.cos(math.pi * step / STEPS)) / 2
        )
        rows = train[torch.randint(len(train), (BATCH,))]
        own, free = concepts(rows)
        given = torch.where(
            (torch.rand(BATCH, 1) < 0.25) & known[rows], truth[rows], own
        )
        logits = torch.cat([given, free * (torch.rand(BATCH, 1) > 0.3)], 1) @ (
            2 * theta
        )
        misfit = ((own - truth[rows]).pow(2) * known[rows]).sum() / BATCH
        optimiser.zero_grad()
        (
            F.cross_entropy(logits, y[rows], label_smoothing=0.2) + 0.107 * misfit
        ).backward()
        optimiser.step()

    with torch.no_grad():
        right = (torch.cat(concepts(test), 1) @ theta).argmax(1) == y[test]
    return {
        "accuracy": right.float().mean().item(),
        "seconds": time.perf_counter() - start,
    }


if __name__ == "__main__":
    print(json.dumps(run(sys.argv[1])))
