"""Times the jobs that people run, from start to exit, in turns with plain PyTorch.

train     a default run
recipe    the same with --search=false
one       `compare` with one seed and that run's settings; PyTorch gets its steps, batch and adapter
many      the same with --seeds seeds, which PyTorch trains as one batch of models
predict   every row of the file

PyTorch's time is the one that it reports, which leaves out starting Python and importing.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from safetensors.numpy import save_file

JOBS = ["train", "recipe", "one", "many", "predict"]
# Without these, page faults can dominate PyTorch's time.
MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "16000000000"}


def made_up_file(path: Path, rows: int, width: int, classes: int) -> Path:
    """Each class has its own pattern of 112 concepts, which the features show through noise."""
    rng = np.random.default_rng(0)
    labels = np.arange(rows) % classes
    concepts = (rng.random((classes, 112)) < 0.2)[labels]
    signal = concepts @ rng.standard_normal((112, width)) / 40
    tensors: dict[str, np.ndarray] = {
        "features": (signal + rng.standard_normal((rows, width))).astype("f2"),
        "labels": labels,
        "concepts": concepts.astype("u1"),
        "split": rng.choice(3, rows, p=[0.41, 0.1, 0.49]).astype("u1"),
    }
    save_file(tensors, path)
    return path


def printed_by(command: list[str], env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


class Bench:
    def __init__(self, args: argparse.Namespace, features: Path, folder: Path):
        self.args, self.features, self.model = args, str(features), folder / "model"
        command = [args.engine, "train", "--features", self.features, "--json"]
        command += ["--out", str(self.model), "--device=cpu"]
        steps = json.loads(printed_by(command))["steps"]
        settings = tomllib.loads((self.model / "settings.toml").read_text())
        # These are what the default run's search chose, so `compare` does not search again.
        chosen = ["epochs", "adapter", "lasso", "weight-decay"]
        self.same_settings = [f"--{flag}={settings[flag]}" for flag in chosen]
        self.same_settings += ["--search=false", "--inner-folds=0"]
        self.same_steps = [f"--steps={steps}", f"--batch={settings['batch-size']}"]
        self.same_steps += [f"--adapter={settings['adapter']}"]

    def engine_turn(self, job: str, device: str) -> tuple[float, str]:
        with tempfile.TemporaryDirectory() as out:
            compare = ["compare", "--models=cbm-auc", *self.same_settings, "--out", out]
            command = {
                "train": ["train", "--out", out, "--json"],
                "recipe": ["train", "--out", out, "--json", "--search=false"],
                "one": [*compare, "--seeds=1"],
                "many": [*compare, f"--seeds={self.args.seeds}"],
                "predict": ["predict", str(self.model), "-o", f"{out}/rows.csv"],
            }[job]
            command += ["--features", self.features, f"--device={device}"]
            command += [f"--threads={self.args.threads}"]
            start = time.perf_counter()
            printed = printed_by([self.args.engine, *command])
            seconds = time.perf_counter() - start
        if job not in JOBS[:2]:
            return seconds, ""
        return seconds, f"{json.loads(printed)['test']['accuracy']:.1%}"

    def pytorch_turn(self, job: str, device: str) -> tuple[float, str]:
        command = [sys.executable, str(Path(__file__).with_name("plain_recipe.py"))]
        command += [self.features, f"--device={device}"]
        command += {
            "train": [],
            "recipe": [],
            "one": self.same_steps,
            "many": [*self.same_steps, f"--models={self.args.seeds}"],
            "predict": ["--steps=0"],
        }[job]
        env = os.environ | MALLOC | {"OMP_NUM_THREADS": str(self.args.threads)}
        result = json.loads(printed_by(command, env))
        return result["seconds"], f"{result['accuracy']:.1%}" * (job in JOBS[:2])

    def print_rows(self, job: str) -> None:
        programs: dict[str, Callable[[], tuple[float, str]]] = {}
        for device in self.args.devices:
            programs[f"engine, {device}"] = partial(self.engine_turn, job, device)
        for device in self.args.pytorch:
            programs[f"PyTorch, {device}"] = partial(self.pytorch_turn, job, device)
        turns = [[run() for run in programs.values()] for _ in range(self.args.turns)]
        for place, name in enumerate(programs):
            ratios = [turn[place][0] / turn[0][0] for turn in turns]
            seconds = f"{median(turn[place][0] for turn in turns):.2f}"
            spread = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            cells = [Path(self.features).name, job, name, seconds, spread]
            print("|", " | ".join([*cells, turns[0][place][1]]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "features", nargs="*", type=Path, help="by default, a file of CUB's shape"
    )
    parser.add_argument("--engine", default="target/release/engine")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=["train"])
    parser.add_argument("--devices", nargs="+", default=["cpu"], help="the engine's")
    parser.add_argument("--pytorch", nargs="*", default=["cpu"], help="its devices")
    parser.add_argument("--seeds", type=int, default=16)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--small", action="store_true", help="make up a tiny file")
    args = parser.parse_args()
    print("| File | Job | Program | Seconds | × the first (range) | Accuracy |")
    print("|---|---|---|--:|--:|--:|")
    for features in args.features or [None]:
        with tempfile.TemporaryDirectory() as name:
            folder, shape = (
                Path(name),
                (60, 128, 3) if args.small else (11788, 2048, 200),
            )
            features = features or made_up_file(folder / "made-up.bin", *shape)
            bench = Bench(args, features, folder)
            for job in args.jobs:
                bench.print_rows(job)


if __name__ == "__main__":
    main()
