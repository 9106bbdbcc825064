"""Under an interpreter, the PTX of every tensor-core kernel gives exact products.

The stand-in driver has twins in place of the inline PTX, so only this test runs that
without a card.
"""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import ROOT
from ptx.memory import Fault
from ptx.parser import parse, tensor_core_entries
from ptx.products import Product, WrongAnswer, cases_of

# Later cards run the PTX of the last.
ARCHITECTURES = [70, 75, 80]
# Only Adam's epilogue takes a root, and its answers are not exact.
NOT_RUN = {"sqrt.approx.f32"}


def skip(reason):
    assert not os.environ.get("ENGINE_TEST_ALL"), reason
    pytest.skip(reason)


def output_of(*command):
    done = subprocess.run(
        command, capture_output=True, text=True, check=False, cwd=ROOT
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def entries(tmp_path_factory):
    """Gives the text of an architecture's tensor-core kernels, by name."""
    in_home = shutil.which(os.environ.get("CUDA_HOME", "") + "/bin/nvcc")
    nvcc = (
        os.environ.get("NVCC")
        or in_home
        or shutil.which("nvcc")
        or skip("no nvcc was found")
    )
    folder, offered = (
        tmp_path_factory.mktemp("ptx"),
        output_of(nvcc, "--list-gpu-arch").split(),
    )

    def compile_for(sm):
        path = folder / f"{sm}.ptx"
        output_of(
            nvcc,
            "-std=c++17",
            "-ptx",
            f"-arch=compute_{sm}",
            "kernels/gemm.cu",
            "-o",
            path,
        )
        return tensor_core_entries(path.read_text())

    built = [sm for sm in ARCHITECTURES if f"compute_{sm}" in offered]
    with ThreadPoolExecutor() as pool:
        texts = dict(zip(built, pool.map(compile_for, built), strict=True))
    return lambda sm: (
        texts[sm] if sm in texts else skip(f"{nvcc} cannot build for sm_{sm}")
    )


def check(kernel, sm):
    """Runs all of a kernel's cases, and returns the opcodes that they reached."""
    return set().union(*(Product(kernel, case).check(sm) for case in cases_of(kernel)))


@pytest.mark.parametrize("sm", ARCHITECTURES)
def test_every_tensor_core_kernel_is_exact(entries, sm):
    kernels = [parse(entry) for entry in entries(sm).values()]
    assert kernels
    executed = set().union(*(check(kernel, sm) for kernel in kernels))
    inline = set().union(*(kernel.inline_opcodes for kernel in kernels))
    assert inline - executed == NOT_RUN, "the cases must reach every inline instruction"


def plant(entry, pattern, replacement):
    faulty, count = re.subn(pattern, replacement, entry)
    assert count, f"{pattern} is not in the PTX"
    return parse(faulty)


# The architecture, the kernel, and a pattern in its PTX with what replaces it.
FAULTS = {
    "wait_group 3 for 2": (80, "f16_64x64", r"wait_group 2", "wait_group 3"),
    "wait_group 2 for 1": (80, "bf16_128x128", r"wait_group 1", "wait_group 2"),
    "no commit_group": (80, "f16_scaled", r"cp\.async\.commit_group;", ""),
    "no .trans": (75, "f16_64x64", r"\.trans", ""),
    "swapped cvt": (80, "bf16_64x64", r"(x2\.f32 \S+) (\S+), (\S+);", r"\1 \3, \2;"),
    "swapped halves": (70, "f16_64x64", r"{low, high}", "{high, low}"),
    "row for col": (70, "f16_64x64", r"m8n8k4\.row\.col", "m8n8k4.row.row"),
    "f16 for bf16": (80, "bf16_scaled", r"fma\.rn\.bf16x2", "fma.rn.f16x2"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_gives_a_wrong_answer(entries, fault):
    sm, name, *edit = FAULTS[fault]
    faulty = plant(entries(sm)[f"gemm_{name}"], *edit)
    with pytest.raises(WrongAnswer):
        check(faulty, sm)


@pytest.mark.parametrize(
    ("pattern", "replacement", "error", "message"),
    [
        (
            r"(cp\.async\.cg.*\[%rd\d+)\]",
            r"\1+16]",
            Fault,
            "global memory is out of bounds",
        ),
        (r"(ldmatrix.*\[%r\d+)\]", r"\1+8]", Fault, "shared memory is misaligned"),
        (r"x2\.f32", "x2.relu.f32", NotImplementedError, "relu.f32 is unknown"),
    ],
    ids=["out of bounds", "misaligned", "unknown opcode"],
)
def test_the_interpreter_refuses(entries, pattern, replacement, error, message):
    faulty = plant(entries(80)["gemm_f16_64x64"], pattern, replacement)
    with pytest.raises(error, match=message):
        check(faulty, 80)
