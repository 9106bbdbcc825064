import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
ENGINE = os.environ.get("ENGINE", str(ROOT / "target/release/engine"))
# `cargo build --workspace` puts the package's extension module beside the command.
EXTENSION = Path(ENGINE).with_name("libcbm_auc_native.so")


def pytest_configure(config):
    """Lays the package out as a wheel would, for this process and those that it starts."""
    site = tempfile.TemporaryDirectory()
    config.add_cleanup(site.cleanup)
    package = shutil.copytree(ROOT / "python/cbm_auc", Path(site.name, "cbm_auc"))
    if EXTENSION.exists():
        shutil.copy(EXTENSION, package / "_native.abi3.so")
    sys.path.insert(0, site.name)
    os.environ["PYTHONPATH"] = site.name


def require_extension():
    if not EXTENSION.exists():
        reason = f"{EXTENSION} is not built: run `cargo build --workspace`"
        assert not os.environ.get("ENGINE_TEST_ALL"), reason
        pytest.skip(reason, allow_module_level=True)


def engine(*arguments):
    command = [ENGINE, *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The arguments that name a trained demo and its features."""
    run = tmp_path_factory.mktemp("demo")
    engine("train", "--out", run, "--epochs", 5, "--search=false")
    return [run, "--features", run / "demo.bin"]
