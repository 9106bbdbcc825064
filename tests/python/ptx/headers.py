"""The kernels' constants, enums, structs and lists, read from their headers."""

import ctypes
import re
from types import SimpleNamespace

from conftest import ROOT

SCALARS = {
    "int32_t": ctypes.c_int32,
    "uint32_t": ctypes.c_uint32,
    "float": ctypes.c_float,
}


def read(name):
    return re.sub(r"//.*", "", (ROOT / "kernels" / name).read_text())


def translate(header):
    constants = re.findall(r"constexpr int (\w+) = (\d+);", header)
    names, types = {name: int(value) for name, value in constants}, dict(SCALARS)
    for name, body in re.findall(
        r"enum class (\w+) : int32_t {(.*?)}", header, re.DOTALL
    ):
        names[name] = {variant: i for i, variant in enumerate(re.findall(r"\w+", body))}
        types[name] = ctypes.c_int32
    for name, body in re.findall(r"struct (\w+) {(.*?)}", header, re.DOTALL):
        fields = []
        for kind, field, length in re.findall(r"(\S+) (\w+)(?:\[(\w+)\])?;", body):
            ctype = ctypes.c_uint64 if kind.endswith("*") else types[kind]
            fields.append(
                (field, ctype * int(names.get(length, length)) if length else ctype)
            )
        # Without `__slots__`, setting a renamed field would silently do nothing.
        members = {"_fields_": fields, "__slots__": ()}
        names[name] = types[name] = type(name, (ctypes.Structure,), members)
    return SimpleNamespace(**names)


def forms(macro):
    """The arguments of each line of one list in forms.cuh."""
    return [
        line.split(", ") for line in re.findall(rf" {macro}\((.*)\)", read("forms.cuh"))
    ]


# A struct starts as zeros, so a field that a test does not set is absent.
abi = translate(read("signatures.cuh"))
# Rows, columns, blocks on an SM, and stages.
TILES = [tuple(map(int, tile)) for tile in forms("TILE")]
EPILOGUES = forms("EPILOGUE")
