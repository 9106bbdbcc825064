"""Extraction from folders of photographs: their layouts, and concepts from phrases."""

from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from test_extract_support import (
    TINY,
    TINY_TRANSFORMER,
    album,
    extracted,
    main,
    photo,
    refusal,
)


@pytest.fixture
def photos(tmp_path):
    return album(tmp_path)


def test_a_damaged_image_is_named_and_left_out(photos, capsys):
    (photos / "owl/broken.jpg").write_text("not a picture")
    tensors, metadata, _ = extracted(photos, *TINY)
    printed = capsys.readouterr()
    assert "broken.jpg" in printed.err
    assert "2 classes: owl 2, wren 2\nNo splits" in printed.out
    assert metadata["ids"] == ["owl/a.jpg", "owl/b.PNG", "wren/c.jpg", "wren/grey.jpg"]
    assert tensors["labels"].tolist() == [0, 0, 1, 1]


def tree(root, folders):
    for number, folder in enumerate(folders.split()):
        photo(root / folder / f"{number}.png", number, size=(8, 8))
    return root


# Each folder, then the split and the class of its image. A dash is none.
LAYOUTS = [
    ("train/cat:train:cat train/dog:train:dog dev/cat:val:cat test/dog:test:dog", ""),
    ("seg_train/seg_train/cat:train:cat seg_train/seg_train/dog:train:dog seg_test/seg_test/dog:test:dog", ""),
    ("pets/TrainSet/cat:train:cat pets/TrainSet/dog:train:dog pets/val2017/Cat:val:cat", ""),
    ("cat/train:train:cat cat/test:test:cat dog/train:train:dog dog/test:test:dog", ""),
    ("train/cat/images:train:cat train/dog/images:train:dog val/images:val:- test:test:-", ""),
    ("train/good/may:train:good train/good/june:train:good test/good:test:good test/bad:test:bad", ""),
    ("train/car:train:car train/train:train:train test/car:test:car test/train:test:train", ""),
    ("training_set:train:- test_set:test:-", ""),
    ("train/images:train:- val/images:val:-", ""),
    ("car:-:car train:-:train latest:-:latest", ""),
    ("images:-:-", ""),
    ("cat:-:cat", "--labels=folders"),
    ("cat:-:- .:-:-", "--labels=none"),
    ("bullet_train:-:bullet_train test_tube:-:test_tube", "--split=none"),
    ("train/cat:train:cat train/dog:train:dog extra/dog:test:dog", "--split=extra=test"),
    ("a/cat:train:cat a/dog:train:dog b/dog:val:dog", "--split=a=train,b=val"),
    ("train/cat:train:cat train/dog:train:dog val/0:val:- val/1:val:-", "--labels=train"),
    ("train/cat:train:cat train/dog:train:dog val/0:val:0 val/1:val:1", "--labels=folders"),
]  # fmt: skip


@pytest.mark.parametrize(("layout", "flags"), LAYOUTS)
def test_folders_give_splits_and_classes(tmp_path, layout, flags):
    rows = layout.split()
    root = tree(tmp_path / "set", " ".join(row.partition(":")[0] for row in rows))
    tensors, metadata, _ = extracted(root, *TINY, *flags.split())
    splits, classes = (
        ["train", "val", "test", "-"],
        [*metadata.get("class_names", []), "-"],
    )
    none = [-1] * len(rows)
    found = zip(
        metadata["ids"],
        tensors.get("split", none),
        tensors.get("labels", none),
        strict=True,
    )
    assert sorted(rows) == sorted(
        f"{Path(name).parent}:{splits[split]}:{classes[label]}"
        for name, split, label in found
    )
    assert set(classes) == {"-", *(row.rpartition(":")[2] for row in rows)}


def test_the_summary_gives_the_classes_and_splits(tmp_path, capsys):
    extracted(tree(tmp_path / "set", "train/cat train/dog train/dog val/images"), *TINY)
    summary = "2 classes: cat 1, dog 2\nWithout a label: 1\nSplits: train 3, val 1\n"
    assert capsys.readouterr().out.endswith(summary)


@pytest.mark.parametrize(
    ("folders", "flag"),
    [
        ("train/cat train/dog extra/cat", "--split extra=test"),
        ("seg_train/cat seg_train/dog seg_test/cat seg_pred", "--split seg_pred=test"),
        ("bullet_train test_tube", "--split none"),
        ("train_cat train_dog test_cat test_dog", "--split none"),
        ("train/cat train/dog val/0 val/1", "--labels train"),
        ("cat dog .", "--labels none"),
    ],
)
def test_a_doubtful_layout_names_the_flag_that_settles_it(
    tmp_path, capsys, folders, flag
):
    assert flag in refusal(capsys, tree(tmp_path / "set", folders), *TINY)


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
