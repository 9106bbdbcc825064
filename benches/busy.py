"""What more threads cost or gain beside one busy process, on the same two cores of Linux.

Whole runs of `engine train` take turns, with one thread and with two. Flags that this
script does not know, such as --features or --max-steps, go to `engine train`.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ENGINE = Path(__file__).resolve().parent.parent / "target/release/engine"


def run_seconds(engine: str, threads: int, flags: list[str]) -> float:
    with tempfile.TemporaryDirectory() as out:
        command = [engine, "train", "--device=cpu", f"--threads={threads}", *flags]
        command += ["--search=false"]
        start = time.perf_counter()
        result = subprocess.run([*command, "--out", out], capture_output=True)
        if result.returncode:
            sys.exit(result.stderr.decode())
        return time.perf_counter() - start


def seconds_in_use(cores: list[int]) -> float:
    """How long these cores have worked since the machine started, for anyone."""
    lines = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
    names = {f"cpu{core}" for core in cores}
    # The first three columns are user, low-priority and system time.
    ticks = sum(sum(map(int, line[1:4])) for line in lines if line[0] in names)
    return ticks / os.sysconf("SC_CLK_TCK")


def seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def turn(engine: str, threads: int, flags: list[str]) -> tuple[float, float]:
    """A run's seconds, and the cores that other programs kept busy meanwhile."""
    cores = sorted(os.sched_getaffinity(0))
    others = seconds_of_children() - seconds_in_use(cores)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            seconds = run_seconds(engine, threads, flags)
        finally:
            busy.kill()
    others += seconds_in_use(cores) - seconds_of_children()
    return seconds, max(0.0, others / seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--engine", default=str(ENGINE))
    parser.add_argument("--rounds", type=int, default=9, help="the median counts")
    args, flags = parser.parse_known_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    ratios = []
    for _ in range(args.rounds):
        (one, beside_one), (two, beside_two) = (
            turn(args.engine, threads, flags) for threads in (1, 2)
        )
        ratios.append(two / one)
        print(
            f"one thread {one:.2f} s, two {two:.2f} s: {two / one:.2f}; "
            f"other programs used {beside_one:.1f} and {beside_two:.1f} cores",
            flush=True,
        )
    print(
        f"Two threads take {statistics.median(ratios):.2f} times as long as one "
        f"({min(ratios):.2f} to {max(ratios):.2f})."
    )


if __name__ == "__main__":
    main()
