"""Tiny backbones with random weights give what their libraries give."""

import argparse

import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from safetensors.torch import save_file
from test_extract_support import (
    TINY,
    TINY_TRANSFORMER,
    album,
    extracted,
    opened,
    photo,
    refusal,
)
from torchvision.transforms import functional

SQUARE = {"height": 32, "width": 32}


@pytest.fixture
def photos(tmp_path):
    torch.manual_seed(1)
    photo(tmp_path / "photos/wren/tall.png", 4, size=(60, 150))
    return album(tmp_path)


def frame(metadata):
    record = metadata["preprocessing"]
    return {key: record[key] for key in record.keys() & {"resize", "crop", "covers"}}


def published(folder, model, **settings):
    model.pretrained_cfg |= settings
    timm.models._hub.save_for_hf(model, folder, safe_serialization=True)
    return ["--backbone", folder]


@torch.no_grad()
def timms_features(model, images):
    model.eval().reset_classifier(0)
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
    return model(torch.stack(list(map(transform, images)))).numpy()


@pytest.mark.parametrize(
    ("mode", "record"),
    [
        ("center", {"resize": 80, "crop": 64}),
        ("squash", {"covers": 0.8}),
        ("border", {}),
    ],
)
def test_a_published_backbone_gives_what_timm_gives(photos, tmp_path, mode, record):
    model = timm.create_model("test_resnet")
    flags = published(
        tmp_path / "net", model, input_size=(3, 64, 64), crop_pct=0.8, crop_mode=mode
    )
    tensors, metadata, _ = extracted(photos, *flags)
    assert frame(metadata) == record
    assert tensors["features"] == pytest.approx(
        timms_features(model, opened(photos, metadata)), abs=1e-5
    )


def test_a_folder_that_lacks_weights_is_refused(photos, tmp_path, capsys):
    model = timm.create_model("test_resnet")
    del model.layer4
    assert "layer4" in refusal(capsys, photos, *published(tmp_path / "net", model))


@pytest.mark.parametrize("backbone", ["inception_v3", "fasterrcnn_resnet50_fpn"])
def test_the_papers_backbones_with_random_weights(photos, backbone):
    flags = ["--weights=random", "--resize=144", "--crop=128", "--maps"]
    tensors, metadata, summary = extracted(photos, "--backbone", backbone, *flags)
    assert (summary["rows"], summary["width"]) == (5, 2048)
    assert frame(metadata) == {"resize": 144, "crop": 128}
    assert tensors["maps"].mean((1, 2)) == pytest.approx(tensors["features"], rel=1e-4)
    assert not np.array_equal(tensors["features"][0], tensors["features"][1])


def test_a_detector_sees_the_whole_image_with_your_weights(tmp_path):
    name = "fasterrcnn_mobilenet_v3_large_320_fpn"
    detector = torchvision.models.get_model(name, weights_backbone=None)
    detector.transform.size_divisible = 1
    # A pass in training gives the normalising layers statistics, without which all fades to zero.
    for layer in detector.modules():
        layer.momentum = 1.0
    with torch.no_grad():
        detector.backbone.body(torch.randn(2, 3, 64, 64))
    torch.save({"model": detector.eval().state_dict()}, tmp_path / "detector.pt")
    photo(tmp_path / "photos/a.png", 0)
    flags = ["--backbone", name, "--weights", tmp_path / "detector.pt", "--maps"]
    tensors, metadata, summary = extracted(tmp_path / "photos", *flags)
    assert (frame(metadata), summary["maps"]) == ({"covers": 1}, [10, 14])
    images = list(map(functional.to_tensor, opened(tmp_path / "photos", metadata)))
    with torch.no_grad():
        *_, maps = detector.backbone.body(
            detector.transform(images)[0].tensors
        ).values()
    assert tensors["features"] == pytest.approx(maps.mean((2, 3)).numpy(), abs=1e-4)


def prefixed(prefix, state):
    return {prefix + key: value for key, value in state.items()}


@pytest.mark.parametrize(
    ("name", "wrapped"),
    [
        ("w.safetensors", lambda state, _: prefixed("model.", state)),
        (
            "w.ckpt",
            lambda state, _: {
                "state_dict": prefixed("net._orig_mod.", state),
                "epoch": 3,
            },
        ),
        ("w.pt", lambda state, _: {"mine": state, "args": argparse.Namespace(lr=1)}),
        ("w.pt", lambda state, _: state | {"projector.0.weight": torch.ones(2)}),
        ("w.pt", lambda state, _: {"state_dict": state, "best": state}),
        (
            "w.pt:teacher",
            lambda state, other: {
                "student": other,
                "teacher": prefixed("backbone.", state),
            },
        ),
    ],
)
def test_weights_are_found_under_any_wrapper(photos, tmp_path, name, wrapped):
    model, other = (timm.create_model("test_resnet", num_classes=3) for _ in range(2))
    save = save_file if name.endswith("safetensors") else torch.save
    save(
        wrapped(model.state_dict(), other.state_dict()),
        tmp_path / name.partition(":")[0],
    )
    tensors, metadata, _ = extracted(photos, TINY[0], "--weights", tmp_path / name)
    assert tensors["features"] == pytest.approx(
        timms_features(model, opened(photos, metadata)), abs=1e-5
    )


def test_timm_translates_another_projects_keys(photos, tmp_path):
    model = timm.create_model("test_vit")
    # DINOv2's own checkpoints have this token, and timm's filter knows them by it.
    state = model.state_dict() | {"mask_token": torch.zeros(1)}
    state["patch_embed.proj.weight"] = state["patch_embed.proj.weight"].flatten(1)
    torch.save({"model": state}, tmp_path / "w.pt")
    tensors, metadata, _ = extracted(
        photos, "--backbone=test_vit", "--weights", tmp_path / "w.pt"
    )
    assert tensors["features"] == pytest.approx(
        timms_features(model, opened(photos, metadata)), abs=1e-5
    )


def test_weights_that_do_not_fit_whole_are_refused(photos, tmp_path, capsys):
    def state(**changes):
        return timm.create_model("test_resnet", **changes).state_dict()

    file = tmp_path / "w.pt"
    cases = {
        "has no place": state(layers=(2, 1, 1, 1)),
        "no layer4": {
            key: value for key, value in state().items() if "layer4" not in key
        },
        "conv1.0.weight is": state(in_chans=1),
        f"--weights {file}:ema or --weights {file}:model": {
            "model": state(),
            "ema": state(),
        },
        "holds no weights": {"epoch": 3},
        "state_dict()": torch.nn.Linear(1, 1),
    }
    for cause, saved in cases.items():
        torch.save(saved, file)
        assert cause in refusal(capsys, photos, TINY[0], "--weights", file)


def saved(folder, model, processor):
    model.eval().save_pretrained(folder)
    processor.save_pretrained(folder)
    return ["--backbone", folder]


def vit():
    return transformers.ViTModel(
        transformers.ViTConfig(**TINY_TRANSFORMER, image_size=32)
    )


def resnet():
    return transformers.ResNetModel(
        transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    )


@pytest.mark.parametrize(
    ("make", "kind", "settings", "record"),
    [
        (vit, "ViT", {"size": SQUARE}, {"covers": 1}),
        (vit, "DeiT", {"size": {"height": 40, "width": 40}, "crop_size": SQUARE}, {"covers": 0.8}),
        (resnet, "ConvNext", {"size": {"shortest_edge": 224}}, {"resize": 256, "crop": 224}),
        (resnet, "ConvNext", {"size": {"shortest_edge": 384}}, {"covers": 1}),
        (resnet, "MobileViT", {"size": {"shortest_edge": 40}, "crop_size": SQUARE}, {"resize": 40, "crop": 32}),
        (resnet, "Detr", {"size": {"shortest_edge": 40, "longest_edge": 80}}, {"covers": 1}),
    ],
)  # fmt: skip
def test_a_transformers_model_gets_its_own_preprocessing(
    photos, tmp_path, make, kind, settings, record
):
    model, processor = (
        make(),
        getattr(transformers, f"{kind}ImageProcessor")(**settings),
    )
    tensors, metadata, _ = extracted(photos, *saved(tmp_path / "net", model, processor))
    assert frame(metadata) == record
    for row, image in zip(tensors["features"], opened(photos, metadata), strict=True):
        with torch.no_grad():
            output = model(processor(image, return_tensors="pt").pixel_values)
        assert row == pytest.approx(output.pooler_output.flatten().numpy(), abs=1e-5)


def test_sizes_that_are_given_cut_only_what_is_asked(photos, tmp_path):
    model, processor = resnet(), transformers.ViTImageProcessor(size=SQUARE)
    flags = saved(tmp_path / "net", model, processor)
    for sizes, record, sized in [
        (
            ["--resize=48"],
            {"covers": 1},
            lambda image: functional.resize(image, [48, 48]),
        ),
        (
            ["--resize=48", "--crop=40"],
            {"resize": 48, "crop": 40},
            lambda image: functional.center_crop(functional.resize(image, [48]), [40]),
        ),
    ]:
        tensors, metadata, _ = extracted(photos, *flags, *sizes)
        images = list(map(sized, opened(photos, metadata)))
        with torch.no_grad():
            output = model(**processor(images, do_resize=False, return_tensors="pt"))
        assert frame(metadata) == record
        assert tensors["features"] == pytest.approx(
            output.pooler_output.flatten(1).numpy(), abs=1e-5
        )


def test_maps_that_would_mislead_name_the_flag_that_mends_them(
    photos, tmp_path, capsys
):
    detr = transformers.DetrImageProcessor(
        size={"shortest_edge": 40, "longest_edge": 80}
    )
    cases = [
        (
            saved(tmp_path / "a", vit(), transformers.ViTImageProcessor(size=SQUARE)),
            "--pool mean",
            [2, 2],
        ),
        (saved(tmp_path / "b", resnet(), detr), "--crop 32", [8, 8]),
        (
            published(
                tmp_path / "c", timm.create_model("test_resnet"), crop_mode="border"
            ),
            "--crop 64",
            [2, 2],
        ),
    ]
    for flags, mend, grid in cases:
        assert f"add {mend.split()[0]}" in refusal(capsys, photos, *flags, "--maps")
        assert extracted(photos, *flags, "--maps", *mend.split())[2]["maps"] == grid


def test_a_masked_autoencoder_sees_every_patch_in_its_place(photos, tmp_path):
    config = transformers.ViTMAEConfig(**TINY_TRANSFORMER, image_size=32, patch_size=8)
    model, processor = (
        transformers.ViTMAEModel(config),
        transformers.ViTImageProcessor(size=SQUARE),
    )
    flags = saved(tmp_path / "net", model, processor)
    tensors, metadata, _ = extracted(photos, *flags, "--maps", "--pool=mean")
    model.config.mask_ratio = 0.0
    with torch.no_grad():
        output = model(**processor(opened(photos, metadata), return_tensors="pt"))
    patches = output.last_hidden_state[:, 1:].take_along_dim(
        output.ids_restore[..., None], 1
    )
    assert tensors["maps"] == pytest.approx(
        patches.unflatten(1, (4, 4)).numpy(), abs=1e-5
    )


def test_any_other_backbone_that_draws_at_random_is_refused(
    photos, capsys, monkeypatch
):
    def noisy(self, pixels):
        return torch.rand(len(pixels), self.num_features, 2, 2)

    monkeypatch.setattr(timm.models.ResNet, "forward_features", noisy)
    assert "draws at random" in refusal(capsys, photos, *TINY)
