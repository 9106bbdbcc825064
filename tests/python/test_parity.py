"""Training agrees with float64 PyTorch, weight for weight."""

import os
import subprocess
import sys

import pytest
from conftest import ENGINE, ROOT


@pytest.mark.parametrize("sm", [None, 70, 80])
def test_parity(sm):
    command = [sys.executable, ROOT / "tests/python/parity.py", ENGINE]
    command += ["--models=cbm-auc,m-senn,cbm", f"--seed={sm or 0}", "--cases=10"]
    env = os.environ | {"PYTHONPATH": str(ROOT / "benches/pytorch")}
    if sm:
        if b"sm_" not in subprocess.check_output([ENGINE, "--version"]):
            pytest.skip("this build found no nvcc")
        command = [ROOT / "scripts/emulate", *command, "--device=cuda"]
        env["EMULATE_SM"] = str(sm)
    assert subprocess.run(command, env=env, check=False).returncode == 0
