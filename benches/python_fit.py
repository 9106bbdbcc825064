"""The memory and time of `Classifier.fit` on a large array, beside the command on the same rows.

    python benches/python_fit.py [--engine ENGINE] [--rows N] [--width N] [--epochs N] [--threads N]

It needs Linux, the installed package and safetensors. The defaults make 1 GB of features.
"""

import argparse
import re
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

import cbm_auc


def megabytes(key: str) -> float:
    [kilobytes] = re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def seconds(work: Callable[[], object]) -> str:
    def clocks() -> np.ndarray:
        usages = map(
            resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )
        return np.array(
            [time.perf_counter(), sum(u.ru_utime + u.ru_stime for u in usages)]
        )

    start = clocks()
    work()
    return "{:.2f} s, and {:.2f} s of processor time".format(*clocks() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="engine")
    for name, default in {
        "rows": 250_000,
        "width": 1000,
        "epochs": 2,
        "threads": 1,
        "repeats": 3,
    }.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()

    X = np.random.default_rng(0).random((args.rows, args.width), np.float32)
    y, C = X[:, :10].argmax(1), X[:, :20] > 0.5
    model = cbm_auc.Classifier(epochs=args.epochs, threads=args.threads, verbose=False)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "x.bin")
        save_file(
            {
                "features": X,
                "labels": y,
                "concepts": C,
                "split": np.zeros(len(X), np.uint8),
            },
            file,
        )
        flags = [
            f"--features={file}",
            f"--epochs={args.epochs}",
            f"--threads={args.threads}",
        ]
        command = [args.engine, "train", *flags]
        for _ in range(args.repeats):
            # This sets the peak back to what is in use now.
            Path("/proc/self/clear_refs").write_text("5")
            before = megabytes("VmRSS")
            fit = seconds(lambda: model.fit(X, y, concepts=C))
            print(
                f"fit:     {fit}; it adds {megabytes('VmHWM') - before:.0f} MB to {X.nbytes / 1e6:.0f} MB"
            )
            print(
                "command:",
                seconds(
                    lambda: subprocess.run(
                        command, cwd=folder, check=True, capture_output=True
                    )
                ),
            )


if __name__ == "__main__":
    main()
