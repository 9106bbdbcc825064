"""Extraction from photographs, by tiny models with random weights."""

import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from test_extract_support import (
    TINY,
    TINY_TRANSFORMER,
    album,
    extracted,
    main,
    opened,
    photo,
)


@pytest.fixture
def photos(tmp_path):
    return album(tmp_path)


def test_a_published_backbone_gives_what_timm_gives(photos, tmp_path, capsys):
    torch.manual_seed(1)
    model = timm.create_model("resnet10t").eval()
    timm.models._hub.save_for_hf(model, tmp_path / "net", safe_serialization=True)
    (photos / "owl/broken.jpg").write_text("not a picture")
    tensors, metadata, summary = extracted(
        photos, "--backbone", tmp_path / "net", "--maps"
    )
    assert "broken.jpg" in capsys.readouterr().err
    assert metadata["ids"] == ["owl/a.jpg", "owl/b.PNG", "wren/c.jpg", "wren/grey.jpg"]
    assert tensors["labels"].tolist() == [0, 0, 1, 1]
    assert (summary["maps"], metadata["preprocessing"]["crop"]) == ([6, 6], 176)
    assert tensors["maps"].mean((1, 2)) == pytest.approx(tensors["features"], abs=1e-4)

    model.reset_classifier(0)
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
    with torch.no_grad():
        expected = model(torch.stack(list(map(transform, opened(photos, metadata)))))
    assert tensors["features"] == pytest.approx(expected.numpy(), abs=1e-5)


@pytest.mark.parametrize("backbone", ["inception_v3", "fasterrcnn_resnet50_fpn"])
def test_the_papers_backbones_with_random_weights(photos, backbone):
    flags = ["--weights=random", "--crop=128", "--dtype=f32", "--maps"]
    tensors, _, summary = extracted(photos, "--backbone", backbone, *flags)
    assert (summary["rows"], summary["width"]) == (4, 2048)
    assert not np.array_equal(tensors["features"][0], tensors["features"][1])


def test_a_transformer_in_a_local_folder(photos, tmp_path, capsys):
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
        text_config=TINY_TRANSFORMER | text,
        vision_config=TINY_TRANSFORMER | {"image_size": 32, "patch_size": 16},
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
