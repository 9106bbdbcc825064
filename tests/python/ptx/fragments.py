"""Which element of a matrix each lane holds.

The formulas are those of the PTX manual's "Matrix Fragments for mma", and take nothing
from the kernels or the stand-in's twins. A layout is (product, row, column), each an
array indexed by the lane and by the element's place in the lane's registers. Only
m8n8k4 makes more than one product in a warp.
"""

import functools

import numpy as np

LANE = np.arange(32)[:, None]


def m16n8(depth):
    group, member = LANE >> 2, LANE % 4
    a, b, c = np.arange(depth // 2), np.arange(depth // 4), np.arange(4)
    return (
        (0, group + 8 * (a // 2 % 2), 2 * member + (a & 1) + 8 * (a >= 4)),
        (0, 2 * member + (b & 1) + 8 * (b >= 2), group),
        (0, group + 8 * (c >= 2), 2 * member + (c & 1)),
    )


def m8n8k4(a_order, b_order):
    product, member, high = LANE // 4 % 4, LANE % 4, 4 * (LANE >= 16)
    i, c = np.arange(4), np.arange(8)
    return (
        (product, member + high, i)
        if a_order == "row"
        else (product, i + high, member),
        (product, member, i + high)
        if b_order == "row"
        else (product, i, member + high),
        (product, (LANE & 1) + (c & 2) + high, (c & 4) + (LANE & 2) + (c & 1)),
    )


LAYOUTS = {
    "m16n8k16.row.col": m16n8(16),
    "m16n8k8.row.col": m16n8(8),
    **{f"m8n8k4.{a}.{b}": m8n8k4(a, b) for a in ("row", "col") for b in ("row", "col")},
}


@functools.cache
def holders(shape):
    """For A, B and C: where each (product, row, column) is among a warp's elements."""
    tables = []
    for layout in LAYOUTS[shape]:
        layout = tuple(np.broadcast_arrays(*layout))
        table = np.full([axis.max() + 1 for axis in layout], -1)
        table[layout] = np.arange(table.size).reshape(32, -1)
        assert table.min() == 0, f"no lane holds some element of {shape}"
        tables.append(table)
    return tables
