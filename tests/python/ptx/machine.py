"""Runs a kernel block by block. A register is one array over the block's threads.

Threads that are at the same statement run it together, so a missing barrier goes
unnoticed here. The stand-in driver finds those.
"""

import itertools
import re

import numpy as np

from .formats import DTYPES
from .instructions import WARP, look_up
from .memory import Fault, Memory

# Far more statements than any test needs, so that a loop that never ends fails instead.
STEP_LIMIT = 200_000


def launch(kernel, parameters, memory, grid, threads, shared_bytes):
    """Runs (x, y) blocks on the global `memory`. Returns the opcodes that ran."""
    if len(bytes(parameters)) != kernel.parameter_bytes:
        raise Fault(f"{kernel.name} takes {kernel.parameter_bytes} bytes of parameters")
    executed = set()
    for place in itertools.product(*map(range, grid)):
        block = Block(kernel, parameters, memory, place, threads, shared_bytes)
        # Inactive threads compute too, on whatever their registers hold.
        with np.errstate(all="ignore"):
            executed |= block.run()
    return executed


class Block:
    def __init__(self, kernel, parameters, memory, place, threads, shared_bytes):
        self.kernel, self.threads = kernel, threads
        shared, param = Memory("shared", 1 << 24), Memory("parameter", 1 << 24)
        self.spaces = {"global": memory, "shared": shared, "param": param}
        given = {
            "%tid.x": np.arange(threads),
            "%ctaid.x": place[0],
            "%ctaid.y": place[1],
            # The name that hardware.cuh gives to dynamic shared memory.
            "memory": shared.add_unwritten(shared_bytes),
            f"{kernel.name}_param_0": param.add(parameters),
        }
        # Each holds 64 bits, of which an instruction reads as many as its type has.
        self.registers = {
            name: np.full(threads, given[name], np.uint64) for name in given
        }
        # The threads that the statement applies to, and whether any are left out.
        self.active, self.is_divided = np.ones(threads, bool), False
        # The copies in flight, and how many groups of them each thread has committed.
        self.copies, self.groups = [], np.zeros(threads, int)

    def bits(self, operand):
        if operand not in self.registers:
            if re.fullmatch(r"%[a-z]+\d+", operand):
                # nvcc may copy an unwritten register, so it is poison, not a fault.
                value = -1
            elif operand.startswith("0f"):
                value = int(operand[2:], 16)
            else:
                value = int(operand.removesuffix("U"), 0)
            self.registers[operand] = np.full(self.threads, value % 2**64, np.uint64)
        return self.registers[operand]

    def read(self, operand, kind):
        if kind == "f32":
            return self.bits(operand).astype(np.uint32).view(np.float32)
        return self.bits(operand).astype(DTYPES[kind])

    def write(self, register, values):
        bits = (
            values.view(np.uint32) if values.dtype == np.float32 else values
        ).astype(np.uint64)
        if self.is_divided:
            bits = np.where(
                self.active, bits, self.registers.get(register, ~np.uint64(0))
            )
        self.registers[register] = bits

    def read_vector(self, operands, kind):
        """One row for each thread. A lone operand is a vector of one."""
        operands = [operands] if isinstance(operands, str) else operands
        return np.array([self.read(operand, kind) for operand in operands]).T.copy()

    def write_vector(self, registers, rows):
        registers = [registers] if isinstance(registers, str) else registers
        for register, values in zip(registers, rows.T, strict=True):
            self.write(register, values)

    def address(self, operand):
        base, _, offset = operand.strip("[]").partition("+")
        return self.read(base, "s64") + int(offset or 0)

    def load(self, space, operand, size, wanted):
        """One row of bytes for each thread: zeros, unless the thread is `wanted`."""
        rows = np.zeros((self.threads, size), np.uint8)
        rows[wanted] = self.spaces[space].load(self.address(operand)[wanted], size)
        return rows

    def run(self):
        statements, executed = self.kernel.statements, set()
        # The threads that are about to run each statement.
        waiting = {0: self.active}
        for _ in range(STEP_LIMIT):
            if not waiting:
                return executed
            # The earliest goes first, so that threads which branched apart meet again.
            at = next((at for at in sorted(waiting) if self.can_run(at, waiting)), None)
            if at is None:
                raise Fault(
                    "some threads never reach a barrier or a collective instruction"
                )
            executed.add(statements[at].opcode)
            try:
                moves = self.step(at, waiting.pop(at))
            except Exception as error:
                error.add_note(f"in {self.kernel.name}, at {statements[at]}")
                raise
            for target, threads in moves:
                waiting[target] = (
                    waiting[target] | threads if target in waiting else threads
                )
        raise Fault(f"{self.kernel.name} does not end")

    def can_run(self, at, waiting):
        opcode = self.kernel.statements[at].opcode
        if opcode == "bar.sync":
            return len(waiting) == 1
        if ".sync" in opcode:
            warps = waiting[at].reshape(-1, WARP)
            return (warps == warps[:, :1]).all()
        return True

    def step(self, at, threads):
        """Runs one statement, and returns where its threads go next."""
        guard, opcode, operands = self.kernel.statements[at]
        self.active = threads
        if guard:
            self.active = threads & (
                self.read(guard.lstrip("!"), "pred") != guard.startswith("!")
            )
        if opcode in ("bra", "bra.uni", "ret"):
            moves = [(at + 1, threads & ~self.active)]
            if opcode != "ret":
                moves.append((self.kernel.labels[operands[0]], self.active))
            return [move for move in moves if np.count_nonzero(move[1])]
        self.is_divided = np.count_nonzero(self.active) < self.threads
        look_up(opcode)(self, *operands)
        return [(at + 1, threads)]
