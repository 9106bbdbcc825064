"""Concept labels from an image-text model: how well each phrase describes each image."""

import json
import sys
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from . import Refusal


class Labeller:
    def __init__(
        self, name: str, sentences: dict[str, str], device: torch.device
    ) -> None:
        import transformers  # Slow to import, and extraction without phrases may not need it.

        self.name, self.sentences, self.device = name, sentences, device
        transformers.logging.set_verbosity_error()
        if not sys.stderr.isatty():
            transformers.logging.disable_progress_bar()
        try:
            self.model: Any = transformers.AutoModel.from_pretrained(
                name, dtype=torch.float32
            )
            if not hasattr(self.model, "get_text_features"):
                raise TypeError("it is not an image-text model, such as SigLIP or CLIP")
            self.processor: Any = transformers.AutoProcessor.from_pretrained(name)
            self.model.eval().to(device)
            # SigLIP reads the last position, so it must be padded as it was in training.
            length = self.model.config.text_config.max_position_embeddings
            tokens = self.processor.tokenizer(
                list(sentences.values()),
                padding="max_length",
                max_length=length,
                truncation=True,
                return_tensors="pt",
            )
            with torch.inference_mode():
                self.phrases = normalize(
                    self.model.get_text_features(**tokens.to(device)).pooler_output
                )
        except Exception as error:  # Each library has errors of its own.
            raise Refusal(f"cannot use {name} to score phrases: {error}") from error

    def pixels(self, image: Image.Image) -> Tensor:
        return self.processor.image_processor(image, return_tensors="pt").pixel_values[
            0
        ]

    @torch.inference_mode()
    def cosines(self, pixels: Tensor) -> np.ndarray:
        try:
            images = self.model.get_image_features(
                pixel_values=pixels.to(self.device)
            ).pooler_output
        except torch.OutOfMemoryError as error:
            raise Refusal("the GPU is out of memory: lower --batch-size") from error
        return (normalize(images) @ self.phrases.T).cpu().numpy()

    def concepts(
        self, cosines: np.ndarray, is_training: np.ndarray
    ) -> tuple[np.ndarray, dict[str, str]]:
        """The labels, and the metadata that says how they were made.

        Each phrase has a narrow range of cosines of its own, so its lowest among the training rows
        becomes 0 and its highest 1. A phrase without a range says nothing, and is unknown.
        """
        seen = cosines[is_training] if is_training.any() else cosines
        low, high = np.nanmin(seen, 0), np.nanmax(seen, 0)
        labels = ((cosines - low) / np.where(high > low, high - low, np.nan)).clip(0, 1)
        scoring = {
            "sentences": list(self.sentences.values()),
            "low": low.tolist(),
            "high": high.tolist(),
        }
        return labels.astype(np.float32), {
            "concept_names": json.dumps(list(self.sentences)),
            "concepts_labelled_by": self.name,
            "concept_scoring": json.dumps(scoring),
        }
