"""A state space, which refuses any access that is misaligned or outside its arrays."""

import numpy as np

# Bytes of this are a NaN in f32, f16 and bf16, so they spoil every sum that they reach.
POISON = 0xFF


class Fault(Exception):
    """The kernel did something that a card would not allow."""


class Memory:
    def __init__(self, name, spacing):
        """Arrays are `spacing` apart, so that a stray index does not reach the next."""
        self.name, self.spacing = name, spacing
        self.bytes = np.empty(0, np.uint8)
        # Array i is `bytes[starts[i]:starts[i + 1]]`. Array 0 is empty, for null.
        self.starts = np.zeros(2, np.int64)

    def add(self, data):
        """Copies anything that has bytes, and returns its address."""
        self.bytes = np.append(self.bytes, np.frombuffer(bytes(data), np.uint8))
        self.starts = np.append(self.starts, self.bytes.size)
        return (self.starts.size - 2) * self.spacing

    def add_unwritten(self, size):
        return self.add(bytes([POISON]) * size)

    def contents(self, address):
        array = address // self.spacing
        return self.bytes[self.starts[array] : self.starts[array + 1]]

    def load(self, addresses, size):
        """One row of `size` bytes for each address."""
        return self.bytes[self.places(addresses, size)]

    def store(self, addresses, rows):
        rows = rows.view(np.uint8)
        self.bytes[self.places(addresses, rows.shape[1])] = rows

    def places(self, addresses, size):
        array, offset = np.divmod(addresses, self.spacing)
        first = self.starts.take(array, mode="clip") + offset
        if (first + size > self.starts.take(array + 1, mode="clip")).any():
            raise Fault(f"an access to {self.name} memory is out of bounds")
        if (offset % size).any():
            raise Fault(f"an access to {self.name} memory is misaligned")
        return first[:, None] + np.arange(size)
