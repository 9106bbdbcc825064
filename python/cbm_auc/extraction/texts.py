"""Passes texts through a sentence encoder."""

import math
import re
import sys
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
import transformers
from sentence_transformers import SentenceTransformer

from . import Refusal, warn_of
from .devices import choose_device, place, stored_as


def pieces_of(
    text: str, count: Callable[[str], int], room: int
) -> list[tuple[str, int]]:
    """Pieces of like size that have at most `room` tokens, each with its number of tokens."""
    tokens = count(text)
    if tokens <= room or len(text) < 2:
        return [(text, tokens)]
    parts = min(math.ceil(tokens / room), len(text))
    step = len(text) // parts
    cuts = [0]
    for part in range(1, parts):
        # Between words, if a gap is near. Some scripts have none.
        aim, reach = part * len(text) // parts, step // 3
        gaps = re.compile(r"\s").finditer(text, aim - reach, aim + reach)
        cuts.append(
            min(
                (gap.start() for gap in gaps), key=lambda at: abs(at - aim), default=aim
            )
        )
    pieces = (text[start:end].strip() for start, end in pairwise([*cuts, len(text)]))
    return [
        small for piece in pieces if piece for small in pieces_of(piece, count, room)
    ] or [("", 0)]


def divided(
    texts: list[str], encoder: SentenceTransformer
) -> list[list[tuple[str, int]]]:
    """Each text as pieces that the encoder reads whole."""
    limit, tokenizer = encoder.max_seq_length, getattr(encoder, "tokenizer", None)
    if not limit or not callable(tokenizer):
        return [[(text, 1)] for text in texts]
    # The encoder adds its markers, and perhaps a prompt, to every piece.
    prompt = encoder.prompts.get(encoder.default_prompt_name) or ""
    added = len(tokenizer(prompt.rstrip()).input_ids)

    def count(text: str) -> int:
        return len(tokenizer(prompt + text).input_ids) - added

    return [pieces_of(text, count, max(limit - added, 1)) for text in texts]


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
    empty = [row for row, text in enumerate(texts) if not text.strip()]
    warn_of("rows with an empty text, which all get the same features", empty)
    pieces = divided(texts, encoder)
    try:
        features = encoder.encode(
            [piece for text in pieces for piece, _ in text],
            batch_size=batch_size,
            show_progress_bar=sys.stderr.isatty(),
            device=str(device),
        )
    except torch.OutOfMemoryError as error:
        raise Refusal("the GPU is out of memory: lower --batch-size") from error
    lengths = np.array(
        [max(tokens, 1) for text in pieces for _, tokens in text], np.float32
    )[:, None]
    starts = np.cumsum([0, *map(len, pieces[:-1])])
    means = np.add.reduceat(features * lengths, starts) / np.add.reduceat(
        lengths, starts
    )
    return stored_as(torch.as_tensor(means), dtype).numpy()
