"""What the tests of extraction share: made-up photographs, and ways to run the command."""

import json

import numpy as np
from conftest import engine, require_extension
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file

require_extension()

from cbm_auc.extraction.__main__ import main  # noqa: E402

TINY = ["--backbone=test_resnet", "--weights=random", "--crop=32"]
TINY_TRANSFORMER = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 8,
}


def photo(path, seed, mode="RGB", size=(120, 90)):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(256, size=(9, 12, 3), dtype="u1")
    Image.fromarray(pixels).resize(size).convert(mode).save(path)


def album(parent):
    for seed, name in enumerate(["owl/a.jpg", "owl/b.PNG", "wren/c.jpg"]):
        photo(parent / "photos" / name, seed)
    photo(parent / "photos/wren/grey.jpg", 3, "L")
    return parent / "photos"


def opened(folder, metadata):
    return [Image.open(folder / name).convert("RGB") for name in metadata["ids"]]


def run(source, *flags):
    out = source.parent / "out.bin"
    flags = [source, "-o", out, "--device=cpu", "--dtype=f32", *flags]
    return main(list(map(str, flags))), out


def extracted(source, *flags):
    status, out = run(source, *flags)
    assert status == 0
    with safe_open(out, "numpy") as file:
        texts = file.metadata()
    metadata = {
        key: json.loads(texts[key]) for key in texts.keys() - {"concepts_labelled_by"}
    }
    return load_file(out), metadata, engine("inspect", out)


def refusal(capsys, source, *flags):
    capsys.readouterr()
    assert run(source, *flags)[0] == 1
    return capsys.readouterr().err.partition("error: ")[2]
