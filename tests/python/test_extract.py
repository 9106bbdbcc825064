"""extract.py, on made-up photographs."""

import json

import extract
import numpy as np
import pytest
import timm
import torch
from conftest import engine
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file

RESNET = "timm/resnet18.a1_in1k"


def photo(path, seed, mode="RGB"):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(256, size=(9, 12, 3), dtype="u1")
    Image.fromarray(pixels).resize((120, 90)).convert(mode).save(path)


@pytest.fixture
def photos(tmp_path):
    for seed, name in enumerate(["owl/a.jpg", "owl/b.PNG", "wren/c.jpg"]):
        photo(tmp_path / "photos" / name, seed)
    photo(tmp_path / "photos/wren/grey.jpg", 3, "L")
    return tmp_path / "photos"


def extracted(folder, *flags):
    out = folder.parent / "out.bin"
    assert extract.main([str(folder), "-o", str(out), "--device=cpu", *flags]) == 0
    with safe_open(out, "numpy") as file:
        metadata = {key: json.loads(text) for key, text in file.metadata().items()}
    return load_file(out), metadata, engine("inspect", out)


def test_a_pretrained_backbone_gives_what_timm_gives(photos, capsys):
    try:
        hf_hub_download(RESNET, "model.safetensors")
    except OSError as error:
        pytest.skip(f"{RESNET} cannot be downloaded: {error}")
    (photos / "owl/broken.jpg").write_text("not a picture")
    flags = ["--backbone", RESNET, "--maps", "--dtype=f32"]
    tensors, metadata, summary = extracted(photos, *flags)
    assert "broken.jpg" in capsys.readouterr().err
    assert metadata["ids"] == ["owl/a.jpg", "owl/b.PNG", "wren/c.jpg", "wren/grey.jpg"]
    assert tensors["labels"].tolist() == [0, 0, 1, 1]
    assert (summary["maps"], metadata["preprocessing"]["crop"]) == ([7, 7], 224)
    assert tensors["maps"].mean((1, 2)) == pytest.approx(tensors["features"], abs=1e-4)

    model = timm.create_model(f"hf_hub:{RESNET}", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
    with torch.no_grad():
        pixels = transform(Image.open(photos / "wren/grey.jpg").convert("RGB"))
        expected = model(pixels[None])[0].numpy()
    assert tensors["features"][3] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("backbone", ["inception_v3", "fasterrcnn_resnet50_fpn"])
def test_the_papers_backbones_with_random_weights(photos, backbone):
    flags = ["--weights=random", "--crop=128", "--dtype=f32", "--maps"]
    tensors, _, summary = extracted(photos, "--backbone", backbone, *flags)
    assert (summary["rows"], summary["width"]) == (4, 2048)
    assert not np.array_equal(tensors["features"][0], tensors["features"][1])


def test_a_transformer_in_a_local_folder(photos, tmp_path, capsys):
    import transformers

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.ViTConfig(**sizes, intermediate_size=8, image_size=32)
    transformers.ViTModel(config).save_pretrained(tmp_path / "vit")
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32})
    processor.save_pretrained(tmp_path / "vit")
    flags = ["--backbone", str(tmp_path / "vit"), "--maps"]
    assert extract.main([str(photos), "-o", str(tmp_path / "x.bin"), *flags]) == 1
    assert "--pool mean" in capsys.readouterr().err
    assert extracted(photos, *flags, "--pool=mean")[2]["maps"] == [2, 2]


def test_cubs_layout(tmp_path):
    cub = tmp_path / "cub"
    photo(cub / "images/002.Wren/a.jpg", 0)
    photo(cub / "images/001.Owl/b.jpg", 1)
    (cub / "attributes").mkdir()
    files = {
        "images.txt": "7 002.Wren/a.jpg\n9 001.Owl/b.jpg\n",
        "image_class_labels.txt": "7 2\n9 1\n",
        "train_test_split.txt": "7 1\n9 0\n",
        "classes.txt": "1 001.Owl\n2 002.Wren\n",
        "attributes.txt": "".join(f"{i + 1} group::{i}\n" for i in range(312)),
        "attributes/class_attribute_labels_continuous.txt": "49.9 " * 312
        + "\n"
        + "50 " * 312,
    }
    for name, text in files.items():
        (cub / name).write_text(text)
    flags = ["--backbone=resnet18", "--weights=random", "--crop=32"]
    tensors, metadata, _ = extracted(cub, *flags)
    assert (tensors["labels"].tolist(), tensors["split"].tolist()) == ([1, 0], [0, 2])
    assert tensors["concepts"].sum(1).tolist() == [112, 0]
    assert metadata["concept_names"][:3] == ["group::1", "group::4", "group::6"]
