"""Checks that ten times any one size costs at most twelve times the time and memory.

python benches/growth.py target/release/engine [COMMAND]...

`train` takes one step, so that what is timed is its start and its closing scores.
Times are processor time on one thread. It exits with 1 if a ratio is over the limit.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

LIMIT = 12
BASE = {"rows": 4000, "width": 128, "classes": 20, "concepts": 200}
COMMANDS = ["train", "eval", "audit", "report"]


def write(path: Path, sizes: dict[str, int]) -> None:
    # A child's peak memory starts at its parent's, so NumPy stays out of the parent.
    import numpy as np
    from safetensors.numpy import save_file

    rng = np.random.default_rng(0)
    rows, width = sizes["rows"], sizes["width"]
    x = rng.standard_normal((rows, width), "f4")
    tensors: dict[str, np.ndarray] = {
        "features": x,
        "labels": (x @ rng.standard_normal((width, sizes["classes"]))).argmax(1),
        "concepts": (x @ rng.standard_normal((width, sizes["concepts"])) > 5).astype(
            "u1"
        ),
        "split": rng.choice(3, rows, p=[0.4, 0.2, 0.4]).astype("u1"),
    }
    save_file(tensors, path)


def cost(command: list[str]) -> tuple[float, float]:
    """Seconds and megabytes."""
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(
    engine: str, sizes: dict[str, int], commands: list[str]
) -> dict[str, tuple[float, float]]:
    with tempfile.TemporaryDirectory() as folder:
        data, run = Path(folder, "data.bin"), f"{folder}/run"
        writer = multiprocessing.Process(target=write, args=(data, sizes))
        writer.start()
        writer.join()
        arguments = {
            "train": [
                "--out",
                run,
                "--max-steps=1",
                "--unsupervised=16",
                "--search=false",
                "--inner-folds=0",
            ],
            "eval": [run],
            "audit": [run],
            "report": [run, "-o", f"{folder}/report.html"],
        }
        common = ["--features", str(data), "--device=cpu", "--threads=1"]
        return {
            name: cost([engine, name, *arguments[name], *common])
            for name in COMMANDS
            if name in ["train", *commands]
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine")
    parser.add_argument("commands", nargs="*", default=COMMANDS)
    args = parser.parse_args()
    base = measure(args.engine, BASE, args.commands)
    for name, (seconds, megabytes) in base.items():
        print(f"{'base':14}{name:8}{seconds:6.2f} s{megabytes:7.0f} MB")
    worst = 0.0
    for size, value in BASE.items():
        grown = measure(args.engine, BASE | {size: 10 * value}, args.commands)
        for name, (seconds, megabytes) in grown.items():
            time, memory = seconds / base[name][0], megabytes / base[name][1]
            print(
                f"{'10 × ' + size:14}{name:8}{time:6.1f} ×{memory:7.1f} ×", flush=True
            )
            worst = max(worst, time, memory)
    sys.exit(worst > LIMIT)


if __name__ == "__main__":
    main()
