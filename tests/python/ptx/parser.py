"""Turns PTX text into kernels: lists of statements, with their labels."""

import re
from typing import NamedTuple


class Statement(NamedTuple):
    # The predicate after `@`, with its `!` if it has one, or an empty string.
    guard: str
    opcode: str
    # Strings, and a list of strings for each vector in braces.
    operands: list


class Kernel(NamedTuple):
    name: str
    parameter_bytes: int
    statements: list
    labels: dict
    # The opcodes that come from `asm` in the source, not from the compiler.
    inline_opcodes: set


def tensor_core_entries(ptx):
    """The text of each entry that has any kind of mma instruction, by name."""
    entries = re.finditer(r"\.entry (\w+)\(.*?^}$", ptx, re.DOTALL | re.MULTILINE)
    return {entry[1]: entry[0] for entry in entries if "mma." in entry[0]}


def parse(entry):
    head, body = entry.split("{", 1)
    name, size = re.search(r"(\w+)_param_0\[(\d+)\]", head).groups()
    inline = re.findall(r"// begin inline asm(.*?)// end inline asm", body, re.DOTALL)
    inline_statements, _ = parse_body("".join(inline))
    opcodes = {statement.opcode for statement in inline_statements}
    return Kernel(name, int(size), *parse_body(body), opcodes)


def parse_body(body):
    statements, labels = [], {}
    body = re.sub(r"(\$\w+:)", r"\1;", re.sub(r"//.*", "", body))
    for text in body.split(";"):
        # Scopes and declarations change nothing, since any register can hold any type.
        text = text.lstrip("{} \t\n")
        if text.endswith(":"):
            labels[text[:-1]] = len(statements)
        elif text and not text.startswith("."):
            statements.append(parse_statement(text))
    return statements, labels


def parse_statement(text):
    guard, opcode, rest = re.match(r"(?:@(\S+)\s+)?(\S+)(.*)", text, re.DOTALL).groups(
        ""
    )
    operands = [
        single or vector.replace(",", " ").split()
        for vector, single in re.findall(r"{(.*?)}|([^,\s]+)", rest)
    ]
    return Statement(guard, opcode, operands)
