"""Extraction, on made-up photographs and reviews."""

import json

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from conftest import engine, require_extension
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file

require_extension()

from cbm_auc.extraction.__main__ import main  # noqa: E402

RESNET = "timm/resnet18.a1_in1k"
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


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
    assert main([str(folder), "-o", str(out), "--device=cpu", *flags]) == 0
    with safe_open(out, "numpy") as file:
        texts = file.metadata()
    metadata = {
        key: json.loads(texts[key]) for key in texts.keys() - {"concepts_labelled_by"}
    }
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
    assert main([str(photos), "-o", str(tmp_path / "x.bin"), *flags]) == 1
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


@pytest.fixture
def clip(tmp_path):
    """A tiny image-text model with random weights."""
    import transformers

    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 8,
    }
    letters = [
        letter + end for letter in "abcdefghijklmnopqrstuvwxyz" for end in ("", "</w>")
    ]
    words = ["<|startoftext|>", "<|endoftext|>", *letters]
    text = {
        "vocab_size": len(words),
        "bos_token_id": 0,
        "eos_token_id": 1,
        "pad_token_id": 1,
    }
    config = transformers.CLIPConfig(
        text_config=sizes | text,
        vision_config=sizes | {"image_size": 32, "patch_size": 16},
    )
    torch.manual_seed(0)
    model = transformers.CLIPModel(config).eval()
    processor = transformers.CLIPProcessor(
        transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32),
        transformers.CLIPTokenizer(
            vocab={word: number for number, word in enumerate(words)}, merges=[]
        ),
    )
    model.save_pretrained(tmp_path / "clip")
    processor.save_pretrained(tmp_path / "clip")
    return model, processor


TINY = ["--backbone=resnet18", "--weights=random", "--crop=32"]


def test_phrases_become_model_labelled_concepts(photos, clip, tmp_path):
    (photos / "owl/broken.jpg").write_text("not a picture")
    (tmp_path / "phrases").write_text(
        "\ufeffred wings \r\n\r\nbill::long = a long bill\r\n"
    )
    flags = [
        "--phrases",
        tmp_path / "phrases",
        "--labeller",
        tmp_path / "clip",
        "--prompt=a bird with {}",
    ]
    tensors, metadata, summary = extracted(photos, *TINY, *map(str, flags))
    assert metadata["concept_names"] == ["red wings", "bill::long"]
    assert summary["concepts_labelled_by"] == str(tmp_path / "clip")

    model, processor = clip
    images = [Image.open(photos / name).convert("RGB") for name in metadata["ids"]]
    sentences = ["a bird with red wings", "a bird with a long bill"]
    with torch.no_grad():
        inputs = processor(
            text=sentences, images=images, padding=True, return_tensors="pt"
        )
        scores = model(**inputs).logits_per_image.numpy()
    assert tensors["concepts"] == pytest.approx(
        (scores - scores.min(0)) / np.ptp(scores, axis=0), abs=1e-3
    )


@pytest.mark.parametrize(
    ("phrases", "cause"),
    [("\n", "no phrases"), ("red\nRed", "line 2"), ("red =", "NAME = PHRASE")],
)
def test_a_bad_list_of_phrases_is_refused(photos, tmp_path, capsys, phrases, cause):
    (tmp_path / "phrases").write_text(phrases)
    assert (
        main([str(photos), "-o", str(tmp_path / "x"), f"--phrases={tmp_path}/phrases"])
        == 1
    )
    assert cause in capsys.readouterr().err


REVIEWS = {
    "Review": ["Lovely food;\nrude staff.", "Très bon !", "Cold soup.", "Fine, " * 300],
    "stars": ["high", "high", "low", None],
    "food": ["good", "good", "bad", None],
    "author": ["ann", "bo", "ann", "cy"],
}


@pytest.mark.parametrize("name", ["reviews.csv", "reviews.parquet"])
def test_a_column_of_texts(tmp_path, capsys, name):
    try:
        hf_hub_download(ENCODER, "model.safetensors")
    except OSError as error:
        pytest.skip(f"{ENCODER} cannot be downloaded: {error}")
    import transformers

    table = pd.DataFrame(REVIEWS)
    table.to_parquet(tmp_path / "reviews.parquet")
    (tmp_path / "reviews.csv").write_text(
        "Reviews of May\n\n" + table.to_csv(sep=";", index=False)
    )
    flags = ["--labels=stars", "--concepts=food", "--groups=author", "--dtype=f32"]
    tensors, metadata, summary = extracted(tmp_path / f"{name}:review", *flags)
    assert "first 256 tokens: 1 (rows 3)" in capsys.readouterr().err
    assert [text.strip() for text in metadata["texts"]] == [
        text.strip() for text in REVIEWS["Review"]
    ]
    assert metadata["concept_names"] == ["food::bad", "food::good"]
    assert (tensors["labels"].tolist(), summary["groups"]) == ([0, 0, 1, -1], 3)
    assert (metadata["preprocessing"], summary["concepts_labelled_by"]) == (
        {"backbone": ENCODER},
        None,
    )

    tokens = transformers.AutoTokenizer.from_pretrained(ENCODER)(
        "Très bon !", return_tensors="pt"
    )
    with torch.no_grad():
        mean = (
            transformers.AutoModel.from_pretrained(ENCODER)(**tokens)
            .last_hidden_state[0]
            .mean(0)
        )
    assert tensors["features"][1] == pytest.approx(
        (mean / mean.norm()).numpy(), abs=1e-4
    )


def test_a_mistaken_column_is_found_before_any_model_is_loaded(tmp_path, capsys):
    table = tmp_path / "reviews.csv"
    pd.DataFrame(REVIEWS).to_csv(table, index=False)
    mistakes = {
        "reveiw": [f"{table}:reveiw", "-o", tmp_path / "x"],
        "starz": [f"{table}:Review", "-o", tmp_path / "x", "--labels=starz"],
        "one of the inputs": [f"{table}:Review", "-o", table],
    }
    for cause, arguments in mistakes.items():
        assert main([*map(str, arguments), f"--backbone={tmp_path}"]) == 1
        assert cause in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [table]
