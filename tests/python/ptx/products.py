"""Sets a product up as src/cuda/gemm.rs does, runs it, and compares it with NumPy's."""

import math
import re
from typing import NamedTuple

import numpy as np

from .formats import decode, encode
from .headers import EPILOGUES, TILES, abi
from .machine import launch
from .memory import Memory

PER_CHUNK = abi.CHUNK_BYTES // 2
STAGE_DEPTH = abi.STAGE_BYTES // 2
# The rows of a scaled operand that share a row of its factor. It is no power of two.
GROUP = 3 * abi.SCALED_ROWS


class WrongAnswer(AssertionError):
    pass


class Case(NamedTuple):
    left_along_k: bool
    right_along_k: bool
    # Whether the output has 16 bits.
    is_narrow: bool = False
    # A compiled epilogue needs rows of whole chunks. The interpreted one takes any,
    # and is also given a 16-bit addend.
    is_compiled: bool = False
    # Whether m reaches a second tile. Otherwise n does.
    is_tall: bool = False
    # Whether k falls short of one stage. Otherwise it goes round the ring of stages.
    is_shallow: bool = False
    batch: int = 1


CASES = [
    Case(True, True, is_compiled=True, is_tall=True, batch=2),
    Case(True, False, is_narrow=True, is_compiled=True),
    Case(False, True, is_narrow=True),
    Case(False, False, is_tall=True),
    Case(False, False, is_narrow=True, is_shallow=True, batch=3),
]


def round_up(count, unit):
    return math.ceil(count / unit) * unit


def divisor(value):
    shift = 31 + (value - 1).bit_length()
    return abi.Divisor(multiplier=-(-(1 << shift) // value), shift=shift)


def cases_of(kernel):
    if not kernel.name.endswith("_scaled"):
        return CASES
    # `Stacked::can_scale` allows three layouts, and no batch.
    allowed = [case for case in CASES if case.left_along_k or not case.right_along_k]
    return [case._replace(batch=1) for case in allowed]


class Product:
    """One case for one kernel, in a card's memory."""

    def __init__(self, kernel, case):
        name = re.fullmatch(r"gemm_(f16|bf16)_(\d+x\d+|scaled)", kernel.name)
        assert name, f"{kernel.name} has an mma, so teach {__file__} to launch it"
        self.kernel, self.case, self.kind = kernel, case, name[1]
        self.is_scaled = name[2] == "scaled"
        tiles = {f"{tile[0]}x{tile[1]}": tile for tile in TILES} | {"scaled": TILES[-1]}
        self.rows, self.cols, _, self.stages = tiles[name[2]]
        self.memory, self.random = Memory("global", 1 << 40), np.random.default_rng(0)

    def shape(self):
        """m, n and k, as ragged as the kernel allows."""
        m = self.rows + (21 if self.case.is_tall else -21)
        n = self.cols + (-11 if self.case.is_tall else 11)
        k = 13 if self.case.is_shallow else (self.stages + 1) * STAGE_DEPTH + 3
        if self.case.is_compiled or (self.is_scaled and not self.case.left_along_k):
            n = round_up(n, PER_CHUNK)
        if self.is_scaled:
            m, k = round_up(m, GROUP), round_up(k, GROUP)
        return m, n, k

    def draw(self, *shape):
        """Whole numbers, never zero, and so small that sums are exact in 16 bits."""
        return self.random.choice([-2.0, -1.0, 1.0, 2.0], shape)

    def upload(self, values):
        return self.memory.add(encode(values, self.kind))

    def operand(self, extent, k, along_k, is_scaled):
        """Returns its parameters, and its scaled values as (batch, extent, k)."""
        rows, cols = (extent, k) if along_k else (k, extent)
        values = self.draw(self.case.batch, rows, cols)
        width = round_up(cols, PER_CHUNK)
        # Only padding along k is promised to be zero.
        padded = np.full((self.case.batch, rows, width), 0 if along_k else np.nan)
        padded[..., :cols] = values
        operand = abi.Operand(
            data=self.upload(padded), along_k=along_k, chunks=width // PER_CHUNK
        )
        if is_scaled:
            factor = np.sign(self.draw(rows // GROUP, cols))
            operand.factor, operand.group = self.upload(factor), divisor(GROUP)
            operand.even_rows[:] = [
                operand.data + row * width * 2 for row in (0, 2, 4, 6)
            ]
            values = values * factor.repeat(GROUP, axis=0)
        return operand, values if along_k else values.swapaxes(1, 2)

    def check(self, architecture):
        """Raises `WrongAnswer` unless it is exact. Returns the opcodes that ran."""
        case, (m, n, k) = self.case, self.shape()
        p = abi.GemmParameters(m=m, n=n, k=k, depth=k, part_count=1, scale=-1)
        p.left, left = self.operand(m, k, case.left_along_k, self.is_scaled)
        scales_both = self.is_scaled and not case.left_along_k
        p.right, right = self.operand(n, k, case.right_along_k, scales_both)
        expected = p.scale * left @ right.swapaxes(1, 2)
        if case.is_compiled:
            storage = "Narrow" if case.is_narrow else "Wide"
            p.form = 1 + EPILOGUES.index([storage, "None", "Identity", *["Absent"] * 3])
        else:
            addend = self.draw(*expected.shape)
            array = abi.Array(
                data=self.upload(addend), type=abi.Type[self.kind.capitalize()]
            )
            p.addend = abi.Spread(values=array, run=divisor(1), cols=n)
            expected += addend
        kind = self.kind if case.is_narrow else "f32"
        output = self.memory.add_unwritten(encode(expected, kind).nbytes)
        p.output = abi.Array(data=output, type=abi.Type[kind.capitalize()])

        blocks = case.batch * math.ceil(m / self.rows) * math.ceil(n / self.cols)
        stages = self.stages if architecture >= 80 else abi.REGISTER_STAGES
        ring_bytes = stages * (self.rows + self.cols) * abi.STAGE_BYTES
        shared_bytes, threads = max(ring_bytes, 4 * abi.SQUARE**2), abi.GEMM_THREADS
        executed = launch(
            self.kernel, p, self.memory, (blocks, 1), threads, shared_bytes
        )

        actual = decode(self.memory.contents(output), kind).reshape(expected.shape)
        if wrong := np.argwhere(actual != expected).tolist():
            first = tuple(wrong[0])
            raise WrongAnswer(
                f"{self.kernel.name} on sm_{architecture}, {m}×{n}×{k}, {case}: "
                f"{len(wrong)} elements are wrong, and {first} is {actual[first]}, "
                f"not {expected[first]}"
            )
        return executed
