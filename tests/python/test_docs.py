"""The Python in the manual runs, and does what the manual says."""

import re

import pytest
from conftest import ROOT, engine, require_extension
from oracle import Config, Model
from safetensors.torch import load_file


def run_snippet(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    variables = {}
    exec("\n".join(blocks), variables)
    return variables


@pytest.fixture
def birds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_snippet("docs/data.md")
    return ["--features", "birds.bin"]


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--adapter 9 --concept-loss bce --theta-hidden 7,5 --winners 3",
        "--model cbm",
    ],
)
def test_pytorch_gives_the_engines_logits(birds, flags):
    engine("train", *birds, "--epochs", 2, *flags.split())
    logits = run_snippet("docs/files.md")["logits"]
    for row, name in [(0, "heron"), (7, "owl"), (599, "wren")]:
        own = engine("explain", "runs/birds-1", *birds, "--row", row, "--class", name)
        assert logits[row, own["class_index"]] == pytest.approx(own["logit"], abs=1e-4)


def test_the_stability_score_is_the_literal_equation(birds):
    flags = "--unsupervised 4 --winners 2 --theta-hidden 6,5 --discriminator-hidden 3"
    engine("train", *birds, "--epochs", 1, "--preset", "cub", *flags.split())
    model = Model(Config(64, 3, 2, 4, 2, (6, 5), 3)).eval()
    model.load_state_dict(load_file("runs/birds-1/model.safetensors"))
    tensors = load_file("birds.bin")
    expected = model.stability_literal(tensors["features"].float()).mean().item()
    score = engine("eval", "runs/birds-1", *birds, "--split=all")["stability"]
    assert score == pytest.approx(expected, rel=1e-3)


def test_the_page_on_export(birds):
    engine("train", *birds, "--epochs", 1)
    engine("export", "runs/birds-1", "-o", "birds.onnx")
    variables = run_snippet("docs/export.md")
    assert variables["probabilities"].shape == (5, len(variables["names"])) == (5, 3)


def test_the_page_on_python(tmp_path, monkeypatch):
    require_extension()
    monkeypatch.chdir(tmp_path)
    assert run_snippet("docs/python.md")["search"].best_score_ > 0.9
    assert "cough" in (tmp_path / "report.html").read_text()
