"""Times the yardstick's training step once for each line of input, and prints JSON."""

import argparse
import json
import resource
import statistics
import sys
import time
from collections.abc import Callable

import torch
from oracle import Config, Model

BDD_OIA = Config(
    classes=4,
    supervised=21,
    unsupervised=9,
    winners=7,
    multilabel=True,
    concept_loss="bce",
)
PRESETS = {"cub": (64, Config()), "bdd-oia": (16, BDD_OIA)}
DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}


def seconds(
    work: Callable[[], object],
    device: str,
    repeats: int = 1,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    """The mean of `repeats` calls, up to when the device has finished them."""
    start = clock()
    for _ in range(repeats):
        work()
    if device != "cpu":
        torch.cuda.synchronize(device)
    return (clock() - start) / repeats


def median_seconds(work: Callable[[], object], device: str) -> float:
    for _ in range(3):
        once = seconds(work, device)
    repeats = max(1, round(0.2 / once))
    return statistics.median(seconds(work, device, repeats) for _ in range(7))


def captured(step: Callable[[], None]) -> Callable[[], None]:
    """The whole step, optimiser included, as one CUDA graph."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def training_step(args: argparse.Namespace) -> Callable[[], None]:
    batch, cfg = PRESETS[args.preset]
    on_gpu = args.device != "cpu"
    with torch.device(args.device):
        model = Model(cfg)
        h = torch.randn(batch, cfg.features).relu()
        truth = torch.randint(2, (batch, cfg.supervised)).float()
        y = torch.randint(cfg.classes, (batch,))
        if cfg.multilabel:
            y = torch.randint(2, (batch, cfg.classes)).float()
    optimizer = torch.optim.Adam(model.parameters(), fused=True, capturable=on_gpu)
    losses = torch.compile(model.losses) if args.compile else model.losses
    narrow = torch.autocast(
        "cuda" if on_gpu else "cpu",
        DTYPES[args.precision],
        enabled=args.precision != "f32",
        cache_enabled=not (on_gpu and args.compile),
    )

    def step() -> None:
        optimizer.zero_grad()
        with narrow:
            total = losses(h, y, truth, args.form)["total"]
        total.backward()
        optimizer.step()

    return captured(step) if on_gpu and args.compile else step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", choices=PRESETS)
    parser.add_argument("form", choices=["literal", "rows", "gram"])
    parser.add_argument("precision", choices=DTYPES)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--one-core", action="store_true", help="by processor time")
    args = parser.parse_args()
    clock = time.process_time if args.one_core else time.perf_counter
    step = training_step(args)
    # With hundreds of backward passes, the first step is as good as any.
    warm_ups = 0 if (args.form, args.preset) == ("literal", "cub") else 2
    estimates = [seconds(step, args.device, 1, clock) for _ in range(warm_ups)]
    repeats = max(1, round(1 / estimates[-1])) if estimates else 1
    for _ in sys.stdin:
        mean = seconds(step, args.device, repeats, clock)
        peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        if args.device != "cpu":
            peak = torch.cuda.max_memory_allocated(args.device)
        print(json.dumps({"seconds": mean, "peak_bytes": peak}), flush=True)


if __name__ == "__main__":
    main()
