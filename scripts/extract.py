#!/usr/bin/env -S uv run --script
# /// script
# requires-python = ">=3.10"
# dependencies = [
#     "huggingface-hub",
#     "numpy",
#     "pillow>=10",
#     "protobuf",
#     "safetensors>=0.8",
#     "sentencepiece",
#     "timm>=1.0.16",
#     "torch>=2.7",
#     "torchvision",
#     "tqdm",
#     "transformers>=5",
# ]
# ///
"""`engine-extract` from a clone, without building the Python package. Texts need the package."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))

from cbm_auc.extraction.__main__ import main

if __name__ == "__main__":
    sys.exit(main())
