"""Passes texts through a sentence encoder."""

import sys

import numpy as np
import torch
import transformers
from sentence_transformers import SentenceTransformer

from . import Refusal
from .devices import choose_device, place, stored_as


def warn_of(rows: list[int], problem: str) -> None:
    if rows:
        shown = ", ".join(map(str, rows[:5])) + (", …" if len(rows) > 5 else "")
        print(f"warning: {problem}: {len(rows)} (rows {shown})", file=sys.stderr)


def encode(
    texts: list[str], name: str, device_name: str | None, dtype: str, batch_size: int
) -> np.ndarray:
    device = choose_device(device_name)
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    try:
        encoder = SentenceTransformer(name, device="cpu")
    except Exception as error:  # Each library has errors of its own.
        raise Refusal(f"cannot load the sentence encoder {name}: {error}") from error
    place(encoder, name, device)
    warn_of(
        [row for row, text in enumerate(texts) if not text.strip()],
        "empty texts, which all get the same features",
    )
    if (limit := encoder.max_seq_length) and callable(encoder.tokenizer):
        # Counting tokens takes time, and a text has no more of them than bytes, but for two markers.
        long = (row for row, text in enumerate(texts) if len(text.encode()) + 2 > limit)
        cut = [
            row for row in long if len(encoder.tokenizer(texts[row]).input_ids) > limit
        ]
        warn_of(cut, f"texts of which the encoder reads only the first {limit} tokens")
    try:
        features = encoder.encode(
            texts,
            batch_size=batch_size,
            show_progress_bar=sys.stderr.isatty(),
            device=str(device),
        )
    except torch.OutOfMemoryError as error:
        raise Refusal("the GPU is out of memory: lower --batch-size") from error
    return stored_as(torch.as_tensor(features), dtype).numpy()
