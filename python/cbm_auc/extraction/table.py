"""A table of texts. `engine pack` reads it, so that every table means here what it means there."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from .. import _native
from . import Refusal


def file_of(source: str) -> str | None:
    """The file of FILE or FILE:KEY. Either part may hold a colon, so the files that exist decide."""
    while source and not Path(source).is_file():
        source = source.rpartition(":")[0]
    return source or None


def is_table(source: str) -> bool:
    return not Path(source).is_dir() and file_of(source) is not None


class Table:
    def __init__(
        self, source: str, columns: dict[str, str], others: list[str], out: Path
    ) -> None:
        """`columns` holds the key, or the FILE:KEY, for flags of `pack` such as `labels`."""
        self.out = out
        self.flags = [f"--texts={source}", "--made-from-texts", *others]
        for flag, key in columns.items():
            # A column may share its name with a file, so only a suffix or a key marks another input.
            is_input = file_of(key) is not None and ("." in key or ":" in key)
            self.flags.append(
                f"--{flag}={key if is_input else f'{file_of(source)}:{key}'}"
            )
        try:
            # The features are still to be made, and this call does not look at them.
            arguments = [f"--features={out}.unmade", f"--out={out}", *self.flags]
            self.texts: list[str] = _native.read_texts(arguments)
        except ValueError as error:
            raise Refusal(str(error).replace("--texts", "the texts")) from error
        if not any(map(str.strip, self.texts)):
            raise Refusal(f"{source} has no texts")
        # Encoding can take hours, so a trial with made-up features finds mistakes in the flags first.
        self.pack(np.arange(len(self.texts), dtype=np.float32)[:, None], {}, trial=True)

    def write(self, features: np.ndarray, preprocessing: dict[str, str]) -> None:
        self.pack(features, {"preprocessing": json.dumps(preprocessing)}, trial=False)

    def pack(self, features: np.ndarray, metadata: dict[str, str], trial: bool) -> None:
        from safetensors import SafetensorError
        from safetensors.numpy import save_file

        with tempfile.TemporaryDirectory(
            prefix=".unfinished-", dir=self.out.parent
        ) as scratch:
            made, out = (
                Path(scratch, "features"),
                Path(scratch, "trial") if trial else self.out,
            )
            try:
                save_file({"features": features}, made, metadata or None)
            except SafetensorError as error:
                raise Refusal(f"cannot write {self.out}: {error}") from error
            command = [
                sys.executable,
                "-m",
                "cbm_auc",
                "pack",
                f"--features={made}",
                f"--out={out}",
            ]
            done = subprocess.run(
                command + self.flags, capture_output=True, text=True, check=False
            )
        messages = done.stderr.replace(str(made), "the texts' features")
        if done.returncode:
            raise Refusal(messages.strip().removeprefix("error: "))
        if not trial:
            print(messages, end="", file=sys.stderr)
            print(done.stdout, end="")
