import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
ENGINE = os.environ.get("ENGINE", str(ROOT / "target/release/engine"))


def engine(*arguments):
    command = [ENGINE, *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The arguments that name a trained demo and its features."""
    run = tmp_path_factory.mktemp("demo")
    engine("train", "--out", run, "--epochs", 5)
    return [run, "--features", run / "demo.bin"]
