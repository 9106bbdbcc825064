"""Trains small random models in the engine and in float64 PyTorch, and compares every weight.

Both start from the same weights and see the same batches. The error of a tensor is the distance
between the two results, relative to how far training moved it.
Run it with benches/pytorch on PYTHONPATH.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from oracle import Config, Model
from safetensors.torch import load_file, save_file

EPOCHS, DECAY, RATES = 2, 0.01, {"sgd": 0.02, "adam": 0.002}


def draw(rng, model):
    free = 0 if model == "cbm" else rng.randint(2, 11)
    return Config(
        features=rng.choice([13, 37, 150]),
        classes=rng.randint(3, 19),
        supervised=0 if model == "m-senn" else rng.randint(1, 9),
        unsupervised=free,
        winners=rng.randint(min(1, free), free),
        hidden=tuple(rng.randint(9, 40) for _ in range(rng.randint(1, 3))),
        critic=rng.randint(5, 35),
        adapter=rng.choice([0, 0, 21]),
        multilabel=rng.random() < 0.4,
        concept_loss=rng.choice(["mse", "bce"]),
        cbm=model == "cbm",
        alpha=0.7,
        beta=0.3,
        lam=0.4,
    )


def batches(rows, size):
    parts = list(torch.arange(rows).split(size))
    return parts[:-2] + [torch.cat(parts[-2:])] if len(parts[-1]) == 1 else parts


def one_case(seed, args, folder):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    kind = rng.choice(args.models.split(","))
    cfg, optimizer, size = (
        draw(rng, kind),
        rng.choice(list(RATES)),
        rng.choice([8, 13, 16]),
    )
    rows = 2 * size + rng.choice([0, 1, 5])
    x = torch.randn(rows, cfg.features)
    y = (
        torch.randint(2, (rows, cfg.classes), dtype=torch.uint8)
        if cfg.multilabel
        else torch.randint(cfg.classes, (rows,))
    )
    truth = torch.randint(2, (rows, max(cfg.supervised, 1))).float()
    truth[torch.rand_like(truth) < 0.15] = float("nan")
    save_file(
        {
            "features": x,
            "labels": y,
            "concepts": truth,
            "split": torch.zeros(rows, dtype=torch.uint8),
        },
        folder / "data.bin",
        {"class_names": json.dumps([f"class {k}" for k in range(cfg.classes)])},
    )

    model = Model(cfg)
    start = {
        k: v.clone() for k, v in model.state_dict().items() if v.is_floating_point()
    }
    save_file(start, folder / "init.safetensors")
    model.double()
    opt = (
        torch.optim.SGD(model.parameters(), RATES["sgd"], 0.9, weight_decay=DECAY)
        if optimizer == "sgd"
        else torch.optim.Adam(model.parameters(), RATES["adam"], weight_decay=DECAY)
    )
    for r in batches(rows, size) * EPOCHS:
        opt.zero_grad()
        target = y[r].double() if cfg.multilabel else y[r]
        model.losses(
            x[r].double(), target, truth[r, : cfg.supervised].double(), "literal"
        )["total"].backward()
        opt.step()

    flags = {
        "features": folder / "data.bin",
        "init": folder / "init.safetensors",
        "out": folder / "run",
        "preset": "cub",
        "model": kind,
        "adapter": cfg.adapter,
        "concept-loss": cfg.concept_loss,
        "lambda": cfg.lam,
        "optimizer": optimizer,
        "lr": RATES[optimizer],
        "weight-decay": DECAY,
        "epochs": EPOCHS,
        "batch-size": size,
        "keep": "last",
        "device": args.device,
        "precision": "f32",
    }
    if not cfg.cbm:
        flags |= {
            "unsupervised": cfg.unsupervised,
            "winners": cfg.winners,
            "theta-hidden": ",".join(map(str, cfg.hidden)),
            "discriminator-hidden": cfg.critic,
            "alpha": cfg.alpha,
            "beta": cfg.beta,
            "stability": rng.choice(["exact", "exact", "literal"]),
        }
    command = [
        args.engine,
        "train",
        "--no-shuffle",
        *(str(w) for k, v in flags.items() for w in (f"--{k}", v)),
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(
            f"seed {seed}: exit {done.returncode}: {' '.join(done.stderr.split())[-300:]}"
        )
    got, want = load_file(folder / "run/model.safetensors"), model.state_dict()
    errors = {
        k: ((got[k] - want[k]).norm() / (want[k] - start[k]).norm())
        .nan_to_num(float("inf"))
        .item()
        for k in start
    }
    return max((e, k, seed) for k, e in errors.items())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--models", default="cbm-auc", help="any of cbm-auc,m-senn,cbm")
    parser.add_argument("--cases", type=int, default=20)
    parser.add_argument(
        "--seed",
        type=int,
        default=random.randrange(10**6),
        help="the first case's; random by default",
    )
    parser.add_argument("--tolerance", type=float, default=0.01)
    args = parser.parse_args()
    results = []
    for seed in range(args.seed, args.seed + args.cases):
        with tempfile.TemporaryDirectory() as folder:
            results.append(one_case(seed, args, Path(folder)))
    error, tensor, seed = max(results)
    print(
        f"worst error {error:.1e} in {tensor} (--seed {seed} --cases 1) over {args.cases} cases on {args.device}"
    )
    sys.exit(error > args.tolerance)
