"""Times a default run, from start to exit, in turns with plain PyTorch on the same cores.

PyTorch's time is the one that it reports, which leaves out starting Python and importing.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

# Without these, page faults can dominate PyTorch's time.
MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "16000000000"}


def engine_turn(engine: str, features: str, threads: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        command = [engine, "train", "--features", features, "--out", folder, "--json"]
        command += ["--device=cpu", f"--threads={threads}"]
        start = time.perf_counter()
        printed = subprocess.run(command, capture_output=True, check=True).stdout
        return time.perf_counter() - start, json.loads(printed)["test"]["accuracy"]


def pytorch_turn(script: Path, features: str, threads: int) -> tuple[float, float]:
    env = os.environ | MALLOC | {"OMP_NUM_THREADS": str(threads)}
    command = [sys.executable, str(script), features]
    result = json.loads(
        subprocess.run(command, env=env, capture_output=True, check=True).stdout
    )
    return result["seconds"], result["accuracy"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="+")
    parser.add_argument("--engine", default="target/release/engine")
    parser.add_argument(
        "--script", type=Path, default=Path(__file__).with_name("plain_recipe.py")
    )
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--turns", type=int, default=5)
    args = parser.parse_args()
    for features in args.features:
        ours, theirs = [], []
        for _ in range(args.turns):
            ours.append(engine_turn(args.engine, features, args.threads))
            theirs.append(pytorch_turn(args.script, features, args.threads))
        ratios = [other[0] / own[0] for own, other in zip(ours, theirs, strict=True)]
        times = (
            f"{median(t for t, _ in side):.2f} s, {side[0][1]:.1%}"
            for side in (ours, theirs)
        )
        spread = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(Path(features).name, *times, spread, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
