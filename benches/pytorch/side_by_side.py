"""The engine beside PyTorch on this machine, as Markdown tables.

steps   a training step at both presets' shapes, with peak memory
growth  an epoch at ten times the rows, the classes and the feature width
gemms   each large product of a CUB step beside torch.mm, which is cuBLAS on a GPU
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from safetensors.numpy import save_file

HERE = Path(__file__).resolve().parent
# Without these, page faults can dominate PyTorch's time on a CPU.
FAIR_MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "16000000000"}
# Each library that PyTorch uses has a variable of its own.
ONLY_AVX2 = {
    "ENGINE_INSTRUCTIONS": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}
GEMM = re.compile(r"gemm (\d+)×(\d+)×(\d+) ([nt])([nt])")


@dataclass(frozen=True)
class Shape:
    preset: str
    batch: int
    classes: int
    concepts: int
    closed_form: str
    width: int = 2048


CUB = Shape("cub", 64, 200, 112, "gram")
BDD_OIA = Shape("bdd-oia", 16, 4, 21, "rows")


class Timing(NamedTuple):
    seconds: float
    peak_bytes: int


Timer = Generator[Timing, None, None]


def last_error(errors: IO[str]) -> ChildProcessError:
    errors.seek(0)
    return ChildProcessError((errors.read().strip() or "killed").splitlines()[-1])


def measure(command: list[str]) -> dict[str, Any]:
    """The command's JSON, with its peak `host_bytes` and its `processor_seconds`."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        child = subprocess.Popen(command, stdout=out, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise last_error(errors)
        out.seek(0)
        return dict(
            json.load(out),
            host_bytes=1024 * usage.ru_maxrss,
            processor_seconds=usage.ru_utime + usage.ru_stime,
        )


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def compare(timers: dict[str, Timer], rounds: int) -> list[list[str]]:
    """Times the programs in short turns, so that a spell of other load falls on all alike."""
    timings: dict[str, list[Timing]] = {program: [] for program in timers}
    failures = []
    for _ in range(rounds):
        for program, timer in timers.items():
            try:
                timings[program].extend(islice(timer, 1))
            except ChildProcessError as error:
                if program == "engine":
                    raise
                failures.append([f"{program}, failed: {error}", "", "", ""])
    for timer in timers.values():
        timer.close()

    def cells(own: list[Timing]) -> list[str]:
        turns = zip(own, timings["engine"], strict=False)
        ratios = [theirs.seconds / ours.seconds for theirs, ours in turns]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        return [
            f"{1e3 * statistics.median(timing.seconds for timing in own):.2f}",
            f"{statistics.median(ratios):.2f} ({spread})",
            f"{max(timing.peak_bytes for timing in own) / 1e9:.2f}",
        ]

    return [[name, *cells(own)] for name, own in timings.items() if own] + failures


@dataclass
class Bench:
    engine: str
    device: str
    folder: Path
    one_core: bool

    def data(self, shape: Shape, rows: int) -> Path:
        rng, path = np.random.default_rng(0), self.folder / "data.bin"
        block = rng.standard_normal((shape.batch, shape.width)).clip(0).astype("f2")
        labels = rng.integers(shape.classes, size=rows)
        if shape.preset == "bdd-oia":
            labels = rng.integers(2, size=(rows, shape.classes))
        tensors: dict[str, np.ndarray] = {
            "features": np.tile(block, (rows // shape.batch, 1)),
            "labels": labels,
            "concepts": rng.integers(2, size=(rows, shape.concepts), dtype="u1"),
            "split": np.zeros(rows, "u1"),
        }
        names = json.dumps([str(k) for k in range(shape.classes)])
        save_file(tensors, path, {"class_names": names})
        return path

    def train(self, shape: Shape, rows: int, *flags: str) -> dict[str, Any]:
        with tempfile.TemporaryDirectory(dir=self.folder) as out:
            inputs = ["--features", str(self.data(shape, rows)), "--out", out]
            fixed = ["--preset", shape.preset, "--device", self.device, "--json"]
            fixed += ["--threads=1"] * self.one_core
            result = measure([self.engine, "train", *inputs, *fixed, *flags])
            if result.get("steps", 0) * shape.batch > rows:
                lines = Path(out, "metrics.jsonl").read_text().splitlines()
                ends = [json.loads(line)["seconds"] for line in lines]
                # The first epoch also touches every page for the first time.
                result["epoch"] = statistics.median(b - a for a, b in pairwise(ends))
            return result

    def profile(self, shape: Shape, *flags: str) -> dict[str, Any]:
        return self.train(shape, shape.batch, "--profile", "--max-steps=0", *flags)

    def steps(self, forms: list[str], rounds: int, only: str | None) -> None:
        heading("Shape", "Precision", "Program", "ms", "× engine (range)", "Peak GB")
        for shape in (CUB, BDD_OIA):
            fastest = self.profile(shape)["precision"]
            for precision in [only] if only else dict.fromkeys(["f32", fastest]):
                timers = {"engine": self.engine_timer(shape, precision)} | {
                    f"PyTorch, {form}": self.pytorch_timer(shape, precision, form)
                    for form in forms
                }
                for cells in compare(timers, rounds):
                    row(shape.preset, precision, *cells)

    def pytorch_timer(self, shape: Shape, precision: str, form: str) -> Timer:
        command = [sys.executable, str(HERE / "step_time.py"), shape.preset]
        command += ["literal" if form == "literal" else shape.closed_form, precision]
        command += [f"--device={self.device}"] + ["--compile"] * (form == "compiled")
        command += ["--one-core"] * self.one_core
        pipe, env = subprocess.PIPE, os.environ | FAIR_MALLOC
        with (
            tempfile.TemporaryFile("w+") as errors,
            subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=errors, env=env, text=True
            ) as child,
        ):
            assert child.stdin and child.stdout
            while True:
                print(file=child.stdin, flush=True)
                if not (line := child.stdout.readline()):
                    raise last_error(errors)
                yield Timing(**json.loads(line))
                if form == "literal":
                    return

    def engine_timer(self, shape: Shape, precision: str) -> Timer:
        flag = f"--precision={precision}"
        profile = self.profile(shape, flag)["profile"]
        steps = min(500, max(2, round(1 / profile["seconds"])))
        train = partial(self.train, shape, steps * shape.batch, flag)
        while True:
            result = train("--epochs=2")
            seconds = result["epoch"]
            if self.one_core:
                # The difference leaves out starting, scoring and saving.
                shorter = train("--epochs=1")
                seconds = result["processor_seconds"] - shorter["processor_seconds"]
            on_cpu = self.device == "cpu"
            peak = result["host_bytes"] if on_cpu else profile["memory_bytes"]
            yield Timing(seconds / steps, peak)

    def growth(self) -> None:
        """With a small θ, so that ten times the classes fit in memory."""
        heading("Data", "s an epoch", "× time", "× FLOPs", "Peak GB beyond the file")
        flags, rows = ["--theta-hidden=64,32", "--discriminator-hidden=64"], 640
        cases = {
            f"{rows} rows of CUB's shape": (CUB, rows),
            "10× rows": (CUB, 10 * rows),
            "10× classes": (replace(CUB, classes=10 * CUB.classes), rows),
            "10× width": (replace(CUB, width=10 * CUB.width), rows),
        }
        first = None
        for name, (shape, count) in cases.items():
            flops = self.profile(shape, *flags)["profile"]["flops"] * count
            result = self.train(shape, count, "--epochs=4", *flags)
            first = first or (result["epoch"], flops)
            beyond = result["host_bytes"] - (self.folder / "data.bin").stat().st_size
            ratios = [f"{result['epoch'] / first[0]:.1f}", f"{flops / first[1]:.1f}"]
            row(name, f"{result['epoch']:.3f}", *ratios, f"{beyond / 1e9:.3f}")

    def gemms(self) -> None:
        # Not earlier: a child's peak memory starts from its parent's.
        import torch
        from step_time import DTYPES, median_seconds

        heading("Product, with its epilogue", "ms", "torch.mm alone, ms", "Speed")
        result = self.profile(CUB)
        for each in result["profile"]["instructions"]:
            if not (found := GEMM.match(each["name"])) or each["flops"] < 2e8:
                continue
            m, n, k = map(int, found.groups()[:3])
            dtype = DTYPES[result["precision"]]
            random = partial(torch.randn, dtype=dtype, device=self.device)
            left = random(k, m).T if found[4] == "t" else random(m, k)
            right = random(n, k).T if found[5] == "t" else random(k, n)
            product = partial(torch.mm, left, right, out=random(m, n))
            own, theirs = each["seconds"], median_seconds(product, self.device)
            times = [f"{1e3 * own:.3f}", f"{1e3 * theirs:.3f}"]
            row(each["name"], *times, f"{theirs / own:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--engine", default=str(HERE / "../../target/release/engine"))
    parser.add_argument("--device", default="cpu", help="cpu or cuda")
    parts, forms = ["steps", "growth", "gemms"], ["closed", "compiled", "literal"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--forms", nargs="+", choices=forms, default=forms)
    parser.add_argument("--rounds", type=int, default=9, help="the median counts")
    parser.add_argument("--precision", help="by default f32, and the fastest")
    parser.add_argument("--avx2", action="store_true", help="neither side goes wider")
    parser.add_argument(
        "--one-core",
        action="store_true",
        help="time steps on one thread by processor time, which suits a shared machine",
    )
    args = parser.parse_args()
    os.environ.update(ONLY_AVX2 if args.avx2 else {})
    os.environ.update({"OMP_NUM_THREADS": "1"} if args.one_core else {})
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.engine, args.device, Path(folder), args.one_core)
        if "steps" in args.parts:
            bench.steps(args.forms, args.rounds, args.precision)
        if "growth" in args.parts:
            bench.growth()
        if "gemms" in args.parts:
            bench.gemms()


if __name__ == "__main__":
    main()
