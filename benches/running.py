"""Runs the engine for the benchmarks, on one thread."""

import json
import resource
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import safe_open


def printed_by(*words: object) -> str:
    command = [str(word) for word in words]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


def processor_seconds() -> float:
    """Of all the commands so far. Other programs on the machine hardly move it."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass
class Run:
    engine: str
    features: Path
    folder: Path

    def command(self, name: str, *flags: object) -> str:
        run = ["--out"] * (name == "train") + [str(self.folder)]
        common = ["--features", self.features, "--threads=1"]
        return printed_by(self.engine, name, *run, *flags, *common)

    def json(self, name: str, *flags: object) -> dict[str, Any]:
        return json.loads(self.command(name, "--json", *flags))

    def lines(self, name: str, *flags: object) -> list[dict[str, Any]]:
        printed = self.command(name, "--format=jsonl", *flags)
        return [json.loads(line) for line in printed.splitlines()]

    def names(self, key: str) -> list[str]:
        return json.loads(safe_open(self.features, "np").metadata()[key])
