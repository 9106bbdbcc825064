"""The settings of `engine train` as keywords. The engine lists them, so the two cannot differ."""

import keyword
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np

from . import _native

Setting: TypeAlias = str | bool | int | float | Sequence[int] | np.generic | None


def keyword_for(flag: str) -> str:
    name = flag.replace("-", "_")
    return f"{name}_" if keyword.iskeyword(name) else name


FLAGS = {keyword_for(flag): flag for flag, _, _ in _native.keywords()}
"""The flag of each keyword."""


def spelled(value: object) -> str:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return ",".join(map(spelled, value))
    # A grid that NumPy made often holds 20.0 for 20.
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def as_flags(settings: Mapping[str, object]) -> list[str]:
    """None leaves a setting to the engine."""
    given = {name: value for name, value in settings.items() if value is not None}
    # joblib and Dask tell each worker its share of the cores in this way.
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdecimal() and int(share) > 0:
        given.setdefault("threads", min(int(share), os.cpu_count() or 1))
    return [f"--{FLAGS[name]}={spelled(value)}" for name, value in given.items()]


def reworded(message: str) -> str:
    """With each of the command's flags as its keyword."""

    def as_keyword(match: re.Match[str]) -> str:
        name = keyword_for(match[1])
        return f"`{name}`" if name in FLAGS else match[0]

    message = message.replace(
        "pack with --class-names", "give y as an ordered Categorical"
    )
    flag = r"(?<![`\w-])--([a-z][a-z-]*)"
    return re.sub(flag, as_keyword, re.sub(rf"'({flag})[ \[=][^']*'", r"\1", message))


@contextmanager
def errors_reworded() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        error.args = (reworded(str(error)),)
        raise


def documentation() -> str:
    """An entry for each keyword, in NumPy's style."""
    entries = []
    for flag, text, choices in _native.keywords():
        kind = "{" + ", ".join(map(repr, choices)) + "}, " if choices else ""
        kind = "bool, " if choices == ["true", "false"] else kind
        entries.append(f"{keyword_for(flag)} : {kind}optional\n    {reworded(text)}")
    return "\n".join(entries)
