"""What each instruction does, except for branches, which machine.py follows.

To add one, write a function under `@instruction`. It takes the groups of its
pattern, then the block, then the statement's operands. A pattern must match the whole
opcode, so that an unknown modifier fails instead of being ignored.
"""

import functools
import operator
import re

import numpy as np

from .formats import DTYPES, decode, encode
from .fragments import holders
from .memory import POISON

WARP = 32
INTEGER = "[bus](?:16|32|64)"
ANY = f"{INTEGER}|f32|pred"
PATTERNS = {}


def instruction(pattern):
    return lambda function: PATTERNS.setdefault(pattern, function)


@functools.cache
def look_up(opcode):
    for pattern, function in PATTERNS.items():
        if match := re.fullmatch(pattern, opcode):
            return functools.partial(function, *match.groups())
    raise NotImplementedError(f"{opcode} is unknown: add it to {__file__}")


# ---- Arithmetic. ----

OPERATIONS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "mul.lo": np.multiply,
    "mad.lo": lambda a, b, c: a * b + c,
    "neg": np.negative,
    "min": np.fmin,
    "max": np.fmax,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
}


@instruction(rf"({'|'.join(OPERATIONS)})\.({ANY})")
def operate(name, kind, block, target, *sources):
    block.write(
        target, OPERATIONS[name](*(block.read(source, kind) for source in sources))
    )


@instruction(r"(div|rem)\.(u32)")
def divide(name, kind, block, target, a, b):
    quotient, remainder = np.divmod(block.read(a, kind), block.read(b, kind))
    block.write(target, quotient if name == "div" else remainder)


@instruction(r"mul\.wide\.([us])(16|32)")
def multiply_wide(sign, bits, block, target, a, b):
    wide = DTYPES[f"{sign}{2 * int(bits)}"]
    block.write(
        target, block.read(a, sign + bits).astype(wide) * block.read(b, sign + bits)
    )


@instruction(rf"(shl|shr)\.({INTEGER})")
def shift(name, kind, block, target, a, count):
    # NumPy, like PTX, shifts every bit out when the count is too large.
    counts = np.minimum(block.read(count, "u32"), 64).astype(DTYPES[kind])
    values = block.read(a, kind)
    block.write(target, values << counts if name == "shl" else values >> counts)


@instruction(r"bfi\.b32")
def insert_bits(block, target, *sources):
    field, base, start, length = (block.read(source, "b32") for source in sources)
    mask = ((1 << length) - 1) << start
    block.write(target, base & ~mask | field << start & mask)


@instruction(r"fma\.rn\.f32")
def multiply_add(block, target, *sources):
    a, b, c = (block.read(source, "f32").astype(np.float64) for source in sources)
    block.write(target, (a * b + c).astype(np.float32))


@instruction(r"(mul|fma)\.rn\.(f16|bf16)x2")
def multiply_pairs(name, kind, block, target, *sources):
    a, b, *c = (decode(block.read(source, "b32"), kind) for source in sources)
    block.write(
        target, encode(a * b + c[0] if name == "fma" else a * b, kind).view(np.uint32)
    )


@instruction(rf"setp\.(eq|ne|lt|le|gt|ge)\.({INTEGER})")
def compare(relation, kind, block, target, a, b):
    block.write(
        target, getattr(operator, relation)(block.read(a, kind), block.read(b, kind))
    )


@instruction(rf"selp\.({ANY})")
def select(kind, block, target, a, b, choice):
    choices = block.read(choice, "pred")
    block.write(target, np.where(choices, block.read(a, kind), block.read(b, kind)))


# ---- Moves and conversions. ----


@instruction(rf"(?:mov|cvta\.to\.global)\.({ANY})")
def move(kind, block, target, source):
    if isinstance(source, list):
        parts = block.read_vector(source, f"b{int(kind[1:]) // len(source)}")
        block.write_vector(target, parts.view(DTYPES[kind]))
    else:
        block.write(target, block.read(source, kind))


@instruction(rf"cvt\.({INTEGER})\.({INTEGER})")
def resize(to, kind, block, target, source):
    block.write(target, block.read(source, kind).astype(DTYPES[to]))


@instruction(r"cvt\.f32\.(f16)")
def widen(kind, block, target, source):
    block.write(target, decode(block.read(source, "b16"), kind))


@instruction(r"cvt\.rn\.(f16|bf16)\.f32")
def narrow(kind, block, target, source):
    block.write(target, encode(block.read(source, "f32"), kind))


@instruction(r"cvt\.rn\.(f16|bf16)x2\.f32")
def narrow_pair(kind, block, target, high, low):
    block.write_vector(
        target, encode(block.read_vector([low, high], "f32"), kind).view(np.uint32)
    )


# ---- Memory. ----


@instruction(rf"ld\.(global|shared|param)(?:\.nc)?(?:\.v([24]))?\.({ANY})")
def load(space, count, kind, block, targets, address):
    rows = block.load(
        space, address, int(count or 1) * DTYPES[kind].itemsize, block.active
    )
    block.write_vector(targets, rows.view(DTYPES[kind]))


@instruction(rf"st\.(global|shared)(?:\.v[24])?\.({ANY})")
def store(space, kind, block, address, sources):
    rows = block.read_vector(sources, kind)
    block.spaces[space].store(block.address(address)[block.active], rows[block.active])


@instruction(r"cp\.async\.cg\.shared\.global")
def start_copy(block, target, source, size, source_size):
    sizes = block.read(source_size, "u32")
    if size != "16" or ((sizes != 0) & (sizes != 16) & block.active).any():
        raise NotImplementedError("a copy must read 16 bytes or none")
    rows = block.load("global", source, 16, block.active & (sizes > 0))
    targets = block.address(target)
    # The bytes may land at any time before the wait, so until then they are poison.
    block.spaces["shared"].store(
        targets[block.active], np.full_like(rows[block.active], POISON)
    )
    block.copies.append((block.active.copy(), block.groups, targets, rows))


@instruction(r"cp\.async\.commit_group")
def commit_copies(block):
    block.groups = block.groups + block.active


@instruction(r"cp\.async\.wait_group")
def wait_for_copies(block, newest):
    for pending, group, targets, rows in block.copies:
        landing = pending & block.active & (group < block.groups - int(newest))
        block.spaces["shared"].store(targets[landing], rows[landing])
        pending &= ~landing
    block.copies = [copy for copy in block.copies if copy[0].any()]


# ---- Collective instructions. The machine waits until their threads have arrived. ----


@instruction(r"bar\.sync")
def barrier(block, number):
    pass


@instruction(r"shfl\.sync\.bfly\.b32")
def shuffle(block, targets, source, mask, clamp, members):
    is_whole = (block.read(clamp, "s32") == WARP - 1) & (
        block.read(members, "s32") == -1
    )
    if not is_whole[block.active].all():
        raise NotImplementedError("a shuffle must take a whole warp")
    target, in_range = targets.split("|")
    partners = np.arange(block.threads) ^ block.read(mask, "u32") % WARP
    block.write(target, block.read(source, "b32")[partners])
    block.write(in_range, block.active)


@instruction(r"ldmatrix\.sync\.aligned\.m8n8\.x4(\.trans)?\.shared\.b16")
def load_matrices(transposed, block, targets, address):
    # Each lane names one row, and each four lanes receive one row of every matrix.
    matrices = (
        block.load("shared", address, 16, block.active)
        .view(np.uint16)
        .reshape(-1, 4, 8, 8)
    )
    if transposed:
        matrices = matrices.swapaxes(2, 3).copy()
    pairs = matrices.view(np.uint32).reshape(-1, 4, WARP)
    block.write_vector(targets, pairs.swapaxes(1, 2).reshape(-1, 4))


@instruction(
    r"mma\.sync\.aligned\.(m\d+n\d+k\d+\.\w+\.\w+)\.f32\.(f16|bf16)\.(f16|bf16)\.f32"
)
def multiply_matrices(shape, a_kind, b_kind, block, targets, *sources):
    warps, tables = block.threads // WARP, holders(shape)
    a, b, c = (
        decode(block.read_vector(source, "b32"), kind).reshape(warps, table.size)[
            :, table
        ]
        for source, kind, table in zip(
            sources, (a_kind, b_kind, "f32"), tables, strict=True
        )
    )
    sums = np.empty((warps, tables[2].size), np.float32)
    sums[:, tables[2]] = a @ b + c
    block.write_vector(targets, sums.reshape(block.threads, -1))
